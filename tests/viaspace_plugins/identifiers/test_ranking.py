import numpy as np
import pytest
from scipy.integrate import solve_ivp

import viaspace
from viaspace.identification import Structure, Term, Verdict, fit_waveform
from viaspace.tables import Signals
from viaspace_models.eight_signals import TRUE_TERMS, eight_signals
from viaspace_plugins.identifiers import Ranking


def types(candidate):
    return {(term.type, term.r, term.s) for term in candidate.structure.terms}


@pytest.mark.parametrize(("variant", "noise", "cycles"), [("smooth", 0.03, 4.4), ("spiky", 0.0, 6)])
def test_the_true_equations_come_first_of_507(variant, noise, cycles):
    table = eight_signals(variant, noise, cycles=cycles)
    result = viaspace.identify(table, pairs=list(TRUE_TERMS), surrogates=0, workers=1)
    assert {pair: types(result.candidates(*pair)[0]) for pair in TRUE_TERMS} == TRUE_TERMS


def test_errors_and_p_values_are_calibrated():
    structures, draws = [Structure((Term("x"), Term("y/(K + y)", "y")))], 60
    deviations, p_values = [], []
    for seed in range(draws):
        table = eight_signals(noise=0.05, seed=seed)
        x, y = (fit_waveform(table["time"].values, table[name].values, 35.9133) for name in ("x5", "x4"))
        fits = Ranking(background=False).fit(x, y, structures, None)
        deviations.append(
            [*((fits.k[0] - [-0.3, 10]) / fits.k_error[0]), (fits.K[0, 1] - 5) / fits.K_error[0, 1]]
        )
        p_values.append(fits.p_value[0])
    # The root mean square of n standard normal numbers has the standard deviation 1/sqrt(2n).
    np.testing.assert_allclose(
        np.sqrt(np.mean(np.square(deviations), axis=0)), 1, atol=3.5 / np.sqrt(2 * draws)
    )
    assert np.mean(np.less(p_values, 0.1)) < 0.1 + 3 * np.sqrt(0.09 / draws)
    assert np.mean(np.less(p_values, 0.5)) > 0.15


def test_a_constant_background_is_fitted_and_makes_structures_equivalent():
    table = eight_signals(noise=0.01)[["time", "x3", "x4", "x5"]]
    table[["x3", "x4", "x5"]] += [15, 7, 16]
    pairs = [("x4", "x3"), ("x5", "x4")]
    result = viaspace.identify(table, pairs=pairs, max_order=1, surrogates=0)
    removal, saturation = (result.candidates(*pair)[0] for pair in pairs)
    assert types(removal) == TRUE_TERMS["x4", "x3"]
    assert removal.accepted
    assert removal.background[0] == pytest.approx(7, abs=0.3)
    written = {
        frozenset(t.type for t in each.terms)
        for each in (saturation.structure, *saturation.equivalent_structures)
    }
    assert written >= {frozenset({2, 11})}
    assert saturation.accepted
    uncorrected = viaspace.identify(
        table, pairs=pairs, max_order=1, surrogates=0, settings={"identifier.background": False}
    )
    assert not uncorrected.pairs["accepted"][0]


def test_an_equation_that_is_unstable_alone_is_found():
    def glycolysis(_, state):
        x, y = state
        return [x * x * y - x, 0.95 - x * x * y]

    times = np.arange(120) * 0.25
    x, y = solve_ivp(glycolysis, (0, 330), [1.3, 1], t_eval=300 + times, rtol=1e-8).y
    period = viaspace.inspect_data(Signals(["x", "y"], times, np.array([x, y]))).table["period"][0]
    structures = [Structure((Term("x"), Term(formula))) for formula in ("x^2*y", "x*y", "y^2", "x*y^2")]
    fits = Ranking().fit(fit_waveform(times, x, period), fit_waveform(times, y, period), structures, None)
    assert fits.verdict.tolist() == [Verdict.ACCEPTED] + [Verdict.MISFIT] * 3
    np.testing.assert_allclose(fits.k[0], [-1, 1], rtol=0.01)


def test_a_rough_signal_does_not_excuse_every_equation():
    times, rng = np.arange(48.0), np.random.default_rng(0)
    phases = 2 * np.pi * times / 24
    rough = 5 + sum(np.cos(n * phases + n * n) / n for n in range(1, 12)) + 0.1 * rng.standard_normal(48)
    smooth = 3 + np.sin(phases) + 0.05 * rng.standard_normal(48)
    x, y = (fit_waveform(times, values, 24) for values in (rough, smooth))
    assert Ranking().fit(x, y, [Structure((Term("x"), Term("y")))], None).verdict[0] == Verdict.MISFIT
