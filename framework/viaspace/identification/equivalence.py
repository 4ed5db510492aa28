"""Structures that are one family of equations written twice, found by the functions that they span."""

from collections.abc import Sequence

import numpy as np

from viaspace.identification.equations import Structure


@np.errstate(all="ignore")
def families(structures: Sequence[Structure], with_background: bool) -> np.ndarray:
    """For each structure, the index of the first that is the same, as y/(K + y) + 1 is 1/(K + y) + 1.

    A background shifts x and y, which adds the equation's slopes to what it spans.
    """
    rng = np.random.default_rng(0)
    x, y, probe = rng.uniform(0.3, 3, (3, 24))
    marks = np.empty((len(structures), len(x)))
    for mark, structure in zip(marks, structures, strict=True):
        K = 0.7 ** np.cumsum([term.has_constant for term in structure.terms]) + 0j
        k, step = rng.uniform(1, 2, len(K)), 1e-20j
        columns = [
            term(x, y, constant).real + 0 * x for term, constant in zip(structure.terms, K, strict=True)
        ]
        if with_background:
            moved = (x + step, y, k, K), (x, y + step, k, K), (x, y, k, K + step)
            columns += [structure.rate(*arguments).imag / step.imag + 0 * x for arguments in moved]
        span = np.nan_to_num(np.transpose(columns), posinf=0, neginf=0)
        mark[:] = span @ np.linalg.lstsq(span, probe, rcond=1e-10)[0]
    return np.array(
        [(np.abs(marks[: i + 1] - mark).max(axis=1) < 1e-7).argmax() for i, mark in enumerate(marks)]
    )
