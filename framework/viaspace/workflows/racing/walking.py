"""Walkers that move through the parameters of a family, and from one structure to the next.

This is subset simulation (Au and Beck 2001) on all structures together. The walkers are uniform among the
points whose cost is below a level, which is lowered to the threshold. The time that they then spend in a
structure, over its `bias`, is in proportion to its viable fraction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from viaspace.exploration import probit
from viaspace.studies import effective_size

LINEAGES = 32  # groups of walkers that share no recent ancestor; their spread gives the errors
FEWEST_THINNED = 5  # walkers in a structure; the mass of fewer is too unsure to thin them out by
WIDEST_RATIO = 1e6  # between the best structure and one that is still followed
ACCEPTANCE = 0.3
SHARES = (0.15, 0.2, 0.3, 0.35)  # of the moves that redraw, glide, shift, and jump to another structure
FAR_JUMPS = 0.1  # the share of jumps that may go to any structure
FEWEST_GUIDES = 20  # walkers that show the shape of a structure's region

Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From structures and points of the cube to costs."""


class Walkers(NamedTuple):
    structures: np.ndarray
    cube: np.ndarray
    costs: np.ndarray
    lineages: np.ndarray
    bias: np.ndarray
    """For each structure, the factor by which its walkers are thinned out, so that others get some."""
    mass: np.ndarray
    """The fraction of a box that one walker stands for, at a bias of 1."""
    steps: np.ndarray
    """The sizes of the three kinds of move in the cube."""


