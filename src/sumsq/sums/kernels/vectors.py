"""Explicit SIMD for Numba: a vector of float64 lanes, its operations, and the register tile.

The lane count is part of the vector's type. Code asks for it by passing a tuple of that length, so one source
compiles, and is cached, for AVX-512 (8), AVX2 (4) and NEON (2).

An intrinsic returns its signature and a function that emits its LLVM code, whose arguments c, b, s and a are
Numba's context, the IR builder, the signature and the intrinsic's own arguments.
"""

import math
import operator
import platform
import struct
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from sumsq.native.compiler import array_fields
from sumsq.sums.layout import STEPS

ANCHOR = 1.5 * 2.0**52  # within 2^51 of this, a float64 is whole and its bits count like an integer's
ANCHOR_BITS = struct.unpack("q", struct.pack("d", ANCHOR))[0]
F64, I64, I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)


class SimdVector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(SimdVector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: SimdVector) -> None:
        super().__init__(manager, vector, ir.VectorType(F64, vector.lanes))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name` on float64 vectors."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    full = f"llvm.{name}.v{args[0].type.count}{'f64' if args[0].type.element == F64 else 'i64'}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full), args)


def element(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit the address of array[index]."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def read(builder: Any, pointer: Any, lanes: int) -> Any:
    """Emit the load of a vector from an address that need not be aligned."""
    return builder.load(builder.bitcast(pointer, ir.VectorType(F64, lanes).as_pointer()), align=1)


def pack(builder: Any, values: Sequence[Any]) -> Any:
    """Emit a vector of some values."""
    vector = ir.Constant(ir.VectorType(F64, len(values)), ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, I32(lane))
    return vector


@intrinsic
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with one value in every lane."""
    return SimdVector(len(lanes))(types.float64, lanes), lambda c, b, s, a: pack(b, [a[0]] * len(lanes))


@intrinsic
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The vector at array[index:]."""
    signature = SimdVector(len(lanes))(array, types.intp, lanes)
    return signature, lambda c, b, s, a: read(b, element(c, b, array, *a[:2]), len(lanes))


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Put a vector at array[index:]."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        b.store(a[2], b.bitcast(element(c, b, array, *a[:2]), a[2].type.as_pointer()), align=8)
        return c.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@intrinsic
def locate(_: Any, array: Any) -> Any:
    """The address and the stride of the values of a column, from the `id` of its array."""
    pair = types.UniTuple(types.intp, 2)

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        data, _, strides = array_fields(b, a[0])
        return c.make_tuple(b, pair, [data, b.load(b.inttoptr(strides, I64.as_pointer()))])

    return pair(types.intp), emit


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2^exponent, which must be a normal number."""
    return types.float64(types.intp), lambda c, b, s, a: b.bitcast(
        b.shl(b.add(a[0], I64(1023)), I64(52)), F64
    )


@intrinsic
def exponent_of(_: Any, size: Any) -> Any:
    """As `frexp` gives it for a positive normal number; −1022 for one below them, and 1025 for infinity."""
    return types.intp(types.float64), lambda c, b, s, a: b.sub(
        b.lshr(b.bitcast(a[0], I64), I64(52)), I64(1022)
    )


@intrinsic
def peek(_: Any, address: Any) -> Any:
    """The float64 at an address."""
    return types.float64(types.intp), lambda c, b, s, a: b.load(b.inttoptr(a[0], F64.as_pointer()), align=1)


@intrinsic
def fetch(_: Any, address: Any, stride: Any, lanes: Any) -> Any:
    """A vector of the values that lie `stride` bytes apart from an address."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        places = [b.add(a[0], b.mul(a[1], I64(lane))) for lane in range(len(lanes))]
        return pack(b, [b.load(b.inttoptr(place, F64.as_pointer()), align=1) for place in places])

    return SimdVector(len(lanes))(types.intp, types.intp, lanes), emit


def emit_prefetch(builder: Any, pointer: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(hint, [pointer, I32(0), I32(2), I32(1)])


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring an address into the second-level cache. Any address will do: it cannot fault."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        emit_prefetch(b, b.inttoptr(a[0], cgutils.voidptr_t))
        return c.get_dummy_value()

    return types.none(types.intp), emit


def lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, from a function of the IR builder and the two."""

    def operation(_: Any, x: Any, y: Any) -> Any:
        return x(x, y), lambda c, b, s, a: emit(b, *a)

    return intrinsic(operation)


def across(name: str) -> Any:
    """A reduction of a vector's lanes to one float64."""

    def operation(_: Any, x: Any) -> Any:
        return types.float64(x), lambda c, b, s, a: call(b, f"vector.reduce.{name}", F64, *a)

    return intrinsic(operation)


def give_operator(symbol: Any, operation: Any) -> None:
    """Let an operator such as + work on vectors."""

    @overload(symbol)
    def for_vectors(x, y):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda x, y: operation(x, y)) if isinstance(x, SimdVector) else None


def as_integers(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(I64, vector.type.count))


give_operator(operator.add, lanewise(lambda b, x, y: b.fadd(x, y)))
give_operator(operator.mul, lanewise(lambda b, x, y: b.fmul(x, y)))
give_operator(
    operator.or_, lanewise(lambda b, x, y: b.bitcast(b.or_(as_integers(b, x), as_integers(b, y)), x.type))
)
give_operator(operator.sub, lanewise(lambda b, x, y: b.fsub(x, y)))
give_operator(operator.truediv, lanewise(lambda b, x, y: b.fdiv(x, y)))
smaller = lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
larger = lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
least, greatest = across("fmin"), across("fmax")


@intrinsic
def muladd(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z. Every use is exact, so it is all one whether the CPU fuses the two."""
    return x(x, y, z), lambda c, b, s, a: call(b, "fmuladd", a[0].type, *a)


@intrinsic
def fused(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z with one rounding, on any CPU."""
    return x(x, y, z), lambda c, b, s, a: call(b, "fma", a[0].type, *a)


@intrinsic
def negated(_: Any, x: Any) -> Any:
    return x(x), lambda c, b, s, a: b.fneg(a[0])


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return x(x), lambda c, b, s, a: call(b, "fabs", a[0].type, *a)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return x(x), lambda c, b, s, a: call(b, "sqrt", a[0].type, *a)


@intrinsic
def like(_: Any, x: Any, value: Any) -> Any:
    """A value in as many lanes as x has."""
    return x(x, types.float64), lambda c, b, s, a: pack(b, [a[1]] * x.lanes)


@intrinsic
def provided(_: Any, value: Any, x: Any, y: Any) -> Any:
    """The value in the lanes where x < y, and NaN in the others."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        return b.select(b.fcmp_ordered("<", a[1], a[2]), a[0], pack(b, [F64(math.nan)] * x.lanes))

    return value(value, x, y), emit


@intrinsic
def summed(_: Any, x: Any) -> Any:
    """The total of the lanes, in any order: for sums that are exact."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        values = [b.extract_element(a[0], I32(lane)) for lane in range(x.lanes)]
        while half := len(values) // 2:
            values = list(map(b.fadd, values[:half], values[half:]))
        return values[0]

    return types.float64(x), emit


@intrinsic
def rint(_: Any, x: Any) -> Any:
    return x(x), lambda c, b, s, a: call(b, "rint", a[0].type, *a)


@intrinsic
def nonzero(_: Any, x: Any) -> Any:
    """Whether any lane has a bit set, other than its sign."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        bits = call(b, "vector.reduce.or", I64, as_integers(b, a[0]))
        return b.icmp_unsigned("!=", b.shl(bits, I64(1)), I64(0))

    return types.boolean(x), emit


@intrinsic
def add_to_checksum(_: Any, total: Any, values: Any, powers: Any, index: Any) -> Any:
    """total + words(values)·powers[index:], as in `sums.words`. The lanes of a total hold integers' bits."""

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        bits = as_integers(b, b.fadd(a[1], ir.Constant(a[1].type, [0.0] * values.lanes)))
        words = b.xor(bits, b.lshr(bits, ir.Constant(bits.type, [32] * values.lanes)))
        weights = as_integers(b, read(b, element(c, b, powers, *a[2:]), values.lanes))
        return b.bitcast(b.add(as_integers(b, a[0]), b.mul(words, weights)), a[0].type)

    return total(total, values, powers, types.intp), emit


@intrinsic
def checksum_from_lanes(_: Any, total: Any) -> Any:
    """The sum of the lanes that `add_to_checksum` has made, modulo 2^64."""
    return types.int64(total), lambda c, b, s, a: call(b, "vector.reduce.add", I64, as_integers(b, a[0]))


@intrinsic
def tile_width(_: Any, lanes: Any) -> Any:
    """With 16 registers: 12 accumulators, 3 right columns and a left one. With 32 there is room for more."""
    roomy = len(lanes) == 8 or platform.machine().lower() in {"arm64", "aarch64"}
    width = types.UniTuple(types.int64, 4 if roomy else 3)
    return width(lanes), lambda c, b, s, a: c.get_constant_null(width)


def lane_totals(builder: Any, vectors: Sequence[Any]) -> Any:
    """One vector of the totals of each of four, by adding halves."""

    def pick(x: Any, y: Any, places: Sequence[int]) -> Any:
        return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(places)), list(places)))

    def fold(x: Any, y: Any, group: int) -> Any:
        """Add neighbouring groups of lanes, and take the sums from x and from y in turn."""
        starts = range(0, x.type.count, 2 * group)
        places = [side + start + i for start in starts for side in (0, x.type.count) for i in range(group)]
        return builder.add(pick(x, y, places), pick(x, y, [place + group for place in places]))

    first, second = fold(vectors[0], vectors[1], 1), fold(vectors[2], vectors[3], 1)
    if first.type.count == 2:
        return pick(first, second, range(4))
    both = fold(first, second, 2)
    return (
        both
        if both.type.count == 4
        else builder.add(pick(both, both, range(4)), pick(both, both, range(4, 8)))
    )


@intrinsic
def tile(
    _: Any, memory: Any, left: Any, right: Any, runs: Any, dots: Any, at: Any, pitch: Any, lanes: Any
) -> Any:
    """dots[at + j·pitch + i] += the dot product of the rows of `memory` at left[i] and right[j], for i < 4.

    With no `right`, it is the upper triangle of `left` with itself. The loops over the tile run now, in
    Python, so each accumulator becomes a register. One starts at ANCHOR, and after each of the `runs` its
    bits count as an integer: no conversion is needed. The anchors are taken off at the end, modulo 2^64.
    """
    count, columns = len(lanes), len(right) or len(left)
    pairs = [(i, j) for i in range(len(left)) for j in range(0 if len(right) else i, columns)]
    # Six accumulators would wait for their own results, so such a tile takes both halves of a block at once.
    rounds = [[0, 1]] if len(pairs) <= 6 else [[run] for run in range(len(runs))]
    steps = STEPS // sum(map(len, rounds))

    def emit(c: Any, b: Any, s: Any, a: Any) -> Any:
        xs, ys = ([element(c, b, memory, a[0], i) for i in cgutils.unpack_tuple(b, side)] for side in a[1:3])
        anchor = ir.Constant(ir.VectorType(F64, count), [ANCHOR] * count)
        anchors = ir.Constant(ir.VectorType(I64, 4), [count * ANCHOR_BITS % 2**64] * 4)
        for together in rounds:
            sums = {run: {pair: cgutils.alloca_once_value(b, anchor) for pair in pairs} for run in together}
            with cgutils.for_range(b, I64(steps)) as step:
                for run, accumulators in sums.items():
                    row = b.mul(b.add(step.index, I64(run * steps)), I64(count))
                    y = [read(b, b.gep(start, [row]), count) for start in ys or xs]
                    for (i, j), accumulator in accumulators.items():
                        x = read(b, b.gep(xs[i], [row]), count)
                        b.store(call(b, "fmuladd", anchor.type, x, y[j], b.load(accumulator)), accumulator)
            for accumulators, j in product(sums.values(), range(columns)):
                four = [
                    as_integers(b, b.load(accumulators[i, j]) if (i, j) in accumulators else anchor)
                    for i in range(4)
                ]
                start = element(c, b, dots, a[4], b.add(a[5], b.mul(a[6], I64(j))))
                emit_prefetch(b, b.bitcast(b.gep(start, [I64(12)]), cgutils.voidptr_t))  # for a later strip
                place = b.bitcast(start, anchors.type.as_pointer())
                b.store(b.add(b.load(place, align=8), b.sub(lane_totals(b, four), anchors)), place, align=8)
        return c.get_dummy_value()

    return types.none(memory, left, right, runs, dots, types.intp, types.intp, lanes), emit
