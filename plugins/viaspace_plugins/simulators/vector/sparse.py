"""The LU factors of a sparse matrix with fixed pivots, as a list of multiplications and additions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from viaspace.equations import Node, Value, apply
from viaspace_plugins.machine_code.program import Array, Program

MOST_WRITTEN_OUT = 1500  # operations; more run from a table, which is slower but compiles at once


class _Stage(NamedTuple):
    """Multiply the `scaled` places by the matrix at `pivot`. Then add to each place a product of two."""

    pivot: int
    scaled: list[int]
    sums: list[tuple[int, int, int]]


class Pivot(NamedTuple):
    state: int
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

    def factorise(self, program: Program, matrix: Array, entries: dict[tuple[int, int], Value]) -> None:
        """Leave minus the inverse of each pivot in its place, and minus the multipliers below it."""
        at = self.places
        values = {matrix[place]: entries.get(entry, 0.0) for entry, place in at.items()}
        stages = [
            _Stage(
                at[k, k],
                [at[i, k] for i in below],
                [(at[i, j], at[i, k], at[k, j]) for i in below for j in right],
            )
            for k, below, right in self._pivots
        ]
        _carry_out(program, stages, values, matrix, matrix)

    def solve(self, program: Program, matrix: Array, vector: Array, right_side: list[Value]) -> None:
        """Leave in `vector` the solution for `right_side`."""
        at, above = self.places, {pivot.state: list[int]() for pivot in self._pivots[::-1]}
        for pivot in self._pivots:
            for j in pivot.right:
                above[j].append(pivot.state)
        forward = [(i, at[i, k], k) for k, below, _ in self._pivots for i in below]
        stages = [_Stage(0, [], forward)]
        stages += [_Stage(at[k, k], [k], [(i, at[i, k], k) for i in rows]) for k, rows in above.items()]
        _carry_out(program, stages, dict(zip(vector, right_side, strict=True)), matrix, vector)


def _carry_out(
    program: Program, stages: list[_Stage], values: dict[Node, Value], matrix: Array, target: Array
) -> None:
    """On `target`, which starts with `values`: as one formula if that is short, and else from tables.

    If it is the matrix itself, each stage first inverts its pivot.
    """
    inverts = target is matrix
    if sum(len(stage.scaled) + len(stage.sums) for stage in stages) <= MOST_WRITTEN_OUT:
        finished: list[Node] = []
        for pivot, scaled, sums in stages:
            if inverts:
                values[matrix[pivot]] = apply("div", -1.0, values[matrix[pivot]])
            for place in scaled:
                values[target[place]] = values[target[place]] * values.get(matrix[pivot], matrix[pivot])
            for t, a, b in sums:
                values[target[t]] = values[target[t]] + values.get(matrix[a], matrix[a]) * values[target[b]]
            finished += [target[place] for place in scaled if not inverts]
        program.assign({slot: values[slot] for slot in (*finished, *values)})
        return
    program.assign(values)
    all_scaled = np.reshape([place for stage in stages for place in stage.scaled], (-1, 1))
    all_sums = np.reshape([row for stage in stages for row in stage.sums], (-1, 3))
    counts = np.array([(len(stage.scaled), len(stage.sums)) for stage in stages])
    ends = counts.cumsum(axis=0)
    bounds = np.column_stack([[stage.pivot for stage in stages], ends - counts, ends])
    for index, first_scaled, first_sum, end_scaled, end_sum in program.rows(bounds):
        if inverts:
            program.assign({matrix[index]: -1.0 / matrix[index]})
        for (row,) in program.rows(all_scaled, first_scaled, end_scaled):
            program.assign({target[row]: target[row] * matrix[index]})
        for row, left, right in program.rows(all_sums, first_sum, end_sum):
            program.assign({target[row]: target[row] + matrix[left] * target[right]})
