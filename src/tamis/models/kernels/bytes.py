"""Give Numba kernels the instructions for eight-bit products, which x86 calls VNNI.

One VNNI instruction multiplies four unsigned bytes by four signed ones in each lane, and adds the
products to a 32-bit sum, which cannot saturate. So numbers are stored four to a *word*, and those
of the left factor are shifted up by `SHIFT`. A *tile* is a part of the result whose sums fit the
processor's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tamis.common.devices import vnni_lanes
from tamis.models.dispatch import LANES
from tamis.models.kernels.vectors import (
    FLOATS,
    PLACE,
    VECTOR,
    WORDS,
    address,
    broadcast,
    instruction,
    reduce_lanes,
)

SHIFT = 128
WORD_BYTES = 4
# A processor with 512-bit registers has 32 of them, and one with 256-bit registers has 16.
REGISTER_LANES = vnni_lanes() or LANES
TILE_ROWS = 6
TILE_COLUMNS = 64 if REGISTER_LANES == LANES else 16


def _larger_magnitude(builder: Any, a: Any, b: Any) -> Any:
    """Emit the larger absolute value in each lane. As integers, NaN is the largest of all."""
    a, b = (builder.and_(builder.bitcast(vector, WORDS), WORDS(2**31 - 1)) for vector in (a, b))
    return builder.bitcast(builder.select(builder.icmp_signed(">", a, b), a, b), FLOATS)


@instruction(VECTOR, VECTOR, VECTOR)
def larger_magnitude(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger absolute value of two vectors in each lane, or NaN if either is NaN."""
    return _larger_magnitude(builder, a, b)


@instruction(types.float32, VECTOR)
def largest_magnitude(builder: Any, vector: Any) -> Any:
    """Return the largest absolute value of a vector's lanes, or NaN if any is NaN."""
    return reduce_lanes(builder, vector, lambda a, b: _larger_magnitude(builder, a, b))


def _rounded(builder: Any, vector: Any, shift: Any) -> Any:
    """Emit integers whose lowest byte is the lane, rounded to a whole number, plus `shift`."""
    magic = builder.fadd(FLOATS(1.5 * 2**23), broadcast(builder, shift))
    return builder.bitcast(builder.fadd(vector, magic), WORDS)


def _write(builder: Any, vector: Any, *place: Any) -> None:
    pointer = builder.bitcast(address(builder, *place), vector.type.as_pointer())
    builder.store(vector, pointer, align=4)


def _read(builder: Any, kind: Any, *place: Any) -> Any:
    return builder.load(builder.bitcast(address(builder, *place), kind.as_pointer()), align=4)


@instruction(types.void, *PLACE, types.float32, VECTOR)
def store_across(builder: Any, words: Any, row: Any, column: Any, shift: Any, vector: Any) -> None:
    """Round and shift a vector, and write it as the four words from `words[row, column]` on."""
    sixteen_bytes = ir.VectorType(ir.IntType(8), LANES)
    as_bytes = builder.trunc(_rounded(builder, vector, shift), sixteen_bytes)
    _write(builder, as_bytes, words, row, column)


@instruction(types.void, *PLACE, types.float32, *[VECTOR] * WORD_BYTES)
def store_down(builder: Any, words: Any, row: Any, column: Any, shift: Any, *vectors: Any) -> None:
    """Round and shift four vectors, and write 16 words, each with one lane of all four."""
    joined = WORDS(0)
    for number, vector in enumerate(vectors):
        byte = builder.and_(_rounded(builder, vector, shift), WORDS(0xFF))
        joined = builder.or_(joined, builder.shl(byte, WORDS(8 * number)))
    _write(builder, joined, words, row, column)


@instruction(VECTOR, *PLACE)
def load_sums(builder: Any, tile: Any, row: Any, column: Any) -> Any:
    """Return 16 of a tile's integers as a vector of floats."""
    return builder.sitofp(_read(builder, WORDS, tile, row, column), FLOATS)


@instruction(types.void, types.Array, types.Array, types.intp, types.Array)
def sum_tile(builder: Any, tile: Any, left: Any, row: Any, right: Any) -> None:
    """Fill `tile` with the products of `right` and the rows of `left` from `row` on.

    `left` is [rows, words], and may be a transposed view. `right` has `TILE_COLUMNS` columns. Its
    first row has the numbers that the sums start from, and the other rows have its words.
    """
    index = row.type
    register = ir.VectorType(WORDS.element, REGISTER_LANES)
    multiply_add = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(register, [register] * 3),
        f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}",
    )
    columns = range(0, TILE_COLUMNS, REGISTER_LANES)
    sums = {}
    for column in columns:
        start = _read(builder, register, right, index(0), index(column))
        for line in range(TILE_ROWS):
            sums[line, column] = cgutils.alloca_once_value(builder, start)

    is_transposed = left._fe_type.layout == "F"
    with cgutils.for_range(builder, cgutils.unpack_tuple(builder, left.shape)[1]) as word:
        right_row = builder.add(word.index, index(1))
        factors = {at: _read(builder, register, right, right_row, index(at)) for at in columns}
        for line in range(TILE_ROWS):
            place = left, builder.add(row, index(line)), word.index, is_transposed
            four_bytes = broadcast(builder, _read(builder, WORDS.element, *place), REGISTER_LANES)
            for column, factor in factors.items():
                total = sums[line, column]
                operands = [builder.load(total), four_bytes, factor]
                builder.store(builder.call(multiply_add, operands), total)
    for (line, column), total in sums.items():
        _write(builder, builder.load(total), tile, index(line), index(column))
