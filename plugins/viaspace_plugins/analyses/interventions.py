"""A study in which more can be set than its box: any quantity, and the rate of any reaction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from viaspace.analyses import full_name, with_switches
from viaspace.errors import UserError, suggestion
from viaspace.studies import Box, Parameter, Setup


@dataclass(frozen=True)
class Intervention:
    """Rows hold the plain values of the box's parameters, then those of the further quantities."""

    box: Box
    setup: Setup
    """Its simulators take such rows."""
    further: np.ndarray
    """The values of the further quantities when nothing is changed."""
    columns: dict[str, int]

    def rows(self, points: np.ndarray) -> np.ndarray:
        return np.hstack([self.box.values_of(points), np.tile(self.further, (len(points), 1))])


def intervention(setup: Setup, names: Sequence[str]) -> Intervention:
    box, model = setup.box, setup.model
    columns = {name: box.names.index(name) for name in names if name in box.names}
    if not (others := [name for name in names if name not in columns]):
        return Intervention(box, setup, np.empty(0), columns)
    if model is None:
        raise UserError(f"'{others[0]}' is not a varied parameter. {suggestion(others[0], box.names)}")
    full = {name: full_name(model, name) for name in others}
    edited, switches = with_switches(model, [name for name in others if name in model.reactions])
    handles = {name: switches.get(name, full[name]) for name in others}
    varied = [full_name(model, name) for name in box.names]
    further = [handle for handle in dict.fromkeys(handles.values()) if handle not in varied]
    columns |= {name: [*varied, *further].index(handle) for name, handle in handles.items()}
    wider = Box(box.parameters | dict.fromkeys(further, Parameter(range=(0, 1), scale="linear")))
    widened = replace(setup, model=edited, box=wider)
    values, is_own = np.ones(len(further)), ~np.isin(further, list(switches.values()))
    if is_own.any():
        values[is_own] = _own_values(setup, np.array(further)[is_own].tolist())
    return Intervention(box, widened, values, columns)


def _own_values(setup: Setup, names: list[str]) -> np.ndarray:
    box, at = setup.box, []
    for cube in (np.linspace(0.2, 0.4, box.dimension), np.linspace(0.9, 0.6, box.dimension)):
        values = box.values_of(box.from_cube(cube)).tolist()
        at.append(setup.reference(dict(zip(box.names, values, strict=True))).own_values(names))
    for name in np.array(names)[~np.isclose(at[0], at[1], rtol=1e-9, atol=0)]:
        raise UserError(
            f"'{name}' has no value of its own: the model computes it from varied parameters, or gives it "
            "none. Name a parameter that it depends on, or a reaction."
        )
    return at[0]
