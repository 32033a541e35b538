"""Running outside programs, and the folder in which their results are kept."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from prizma.errors import ToolError

_LINES_SHOWN = 25


def cache_folder() -> Path:
    folder = Path(os.environ.get("PRIZMA_CACHE") or platformdirs.user_cache_dir("prizma")).resolve()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ToolError(f"cannot keep a cache in {folder}: set PRIZMA_CACHE to a folder that you can write")
    return folder


def require_posix(task: str) -> None:
    if sys.platform == "win32":
        raise ToolError(f"{task} needs Linux or macOS: on Windows, run Prizma under WSL")


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-_LINES_SHOWN:])


def run(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    name: str = "",
) -> str:
    """The program's output. If it fails, the error holds the end of that output."""
    # A tool that is stopped would leave its own temporary files behind.
    with tempfile.TemporaryDirectory(prefix="prizma-", ignore_cleanup_errors=True) as scratch:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "TMPDIR": scratch, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    if done.returncode:
        raise ToolError(
            f"{name or Path(command[0]).name} failed with status {done.returncode}:\n{last_lines(done.stdout)}"
        )
    return done.stdout
