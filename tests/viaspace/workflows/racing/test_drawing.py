import numpy as np

from viaspace.workflows.racing.costs import BLOCK
from viaspace.workflows.racing.drawing import Guesses, Tally, measured
from viaspace.workflows.racing.walking import Neighbours


def test_draws_find_what_reaches_the_floor_and_spare_the_rest():
    """The guesses are off by a factor of 1.5, as one standard deviation; the first by a factor of 10."""
    rng, count, floor = np.random.default_rng(1), 2000, 0.002
    truth = np.append(5e-4, 10 ** rng.uniform(-5, -2, count - 1))
    guesses = np.append(5e-5, truth[1:] * 1.5 ** rng.normal(size=count - 1))
    alone = Neighbours(np.zeros(count + 1, int), np.zeros(1, int), np.arange(count))
    tally = measured(
        Guesses(guesses, np.full(count, 0.4), alone),
        is_entered=np.zeros(count, bool),
        least=20_000 * (np.arange(count) == 0),
        draw=lambda had, more: Tally(BLOCK * more, rng.binomial(BLOCK * more, truth), 0 * more),
        floor=floor,
        rel_error=0.15,
        best=5,
        best_error=0.05,
    )
    assert (tally.rel_errors[truth >= floor] <= 0.15).mean() > 0.98
    assert tally.draws[truth < floor / 10].mean() < 10 and tally.draws[0] >= 20_000
