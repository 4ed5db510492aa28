"""The LU factors of a sparse matrix with fixed pivots, as a list of multiplications and additions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from viaspace.equations import Node, Value, apply
from viaspace_plugins.simulators.vector.program import Array, Program

MOST_WRITTEN_OUT = 1500  # operations; more run from a table, which is slower but compiles at once


class Pivot(NamedTuple):
    index: int
    below: list[int]
    right: list[int]


class SparseLU:
    """Solves (g - J) x = b in place, where g is a number and the matrix holds J - g.

    Pivots are on the diagonal, in the order of least fill (Markowitz 1957). The large g of a short step makes
    that safe, and a step that it spoils is rejected by its error.
    """

    def __init__(self, size: int, entries: Iterable[tuple[int, int]]) -> None:
        rows: list[set[int]] = [set() for _ in range(size)]
        columns: list[set[int]] = [set() for _ in range(size)]
        for row, column in entries:
            if row != column:
                rows[row].add(column)
                columns[column].add(row)
        self.places: dict[tuple[int, int], int] = {}
        """Where each entry is kept, the fill included."""
        self._pivots: list[Pivot] = []
        left = list(range(size))
        while left:
            left.remove(k := min(left, key=lambda k: len(rows[k]) * len(columns[k])))
            self._pivots.append(pivot := Pivot(k, sorted(columns[k]), sorted(rows[k])))
            for i in pivot.below:
                rows[i] = (rows[i] | rows[k]) - {i, k}
            for j in pivot.right:
                columns[j] = (columns[j] | columns[k]) - {j, k}
            for entry in [(k, k), *((i, k) for i in pivot.below), *((k, j) for j in pivot.right)]:
                self.places[entry] = len(self.places)
        self.operations = sum(len(pivot.below) * (len(pivot.right) + 1) for pivot in self._pivots)

    def factorise(self, program: Program, matrix: Array, entries: dict[tuple[int, int], Value]) -> None:
        """Leave minus the inverse of each pivot in its place, and minus the multipliers below it."""
        at = self.places
        values = {matrix[place]: entries.get(entry, 0.0) for entry, place in at.items()}
        updates = [
            [(at[i, j], at[i, k], at[k, j]) for i in below for j in right] for k, below, right in self._pivots
        ]
        if self.operations <= MOST_WRITTEN_OUT:
            for (k, below, _), sums in zip(self._pivots, updates, strict=True):
                values[matrix[at[k, k]]] = inverse = apply("div", -1.0, values[matrix[at[k, k]]])
                values |= {matrix[at[i, k]]: values[matrix[at[i, k]]] * inverse for i in below}
                _accumulate(values, [(matrix[t], matrix[a], matrix[b]) for t, a, b in sums])
            return program.assign(values)
        program.assign(values)
        ends = np.cumsum([len(each) for each in updates])
        stages = [
            (at[k, k], at[k, k] + 1, at[k, k] + 1 + len(below), end - len(sums), end)
            for (k, below, _), sums, end in zip(self._pivots, updates, ends, strict=True)
        ]
        for pivot, first_below, last_below, first, last in program.rows(np.array(stages)):
            program.assign({matrix[pivot]: -1.0 / matrix[pivot]})
            for (place,) in program.rows(np.arange(len(at))[:, None], first_below, last_below):
                program.assign({matrix[place]: matrix[place] * matrix[pivot]})
            for t, a, b in program.rows(
                np.reshape([row for each in updates for row in each], (-1, 3)), first, last
            ):
                program.assign({matrix[t]: matrix[t] + matrix[a] * matrix[b]})

    def solve(self, program: Program, matrix: Array, vector: Array, right_side: list[Value]) -> None:
        """Leave in `vector` the solution for `right_side`."""
        at = self.places
        forward = [(i, at[i, k], k) for k, below, _ in self._pivots for i in below]
        values: dict[Node, Value] = dict(zip(vector, right_side, strict=True))
        if len(at) <= MOST_WRITTEN_OUT:
            _accumulate(values, [(vector[t], matrix[a], vector[b]) for t, a, b in forward])
            for k, _, right in self._pivots[::-1]:
                _accumulate(
                    values, [(vector[k], matrix[at[k, j]], vector[j]) for j in self._last_first(right)]
                )
                values[vector[k]] = values[vector[k]] * matrix[at[k, k]]
            return program.assign({vector[k]: values[vector[k]] for k, _, _ in self._pivots[::-1]})
        program.assign(values)
        for t, a, b in program.rows(np.reshape(forward, (-1, 3))):
            program.assign({vector[t]: vector[t] + matrix[a] * vector[b]})
        above: dict[int, list[tuple[int, int]]] = {pivot.index: [] for pivot in self._pivots[::-1]}
        for k, _, right in self._pivots:
            for j in right:
                above[j].append((k, at[k, j]))
        ends = np.cumsum([len(each) for each in above.values()])
        stages = [(k, at[k, k], end - len(above[k]), end) for k, end in zip(above, ends, strict=True)]
        for k, pivot, first, last in program.rows(np.array(stages)):
            program.assign({vector[k]: vector[k] * matrix[pivot]})
            for t, a in program.rows(
                np.reshape([row for each in above.values() for row in each], (-1, 2)), first, last
            ):
                program.assign({vector[t]: vector[t] + matrix[a] * vector[k]})

    def _last_first(self, indices: list[int]) -> list[int]:
        """In the order in which the solution gives them, so that a sum waits only for its last term."""
        return sorted(indices, key=lambda index: -self.places[index, index])


def _accumulate(values: dict[Node, Value], sums: list[tuple[Node, Node, Node]]) -> None:
    for target, a, b in sums:
        values[target] = values[target] + values.get(a, a) * values.get(b, b)
