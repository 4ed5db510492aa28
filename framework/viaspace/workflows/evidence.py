"""Structures that fit the same data, weighed by their evidence."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.driver import Cluster
from viaspace.errors import listing
from viaspace.inference import sampling
from viaspace.inference.studies import fits_data
from viaspace.runs import RunFolder
from viaspace.studies import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

log = logging.getLogger("viaspace")

POSTERIORS = "posteriors"
METHOD = (
    "The structures were ranked by their evidence: the likelihood of the data, averaged over the prior. "
    "Their probabilities take all as equally likely beforehand. AIC and BIC count every fitted number, "
    "scales and σ too. Errors are one standard error. Viable fractions share one best fit."
)
ON_RANGES = (
    "The evidence depends on the priors. Doubling the range of a parameter that the data confine halves it, "
    "which is how it charges for complexity; for a parameter that does not matter, nothing changes. AIC and "
    "BIC do not depend on the ranges, and are lower for a better structure."
)
COLUMNS = ["log_evidence", "log_evidence_error", "probability", "aic", "bic"]


def are_comparable(plan: Sequence[Mapping[str, Any]]) -> bool:
    """Whether all structures that can be simulated fit one and the same set of measurements."""
    sound = [each for each in plan if each.get("facts", {}).get("ending") != "failed"]
    data = {tuple(fit["data"] for fit in each.get("fits", [])) for each in sound}
    return [len(each) for each in data] == [1]


def evidence_facts(
    study: Study,
    entry: Mapping[str, Any],
    folder: RunFolder | None,
    workers: int | None,
    executor: Cluster | None,
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """What a comparison keeps of a structure's posterior; nothing if its cost asks for more than a fit."""
    if not fits_data(study):
        return {}
    log.info("The evidence for %s", entry["name"])
    place = folder and Path(POSTERIORS, entry["stem"])
    out = folder.path / place if folder and place else None
    try:
        found = sampling.sampled_in(out, study, workers, executor, seed=entry["seed"], settings=settings)
    except sampling.NoSamples:
        return {"sampling_ending": "no samples"}
    facts = {key: each for key, each in found.summary().items() if key in COLUMNS}
    return facts | {
        "posterior": place and place.as_posix(),
        "sampling": found.draws.evaluations,
        "sampling_ending": found.draws.ending,
    }


def with_probabilities(structures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The likeliest first, each with its probability if all were equally likely before the data."""
    logs = np.array([each.get("log_evidence", -math.inf) for each in structures])
    if any("fits" in each and "log_evidence" not in each for each in structures) or logs.max() == -math.inf:
        return structures
    shares = np.exp(logs - np.logaddexp.reduce(logs)).tolist()
    return [structures[n] | {"probability": shares[n]} for n in np.argsort(-logs, kind="stable")]


def ranking(structures: Sequence[Mapping[str, Any]]) -> str:
    first, second = structures[:2]
    if "log_evidence" not in second:
        return f"Of {len(structures)} structures, only '{first['name']}' has a likelihood."
    answer = (
        f"Of {len(structures)} structures, '{first['name']}' has the highest evidence, and a probability of "
        f"{'over 99.9%' if first['probability'] > 0.999 else format(first['probability'], '.1%')}."
    )
    gap = first["log_evidence"] - second["log_evidence"]
    error = math.hypot(first["log_evidence_error"], second["log_evidence_error"])
    answer += f" Its log evidence is {gap:.2f} ± {error:.2f} above that of '{second['name']}'."
    for criterion in ("aic", "bic"):
        if (best := min(structures, key=lambda each: each.get(criterion, math.inf))) is not first:
            answer += f" {criterion.upper()} prefers '{best['name']}'."
    return answer


def doubts(structures: Sequence[Mapping[str, Any]]) -> list[str]:
    names = [each["name"] for each in structures if each.get("sampling_ending", "converged") != "converged"]
    instead = "" if "probability" in structures[0] else ", so the ranking is by viable fraction"
    note = (
        f"The evidence for {listing(names)} has not converged{instead}. Resume with a larger explore.budget."
    )
    return [note] * bool(names)


def figure(facts: pd.DataFrame, ax: Axes | None) -> Figure:
    from viaspace.figures import style

    names, rows = style.distinct(facts["name"], 44), np.arange(len(facts))
    margin = 0.3 + style.CHARACTER * max(map(len, names))
    drawn, (axes,) = style.panels(1, 1, style.WIDTH, 0.9 + 0.34 * max(len(rows), 3), left=margin, ax=ax)
    gaps = facts["log_evidence"] - facts["log_evidence"].max()
    axes.errorbar(gaps, rows, xerr=2 * facts["log_evidence_error"], fmt="o", color=style.COLOURS[0])
    axes.set_xscale("symlog", linthresh=10, linscale=3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xticks(
        [each for each in (0, -1, -2, -3, -5, -10, *(-(10.0 ** np.arange(2, 9)))) if each > gaps.min() - 1]
    )
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=rows, yticklabels=names)
    axes.grid(axis="y", color=style.PALE)
    axes.set_xlabel("log evidence, from the best", size=style.FONT)
    return drawn
