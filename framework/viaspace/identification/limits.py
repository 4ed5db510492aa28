"""The user's `signs` and `ranges`, as limits on the coefficients of each term."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from viaspace.errors import UserError, listing
from viaspace.identification.equations import Structure, Term

Ranges = Mapping[str, Sequence[float]]


def limited(
    structures: Sequence[Structure], signs: Mapping[int, str], ranges: Ranges
) -> tuple[Structure, ...]:
    """The structures, with each term's `limits` narrowed."""
    asked = [(f"k{number}", (0, np.inf) if sign == "+" else (-np.inf, 0)) for number, sign in signs.items()]
    rules = [(*_parts(key), bounds) for key, bounds in [*asked, *ranges.items()]]
    terms = {term for structure in structures for term in structure.terms}
    for name, number, _ in rules:
        if number is not None and number not in (types := {term.type for term in terms if term.type}):
            known = listing(map(str, sorted(types)), 20)
            raise UserError(
                f"No term has the type {number} that `signs` or `ranges` names. The types are {known}."
            )
        if name not in (names := {each for term in terms for each in term.coefficients}):
            raise UserError(
                f"'{name}' is no parameter. Write one of {listing(sorted(names))}, with or without the type "
                "of its term."
            )

    @cache
    def narrowed(term: Term) -> Term:
        limits = []
        for name in term.coefficients:
            own = [bounds for each, number, bounds in rules if each == name and number in (None, term.type)]
            lows, highs = zip(term.limit(name), *own, strict=True)
            if not max(lows) < min(highs):
                raise UserError(
                    f"`signs` and `ranges` leave no value for {name} in the term {term.formula}. Widen one."
                )
            if own or term.limits:
                limits.append((name, float(max(lows)), float(min(highs))))
        return replace(term, limits=tuple(limits))

    return tuple(Structure(tuple(map(narrowed, structure.terms))) for structure in structures)


def _parts(key: str) -> tuple[str, int | None]:
    name = re.sub(r"\d+$", "", key)
    return name, int(key[len(name) :]) if name != key else None
