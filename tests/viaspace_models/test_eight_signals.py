import numpy as np
import pandas as pd
import pytest

from viaspace_models.eight_signals import eight_signals


@pytest.mark.parametrize(("variant", "period"), [("smooth", 35.913), ("spiky", 24.543)])
def test_both_oscillators_repeat_with_the_stated_period(variant, period):
    table = eight_signals(variant).drop(columns="x6")
    assert table["time"][18] == pytest.approx(period, abs=1e-3)
    np.testing.assert_allclose(table.iloc[18:, 1:], table.iloc[:-18, 1:], rtol=1e-4)


def test_predator_and_prey_stay_on_the_orbit_through_30_and_10():
    x, y = eight_signals()[["x7", "x8"]].to_numpy().T
    conserved = 0.07 * x - 0.7 * np.log(x) + 0.1 * y - np.log(y)
    np.testing.assert_allclose(conserved, 2.1 - 0.7 * np.log(30) + 1 - np.log(10), atol=1e-5)


@pytest.mark.parametrize("variant", ["smooth", "spiky"])
def test_the_loop_agrees_with_the_reference_table(shared, variant):
    reference = pd.read_csv(shared / "data" / "eight-signals" / f"{variant}.csv")
    fine = eight_signals(variant, points=18_000, cycles=1)
    loop = ["x1", "x2", "x3", "x4", "x5"]
    shift = np.abs(np.log(fine[loop] / reference[loop].iloc[0])).sum(axis=1).argmin()
    np.testing.assert_allclose(np.roll(fine[loop], -shift, axis=0)[::1000], reference[loop][:18], rtol=0.01)
