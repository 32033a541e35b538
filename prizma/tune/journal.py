"""Finished trials, a line each, so that a search which was stopped goes on where it was."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from prizma.errors import PrizmaError
from prizma.system import kinds
from prizma.system.outputs import check_output

_FIRST_LINE = b"prizma trials 1\n"


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:32]


class Journal:
    """A trial is filed under a digest of all that its result depends on, so no other search can mistake it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._results: dict[str, list[Any]] = {}
        for line in file:
            check, _, entry = line.rstrip(b"\n").partition(b" ")
            if check == _digest(entry).encode():  # A line that was cut short or damaged is only tried again.
                self._results.update(json.loads(entry))

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Journal]:
        check_output(path, kinds.TRIALS)
        try:
            file = path.open("a+b")
        except OSError as error:
            raise PrizmaError(f"{path}: cannot keep the trials in it: {error.strerror}") from None
        with file:
            file.seek(0)
            if not file.readline():
                file.write(_FIRST_LINE)
            yield cls(file)

    def find(self, subject: str) -> list[Any] | None:
        return self._results.get(_digest(subject.encode()))

    def add(self, subject: str, result: tuple[Any, ...]) -> None:
        key = _digest(subject.encode())
        self._results[key] = list(result)
        entry = json.dumps({key: result}).encode()
        # The break comes first, to end any line that an interruption left open.
        self._file.write(b"\n" + _digest(entry).encode() + b" " + entry)
        self._file.flush()
