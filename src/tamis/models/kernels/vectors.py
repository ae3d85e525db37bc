"""Give Numba kernels a type for vectors of 16 floats, and the operations on it.

LLVM puts each vector into as many registers as the processor needs. One float of a vector is a
*lane*. A function that is decorated with `instruction` emits LLVM code, and a kernel calls it
without the first argument, `builder`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from tamis.common.compiling import Array, helper
from tamis.models.dispatch import LANES

# These are LLVM's types for vectors of float32, of 32-bit integers and of 16-bit integers.
FLOATS, WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
HALVES = ir.VectorType(ir.IntType(16), LANES)
FUSED = ("contract",)  # With this flag, a product and a sum may become one instruction.
# `exp` returns 0 for an exponent below this, since some processors are very slow on subnormal
# numbers.
LEAST_EXPONENT = -60.0


class VectorType(types.Type):  # type: ignore[misc]
    """This is the type by which Numba knows a vector."""


VECTOR = VectorType("float32x16")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that makes a function which emits LLVM code callable from kernels.

    `result` is the Numba type that a call returns. The call's arguments are cast to the Numba types
    in `parameters`.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *argument_types: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
                values = []
                for value, actual_type, wanted_type in zip(
                    cgutils.unpack_tuple(builder, arguments[0]),
                    argument_types,
                    parameters,
                    strict=True,
                ):
                    if wanted_type is types.Array:
                        values.append(context.make_array(actual_type)(context, builder, value))
                    else:
                        values.append(context.cast(builder, value, actual_type, wanted_type))
                return emit(builder, *values)

            return result(types.StarArgTuple.from_types(argument_types)), generate

        return intrinsic(typed)

    return define


def address(builder: Any, array: Any, row: Any, column: Any, is_transposed: bool = False) -> Any:
    """Emit the address of `array[row, column]`.

    Neighbouring columns are taken to be one item apart, or neighbouring rows if `is_transposed`.
    LLVM writes far better loops if it knows that.
    """
    strides = cgutils.unpack_tuple(builder, array.strides)
    far, near = (column, row) if is_transposed else (row, column)
    start = builder.bitcast(array.data, cgutils.voidptr_t)
    start = builder.gep(start, [builder.mul(far, strides[is_transposed])])
    return builder.gep(builder.bitcast(start, array.data.type), [near])


def _is_bfloat16(array: Any) -> bool:
    """Say whether an array has 16-bit integers, which stand for bfloat16 here."""
    return array.data.type.pointee == HALVES.element


def _shuffle(builder: Any, vector: Any, lane_for: Callable[[int], int]) -> Any:
    """Emit a vector whose lane i is the lane `lane_for(i)` of `vector`."""
    return builder.shuffle_vector(vector, vector, WORDS(list(map(lane_for, range(LANES)))))


def broadcast(builder: Any, number: Any, lanes: int = LANES) -> Any:
    """Emit a vector that has this number in every lane."""
    vector = ir.VectorType(number.type, lanes)(ir.Undefined)
    vector = builder.insert_element(vector, number, WORDS.element(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(WORDS.element, lanes)(0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def reduce_lanes(builder: Any, vector: Any, join: Callable[[Any, Any], Any]) -> Any:
    """Emit the number that results from combining all lanes with `join`, pair by pair."""
    for distance in (8, 4, 2, 1):
        vector = join(vector, _shuffle(builder, vector, distance.__xor__))
    return builder.extract_element(vector, WORDS.element(0))


# These are the types of the arguments (array, row, column).
PLACE = types.Array, types.intp, types.intp


@instruction(VECTOR, *PLACE)
def load(builder: Any, array: Any, row: Any, column: Any) -> Any:
    """Return the vector that starts at `array[row, column]`. bfloat16 is widened to float32."""
    place = address(builder, array, row, column)
    if not _is_bfloat16(array):
        return builder.load(builder.bitcast(place, FLOATS.as_pointer()), align=4)
    halves = builder.load(builder.bitcast(place, HALVES.as_pointer()), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, WORDS), WORDS(16)), FLOATS)


@instruction(types.void, *PLACE, VECTOR)
def store(builder: Any, array: Any, row: Any, column: Any, vector: Any) -> None:
    """Write a vector from `array[row, column]` on, rounded if the array is bfloat16."""
    if _is_bfloat16(array):  # Round to the nearest, and on a tie to the even one.
        bits = builder.bitcast(vector, WORDS)
        is_odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
        rounded = builder.add(bits, builder.add(is_odd, WORDS(0x7FFF)))
        vector = builder.trunc(builder.lshr(rounded, WORDS(16)), HALVES)
    place = builder.bitcast(address(builder, array, row, column), vector.type.as_pointer())
    builder.store(vector, place, align=2)


@instruction(VECTOR, *PLACE)
def load_one(builder: Any, array: Any, row: Any, column: Any) -> Any:
    """Return a vector with the float32 at `array[row, column]` in every lane."""
    return broadcast(builder, builder.load(address(builder, array, row, column)))


@instruction(VECTOR, types.float32)
def full(builder: Any, number: Any) -> Any:
    """Return a vector with this number in every lane."""
    return broadcast(builder, number)


@instruction(VECTOR, VECTOR, types.int32, VECTOR)
def splice(builder: Any, first: Any, count: Any, rest: Any) -> Any:
    """Return a vector with its first `count` lanes from `first`, and the others from `rest`."""
    is_first = builder.icmp_signed("<", WORDS(list(range(LANES))), broadcast(builder, count))
    return builder.select(is_first, first, rest)


@instruction(VECTOR, VECTOR, VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger of two vectors in each lane."""
    return _larger(builder, a, b)


