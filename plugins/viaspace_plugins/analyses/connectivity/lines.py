"""The graph whose edges are viable straight lines, found from as few lines as its components need."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from viaspace.analyses import Verdicts

FINER, MOST_CONFIRMED = 8, 20
DISTANCES_AT_ONCE = 2_000_000
LINES_AT_ONCE = 2000


def finer(checks: int) -> int:
    """The number of points at which a line between classes is checked again."""
    return FINER * (checks + 1) - 1


class LineGraph:
    """Its searches yield points on lines between `points`, and are sent their verdicts."""

    def __init__(self, points: np.ndarray, checks: int) -> None:
        self.points, self.checks, self.evaluations = points, checks, 0
        self.edges = np.empty((0, 2), int)
        self.undecided = np.empty((0, 2), int)
        """The lines that only a failed evaluation keeps from being edges."""
        self._tried: list[list[int]] = [[] for _ in points]
        centred = points - points.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        self._whitened = centred @ axes / np.sqrt(np.maximum(variances, 1e-12 * variances.max() + 1e-300))

    def components(self) -> np.ndarray:
        """Each point's component, numbered from the largest."""
        links = coo_array((np.ones(len(self.edges)), self.edges.T), shape=(len(self.points),) * 2)
        labels = connected_components(links, directed=False)[1]
        return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]

    def untried(self, groups: np.ndarray) -> int:
        """How many lines between different groups have not been tried."""
        between = (len(groups) ** 2 - (np.bincount(groups) ** 2).sum()) // 2
        return int(
            between - sum((groups[others] != groups[n]).sum() for n, others in enumerate(self._tried)) // 2
        )

    def join(self, budget: int) -> Generator[np.ndarray, Verdicts, None]:
        """Try lines between components, nearest first, until none is left or the budget is spent.

        Only points outside the largest component look for partners, and for twice as many after a round
        that joined little. With no line left, the components are those that all pairs would give.
        """
        labels, partners = self.components(), 1
        while labels.any():
            seekers = np.flatnonzero(labels > 0) if len(self.edges) else np.arange(len(labels))
            pairs = self._nearest(seekers, labels, np.ones(len(labels), bool), partners)
            if not len(pairs):
                return
            before = labels.max()
            while len(pairs := pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]]):
                affordable = (budget - self.evaluations) // self.checks
                if affordable <= 0:
                    return
                size = min(affordable, max(64, min(len(seekers), self.evaluations // 20, LINES_AT_ONCE)))
                if (yield from self._try(pairs[:size])):
                    labels = self.components()
                pairs = pairs[size:]
            if labels.max() > before / 2:
                partners = min(2 * partners, len(labels), max(budget // len(seekers), 1))

    def contact(
        self, first: np.ndarray, second: np.ndarray, most: int
    ) -> Generator[np.ndarray, Verdicts, dict[str, Any]]:
        """Try up to `most` lines between two sets of points, nearest first, until one is viable.

        A few points on a line can step over a gap, so the viable lines are then checked more finely.
        """
        if not len(_joining(self.edges, first, second)):
            few, many = sorted((first, second), key=np.sum)
            pairs = self._nearest(np.flatnonzero(few), few, many, -(-most // few.sum()))[:most]
            for start in range(0, len(pairs), 100):
                if (yield from self._try(pairs[start : start + 100])):
                    break
        lines = _joining(self.edges, first, second)
        confirmed, undecided = yield from self._unbroken(lines[:MOST_CONFIRMED], finer(self.checks))
        return {
            "touch": len(lines) > 0,
            "tried": int(sum(second[self._tried[n]].sum() for n in np.flatnonzero(first))),
            "viable": len(lines),
            "confirmed": len(confirmed),
            "failed": len(undecided) + len(_joining(self.undecided, first, second)),
        }

    def _unbroken(
        self, pairs: np.ndarray, checks: int
    ) -> Generator[np.ndarray, Verdicts, tuple[np.ndarray, np.ndarray]]:
        """The pairs with `checks` evenly spaced viable points between them, and those with failures only."""
        has_failed = np.zeros(len(pairs), bool)
        # A line most often breaks far from its ends.
        for share in sorted(np.arange(1, checks + 1) / (checks + 1), key=lambda share: abs(share - 0.5)):
            if len(pairs):
                self.evaluations += len(pairs)
                start, end = self.points[pairs.T]
                viable, failed = yield start + share * (end - start)
                pairs, has_failed = pairs[viable | failed], (has_failed | failed)[viable | failed]
        return pairs[~has_failed], pairs[has_failed]

    def _try(self, pairs: np.ndarray) -> Generator[np.ndarray, Verdicts, int]:
        for a, b in pairs.tolist():
            self._tried[a].append(b)
            self._tried[b].append(a)
        pairs, undecided = yield from self._unbroken(pairs, self.checks)
        self.edges, self.undecided = np.vstack([self.edges, pairs]), np.vstack([self.undecided, undecided])
        return len(pairs)

    def _nearest(
        self, seekers: np.ndarray, groups: np.ndarray, allowed: np.ndarray, count: int
    ) -> np.ndarray:
        """Untried pairs of each seeker with its `count` nearest allowed points of other groups."""
        pairs, lengths = zip(
            *self._candidates(seekers, groups, allowed, min(count, len(groups))), strict=True
        )
        ordered = np.sort(np.concatenate(pairs)[np.argsort(np.concatenate(lengths), kind="stable")], axis=1)
        return ordered[np.sort(np.unique(ordered @ [len(groups), 1], return_index=True)[1])]

    def _candidates(
        self, seekers: np.ndarray, groups: np.ndarray, allowed: np.ndarray, count: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in np.array_split(seekers, -(-len(seekers) * len(groups) // DISTANCES_AT_ONCE)):
            distances = cdist(self._whitened[rows], self._whitened, "sqeuclidean")
            distances[(groups[rows, None] == groups) | ~allowed] = np.inf
            for row, seeker in zip(distances, rows, strict=True):
                row[self._tried[seeker]] = np.inf
            partners = np.argpartition(distances, count - 1, axis=1)[:, :count]
            lengths = np.take_along_axis(distances, partners, axis=1).ravel()
            found = np.isfinite(lengths)
            yield np.column_stack([rows.repeat(count), partners.ravel()])[found], lengths[found]


def _joining(lines: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    a, b = lines.T
    return lines[first[a] & second[b] | first[b] & second[a]]
