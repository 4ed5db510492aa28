"""A stable steady state with its variables in ranges."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

import viaspace
from viaspace import dynamics, model
from viaspace.studies import Experiment, Setup
from viaspace_plugins.costs.ranges import Range, Requirement, distance, in_words, together

if TYPE_CHECKING:
    from viaspace.dynamics import SteadyStates
    from viaspace.model import Formula
    from viaspace.simulation import Runs

DRIVEN = 4.0  # the least cost of a run that inputs keep moving; it falls with their effect
Settle = Callable[..., "SteadyStates"]


class AtRest(Requirement):
    """A cost that looks for steady states."""

    horizon: PositiveFloat | None = Field(
        None, description="How long to simulate before solving for rest; by default `time_scales` says."
    )
    time_scales: PositiveFloat = Field(
        1e9, description="The same, as a multiple of the time in which a typical state relaxes."
    )

    def resolved(self, setup: Setup) -> Self:
        if not setup.require_model().states:
            raise viaspace.UserError(f"The cost '{self.name}' needs a model with a reaction or a rate rule.")
        return self

    def stricter(self, horizon_factor: float) -> Self:
        option = "horizon" if self.horizon else "time_scales"
        return self.model_copy(update={option: getattr(self, option) * horizon_factor})

    def experiments(self, setup: Setup) -> list[Experiment]:
        return [Experiment(setup, observables={each.text: each for each in self._formulas(setup)})]

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        compiled, formulas, box = setup.compiled(), self._formulas(setup), setup.box
        names = list(dict.fromkeys(name for formula in formulas for name in formula.names))
        # Only a long run tells doses that end from doses that do not, so one run is given the time for all.
        middle = box.values_of(box.from_cube(np.full((1, box.dimension), 0.5)))
        patience = compiled.evaluate(middle, lambda runs: dynamics.patience(runs, self._until(runs), names))
        settle = partial(dynamics.settle, observed=names, patience=np.nan_to_num(patience[0], nan=np.inf))
        return partial(compiled.evaluate, observe=partial(self._in_groups, formulas, settle))

    def _until(self, runs: Runs) -> np.ndarray:
        if self.horizon:
            return np.full(len(runs), self.horizon)
        return self.time_scales * dynamics.time_scales(runs)

    def _in_groups(self, formulas: list[Formula], settle: Settle, runs: Runs) -> np.ndarray:
        with np.errstate(all="ignore"):
            return dynamics.in_groups(
                runs, dynamics.most_at_once(runs), partial(self._costs, formulas, settle)
            )

    @abstractmethod
    def _formulas(self, setup: Setup) -> list[Formula]:
        """What it reads at a steady state."""

    @abstractmethod
    def _costs(self, formulas: list[Formula], settle: Settle, runs: Runs) -> np.ndarray: ...


class SteadyState(AtRest):
    """The model has a stable steady state, with variables in ranges.

    It is the one that the model settles on or circles from its initial values. The cost adds up how far
    the variables are from their ranges and how fast the worst disturbance grows.
    """

    name = "steady-state"
    variable: str | None = Field(None, description="A variable or formula that must lie in `range`.")
    range: Range | None = Field(None, description="Its lowest and highest viable value.")
    ranges: dict[str, Range] = Field({}, description="The same for several variables or formulas.")
    stable: bool = Field(True, description="Whether the steady state must be stable.")

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.variable is None) != (self.range is None):
            raise ValueError("`variable` and `range` go together. Give both, or neither.")
        return self

    def rule(self) -> str:
        ranges = " and ".join(f"{text} {in_words(bounds)}" for text, bounds in self._all().items())
        return f"the model has a {'stable ' * self.stable}steady state{' with ' * bool(ranges)}{ranges}"

    def _all(self) -> dict[str, Range]:
        return self.ranges | ({self.variable: self.range} if self.variable and self.range else {})

    def _formulas(self, setup: Setup) -> list[Formula]:
        return [model.Formula(text, setup.require_model()) for text in self._all()]

    def _costs(self, formulas: list[Formula], settle: Settle, runs: Runs) -> np.ndarray:
        found = settle(runs, self._until(runs))
        costs = DRIVEN + found.swing
        if (exists := found.exists).any():
            levels = levels_of(formulas, runs.keep(exists))
            parts = [
                distance(each, bounds) for each, bounds in zip(levels, self._all().values(), strict=True)
            ]
            is_unstable = ~found.holds & self.stable
            costs[exists] = together([*parts, (is_unstable * (1 + np.sqrt(found.stability.growth)))[exists]])
        return costs


def levels_of(formulas: Sequence[Formula], runs: Runs) -> np.ndarray:
    """Formulas × runs, where the runs stand. A value that is not finite fails its run."""
    levels = np.empty((len(formulas), len(runs)))
    for level, formula in zip(levels, formulas, strict=True):
        level[:] = formula(
            {"time": runs.time} | dict(zip(formula.names, runs.get(formula.names).T, strict=True))
        )
        runs.fail(~np.isfinite(level), f"'{formula.text}' is not a finite number.")
    return levels
