"""Programs on vectors of doubles, traced from Python. This is the only module that knows LLVM.

Every value is a vector with one number for each lane, and lives in one workspace. Addresses and counts are
doubles too, which hold them exactly. No text of a model gets here: its names have become slots.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from viaspace.equations import TRUTHS, Node, Value, ordered, symbol
from viaspace_plugins.machine_code.elementary import written_out

Index = int | str
"""A position in an array: a number, or the register of a loop's counter."""
CPU_VARIABLE = "VIASPACE_CPU"
LONGEST_BLOCK = 400  # instructions; the time to compile a block grows with the square of its length
UNROLLED = 6  # the longest loop that is written out

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_ON_BITS = {"bits+": "add", "bits-": "sub", "bits&": "and", "bits|": "or", "bits^": "xor"}
_SHIFTS = {"bits<<": "shl", "bits>>": "lshr"}


@dataclass(frozen=True)
class Array:
    """Consecutive slots of the workspace."""

    start: int
    size: int

    def __getitem__(self, index: Index) -> Node:
        return symbol(("slot", self.start, index) if isinstance(index, str) else ("slot", self.start + index))

    def __iter__(self) -> Iterator[Node]:
        return (self[index] for index in range(self.size))

    def __len__(self) -> int:
        return self.size


@dataclass(frozen=True)
class Table:
    """Consecutive doubles outside the workspace, the same for every lane. They can only be read."""

    address: Node
    start: int = 0

    def __getitem__(self, index: Index) -> Node:
        return symbol(("table", self.address, self.start, index))

    def after(self, count: int) -> Table:
        return Table(self.address, self.start + count)


class Workspace:
    """Hands out slots."""

    def __init__(self, size: int = 0) -> None:
        self.size = size

    def array(self, size: int) -> Array:
        self.size += size
        return Array(self.size - size, size)

    def slots(self, count: int) -> list[Node]:
        return list(self.array(count))


def position(slot: Node) -> int:
    return slot.name[1]


def any_lane(mask: Value) -> Node:
    """Whether it holds in any lane, in every lane."""
    return Node("any", (mask,))


def first_lane(value: Value) -> Node:
    return Node("first", (value,))


def count_before(mask: Value) -> Node:
    """In how many of the lanes before each it holds."""
    return Node("before", (mask,))


def count_all(mask: Value) -> Node:
    return Node("count", (mask,))


@cache
def native_lanes() -> int:
    """How many doubles the processor's vectors hold."""
    cpu, features = _target()
    return 8 if "+avx512f" in features else 4 if "+avx," in f"{features}," or cpu != _host()[0] else 2


