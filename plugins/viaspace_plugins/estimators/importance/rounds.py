"""The loop of the default estimator: learn, draw, evaluate, and look further where the map may have gaps."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from viaspace import Estimates, Requests, Search
from viaspace.exploration import walk
from viaspace_plugins.estimators.importance.atlas import MOST_GUIDES, Atlas
from viaspace_plugins.estimators.importance.tally import Round, tally
from viaspace_plugins.samplers.chains import Chains

ROUND_SHARE = 0.15  # of the evaluations so far
LARGEST_ROUND = 20_000
STARVED = 0.01  # the share of hits below which walks have to supply viable points
MOST_SEARCHES = 4
FOUND_ONCE = 0.03  # the share of the volume that may lie in parts that only one descent reached

UNMAPPED = "A part of the region was found late and is not mapped yet."
SCATTERED = "The region has many separate parts, and some were probably missed. Raise the sampler's chains."


def estimates(search: Search) -> Estimates:
    atlas, first, searches = Atlas(search), search.evaluations, 0
    arrivals, least = search.viable_points[:MOST_GUIDES], max(60 + 12 * search.dimension, search.batch_size)
    rounds: list[Round] = []
    while True:
        yield from atlas.update()
        size = max(least, min(int(ROUND_SHARE * (search.evaluations - first)), LARGEST_ROUND))
        rounds.append((yield from atlas.draw(size, least)))
        unmapped = atlas.is_growing
        scattered = not unmapped and (atlas.has_strays or _found_once(atlas, arrivals) > FOUND_ONCE)
        search_again = scattered and searches < MOST_SEARCHES and not atlas.is_full
        if estimate := tally(search, rounds, atlas.complete_from + 1):
            doubts = estimate.doubts + (UNMAPPED,) * (unmapped or search_again)
            yield replace(estimate, doubts=doubts, caveats=(SCATTERED,) * scattered)
        if search_again:
            arrivals, searches = np.concatenate([arrivals, (yield from _more_arrivals(search))]), searches + 1
        elif len(rounds[-1].hits.rows) < STARVED * rounds[-1].size:
            yield from _scout(search, atlas, rounds[-1].size)


def _found_once(atlas: Atlas, arrivals: np.ndarray) -> float:
    """As with species in a sample, the parts that were met once tell how much was never met (Good 1953)."""
    counts = np.bincount(atlas.claims(arrivals).argmax(axis=0), minlength=len(atlas.patches))
    once = atlas.shares[counts == 1]
    return float(once.sum()) if len(once) > 1 else 0.0


def _more_arrivals(search: Search) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    known = len(search.viable_points)
    yield from Chains().sample(search)
    return search.viable_points[known:]


def _scout(search: Search, atlas: Atlas, evaluations: int) -> Requests:
    """Short walks from the viable points that the proposal covers worst. They teach it, and never count."""
    known = search.viable_points[-MOST_GUIDES:]
    log_weights = atlas.log_weights(known)
    odds = np.exp(np.minimum(log_weights - np.quantile(log_weights, 0.98), 0)) + 1e-12
    start = known[search.rng.choice(len(known), max(evaluations // 12, 16), p=odds / odds.sum())]
    yield from walk(search, start, known, moves=14, most_steps=14)
