"""Which states matter for a steady state, and the conservation laws among them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from viaspace.simulation import Runs

STRIDE = 0.05  # of a state; a long one keeps rounding out of the differences
RANK_TOLERANCE = 1e-11


def reduction(
    runs: Runs, jacobian: np.ndarray, near: np.ndarray, observed: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The states that are kept, and the link matrices, for runs with this Jacobian where they stand.

    What no rate reads cannot disturb a steady state, however much of it piles up. So it is left out, unless
    one of the `observed` names reads it, or those are None. Whatever seems unread or idle is tried again
    around the amounts `near`, of which none is 0. That moves the runs.

    A link matrix gives the change of every kept state for a change of each free one. A state is free if it
    has 1 on the diagonal; the columns of the others are 0.
    """
    matrix, is_defined = runs.stoichiometry(), np.isfinite(jacobian)
    kept, running = (is_defined & (jacobian != 0)).any(axis=1) | (observed is None), None
    if matrix is not None:
        running = _running(runs, is_defined.all(axis=(1, 2)))
        if kept.all() and running.all():
            return kept, _link(matrix.tobytes(), len(matrix))[None].repeat(len(runs), axis=0)
    runs.place(amounts := near * _general_position(near.shape[1]))
    changes = runs.jacobian(STRIDE * amounts) * amounts[:, None, :]
    kept |= changes.any(axis=1)
    rates = runs.rates()
    if running is not None:
        running |= _running(runs, np.isfinite(rates).all(axis=1), otherwise=True)
    if observed and (asked := ~kept.all(axis=1)).any():
        kept[asked] |= _is_observed(runs.keep(asked), amounts[asked], observed, ~kept[asked].all(axis=0))
    if matrix is None or running is None:  # the ways in which the rates vary stand in for the reactions
        directions = np.concatenate([changes, rates[:, :, None]], axis=2)
        return kept, _links(np.where(np.isfinite(directions) & kept[:, :, None], directions, 0.0))
    # A reaction that is switched off moves nothing, so a knock-out may add a law.
    link, pending = np.empty(changes.shape), np.ones(len(runs), bool)
    patterns = np.concatenate([kept, running], axis=1)
    while pending.any():
        first = pending.argmax()
        alike = (patterns == patterns[first]).all(axis=1)
        link[alike] = _link((matrix * kept[first, :, None] * running[first]).tobytes(), len(matrix))
        pending &= ~alike
    return kept, link


def _running(runs: Runs, is_defined: np.ndarray, otherwise: bool = False) -> np.ndarray:
    """Runs × reactions: whether the rate is not 0. To read one that is not defined would fail the run."""
    if is_defined.all():
        return runs.get(runs.model.reactions) != 0
    running = np.full((len(runs), len(runs.model.reactions)), otherwise)
    if is_defined.any():
        running[is_defined] = runs.keep(is_defined).get(runs.model.reactions) != 0
    return running


@lru_cache(8)
def _general_position(states: int) -> np.ndarray:
    """Factors that move a state to one where nothing cancels by chance."""
    return np.random.default_rng(0).uniform(0.3, 0.9, states)


def _is_observed(runs: Runs, amounts: np.ndarray, observed: Sequence[str], asked: np.ndarray) -> np.ndarray:
    before, moves = runs.get(observed), np.zeros(amounts.shape, bool)
    for state in asked.nonzero()[0]:
        moved = amounts.copy()
        moved[:, state] *= 1 + STRIDE
        runs.place(moved)
        moves[:, state] = (runs.get(observed) != before).any(axis=1)
    return moves


@lru_cache(32)
def _link(stoichiometry: bytes, states: int) -> np.ndarray:
    return _links(np.frombuffer(stoichiometry).reshape(1, states, -1))[0]


def _links(directions: np.ndarray) -> np.ndarray:
    """Every row of each matrix in terms of its independent rows, by Gram-Schmidt with pivoting."""
    count, states, width = directions.shape
    lengths = np.abs(directions).max(axis=2, keepdims=True)
    lengths[lengths == 0] = 1.0
    identity, each = np.eye(states), np.arange(count)
    # Beside what is left of each row stands the combination of rows that gives it.
    work = np.concatenate([directions / lengths, np.broadcast_to(identity, (count, states, states))], axis=2)
    left = work[:, :, :width]
    for _ in range(states):
        squares = (left * left).sum(axis=2)
        pivot = squares.argmax(axis=1)
        if not (goes_on := (largest := squares[each, pivot]) > RANK_TOLERANCE**2).any():
            break
        row = work[each, pivot][:, None, :]
        shares = (left * row[:, :, :width]).sum(axis=2) / np.where(goes_on, largest, np.inf)[:, None]
        work -= shares[:, :, None] * row
    link = identity - work[:, :, width:]
    link[np.abs(link) < 10 * RANK_TOLERANCE] = 0.0
    return link * lengths / lengths.transpose(0, 2, 1)
