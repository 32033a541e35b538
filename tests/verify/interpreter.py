"""The golden model's own source, run by Python instead of Numba, to see which of its limits a run reaches.

Every saturation in the model comes down to a `min`, a `max` or a vector's `_store_saturated`. A point is one limit of
one of those, reached by one chain of calls, and it is hit when that limit alone decides the result.
"""

import ast
import inspect
import linecache
import sys
from collections import Counter
from contextlib import ExitStack
from functools import partial
from types import FunctionType
from unittest.mock import patch

from support import plain_machine, process_plainly

from prizma.fixed_point import vectors
from prizma.golden_model.core import process_row

LIMITERS = {"min", "max", "clamp", "saturate", "subtract_prediction", "outer_product_update", "triangular_update"}


def _called_by(function, found):
    """Adds `function` to `found`, and every function of Prizma's that it can call."""
    found.add(function)
    for callee in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(callee, FunctionType) and callee.__module__.startswith("prizma.") and callee not in found:
            _called_by(callee, found)
    return found


class Interpreter:
    """`hits` counts each point on a chain that has been run, and so holds zero for one that was never the limit."""

    def __init__(self):
        self.hits, self._lines, self._functions = Counter(), set(), _called_by(process_row, set())
        self._modules = {inspect.getmodule(function) for function in self._functions}

    def load(self, config, state):
        self.machine = plain_machine(config, state)

    def process(self, rows, tags):
        limits = {choose.__name__: partial(self._limit, choose) for choose in (min, max)}
        with ExitStack() as patches:
            store = partial(self._store_saturated, vectors._store_saturated)
            patches.enter_context(patch.object(vectors, "_store_saturated", store))
            for module in self._modules:
                vars(module).update(limits)
                for name in limits:
                    patches.callback(delattr, module, name)
            return process_plainly(self.machine, rows, tags)

    def unreached_lines(self):
        """Limits in the functions that a row can call, which no chain has passed through."""
        for function in self._functions:
            lines, first = inspect.getsourcelines(function)
            for node in ast.walk(ast.parse("".join(lines))):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") in LIMITERS:
                    place = function.__code__, first + node.lineno - 1
                    if place not in self._lines:
                        yield f"{function.__name__}, line {place[1]}"

    def _store_saturated(self, store, target, exact, bits):
        self._record("saturate", [(exact < -(1 << bits - 1)).any(), (exact >= 1 << bits - 1).any()])
        return store(target, exact, bits)

    def _limit(self, choose, *values):
        result = choose(values)
        self._record(choose.__name__, [value == result and values.count(result) == 1 for value in values])
        return result

    def _record(self, limiter, decided):
        chain, frame = [], sys._getframe(2)
        while frame.f_code is not process_plainly.__code__:
            chain.append((frame.f_code, frame.f_lineno, frame.f_lasti))
            frame = frame.f_back
        self._lines.update(link[:2] for link in chain)
        for argument, hit in enumerate(decided):
            self.hits[tuple(chain), limiter, argument] += bool(hit)


def describe(point):
    """The lines on its chain, outermost first."""
    chain, limiter, argument = point
    lines = [linecache.getline(code.co_filename, line).strip() for code, line, _ in reversed(chain)]
    return " > ".join([*lines, f"argument {argument + 1} of {limiter}"])
