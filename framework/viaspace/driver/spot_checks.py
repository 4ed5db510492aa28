"""Finding damage in blocks that have no checksum, by evaluating a few of their rows again."""

from collections.abc import Callable

import numpy as np

from viaspace.driver.evaluations import Evaluations
from viaspace.driver.journal import Block

Evaluate = Callable[[np.ndarray], Evaluations]

FEWEST_ZEROS = 8  # in a row, to be suspected
STRIDE = 16  # rows between spot checks, which so meet any damage to 128 bytes of costs
TOLERANCE = 0.01  # far above the differences between solvers


def mended_zeros(block: Block, evaluate: Evaluate) -> Block | None:
    """The block mended, if its longest stretch of zeros is not the task's. Lost data reads as zeros."""
    values = block.evaluations.values
    edges = np.flatnonzero(np.diff(values.ravel() == 0, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges) or (lengths := edges[:, 1] - edges[:, 0]).max() < FEWEST_ZEROS:
        return None
    start, stop = edges[lengths.argmax()]
    rows = np.unique(np.linspace(start, stop - 1, 5).astype(int) // values.shape[1])
    return _mended(block, rows, evaluate)


def mended_anywhere(block: Block, evaluate: Evaluate, *, every_row: bool) -> Block | None:
    """The block mended, if evaluating rows from all over it gives other answers."""
    return _mended(block, np.arange(0, len(block.rows), 1 if every_row else STRIDE), evaluate)


def _mended(block: Block, rows: np.ndarray, evaluate: Evaluate) -> Block | None:
    stored = block.evaluations
    rows, answered = rows[stored.ok[rows]], np.flatnonzero(stored.ok)
    if not _differs(stored[rows], evaluate(block.rows[rows])).any():
        return None
    fresh = evaluate(block.rows[answered])
    wrong = _differs(stored[answered], fresh)
    if not wrong.any():
        return None
    result = Evaluations.joined([stored])  # the other rows keep their last digits, and so the run its path
    result[answered[wrong]] = fresh[wrong]
    return block._replace(evaluations=result)


def _differs(stored: Evaluations, fresh: Evaluations) -> np.ndarray:
    usual = np.ma.median(np.ma.masked_invalid(np.abs(fresh.values)), axis=0).filled(0) if len(fresh.ok) else 0
    slack = TOLERANCE * usual * (stored.values != 0)  # solvers differ relatively most in a cost near zero
    is_close = np.isclose(stored.values, fresh.values, rtol=TOLERANCE, atol=slack, equal_nan=True)
    return fresh.ok & ~is_close.all(axis=1)
