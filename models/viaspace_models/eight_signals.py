"""The eight-signal test of Konopka (2011): two independent oscillators of one period, and a decoy.

x1 to x4 form a Goodwin loop that drives x5, x6 is a random walk, and x7 and x8 follow Lotka and Volterra.
`python -m viaspace_models.eight_signals [smooth|spiky] [NOISE]` prints the table as CSV.
"""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp


class Variant(NamedTuple):
    V: float
    d: float
    V4: float
    Km: float
    K5: float


VARIANTS = {"smooth": Variant(50, 0.3, 2, 0.5, 5), "spiky": Variant(10_000, 10.2, 8, 0.1, 20)}

TRUE_TERMS = {
    ("x1", "x4"): {(9, 0, 2), (2, 1, 0)},
    ("x2", "x1"): {(3, 0, 1), (2, 1, 0)},
    ("x3", "x2"): {(3, 0, 1), (2, 1, 0)},
    ("x4", "x3"): {(3, 0, 1), (6, 1, 0)},
    ("x5", "x4"): {(11, 0, 1), (2, 1, 0)},
    ("x7", "x8"): {(2, 1, 0), (4, 1, 1)},
    ("x8", "x7"): {(4, 1, 1), (2, 1, 0)},
}
"""The (type, r, s) of the two terms of each true (primary, driver)."""


def eight_signals(
    variant: str = "smooth", noise: float = 0.0, *, seed: int = 0, points: int = 108, cycles: float = 6
) -> pd.DataFrame:
    """Sample the system. Each value is multiplied by 1 + `noise` times a standard normal number."""
    period, loop, predation = _orbits(variant)
    times = np.arange(points) * cycles * period / points
    rng = np.random.default_rng(seed)
    walk = 50 + np.cumsum(rng.standard_normal(points))
    values = np.vstack([loop(times % period), walk, predation(times % period)])
    values *= 1 + noise * rng.standard_normal(values.shape)
    return pd.DataFrame({"time": times} | {f"x{i + 1}": row for i, row in enumerate(values)})


@cache
def _orbits(variant: str) -> tuple[float, Any, Any]:
    """The period, and one cycle of each oscillator as a function of time."""
    V, d, V4, Km, K5 = VARIANTS[variant]

    def loop(_: float, x: np.ndarray) -> list[float]:
        return [
            V / (1 + x[3] ** 2) - d * x[0],
            0.2 * x[0] - 0.2 * x[1],
            0.1 * x[1] - 0.2 * x[2],
            0.1 * x[2] - V4 * x[3] / (Km + x[3]),
            10 * x[3] / (K5 + x[3]) - 0.3 * x[4],
        ]

    def predation(_: float, x: np.ndarray) -> list[float]:
        return [x[0] - 0.1 * x[0] * x[1], 0.07 * x[0] * x[1] - 0.7 * x[1]]

    period, loop_cycle = _last_cycle(loop, [1.0] * 5, 600)
    unscaled, predation_cycle = _last_cycle(predation, [30.0, 10.0], 30)
    return period, loop_cycle, lambda times: predation_cycle(times * unscaled / period)


def _last_cycle(rates: Any, start: list[float], until: float) -> tuple[float, Any]:
    """The stretch between the last two maxima of the second variable."""

    def peak(time: float, x: np.ndarray) -> float:
        return rates(time, x)[1]

    peak.direction = -1  # type: ignore[attr-defined]
    solved = solve_ivp(
        rates, (0, until), start, "LSODA", events=peak, dense_output=True, rtol=1e-9, atol=1e-9
    )
    first, last = solved.t_events[0][-2:]
    return last - first, lambda times: solved.sol(first + times)


if __name__ == "__main__":
    table = eight_signals(*sys.argv[1:2], *map(float, sys.argv[2:3]))  # type: ignore[arg-type]
    table.to_csv(sys.stdout, index=False, float_format="%.8g", lineterminator="\n")
