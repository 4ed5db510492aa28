"""The default procedure: guess every structure's parameters, refine them, and rank by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import fdtrc, fdtri

from viaspace.identification import Drivers, Fits, Structure, Verdict, Waveform
from viaspace_plugins.identifiers.collocation import Curve, Library, bases
from viaspace_plugins.identifiers.refinement import Refined, refine
from viaspace_plugins.identifiers.screening import Guesses, screen

BACKGROUNDS = (0.5, 0.8, 0.96)
"""The shares of its ceiling that a background is first tried at."""
SHORT_SEARCH = 8
"""The structures that are refined to compare a driver with its surrogates."""
SURVIVORS = (4, 2, 1)
"""How many of them go on after each step."""
HALVING = 2 * np.log(2)
"""In a score, what halves a structure's prior: each constant K, and each raised power."""
INSTABILITY = 6.0
"""The cost of a periodic solution that repels, and so needs feedback through the driver to be seen."""
DECISIVE = -6.0
"""The difference in score that odds of 20 to 1 make."""


@dataclass(frozen=True)
class _Pair:
    library: Library
    smooth: Curve
    """The primary as its own spectrum predicts it."""
    x: Curve
    """The primary nearly free of that prior, whose place an equation takes."""
    ys: list[Curve]
    relations: float
    """How many coefficients of the primary the measurements determine."""

    @classmethod
    def of(cls, primary: Waveform, drivers: Drivers, structures: Sequence[Structure], most: int) -> "_Pair":
        known = max(each.resolution.sum() for each in (primary, *drivers))
        points = int(np.clip(2 * known + 7, 15, most)) // 2 * 2 + 1
        orders = np.arange(1, len(primary.coefficients) // 2 + 1)
        factors = np.where(orders < points / 2, 30.0, 1.0)
        smooth, loose = Curve.of(primary, points), primary.rescaled(factors)
        x = replace(Curve.of(loose, points), ceiling=smooth.ceiling, guess=smooth.u)
        relations = loose.resolution[:points].sum()
        return cls(
            Library.of(structures).per_radian(primary.period),
            smooth,
            x,
            [Curve.of(each, points) for each in drivers],
            relations,
        )

    def promise(self, guesses: Guesses) -> np.ndarray:
        """Lower is better."""
        return np.log(np.abs(guesses.misfit)) + 0.15 * self.library.intricacy

    def backgrounds(self, shares: Sequence[float]) -> np.ndarray:
        """A grid, with one share for the primary and one for all drivers."""
        return np.array([(x, *[y] * len(self.ys)) for x, y in product(shares, repeat=2)])

    def scores(self, guesses: Guesses, refined: Refined) -> np.ndarray:
        intricacy = self.library.intricacy
        prior = HALVING * intricacy[guesses.structure] + 2 * np.log((0.5**intricacy).sum())
        return refined.deviance + prior + INSTABILITY * refined.is_unstable


@np.errstate(all="ignore")
def rank(
    primary: Waveform,
    drivers: Drivers,
    structures: Sequence[Structure],
    level: float,
    background: bool,
    most: int,
) -> Fits:
    """Score the `most` promising structures by minus twice the log of their odds against chance."""
    pair = _Pair.of(primary, drivers, structures, most=37)
    grids, v = [[0.0], BACKGROUNDS][: 1 + background], np.array([[y.u for y in pair.ys]])
    screened = [screen(pair.library, pair.smooth, pair.ys, v, pair.backgrounds(grid))[0] for grid in grids]
    rows = np.sort(
        np.argsort(np.min([pair.promise(each) for each in screened], axis=0), kind="stable")[:most]
    )
    guesses, count = Guesses.joined([each[rows] for each in screened]), len(rows)
    spare = max(len(primary.times) - primary.resolution.sum(), 1)
    tolerated = pair.relations * fdtri(pair.relations, spare, 1 - level)
    survivors = [len(guesses.k)] * (13 if count == len(structures) else 7)
    refined = refine(
        pair.library, pair.x, pair.ys, guesses, np.zeros_like(guesses.structure), survivors, tolerated
    )

    # With and without a background are equally likely, but a background is reported only if it is needed.
    scores = (pair.scores(guesses, refined) - _unrelated(primary, pair.x)).reshape(len(grids), count)
    score = -2 * np.logaddexp.reduce(-scores / 2, axis=0)
    freedom = np.maximum(pair.relations - refined.determined, 1)
    p_values = fdtrc(freedom, spare, np.maximum(refined.misfit, 0) / freedom)
    needed = scores[-1] < scores[0] + DECISIVE * (p_values[:count] >= level)
    chosen = needed * count + np.arange(count)
    members = pair.library.members[rows]
    limits, k, k_error = pair.library.limits[:, members], refined.k[chosen], refined.k_error[chosen]
    is_held_at_zero = ((limits[..., 0] == 0).any(axis=0) & (np.abs(k) < 1e-3 * k_error)).any(axis=1)

    fits = Fits.blank(structures)
    fits.verdict[:] = Verdict.SCREENED_OUT
    fits.verdict[rows] = np.select(
        [
            np.isinf(score),
            is_held_at_zero,
            pair.relations < pair.library.parameters[rows] + 0.5,
            ~(p_values[chosen] >= level),
            score > _bar(primary, drivers),
        ],
        [Verdict.NO_SOLUTION, Verdict.OUT_OF_RANGE, Verdict.UNTESTABLE, Verdict.MISFIT, Verdict.CHANCE],
        Verdict.ACCEPTED,
    )
    fits.score[rows], fits.p_value[rows] = score, p_values[chosen]
    fits.background[rows], fits.start[rows] = refined.background[chosen], refined.start[chosen]
    per_radian = np.where(members >= 0, 2 * np.pi / primary.period, np.nan)
    constants = np.where(pair.library.constants[members] >= 0, np.exp(refined.log_constant[chosen]), np.nan)
    errors = constants * refined.log_constant_error[chosen]
    fits.k[rows], fits.k_error[rows] = k * per_radian, k_error * per_radian
    fits.K[rows], fits.K_error[rows] = constants[..., 0], errors[..., 0]
    fits.further[rows], fits.further_error[rows] = constants[..., 1:], errors[..., 1:]
    return fits


def _unrelated(primary: Waveform, x: Curve) -> float:
    """The deviance of the primary under its own spectrum, on the scale of the equations' deviances."""
    points = len(x.u)
    basis, prior = bases(points, points // 2)[0], primary.prior_variance[:points]
    prior[0] = 4 * (primary.coefficients[1:] ** 2).sum()
    covariance, deviation = x.covariance + (basis * prior) @ basis.T, x.u - primary.coefficients[0]
    return deviation @ np.linalg.solve(covariance, deviation) + np.linalg.slogdet(covariance)[1]


def _bar(primary: Waveform, drivers: Drivers) -> float:
    """The score that rules out chance. Poor signals cannot give decisive odds even to the true equation."""
    return max(DECISIVE, 30 - 0.6 * min(each.information for each in (primary, *drivers)))


@np.errstate(all="ignore")
def best_scores(
    primary: Waveform, sets: Sequence[Drivers], structures: Sequence[Structure], background: bool
) -> np.ndarray:
    """A shorter search for the best score of each set of drivers, with all sets in one batch."""
    pair = _Pair.of(primary, sets[0], structures, most=27)
    coefficients = np.array([[driver.coefficients for driver in drivers] for drivers in sets])
    vs = coefficients @ bases(len(pair.x.u), coefficients.shape[2] // 2)[0].T
    grid = np.vstack([pair.backgrounds([share]) for share in (0.0, BACKGROUNDS[1])[: 1 + background]])
    screened = screen(pair.library, pair.smooth, pair.ys, vs, grid)
    guesses = Guesses.joined([each[np.argsort(pair.promise(each))[:SHORT_SEARCH]] for each in screened])
    contests = np.repeat(np.arange(len(sets)), len(guesses.k) // len(sets))
    scores = pair.scores(guesses, refine(pair.library, pair.x, pair.ys, guesses, contests, SURVIVORS, 0))
    return scores.reshape(len(sets), -1).min(axis=1)
