"""Whether a simulation has settled on a cycle by its horizon, decided as early as is safe."""

import math
from dataclasses import dataclass

from viaspace.dynamics.cycles import Cycle, Swings
from viaspace.model import Simulation

FIRST_PIECE = 1000  # solver steps; a run that does not ring usually reaches its horizon in fewer
WINDOW = 4.1  # periods that are sure to hold three whole rises
REGULAR = 0.3  # the mismatch below which a trend is worth extrapolating
LEAP = 2.5  # each look is this many times later than the last


@dataclass(frozen=True)
class CycleRule:
    """What counts as oscillating.

    By `horizon`, two successive periods and amplitudes agree to `settling_tolerance`, and the amplitude
    is over `amplitude_floor` of the peak.
    """

    horizon: float
    amplitude_floor: float = 0.01
    settling_tolerance: float = 1e-3

    def accepts(self, cycle: Cycle) -> bool:
        return cycle.mismatch < self.settling_tolerance and cycle.relative_amplitude > self.amplitude_floor


def find_cycle(
    simulation: Simulation, variable: str, rule: CycleRule, wanted: tuple[float, float] | None = None
) -> tuple[Cycle | None, bool]:
    """The last cycle seen, and whether `rule` accepts it.

    With a `wanted` range of periods, the run leaps between short windows, and ends once the trend
    shows whether it will be accepted with a period in that range. Without, it is read to the horizon.
    """
    swings, latest, earlier, piece, window_start = Swings(), None, None, FIRST_PIECE, 0.0
    window_end = rule.horizon
    while True:
        rows = simulation.steps(window_end, (variable,), piece)
        swings.feed(rows[:, 0], rows[:, 1])
        cycle = swings.cycle(rule.settling_tolerance)
        latest, now = cycle or latest, simulation.time
        ongoing = cycle is not None and cycle.goes_on(now)
        if simulation.has_reached(rule.horizon):
            return latest, ongoing and cycle is not None and rule.accepts(cycle)
        piece, window_end = piece + piece // 2, rule.horizon
        if wanted is None or cycle is None or not ongoing or cycle.mismatch > REGULAR:
            continue
        if cycle.period < wanted[0] and now - window_start < 2.2 * wanted[1]:
            continue  # these may be the spikes of a burst whose period is wanted
        if _is_decided(cycle, earlier, rule, wanted, swings.has_approached(cycle)):
            return cycle, rule.accepts(cycle)
        earlier, window = cycle, WINDOW * max(cycle.period, 0.55 * wanted[1]) * 1.02
        look = LEAP * now if LEAP * now < 0.7 * rule.horizon else rule.horizon
        if look - window > now + window / 2:
            simulation.advance(look - window)
            swings, window_start, piece = Swings(), simulation.time, 20 * FIRST_PIECE
        window_end = min(max(look, now + cycle.period), rule.horizon)
        piece = piece if window_start == simulation.time else 20 * FIRST_PIECE


def _is_decided(
    cycle: Cycle, earlier: Cycle | None, rule: CycleRule, wanted: tuple[float, float], approached: bool
) -> bool:
    cycles_left = (rule.horizon - cycle.time) / cycle.period
    tolerance = rule.settling_tolerance
    inside = min(math.log(cycle.period / wanted[0]), math.log(wanted[1] / cycle.period))
    drift = abs(cycle.period_change) * cycles_left  # if the period went on changing as it does now
    attracts = approached or earlier is not None  # a model may start on a cycle that repels
    if cycle.mismatch < tolerance / 10 and attracts and abs(inside) > drift:
        return True
    if earlier is None or earlier.peaks != cycle.peaks or cycle.time <= earlier.time:
        return False
    # The mismatch, had it gone on shrinking as fast as since the last look. Real ones slow down.
    rate = math.log(max(cycle.mismatch, 1e-12) / max(earlier.mismatch, 1e-12)) / (cycle.time - earlier.time)
    final_mismatch = cycle.mismatch * math.exp(min(rate, 0) * (rule.horizon - cycle.time))
    if rate < 0:
        drift = min(drift, 3 * abs(cycle.period_change) / (-rate * cycle.period))
    if cycle.mismatch < tolerance and rate < 0 and abs(inside) > drift:
        return True
    if -inside > drift + 10 * cycle.mismatch + 0.05:
        return True
    # A small loss may be a move from one cycle to another, with a mismatch that rises and falls again.
    lost = 1 - (cycle.high - cycle.low) / (earlier.high - earlier.low)
    dying = cycle.amplitude_change < 0 and earlier.amplitude_change < 0 and lost > 0.15
    return dying and final_mismatch > 3 * tolerance
