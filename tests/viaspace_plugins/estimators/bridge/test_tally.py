import numpy as np
import pytest

from viaspace_plugins.estimators.bridge.tally import Round, tally, with_largest_signs

SPREAD = 2.5
"""Of the log weights. Normal ones have an integral of 1 if their means are ∓ half their variance."""


def rounds(rng, shift=0.0, log_integral=-30.0, jumped=1.0):
    def one():
        draws = rng.normal(log_integral - SPREAD**2 / 2 + np.log(4), SPREAD, (200, 256))
        draws[rng.random(draws.shape) > 1 / 4] = -np.inf
        states = rng.normal(log_integral + SPREAD**2 / 2 + np.log(4) + shift, SPREAD, (4, 256))
        return [Round(draws, states, rng.random(256) < jumped)]

    return [one(), one()]


def test_the_standard_error_is_the_scatter_and_there_is_no_bias():
    rng = np.random.default_rng(0)
    found = [tally(rounds(rng), rounds(rng)) for _ in range(60)]
    misses = np.array([each.log_fraction + 30 for each in found])
    stated = np.sqrt(np.mean([each.sampling**2 for each in found]))
    assert 0.7 < misses.std() / stated < 1.3
    assert abs(misses.mean()) < 3 * stated / np.sqrt(60)
    assert all(each.log_lower_bound < -30 for each in found)


@pytest.mark.parametrize("shift", [-1.0, 1.0])
def test_chains_that_are_too_narrow_or_too_wide_show_in_the_error(shift):
    rng = np.random.default_rng(1)
    found = tally(rounds(rng, shift), rounds(rng, shift))
    assert np.sign(found.tilt) == -np.sign(shift)
    assert 3 * found.sampling < abs(found.log_fraction + 30) < 2 * found.rel_error


def test_a_rise_and_stuck_chains_count_in_full():
    rng = np.random.default_rng(2)
    assert tally(rounds(rng, log_integral=-30.5), rounds(rng)).rel_error == pytest.approx(0.5, abs=0.1)
    assert tally(rounds(rng), rounds(rng, jumped=0.6)).rel_error == pytest.approx(0.4, abs=0.1)


def test_replicates_in_separate_parts_are_not_sure():
    rng = np.random.default_rng(3)
    found = tally(rounds(rng, 5000), rounds(rng, 5000))
    assert found.rel_error > 0.5
    assert found.log_lower_bound < -30


def test_a_sign_that_dips_does_not_shrink_the_error():
    rng = np.random.default_rng(2)
    rising, level = tally(rounds(rng, log_integral=-30.5), rounds(rng)), tally(rounds(rng), rounds(rng))
    found = with_largest_signs([rising, level])
    assert level.rel_error < 0.2 < 0.4 < found.rel_error
    assert (found.log_fraction, found.sampling) == (level.log_fraction, level.sampling)
