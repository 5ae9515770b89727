"""Numba types that address a record of float32 arrays through bare pointers.

Numba emits about fifty LLVM instructions for each element of a record's array, to build the array
and to wrap a negative index. These types emit three, which halves the time to compile the kernels.
Indices are not wrapped, and a row is a `CPointer`, which has no length.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

_ROW = types.CPointer(types.float32)


class _RecordPointer(types.Type):
    """The address of a record whose members are float32 arrays with one or two axes."""

    def __init__(self, record: types.Record) -> None:
        self.record = record
        super().__init__(f"RecordPointer{record._code}")


class _MatrixPointer(types.Type):
    """The address of a float32 array with two axes. It takes `[row]` and `[row, column]`."""

    def __init__(self, row_length: int) -> None:
        self.row_length = row_length
        super().__init__(f"MatrixPointer{row_length}")


@register_model(_RecordPointer)
@register_model(_MatrixPointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, ir.FloatType().as_pointer())


@intrinsic
def get_record_pointer(_context: Any, records: types.Array) -> tuple[Any, Callable]:
    """Return the first of `records`, whose members are then read as attributes."""

    def emit_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> ir.Value:
        data = context.make_array(records)(context, builder, arguments[0]).data
        return builder.bitcast(data, ir.FloatType().as_pointer())

    return _RecordPointer(records.dtype)(records), emit_code


@infer_getattr
class _MemberTemplate(AttributeTemplate):
    key = _RecordPointer

    def generic_resolve(self, pointer: _RecordPointer, name: str) -> types.Type:
        shape = pointer.record.typeof(name).shape
        return _ROW if len(shape) == 1 else _MatrixPointer(shape[1])


@lower_getattr_generic(_RecordPointer)
def _emit_member(
    context: Any, builder: Any, pointer: _RecordPointer, address: ir.Value, name: str
) -> ir.Value:
    offset = pointer.record.offset(name) // np.float32().itemsize
    return builder.gep(address, [context.get_constant(types.intp, offset)], inbounds=True)


@type_callable(operator.getitem)
def _type_getitem(_context: Any) -> Callable:
    def get_result_type(matrix: types.Type, index: types.Type) -> types.Type | None:
        if not isinstance(matrix, _MatrixPointer):
            return None
        return _ROW if isinstance(index, types.Integer) else types.float32

    return get_result_type


@type_callable(operator.setitem)
def _type_setitem(_context: Any) -> Callable:
    def get_result_type(matrix: types.Type, _index: types.Type, _value: types.Type) -> Any:
        return types.none if isinstance(matrix, _MatrixPointer) else None

    return get_result_type


@lower_builtin(operator.getitem, _MatrixPointer, types.Integer)
def _emit_row(_context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
    address, row = arguments
    offset = builder.mul(row, row.type(signature.args[0].row_length), flags=["nsw"])
    return builder.gep(address, [offset], inbounds=True)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
    row, column = (builder.extract_value(arguments[1], axis) for axis in (0, 1))
    row_address = _emit_row(context, builder, signature, (arguments[0], row))
    return builder.gep(row_address, [column], inbounds=True)


@lower_builtin(operator.getitem, _MatrixPointer, types.BaseTuple)
def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
    return builder.load(_emit_address(context, builder, signature, arguments))


@lower_builtin(operator.setitem, _MatrixPointer, types.BaseTuple, types.float32)
def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    builder.store(arguments[2], _emit_address(context, builder, signature, arguments))
