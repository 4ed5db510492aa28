"""The patches that together cover the region. They are added where a viable point lies outside all."""

import math
from collections.abc import Generator

import numpy as np
from scipy.special import softmax

from viaspace import Requests, Search
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.mixture import Frame
from viaspace_plugins.estimators.importance.patch import Patch
from viaspace_plugins.estimators.importance.rounding import surrounding_polytope
from viaspace_plugins.estimators.importance.sprouting import frame_around
from viaspace_plugins.estimators.importance.tally import Round

MOST_GUIDES = 8000
MOST_PATCHES = 64
MOST_GROWN = 12  # dimensions in which growing from a point is as quick as cutting down the cube
HEAD_START = 3  # rounds that the first patch gets, at least, to reach the other known points
STRAY = 8.0  # how far below a typical claim the best claim on a point must be for it to get a patch
FAR_DRAW = 40.0  # the same for a point that a patch drew itself, which is more likely a tip of its own
REDUNDANT = 3.0  # the lead in claim that a patch must keep on some of its points
MATTERS, NEGLIGIBLE = 0.01, 0.001  # shares of the volume


class Atlas:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.patches: list[Patch] = []
        self.has_strays = False
        """Whether some viable point lies outside every patch."""
        self._rounds = 0
        self._tried: list[int] = []  # evaluations that have had a patch of their own
        self._hits = np.empty(0, int)  # the viable evaluations that patches drew
        self._candidates: list[int] = []

    @property
    def shares(self) -> np.ndarray:
        return softmax([patch.log_volume for patch in self.patches])

    @property
    def is_full(self) -> bool:
        return len(self.patches) >= MOST_PATCHES

    @property
    def is_growing(self) -> bool:
        return (self.has_strays and not self.is_full) or any(patch.is_growing for patch in self.patches)

    @property
    def complete_from(self) -> int:
        """The first round that drew from every part that matters."""
        return max(
            each.grown_by for each, share in zip(self.patches, self.shares, strict=True) if share > MATTERS
        )

    def claims(self, cube: np.ndarray) -> np.ndarray:
        return np.array([patch.claim(_off_faces(cube)) for patch in self.patches])

    def update(self) -> Requests:
        """Drop, replace and add patches, and let each learn from the viable points that it claims most."""
        search = self.search
        if not self.patches:
            yield from self._sprout(search.viable_points[0], search.viable_points[1:MOST_GUIDES])
        yield from self._round_off()
        known = self._guides()
        claims = self._without_redundant(self.claims(search.points[known]))
        owners, strongest = claims.argmax(axis=0), claims.max(axis=0)
        typical = min(np.median(strongest[-200:]), 0) if len(known) > 400 else 0
        outside = strongest < typical - STRAY - search.dimension / 6
        outside &= (strongest < typical - FAR_DRAW) | ~np.isin(known, self._hits)
        strays = np.flatnonzero(outside & ~np.isin(known, self._tried))
        self.has_strays = len(strays) > 0
        has_room = sum(patch.is_growing for patch in self.patches) < max(36 // search.dimension, 1)
        may_reach = self._rounds < HEAD_START or self.patches[0].is_racing
        if self.has_strays and has_room and not may_reach and not self.is_full:
            worst = strays[strongest[strays].argmin()]
            self._tried.append(known[worst])
            yield from self._sprout(search.points[known[worst]], search.points[known[strays]])
            owners[worst], outside[worst] = len(self.patches) - 1, False
        for index, (patch, share) in enumerate(zip(self.patches, self.shares, strict=True)):
            if patch.is_growing or (patch.is_due and share > NEGLIGIBLE):
                own = _off_faces(search.points[known[(owners == index) & ~outside]])
                patch.update(search, own, [other for other in self.patches if other is not patch])

    def draw(self, size: int, least: int) -> Generator[np.ndarray, np.ndarray, Round]:
        """One round of about `size` draws; while patches grow, they get `least` and the others little."""
        shares, patches = self.shares, self.patches
        growing = np.array([patch.is_growing for patch in patches])
        counts = size * np.sqrt(shares) / np.sqrt(shares).sum()
        if growing.any():
            counts = np.where(growing, least / math.sqrt(growing.sum()), counts * least / size / 4)
        draws = [
            patch.draw(int(count) + 4, self._rounds) for patch, count in zip(patches, counts, strict=True)
        ]
        points = np.concatenate([draw.points for draw in draws])
        costs = yield points
        viable = costs < self.search.threshold
        rows = np.arange(self.search.evaluations - len(points), self.search.evaluations)
        self._hits = np.append(self._hits, rows[viable])
        parts = np.split(viable, np.cumsum([len(draw.points) for draw in draws])[:-1])
        for patch, draw, part in zip(patches, draws, parts, strict=True):
            patch.hear(draw, part)
        self._rounds, self._candidates = self._rounds + 1, [draw.candidates for draw in draws]
        weighed = Draws(rows, self.log_weights(points))
        return Round(
            size=len(points),
            hits=weighed.where(viable),
            misses=weighed.where(~viable & (costs < np.inf)),
            noise=sum(draw.noise * share**2 for draw, share in zip(draws, shares, strict=True)),
            log_mapped=float(np.logaddexp.reduce([patch.log_volume for patch in patches])),
            is_bent=patches[int(shares.argmax())].is_bent,
            is_balanced=bool(growing.all() or not growing.any()),
        )

    def log_weights(self, points: np.ndarray) -> np.ndarray:
        """A point is weighed against the last round's draws from all patches, so overlaps do no harm."""
        rates = [
            each.log_rate(points) + math.log(n)
            for each, n in zip(self.patches, self._candidates, strict=True)
        ]
        return -np.logaddexp.reduce(rates, axis=0)

    def _guides(self) -> np.ndarray:
        """Indices of viable points. The first are the sampler's, and may each stand for a whole part."""
        known, kept = np.flatnonzero(self.search.costs < self.search.threshold), MOST_GUIDES // 8
        if len(known) <= MOST_GUIDES:
            return known
        return np.append(
            known[:kept], self.search.rng.choice(known[kept:], MOST_GUIDES - kept, replace=False)
        )

    def _sprout(self, point: np.ndarray, others: np.ndarray) -> Requests:
        self.patches.append(Patch((yield from frame_around(self.search, point, others)), self.search.rng))

    def _round_off(self) -> Requests:
        """In many dimensions, a patch that misses often while it still grows fast has the wrong shape.

        Learning the right one from draws would take long. If the cost has a slope, planes find it.
        """
        search, dimension = self.search, self.search.dimension
        for index, patch in enumerate(self.patches):
            sloped = np.isfinite(search.costs[-10 * dimension :]).mean() > 0.8
            if dimension > MOST_GROWN and sloped and patch.is_cramped and patch.polytope is None:
                known = self._guides()
                claims = patch.claim(_off_faces(search.points[known]))
                own = known[claims >= np.median(claims)]
                polytope = yield from surrounding_polytope(
                    search, search.points[own[search.costs[own].argmin()]]
                )
                self.patches[index] = Patch(
                    Frame.around(np.zeros(dimension), np.eye(dimension)), search.rng, polytope
                )

    def _without_redundant(self, claims: np.ndarray) -> np.ndarray:
        """Drop the patches whose points the others cover nearly as well, and their rows of `claims`."""
        kept = list(range(len(self.patches)))
        for index in np.argsort(self.shares)[:-1]:
            lead = claims[index] - claims[[other for other in kept if other != index]].max(axis=0)
            is_young = len(self.patches[index].log_volumes) < 2
            if not (lead > 0).any() or (np.quantile(lead[lead > 0], 0.8) < REDUNDANT and not is_young):
                kept.remove(index)
        self.patches = [self.patches[index] for index in kept]
        return claims[kept]


def _off_faces(cube: np.ndarray) -> np.ndarray:
    """Descents end on faces, which lie infinitely far out in a chart; move such points just inside."""
    return np.where((cube == 0) | (cube == 1), cube.clip(1e-3, 1 - 1e-3), cube)
