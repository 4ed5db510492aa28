"""The default procedure: guess every structure's parameters, refine them, and rank by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import fdtrc, fdtri

from viaspace.identification import Fits, Structure, Verdict, Waveform
from viaspace_plugins.identifiers.collocation import Curve, Library, bases
from viaspace_plugins.identifiers.refinement import Refined, refine
from viaspace_plugins.identifiers.screening import Guesses, screen

NO_BACKGROUND = np.zeros((1, 2))
BACKGROUNDS = np.array(list(product((0.5, 0.8, 0.96), repeat=2)))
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
    y: Curve
    relations: float
    """How many coefficients of the primary the measurements determine."""

    @classmethod
    def of(cls, primary: Waveform, driver: Waveform, structures: Sequence[Structure], most: int) -> "_Pair":
        known = max(primary.resolution.sum(), driver.resolution.sum())
        points = int(np.clip(2 * known + 7, 15, most)) // 2 * 2 + 1
        orders = np.arange(1, len(primary.coefficients) // 2 + 1)
        factors = np.where(orders < points / 2, 30.0, 1.0)
        smooth, loose = Curve.of(primary, points), primary.rescaled(factors)
        x = replace(Curve.of(loose, points), ceiling=smooth.ceiling, guess=smooth.u)
        relations = loose.resolution[:points].sum()
        return cls(Library.of(tuple(structures)), smooth, x, Curve.of(driver, points), relations)

    def scores(self, guesses: Guesses, refined: Refined) -> np.ndarray:
        intricacy = self.library.intricacy
        prior = HALVING * intricacy[guesses.structure] + 2 * np.log((0.5**intricacy).sum())
        return refined.deviance + prior + INSTABILITY * refined.is_unstable


@np.errstate(all="ignore")
def rank(
    primary: Waveform, driver: Waveform, structures: Sequence[Structure], level: float, background: bool
) -> Fits:
    """Score each structure by minus twice the log of its odds against an unrelated driver."""
    pair, count = _Pair.of(primary, driver, structures, most=37), len(structures)
    grids = [NO_BACKGROUND, BACKGROUNDS] if background else [NO_BACKGROUND]
    guesses = Guesses.joined([screen(pair.library, pair.smooth, pair.y, grid) for grid in grids])
    spare = max(len(primary.times) - primary.resolution.sum(), 1)
    tolerated = pair.relations * fdtri(pair.relations, spare, 1 - level)
    refined = refine(pair.library, pair.x, pair.y, guesses, np.zeros_like(guesses.structure), 14, tolerated)

    # With and without a background are equally likely, but a background is reported only if it is needed.
    scores = (pair.scores(guesses, refined) - _unrelated(primary, pair.x)).reshape(len(grids), count)
    score = -2 * np.logaddexp.reduce(-scores / 2, axis=0)
    freedom = np.maximum(pair.relations - refined.determined, 1)
    p_values = fdtrc(freedom, spare, np.maximum(refined.misfit, 0) / freedom)
    needed = scores[-1] < scores[0] + DECISIVE * (p_values[:count] >= level)
    chosen = needed * count + np.arange(count)
    p_value = p_values[chosen]
    parameters = np.array([structure.parameter_count for structure in structures])
    verdict = np.select(
        [
            np.isinf(score),
            pair.relations < parameters + 0.5,
            ~(p_value >= level),
            score > _bar(primary, driver),
        ],
        [Verdict.NO_SOLUTION, Verdict.UNTESTABLE, Verdict.MISFIT, Verdict.CHANCE],
        Verdict.ACCEPTED,
    )

    per_radian = np.where(pair.library.members >= 0, 2 * np.pi / primary.period, np.nan)
    K = np.where(pair.library.has_constant, np.exp(refined.log_constant[chosen]), np.nan)
    return Fits(
        score=score,
        verdict=verdict,
        p_value=p_value,
        k=refined.k[chosen] * per_radian,
        k_error=refined.k_error[chosen] * per_radian,
        K=K,
        K_error=K * refined.log_constant_error[chosen],
        background=refined.background[chosen],
        start=refined.start[chosen],
    )


def _unrelated(primary: Waveform, x: Curve) -> float:
    """The deviance of the primary under its own spectrum, on the scale of the equations' deviances."""
    points = len(x.u)
    basis, prior = bases(points, points // 2)[0], primary.prior_variance[:points]
    prior[0] = 4 * (primary.coefficients[1:] ** 2).sum()
    covariance, deviation = x.covariance + (basis * prior) @ basis.T, x.u - primary.coefficients[0]
    return deviation @ np.linalg.solve(covariance, deviation) + np.linalg.slogdet(covariance)[1]


def _bar(primary: Waveform, driver: Waveform) -> float:
    """The score that rules out chance. Poor signals cannot give decisive odds even to the true equation."""
    return max(DECISIVE, 30 - 0.6 * min(primary.information, driver.information))


@np.errstate(all="ignore")
def best_scores(
    primary: Waveform, drivers: Sequence[Waveform], structures: Sequence[Structure], background: bool
) -> np.ndarray:
    """A shorter search for each driver's best score, with all drivers in one batch."""
    pair = _Pair.of(primary, drivers[0], structures, most=27)
    basis = bases(len(pair.y.u), len(drivers[0].coefficients) // 2)[0]
    grids = [NO_BACKGROUND, BACKGROUNDS[[4]]] if background else [NO_BACKGROUND]
    shortlists = []
    for driver in drivers:
        guesses = screen(
            pair.library, pair.smooth, replace(pair.y, u=basis @ driver.coefficients), np.vstack(grids)
        )
        promise = np.log(np.abs(guesses.misfit)) + 0.15 * pair.library.intricacy
        shortlists.append(guesses[np.argsort(promise)[:12]])
    guesses = Guesses.joined(shortlists)
    contests = np.repeat(np.arange(len(drivers)), len(shortlists[0].k))
    scores = pair.scores(guesses, refine(pair.library, pair.x, pair.y, guesses, contests, 5, 0))
    return scores.reshape(len(drivers), -1).min(axis=1)
