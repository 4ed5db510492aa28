"""Other tools as volume estimators. Each takes a cost of rows in the unit cube, viable below 1."""

import warnings
from functools import partial

import numpy as np


def nautilus(cost, dimension, seed, budget, live_points):
    """The likelihood is flat inside the region and follows the cost outside, so the evidence is the volume.

    Exploration is discarded, without which the estimate is far too low. It ends once the live points
    hold half the evidence: at the default 1%, the flat top would take 100 times their number.
    """
    from nautilus import Sampler

    log_likelihood = partial(_log_likelihood, cost)
    sampler = Sampler(
        lambda cube: cube, log_likelihood, n_dim=dimension, n_live=live_points, vectorized=True, seed=seed
    )
    with warnings.catch_warnings(action="ignore"):
        sampler.run(f_live=0.5, n_eff=400, n_like_max=budget, discard_exploration=True)
    return sampler.log_z, 1 / np.sqrt(max(sampler.n_eff, 1))


def dynesty(cost, dimension, seed, budget, live_points):
    """Nested sampling down the cost; the prior volume that is left at the threshold is the answer."""
    from dynesty import NestedSampler

    def log_likelihood(point):
        return -100 * float(np.log(cost(point[None])[0] + 1e-300))  # steep, or the evidence converges first

    with warnings.catch_warnings(action="ignore"):
        sampler = NestedSampler(
            log_likelihood,
            lambda cube: cube,
            dimension,
            nlive=live_points,
            rstate=np.random.default_rng(seed),
        )
        for step in sampler.sample(maxcall=budget, dlogz=1e-12):
            if step.loglstar > 0:
                return step.logvol, np.sqrt(-step.logvol / live_points)
    return -np.inf, np.inf


def pocomc(cost, dimension, seed, budget, live_points):
    """With the likelihood of `nautilus` above, and its own defaults. It has no budget."""
    from pocomc import Prior, Sampler
    from scipy.stats import uniform

    prior = Prior([uniform(0, 1)] * dimension)
    sampler = Sampler(prior, partial(_log_likelihood, cost), vectorize=True, random_state=seed)
    sampler.run(progress=False)
    return sampler.evidence()


def _log_likelihood(cost, points):
    costs = cost(np.atleast_2d(points))
    return np.where(costs < 1, 0.0, -50 * (1 + np.log(np.maximum(costs, 1))))
