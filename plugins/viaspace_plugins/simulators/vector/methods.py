"""One trial step, explicit or stiff. Each method is of order 5, and gives a polynomial of degree 4."""

from collections.abc import Sequence

from viaspace.equations import Node, Value, apply, less, select
from viaspace_plugins.machine_code.program import Array, Index, Program
from viaspace_plugins.simulators.vector.layout import Layout
from viaspace_plugins.simulators.vector.sparse import SparseLU

# Dormand and Prince 1980, with the continuous extension of Shampine 1986.
EXPLICIT_TIMES = (0.0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0)
EXPLICIT_STAGES = (
    (),
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
EXPLICIT_ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
EXPLICIT_DENSE = (
    -12715105075 / 11282082432, 0.0, 87487479700 / 32700410799, -10690763975 / 1880347072,
    701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
)  # fmt: skip

# Rodas5P (Steinebach 2023), a Rosenbrock method that is L-stable and stiffly accurate.
GAMMA = 0.21193756319429014
STIFF_TIMES = (0.0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716, 0.4288403609558664, 1, 1, 1)
STIFF_DRIFTS = (
    GAMMA,
    -0.42387512638858027,
    -0.3384627126235924,
    1.8046452872882734,
    2.325825639765069,
    0,
    0,
    0,
)
STIFF_STAGES = (  # each later stage adds the one before it
    (),
    (3.0,),
    (2.849394379747939, 0.45842242204463923),
    (-6.954028509809101, 2.489845061869568, -10.358996098473584),
    (2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641),
    (-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946),
)
STIFF_COUPLINGS = (
    (),
    (-14.155112264123755,),
    (-17.97296035885952, -2.859693295451294),
    (147.12150275711716, -1.41221402718213, 71.68940251302358),
    (165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306),
    (24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125, -0.6610691825249471),
    (30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783, -19.097331116725623,
     -28.087943162872662),
    (37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047, -40.06618937091002,
     -54.66780262877968, -9.48861652309627),
)  # fmt: skip
STIFF_DENSE = (
    (25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204, 0.524948541321073,
     1.1241088310450404, 0.4272876194431874, -0.17202221070155493),
    (-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796, 20.176138334709044,
     15.98066361424651, -6.789040303419874, -6.710236069923372),
    (11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643, -52.072871366152654,
     -59.78993625266729, -0.15582684282751913, 4.883087185713722),
)  # fmt: skip
# A stiff state that follows a slow input is right at the end of any step, however wrong the polynomial is in
# between. The polynomial's error is about this share of its last term.
BETWEEN = 0.003


class Methods:
    """Adds the functions `rates`, `explicit` and `stiff` to a program.

    A step of `length` from `time` leaves its `result`, also in `point`, and in `error` the mean square of its
    errors over their tolerances. An explicit one needs the rates at its start in `first`, leaves those at its
    end in `rates`, and puts in `eigenvalue` the square of its length times that of the fastest moving mode.
    """

    def __init__(self, layout: Layout, program: Program) -> None:
        self._layout, self._program, self._count = layout, program, len(layout.state)
        space = layout.space
        self._stages = [space.array(self._count) for _ in STIFF_TIMES]
        self.first, self.rates, self._other = (
            self._stages[0],
            space.array(self._count),
            space.array(self._count),
        )
        self.result = space.array(self._count)
        self.error, self.eigenvalue, self._spread, self._per_length = space.slots(4)
        with program.function("rates"):
            program.assign(dict(zip(self.rates, layout.rates, strict=True)))
        with program.function("explicit"):
            self._explicit()
        self._stiff_functions()

    def tolerance(self, index: Index, other: Value = 0.0) -> Value:
        layout = self._layout
        size = apply("max", abs(layout.state[index]), abs(other))
        factor = layout.factors[index] if len(layout.factors) else 1.0
        return layout.relative * size + layout.absolute * layout.scale(index) * factor

    def _explicit(self) -> None:
        layout, program, h = self._layout, self._program, self._layout.length
        stages = [*self._stages[:6], self.rates]
        for stage in range(1, 7):
            program.assign({layout.now: self._time(EXPLICIT_TIMES[stage])})
            for i in program.each(self._count):
                latest = [*stages[: stage - 1], self.rates if stage > 1 else self.first]
                values = {layout.point[i]: layout.state[i] + h * _combined(EXPLICIT_STAGES[stage], latest, i)}
                values[stages[stage - 1][i]] = latest[-1][i]
                program.assign(values | ({self._other[i]: layout.point[i]} if stage == 6 else {}))
            program.call("rates")
        program.assign(dict.fromkeys((self.error, self.eigenvalue, self._spread), 0.0))
        for i in program.each(self._count):
            weight = 1.0 / self.tolerance(i, layout.point[i])
            change = layout.point[i] - layout.state[i]
            lead = h * self.first[i] - change
            quartic = h * _combined(EXPLICIT_DENSE, stages, i)
            terms = (change, lead, change - h * self.rates[i] - lead + quartic, -quartic)
            squares = {
                self.error: h * _combined(EXPLICIT_ERROR, stages, i),
                self.eigenvalue: h * (self.rates[i] - stages[5][i]),
                self._spread: layout.point[i] - self._other[i],
            }
            values = {array[i]: term for array, term in zip(layout.polynomial, terms, strict=True)}
            values[self.result[i]] = layout.point[i]
            program.assign(values | {total: total + _square(x * weight) for total, x in squares.items()})
        eigenvalue = select(less(0.0, self._spread), self.eigenvalue / self._spread, 0.0)
        program.assign({self.error: self.error * (1 / max(self._count, 1)), self.eigenvalue: eigenvalue})

    def _stiff_functions(self) -> None:
        layout, program, count = self._layout, self._program, self._count
        entries = {entry: slope for entry, slope in layout.slopes.items() if entry[1] >= 0}
        solver = SparseLU(count, entries)
        matrix, drift = layout.space.array(len(solver.places)), None
        with program.function("factorise"):
            if len(entries) < len(layout.slopes):
                drift = layout.space.array(count)
                drifts = [layout.slopes.get((i, -1), 0.0) * layout.length for i in range(count)]
                firsts = [GAMMA * each for each in drifts]
                program.assign(dict(zip([*drift, *self._other], drifts + firsts, strict=True)))
            shift = self._per_length * (1 / GAMMA)
            solver.factorise(
                program, matrix, entries | {(i, i): entries.get((i, i), 0.0) - shift for i in range(count)}
            )
        with program.function("solve"):
            solver.solve(
                program, matrix, self.rates, [a + b for a, b in zip(self.rates, self._other, strict=True)]
            )
        with program.function("stiff"):
            self._stiff(drift)

    def _stiff(self, drift: Array | None) -> None:
        layout, program = self._layout, self._program
        program.assign({self._per_length: 1.0 / layout.length, layout.now: layout.time})
        for i in program.each(self._count):
            program.assign({layout.point[i]: layout.state[i], self._other[i]: 0.0})
        program.call("factorise")
        program.call("rates")
        program.call("solve")
        for stage in range(1, len(STIFF_TIMES)):
            program.assign({layout.now: self._time(STIFF_TIMES[stage])})
            latest = [*self._stages[: stage - 1], self.rates]
            for i in program.each(self._count):
                if stage < len(STIFF_STAGES):
                    point = _combined(STIFF_STAGES[stage], latest, i, layout.state[i])
                else:
                    point = layout.point[i] + self.rates[i]
                drifted = STIFF_DRIFTS[stage] * drift[i] if drift else 0.0
                other = self._per_length * _combined(STIFF_COUPLINGS[stage], latest, i) + drifted
                program.assign(
                    {layout.point[i]: point, self._other[i]: other}
                    | {self._stages[stage - 1][i]: self.rates[i]}
                )
            program.call("rates")
            program.call("solve")
        stages = [*self._stages[:-1], self.rates]
        program.assign({self.error: 0.0})
        for i in program.each(self._count):
            result = layout.point[i] + self.rates[i]
            terms = (result - layout.state[i], *(_combined(row, stages, i) for row in STIFF_DENSE))
            error = apply("max", abs(self.rates[i]), BETWEEN * abs(terms[3])) / self.tolerance(i, result)
            values = {array[i]: term for array, term in zip(layout.polynomial, terms, strict=True)}
            program.assign(
                values
                | {layout.point[i]: result, self.result[i]: result, self.error: self.error + _square(error)}
            )
        program.assign({self.error: self.error * (1 / max(self._count, 1))})

    def _time(self, share: float) -> Value:
        return self._layout.end if share == 1 else self._layout.time + share * self._layout.length


def _combined(weights: Sequence[float], stages: Sequence[Array], index: Index, start: Value = 0.0) -> Value:
    return sum((weight * stage[index] for weight, stage in zip(weights, stages, strict=True)), start)


def _square(value: Value) -> Node:
    return value * value  # type: ignore[return-value]
