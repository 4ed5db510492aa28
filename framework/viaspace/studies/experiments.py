"""A simulation as it is run at the bench: in a condition, perhaps after coming to rest in another."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from viaspace import dynamics
from viaspace.simulation import Runs
from viaspace.studies.setup import Condition, Setup

if TYPE_CHECKING:
    import pandas as pd

    from viaspace.model import Model

Scales = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""By observable, a scale and an offset for each row of values."""


class Observable(Protocol):
    """A function of arrays by name: those of its `names`, and `time`. A `Formula` is one."""

    @property
    def names(self) -> Sequence[str]: ...

    def __call__(self, values: Mapping[str, Any], /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Experiment:
    """One course of a model, and what a study looks at in it. It holds no compiled model."""

    setup: Setup
    """The study in this experiment's condition; see `Setup.under`."""
    before: Setup | None = None
    """The study in the condition under which the model first comes to rest, without its timed inputs."""
    anew: frozenset[str] = frozenset()
    """What does not take its value from that rest, by full name."""
    label: str = ""
    until: float | None = None
    """The last finite time that matters, if the study has one."""
    observables: Mapping[str, Observable] = field(default_factory=dict)
    """By their labels. If there are none, the model's variables are what it shows."""
    measurements: pd.DataFrame | None = None
    """The columns `observable`, `time` and `measured`. A time may be infinite, for rest."""
    scales: Callable[[np.ndarray], Scales] | None = None
    """For data in relative units: what takes the observables to them, at rows of the box's values."""
    wait: float | None = None
    """The time that it has to come to rest, if that is limited. A run that does not then gives infinity."""

    @classmethod
    def stimulated(cls, setup: Setup, unstimulated: Condition | None, **details: Any) -> Experiment:
        """It comes to rest with the `unstimulated` values, if any. They are lifted at time 0, and so are the
        species that only an initial assignment sets, as those are inputs."""
        if unstimulated is None:
            return cls(setup, **details)
        model = setup.require_model()
        lifted = [model.settable(name).name for name in unstimulated]
        inputs = [name for name, each in model.quantities.items() if not each.changes]
        return cls(setup, setup.under(unstimulated), frozenset(lifted + inputs), **details)

    def bind(
        self, observe: Callable[[Runs], np.ndarray], shape: tuple[int, ...] = ()
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From rows of the box's values to what `observe` makes of their runs; NaN where one fails."""
        return partial(_alone, CompiledExperiments([self]), observe, shape)

    def observable(self, name: str) -> Observable:
        """One of its own by its label, or else a formula of the model's names."""
        from viaspace.model import Formula

        return self.observables.get(name) or Formula(name, self.setup.require_model())


class CompiledExperiments:
    """Experiments of one study, ready to run. Those that can share a compiled model go as one batch."""

    def __init__(self, experiments: Sequence[Experiment]) -> None:
        experiments = [_with_events_across_rest(each) if each.before else each for each in experiments]
        rested = [each.setup.require_model() for each in experiments if each.before]
        self._carried = rested[0].carried if rested else []
        befores = {_identity(each.before): each.before for each in experiments if each.before}
        places = {identity: place for place, identity in enumerate(befores)}
        rest_of = np.array([places[_identity(each.before)] if each.before else -1 for each in experiments])
        unforced = {each: each.unforced() for each in {each.require_model() for each in befores.values()}}
        resting = [
            Experiment(replace(each, model=unforced[each.require_model()])) for each in befores.values()
        ]
        self._rests, self._batches = _batches(resting, rest_of), _batches(experiments, rest_of)
        self._setups = [*(each.setup for each in experiments), *befores.values()]
        self._wait = experiments[0].wait

    def reaches_model(self, read: Collection[str]) -> np.ndarray:
        """Which of the box's parameters can change the course of what is `read`. A scale or a σ cannot."""
        models = {each.require_model() for each in self._setups}
        used = set(read).union(*map(_used, models))
        sources = {link.source for each in self._setups for name, link in each.varied.items() if name in used}
        return np.array([name in sources for name in self._setups[0].box.names])

    def evaluate(
        self,
        values: np.ndarray,
        observe: Callable[[Runs, np.ndarray], np.ndarray],
        shape: tuple[int, ...] = (),
        *,
        group: int = 1,
        strict: bool = False,
    ) -> np.ndarray:
        """Experiments × rows × `shape`. `observe` is given runs at time 0, and the experiment of each.

        All else is as in `CompiledModel.evaluate`.
        """
        rests = None
        if self._rests:
            shape_at_rest = (len(self._carried),)
            rests = _joined(
                self._rests,
                [
                    each.evaluate(values, None, self._at_rest, shape_at_rest, group, strict)
                    for each in self._rests
                ],
            )
        return _joined(
            self._batches,
            [each.evaluate(values, rests, observe, shape, group, strict) for each in self._batches],
        )

    def _at_rest(self, runs: Runs, _: np.ndarray) -> np.ndarray:
        if self._wait is not None:
            return np.where(dynamics.rests_by(runs, self._wait)[:, None], runs.get(self._carried), np.inf)
        dynamics.come_to_rest(runs)
        return runs.get(self._carried)


class Courses:
    """From rows of the box's values to rows × times × the variables of all the experiments, end to end.

    Each experiment has its own row of `times`, and its own `variables`: labels of its observables, or
    formulas. NaN stands for a failed run, or a value that is not defined. Scales and offsets are those that
    fit at the rows `scaled_at`, if given.
    """

    def __init__(
        self, experiments: Sequence[Experiment], times: np.ndarray, variables: Sequence[Sequence[str]]
    ) -> None:
        self._compiled, self._times = CompiledExperiments(experiments), np.asarray(times, float)
        self._columns = [
            (number, name, each.observable(name), each.scales if name in each.observables else None)
            for number, (each, names) in enumerate(zip(experiments, variables, strict=True))
            for name in names
        ]
        names = [name for column in self._columns for name in column[2].names]
        names += {"time"}.intersection(experiments[0].setup.require_model().quantities)
        self._names = list(dict.fromkeys(names))

    def __call__(self, values: np.ndarray, scaled_at: np.ndarray | None = None) -> np.ndarray:
        sampled = self._compiled.evaluate(values, self._sampled, (self._times.shape[1], len(self._names)))
        functions = {scales for *_, scales in self._columns if scales}
        scalings = {each: each(values if scaled_at is None else scaled_at) for each in functions}
        courses = np.empty((len(values), self._times.shape[1], len(self._columns)))
        with np.errstate(all="ignore"):
            for column, (number, name, observable, scales) in enumerate(self._columns):
                read = dict(zip(self._names, sampled[number].transpose(2, 0, 1), strict=True))
                course = observable({"time": self._times[number]} | read)
                if scales and name in scalings[scales]:
                    scale, offset = scalings[scales][name]
                    course = scale[:, None] * course + offset[:, None]
                courses[:, :, column] = course
                courses[np.isnan(sampled[number]).all(axis=(1, 2)) & bool(self._names), :, column] = np.nan
        return np.where(np.isfinite(courses), courses, np.nan)

    def _sampled(self, runs: Runs, experiments: np.ndarray) -> np.ndarray:
        return runs.sample(self._times[experiments], self._names, finite=False)


class _Batch:
    """Experiments that differ only in the values that they give to one compiled model."""

    def __init__(self, experiments: Mapping[int, Experiment], rest_of: np.ndarray) -> None:
        self.members = np.array(list(experiments))
        first, setups = experiments[self.members[0]], [each.setup for each in experiments.values()]
        names = list(dict.fromkeys(name for each in setups for name in each.varied))
        self._compiled = first.setup.compiled_for(names)
        self._linked = first.setup.linked(link for each in setups for link in map(each.link, names) if link)
        carried = first.setup.require_model().carried if first.before else []
        self._started = [name for name in carried if name not in first.anew]
        self._rest_of = rest_of[self.members]
        self._places = np.flatnonzero(np.isin(carried, self._started))

    def evaluate(
        self,
        values: np.ndarray,
        rests: np.ndarray | None,
        observe: Callable[[Runs, np.ndarray], np.ndarray],
        shape: tuple[int, ...],
        group: int,
        strict: bool,
    ) -> np.ndarray:
        """`rests` holds the carried values, as conditions before × rows × quantities."""
        count, linked, rested = len(values), self._linked(values), None
        if (size := len(self.members)) > 1:
            width = linked.shape[1] // size
            linked = linked.reshape(count, size, width).swapaxes(0, 1).reshape(size * count, width)
        if rests is not None and self._started:
            rested = rests.take(self._places, axis=2).take(self._rest_of, axis=0)
            rested = rested.reshape(size * count, len(self._places))
            if has_lost := np.count_nonzero(lost := ~np.isfinite(rested[:, 0])):
                still_moves, rested[lost] = np.isinf(rested[:, 0]), 0
        experiments = self.members.repeat(count)

        def observed(runs: Runs) -> np.ndarray:
            if rested is not None:
                runs.start_from(self._started, rested.take(runs.rows, axis=0))
                if has_lost:
                    runs.fail(lost[runs.rows], "The model has not come to rest.")
            return observe(runs, experiments[runs.rows])

        results = self._compiled.evaluate(linked, observed, shape, group=group, strict=strict)
        if rested is not None and has_lost:
            results[still_moves] = np.inf
        return results.reshape(size, count, *shape)


def _with_events_across_rest(experiment: Experiment) -> Experiment:
    from viaspace.model.triggers import across_rest

    setup, before = (
        replace(each, model=across_rest(each.require_model(), is_before))
        for each, is_before in ((experiment.setup, False), (experiment.before or experiment.setup, True))
    )
    return replace(experiment, setup=setup, before=before)


def _batches(experiments: Sequence[Experiment], rest_of: np.ndarray) -> list[_Batch]:
    """A quantity with a plain value of its own needs no model of its own where a condition leaves it."""
    names = {name for each in experiments for name in each.setup.varied}
    groups: dict[Hashable, dict[int, Experiment]] = {}
    for number, each in enumerate(experiments):
        computed = frozenset(name for name in names if each.setup.link(name) is None)
        anew = each.before and each.anew.intersection(each.setup.require_model().carried)
        groups.setdefault((each.setup.model, computed, anew), {})[number] = each
    return [_Batch(group, rest_of) for group in groups.values()]


def _joined(batches: list[_Batch], results: list[np.ndarray]) -> np.ndarray:
    """In the order of the experiments."""
    if len(results) == 1:
        return results[0]
    return np.concatenate(results)[np.concatenate([each.members for each in batches]).argsort()]


def _identity(setup: Setup) -> Hashable:
    return setup.model, tuple(setup.varied.items())


def _used(model: Model) -> set[str]:
    """All but the parameters that nothing in the model reads."""
    from viaspace.model.formulas import used_names

    document = model.document()
    sbml = document.getModel()
    factors = [each.getConversionFactor() for each in (sbml, *sbml.getListOfSpecies())]
    others = [name for name, each in model.quantities.items() if each.kind != "parameter" or each.changes]
    return used_names(sbml).union(factors, others)


def _alone(
    compiled: CompiledExperiments,
    observe: Callable[[Runs], np.ndarray],
    shape: tuple[int, ...],
    values: np.ndarray,
) -> np.ndarray:
    return compiled.evaluate(values, lambda runs, _: observe(runs), shape)[0]
