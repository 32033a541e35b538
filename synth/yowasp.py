"""Yosys, nextpnr and their companions, from the YoWASP packages."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from prizma.errors import ToolError
from prizma.system.tools import run


def require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ToolError("synthesis needs Yosys and nextpnr: install Prizma with its 'synth' extra, or with 'all'")


def yowasp(package: str, tool: str, folder: Path, *arguments: str) -> str:
    """These tools open relative paths only. Calling them through this interpreter needs nothing on PATH."""
    require(f"yowasp_{package}")
    function = f"run_{tool.replace('-', '_')}"
    program = f"import sys; from yowasp_{package} import {function}; sys.exit({function}(sys.argv[1:]))"
    return run([sys.executable, "-P", "-c", program, *arguments], folder, name=tool)
