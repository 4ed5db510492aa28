"""From the fits of one pair to its candidates: restricted, each equation once, best first."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from viaspace.identification.equations import Structure
from viaspace.identification.equivalence import families
from viaspace.identification.identifier import Fits, Verdict


class Shortlister:
    def __init__(self, structures: Sequence[Structure], length: int) -> None:
        self._length, self.blank = length, Fits.blank(structures)
        self._family, self._shifted_family = families(structures, False), families(structures, True)
        self._limits = np.tile([-np.inf, np.inf], (*_values(self.blank).shape, 1))
        for row, structure in zip(self._limits, structures, strict=True):
            for limits, term in zip(row, structure.terms, strict=False):
                for name, *bounds in term.limits:
                    limits[term.coefficients.index(name)] = bounds

    def __call__(self, fits: Fits) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The kept rows of `fits`, with their structures; and how many equations have each verdict."""
        values = _values(fits)
        allowed = values.clip(self._limits[..., 0], self._limits[..., 1])
        outside = (np.abs(values - allowed) > 1e-9 * np.abs(allowed)).any(axis=(1, 2))  # not just by rounding
        fits.verdict[outside & (fits.verdict < Verdict.OUT_OF_RANGE)] = Verdict.OUT_OF_RANGE
        excluded = fits.verdict >= Verdict.OUT_OF_RANGE
        shifted = np.count_nonzero(fits.background, axis=1)
        equivalents: dict[int, list[int]] = {}
        leaders: dict[tuple[bool, int], int] = {}
        for i in np.lexsort((fits.score, excluded)).tolist():
            keys = [(False, self._family[i])]
            # A background makes structures equivalent only within its range, as the verdict shows.
            if shifted[i] and fits.verdict[i] <= Verdict.CHANCE:
                keys.append((True, self._shifted_family[i]))
            leader = next((leaders[key] for key in keys if key in leaders), i)
            leaders.update({key: leader for key in keys if key not in leaders})
            if leader == i:
                equivalents[i] = []
            elif excluded[i] == excluded[leader]:
                equivalents[leader].append(i)
        ranked = np.array(list(equivalents))
        verdicts = fits.verdict[ranked].astype(int)
        kept = (np.arange(len(ranked)) < self._length) | (verdicts == Verdict.ACCEPTED)
        columns = {each.name: getattr(fits, each.name)[ranked[kept]] for each in fields(fits)}
        columns["structure"], columns["rank"] = ranked[kept], np.flatnonzero(kept) + 1
        columns["twins"] = np.fromiter((equivalents[i] for i in ranked[kept]), object)
        return columns, np.bincount(verdicts, minlength=len(Verdict))


def _values(fits: Fits) -> np.ndarray:
    return np.dstack([fits.k, fits.K, fits.further])
