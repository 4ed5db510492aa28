import itertools

import numpy as np

from viaspace.workflows.racing import walking


def test_neighbours_differ_in_one_element():
    choices = np.array(list(itertools.product((0, 1, -1), repeat=4)), np.int8)[::2]
    allowed = np.arange(3, len(choices) - 2)
    starts, others, _ = walking.Neighbours.of(choices, allowed)
    for index, own in enumerate(choices):
        expected = [n for n in allowed if index in allowed and (choices[n] != own).sum() == 1]
        assert others[starts[index] : starts[index + 1]].tolist() == expected


def test_walkers_share_their_time_by_volume_whatever_their_bias_and_neighbours():
    """Structure i is a ball of its own radius. All start in the first, which has the most neighbours."""
    rng, count, radii = np.random.default_rng(1), 4000, np.array([0.1, 0.15, 0.2, 0.12])
    choices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], np.int8)
    lineages, bias = np.arange(count) % walking.LINEAGES, np.array([1, 0.5, 0.1, 1])
    cube = 0.3 + rng.uniform(-0.05, 0.05, (count, 3))
    walkers = walking.Walkers(
        np.zeros(count, int), cube, np.zeros(count), lineages, bias, 1.0, np.full(3, 0.5)
    )
    visits = np.zeros((walking.LINEAGES, 4))
    neighbours = walking.Neighbours.of(choices, np.arange(4))
    for counts in (0, 1):
        moves = walking.sweeps(
            walkers, 1, neighbours, lambda s, x: np.linalg.norm(x - 0.3, axis=1) / radii[s], rng
        )
        for _ in itertools.islice(moves, 100):
            np.add.at(visits, (lineages, walkers.structures), counts)
    fractions, errors, _ = walking.estimates(visits, walkers)
    assert (errors < 0.05).all()
    assert (np.abs(np.log(fractions / radii**3 * (bias @ radii**3) / count)) < 4 * errors).all()
