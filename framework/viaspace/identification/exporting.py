"""Identified equations as SBML, each with a study for `explore` and `compare`."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viaspace.dynamics import Behaviour, survey
from viaspace.errors import SimulationFailed, UserError, command, listing
from viaspace.identification.candidate import Candidate
from viaspace.identification.closing import System, can_simulate, systems
from viaspace.identification.result import Identification
from viaspace.identification.sbml import Written, write_sbml
from viaspace.model import Model, Simulator
from viaspace.runs import Result, RunFolder, csv_text, load
from viaspace.runs.files import write_new
from viaspace.studies import study_text

ERRORS = 3
"""A study's ranges reach this many standard errors to either side, on a log scale."""
WIDEST = 100.0
"""And at most this factor."""


@dataclass(frozen=True, repr=False)
class Export(Result):
    """A model of identified equations, with its study."""

    name: str
    model: Model
    study: str
    """As TOML."""
    equations: list[Candidate]
    oscillates: bool | None
    """Whether a closed system keeps oscillating; None for a driven equation."""
    remark: str
    files: list[Path]
    explained: dict[str, float] | None = None
    """For a closed system, the share of each signal's variance that it follows."""

    def summary(self) -> dict[str, Any]:
        return {
            "equations": [each.equation for each in self.equations],
            "oscillates": self.oscillates,
            "explained": self.explained,
            "remark": self.remark,
            "files": [str(file) for file in self.files],
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"equations": pd.DataFrame([each.row() for each in self.equations])}

    def describe(self) -> str:
        lines = [self.remark, *(f"  {each.equation}   ({each.verdict})" for each in self.equations)]
        if self.files:
            lines.append(
                f"Wrote {', '.join(map(str, self.files))}. Go on with {command('explore', self.files[1])}."
            )
        return "\n".join(lines)


def export(
    run: Identification | str | os.PathLike[str],
    primary: str | None = None,
    driver: str | None = None,
    *,
    rank: int = 1,
    signals: Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
) -> Export:
    """Turn identified equations into a model and a study.

    Parameters
    ----------
    run : Identification, str or path
        What `identify` gave, or its run folder.
    primary : str, optional
        Export this signal's equation alone, driven by the fitted cycle of its driver. Without it, the model
        is a closed system of `signals`, with equations that work together, refitted to all of them.
    driver : str, optional
        The driver of `primary`, or two joined by "&"; by default the best.
    rank : int
        Which of that pair's equations.
    signals : list of str
        The members of a closed system; by default all.
    out : str or path, optional
        The folder to write the files into. Without it nothing is written.

    Returns
    -------
    Export
        The `model`, and its `study` as TOML.

    Examples
    --------
    >>> import viaspace
    >>> from viaspace_models.eight_signals import eight_signals
    >>> table = eight_signals(noise=0.01)[["time", "x2", "x3"]]
    >>> found = viaspace.identify(table, pairs="x3:x2", max_order=1, surrogates=0)
    >>> from viaspace.identification import export
    >>> export(found, "x3").name
    'x3-by-x2-1'
    """
    result = run if isinstance(run, Identification) else load(RunFolder.open(run, "identify"))
    if (primary is None and (driver is not None or rank != 1)) or (primary is not None and signals):
        raise UserError(
            "Give --primary, with any --driver and --rank, for one equation; or --signal for a system."
        )
    system = behaviour = None
    if primary is None:
        system, behaviour = _system(result, signals)
        equations = system.equations
    else:
        equations = [_ranked(result, primary, driver, rank)]
    first = equations[0]
    measured = {} if primary is None else {name: result.cycle(name) for name in first.drivers}
    written = write_sbml(f"Equations for {result.about['source']}", equations, measured)
    variable, period = written.species[first.primary], result.cycle(first.primary)[0]
    name = (
        "system"
        if primary is None
        else f"{variable}-by-{'-'.join(written.species[each] for each in first.drivers)}-{rank}"
    )
    model, files, oscillates = (
        Model(name, written.sbml),
        {f"{name}.xml": written.sbml, f"{name}.toml": ""},
        None,
    )
    if system and behaviour:
        oscillates = behaviour.kind == "oscillates"
        keeps = "keeps oscillating" if oscillates else "does not keep oscillating"
        remark = f"The closed system {keeps}: it {behaviour.describe()}. The data's period is {period:.5g}."
        explained = listing((f"{each:.0%} of {name}" for name, each in system.explained.items()), 40)
        remark += f" Refitted together, the equations explain {explained}."
        cost = {"use": "period", "variable": variable, "range": [_short(0.9 * period), _short(1.1 * period)]}
    else:
        remark = f"{first.primary} is driven by the fitted cycle of {first.driver}."
        files[f"{name}.csv"] = _measurements(result, first.primary, variable)
        positive = not (result.signals.values[result.signals.index(first.primary)] <= 0).any()
        cost = {"use": "data", "file": f"{name}.csv", "noise": "fitted"}
        cost["transformation"] = "log" if positive else "linear"
    remark += f" Time 0 is {result.signals.times[0]:g} in the table."
    files[f"{name}.toml"] = study = study_text(
        {"model": f"{name}.xml", "parameters": _ranges(written), "cost": cost}
    )
    paths = [] if out is None else write_new({Path(out, file): text for file, text in files.items()})
    return Export(
        name, model, study, equations, oscillates, remark, paths, system.explained if system else None
    )


def _ranked(result: Identification, primary: str, driver: str | None, rank: int) -> Candidate:
    candidates = result.candidates(primary, driver or result.best(primary).drivers)
    if not (each := next((each for each in candidates if each.rank == rank), None)):
        raise UserError(
            f"The run keeps no equation of rank {rank} for this pair. candidates.csv lists those it has."
        )
    if not can_simulate(each):
        raise UserError(
            f"The equation of '{each.primary}' cannot be simulated ({each.verdict}). Choose another."
        )
    return replace(each, start=np.nan_to_num(result.solution(each)[0], nan=each.start))


def _system(result: Identification, signals: Sequence[str]) -> tuple[System, Behaviour]:
    """The system that fits best, of those that libRoadRunner does not see blow up."""
    names = [result.signals.names[result.signals.index(name)] for name in signals] or result.signals.names
    found = []
    for system in systems(result, list(dict.fromkeys(names))):
        with suppress(SimulationFailed):
            behaviour = survey(Simulator(Model("system", write_sbml("system", system.equations, {}).sbml)))
            if behaviour.kind == "oscillates" and system.is_within_noise:
                return system, behaviour
            if behaviour.kind != "blows up":
                found.append((system, behaviour))
    if not found:
        raise UserError(
            "Every closed system of these equations blows up. Choose fewer signals with --signal, or export "
            "one equation with --primary."
        )
    return min(found, key=lambda each: each[0].loss)


def _measurements(result: Identification, signal: str, variable: str) -> str:
    signals = result.signals
    table = pd.DataFrame(
        {"time": signals.times - signals.times[0], variable: signals.values[signals.index(signal)]}
    )
    return csv_text(table.dropna())


def _ranges(written: Written) -> dict[str, Any]:
    ranges = {}
    for name, (value, error) in written.estimates.items():
        reach = ERRORS * error / value if math.isfinite(error) else math.inf
        factor = math.exp(min(max(reach, 1e-3), math.log(WIDEST)))
        ranges[name] = {"range": [_short(value / factor), _short(value * factor)], "scale": "log"}
    return ranges


def _short(value: float) -> float:
    return float(f"{value:.5g}")
