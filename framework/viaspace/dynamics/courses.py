"""Reading, cutting and joining courses of unequal length, for all runs at once."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from viaspace.model import Model
from viaspace.simulation import Runs, Steps

FIRST_PIECE = 1000  # solver steps; a run that does not ring usually ends in fewer
MOST_VALUES = 4_000_000  # in the courses that are read at once, unless one run has more


def only_course(times: np.ndarray, values: np.ndarray) -> Steps:
    return Steps(np.asarray(times, float), np.asarray(values, float), np.array([0, len(times)]))


def cut(steps: Steps, first: np.ndarray, stop: np.ndarray, stride: int = 1) -> Steps:
    """One course for each pair of `first` and `stop` rows."""
    counts = (stop - first + (stride - 1)) // stride
    starts = np.concatenate(([0], counts.cumsum()))
    rows = np.arange(0, stride * starts[-1], stride) + (first - stride * starts[:-1]).repeat(counts)
    return Steps(steps.times[rows], steps.values.take(rows, axis=0), starts)


def kept(steps: Steps, rows: np.ndarray) -> Steps:
    """The rows in a mask."""
    index = rows.nonzero()[0]
    return Steps(steps.times[index], steps.values.take(index, axis=0), index.searchsorted(steps.starts))


def joined(earlier: Steps, later: Steps) -> Steps:
    """Each run's earlier rows, and then its later ones."""
    edges = earlier.starts.repeat(2)[1:] + later.starts.repeat(2)[:-1]
    is_later = (np.arange(len(edges) - 1) % 2 > 0).repeat(edges[1:] - edges[:-1])
    is_earlier = ~is_later
    # One block for both, which the allocator then keeps: fresh pages cost more than the copy.
    count, shape = edges[-1], later.values.shape[1:]
    block = np.empty(count * (1 + math.prod(shape)))
    times, values = block[:count], block[count:].reshape(count, *shape)
    times[is_earlier], times[is_later] = earlier.times, later.times
    values[is_earlier], values[is_later] = earlier.values, later.values
    return Steps(times, values, edges[::2])


def continued(earlier: Steps, later: Steps) -> Steps:
    """The same for a piece that starts with the row that the other ends with."""
    return joined(cut(earlier, earlier.starts[:-1], earlier.starts[1:] - 1), later)


def each_row(steps: Steps, values: np.ndarray) -> np.ndarray:
    """Each run's value, at every one of its rows."""
    return values.repeat(steps.starts[1:] - steps.starts[:-1], axis=0)


def first_rows(steps: Steps, mask: np.ndarray) -> np.ndarray:
    """Each run's first row in a mask, or else its last row."""
    rows = np.concatenate((mask.nonzero()[0], steps.starts[-1:]))
    return np.minimum(rows[rows.searchsorted(steps.starts[:-1])], steps.starts[1:] - 1)


def last_rows(steps: Steps, mask: np.ndarray) -> np.ndarray:
    """Each run's last row in a mask, or else its first row."""
    rows = np.concatenate(([0], mask.nonzero()[0]))
    return np.maximum(rows[rows.searchsorted(steps.starts[1:]) - 1], steps.starts[:-1])


def in_groups(runs: Runs, size: int, observe: Callable[[Runs], np.ndarray]) -> np.ndarray:
    """What `observe` makes of the runs, which it is given at most `size` at a time."""
    if len(runs) <= size:
        return observe(runs)
    groups = np.array_split(np.arange(len(runs)), -(-len(runs) // size))
    return np.concatenate([observe(runs.keep(group)) for group in groups])


def whole_courses(runs: Runs, stops: Sequence[float], names: Sequence[str]) -> Iterator[tuple[Runs, Steps]]:
    """The runs in order, some at a time, with their courses up to the last stop. Each stop has a row."""
    pending: list[tuple[Runs, Steps | None, Sequence[float], int]] = [(runs, None, stops, 4 * FIRST_PIECE)]
    while pending:
        runs, steps, stops, piece = pending.pop()
        if steps is not None and not stops:
            yield runs, steps
        elif len(runs) > 1 and len(runs) * piece * (1 + len(names)) > MOST_VALUES:
            for half in np.array_split(np.arange(len(runs)), 2)[::-1]:
                own = steps and cut(steps, steps.starts[half], steps.starts[half + 1])
                pending.append((runs.keep(half), own, stops, piece))
        else:
            more = runs.steps(stops[0], names, piece)
            steps = more if steps is None else continued(steps, more)
            if np.count_nonzero(runs.has_reached(stops[0]) | runs.failed) == len(runs):
                pending.append((runs, steps, stops[1:], 4 * FIRST_PIECE))
            else:
                pending.append((runs, steps, stops, 2 * piece))


def largest_of_kind(model: Model, names: Sequence[str], sizes: np.ndarray) -> np.ndarray:
    """For each of `names`, along the last axis, the largest size among the species or else among the others.

    Only these can be compared: a change in the unit of concentration leaves a voltage as it is.
    """
    is_species = np.array(
        [name in model.quantities and model.quantities[name].kind == "species" for name in names], bool
    )
    species, others = (
        sizes.max(-1, keepdims=True, where=kind, initial=0) for kind in (is_species, ~is_species)
    )
    return np.where(is_species, species, others)
