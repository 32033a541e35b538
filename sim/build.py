"""Compiles a core with its player, and keeps the result under a name that its sources decide."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from enum import StrEnum
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from prizma.config import Config
from prizma.rtl.verilog import core_verilog
from prizma.sim.jobs import Field
from prizma.sim.verilator import Verilator, find_verilator
from prizma.sources import source_digest
from prizma.tools import cache_folder, run

TOP = "player"
_WRAPPERS = "player.sv", "player.cpp", "player.vlt"

Edit = Callable[[str], str]


class Flavour(StrEnum):
    LIBRARY = "library"  # for ctypes
    COCOTB = "cocotb"
    WAVES = "waves"  # cocotb, able to trace


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _cocotb_paths() -> tuple[Path, Path]:
    from cocotb_tools import config

    return config.libs_dir, config.share_dir / "lib" / "verilator" / "verilator.cpp"


def build(config: Config, flavour: Flavour, edit: Edit | None = None) -> Path:
    """The program or library. `edit` may change the Verilog first, to plant a fault."""
    verilator = find_verilator()
    sources = {name: (files(__package__) / name).read_text() for name in _WRAPPERS}
    sources["job_fields.svh"] = "".join(f"localparam int {field.name} = {field.value};\n" for field in Field)
    if edit:
        sources["core.v"] = edit(core_verilog(config))
    cocotb = None if flavour is Flavour.LIBRARY else (version("cocotb"), _cocotb_paths())
    recipe = _digest(flavour, verilator.version, cocotb, Path(__file__).read_text())
    folder = cache_folder() / "builds" / _digest(recipe, sources, config, source_digest("rtl"), version("amaranth"))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / TOP).exists():
            # Verilator's makefiles break on paths with spaces, so it works among links in a temporary folder.
            with tempfile.TemporaryDirectory(prefix="prizma-") as scratch:
                work = Path(scratch)
                for name, text in (sources if edit else {**sources, "core.v": core_verilog(config)}).items():
                    (work / name).write_text(text)
                _compile(verilator, flavour, work, cache_folder() / "runtimes" / recipe)
                _publish(work / TOP, folder)
    return folder / TOP


def _publish(file: Path, folder: Path) -> None:
    """Copy so that nobody ever sees half a file."""
    partial = folder / f"{file.name}.{os.getpid()}.{id(file)}.part"
    shutil.copy(file, partial)
    partial.replace(folder / file.name)


def _compile(verilator: Verilator, flavour: Flavour, work: Path, runtime: Path) -> None:
    options = ["--cc", "--exe", "--prefix", "Vtop", "--top-module", TOP, "--Mdir", ".", "-o", TOP, "--no-MMD"]
    options += ["-O3", "--x-assign", "fast", "--timescale", "1ns/1ns", "--output-groups", "2", "-Wno-lint"]
    environment = {**verilator.environment, "MAKEFLAGS": ""}
    if flavour is Flavour.LIBRARY:
        options += [
            "-CFLAGS",
            "-fPIC -fno-semantic-interposition -fno-gnu-unique",
            "-LDFLAGS",
            "-shared -Wl,-Bsymbolic",
        ]
    else:
        libraries, main = _cocotb_paths()
        (work / "cocotb").symlink_to(libraries)
        shutil.copy(main, work / "main.cpp")
        options += ["--vpi", "--timing", "-DOWN_CLOCK", "-CFLAGS", "-DOWN_CLOCK", "main.cpp"]
        options += ["-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator", *["--trace", "-DTRACE"] * (flavour is Flavour.WAVES)]
        environment["LD_RUN_PATH"] = str(libraries)
    run([verilator.program, *options, *_WRAPPERS[::-1], "core.v"], work, environment)

    # Verilator's own run-time library is the same for every core, and takes as long to compile as a small one.
    runtime.mkdir(parents=True, exist_ok=True)
    for compiled in runtime.glob("*.o"):
        shutil.copy(compiled, work)
    (work / "verilator").symlink_to(verilator.root)
    tools = ["CXX=g++", "LINK=g++", "AR=ar", "OPT_FAST=-O1", "OPT_GLOBAL=-O1", "VERILATOR_ROOT=verilator"]
    run(["make", f"-j{os.cpu_count() or 1}", "-f", "Vtop.mk", *tools], work, environment)
    for compiled in work.glob("verilated*.o"):
        _publish(compiled, runtime)
