"""The work on one pair: how often chance does as well as its drivers, and the fits of its equations."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from viaspace.identification.equations import Structure
from viaspace.identification.identifier import Identifier
from viaspace.identification.pairing import Pair
from viaspace.identification.waveform import Waveform

PLAIN_CHANCE = 3
"""Once this many surrogates have done as well as the driver, more change nothing."""
ROUNDS = (7, 12, 20, 20, 40)
"""Surrogates that are drawn at once; the last number holds for all later rounds."""
AT_FIRST, IN_FULL = -1, -2


def row_of(pair: Pair, most_drivers: int, surrogates: int = AT_FIRST) -> list[int]:
    """A pair as the task takes it. With a number of `surrogates` it is not fitted; IN_FULL, only that."""
    return [surrogates, *pair, *[-1] * (most_drivers + 1 - len(pair))]


@dataclass(frozen=True)
class PairTask:
    """It gives the share of surrogate drivers that do as well as the measured ones, and then the fits."""

    identifier: Identifier
    structures: dict[int, Sequence[Structure]]
    """By their number of drivers."""
    waveforms: dict[int, Waveform]
    names: list[str]
    surrogates: int
    promising: int
    """How many structures are fitted at first, where some surrogates do as well."""
    seed: int
    width: int

    def __call__(self, row: np.ndarray) -> np.ndarray:
        more, pair = int(row[0]), [int(each) for each in row[1:] if each >= 0]
        primary, *drivers = (self.waveforms[each] for each in pair)
        # Seeded by name, so that a pair's result does not depend on which others are tested.
        rng = np.random.default_rng([self.seed, *(zlib.crc32(self.names[n].encode()) for n in pair)])
        structures, result = self.structures[len(drivers)], np.full(self.width, np.nan)
        request, limit = (primary, drivers, structures, rng), self.identifier.false_discovery_limit()
        if more == IN_FULL:
            fits = self.identifier.fit_jointly(*request)
        elif limit is None:
            fits = self.identifier.fit_jointly(*request)
            best = int(fits.score.argmin())
            terms = (term for term, k in zip(structures[best].terms, fits.k[best], strict=False) if k)
            used = sorted({place for term in terms for place in term.drivers}) or [0]
            result[0] = self._chance(primary, drivers, used, self.surrogates, rng)[0]
        else:
            most = self.surrogates if more == AT_FIRST else more
            result[0], is_plain = self._chance(primary, drivers, range(len(drivers)), most, rng)
            if more >= 0:
                return result
            if is_plain:
                fits = self.identifier.fit_promising(*request, self.promising)
            else:
                fits = self.identifier.fit_jointly(*request)
        flat = fits.flat()
        result[1 : 1 + len(flat)] = flat
        return result

    def _chance(
        self,
        primary: Waveform,
        drivers: list[Waveform],
        tested: Iterable[int],
        most: int,
        rng: np.random.Generator,
    ) -> tuple[float, bool]:
        """The largest share among the tested drivers, and whether more surrogates could not lower it.

        Each is replaced in turn, so that one true driver cannot carry a false one.
        """
        tried, as_good, rounds = 0, dict.fromkeys(tested, 0), iter(ROUNDS)
        while tried < most and max(as_good.values()) < PLAIN_CHANCE:
            count = min(next(rounds, ROUNDS[-1]), most - tried)
            sets = [
                [*drivers[:place], drivers[place].surrogate(rng), *drivers[place + 1 :]]
                for place in as_good
                for _ in range(count)
            ]
            scores = self.identifier.best_joint_scores(
                primary, [drivers, *sets], self.structures[len(drivers)], rng
            )
            for place, own in zip(as_good, scores[1:].reshape(-1, count), strict=True):
                as_good[place] += int((~(own > scores[0])).sum())
            tried += count
        worst = max(as_good.values())
        return (worst + 1) / (tried + 1) if tried else np.nan, worst >= PLAIN_CHANCE
