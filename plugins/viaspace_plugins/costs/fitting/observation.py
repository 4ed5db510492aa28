"""Formulas of a model's names, worked out for many measurements and many runs in few array operations."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace import dynamics
from viaspace.studies import CompiledExperiments, Experiment, Link, Setup

if TYPE_CHECKING:
    from viaspace.model import Formula
    from viaspace.simulation import Runs

TIME = "time"


@dataclass(frozen=True)
class Applied:
    """A function with its arguments: numbers, names in the model, or `time`."""

    function: Callable[..., Any]
    arguments: tuple[str | float, ...]

    @property
    def names(self) -> list[str]:
        return [each for each in self.arguments if isinstance(each, str) and each != TIME]

    @classmethod
    def of(cls, formula: Formula) -> Applied:
        names = (*formula.names, TIME)
        return cls(partial(_by_position, formula, names), names)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self.function(*(values[each] if isinstance(each, str) else each for each in self.arguments))


class Observation:
    """From rows of the box's values to the value of each formula, in its own experiment and at its own time.

    Only what the model computes is sampled. Constants such as scales come straight from the values.
    """

    def __init__(
        self,
        experiments: Sequence[Experiment],
        places: np.ndarray,
        times: np.ndarray,
        formulas: Sequence[Applied],
    ) -> None:
        self._compiled, self._count = CompiledExperiments(experiments), len(formulas)
        own = [np.unique(times[(places == place) & (times < np.inf)]) for place in range(len(experiments))]
        length = max(*map(len, own), 1)
        self._times = np.array(
            [np.append(each, [each.max(initial=0)] * (length - len(each))) for each in own]
        )
        self._rests = np.isin(np.arange(len(experiments)), places[times == np.inf])
        names, links, cells = dict[str, int](), dict[Link, int](), dict[Any, list[list[Any]]]()
        for row, (place, time, formula) in enumerate(zip(places, times, formulas, strict=True)):
            slot = length if time == np.inf else own[place].searchsorted(time)
            found: list[Any] = [row]
            for argument in formula.arguments:
                if link := _constant(experiments[place].setup, argument, time):
                    found.append(links.setdefault(link, len(links)))
                else:
                    found.append((place, slot, names.setdefault(str(argument), len(names))))
            cells.setdefault(formula.function, []).append(found)
        self._names, self._shape = list(names), (length + int(self._rests.any()), len(names))
        self._constants = experiments[0].setup.linked(links)
        self.reaches_model = self._compiled.reaches_model(self._names)
        """Which of the box's parameters need a simulation to show their effect."""
        sources = {link.source for link in links}
        self.is_felt = self.reaches_model | [name in sources for name in experiments[0].setup.box.names]
        """Which can have any effect. The rate constant of a reaction that was knocked out cannot."""
        self.size = len(links) + len(experiments) * math.prod(self._shape)
        """How many numbers it holds for each row."""
        read: dict[tuple[int, int, int], int] = {}

        def column(cell: Any) -> int:
            return len(links) + read.setdefault(cell, len(read)) if isinstance(cell, tuple) else cell

        tables = {each: np.array([[*map(column, row)] for row in rows]).T for each, rows in cells.items()}
        self._forms = [(function, table[0], table[1:]) for function, table in tables.items()]
        self._read = np.array(list(read), int).reshape(-1, 3).T

    def __call__(self, values: np.ndarray, simulated: np.ndarray) -> np.ndarray:
        """Rows × formulas; a row is NaN if one of its simulations failed."""
        pool = np.concatenate([self._constants(values), simulated], axis=1)
        results = np.empty((len(values), self._count))
        for function, rows, columns in self._forms:
            results[:, rows] = function(*pool.take(columns, axis=1).swapaxes(0, 1))
        if simulated.size and math.isnan(simulated[:, 0].sum()):  # a comparison would hide a failure
            results[np.isnan(simulated).all(axis=1)] = np.nan
        return results

    def simulated(self, values: np.ndarray, group: int = 1, strict: bool = False) -> np.ndarray:
        """What the formulas read of the model. A difference quotient in a scale or a σ is not simulated."""
        if group > 1:
            blocks = values.reshape(-1, group, values.shape[1])
            differs = ((blocks != blocks[:, :1]) & self.reaches_model).any(axis=(0, 2))
            kept, differs[0] = differs.cumsum() * differs, True
            if (fewer := int(differs.sum())) < group:
                found = self.simulated(blocks[:, differs].reshape(-1, values.shape[1]), fewer, strict)
                return found[(fewer * np.arange(len(blocks))[:, None] + kept).ravel()]
        sampled = self._compiled.evaluate(values, self._sampled, self._shape, group=group, strict=strict)
        experiments, slots, names = self._read
        found = np.ascontiguousarray(sampled[experiments, :, slots, names].T)
        if math.isnan(found.sum()):
            found[np.isnan(sampled).all(axis=(2, 3)).any(axis=0)] = np.nan
        return found

    def _sampled(self, runs: Runs, places: np.ndarray) -> np.ndarray:
        """A value that is not finite matters only where it is measured."""
        course = runs.sample(self._times[places], self._names, finite=False)
        if self._shape[0] == self._times.shape[1]:
            return course
        if (resting := self._rests[places]).any():
            dynamics.come_to_rest(runs.keep(resting))
        return np.hstack([course, runs.sample(runs.time[:, None], self._names, finite=False)])


def _constant(setup: Setup, argument: str | float, time: float) -> Link | None:
    if not isinstance(argument, str):
        return Link(None, float(argument))
    model = setup.require_model()
    if argument == TIME and TIME not in model.quantities:
        return Link(None, time)
    model.selection(argument)
    quantity = model.quantities.get(argument)
    return (
        setup.link(argument) if quantity and quantity.kind == "parameter" and not quantity.changes else None
    )


def _by_position(formula: Formula, names: Sequence[str], *arguments: Any) -> Any:
    return formula(dict(zip(names, arguments, strict=True)))
