import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.identification import Structure, Term, Verdict, fit_waveform
from viaspace_models.eight_signals import eight_signals
from viaspace_plugins.enumerators import TwoTerm
from viaspace_plugins.identifiers import ModeDecomposition
from viaspace_plugins.identifiers.relations import POINTS, Relations

STRUCTURES = list(TwoTerm().structures())
FIRST_ORDER = list(TwoTerm(max_order=1).structures())
TRUE = next(i for i, each in enumerate(FIRST_ORDER) if [term.type for term in each.terms] == [2, 11])


@given(st.sampled_from(STRUCTURES), st.integers(0, 1000))
def test_the_true_parameters_are_a_root_at_each_depth(structure, seed):
    rng = np.random.default_rng(seed)
    phases = 2 * np.pi * np.arange(POINTS) / POINTS
    x, y = np.exp(sum(np.cos(n * phases + rng.uniform(0, 7, (2, 1))) / (2 * n) for n in (1, 2, 3)))
    k, K = rng.uniform(0.5, 2, 2) * [1, -1], np.array([0.6, 1.7]) * rng.uniform(0.8, 1.2, 2)
    roots = Relations([structure]).solve(x, structure.rate(x, y, k, K), y, [1, 2])[:, 0]
    wanted = np.r_[k, np.where([term.has_constant for term in structure.terms], K, np.nan)]
    distance = np.nansum(np.abs(roots - wanted), axis=2) + np.isnan(roots[..., 0])
    assert distance.min(axis=1).max() < 1e-5


def fit(noise, structures=FIRST_ORDER, driver="x4", **options):
    table = eight_signals(noise=noise, seed=4)
    x, y = (fit_waveform(table["time"].values, table[name].values, 35.9133) for name in ("x5", driver))
    return ModeDecomposition(**options).fit(x, y, structures, np.random.default_rng(0))


def test_clean_signals_pass_the_true_equation_and_few_others():
    fits = fit(0.0, STRUCTURES)
    true = STRUCTURES.index(FIRST_ORDER[TRUE])
    assert fits.score.argmin() == true
    assert fits.verdict[true] == Verdict.ACCEPTED
    np.testing.assert_allclose([*fits.k[true], fits.K[true, 1]], [-0.3, 10, 5], rtol=0.01)
    assert set(fits.verdict) >= {Verdict.NEGATIVE_CONSTANT, Verdict.DEPTHS_DISAGREE}
    assert (fits.verdict == Verdict.ACCEPTED).sum() < 10


def test_the_tolerances_decide():
    assert fit(0.0, time_domain_error=1e-6).verdict[TRUE] == Verdict.TIME_DOMAIN_ERROR
    assert fit(0.0, depth_tolerance=1e-6).verdict[TRUE] == Verdict.DEPTHS_DISAGREE
    assert fit(0.0, modes=1).verdict[TRUE] == Verdict.UNTESTABLE


def test_complex_solutions_are_rejected_beyond_the_tolerance():
    strict, lenient = (fit(0.06, driver="x7", imaginary_tolerance=(each,)).verdict for each in (0.01, 1e9))
    assert Verdict.IMAGINARY in strict
    assert Verdict.IMAGINARY not in lenient


def test_rounds_with_added_noise_recover_a_rejected_equation():
    one = [FIRST_ORDER[TRUE]]
    assert fit(0.06, one, depth_tolerance=0.2).verdict[0] == Verdict.DEPTHS_DISAGREE
    assert fit(0.06, one, depth_tolerance=0.2, repeats=100, added_noise=0.06).verdict[0] == Verdict.ACCEPTED


@pytest.mark.parametrize("terms", [("x", "exp(-y/K)"), ("x", "y", "x*y")])
def test_a_structure_outside_the_published_form_is_untestable(terms):
    structure = Structure(tuple(Term(each, "y" if "K" in each else None) for each in terms))
    assert fit(0.0, [structure, FIRST_ORDER[TRUE]]).verdict.tolist() == [Verdict.UNTESTABLE, Verdict.ACCEPTED]
