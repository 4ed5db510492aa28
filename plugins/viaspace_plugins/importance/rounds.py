"""The loop of the default estimator: learn, draw, evaluate, and scout where the proposal is weak."""

import numpy as np

from viaspace import Estimates, Requests, Search
from viaspace.exploration import walk
from viaspace_plugins.importance.atlas import MOST_GUIDES, Atlas
from viaspace_plugins.importance.tally import Round, tally

TUNE = dict(n0=60, nd=12, grow=0.15, scout=0.0, hook=None)


def estimates(search: Search) -> Estimates:
    atlas, first = Atlas(search), search.evaluations
    rounds: list[Round] = []
    while True:
        yield from atlas.update()
        base = max(TUNE["n0"] + TUNE["nd"] * search.dimension, search.batch_size)
        rounds.append((yield from atlas.draw(max(base, int(TUNE["grow"] * (search.evaluations - first))), base)))
        if TUNE["hook"]: TUNE["hook"](search, atlas, rounds)
        doubts = ["A part of the region was found late and is not mapped yet."] * atlas.is_growing
        if estimate := tally(rounds, atlas.complete_from + 1, doubts):
            yield estimate
        yield from _scout(search, atlas, rounds[-1])


def _scout(search: Search, atlas: Atlas, latest: Round) -> Requests:
    share = 1.0 if len(latest.hits) < 0.01 * latest.draws else TUNE["scout"]
    if not share:
        return
    known = search.viable_points[-MOST_GUIDES:]
    weights = atlas.log_weights(known)
    weights = np.exp(np.minimum(weights - np.quantile(weights, 0.98), 0)) + 1e-12
    count = max(int(share * latest.draws / 12), 16)
    start = known[search.rng.choice(len(known), count, p=weights / weights.sum())]
    yield from walk(search, start, known, moves=100, most_steps=14)
