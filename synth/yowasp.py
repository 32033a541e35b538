"""Yosys, nextpnr and their companions, from the YoWASP packages."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from prizma.errors import ToolError
from prizma.system.tools import run


def require(extra: str, *modules: str) -> None:
    if missing := [module.replace("_", "-") for module in modules if not find_spec(module)]:
        raise ToolError(f"synthesis needs {' and '.join(missing)}: install Prizma with its '{extra}' extra")


def yowasp(package: str, tool: str, folder: Path, *arguments: str) -> str:
    """These tools open relative paths only. Calling them through this interpreter needs nothing on PATH."""
    function = f"run_{tool.replace('-', '_')}"
    program = f"import sys; from yowasp_{package} import {function}; sys.exit({function}(sys.argv[1:]))"
    return run([sys.executable, "-P", "-c", program, *arguments], folder, name=tool)
