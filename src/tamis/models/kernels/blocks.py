"""Multiply small float32 matrices in a kernel, a block of the result at a time.

A *block* has as many sums as fit the processor's registers. With fewer, each multiplication would
wait for the one before it.
"""

from typing import Any

import torch
from numba import types
from numba.core import cgutils

from tamis.models.dispatch import LANES
from tamis.models.kernels.vectors import FLOATS, FUSED, address, broadcast, instruction

HAS_LARGE_REGISTERS = torch.backends.cpu.get_cpu_capability() == "AVX512"
# A tall block is one vector wide, and a wide block is `WIDE_VECTORS` wide.
TALL_ROWS = 8 if HAS_LARGE_REGISTERS else 4
WIDE_ROWS = 4
WIDE_VECTORS = 4 if HAS_LARGE_REGISTERS else 1


def _block_product(rows: int, vectors: int) -> Any:
    """Return the instruction for a block of this many rows and vectors."""

    @instruction(types.void, *[types.Array] * 3, *[types.intp] * 3, types.boolean)
    def multiply_block(
        builder: Any, out: Any, a: Any, b: Any, row: Any, column: Any, inner: Any, adds: Any
    ) -> None:
        """Write the block of `a @ b` from `[row, column]` on to `out`, or add it if `adds`.

        `a` may be a transposed view.
        """

        def vector_in(array: Any, line: Any, at: Any) -> Any:
            return builder.bitcast(address(builder, array, line, at), FLOATS.as_pointer())

        lines = [builder.add(row, row.type(number)) for number in range(rows)]
        starts = [builder.add(column, row.type(number * LANES)) for number in range(vectors)]
        places = [[vector_in(out, line, at) for at in starts] for line in lines]
        sums = {}
        for of_line in places:
            for place in of_line:
                first = builder.select(adds, builder.load(place, align=4), FLOATS(0.0))
                sums[place] = cgutils.alloca_once_value(builder, first)

        is_transposed = a._fe_type.layout == "F"
        with cgutils.for_range(builder, inner) as step:
            factors = [builder.load(vector_in(b, step.index, at), align=4) for at in starts]
            for line, of_line in zip(lines, places, strict=True):
                number = builder.load(address(builder, a, line, step.index, is_transposed))
                for place, factor in zip(of_line, factors, strict=True):
                    product = builder.fmul(broadcast(builder, number), factor, flags=FUSED)
                    total = builder.fadd(builder.load(sums[place]), product, flags=FUSED)
                    builder.store(total, sums[place])
        for place, total in sums.items():
            builder.store(builder.load(total), place, align=4)

    return multiply_block


multiply_tall_block = _block_product(TALL_ROWS, 1)
multiply_wide_block = _block_product(WIDE_ROWS, WIDE_VECTORS)
