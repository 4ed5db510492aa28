"""Short walks that measure the volume where a round's design is thin, from both sides of its edge.

Weights are cut down to a cap. Walks start from what is left of them, and each step that a walk stays where
the design is thin counts as volume (Kac 1947). Walks also start from what was cut off, which counts only if
they do not get back. The sum has the mean of the plain estimate, and reaches what draws would rarely hit.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from viaspace import Search
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.pooling import Round

COPIES = 4  # walks that share as much cut-off weight as the cap is high


def walked(search: Search, drawn: Round, count: int, steps: int) -> Generator[np.ndarray, np.ndarray, Round]:
    """The round with the hits and weights that `count` outward walks, and the inward ones, give it."""
    weights = np.exp(drawn.hits.log_weights - drawn.log_cap)
    kept = np.minimum(weights, 1.0)
    excess = weights - kept
    copies = np.ceil(COPIES * excess).astype(int)
    heavy = np.repeat(np.arange(len(kept)), copies)
    starts = np.append(search.rng.choice(len(kept), count, p=kept / kept.sum()), heavy)
    masses = np.append(np.full(count, kept.sum() / count), excess[heavy] / copies[heavy])
    paths = yield from _paths(search, drawn, drawn.hits.rows[starts], (excess / weights)[starts], steps)
    paths[:-1, count:] = -1  # an inward walk counts only where it ends
    step, walk = np.nonzero(paths >= 0)
    rows, places = np.unique(np.append(drawn.hits.rows, paths[step, walk]), return_inverse=True)
    amended = np.bincount(places, np.append(kept, masses[walk]))

    totals = np.bincount(walk, masses[walk], len(starts))
    terms = kept + np.bincount(starts, totals, len(kept))  # a hit and its walks are one independent term
    more_variance = terms @ terms / terms.sum() ** 2 - weights @ weights / weights.sum() ** 2
    # A walk that is still out is taken to have as much ahead as behind it. The inward ones measure that.
    unfinished = totals[:count] @ (paths[-1, :count] >= 0) - totals[count:].sum()
    return replace(
        drawn,
        hits=Draws(rows, np.log(amended) + drawn.log_cap),
        variance=max(drawn.variance + more_variance, 0.0),
        unfinished=unfinished / terms.sum(),
    )


def _paths(
    search: Search, drawn: Round, rows: np.ndarray, thinness: np.ndarray, steps: int
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """The evaluation at which each walk is after each Metropolis step, or −1 once it has ended.

    A walk goes on with the chance `thinness`. That is drawn first, so a step that would end it whether or not
    it is accepted costs no evaluation.
    """
    paths, going = np.full((steps, len(rows)), -1), np.arange(len(rows))
    for places in paths:
        trials, is_allowed = drawn.design.moves(search.points[rows[going]], search.rng)
        there, luck = drawn.thinness(trials), search.rng.random(len(going))
        asked = np.flatnonzero(is_allowed & (luck < np.maximum(there, thinness[going])))
        if len(asked):
            viable = np.flatnonzero((yield trials[asked]) < search.threshold)
            rows[going[asked[viable]]] = search.evaluations - len(asked) + viable
            thinness[going[asked[viable]]] = there[asked[viable]]
        if not len(going := going[luck < thinness[going]]):
            break
        places[going] = rows[going]
    return paths
