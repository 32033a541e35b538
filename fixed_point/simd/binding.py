"""Passes a named tuple of many arrays to compiled code as one pointer.

Numba would unpack every array on every call, which takes longer than a row does, and would copy them all into each
inner call, which makes compiling slow. Here each field is read from a table only where a kernel names it.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox

from prizma.fixed_point.simd.emitter import I64

_tables: dict[tuple[Any, ...], _Table] = {}  # by layout, since Numba takes milliseconds to type so many arrays


class Bound:
    """To compiled code, this is `fields`: a named tuple of integers, contiguous arrays and more such tuples."""

    def __init__(self, fields: tuple[Any, ...]) -> None:
        layout: list[Any] = []
        self._fields, self._entries = fields, np.array(_flatten(fields, layout), np.int64)
        if tuple(layout) not in _tables:
            _tables[tuple(layout)] = _Table(numba.typeof(fields))
        self.address, self._numba_type_ = self._entries.ctypes.data, _tables[tuple(layout)]


def _flatten(value: Any, layout: list[Any]) -> list[int]:
    """The table's entries. Adds to `layout` all that decides the type of `value`."""
    if isinstance(value, np.ndarray):
        layout += value.dtype, value.ndim
        return [value.ctypes.data, *value.shape, *value.strides]
    layout.append(type(value))
    return [entry for field in value for entry in _flatten(field, layout)] if isinstance(value, tuple) else [value]


def _count_entries(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return 1 + 2 * kind.ndim
    return 1 if isinstance(kind, types.Integer) else sum(map(_count_entries, kind))


class _Table(types.Type):
    def __init__(self, content: Any) -> None:
        self.content = content
        super().__init__(f"Table({content})")


register_model(_Table)(lambda manager, table: models.PrimitiveModel(manager, table, I64.as_pointer()))


@unbox(_Table)
def _unbox(_table: _Table, bound: Any, boxer: Any) -> Any:
    address = boxer.pyapi.object_getattr_string(bound, "address")
    pointer = boxer.builder.bitcast(boxer.pyapi.long_as_voidptr(address), I64.as_pointer())
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Table

    def generic_resolve(self, table: _Table, name: str) -> Any:  # type: ignore[override]
        kind = table.content[table.content.fields.index(name)]
        return _Table(kind) if isinstance(kind, types.BaseTuple) else kind


@lower_getattr_generic(_Table)
def _read_field(context: Any, builder: Any, table: _Table, pointer: Any, name: str) -> Any:
    *earlier, kind = table.content.types[: table.content.fields.index(name) + 1]
    pointer = builder.gep(pointer, [I64(sum(map(_count_entries, earlier)))])
    if isinstance(kind, types.BaseTuple):
        return pointer
    first, *rest = entries = [builder.load(builder.gep(pointer, [I64(at)])) for at in range(_count_entries(kind))]
    for entry in entries:  # LLVM may then keep it in a register across a store to any array.
        entry.set_metadata("invariant.load", builder.module.add_metadata([]))
    if not isinstance(kind, types.Array):
        return first
    array = context.make_array(kind)(context, builder)
    data, size = builder.inttoptr(first, array.data.type), I64(kind.dtype.bitwidth // 8)
    shape, strides = rest[: kind.ndim], rest[kind.ndim :]
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()
