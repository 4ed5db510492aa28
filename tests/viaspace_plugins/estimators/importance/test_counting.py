import numpy as np
import pytest

import viaspace


def ragged(x):
    return (x[:, :6] @ [7, 11, 13, 17, 19, 23]) % 1


def square(x):
    return (2 * np.abs(x[:, :2] - 0.5).max(axis=1)) ** 2


@pytest.mark.parametrize(("cost", "is_counted"), [(ragged, True), (square, False)])
def test_a_large_region_is_counted_only_if_it_is_too_ragged_to_learn(cost, is_counted):
    result = viaspace.explore(cost, [(0, 1)] * 14, 0.08, vectorized=True, estimator="importance")
    assert result.fraction == pytest.approx(0.08, rel=3 * result.rel_error)
    assert (np.ptp(result.weights) == 0) == is_counted
