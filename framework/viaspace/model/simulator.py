"""A model compiled once, and evaluated at any values of its varied quantities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import roadrunner
from numpy.typing import ArrayLike
from pydantic import Field

from viaspace.errors import SimulationFailed, UserError
from viaspace.model.model import Model
from viaspace.model.rewriting import rewritten
from viaspace.model.simulation import Simulation
from viaspace.model.starting import Starter
from viaspace.plugins import Options

T = TypeVar("T")
MOST_DENSE_STATES = 10  # above this the sparse linear solver is faster


class SolverOptions(Options):
    """The [simulation] table of a study."""

    use: str = Field("auto", description="The simulator; by default the fastest that runs the model.")
    relative_tolerance: float = Field(1e-6, gt=0, lt=1, description="The solver's relative tolerance.")
    absolute_tolerance: float = Field(
        1e-9, gt=0, description="Its absolute tolerance, as a share of each variable's initial size."
    )
    max_steps: int = Field(
        1_000_000,
        ge=1000,
        description="The most solver steps that are read in one evaluation; "
        "a tenth of it between two output times.",
    )


class Simulator:
    """Simulates `model` with `varied` quantities set anew each time, and `fixed` ones set for good.

    Any parameter, local parameter, initial value or compartment size can be either. A pickled
    simulator compiles again where it is unpickled.
    """

    def __init__(
        self,
        model: Model,
        varied: Sequence[str] = (),
        fixed: Mapping[str, float] | None = None,
        solver: SolverOptions | None = None,
    ) -> None:
        self.model, self.varied, self.fixed = model, tuple(varied), dict(fixed or {})
        self.solver = solver or SolverOptions()
        quantities = [model.settable(name) for name in (*self.varied, *self.fixed)]
        self._names = [quantity.name for quantity in quantities]
        if twice := [name for name in self._names if self._names.count(name) > 1]:
            raise UserError(f"'{twice[0]}' is given twice. Vary it or fix it, under one name.")
        edited = rewritten(model, quantities)
        handles = [edited.handles[name] for name in self._names]
        self._runner = _compiled(edited.sbml, model.name)
        is_constant = edited.only_reacts and edited.start_inputs.isdisjoint(handles[: len(self.varied)])
        self._starter = Starter(self._runner, handles, is_constant, edited.has_delayed_events)
        self._simulation = Simulation(model, self._runner, self._starter, self.solver.max_steps)
        self._integrator = self._runner.integrator
        self._integrator.setValue("maximum_num_steps", self.solver.max_steps // 10)

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, (self.model, self.varied, self.fixed, self.solver)

    def evaluate(self, values: ArrayLike, observe: Callable[[Simulation], T]) -> T:
        """Start a simulation at these values of the varied quantities, and give what `observe` makes of it.

        After a failure it is tried once more, at tighter tolerances and with the other linear solver.
        """
        numbers = np.append(np.asarray(values, float), [*self.fixed.values()])
        if np.isnan(numbers).any():  # libRoadRunner would take it without a word
            raise SimulationFailed(f"'{self._names[int(np.isnan(numbers).argmax())]}' is not a number.")
        try:
            return observe(self._started(numbers, second_try=False))
        except SimulationFailed:
            return observe(self._started(numbers, second_try=True))

    def own_values(self, names: Sequence[str]) -> np.ndarray:
        """The initial values of any quantities when nothing is varied; NaN where the model gives none."""
        quantities = [self.model.settable(name) for name in names]
        fixed = {self.model.settable(name).name: value for name, value in self.fixed.items()}
        values = [fixed.get(each.name, each.declared) for each in quantities]
        computed = [
            index
            for index, each in enumerate(quantities)
            if each.name not in fixed and (each.set_by == "initial assignment" or each.kind == "species")
        ]
        if computed:
            unset = {name: np.nan for name in self.varied if self.model.settable(name).set_by == "nothing"}
            plain = Simulator(self.model, (), self.fixed | unset) if self.varied else self
            plain._simulation.start(np.array([*plain.fixed.values()], float))
            for index in computed:
                if quantities[index].set_by != "nothing":
                    selection = self.model.selection(quantities[index].name)
                    values[index] = plain._runner.model.getValue(f"init({selection})")
        return np.array(values, float)

    def time_scale(self) -> float:
        """A time in which the model, at its own values, changes appreciably. It follows the unit of time."""
        own = np.nan_to_num(self.own_values(self.varied), nan=1.0)
        self._started(np.append(own, [*self.fixed.values()]), second_try=False)
        compiled, sizes = self._runner.model, self._starter.sizes
        if not len(sizes):
            return 1.0
        rates, moved = self._runner.getRatesOfChange().copy(), []
        for index, size in enumerate(sizes.tolist()):
            amount = compiled.getValue(name := compiled.getStateVectorId(index))
            compiled.setValue(name, amount + 1e-6 * size)
            moved.append(self._runner.getRatesOfChange().copy())
            compiled.setValue(name, amount)
        for speeds in (np.abs(np.diag(moved - rates)) / (1e-6 * sizes), np.abs(rates) / sizes):
            if len(speeds := speeds[(speeds > 0) & (speeds < np.inf)]):
                return float(1 / np.median(speeds))
        return 1.0

    def _started(self, numbers: np.ndarray, second_try: bool) -> Simulation:
        self._simulation.start(numbers)
        sizes = self._starter.sizes
        tighter = 0.01 if second_try else 1.0
        self._integrator.setValue("relative_tolerance", max(self.solver.relative_tolerance * tighter, 1e-14))
        # A vector, as a single number is rescaled by the state at every call and vanishes with a species.
        absolute = self.solver.absolute_tolerance * tighter**3 * sizes
        if len(sizes):
            self._integrator.setValue("absolute_tolerance", absolute.tolist())
        if self._integrator.hasValue("linear_solver"):
            wanted = "dense" if (len(sizes) <= MOST_DENSE_STATES) != second_try else "klu"
            if self._integrator.getValue("linear_solver") != wanted:
                self._integrator.setValue("linear_solver", wanted)
        return self._simulation


def _compiled(sbml: str, name: str) -> roadrunner.RoadRunner:
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    roadrunner.Config.setValue(roadrunner.Config.ROADRUNNER_DISABLE_PYTHON_DYNAMIC_PROPERTIES, True)
    try:
        return roadrunner.RoadRunner(sbml)
    except RuntimeError as error:
        reason = str(error).partition(", at ")[0].strip()
        raise UserError(f"libRoadRunner cannot simulate {name}; the model needs repair. {reason}") from None
