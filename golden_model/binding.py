"""Hands a kernel its arrays once. Numba would otherwise unpack each on every call, which takes longer than a row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
from numba import types

from prizma.fixed_point.jit import instruction

PARCEL_WORDS = 1024


def _pointer(context: Any, builder: Any, kind: Any, parcel: Any, content: Any) -> Any:
    layout = context.get_value_type(content)
    if context.get_abi_sizeof(layout) > 8 * PARCEL_WORDS:
        raise TypeError(f"a parcel has no room for {content}")
    return builder.bitcast(context.make_array(kind)(context, builder, parcel).data, layout.as_pointer())


def parcel_instructions(example: Callable[[], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`pack(parcel, value)` and `unpack(parcel)`, for values typed like `example()`, in PARCEL_WORDS 64-bit words.

    A parcel holds only the addresses of arrays, so whoever keeps it must keep them too.
    """

    @instruction
    def pack(_typing: Any, parcel: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            builder.store(arguments[1], _pointer(context, builder, parcel, arguments[0], value))

        return (types.void(parcel, value), emit) if value == numba.typeof(example()) else None

    @instruction
    def unpack(_typing: Any, parcel: Any) -> Any:
        content = numba.typeof(example())

        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, parcel, arguments[0], content))

        return content(parcel), emit

    return pack, unpack
