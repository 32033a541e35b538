"""An export, in the hands of a C compiler, Verilator and Icarus."""

import ctypes
import re

import numpy as np

from prizma.cli import main
from prizma.errors import LinkError
from prizma.sim.verilator import find_verilator
from prizma.spec.frames import ANSWER
from prizma.system.tools import run

STRICT_C = "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"


def export(folder, *options):
    assert main(["export", "--out", str(folder), *map(str, options)]) == 0
    return folder


def lint(path):
    verilator = find_verilator()
    return run([verilator.program, "--lint-only", "-Wno-WIDTH", path.name], path.parent, verilator.environment)


class CDriver:
    """The header's functions, compiled, with the Verilated core behind their callbacks."""

    def __init__(self, library, core):
        self.library, word, long = library, ctypes.c_uint32, ctypes.c_uint64

        def callback(function, *arguments):
            def guarded(_, *values):
                try:
                    function(*values)
                except LinkError:
                    return 1
                return 0

            return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *arguments)(guarded)

        def read(offset, result):
            result[0] = int(core.transport.read(np.array([offset // 4]))[0])

        def exchange(frame, words, result):
            result[0] = int(core.transport.exchange(np.array([frame[:words]], np.uint16))[0])

        self.callbacks = [
            callback(read, word, ctypes.POINTER(word)),
            callback(
                lambda offset, value: core.transport.write(np.array([offset // 4]), np.array([value])), word, word
            ),
            callback(exchange, ctypes.POINTER(ctypes.c_uint16), ctypes.c_size_t, ctypes.POINTER(long)),
        ]
        self.link = (ctypes.c_void_p * 4)(None, *(ctypes.cast(each, ctypes.c_void_p) for each in self.callbacks))

    def __getattr__(self, name):
        def call(*arguments):
            values = (each.ctypes if isinstance(each, np.ndarray) else int(each) for each in arguments)
            return getattr(self.library, f"Gesture_{name}")(self.link, *values)

        return call


def c_answer(result):
    """The members of C's struct for a good frame."""
    return [0 if name == "fault" else int(result[name]) % 2**16 if name == "label" else result[name] for name in ANSWER]


def compiled(folder, more):
    (folder / "use.c").write_text('#include "Gesture.h"\n')
    run(["gcc", "-std=c99", *STRICT_C, "-fsyntax-only", "use.c"], folder)
    run(["g++", *STRICT_C, "-fsyntax-only", "-xc++", "use.c"], folder)
    (folder / "visible.c").write_text((folder / "Gesture.h").read_text().replace("static inline ", "") + more)
    run(["gcc", "-shared", "-fPIC", "-o", "driver.so", "visible.c"], folder)
    return ctypes.CDLL(str(folder / "driver.so"))


def example_answers(folder):
    """The fields of each answer that the example bench prints, and all that it prints."""
    run(["iverilog", "-o", "example", "Gesture.v", "Gesture_example.v"], folder)
    printed = run(["vvp", "example"], folder)
    return [[*map(int, line.split()[1::2])] for line in re.findall(r"^row \d+: (.*)$", printed, re.MULTILINE)], printed
