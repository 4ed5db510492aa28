"""The arithmetic of a `Density`, compiled, as each parameter has to wait for the ones before it.

Given those, it is uniform on a plateau with an exponential tail on either side, cut off at the faces.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from viaspace.equations import Node, Value, apply, clipped, folded, less, select
from viaspace_plugins.machine_code.program import (
    Array,
    Index,
    Program,
    Table,
    Workspace,
    count_before,
    native_lanes,
)

OUTPUTS = 4  # of the network, for each parameter: the plateau's middle, and the logarithms of three sizes
LOG_SIZES = (-7.0, 4.0)  # of a plateau or a tail, in residual standard deviations of the regression
SHORTEST, LONGEST = map(math.exp, LOG_SIZES)
DEEPEST = 20.0  # in a tail; a point further out has no more say than one at this depth
EDGE = 1e-10  # no quantile is nearer to 0 or 1

_exp, _log, _max, _min = (partial(apply, name) for name in ("exp", "log", "max", "min"))


class _Plateau:
    """In whitened units, between the faces `low` and `high`. Pairs hold the lower side and the upper side."""

    def __init__(self, outputs: list[Node], low: Value, high: Value) -> None:
        self.low, self.high = low, high
        self.half_width, *self.tails = (_exp(clipped(each, *LOG_SIZES)) for each in outputs[1:])
        self.start, self.end = (clipped(outputs[0] + side * self.half_width, low, high) for side in (-1, 1))
        self.reaches = [(self.start - low) / self.tails[0], (high - self.end) / self.tails[1]]
        self.at_faces = [_exp(-_min(each, 40.0)) for each in self.reaches]
        self.masses = [self.tails[side] * (1.0 - self.at_faces[side]) for side in (0, 1)]
        self.mass = self.masses[0] + self.masses[1] + (self.end - self.start)

    def depths(self, place: Value) -> list[Value]:
        """How far it lies in each tail, which is by how much its log density is lower."""
        return [_max(self.start - place, 0.0) / self.tails[0], _max(place - self.end, 0.0) / self.tails[1]]

    def quantile(self, place: Value) -> tuple[Value, Value]:
        """With the log density."""
        depths = self.depths(place)
        below = self.tails[0] * (_exp(-depths[0]) - self.at_faces[0])
        above = self.tails[1] * (1.0 - _exp(-depths[1]))
        share = (below + (clipped(place, self.start, self.end) - self.start) + above) / self.mass
        return clipped(share, EDGE, 1 - EDGE), -(depths[0] + depths[1] + _log(self.mass))

    def place(self, quantile: Value) -> tuple[Value, Value]:
        """The reverse of `quantile`."""
        before = clipped(quantile, EDGE, 1 - EDGE) * self.mass
        outside = before, self.mass - before
        logs = [_log(_min(outside[side] / self.tails[side] + self.at_faces[side], 1.0)) for side in (0, 1)]
        within = _min(self.start + _max(before - self.masses[0], 0.0), self.end)
        return within + logs[0] * self.tails[0] - logs[1] * self.tails[1], logs[0] + logs[1] - _log(self.mass)

    def gradient(self, place: Value) -> list[Value]:
        """Of the log density, by the outputs. What is at its limit is not pushed on."""
        height, outward, by_tails = 1.0 / self.mass, [], []
        for side, depth in enumerate(self.depths(place)):
            tail, at_face = self.tails[side], self.at_faces[side]
            outward.append(less(0.0, depth) / tail - (1.0 - at_face) * height)
            slope = _min(depth, DEEPEST) - (self.masses[side] - tail * self.reaches[side] * at_face) * height
            by_tails.append(_limited(slope, less(1.01 * SHORTEST, tail), less(tail, 0.99 * LONGEST)))
        by_middle = _limited(outward[1] - outward[0], less(self.low, self.end), less(self.start, self.high))
        return [by_middle, (outward[1] + outward[0]) * self.half_width, *by_tails]


class Plateaus:
    """Functions of rows, for any network of this size. Each reads one array of `numbers`.

    That holds these, end to end, where a feature is a constant, a whitened parameter or a hidden unit:

    - the weights of the outputs, as outputs × parameters × features;
    - those of the hidden units, as units × parameters × (a constant and the standardised parameters);
    - the regression, as parameters × (its mean, its spread and its row of the Cholesky factor).
    """

    def __init__(self, dimension: int, hidden: int) -> None:
        self._dimension, self._hidden = dimension, hidden
        self._program, space = Program(2 * native_lanes()), Workspace()  # one vector fills the other's waits
        self._arguments = space.slots(4)
        self._given, self._found = space.array(dimension), space.array(dimension + 1)
        lesson = space.array(dimension * (OUTPUTS + 2 * hidden + 2) + 2)
        self._learning = Workspace(lesson.start)
        self._by_outputs, self._slopes = self._arrays(OUTPUTS), self._arrays(hidden)
        self._constants = self._learning.slots(1)
        self._whitened, *self._units = self._arrays(1 + hidden)
        self._constants += self._learning.slots(1)
        self._inputs = self._learning.array(dimension)
        self._sums, self._rows = space.slots(OUTPUTS + hidden + 1), space.slots(3)
        self._cursor, self._is_used = space.slots(2)
        for name, step in (("drawn", self._drawn), ("measured", self._measured)):
            with self._program.function(name):
                self._through_parameters(step)
        jobs = {"points": ("drawn", self._found), "quantiles": ("measured", self._found)}
        self._widths = {}
        for name, (work, answers) in (jobs | {"slopes": ("measured", lesson)}).items():
            with self._program.function(name):
                self._through_rows(work, answers)
            self._widths[name] = len(answers)
        self._compiled, self._slots = self._program.compiled(), space.size
        self._functions = {name: self._compiled.function(name) for name in self._widths}

    def points(self, numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """The rows at these quantiles, each followed by its log density in whitened units."""
        return self._mapped("points", numbers, quantiles)

    def quantiles(self, numbers: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The reverse of `points`."""
        return self._mapped("quantiles", numbers, points)

    def slopes(self, numbers: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
        """The log density's slopes by the outputs; the hidden units' slopes; and what either layer reads."""
        ends = np.cumsum([OUTPUTS, self._hidden, self._hidden + 1]) * self._dimension + [0, 0, 1]
        return np.split(self._mapped("slopes", numbers, points).astype(np.float32), ends, axis=1)

    def _mapped(self, name: str, numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rows, answers = np.ascontiguousarray(rows, float), np.empty((len(rows), self._widths[name]))
        values = numbers.ctypes.data, rows.ctypes.data, answers.ctypes.data, len(rows)
        settings = dict(zip(self._arguments, values, strict=True))
        self._compiled.run(self._functions[name], self._slots, settings)
        return answers

    def _arrays(self, count: int) -> list[Array]:
        return [self._learning.array(self._dimension) for _ in range(count)]

    def _through_rows(self, work: str, answers: Array) -> None:
        program, (_, source, target, left), lane = self._program, self._arguments, count_before(1.0)
        sizes = {source: 8.0 * len(self._given), target: 8.0 * len(answers), left: -1.0}
        with program.repeat(less(0.0, left)):
            program.assign({self._is_used: less(lane, left), self._cursor: source + sizes[source] * lane})
            program.fill(self._given, self._cursor, self._is_used)
            program.call(work)
            program.assign({self._cursor: target + sizes[target] * lane})
            program.spill(answers, self._cursor, self._is_used)
            program.assign({slot: slot + size * program.lanes for slot, size in sizes.items()})

    def _through_parameters(self, step: Callable[[Index, _Plateau, Value], dict[Node, Value]]) -> None:
        program, dimension, hidden = self._program, self._dimension, self._hidden
        lengths = 1 + dimension * (1 + hidden), 1 + dimension, 2 + dimension
        starts = np.cumsum([0, OUTPUTS * lengths[0], hidden * lengths[1]]) * 8.0 * dimension
        rows = {
            row: self._arguments[0] + start for row, start in zip(self._rows, starts.tolist(), strict=True)
        }
        program.assign(rows | dict.fromkeys(self._constants, 1.0) | {self._found[dimension]: 0.0})
        outer = [Table(self._rows[0], n * dimension * lengths[0]) for n in range(OUTPUTS)]
        inner = [Table(self._rows[1], n * dimension * lengths[1]) for n in range(hidden)]
        regression = Table(self._rows[2])
        mean, spread, factor = regression[0], regression[1], regression.after(2)
        for n in program.counting(0, dimension):
            program.assign(
                dict(zip(self._sums, [each[0] for each in (*outer, *inner)] + [mean], strict=True))
            )
            for earlier in program.counting(0, n):
                features = list(enumerate([self._whitened, *self._units]))
                terms = [
                    folded(
                        "add", (row.after(1 + k * dimension)[earlier] * each[earlier] for k, each in features)
                    )
                    for row in outer
                ]
                terms += [row.after(1)[earlier] * self._inputs[earlier] for row in inner]
                terms.append(factor[earlier] * self._whitened[earlier])
                program.assign({total: total + term for total, term in zip(self._sums, terms, strict=True)})
            expected, per_width = self._sums[-1], 1.0 / factor[n]
            plateau = _Plateau(self._sums[:OUTPUTS], -expected * per_width, (1.0 - expected) * per_width)
            program.assign(step(n, plateau, factor[n]))
            program.assign({self._inputs[n]: (expected + factor[n] * self._whitened[n] - mean) / spread})
            values = {row: row + 8.0 * length for row, length in zip(self._rows, lengths, strict=True)}
            for k, row in enumerate(inner):
                unit = self._sums[OUTPUTS + k] + row.after(1)[n] * self._inputs[n]
                values[self._units[k][n]], values[self._slopes[k][n]] = _softened(unit)
            program.assign(dict(reversed(values.items())))  # the rows move on last

    def _drawn(self, n: Index, plateau: _Plateau, width: Value) -> dict[Node, Value]:
        place, log = plateau.place(self._given[n])
        return self._step(n, place, clipped(self._sums[-1] + width * place, 0.0, 1.0), log)

    def _measured(self, n: Index, plateau: _Plateau, width: Value) -> dict[Node, Value]:
        place = (self._given[n] - self._sums[-1]) / width
        slopes = zip((each[n] for each in self._by_outputs), plateau.gradient(place), strict=True)
        return self._step(n, place, *plateau.quantile(place)) | dict(slopes)

    def _step(self, n: Index, place: Value, answer: Value, log: Value) -> dict[Node, Value]:
        total = self._found[self._dimension]
        return {self._whitened[n]: place, self._found[n]: answer, total: total + log}


plateaus = lru_cache(8)(Plateaus)


def _limited(slope: Value, may_fall: Value, may_rise: Value) -> Value:
    return slope * select(less(0.0, slope), may_rise, may_fall)


def _softened(unit: Value) -> tuple[Value, Value]:
    """A smooth hinge and its slope. On log scales, a sum of two rates has this shape."""
    root = apply("sqrt", unit * unit + 0.25)
    hinge = 0.5 * (unit + root)
    return hinge - 0.5, hinge / root
