"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from prizma.errors import PrizmaError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds. Until then, `path` stays as it was."""
    target = Path(os.path.realpath(path))  # so that a link stays a link
    draft = target.with_name(f".prizma-{os.urandom(6).hex()}.tmp")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise PrizmaError(f"{path}: cannot write it: it is {'read-only' if target.is_file() else 'not a file'}")
        file = draft.open("xb")
    except OSError as error:
        raise PrizmaError(f"{path}: cannot write it: {error.strerror}") from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
