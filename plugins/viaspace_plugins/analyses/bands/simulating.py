"""The study's experiments at uniform viable points, unchanged and under a change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from viaspace import Region, UserError, dynamics
from viaspace.analyses import full_name
from viaspace.driver import Task
from viaspace.errors import suggestion
from viaspace.studies import Courses, Experiment, Multiple, Setup
from viaspace_plugins.analyses.bands.finding import Bands, in_words
from viaspace_plugins.analyses.interventions import intervention

MOST_EXPERIMENTS, MOST_OBSERVABLES, MOST_SPECIES = 12, 12, 6
MOST_VALUES = 100_000_000


def simulated(
    region: Region,
    variables: list[str] | None,
    experiments: list[str] | None,
    until: float | None,
    times: int,
    points: int,
    condition: dict[str, float],
    factors: dict[str, float],
) -> Bands:
    study = region.require_study()
    change = intervention(study.setup, [*condition, *factors])
    offered = labelled(study.calibrated_cost.experiments(change.setup))
    followed = _followed(offered, experiments, variables)
    chosen, names = [offered[label] for label in followed], list(followed.values())
    everything = variables or list(dict.fromkeys(name for own in names for name in own))
    words = [in_words(condition, factors)] if condition or factors else []
    if (1 + len(words)) * len(chosen) * points * times * len(everything) > MOST_VALUES:
        raise UserError(f"Those bands hold over {MOST_VALUES:,} values. Ask for fewer points or variables.")

    sample = region.sample(points)
    rows, changed = change.rows(sample), change.rows(sample)
    for name, value in condition.items():
        changed[:, change.columns[name]] = value
    for name, factor in factors.items():
        changed[:, change.columns[name]] *= factor
    variants = [(chosen, rows)]
    if words:
        variants.append(([_changed(each, study.setup, condition, factors) for each in chosen], changed))

    until = until or max(each.until or 0 for each in chosen) or span_of(chosen[0].setup, rows[0])
    data = _measurements(dict(zip(followed, chosen, strict=True)), everything, until)
    grid = np.linspace(0, until, times)
    if len(measured := data["time"].unique()) <= times:  # they may crowd near the start
        grid = np.union1d(grid[~np.isclose(grid[:, None], measured, 1e-9, 0).any(axis=1)], measured)

    courses = np.full((len(chosen), len(variants), len(rows), len(grid), len(everything)), np.nan)
    places = np.array([(n, everything.index(name)) for n, own in enumerate(names) for name in own])
    uncounted = 0  # a driver sees a failure only if it is in all experiments
    for number, (variant, values) in enumerate(variants):
        function = partial(_courses, Courses(variant, np.tile(grid, (len(chosen), 1)), names))
        task = Task(function, len(grid) * len(places), vectorized=True)
        key = change.setup.box.names, followed, grid.tolist(), number and (condition, factors)
        results = region.driver("simulating", task, key).map(np.hstack([values, rows]))
        found = results.values.reshape(len(rows), len(grid), -1).transpose(2, 0, 1)
        courses[places[:, 0], number, :, :, places[:, 1]] = np.where(np.isfinite(found), found, np.nan)
        uncounted += (np.isnan(courses[:, number]).all(axis=(2, 3)).any(axis=0) & results.ok).sum()

    several = [text for label in followed for text in (label, *(f"{label} with {each}" for each in words))]
    return Bands(
        variables=everything,
        conditions=several if len(offered) > 1 else ["unchanged", *words],
        times=grid,
        points=sample,
        courses=courses.reshape(-1, *courses.shape[2:]),
        followed=followed if len(offered) > 1 else {},
        left_out=len(offered) - len(followed),
        measurements=data.assign(experiment=data["experiment"] if len(offered) > 1 else ""),
        failures=int(uncounted),
    )


def labelled(experiments: Sequence[Experiment]) -> dict[str, Experiment]:
    labels = [each.label for each in experiments]
    return {
        each.label
        if each.label and labels.count(each.label) == 1
        else f"{each.label or 'experiment'} {n}": each
        for n, each in enumerate(experiments, 1)
    }


def _followed(
    offered: Mapping[str, Experiment], labels: list[str] | None, variables: list[str] | None
) -> dict[str, list[str]]:
    """What to follow in each chosen experiment. An observable is followed only where it is observed."""
    for label in set(labels or ()) - set(offered):
        raise UserError(f"The study has no experiment '{label}'. {suggestion(label, offered)}")
    if not offered:
        raise UserError("The study's cost runs no experiment that could be shown.")
    candidates = {label: offered[label] for label in labels or offered}
    if labels is None and len(offered) > MOST_EXPERIMENTS:  # then the best measured come first
        candidates = dict(sorted(offered.items(), key=lambda item: -_times_measured(item[1])))
    observed = list(dict.fromkeys(name for each in candidates.values() for name in each.observables))
    model, names = (
        next(iter(offered.values())).setup.require_model(),
        variables or observed[:MOST_OBSERVABLES],
    )
    if not variables and all(each.measurements is None for each in candidates.values()):
        names = list(dict.fromkeys([*names, *(model.states or model.variables)]))[
            : max(MOST_SPECIES, len(names))
        ]
    anywhere = [name for name in names if name not in observed or (variables and model.has(name))]
    followed = {
        label: [name for name in names if name in each.observables or name in anywhere]
        for label, each in candidates.items()
    }
    kept = [(label, own) for label, own in followed.items() if own]
    if not kept:
        raise UserError(f"{model.name} has no variable to follow. Name one with --variable.")
    return dict(kept if labels else kept[:MOST_EXPERIMENTS])


def _times_measured(experiment: Experiment) -> int:
    return 0 if experiment.measurements is None else len(experiment.measurements)


def _changed(
    experiment: Experiment, plain: Setup, condition: Mapping[str, float], factors: Mapping[str, float]
) -> Experiment:
    """What the experiment's own condition sets is out of the rows' reach, so it is changed here."""
    setup, before = experiment.setup, experiment.before
    changes: list[tuple[str, float | Multiple]] = [*condition.items()]
    for name, value in changes + [(name, Multiple(times=each)) for name, each in factors.items()]:
        full = full_name(plain.require_model(), name)
        link = setup.links.get(full)
        if full not in setup.computed and (link is None or link.source in (name, full)):
            continue
        if before and before.links.get(full) == link and (link or full in before.computed):
            before = before.under({name: value})
        elif before and full not in before.links and (own := plain.link(name)) and not own.source:
            before = before.under({name: own.factor})  # a stimulus stays out of the rest before it
        setup = setup.under({name: value})
    return replace(experiment, setup=setup, before=before)


def span_of(setup: Setup, row: np.ndarray) -> float:
    """A time span that shows what the model does at these values."""
    values = setup.linked(setup.varied.values())(row[None])[0].tolist()
    return dynamics.survey(setup.reference(dict(zip(setup.varied, values, strict=True)))).span


def _measurements(experiments: Mapping[str, Experiment], variables: list[str], until: float) -> pd.DataFrame:
    rows = [
        (label, *row)
        for label, each in experiments.items()
        if each.measurements is not None
        for row in each.measurements[["observable", "time", "measured"]].itertuples(index=False)
        if row.observable in variables and row.time <= until
    ]
    return pd.DataFrame(rows, columns=["experiment", "observable", "time", "measured"]).astype(
        {"time": float}
    )


def _courses(courses: Courses, rows: np.ndarray) -> np.ndarray:
    """A row holds the values to simulate, and then the unchanged ones, at which scales are fitted."""
    return courses(*np.hsplit(rows, 2))
