"""Finds a Verilator that cocotb can use, or installs conda-forge's into the user's cache."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from filelock import FileLock

from prizma.errors import ToolError
from prizma.system.tools import cache_folder, require_posix, run

OLDEST = (5, 36)
INSTALLED = "5.052"
_INSTALLERS = "micromamba", "mamba", "conda"


@dataclass(frozen=True)
class Verilator:
    program: Path
    root: Path
    version: str
    environment: dict[str, str] = field(default_factory=dict)


@cache
def find_verilator() -> Verilator:
    """Also checks for make and g++, so that one message names all that is missing."""
    require_posix("simulating the core")
    missing = [name for name in ("make", "g++") if not shutil.which(name)]
    prefix = cache_folder() / f"verilator-{INSTALLED}"
    on_path, installer = _on_path(), next(filter(None, map(shutil.which, _INSTALLERS)), None)
    if not (on_path or installer or (prefix / "installed").exists()):
        missing.append(f"Verilator {OLDEST[0]}.{OLDEST[1]:03} or newer (or micromamba, with which Prizma fetches it)")
    if missing:
        raise ToolError(f"to simulate the core, please install {' and '.join(missing)}")
    return on_path or _in_cache(prefix, installer)


def _on_path() -> Verilator | None:
    program = shutil.which("verilator")
    found = program and re.search(r"Verilator (\d+)\.(\d+)", run([program, "--version"]))
    if not program or not found or (int(found[1]), int(found[2])) < OLDEST:
        return None
    return Verilator(Path(program), Path(run([program, "--getenv", "VERILATOR_ROOT"]).strip()), found[0])


def _in_cache(prefix: Path, installer: str | None) -> Verilator:
    with FileLock(f"{prefix}.lock"):
        if installer and not (prefix / "installed").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            # Its dependencies hold a whole second compiler, 1.3 GB of it. It runs with the C++ run-time alone.
            runtime = ["libcxx"] if sys.platform == "darwin" else ["libstdcxx", "libgcc"]
            source = ["--override-channels", "-c", "conda-forge", "--no-deps"]
            run([installer, "create", "-y", "-p", prefix, *source, f"verilator={INSTALLED}", *runtime])
            (prefix / "installed").touch()
    # The binary is called directly because its wrapper needs Perl.
    root = prefix / "share" / "verilator"
    return Verilator(prefix / "bin" / "verilator_bin", root, INSTALLED, {"VERILATOR_ROOT": str(root)})
