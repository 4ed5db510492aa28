"""All the structures of an enumerator, described at once so that they can be raced."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace.analyses.structures import Structure
from viaspace.errors import UserError
from viaspace.model import Model

MOST_STRUCTURES = 100_000


class Switches(NamedTuple):
    """One model that holds every structure of a family, so that it is compiled once."""

    model: Model
    names: list[str]
    """Its quantities that a structure may set to 0."""
    are_on: np.ndarray
    """Structures × names: whether the quantity keeps its value."""


class Nodes(NamedTuple):
    """What the links of a family of networks join."""

    names: list[str]
    renamings: list[list[str]]
    """The orders of those names that change nothing about the problem, their own among them."""
    input: str | None
    outputs: list[str]

    @property
    def roles(self) -> list[str]:
        """Nodes that may be swapped share one, such as "B/C"."""
        return ["/".join(sorted(set(each))) for each in zip(*self.renamings, strict=True)]


@dataclass(frozen=True)
class Family:
    """What an enumerator's `family` gives."""

    names: list[str]
    structure: Callable[[int], Structure]
    """Builds the structure at a position, with a model of its own."""
    varied: np.ndarray
    """Structures × the parameters of the study's box: whether the structure has the parameter."""
    elements: list[str]
    choices: np.ndarray
    """Structures × elements, as small integers. Structures that differ in one element are neighbours.

    With `nodes`, the elements are the links from each node to each: 1 activates, -1 inhibits and 0 is absent.
    Otherwise 1 means that the element is removed.
    """
    switches: Switches | None = None
    nodes: Nodes | None = None


def sizes_of(choices: np.ndarray, are_networks: bool) -> np.ndarray:
    """The links of each network or, for other structures, minus the elements that are removed."""
    return np.count_nonzero(choices, axis=1) * (1 if are_networks else -1)


def require_few(count: int, subject: str, remedy: str) -> None:
    """Refuse more structures than can be compared. `subject` is followed by the count."""
    if count > MOST_STRUCTURES:
        raise UserError(f"{subject} {count:,} structures, over the limit of {MOST_STRUCTURES:,}. {remedy}")
