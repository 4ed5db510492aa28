"""The default sampler: independent descents from uniform starts, so that each basin keeps its own."""

from collections.abc import Generator

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from viaspace import Requests, Sampler, Search
from viaspace.exploration import Descents
from viaspace_plugins.samplers.seeking import seek

PATIENCE = 40  # evaluations per parameter that a chain gets at first
CHEAP = 70  # evaluations per parameter in all
ATTEMPTS = 3  # with threefold patience each time, while nothing is viable
DEAR = 500  # uniform draws for each finite cost; past this, two thirds of the chains will do
WALLED = 0.05  # the share of finite costs below which every start gets its full descent
BLIND_WITH_A_POINT = 2500  # uniform draws for each finite cost, once a viable point is known


class Chains(Sampler):
    """Descend the cost from uniform starts until each chain is viable (the default)."""

    name = "chains"
    chains: NonNegativeInt = Field(24, description="How many chains; 0 trusts the known viable points alone.")
    blind_draws: PositiveInt = Field(
        200_000, description="The most uniform draws in search of finite costs to start from."
    )

    def sample(self, search: Search) -> Requests:
        if self.chains == 0 and len(search.viable_points):
            return
        count, blind_left, first = self.chains or 4, self.blind_draws, search.evaluations
        for attempt in range(ATTEMPTS):
            before = search.evaluations
            starts = yield from _finite_starts(search, count, blind_left)
            blind_left -= search.evaluations - before
            if attempt:  # the most promising places seen so far get another try
                best = np.argsort(search.costs, kind="stable")[:2]
                starts = np.concatenate([best[np.isfinite(search.costs[best])], starts])[
                    : max(count >> attempt, 4)
                ]
            else:  # known points that are not viable may still be near
                starts = np.concatenate([_best_known(search, before), starts])
            yield from _descend(search, starts, PATIENCE * 3**attempt * (search.dimension + 4))
            if len(search.viable_points):
                break
        # Where descents come cheaply, more of them make sure of small basins.
        for _ in range(2 if self.chains else 0):
            if len(search.viable_points) and search.evaluations - first < CHEAP * (search.dimension + 4):
                starts = yield from _finite_starts(search, count, blind_left)
                yield from _descend(search, starts, PATIENCE * (search.dimension + 4))


def first_viable_point(search: Search) -> Requests:
    """For samplers that need a viable point to start from."""
    yield from Chains(chains=0).sample(search)


def _best_known(search: Search, known: int) -> np.ndarray:
    best = np.argsort(search.costs[:known], kind="stable")[:2]
    return best[np.isfinite(search.costs[best])]


def _finite_starts(search: Search, count: int, most: int) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the first uniform draws with a finite cost; of viable ones, if those abound."""
    first, size = search.evaluations, 4 * count
    finite = np.empty(0, int)
    while len(finite) < count and (drawn := search.evaluations - first) < most:
        if drawn > BLIND_WITH_A_POINT * (len(finite) + 2) and len(search.viable_points):
            break
        if drawn > DEAR * count and 3 * len(finite) >= 2 * count:
            break
        yield search.rng.random((max(min(size, most - drawn), search.batch_size), search.dimension))
        finite = first + np.flatnonzero(search.costs[first:] < np.inf)
        size = min(2 * size, 1000)
    viable = finite[search.costs[finite] < search.threshold]
    return viable if len(viable) >= count // 2 > 0 else finite[:count]


def _descend(search: Search, starts: np.ndarray, patience: int) -> Requests:
    """In two waves: the first learns the curvature, and the second starts with it."""
    # Behind walls of infinite cost lie parts that only a descent finds, and each start there was dear.
    is_open = len(starts) > 0 and np.isfinite(search.costs[: starts.max() + 1]).mean() > WALLED
    starts, had_a_point = starts[search.costs[starts] >= search.threshold], len(search.viable_points) > 0
    chains = Descents(search.points[starts], search.costs[starts], search.threshold)
    leaders, followers = np.split(np.arange(len(starts)), [max(4, search.batch_size // search.dimension)])
    yield from seek(search, chains, leaders, patience // 2 if had_a_point else 2 * patience)
    if len(arrived := leaders[chains.costs[leaders] < search.threshold]):
        chains.learnt.matrices[followers] = chains.learnt.matrices[np.resize(arrived, len(followers))]
    elif had_a_point and is_open:  # descents are dear and the region is known, so few try on
        followers = followers[np.argsort(chains.costs[followers], kind="stable")[: len(followers) // 3]]
        patience //= 4
    yield from seek(search, chains, followers, patience)
