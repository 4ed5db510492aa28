"""Measuring many structures by uniform draws, each only until its answer is known."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv

from viaspace.workflows.racing.costs import BLOCK
from viaspace.workflows.racing.walking import Neighbours

RISK = 0.014  # that a structure reaches the floor, at which it is dropped before its first hit
TRUST = 0.5  # the least relative error of a guess: lineages show no error that is older than they are
ANCHOR = 10  # hits: what the walkers' own scale counts for, against direct measurements
FIRST_BLOCKS = 2
CONTENDERS = 6  # for each of the best: how many may be measured as closely


class Tally(NamedTuple):
    """Of uniform draws, for each structure."""

    draws: np.ndarray
    hits: np.ndarray
    failures: np.ndarray

    @property
    def fractions(self) -> np.ndarray:
        return self.hits / np.maximum(self.draws, 1)

    @property
    def rel_errors(self) -> np.ndarray:
        """Infinite without a hit, and not 0 without a miss."""
        with np.errstate(divide="ignore"):
            return np.sqrt((self.draws - self.hits + 1) / (self.draws + 1) / self.hits)

    def bounds(self, confidence: float | np.ndarray = 0.95) -> np.ndarray:
        """What each fraction is below (Clopper and Pearson's one-sided limit)."""
        misses = self.draws - self.hits
        return np.where(misses > 0, betaincinv(self.hits + 1, np.maximum(misses, 1), confidence), 1.0)


class Guesses(NamedTuple):
    """The walkers' estimates, which are 0 where they have not been."""

    fractions: np.ndarray
    rel_errors: np.ndarray
    neighbours: Neighbours

    @property
    def hits(self) -> np.ndarray:
        """How many hits of uniform draws would give as sure an estimate."""
        return np.maximum(self.rel_errors, TRUST) ** -2.0

    def anchored(self, hits: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The fractions, rescaled to agree with direct measurements.

        The walkers err alike on similar structures, so a structure's measured neighbours count most.
        """
        hits, expected = hits * (self.fractions > 0), draws * self.fractions
        common = (hits.sum() + ANCHOR) / (expected.sum() + ANCHOR)
        near_hits, near_expected = self.neighbours.sums(hits), self.neighbours.sums(expected)
        return self.fractions * (near_hits + ANCHOR) / (near_expected + ANCHOR / common)

    def may_reach(self, floor: float, tally: Tally, sure: np.ndarray) -> np.ndarray:
        """By the guess and the draws together."""
        with np.errstate(divide="ignore"):
            draws = self.hits / self.anchored(tally.hits, tally.draws) + tally.draws
        return gammaincinv(self.hits + tally.hits, sure) / draws >= floor


def measured(
    guesses: Guesses,
    is_entered: np.ndarray,
    least: np.ndarray,
    draw: Callable[[np.ndarray, np.ndarray], Tally],
    floor: float,
    rel_error: float,
    best: int,
    best_error: float,
) -> Tally:
    """Draw for each structure that may reach the floor, until it has its error or is below the floor.

    Those that `is_entered` marks are dropped by their draws alone, and none before its `least` draws. `draw`
    takes how many blocks each structure has had, and how many more it gets. Those that may be among the
    `best` go on to `best_error`.
    """
    tally = Tally(*np.zeros((3, len(is_entered)), int))
    wanted, contends = np.full(len(is_entered), rel_error), np.zeros(len(is_entered), bool)
    while True:
        fractions, errors = tally.fractions, np.minimum(tally.rel_errors, 10)
        sure = 1 - RISK * np.maximum(1 - tally.hits * rel_error**2, 0.1)  # to drop it late would save little
        is_open = is_entered | guesses.may_reach(floor, tally, sure) | (fractions >= floor)
        is_open = is_open & (tally.bounds(sure) >= floor) | (tally.draws < least)
        if not (is_open & (errors > wanted)).any():
            order = np.argsort(-fractions, kind="stable")
            may_lead = is_open & ~contends & (fractions * (1 + 2 * errors) >= fractions[order[:best][-1]])
            contends[order[may_lead[order]][: CONTENDERS * best - contends.sum()]] = True
            wanted[contends] = min(best_error, rel_error)
        # Half of what seems to be missing, so that few draws go beyond the need.
        share = np.clip(((errors / wanted) ** 2 - 1) / 2, 0.03, np.where(fractions < floor, 0.5, 2.0))
        more = np.where(tally.draws, share * tally.draws, BLOCK * FIRST_BLOCKS) * (
            is_open & (errors > wanted)
        )
        if not more.any():
            return tally
        tally = Tally(*np.add(tally, draw(tally.draws // BLOCK, np.ceil(more / BLOCK).astype(int))))
