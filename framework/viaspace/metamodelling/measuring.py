"""What an experiment measures of a run, and how noisily."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from viaspace.errors import UserError, suggestion
from viaspace.metamodelling.curves import Curves, own_name
from viaspace.metamodelling.settings import MetamodelSettings

MOST_INFLATION = 3.0  # of a noise level that few measurements gave


@dataclass(frozen=True)
class Schedule:
    """Which variables are measured when. For a cycle the times start at 0, at an unknown phase."""

    names: list[str]
    times: np.ndarray
    present: np.ndarray
    """Variables × times; False is a gap."""
    has_period: bool = False
    """Whether the period of a cycle is given too."""

    @classmethod
    def stated(cls, names: list[str], times: list[float], is_cycle: bool) -> "Schedule":
        return cls(names, np.array(times) - is_cycle * times[0], np.ones((len(names), len(times)), bool))

    def key(self) -> tuple[object, ...]:
        """Equal for schedules that differ only by the rounding of their times."""
        span = self.times[-1] or 1.0
        steps = np.round(self.times / span * 4093).tobytes()
        return (*self.names, f"{span:.4g}", steps, self.present.tobytes(), self.has_period)


@dataclass(frozen=True)
class Noise:
    """For each variable, a measurement has the standard deviation hypot(relative × value, absolute)."""

    relative: np.ndarray
    absolute: np.ndarray
    freedom: np.ndarray
    """The degrees of freedom with which that was estimated; infinite if it was stated."""
    unsettled: np.ndarray
    """How far the variable may still be from its cycle, as a share of its swing."""
    of_period: tuple[float, float] = (0.0, 0.0)
    """The relative and the absolute noise of a given period."""

    @classmethod
    def stated(cls, settings: MetamodelSettings, names: list[str], measured: list[str]) -> "Noise":
        """That of `names`, which are among the `measured` variables."""
        known = [*measured, own_name("period", measured)]
        rows = [*map(known.index, names), -1]
        relative = _by_name(settings.noise, known, "noise")[rows]
        absolute = _by_name(settings.absolute_noise, known, "absolute_noise")[rows]
        if not isinstance(settings.absolute_noise, Mapping):
            absolute[-1] = 0  # it is in the variables' unit, not in time
        unknown = np.full(len(names), np.inf), np.zeros(len(names))
        return cls(relative[:-1], absolute[:-1], *unknown, (relative[-1], absolute[-1]))

    @property
    def is_zero(self) -> bool:
        return not (self.relative.any() or self.absolute.any() or any(self.of_period))

    def key(self) -> bytes:
        return np.array([self.relative, self.absolute, self.freedom, self.unsettled]).tobytes()

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Of runs × variables × times."""
        return np.hypot(self.relative[:, None] * values, self.absolute[:, None])

    def added_to(self, curves: Curves, rng: np.random.Generator) -> Curves:
        """An estimated level is drawn anew for each run, so that intervals allow for its error."""
        if self.is_zero:
            return curves
        values = self.deviations(curves.values)
        for index, freedom in enumerate(self.freedom):
            own, deviations = curves.values[:, index], values[:, index]
            if freedom < np.inf:
                inflation = np.sqrt(freedom / rng.chisquare(freedom, (len(own), 1)))
                deviations *= np.minimum(inflation, MOST_INFLATION)
            values[:, index] = own + deviations * rng.standard_normal(own.shape)
        if (periods := curves.periods) is not None:
            periods = periods + np.hypot(
                self.of_period[0] * periods, self.of_period[1]
            ) * rng.standard_normal(len(periods))
        return replace(curves, values=values, periods=periods)


def measured(curves: Curves, schedule: Schedule, noise: Noise, rng: np.random.Generator) -> Curves:
    """The runs as this experiment would see them: each cycle from a random phase, and NaN in the gaps."""
    curves = curves.of(schedule.names)
    if curves.periods is None:
        seen = curves.at(schedule.times)
    else:
        seen = _unsettled(curves, noise.unsettled, rng).at(schedule.times, rng.random(len(curves)))
        seen = replace(seen, periods=curves.periods if schedule.has_period else None)
    seen = noise.added_to(seen, rng)
    return replace(seen, values=np.where(schedule.present, seen.values, np.nan))


def _unsettled(curves: Curves, shares: np.ndarray, rng: np.random.Generator) -> Curves:
    """Cycles that are off by these shares of their swings: in level, amplitude, phase and period."""
    if not shares.any():
        return curves
    assert curves.periods is not None
    values, periods = curves.values, curves.periods
    level, amplitude, lag = rng.standard_normal((3, *values.shape[:2], 1)) * shares[:, None]
    swings, slopes = values - values.mean(axis=2, keepdims=True), np.gradient(values, curves.times, axis=2)
    # An offset that is in proportion to the value leaves a trough near zero positive.
    offsets = (
        values * swings.std(axis=2, keepdims=True) / (np.abs(values).mean(axis=2, keepdims=True) + 1e-300)
    )
    values = values + level * offsets + amplitude * swings + lag * slopes / (2 * np.pi)
    stretch = np.median(shares) / (2 * np.pi) * rng.standard_normal(len(periods))
    return replace(curves, values=values, periods=periods * np.exp(stretch))


def _by_name(amount: float | Mapping[str, float], names: list[str], key: str) -> np.ndarray:
    if not isinstance(amount, Mapping):
        return np.full(len(names), amount)
    for name in amount:
        if name not in names:
            raise UserError(
                f"metamodel.{key} names '{name}', which is not measured. {suggestion(name, names)}"
            )
    return np.array([amount.get(name, 0.0) for name in names])
