"""Structures that are one family of equations written twice, found by the functions that they span."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from viaspace.identification.equations import Structure


@np.errstate(all="ignore")
def families(structures: Sequence[Structure], with_background: bool) -> np.ndarray:
    """For each structure, the index of the first that is the same, as y/(K + y) + 1 is 1/(K + y) + 1.

    A background shifts each signal, which adds the equation's slopes to what it spans.
    """
    rng, count = np.random.default_rng(0), 1 + max(each.driver_count for each in structures)
    *signals, probe = rng.uniform(0.3, 3, (count + 1, 12 * count + 2 * max(len(s.terms) for s in structures)))
    marks, step = np.empty((len(structures), len(probe))), 1e-20j
    for mark, structure in zip(marks, structures, strict=True):
        values = iter(0.7 ** np.arange(1, structure.parameter_count) + 0j)
        K = [tuple(islice(values, len(term.scales))) for term in structure.terms]
        k, (x, *ys) = rng.uniform(1, 2, len(K)), signals
        columns = [term(x, tuple(ys), own).real + 0 * x for term, own in zip(structure.terms, K, strict=True)]
        if with_background:
            shifted = [
                [each + step * (i == place) for i, each in enumerate(signals)] for place in range(count)
            ]
            moved = [(u, tuple(vs), k, K) for u, *vs in shifted]
            moved.append((x, tuple(ys), k, [tuple(each + step for each in own) for own in K]))
            columns += [structure.rate(*arguments).imag / step.imag + 0 * x for arguments in moved]
        span = np.nan_to_num(np.transpose(columns), posinf=0, neginf=0)
        mark[:] = span @ np.linalg.lstsq(span, probe, rcond=1e-10)[0]
    return np.array(
        [(np.abs(marks[: i + 1] - mark).max(axis=1) < 1e-7).argmax() for i, mark in enumerate(marks)]
    )
