"""The golden model's own source, run by Python instead of Numba, to see which of its limits a run reaches.

Every saturation in the model comes down to a `min` or a `max`. A point is one argument of one of those, reached by
one chain of calls, and it is hit when that argument alone decides the result.
"""

import ast
import inspect
import linecache
import sys
from collections import Counter
from types import FunctionType

import numpy as np

from prizma.fixed_point import vectors
from prizma.golden_model import core
from prizma.golden_model.machine import assemble
from prizma.spec.frames import RESULT

LIMITERS = {"min", "max", "clamp", "saturate", "saturate_all"}


def _load(array, start):
    words = np.zeros(vectors.WIDTH, np.int64)
    words[: len(array) - start] = array[start : start + vectors.WIDTH]
    return words


def _store(array, start, words):
    array[start : start + vectors.WIDTH] = words[: len(array) - start]


def _widened(value):
    """Compiled kernels compute in 64 bits, whatever the arrays hold."""
    if isinstance(value, tuple):
        return type(value)(*map(_widened, value))
    return value.astype(np.int64) if isinstance(value, np.ndarray) else value


class Interpreter:
    """`hits` counts each point on a chain that has been run, and so holds zero for one that was never the limit."""

    def __init__(self):
        self.hits, self._kernels, self._lines = Counter(), {}, set()
        # What the model has in LLVM's code, and not in Python.
        self._stand_ins = {
            "_leading_zeros": lambda value: 64 - int(value).bit_length(),
            "uint64": int,
            "load": _load,
            "store": _store,
            "sums_of": lambda value: np.full(vectors.WIDTH, value, np.int64),
            "multiply_add": lambda sums, left, right: sums + left * right,
            "total": np.sum,
            "narrow": np.right_shift,
            "add": np.add,
            "subtract": np.subtract,
            "saturate_all": self._saturate_all,
            "measure_quickly": lambda *_: False,  # It gives up rather than saturate.
            "class_support": None,  # for the host, and no part of a core
            "refresh": lambda *_: None,
            "min": lambda *values: self._limit(min, values),
            "max": lambda *values: self._limit(max, values),
        }

    def load(self, config, state):
        self.machine = _widened(assemble(config, state))

    def process(self, rows, labels):
        results = np.zeros(len(rows), RESULT)
        clipped = self.kernel(core._process)(self.machine, rows.astype(np.int64), labels.tolist(), results, ())
        return results, clipped

    def kernel(self, compiled):
        """Its Python function, calling Python functions in turn."""
        if compiled not in self._kernels:
            source = compiled.py_func
            names = source.__globals__ | self._stand_ins
            self._kernels[compiled] = FunctionType(source.__code__, names, argdefs=source.__defaults__)
            names |= {
                name: self.kernel(names[name]) for name in source.__code__.co_names if _is_kernel(names.get(name))
            }
        return self._kernels[compiled]

    def unreached_lines(self):
        """Limits in the kernels that a row can call, which no chain has passed through."""
        for compiled in self._kernels:
            lines, first = inspect.getsourcelines(compiled.py_func)
            for node in ast.walk(ast.parse("".join(lines))):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") in LIMITERS:
                    place = compiled.py_func.__code__, first + node.lineno - 1
                    if place not in self._lines:
                        yield f"{compiled.__name__}, line {place[1]}"

    def _saturate_all(self, words, bits):
        lowest, highest = -(1 << bits - 1), (1 << bits - 1) - 1
        self._record("saturate", [(words < lowest).any(), (words > highest).any()], sys._getframe(1))
        limited = words.clip(lowest, highest)
        return limited, int((limited != words).sum())

    def _limit(self, choose, values):
        result = choose(values)
        self._record(
            choose.__name__, [value == result and values.count(result) == 1 for value in values], sys._getframe(2)
        )
        return result

    def _record(self, limiter, decided, frame):
        chain = []
        while frame.f_code is not Interpreter.process.__code__:
            chain.append((frame.f_code, frame.f_lineno, frame.f_lasti))
            frame = frame.f_back
        self._lines.update(link[:2] for link in chain)
        for argument, hit in enumerate(decided):
            self.hits[tuple(chain), limiter, argument] += bool(hit)


def _is_kernel(value):
    return hasattr(value, "py_func")


def describe(point):
    """The lines on its chain, outermost first."""
    chain, limiter, argument = point
    lines = [linecache.getline(code.co_filename, line).strip() for code, line, _ in reversed(chain)]
    return " > ".join([*lines, f"argument {argument + 1} of {limiter}"])
