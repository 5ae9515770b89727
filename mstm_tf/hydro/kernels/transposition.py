"""The entry point that switches the state between the layouts of the two axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mstm_tf.hydro.kernels.compilation import SOURCE_HASH, compile_entry_point
from mstm_tf.hydro.kernels.workspace import S_NORMAL, S_TRANSVERSE, U, V, is_unused
from mstm_tf.hydro.physics import Physics

_BLOCK_SIZE = 8


@intrinsic
def _transpose_block(
    _context: Any, source: Any, source_index: Any, target: Any, target_index: Any
) -> tuple[Any, Callable]:
    """Transpose the 8 × 8 block at an index of `source` into `target`, in vector registers."""
    vector_type = ir.VectorType(ir.FloatType(), _BLOCK_SIZE)
    half = _BLOCK_SIZE // 2
    interleaving = [lane + side * _BLOCK_SIZE for lane in range(_BLOCK_SIZE) for side in (0, 1)]
    masks = [
        ir.VectorType(ir.IntType(32), _BLOCK_SIZE)(lanes)
        for lanes in (interleaving[:_BLOCK_SIZE], interleaving[_BLOCK_SIZE:])
    ]

    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        def get_row_address(offset: int, array: ir.Value, index: ir.Value) -> ir.Value:
            component, row, cell = cgutils.unpack_tuple(builder, index)
            indices = [component, builder.add(row, row.type(offset)), cell]
            members = context.make_array(source)(context, builder, array)
            address = cgutils.get_item_pointer(context, builder, source, members, indices)
            return builder.bitcast(address, vector_type.as_pointer())

        rows = [
            builder.load(get_row_address(offset, *arguments[:2]), align=4, typ=vector_type)
            for offset in range(_BLOCK_SIZE)
        ]
        # Each perfect shuffle rotates the six bits of an element's index by one.
        for _ in range(3):
            pairs = zip(rows[:half], rows[half:])
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for offset, row in enumerate(rows):
            builder.store(row, get_row_address(offset, *arguments[2:]), align=4)

    return types.none(source, source_index, target, target_index), emit_code


@compile_entry_point
def transpose_state(
    state: np.ndarray, transposed: np.ndarray, physics: Physics, _source_hash: int = SOURCE_HASH
) -> None:
    """Write `state` into `transposed`, with its axes and its vector and tensor parts swapped."""
    component_count, row_count, cell_count = state.shape
    for source in range(component_count):
        if is_unused(source, physics):
            continue
        target = source
        if source <= V:
            target = U + V - source
        elif S_NORMAL <= source <= S_TRANSVERSE:
            target = S_NORMAL + S_TRANSVERSE - source
        if row_count < _BLOCK_SIZE or cell_count < _BLOCK_SIZE:
            for row in range(row_count):
                for cell in range(cell_count):
                    transposed[target, cell, row] = state[source, row, cell]
            continue
        # The last block along each axis overlaps the one before it.
        for first_cell in range(0, cell_count, _BLOCK_SIZE):
            cell = min(first_cell, cell_count - _BLOCK_SIZE)
            for first_row in range(0, row_count, _BLOCK_SIZE):
                row = min(first_row, row_count - _BLOCK_SIZE)
                _transpose_block(state, (source, row, cell), transposed, (target, cell, row))
