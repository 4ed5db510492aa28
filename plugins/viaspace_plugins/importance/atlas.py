"""The patches that together cover the region. They are added where a viable point lies outside all."""

from collections.abc import Generator

import numpy as np
from scipy.special import logsumexp

from viaspace import Requests, Search
from viaspace_plugins.importance.mixture import Frame
from viaspace_plugins.importance.patch import Patch
from viaspace_plugins.importance.rounding import surrounding_polytope
from viaspace_plugins.importance.sprouting import frame_around
from viaspace_plugins.importance.tally import Round

TUNE = dict(orph=8.0,wait=3, lead=3.0, neg=2e-3, pfloor=0.35)
MOST_GUIDES = 8000
MOST_PATCHES = 24
MOST_GROWN = 12  # dimensions in which growing from a point is as quick as cutting down the cube


class Atlas:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.patches: list[Patch] = []
        self.rounds = 0
        self._dismissed = np.zeros(0, int)  # evaluations in parts that proved too small to matter
        self._has_strays = False

    @property
    def shares(self) -> np.ndarray:
        log_volumes = np.array([patch.log_volume for patch in self.patches])
        return np.exp(log_volumes - logsumexp(log_volumes))

    @property
    def is_growing(self) -> bool:
        return self._has_strays or any(patch.is_growing for patch in self.patches)

    @property
    def complete_from(self) -> int:
        """The first round that drew from every part that matters."""
        return max(patch.grown_by for patch, share in zip(self.patches, self.shares, strict=True) if share > 0.01)

    def update(self) -> Requests:
        search = self.search
        if not self.patches:
            yield from self._sprout(search.viable_points[0], search.viable_points[1:MOST_GUIDES])
        yield from self._round_off()
        known = np.setdiff1d(np.flatnonzero(search.costs < search.threshold), self._dismissed)
        if len(known) > MOST_GUIDES:  # the first are the sampler's, and may stand for a part each
            later = search.rng.choice(known[MOST_GUIDES // 8 :], MOST_GUIDES * 7 // 8, replace=False)
            known = np.concatenate([known[: MOST_GUIDES // 8], later])
        known = self._prune(known)
        points = _guides(search.points[known])
        claims = np.array([patch.claim(points) for patch in self.patches])
        owners, strongest = claims.argmax(axis=0), claims.max(axis=0)
        strays = strongest < min(np.median(strongest[-200:]), 0) * (len(known) > 400) - TUNE["orph"] - search.dimension / 6
        self._has_strays = bool(strays.any()) and len(self.patches) < MOST_PATCHES
        if self._has_strays and self.rounds >= TUNE["wait"] and sum(patch.is_growing for patch in self.patches) < max(36 // search.dimension, 1):
            yield from self._sprout(search.points[known[worst := strongest.argmin()]], search.points[known[strays]])
            self._dismissed = np.append(self._dismissed, known[worst])  # each gets one chance
            owners[worst], strays[worst] = len(self.patches) - 1, False
        for index, patch in enumerate(self.patches):
            if patch.is_due:
                own = points[(owners == index) & ~strays]
                patch.update(search, own, [other for other in self.patches if other is not patch])

    def _round_off(self) -> Requests:
        """In many dimensions, a patch that misses often while it still grows fast has the wrong shape.

        Learning the right one from draws would take long. If the cost has a slope, planes find it.
        """
        search, dimension = self.search, self.search.dimension
        for index, patch in enumerate(self.patches):
            cramped = len(patch.log_volumes) > 1 and patch.log_volume > patch.log_volumes[-2] + 2 and patch.hit_rate < 0.35
            sloped = np.isfinite(search.costs[-10 * dimension :]).mean() > 0.8
            if dimension > MOST_GROWN and cramped and sloped and patch.polytope is None:
                viable = np.flatnonzero(search.costs < search.threshold)
                claims = patch.claim(_guides(search.points[viable]))
                own = viable[claims >= np.median(claims)]
                polytope = yield from surrounding_polytope(search, search.points[own[search.costs[own].argmin()]])
                self.patches[index] = Patch(Frame.around(np.zeros(dimension), np.eye(dimension)), search.rng, polytope)

    def _sprout(self, point: np.ndarray, others: np.ndarray) -> Requests:
        self.patches.append(Patch((yield from frame_around(self.search, point, others)), self.search.rng))

    def draw(self, size: int, base: int) -> Generator[np.ndarray, np.ndarray, Round]:
        """One round. A hit is weighed against the draws of all patches, so overlaps do no harm."""
        shares, patches = self.shares, self.patches
        growing = np.array([patch.is_growing for patch in patches])
        counts = size * shares**0.5 / (shares**0.5).sum()
        if growing.any():  # until the whole region is mapped, rounds do not count
            counts = np.where(growing, base / np.sqrt(growing.sum()), counts / 4)
        draws = [patch.draw(int(count) + 4, self.rounds) for patch, count in zip(patches, counts, strict=True)]
        points = np.concatenate([draw.points for draw in draws])
        costs = yield points
        viable = costs < self.search.threshold
        for patch, own in zip(patches, np.split(viable, np.cumsum([len(draw.points) for draw in draws])), strict=False):
            patch.hit_rate = (own.sum() + 10 * patch.hit_rate) / (len(own) + 10)
        self.candidates = [draw.candidates / len(points) for draw in draws]
        self.rounds += 1
        noise = sum(draw.noise * share**2 for draw, share in zip(draws, shares, strict=True))
        log_weights, near = self.log_weights(points) - np.log(len(points)), ~viable & (costs < np.inf)
        return Round(len(points), points[viable], log_weights[viable], noise, points[near], costs[near], log_weights[near])

    def log_weights(self, points: np.ndarray) -> np.ndarray:
        """The uniform density over that of the last round's draws."""
        rates = [patch.log_rate(points) + np.log(n) for patch, n in zip(self.patches, self.candidates, strict=True)]
        return -np.logaddexp.reduce(rates, axis=0)

    def _prune(self, known: np.ndarray) -> np.ndarray:
        """Drop patches that the others cover well enough, or that stopped growing while still tiny."""
        points = _guides(self.search.points[known])
        claims = {patch: patch.claim(points) for patch in self.patches}
        dismissed = np.zeros(len(known), bool)
        for share, patch in sorted(zip(self.shares, self.patches, strict=True), key=lambda pair: pair[0])[:-1]:
            lead = claims[patch] - np.max([claim for other, claim in claims.items() if other is not patch], axis=0)
            tiny = share < TUNE["neg"] and not patch.is_growing
            if not (lead > 0).any() or tiny or (len(patch.log_volumes) > 1 and np.quantile(lead[lead > 0], 0.8) < TUNE["lead"]):
                dismissed |= (lead > 0) & tiny
                del claims[patch]
        self.patches = list(claims)
        self._dismissed = np.concatenate([self._dismissed, known[dismissed]])
        return known[~dismissed]


def _guides(cube: np.ndarray) -> np.ndarray:
    """Descents end on faces, which lie infinitely far out in probit coordinates; move them just inside."""
    return np.where((cube == 0) | (cube == 1), cube.clip(1e-3, 1 - 1e-3), cube)
