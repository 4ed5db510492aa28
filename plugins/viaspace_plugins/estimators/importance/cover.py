"""The proposals that together cover the region. One is added where a viable point lies outside all."""

import math
from collections.abc import Generator

import numpy as np
from scipy.special import softmax

from viaspace import Requests, Search
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.first_frame import frame_around
from viaspace_plugins.estimators.importance.learner import Learner
from viaspace_plugins.estimators.importance.mixture import Frame
from viaspace_plugins.estimators.importance.pooling import Round
from viaspace_plugins.estimators.importance.proposal import Design
from viaspace_plugins.estimators.importance.tangents import surrounding_polytope

MOST_KNOWN = 8000  # viable points that are learnt from
MOST_GROWN = 12  # dimensions in which growing from a point is as quick as cutting down the cube
HEAD_START = 3  # rounds that the first proposal gets, at least, to reach the other known points
OUTLIER = 8.0  # how far below the typical log membership a point must be to get a proposal of its own
FAR_DRAW = 40.0  # the same for a point that was drawn here, which is more likely the tip of a known part
REDUNDANT = 3.0  # the lead in log membership that a proposal must keep on some of its points
MATTERS, NEGLIGIBLE = 0.01, 0.001  # shares of the volume


class Cover:
    def __init__(self, search: Search, candidates: int, most: int) -> None:
        self.search, self._candidates, self._most = search, candidates, most
        self.learners: list[Learner] = []
        self.has_outliers = False
        """Whether some viable point lies outside every proposal."""
        self._rounds = 0
        self._tried: list[int] = []  # evaluations that have had a proposal of their own
        self._hits = np.empty(0, int)  # the viable evaluations of the rounds

    @property
    def shares(self) -> np.ndarray:
        return softmax([each.log_volume for each in self.learners])

    @property
    def is_full(self) -> bool:
        return len(self.learners) >= self._most

    @property
    def is_growing(self) -> bool:
        return (self.has_outliers and not self.is_full) or any(each.is_growing for each in self.learners)

    @property
    def complete_from(self) -> int:
        """The first round that drew from every part that matters."""
        shares = self.shares
        return max(self.learners[n].grown_by for n in np.flatnonzero(shares >= min(MATTERS, shares.max())))

    def log_memberships(self, cube: np.ndarray) -> np.ndarray:
        return np.array([each.log_membership(_off_faces(cube)) for each in self.learners])

    def update(self) -> Requests:
        """Drop, replace and add proposals, and let each learn from the viable points that belong to it."""
        search = self.search
        if not self.learners:
            yield from self._add_proposal(search.viable_points[0], search.viable_points[1:MOST_KNOWN])
        yield from self._cut_down()
        known = self._known()
        memberships = self._without_redundant(self.log_memberships(search.points[known]))
        owners, strongest = memberships.argmax(axis=0), memberships.max(axis=0)
        typical = min(np.median(strongest[-200:]), 0) if len(known) > 400 else 0
        outside = strongest < typical - OUTLIER - search.dimension / 6
        outside &= (strongest < typical - FAR_DRAW) | ~np.isin(known, self._hits)
        outliers = np.flatnonzero(outside & ~np.isin(known, self._tried))
        self.has_outliers = len(outliers) > 0
        has_room = sum(each.is_growing for each in self.learners) < max(36 // search.dimension, 1)
        may_reach = self._rounds < HEAD_START or self.learners[0].is_expanding
        if self.has_outliers and has_room and not may_reach and not self.is_full:
            worst = outliers[strongest[outliers].argmin()]
            self._tried.append(known[worst])
            yield from self._add_proposal(search.points[known[worst]], search.points[known[outliers]])
            owners[worst], outside[worst] = len(self.learners) - 1, False
        for index, (each, share) in enumerate(zip(self.learners, self.shares, strict=True)):
            if each.is_growing or (each.is_due and share > NEGLIGIBLE):
                own = _off_faces(search.points[known[(owners == index) & ~outside]])
                each.update(search, own, self._candidates)

    def draw(self, size: int, least: int) -> Generator[np.ndarray, np.ndarray, Round]:
        """One round of about `size` draws; while proposals grow, they get `least` and the others little."""
        search, shares, proposals = self.search, self.shares, [each.proposal for each in self.learners]
        growing = np.array([each.is_growing for each in self.learners])
        counts = size * np.sqrt(shares) / np.sqrt(shares).sum()
        if growing.any():
            counts = np.where(growing, least / math.sqrt(growing.sum()), counts * least / size / 4)
        candidates = (
            np.ceil((counts + 4) / [each.thinning.kept_share for each in proposals]).astype(int).tolist()
        )
        parts, variances = zip(
            *(each.draw(count, search.rng) for each, count in zip(proposals, candidates, strict=True)),
            strict=True,
        )
        points, design = np.concatenate(parts), Design(proposals, candidates, shares)
        costs = yield points
        viable = costs < search.threshold
        for each, part in zip(
            self.learners, np.split(viable, np.cumsum([*map(len, parts)])[:-1]), strict=True
        ):
            each.record_hits(part, self._rounds)
        weighed = Draws(
            np.arange(search.evaluations - len(points), search.evaluations), design.log_weights(points)
        )
        hits = weighed.where(viable)
        self._hits, self._rounds = np.append(self._hits, hits.rows), self._rounds + 1
        log_total = float(np.logaddexp.reduce(hits.log_weights))
        squares = np.exp(2 * (hits.log_weights - log_total)).sum()
        return Round(
            design=design,
            size=len(points),
            hits=hits,
            misses=weighed.where(~viable & (costs < np.inf)),
            log_cap=log_total - math.log(max(len(hits.rows), 1)) / 2,  # Ionides's (2008) rule
            variance=max(squares - 1 / (len(points) + 1), 0.0) + shares**2 @ variances,
            log_mapped=float(np.logaddexp.reduce([each.log_volume for each in self.learners])),
            is_balanced=bool(growing.all() or not growing.any()),
        )

    def _known(self) -> np.ndarray:
        """Indices of viable points. The first are the sampler's, and may each stand for a whole part."""
        known, kept = np.flatnonzero(self.search.costs < self.search.threshold), MOST_KNOWN // 8
        if len(known) <= MOST_KNOWN:
            return known
        return np.append(known[:kept], self.search.rng.choice(known[kept:], MOST_KNOWN - kept, replace=False))

    def _add_proposal(self, point: np.ndarray, others: np.ndarray) -> Requests:
        self.learners.append(Learner((yield from frame_around(self.search, point, others)), self.search.rng))

    def _cut_down(self) -> Requests:
        """In many dimensions, a proposal that misses often while it still grows fast has the wrong shape.

        Learning the right one from draws would take long. If the cost has a slope, planes find it.
        """
        search, dimension = self.search, self.search.dimension
        for index, each in enumerate(self.learners):
            has_slope = np.isfinite(search.costs[-10 * dimension :]).mean() > 0.8
            if dimension > MOST_GROWN and has_slope and each.needs_polytope:
                known = self._known()
                memberships = each.log_membership(_off_faces(search.points[known]))
                own = known[memberships >= np.median(memberships)]
                polytope = yield from surrounding_polytope(
                    search, search.points[own[search.costs[own].argmin()]]
                )
                frame = Frame.around(np.zeros(dimension), np.eye(dimension))
                self.learners[index] = Learner(frame, search.rng, polytope)

    def _without_redundant(self, memberships: np.ndarray) -> np.ndarray:
        """Drop the proposals whose points the others cover nearly as well, and their `memberships`."""
        kept = list(range(len(self.learners)))
        for index in np.argsort(self.shares)[:-1]:
            lead = memberships[index] - memberships[[other for other in kept if other != index]].max(axis=0)
            is_young = len(self.learners[index].log_volumes) < 2
            if not (lead > 0).any() or (np.quantile(lead[lead > 0], 0.8) < REDUNDANT and not is_young):
                kept.remove(index)
        self.learners = [self.learners[index] for index in kept]
        return memberships[kept]


def _off_faces(cube: np.ndarray) -> np.ndarray:
    """Descents end on faces, which are infinitely far out in probit coordinates; move such points inside."""
    return np.where((cube == 0) | (cube == 1), cube.clip(1e-3, 1 - 1e-3), cube)
