import itertools

import numpy as np

from viaspace.analyses import Nodes
from viaspace.workflows.racing import motifs

CHOICES = np.array(list(itertools.product((0, 1, -1), repeat=9)), np.int8)
AA, AB, AC, BA, BB, BC, CA, CB, CC = CHOICES.T
FIXED = Nodes(list("ABC"), [list("ABC")], "A", ["C"])


def test_planted_motifs_are_named():
    first, second = AB * BC * AC < 0, AC * CA > 0
    chance = np.random.default_rng(1).random(len(CHOICES))
    is_best = (first & (chance < 0.3)) | (second & (chance < 0.05))
    assert motifs.explaining(motifs.links_and_loops(CHOICES, FIXED), is_best) == [
        ("an incoherent feed-forward loop from A through B to C", (is_best & first).sum(), []),
        ("a positive feedback loop between A and C", (is_best & ~first).sum(), []),
    ]


def test_special_cases_of_one_motif_are_named_by_it():
    cases = {
        "a ring of three inhibitions": ((AB < 0) & (BC < 0) & (CA < 0)) | ((AC < 0) & (CB < 0) & (BA < 0)),
        "a negative feedback loop between A and C": AC * CA < 0,
    }
    chance = np.random.default_rng(1).random(len(CHOICES))
    is_best = np.any([has & (chance < 100 / has.sum()) for has in cases.values()], axis=0)
    ((motif, count, such_as),) = motifs.explaining(motifs.links_and_loops(CHOICES, FIXED), is_best)
    assert motif in {f"a negative feedback loop through {node}" for node in "AC"}
    assert count == is_best.sum() and set(such_as) == set(cases)


def test_loops_without_exception_are_preferred_to_a_clearer_link():
    forward, ring = AB * BC * AC < 0, (AC < 0) & (CB < 0) & (BA < 0)
    is_best = (forward | ring) & (np.random.default_rng(1).random(len(CHOICES)) < 0.2)
    is_best[np.flatnonzero((BC > 0) & (CB < 0) & (AC > 0) & ~forward)[0]] = True
    every = motifs.links_and_loops(CHOICES, FIXED)
    assert "inhibition of B by C" in [each.motif for each in motifs.explaining(every, is_best)]
    found = motifs.explaining(every, is_best, motifs.loops_among(every, FIXED))
    assert found[1].motif.startswith("a negative feedback loop")
    assert sum(each.accounts_for for each in found) == is_best.sum()
    assert found[1].such_as == ["a ring of three inhibitions"]


def test_nothing_is_enriched_in_a_random_choice():
    found, rng = motifs.links_and_loops(CHOICES, FIXED), np.random.default_rng(1)
    assert not any(len(motifs.enriched(found, rng.random(len(CHOICES)) < 0.02)) for _ in range(10))


def test_nodes_that_may_be_swapped_count_as_one():
    found = motifs.links_and_loops(CHOICES, FIXED._replace(renamings=[list("ABC"), list("ACB")]))
    assert (found["inhibition of B/C by A"] == (AB < 0) | (AC < 0)).all()
    assert found["a ring of three inhibitions"].sum() == 2 * 3**6 - 3**3
