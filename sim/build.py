# amaranth: UnusedElaboratable=no
"""Compiles a design with its bus-functional model (BFM), and caches the result under a hash of its sources."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from amaranth.lib import wiring
from filelock import FileLock

from prizma.rtl.core import Core
from prizma.rtl.interface.top import DEFAULT_NAME, Top
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.rtl.verilog import to_verilog
from prizma.sim.jobs import Field, Kind
from prizma.sim.taps import write_taps
from prizma.sim.verilator import Verilator, find_verilator
from prizma.spec.config import Config
from prizma.system.sources import source_digest
from prizma.system.tools import cache_folder, run

BFM = "bfm"
_PROGRAM = "simulation"
_MOST_BYTES_IN_ONE_FILE = 3 << 20  # of C++

Edit = Callable[[str], str]


class Flavour(StrEnum):
    LIBRARY = "library"  # a shared library, which ctypes loads into this process
    COCOTB = "cocotb"  # a program for cocotb, with a monitor on the state
    WAVES = "waves"  # the same, able to write a waveform
    STOCK = "stock"  # a program for an ordinary cocotb bench, with every signal in its reach


class Aim(StrEnum):
    SPEED = "speed"
    SHORT_RUN = "short run"  # builds faster, and runs several times slower
    COVERAGE = "coverage"  # leaves coverage.dat in the working folder when the simulation ends


@dataclass(frozen=True)
class Design:
    make: Callable[[], wiring.Component]
    key: object  # for the cache: designs whose keys have the same `repr` must be the same
    bfm: str | None  # the SystemVerilog file that drives it


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _cocotb_paths() -> tuple[Path, Path]:
    from cocotb_tools import config

    return config.libs_dir, config.share_dir / "lib" / "verilator" / "verilator.cpp"


def top_with_bfm(config: Config) -> Design:
    """The exported top, driven by the BFM of its AXI ports."""
    return Design(lambda: Top(Core(config)), config, "axi_bfm.sv")


def bare_top(config: Config, bus: str = "axi-lite") -> Design:
    """The exported top alone, for an ordinary cocotb bench."""
    return Design(lambda: Top(Core(config), bus), (config, bus), None)


def build(config: Config, flavour: Flavour, edit: Edit | None = None) -> Path:
    return build_design(top_with_bfm(config), flavour, edit)


def build_stock(config: Config, bus: str = "axi-lite") -> Path:
    return build_design(bare_top(config, bus), Flavour.STOCK)


def build_design(design: Design, flavour: Flavour, edit: Edit | None = None, aim: Aim = Aim.SPEED) -> Path:
    """The program or library. `edit` may change the Verilog first, to plant a fault."""
    verilator, sources = find_verilator(), {}
    if design.bfm:
        names = "bfm.vlt", "bfm.cpp", design.bfm, "job.svh"
        sources = {name: (files(__package__) / name).read_text() for name in names}
        numbers = {each.name: each.value for each in (*Field, *Kind)} | {"DIVISOR": LEAST_DIVISOR}
        sources["job_fields.svh"] = "".join(f"localparam int {name} = {value};\n" for name, value in numbers.items())
    if edit:
        sources["core.v"] = edit(to_verilog(design.make(), DEFAULT_NAME))
    cocotb = None if flavour is Flavour.LIBRARY else (version("cocotb"), _cocotb_paths())
    recipe = _digest(flavour, aim, verilator.version, cocotb, Path(__file__).read_text())
    code = source_digest("rtl"), version("amaranth"), (files(__package__) / "taps.py").read_text()
    folder = cache_folder() / "builds" / _digest(recipe, sources, design.key, code)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / _PROGRAM).exists():
            # Verilator's makefiles break on paths with spaces, so it works among links in a temporary folder.
            with tempfile.TemporaryDirectory(prefix="prizma-") as scratch:
                work = Path(scratch)
                sources["core.v"] = sources.get("core.v") or to_verilog(design.make(), DEFAULT_NAME)
                if flavour in (Flavour.COCOTB, Flavour.WAVES):
                    sources["write_taps.svh"] = write_taps(design.make(), sources["core.v"])
                for name, text in sources.items():
                    (work / name).write_text(text)
                inputs = [name for name in sources if not name.endswith(".svh")]
                inputs += ["--top-module", BFM if design.bfm else DEFAULT_NAME]
                _compile(verilator, flavour, aim, inputs, work, cache_folder() / "runtimes" / recipe)
                _publish(work / _PROGRAM, folder)
    return folder / _PROGRAM


def _publish(file: Path, folder: Path) -> None:
    """Copy `file` into `folder` by a rename, so that another process never sees half of it."""
    partial = folder / f"{file.name}.{os.getpid()}.{id(file)}.part"
    shutil.copy(file, partial)
    partial.replace(folder / file.name)


def _compile(verilator: Verilator, flavour: Flavour, aim: Aim, inputs: list[str], work: Path, runtime: Path) -> None:
    options = ["--cc", "--exe", "--prefix", "Vtop", "--Mdir", ".", "-o", _PROGRAM, "--no-MMD"]
    options += ["-O3", "--x-assign", "fast", "--timescale", "1ns/1ns", "--output-groups", "2", "-Wno-lint"]
    options += ["--coverage-line"] * (aim is Aim.COVERAGE)
    environment = {**verilator.environment, "MAKEFLAGS": ""}
    if flavour is Flavour.LIBRARY:
        # Every design's classes have the same names. Unless they are hidden, libraries in one process share some.
        options += ["-CFLAGS", "-fPIC -fvisibility=hidden", "-LDFLAGS", "-shared"]
    else:
        libraries, main = _cocotb_paths()
        (work / "cocotb").symlink_to(libraries)
        shutil.copy(main, work / "main.cpp")
        own_clock = ["--timing", "-DOWN_CLOCK", "-CFLAGS", "-DOWN_CLOCK"]
        options += [
            "--vpi",
            "main.cpp",
            *(["--public-flat-rw", "-Wno-UNOPTFLAT"] if flavour is Flavour.STOCK else own_clock),
        ]
        options += ["-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator", *["--trace", "-DTRACE"] * (flavour is Flavour.WAVES)]
        # Quoted for the shell and then for make, which Verilator's own -LDFLAGS would not survive.
        environment["LDFLAGS"] = shlex.join(["-Xlinker", "-rpath", "-Xlinker", str(libraries)]).replace("$", "$$")
    run([verilator.program, *options, *inputs], work, environment)

    # Verilator's own run-time library is the same for every core, and takes as long to compile as a small one.
    runtime.mkdir(parents=True, exist_ok=True)
    for compiled in runtime.glob("*.o"):
        shutil.copy(compiled, work)
    (work / "verilator").symlink_to(verilator.root)
    tools = ["CXX=g++", "LINK=g++", "AR=ar", "OPT_FAST=-O1", "OPT_GLOBAL=-O1", "VERILATOR_ROOT=verilator"]
    tools += ["OPT_FAST=-O0"] * (aim is Aim.SHORT_RUN)
    # As one file, the headers are read only once, and for a small core they are half of the work.
    if aim is Aim.SHORT_RUN or sum(file.stat().st_size for file in work.glob("*.cpp")) <= _MOST_BYTES_IN_ONE_FILE:
        tools += ["VM_PARALLEL_BUILDS=0"]
    run(["make", f"-j{os.cpu_count() or 1}", "-f", "Vtop.mk", *tools], work, environment)
    for compiled in work.glob("verilated*.o"):
        _publish(compiled, runtime)
