"""Signed wirings as arrays of networks × sources × targets: 1 activates, -1 inhibits and 0 is no link."""

from collections.abc import Iterable, Sequence

import numpy as np

MARKS = {1: ">", -1: "-"}


def count(allowed: Sequence[Sequence[int]], most_links: int) -> int:
    """How many wirings `every` gives."""
    by_links = [1] + [0] * most_links
    for signs in allowed:
        linked = len(signs) - (0 in signs)
        pairs = zip(by_links, [0, *by_links], strict=False)
        by_links = [same * (0 in signs) + fewer * linked for same, fewer in pairs]
    return sum(by_links)


def every(allowed: Sequence[Sequence[int]], most_links: int, nodes: int) -> np.ndarray:
    """Each link takes each of its `allowed` signs. The wirings with the fewest links come first."""
    links = sorted(range(len(allowed)), key=lambda link: 0 in allowed[link])  # those that must be there first
    wirings, sizes = np.zeros((1, len(allowed)), np.int8), np.zeros(1, np.int8)
    for link in links:
        parts, counts = [], []
        for sign in allowed[link]:
            fits = sizes + abs(sign) <= most_links
            parts.append(wirings[fits])
            parts[-1][:, link] = sign
            counts.append(sizes[fits] + abs(sign))
        wirings, sizes = np.concatenate(parts), np.concatenate(counts)
    return wirings[np.argsort(sizes, kind="stable")].reshape(-1, nodes, nodes)


def have_path(wirings: np.ndarray, source: int, target: int) -> np.ndarray:
    """A path from a node to itself is a loop."""
    linked = wirings != 0
    reached = linked[:, source].copy()
    for _ in range(wirings.shape[1] - 1):
        for node in range(wirings.shape[1]):
            reached |= reached[:, node, None] & linked[:, node]
    return reached[:, target]


def distinct(wirings: np.ndarray, renamings: Iterable[Sequence[int]]) -> np.ndarray:
    """Of the wirings that a renaming of nodes makes equal, the one whose first links come earliest."""
    for order in map(np.array, renamings):
        own, other = (
            each.reshape(len(each), len(order) ** 2) for each in (wirings, wirings[:, order[:, None], order])
        )
        first = np.arange(len(own)), (own != other).argmax(axis=1)
        wirings = wirings[own[first] * (3 * own[first] + 1) >= other[first] * (3 * other[first] + 1)]
    return wirings


def names(wirings: np.ndarray, nodes: Sequence[str]) -> list[str]:
    """The links in the order of their sources, and then of their targets."""
    order = np.argsort(nodes)
    pairs = [(nodes[source], nodes[target]) for source in order for target in order]
    words = np.array(
        [["", *(source + mark + target for mark in MARKS.values())] for source, target in pairs], object
    )
    signs = wirings[:, order[:, None], order].reshape(len(wirings), len(pairs))
    return [" ".join(filter(None, row)) or "no links" for row in words[np.arange(len(pairs)), signs].tolist()]
