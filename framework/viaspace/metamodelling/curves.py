"""The trajectories of many runs, with their names and times."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from viaspace.errors import UserError, suggestion


@dataclass(frozen=True)
class Curves:
    """`values` is runs × variables × times. With `periods` each run is a cycle, and the times are phases."""

    values: np.ndarray
    names: list[str]
    times: np.ndarray
    periods: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def joined(cls, parts: Sequence["Curves"]) -> "Curves":
        periods = [each.periods for each in parts if each.periods is not None]
        values = np.concatenate([each.values for each in parts])
        return replace(parts[0], values=values, periods=np.concatenate(periods) if periods else None)

    def rows(self, which: slice | np.ndarray) -> "Curves":
        """Only these runs."""
        periods = None if self.periods is None else self.periods[which]
        return replace(self, values=self.values[which], periods=periods)

    def of(self, names: Sequence[str]) -> "Curves":
        """Only these variables."""
        for name in names:
            if name not in self.names:
                raise UserError(f"The sweep did not record '{name}'. {suggestion(name, self.names)}")
        if list(names) == self.names:
            return self
        return replace(self, values=self.values[:, [self.names.index(n) for n in names]], names=list(names))

    def with_period(self) -> "Curves":
        """With the period, if there is one, as a last variable that is the same at every phase."""
        if self.periods is None:
            return self
        row = np.broadcast_to(self.periods[:, None, None], (len(self), 1, len(self.times)))
        names = [*self.names, own_name("period", self.names)]
        return replace(self, values=np.concatenate([self.values, row], axis=1), names=names)

    def at(self, times: Sequence[float] | np.ndarray, starts: np.ndarray | float = 0.0) -> "Curves":
        """The values at other times, by cubic interpolation. A cycle repeats, from the phase `starts`."""
        wanted = np.asarray(times, float)
        if self.periods is not None:
            phases = wanted / self.periods[:, None] + np.reshape(starts, (-1, 1))
            return Curves(self._around_cycle(phases), self.names, wanted)
        if wanted.min() < self.times[0] or wanted.max() > self.times[-1] * (1 + 1e-12):
            raise UserError(
                f"The sweep covers times {self.times[0]:g} to {self.times[-1]:g}, but the measured ones "
                f"run from {wanted.min():g} to {wanted.max():g}. Sweep again with another sweep.until."
            )
        if len(self.times) == 1:
            return self
        from scipy.interpolate import CubicSpline

        weights = CubicSpline(self.times, np.eye(len(self.times)))(wanted)
        return Curves(self.values @ weights.T, self.names, wanted)

    def _around_cycle(self, phases: np.ndarray) -> np.ndarray:
        steps, share = np.divmod(phases * len(self.times), 1)
        values, nodes = np.zeros((*self.values.shape[:2], phases.shape[1])), (-1, 0, 1, 2)
        for node in nodes:
            weight = np.prod([(share - other) / (node - other) for other in nodes if other != node], axis=0)
            index = (steps.astype(int) + node) % len(self.times)
            values += weight[:, None] * np.take_along_axis(self.values, index[:, None], axis=2)
        return values


class RunSet(NamedTuple):
    """The runs that gave a result. `points` is runs × parameters, on the parameters' scales."""

    points: np.ndarray
    curves: Curves


def own_name(name: str, taken: Collection[str]) -> str:
    """The name of one of viaspace's own columns: in brackets, if the model has that name too."""
    return f"({name})" if name in taken else name