class Neighbours(NamedTuple):
    """Those of structure i are `others[starts[i]:starts[i + 1]]`. A far jump goes to any of `allowed`."""

    starts: np.ndarray
    others: np.ndarray
    allowed: np.ndarray

    @classmethod
    def of(cls, choices: np.ndarray, allowed: np.ndarray) -> Neighbours:
        """The allowed structures that differ in one element. Rows are matched by a random checksum."""
        size, choices = len(choices), choices[allowed]
        codes = np.random.default_rng(0).integers(2**62, size=choices.shape[1])
        rows, columns = np.nonzero(choices)
        terms, sums = choices[rows, columns] * codes[columns], np.zeros(len(choices), np.int64)
        np.add.at(sums, rows, terms)
        order, pairs = sums.argsort(), []
        for wanted in (sums[rows] - terms, sums[rows] - 2 * terms):  # without it, and with the other sign
            found = order[sums[order].searchsorted(wanted).clip(max=len(order) - 1)]
            pairs.append(allowed[np.column_stack([rows, found])[sums[found] == wanted]])
        edges = np.unique(np.vstack([*pairs, pairs[0][:, ::-1]]), axis=0)
        return cls(edges[:, 0].searchsorted(np.arange(size + 1)), np.append(edges[:, 1], 0), allowed)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over each structure's neighbours."""
        owners = np.arange(len(values)).repeat(np.diff(self.starts))
        return np.bincount(owners, values[self.others[:-1]], len(values))

    def jumps(self, structures: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Where each jump leads, and how much likelier the way back is."""
        degrees, count = np.diff(self.starts), len(structures)
        near = self.others[self.starts[structures] + (rng.random(count) * degrees[structures]).astype(int)]
        near = np.where(degrees[structures] > 0, near, structures)
        is_far = rng.random(count) < FAR_JUMPS
        targets = np.where(is_far, rng.choice(self.allowed, count), near)
        return targets, np.where(is_far, 1.0, degrees[structures] / np.maximum(degrees[targets], 1))


def resampled(
    structures: np.ndarray,
    bias: np.ndarray,
    mass: float,
    count: int,
    followed: int,
    floor: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which of some points become the `count` walkers, and their new `bias` and `mass`.

    No structure gets more walkers than one at the `floor`, nor than the last of the `followed` best.
    """
    masses = np.bincount(structures, minlength=len(bias)) * mass / bias
    last = np.sort(masses)[-min(followed, len(masses))]
    cap = max(min(last, floor), FEWEST_THINNED * mass, masses.max() / WIDEST_RATIO)
    new_bias = cap / np.maximum(masses, cap)
    order = np.lexsort((rng.random(len(structures)), structures))
    weights = np.cumsum((mass * new_bias / bias)[structures[order]])
    chosen = order[weights.searchsorted((rng.random() + np.arange(count)) / count * weights[-1])]
    return chosen, new_bias, weights[-1] / count


def below(walkers: Walkers, level: float, followed: int, floor: float, rng: np.random.Generator) -> Walkers:
    """As many walkers again, all copies of those below a lower level."""
    kept, count = np.flatnonzero(walkers.costs < level), len(walkers.costs)
    chosen, bias, mass = resampled(
        walkers.structures[kept], walkers.bias, float(walkers.mass), count, followed, floor, rng
    )
    lineages = walkers.lineages
    if effective_size(np.bincount(lineages[kept[chosen]])) < LINEAGES / 4:  # old ancestors are forgotten
        lineages = rng.integers(LINEAGES, size=count)
    own = (each[kept[chosen]] for each in (walkers.structures, walkers.cube, walkers.costs, lineages))
    return Walkers(*own, bias, mass, walkers.steps.copy())  # type: ignore[call-arg]


class _Moves:
    """Ways to move in the cube, in the shape that the walkers have now.

    Each gives the new points, and the odds of trying them that keep the uniform distribution.
    """

    def __init__(self, walkers: Walkers, rng: np.random.Generator) -> None:
        order = walkers.structures.argsort(kind="stable")
        self._rng, self._guides = rng, probit(walkers.cube[order])
        counts = np.bincount(walkers.structures, minlength=len(walkers.bias))
        has_own = counts >= FEWEST_GUIDES
        self._firsts, self._counts = (
            (counts.cumsum() - counts) * has_own,
            np.where(has_own, counts, len(order)),
        )
        self._centre = self._guides.mean(axis=0)
        variances, self._axes = np.linalg.eigh(np.atleast_2d(np.cov(self._guides.T)))
        self._spread = np.sqrt(np.maximum(variances, 0) + 1e-12)

    def redraw(self, structures: np.ndarray, cube: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        """Some coordinates anew, so that a loose parameter crosses its range."""
        return np.where(self._some(cube.shape, size), self._rng.random(cube.shape), cube), np.ones(len(cube))

    def glide(self, structures: np.ndarray, cube: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        """A step that keeps the walkers' normal distribution in probit coordinates, in any dimension."""
        here = probit(cube)
        white = (here - self._centre) @ self._axes / self._spread
        new_white = np.sqrt(1 - size**2) * white + size * self._rng.normal(size=white.shape)
        there = self._centre + (new_white * self._spread) @ self._axes.T
        return ndtr(there), _odds(here**2 - there**2 + new_white**2 - white**2)

    def shift(self, structures: np.ndarray, cube: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        """By the difference of two walkers of the same structure, whose region may have its own shape."""
        rng, here = self._rng, probit(cube)
        pairs = self._firsts[structures] + rng.integers(self._counts[structures], size=(2, len(cube)))
        is_moved = self._some(cube.shape, rng.random((len(cube), 1)) ** 4)
        lengths = size * np.exp(rng.normal(size=len(cube))) / np.sqrt(is_moved.sum(axis=1))
        there = here + lengths[:, None] * is_moved * (self._guides[pairs[0]] - self._guides[pairs[1]])
        return ndtr(there), _odds(here**2 - there**2)

    def _some(self, shape: tuple[int, ...], share: np.ndarray | float) -> np.ndarray:
        """At least one in each row."""
        is_chosen = self._rng.random(shape) < share
        is_chosen[np.arange(shape[0]), self._rng.integers(shape[1], size=shape[0])] = True
        return is_chosen


def _odds(squares: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(squares.sum(axis=1) / 2, 0))


def sweeps(
    walkers: Walkers, level: float, neighbours: Neighbours, evaluate: Evaluate, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Move every walker once for each item, in place. The items are the points that missed the level."""
    structures, cube, costs, _, bias, _, steps = walkers
    moves, count = _Moves(walkers, rng), len(cube)
    while True:
        kinds = rng.choice(len(SHARES), count, p=SHARES)
        targets, moved, odds = structures.copy(), cube.copy(), np.ones(count)
        for kind, move in enumerate((moves.redraw, moves.glide, moves.shift)):
            own = kinds == kind
            moved[own], odds[own] = move(structures[own], cube[own], steps[kind])
        jumps = kinds == len(steps)
        targets[jumps], back = neighbours.jumps(structures[jumps], rng)
        odds[jumps] = back * bias[targets[jumps]] / bias[structures[jumps]] * (targets != structures)[jumps]

        tried = np.flatnonzero(rng.random(count) < odds)
        found = evaluate(targets[tried], moved[tried])
        taken, missed = tried[found < level], tried[~(found < level)]
        structures[taken], cube[taken], costs[taken] = targets[taken], moved[taken], found[found < level]
        accepted, proposed = (np.bincount(each, minlength=len(SHARES))[:-1] for each in (kinds[taken], kinds))
        steps[:] = np.clip(steps * np.exp(2 * (accepted / np.maximum(proposed, 1) - ACCEPTANCE)), 1e-4, 1.0)
        yield targets[missed], moved[missed]


def estimates(visits: np.ndarray, walkers: Walkers) -> tuple[np.ndarray, np.ndarray, float]:
    """From lineages × structures: the fractions, the relative errors of their shares, and that of their sum.

    The errors are those of the jackknife, which leaves out one lineage at a time.
    """
    counts, sizes = visits.sum(axis=0), visits.sum(axis=1)
    fractions = counts / counts.sum() * len(walkers.costs) * walkers.mass / walkers.bias
    if (lineages := np.count_nonzero(sizes)) < 2:
        return fractions, np.ones(len(counts)), 1.0
    shares = (counts - visits[sizes > 0]) / (counts.sum() - sizes[sizes > 0, None])
    variances = (lineages - 1) * shares.var(axis=0) * (counts.sum() / np.maximum(counts, 1)) ** 2
    errors = np.sqrt(np.maximum(variances, 1 / np.maximum(counts, 1)))
    return fractions, errors, float(sizes.std(ddof=1) / sizes.mean() / np.sqrt(len(sizes)))