class Program:
    """Functions of the workspace, with `lanes` numbers in each slot."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._vector, self._mask, self._bits = (f"<{lanes} x {kind}>" for kind in ("double", "i1", "i64"))
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._block, self._block_start = "", 0
        self._tables: list[np.ndarray] = []

    @contextmanager
    def function(self, name: str) -> Iterator[None]:
        self._lines.append(f"define void @{name}(ptr noalias %work) noinline nounwind {{")
        self._begin(self._label())
        yield
        self._lines.append("ret void }")

    def call(self, function: str | Node) -> None:
        """By its name, or by its address in another program."""
        target = f"@{function}" if isinstance(function, str) else self._pointer(function)
        self._lines.append(f"call void {target}(ptr %work)")

    def assign(self, values: Mapping[Node, Value], exactly: bool = False) -> None:
        """Give slots new values, all worked out from the old ones.

        With `exactly`, functions such as exp come from the C library, which serves one lane at a time.
        """
        values = {slot: value for slot, value in values.items() if value is not slot}
        formulas = list(values.values()) if exactly else written_out(list(values.values()))
        nodes, known = ordered(formulas), dict[Any, str]()
        order, read = {node: index for index, node in enumerate(nodes)}, 0
        for slot, formula in zip(values, formulas, strict=True):
            for node in nodes[read : (end := order.get(formula, -1) + 1)]:  # type: ignore[arg-type]
                if node.op != "symbol":
                    known[node] = self._operation(node, known)
            read = max(read, end)
            result = self._number(formula, known)
            if slot in order:
                self._number(slot, known)
            self._lines.append(f"store {self._vector} {result}, ptr {self._address(slot)}")
            if len(self._lines) - self._block_start > LONGEST_BLOCK:
                self._break_block()
                known = {key: each for key, each in known.items() if key in values or not _is_slot(key)}

    @contextmanager
    def when(self, mask: Value) -> Iterator[None]:
        """Run the body if `mask` holds in any lane."""
        body, after = self._label(), self._label()
        self._branch(self._anywhere(mask), body, after)
        yield
        self._jump(after)

    @contextmanager
    def repeat(self, mask: Value) -> Iterator[None]:
        """Run the body while `mask` holds in any lane."""
        test, body, after = self._label(), self._label(), self._label()
        self._jump(test)
        self._branch(self._anywhere(mask), body, after)
        yield
        self._lines.append(f"br label %{test}")
        self._begin(after)

    def each(self, count: int) -> Iterator[Index]:
        """The positions up to `count`, in a loop of the program unless they are few."""
        return iter(range(count)) if count <= UNROLLED else self.counting(0, count)

    def counting(self, first: Index, end: Index) -> Iterator[str]:
        """A loop of the program, whose ends may be the counters of others."""
        before, body, last, after = self._block, *(self._label() for _ in range(3))
        self._branch(self._emit(f"icmp slt i64 {first}, {end}"), body, after)
        yield (index := self._emit(f"phi i64 [{first}, %{before}], [%{last}.next, %{last}]"))
        self._jump(last)
        self._lines.append(f"%{last}.next = add nuw nsw i64 {index}, 1")
        self._branch(self._emit(f"icmp slt i64 %{last}.next, {end}"), body, after, after)

    def rows(self, table: np.ndarray, first: Index = 0, end: Index | None = None) -> Iterator[list[str]]:
        """A loop of the program over rows of positions."""
        self._tables.append(table := np.ascontiguousarray(table, np.int32))
        for index in self.counting(first, len(table) if end is None else end):
            base = f"ptr inttoptr (i64 {table.ctypes.data} to ptr)"
            row = f"getelementptr [{table.shape[1]} x i32], {base}, i64 {index}, i64"
            cells = [self._emit(f"load i32, ptr {self._emit(f'{row} {n}')}") for n in range(table.shape[1])]
            yield [self._emit(f"zext i32 {cell} to i64") for cell in cells]

    def fill(self, slots: Array | Node, address: Node, mask: Value) -> None:
        """In each lane of `mask`, read the slots from consecutive doubles at that lane's address."""
        self._copy(slots, address, mask, True)

    def spill(self, slots: Array | Node, address: Node, mask: Value) -> None:
        """The reverse of `fill`."""
        self._copy(slots, address, mask, False)

    def compiled(self) -> Compiled:
        cpu, features = _target()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=cpu, features=features, opt=1, jit=True
        )
        module = llvm.parse_assembly("\n".join(self._lines), context := llvm.create_context())
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return Compiled(engine, (context, self._tables), self.lanes)

    def _copy(self, slots: Array | Node, address: Node, mask: Value, is_fill: bool) -> None:
        slots = slots if isinstance(slots, Array) else Array(position(slots), 1)
        flags = f"i{self.lanes}"
        first = self._emit(f"bitcast {self._mask} {self._truth(mask, self._evaluated(mask))} to {flags}")
        before, test, body, end, after = self._block, *(self._label() for _ in range(4))
        self._jump(test)
        left = self._emit(f"phi {flags} [{first}, %{before}], [%{end}.left, %{end}]")
        self._branch(self._emit(f"icmp ne {flags} {left}, 0"), body, after)
        lowest = self._emit(f"call {flags} @llvm.cttz.{flags}({flags} {left}, i1 true)")
        lane = self._emit(f"zext {flags} {lowest} to i64")
        column = self._emit(f"getelementptr double, ptr %work, i64 {lane}")
        memory = self._pointer(address, column)
        for index in self.each(len(slots)):
            inner = self._address(slots[index], column)
            outer = self._emit(f"getelementptr double, ptr {memory}, i64 {index}")
            source, target = (outer, inner) if is_fill else (inner, outer)
            self._lines.append(f"store double {self._emit(f'load double, ptr {source}')}, ptr {target}")
        self._jump(end)
        self._lines.append(f"%{end}.left = and {flags} {left}, {self._emit(f'sub {flags} {left}, 1')}")
        self._lines.append(f"br label %{test}")
        self._begin(after)

    def _operation(self, node: Node, known: dict[Any, str]) -> str:
        op, vector, mask, bits = node.op, self._vector, self._mask, self._bits
        if op in ("and", "or", "not"):
            a, b = (self._truth(each, known) for each in (*node.args, 1.0)[:2])
            return self._emit(f"{'xor' if op == 'not' else op} {mask} {a}, {b}")
        if op == "select":
            a, b = (self._number(each, known) for each in node.args[1:])
            return self._emit(f"select {mask} {self._truth(node.args[0], known)}, {vector} {a}, {vector} {b}")
        if op in ("any", "before", "count"):
            return self._counted(op, self._truth(node.args[0], known))
        a, b = self._number(node.args[0], known), self._number(node.args[-1], known)
        if op in _ARITHMETIC:
            return self._emit(f"{_ARITHMETIC[op]} contract {vector} {a}, {b}")
        if op in _COMPARISONS:
            return self._emit(f"fcmp {_COMPARISONS[op]} {vector} {a}, {b}")
        if op in ("min", "max"):  # NaN in the first stays
            beyond = self._emit(f"fcmp {'olt' if op == 'min' else 'ogt'} {vector} {b}, {a}")
            return self._emit(f"select {mask} {beyond}, {vector} {b}, {vector} {a}")
        if op in _ON_BITS or op in _SHIFTS:
            a, b = (self._emit(f"bitcast {vector} {each} to {bits}") for each in (a, b))
            b = f"splat (i64 {node.args[1]:.0f})" if op in _SHIFTS else b
            result = self._emit(f"{(_ON_BITS | _SHIFTS)[op]} {bits} {a}, {b}")
            return self._emit(f"bitcast {bits} {result} to {vector}")
        if op == "neg":
            return self._emit(f"fneg contract {vector} {a}")
        if op == "first":
            return self._spread(a, vector)
        arguments = ", ".join(f"{vector} {each}" for each in (a, b)[: len(node.args)])
        return self._emit(
            f"call {vector} @llvm.{'fabs' if op == 'abs' else op}.v{self.lanes}f64({arguments})"
        )

    def _counted(self, op: str, mask: str) -> str:
        lanes, words = self.lanes, f"<{self.lanes} x i32>"
        flags = self._emit(f"zext i{lanes} {self._emit(f'bitcast {self._mask} {mask} to i{lanes}')} to i32")
        flags = self._spread(self._emit(f"insertelement {words} poison, i32 {flags}, i64 0"), words)
        if op == "any":
            return self._emit(f"icmp ne {words} {flags}, zeroinitializer")
        kept = ", ".join(f"i32 {2 ** (lane if op == 'before' else lanes) - 1}" for lane in range(lanes))
        counted = self._emit(f"and {words} {flags}, <{kept}>")
        counts = self._emit(f"call {words} @llvm.ctpop.v{lanes}i32({words} {counted})")
        return self._emit(f"sitofp {words} {counts} to {self._vector}")

    def _spread(self, value: str, kind: str) -> str:
        return self._emit(
            f"shufflevector {kind} {value}, {kind} poison, <{self.lanes} x i32> zeroinitializer"
        )

    def _number(self, value: Value, known: dict[Any, str]) -> str:
        if not isinstance(value, Node):
            return f"splat (double 0x{struct.pack('>d', value).hex()})"
        if value not in known:
            known[value] = self._loaded(value)
        if value.op not in TRUTHS and value.op != "any":
            return known[value]
        one, zero = (f"{self._vector} {self._number(each, known)}" for each in (1.0, 0.0))
        return self._emit(f"select {self._mask} {known[value]}, {one}, {zero}")

    def _loaded(self, leaf: Node) -> str:
        if leaf.name[0] == "slot":
            return self._emit(f"load {self._vector}, ptr {self._address(leaf)}")
        _, address, start, index = leaf.name
        first = self._emit(f"getelementptr double, ptr {self._pointer(address)}, i64 {start}")
        number = self._emit(
            f"load double, ptr {self._emit(f'getelementptr double, ptr {first}, i64 {index}')}"
        )
        alone = self._emit(f"insertelement {self._vector} poison, double {number}, i64 0")
        return self._spread(alone, self._vector)

    def _truth(self, value: Value, known: dict[Any, str]) -> str:
        if isinstance(value, Node) and (value.op in TRUTHS or value.op == "any"):
            return known[value]
        return self._emit(f"fcmp une {self._vector} {self._number(value, known)}, zeroinitializer")

    def _evaluated(self, value: Value) -> dict[Any, str]:
        known: dict[Any, str] = {}
        for node in ordered([value]):
            if node.op != "symbol":
                known[node] = self._operation(node, known)
        return known

    def _anywhere(self, mask: Value) -> str:
        truth = self._truth(mask, self._evaluated(mask))
        return self._emit(f"call i1 @llvm.vector.reduce.or.v{self.lanes}i1({self._mask} {truth})")

    def _address(self, slot: Node, base: str = "%work") -> str:
        kind, *offsets = slot.name
        assert kind == "slot", slot
        for offset in offsets:
            base = self._emit(f"getelementptr inbounds {self._vector}, ptr {base}, i64 {offset}")
        return base

    def _pointer(self, slot: Node, column: str = "%work") -> str:
        number = self._emit(f"load double, ptr {self._address(slot, column)}")
        return self._emit(f"inttoptr i64 {self._emit(f'fptosi double {number} to i64')} to ptr")

    def _break_block(self) -> None:
        """LLVM would join two blocks again that a plain jump links."""
        self._lines.append('call void asm sideeffect "", "~{memory}"()')
        following = self._label()
        self._lines.append(f'callbr void asm sideeffect "", ""() to label %{following} []')
        self._begin(following)

    def _emit(self, instruction: str) -> str:
        register = f"%v{next(self._numbers)}"
        self._lines.append(f"{register} = {instruction}")
        return register

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block, self._block_start = label, len(self._lines)

    def _jump(self, label: str) -> None:
        self._lines.append(f"br label %{label}")
        self._begin(label)

    def _branch(self, condition: str, then: str, otherwise: str, following: str | None = None) -> None:
        self._lines.append(f"br i1 {condition}, label %{then}, label %{otherwise}")
        self._begin(following or then)


class Compiled:
    """Machine code. It stays valid for as long as this object lives."""

    def __init__(self, engine: Any, needs: Sequence[object], lanes: int) -> None:
        self._engine, self._needs, self._lanes = engine, needs, lanes

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)

    def function(self, name: str) -> Callable[[int], None]:
        """It takes the address of a workspace that is aligned to its vectors."""
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.address(name))

    def run(self, function: Callable[[int], None], slots: int, values: Mapping[Node, float]) -> None:
        """Call a function on a new workspace, which holds these values in every lane and otherwise 0."""
        lanes = self._lanes
        memory = np.zeros((slots + 1) * lanes)
        skipped = -(address := memory.ctypes.data) % (8 * lanes) // 8
        work = memory[skipped : skipped + slots * lanes].reshape(-1, lanes)
        work[[position(slot) for slot in values]] = np.array([*values.values()], float)[:, None]
        function(address + 8 * skipped)


def _is_slot(node: Node) -> bool:
    return node.op == "symbol"


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> tuple[str, str]:
    """The host, unless the environment names a lesser processor of its family, such as haswell."""
    host = _host()
    return (cpu, "") if (cpu := os.environ.get(CPU_VARIABLE)) else host
