"""Writes portable LLVM vector code, which LLVM maps to whatever instructions the processor has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

LANES = 16  # words in a vector
I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


class Array(NamedTuple):
    """A contiguous array in the emitted code."""

    data: Any
    length: Any  # of its last axis
    word: Any  # the type of an element
    rows: Any = None  # the length of its first axis


class Emitter:
    """An LLVM `IRBuilder`, with loops and the few operations on vectors that it lacks."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._builder, name)

    @contextmanager
    def loop(self, first: Any, end: Any, step: int) -> Iterator[Any]:
        """Runs at least once. Rows are short, so setting up an unrolled loop would cost more than it saves."""
        before, body, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        index = self.phi(I64)
        yield index
        following = self.add(index, I64(step), flags=["nsw"])
        index.add_incoming(first, before)
        index.add_incoming(following, self.block)
        repeat = self.cbranch(self.icmp_signed("<", following, end), body, after)
        options = self.module.add_metadata(["llvm.loop.unroll.disable"])
        loop = ir.MDValue(self.module, [options], name=str(len(self.module.metadata)))
        loop.operands = loop, options  # LLVM asks that a loop's metadata start with itself.
        repeat.set_metadata("llvm.loop", loop)
        self.position_at_end(after)

    def vectors_of(self, row: Array, first: Any = None) -> Any:
        """A loop over the place of each vector's first word, from the vector that holds word `first`."""
        return self.loop(I64(0) if first is None else self.and_(first, I64(-LANES)), row.length, LANES)

    def places(self, start: Any, word: Any) -> Any:
        """The place of each word in the vector at `start`."""
        return self.add(self.broadcast(start, word), ir.VectorType(word, LANES)(list(range(LANES))))

    def variable(self, initial: Any) -> Any:
        return cgutils.alloca_once_value(self._builder, initial)

    def accumulate(self, variable: Any, value: Any, operation: str = "add") -> None:
        self.store(getattr(self, operation)(self.load(variable), value), variable)

    def _address(self, array: Array, start: Any) -> Any:
        return self.bitcast(self.gep(array.data, [start]), ir.VectorType(array.word, LANES).as_pointer())

    def read(self, array: Array, start: Any) -> Any:
        return self.load(self._address(array, start), align=array.word.width // 8)

    def write(self, array: Array, start: Any, vector: Any) -> None:
        self.store(self.resize(vector, array.word), self._address(array, start), align=array.word.width // 8)

    def resize(self, value: Any, word: Any) -> Any:
        """A scalar or each lane as another type of word, keeping its sign or dropping its top bits."""
        is_vector = isinstance(value.type, ir.VectorType)
        old, new = (value.type.element, ir.VectorType(word, value.type.count)) if is_vector else (value.type, word)
        return (self.sext if old.width < word.width else self.trunc)(value, new)

    def pick(self, vector: Any, lanes: Any, more: Any = None) -> Any:
        """Lanes past the end of `vector` come from `more`."""
        return self.shuffle_vector(vector, more or vector, ir.VectorType(I32, len(lanes))(list(lanes)))

    def broadcast(self, scalar: Any, word: Any, lanes: int = LANES) -> Any:
        first = self.insert_element(ir.VectorType(word, LANES)(None), self.resize(scalar, word), I32(0))
        return self.pick(first, [0] * lanes)

    def bit_length(self, value: Any) -> Any:
        return self.sub(I64(64), self.ctlz(value, ir.IntType(1)(0)))

    def intrinsic(self, name: str, *vectors: Any) -> Any:
        """`llvm.NAME`, which gives a vector like its arguments, or one word if it is a reduction."""
        layout = vectors[0].type
        signature = ir.FunctionType(layout.element if "reduce" in name else layout, [layout] * len(vectors))
        function = cgutils.get_or_insert_function(
            self.module, signature, f"llvm.{name}.v{layout.count}{layout.element}"
        )
        return self.call(function, vectors)


def implements(definition: Callable[..., Any], results: int = 1) -> Callable[[Callable[..., Any]], None]:
    """Has Numba compile each call to `definition` as the code that the decorated function emits.

    That takes an `Emitter`, and then an `Array` or a 64-bit integer for each argument. It returns such an integer,
    or a tuple of them if there are several `results`.
    """
    returned = types.int64 if results == 1 else types.UniTuple(types.int64, results)

    def register(emit: Callable[..., Any]) -> None:
        @infer_global(definition)
        class Typing(AbstractTemplate):
            def generic(self, kinds: Any, _keywords: Any) -> Any:
                if all(kind.layout == "C" for kind in kinds if isinstance(kind, types.Array)):
                    return returned(*(kind if isinstance(kind, types.Array) else types.int64 for kind in kinds))
                return None

        @lower_builtin(definition, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def argument(kind: Any, value: Any) -> Any:
                if not isinstance(kind, types.Array):
                    return value
                array = context.make_array(kind)(context, builder, value)
                rows, length = (builder.extract_value(array.shape, axis) for axis in (0, kind.ndim - 1))
                return Array(array.data, length, context.get_value_type(kind.dtype), rows)

            result = emit(Emitter(builder), *map(argument, signature.args, values)) or I64(0)
            return result if results == 1 else context.make_tuple(builder, returned, result)

    return register
