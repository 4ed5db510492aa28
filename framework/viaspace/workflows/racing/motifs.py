"""What the best structures of a family have in common: links and loops, or removed elements."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from viaspace.analyses import Nodes

LONGEST_LOOP = 5
CHANCE = 0.01  # that any motif passes for enriched if the best are a random choice
MOST_NAMED = 4
NUMBERS = ("two", "three", "four", "five")

Motifs = Mapping[str, np.ndarray]
"""By its name, which structures have each."""


def removals(choices: np.ndarray, elements: Sequence[str]) -> Motifs:
    pairs = list(zip(elements, choices.T != 0, strict=True))
    return {name: ~is_removed for name, is_removed in pairs} | {f"no {name}": each for name, each in pairs}


def links_and_loops(choices: np.ndarray, nodes: Nodes) -> Motifs:
    """Nodes that may be swapped count as one. Of motifs that the same networks have, the first stays."""
    motifs: dict[str, np.ndarray] = {}
    for name, has in _each_motif(
        choices.T.reshape(len(nodes.names), len(nodes.names), -1).copy(), nodes.roles
    ):
        motifs[name] = motifs.get(name, False) | has
    firsts = {has.tobytes(): name for name, has in reversed(motifs.items())}
    return {name: has for name, has in motifs.items() if firsts[has.tobytes()] == name}


def loops_among(motifs: Motifs, nodes: Nodes) -> Motifs:
    links = {name for name, *_ in _links(nodes.roles)}
    return {name: has for name, has in motifs.items() if name not in links}


def _links(roles: Sequence[str]) -> Iterator[tuple[str, int, int, int]]:
    for source, target in itertools.product(range(len(roles)), repeat=2):
        agent = "itself" if source == target else roles[source]
        for sign, word in ((1, "activation"), (-1, "inhibition")):
            yield f"{word} of {roles[target]} by {agent}", source, target, sign


def _each_motif(signs: np.ndarray, roles: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """`signs` is sources × targets × networks."""
    places = range(len(roles))
    yield from ((name, signs[source, target] == sign) for name, source, target, sign in _links(roles))
    for first, middle, last in itertools.permutations(places, 3):
        product = signs[first, middle] * signs[middle, last] * signs[first, last]
        for sign, kind in ((1, "a coherent"), (-1, "an incoherent")):
            way = f"from {roles[first]} through {roles[middle]} to {roles[last]}"
            yield f"{kind} feed-forward loop {way}", product == sign
    for length in range(2, LONGEST_LOOP + 1):
        for loop in (each for each in itertools.permutations(places, length) if each[0] == min(each)):
            links = signs[loop, loop[1:] + loop[:1]]
            product, members = links.prod(axis=0, dtype=np.int8), sorted(roles[node] for node in loop)
            for sign, kind in ((1, "a positive feedback loop"), (-1, "a negative feedback loop")):
                ways = ["", f" of {NUMBERS[length - 2]} nodes", *(f" through {each}" for each in members)]
                ways += [f" between {members[0]} and {members[1]}"] * (length == 2)
                yield from ((kind + way, product == sign) for way in ways)
            yield f"a ring of {NUMBERS[length - 2]} inhibitions", (links == -1).all(axis=0)


def enriched(motifs: Motifs, is_best: np.ndarray, among: np.ndarray | None = None) -> pd.DataFrame:
    """The motifs that the best have more often than chance allows, the clearest first.

    The `score` is the log-likelihood ratio of their own share against that of all (half the G statistic).
    """
    among = np.ones(len(is_best), bool) if among is None else among
    best, rows = is_best & among, []
    for name, has in motifs.items() if best.any() else ():
        own, usual = has[best].mean(), has[among].mean()
        score = best.sum() * (rel_entr(own, usual) + rel_entr(1 - own, 1 - usual))
        if own > usual and score > np.log(len(motifs) / CHANCE):  # by Chernoff's bound
            rows.append((name, int(has[best].sum()), own, usual, own / usual, score))
    table = pd.DataFrame(
        rows, columns=["motif", "best_with_it", "share_of_best", "share_of_all", "enrichment", "score"]
    )
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


class Explained(NamedTuple):
    motif: str
    accounts_for: int
    """How many of the best have it, and none of the motifs before it."""
    such_as: list[str]
    """Special cases of it that stand out by themselves."""


def explaining(motifs: Motifs, is_best: np.ndarray, loops: Motifs | None = None) -> list[Explained]:
    """One or two motifs that leave none of the best out, if there are such, and else the clearest in turn.

    The `loops` among them are tried first, as a loop says how a network works and a link does not.
    """
    whole = _without_exception(loops or {}, is_best) or _without_exception(motifs, is_best)
    among, explained = np.ones(len(is_best), bool), []
    for name in whole or _in_turn(motifs, is_best, among):
        has = motifs[name]
        cases = {case: each for case, each in motifs.items() if case != name and not (each & ~has).any()}
        explained.append(Explained(name, int((is_best & among & has).sum()), _in_turn(cases, is_best, among)))
        among = among & ~has
    return explained


def _without_exception(motifs: Motifs, is_best: np.ndarray) -> list[str]:
    """The fewest enriched motifs of which each of the best has one; of several choices, the rarest."""
    own = {name: motifs[name][is_best] for name in enriched(motifs, is_best)["motif"]}
    for count in (1, 2):
        choices = itertools.combinations(own, count)
        if whole := [names for names in choices if (own[names[0]] | own[names[-1]]).all()]:
            return list(min(whole, key=lambda names: (motifs[names[0]] | motifs[names[-1]]).sum()))
    return []


def _in_turn(motifs: Motifs, is_best: np.ndarray, among: np.ndarray) -> list[str]:
    """The clearest motif, then the clearest among the structures without it, and so on."""
    chosen = list[str]()
    while len(chosen) < MOST_NAMED and len(table := enriched(motifs, is_best, among)):
        chosen.append(table["motif"][0])
        among = among & ~motifs[chosen[-1]]
    return chosen
