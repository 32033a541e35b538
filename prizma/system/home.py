"""Finds room for caches when the user's home cannot be written, as in many containers and services."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def make_caches_writable() -> None:
    """Numba, Matplotlib, the WebAssembly tools and `tools.cache_folder` all follow XDG_CACHE_HOME."""
    # Path's own expanduser raises for a user who has no home.
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    nearest = next(filter(os.path.exists, (usual, *usual.parents)), usual)
    if sys.platform == "linux" and not (usual.is_absolute() and os.access(nearest, os.W_OK)):
        with suppress(OSError):  # With no temporary folder either, only what needs one should fail.
            os.environ["XDG_CACHE_HOME"] = os.environ.get("PRIZMA_CACHE") or _private_folder()


def _private_folder() -> str:
    """The same one each time, unless another user has a hand in it: caches hold code that we run."""
    folder = Path(tempfile.gettempdir(), f"prizma-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    if folder.lstat().st_uid == os.getuid() and not folder.lstat().st_mode & 0o022:
        return str(folder)
    for_this_run = tempfile.mkdtemp(prefix="prizma-")
    atexit.register(shutil.rmtree, for_this_run, ignore_errors=True)
    return for_this_run
