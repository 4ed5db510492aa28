"""The contract of a volume estimator."""

import math

import numpy as np

from viaspace.exploration.contracts import Estimate
from viaspace.studies import effective_size
from viaspace.testing.regions import HalfEllipsoid
from viaspace.testing.trial import Trial, require, require_repeatable

SEEDS = 12
SURPRISE = 4.0  # standard errors; an honest estimator exceeds them once in 16,000 checks
WIDEST_SCATTER = 1.9  # in stated errors; likewise, by χ² with 11 degrees of freedom


def keeps_bounds(trial: Trial) -> None:
    """It stays in the unit cube and converges, in 1, 3 and 5 dimensions, on a region that touches a face."""
    for dimension in (1, 3, 5):
        _estimated(trial, HalfEllipsoid(dimension), 0.1)


def repeats(trial: Trial) -> None:
    """The same seed gives the same estimate."""

    def numbers() -> np.ndarray:
        estimate = _estimated(trial, HalfEllipsoid(), 0.1)
        return np.r_[estimate.log_fraction, estimate.rel_error, estimate.points.ravel(), estimate.weights]

    require_repeatable(numbers, "search.rng")


def survives_infinity(trial: Trial) -> None:
    """It survives infinite costs all around the region."""
    region = HalfEllipsoid(finite_below=1)
    _require_unbiased([_estimated(trial, region, 0.1)], region)


def unbiased(trial: Trial) -> None:
    """It is unbiased on a known volume, and scatters over 12 seeds no more than its error says."""
    region = HalfEllipsoid()
    estimates = [_estimated(trial, region, 0.03, seed) for seed in range(SEEDS)]
    logarithms, errors = np.transpose([(each.log_fraction, each.rel_error) for each in estimates])
    scatter, stated = logarithms.std(ddof=1), math.sqrt(np.mean(errors**2))
    require(
        scatter <= WIDEST_SCATTER * stated + 1e-9, f"It scatters by {scatter:.1%}, but states {stated:.1%}."
    )
    _require_unbiased(estimates, region)


def uniform_points(trial: Trial) -> None:
    """Its points are viable and, with their weights, uniform on the region."""
    region = HalfEllipsoid()
    estimate = _estimated(trial, region, 0.03)
    points, weights = estimate.points, estimate.weights
    require(
        len(points) and weights.shape == (len(points),) and (weights >= 0).all() and weights.sum() > 0,
        "An estimate needs points, and a positive weight for each.",
    )
    require((region(points) < 1).all() and (points >= 0).all(), "Some of its points are not viable.")
    enclosed = region(points) ** (region.dimension / 2)  # uniform on [0, 1] if the points are uniform
    mean = np.average(enclosed, weights=weights)
    require(
        abs(mean - 0.5) <= SURPRISE * max(1 / math.sqrt(12 * effective_size(weights)), 0.01),
        f"Its points crowd towards the {'centre' if mean < 0.5 else 'boundary'}.",
    )


def _require_unbiased(estimates: list[Estimate], region: HalfEllipsoid) -> None:
    ratio = np.mean([math.exp(each.log_fraction) for each in estimates]) / region.fraction
    error = math.hypot(*(each.rel_error for each in estimates)) / len(estimates)
    require(
        abs(math.log(ratio)) <= SURPRISE * error + 1e-9,
        f"It gives {ratio:.3g} ± {ratio * error:.2g} times the true volume.",
    )


def _estimated(trial: Trial, region: HalfEllipsoid, rel_error: float, seed: int = 0) -> Estimate:
    with region.session(seed) as session:
        search = session.search
        # As after a sampler, the known points cover the region, but are not uniform.
        known = search.rng.normal(
            region.centre, 0.6 * region.radii, (300 * region.dimension, region.dimension)
        )
        session.answer(known[search.contains(known)], "The start")
        for estimate in session.serve(trial.component.estimate(search), "An estimator"):
            if estimate.rel_error <= rel_error and not estimate.doubts:
                return estimate
    raise AssertionError(f"It ends before its error is {rel_error:.0%}. Keep yielding until stopped.")


CHECKS = (keeps_bounds, repeats, survives_infinity, unbiased, uniform_points)
