"""Writes a file whole or not at all, and only over a file of its own kind."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from prizma.errors import PrizmaError
from prizma.system.kinds import Kind

_BYTES_JUDGED = 1 << 16


def _descriptor(path: Path) -> int | None:
    """Of a file that the shell has opened for us. Opening it anew would ignore `>>`, and what is already written."""
    if path.parent.resolve() == Path("/dev/fd").resolve() and path.name.isdecimal():
        return int(path.name)
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or path.is_fifo() or os.path.realpath(path) == os.devnull


def check_output(path: Path, kind: Kind) -> None:
    """Refuse a path at which writing would destroy anything but an earlier output of this kind."""
    if not path.exists() or _is_stream(path):
        return
    if not (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
        raise PrizmaError(f"{path}: cannot write it: it is {'read-only' if path.is_file() else 'not a file'}")
    with path.open("rb") as file:
        start = file.read(_BYTES_JUDGED)
    if start and not kind.matches(start):
        raise PrizmaError(f"{path} is not {kind.name}, so it was left as it is: move it, or write somewhere else")


def check_folder(folder: Path, kinds: Mapping[str, Kind]) -> None:
    """`kinds` is by file name, which may be a glob."""
    for name, kind in kinds.items():
        for path in sorted(folder.glob(name)):
            check_output(path, kind)


@contextmanager
def replacing(path: str | PathLike[str], kind: Kind) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds. Until then, `path` stays as it was.

    Standard output, a pipe and /dev/null are not replaced, but written to as the block goes.
    """
    path = Path(path)
    target = Path(os.path.realpath(path))  # so that a link stays a link
    draft = target.parent / f".prizma-{os.urandom(6).hex()}.tmp"
    try:
        check_output(path, kind)
        if stream := _is_stream(path):
            descriptor = _descriptor(path)
            file = path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
        else:
            file = draft.open("xb")
    except OSError as error:
        raise PrizmaError(f"{path}: cannot write it: {error.strerror}") from None
    if stream:
        with file:
            yield file
        return
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_output(path, kind)  # A long run leaves time for another file to take the name.
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write(path: str | PathLike[str], kind: Kind, content: bytes) -> None:
    with replacing(path, kind) as file:
        file.write(content)