@instruction(types.float32, VECTOR)
def total(builder: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes."""
    return reduce_lanes(builder, vector, builder.fadd)


@instruction(types.float32, VECTOR)
def highest(builder: Any, vector: Any) -> Any:
    """Return the largest of a vector's lanes."""
    return reduce_lanes(builder, vector, lambda a, b: _larger(builder, a, b))


@instruction(types.uint16, VECTOR, types.float32)
def lanes_from(builder: Any, vector: Any, bound: Any) -> Any:
    """Return a bit mask of the lanes that are at least `bound`. Lane 0 is the lowest bit."""
    is_above = builder.fcmp_ordered(">=", vector, broadcast(builder, bound))
    return builder.bitcast(is_above, HALVES.element)


@instruction(VECTOR, VECTOR, VECTOR, types.float32)
def turn(builder: Any, vector: Any, rotation: Any, direction: Any) -> Any:
    """Rotate a vector, in which each two neighbouring lanes are a complex number.

    `rotation` has a cosine and a sine for each such pair. `direction` is 1, or -1 to rotate back.
    """
    cosines, sines = (_shuffle(builder, rotation, pick) for pick in ((~1).__and__, (1).__or__))
    signs = builder.fmul(FLOATS([-1.0, 1.0] * (LANES // 2)), broadcast(builder, direction))
    crossed = builder.fmul(_shuffle(builder, vector, (1).__xor__), builder.fmul(sines, signs))
    return builder.fadd(builder.fmul(vector, cosines, flags=FUSED), crossed, flags=FUSED)


@instruction(types.void, types.Array, types.Array, types.intp)
def transpose(builder: Any, out: Any, rows: Any, column: Any) -> None:
    """Copy a 16 by 16 block of float32 into `out`, transposed.

    The block is the 16 columns of `rows` that start at `column`. They are written to the 16 rows of
    `out` that start at that same index.
    """

    def place(array: Any, row: Any, at: Any) -> Any:
        return builder.bitcast(address(builder, array, row, at), FLOATS.as_pointer())

    half, number = LANES // 2, column.type
    vectors = [builder.load(place(rows, number(row), column), align=4) for row in range(LANES)]
    zips = [WORDS([at + n // 2 + n % 2 * LANES for n in range(LANES)]) for at in (0, half)]
    for _ in range(4):  # Four perfect shuffles transpose 16 rows.
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in zips]
    for row, vector in enumerate(vectors):
        builder.store(vector, place(out, builder.add(column, number(row)), number(0)), align=4)


@instruction(VECTOR, VECTOR)
def exp(builder: Any, vector: Any) -> Any:
    """Return e to the power of each lane, which must be at most 0.

    It is computed as 2 to a whole power, times a Taylor series for the rest.
    """
    exponent = builder.fmul(vector, FLOATS(math.log2(math.e)))
    # Adding this constant rounds the exponent to a whole number. The low bits of the sum then hold
    # that number plus 127, which is the bias of a float32's exponent.
    magic = FLOATS(1.5 * 2**23 + 127)
    shifted = builder.fadd(exponent, magic)
    rest, series = builder.fsub(exponent, builder.fsub(shifted, magic)), None
    for degree in range(6, -1, -1):
        term = FLOATS(math.log(2) ** degree / math.factorial(degree))
        product = series and builder.fmul(series, rest, flags=FUSED)
        series = builder.fadd(product, term, flags=FUSED) if product else term
    whole = builder.bitcast(builder.shl(builder.bitcast(shifted, WORDS), WORDS(23)), FLOATS)
    is_tiny = builder.fcmp_ordered("<", vector, FLOATS(LEAST_EXPONENT))
    return builder.select(is_tiny, FLOATS(0.0), builder.fmul(series, whole))


def _define_operator(python: Any, llvm: str) -> None:
    """Make a Python operator on two vectors compile to the LLVM instruction of this name."""
    apply = instruction(VECTOR, VECTOR, VECTOR)(
        lambda builder, a, b: getattr(builder, llvm)(a, b, flags=FUSED)
    )
    overload(python)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == VECTOR else None)


for _name in ("add", "sub", "mul", "truediv"):
    _define_operator(getattr(operator, _name), f"f{_name[-3:]}")


@helper
def copy_row(
    target: Array, row: int, source: Array, source_row: int, size: int, scale: float
) -> None:
    """Copy the first `size` floats of a row of `source` to a row of `target`, times `scale`.

    `size` must be 16 or more, since the last vector overlaps the one before instead of running past
    the end.
    """
    for start in range(0, size, LANES):
        column = min(start, size - LANES)
        store(target, row, column, load(source, source_row, column) * full(scale))


@helper
def exponentiate(scores: Array, row: int, count: int) -> tuple[float, float]:
    """Replace a row's first `count` scores by `exp(score - highest)`, in place.

    This is a softmax without its division. It returns the highest score, and the sum to divide by.
    """
    last = (count - 1) // LANES * LANES
    top = splice(load(scores, row, last), count - last, full(-math.inf))
    store(scores, row, last, top)
    for column in range(0, last, LANES):
        top = maximum(load(scores, row, column), top)
    offset, sums = highest(top), full(0)
    for column in range(0, count, LANES):
        powers = exp(load(scores, row, column) - full(offset))
        store(scores, row, column, powers)
        sums = sums + powers
    return offset, total(sums)
