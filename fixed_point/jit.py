"""Marks the plain Python functions that Numba may compile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, and counting references to their arrays would cost more than the arithmetic.
OPTIONS: dict[str, Any] = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """`function` stays plain Python, and is also compiled into any compiled function that calls it.

    Compiled code computes in 64 bits whatever an array holds, so from Python give it arrays of `int64`.
    """
    return register_jitable(forceinline=True, **OPTIONS)(function)
