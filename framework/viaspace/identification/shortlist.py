"""From the fits of one pair to its candidates: restricted, each equation once, best first."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from viaspace.errors import UserError, listing
from viaspace.identification.equations import Structure
from viaspace.identification.equivalence import families
from viaspace.identification.identifier import Fits, Verdict
from viaspace.identification.options import IdentifyOptions


class Shortlister:
    def __init__(self, structures: Sequence[Structure], options: IdentifyOptions) -> None:
        self._length = options.candidates
        self._family, self._shifted_family = families(structures, False), families(structures, True)
        types = np.full(Fits.blank(structures).k.shape, -1)
        for row, structure in zip(types, structures, strict=True):
            row[: len(structure.terms)] = [term.type or -1 for term in structure.terms]
        limits = [
            (f"k{number}", (0, np.inf) if sign == "+" else (-np.inf, 0))
            for number, sign in options.signs.items()
        ]
        self._limits = []
        for key, bounds in [*limits, *options.ranges.items()]:
            applies = types == int(key[1:]) if key[1:] else np.ones_like(types, bool)
            if not applies.any():
                known = listing(map(str, np.unique(types[types > 0])))
                raise UserError(
                    f"No term has the type {key[1:]} that `signs` or `ranges` names. The types are {known}."
                )
            self._limits.append((key[0], applies, bounds))

    def __call__(self, fits: Fits) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The kept rows of `fits`, with their structures; and how many equations have each verdict."""
        for name, applies, (low, high) in self._limits:
            values = getattr(fits, name)
            outside = (applies & ((values < low) | (values > high))).any(axis=1)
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
        columns = {field.name: getattr(fits, field.name)[ranked[kept]] for field in fields(fits)}
        columns["structure"], columns["rank"] = ranked[kept], np.flatnonzero(kept) + 1
        columns["twins"] = np.array([" ".join(map(str, equivalents[i])) for i in ranked[kept]], object)
        return columns, np.bincount(verdicts, minlength=len(Verdict))
