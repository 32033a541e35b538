"""How the program ends when a signal stops it, or when its standard streams cannot be written."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import psutil

_RETRY_SECONDS = 0.2


def fill_closed_streams() -> None:
    """Else the next file to be opened would become the stream. Writing to these fails, as it would have."""
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), "r" if name == "stdin" else "w"))


def say(text: str, stream: TextIO) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes again as it exits, and would complain of the same text.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def note(line: str) -> None:
    """To standard error. No work is given up for want of a place to describe it."""
    with suppress(OSError):
        say(line + "\n", sys.stderr)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """A signal to stop ends every descendant process, and unwinds the block so that its temporary files go."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.terminate()
        # This repeats until the block is left: a thread may start another tool, and LLVM's callbacks drop exceptions.
        sys.unraisablehook = lambda _: None
        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
        if sys.exception() is None:  # Otherwise it is unwinding already.
            raise KeyboardInterrupt

    numbers = () if sys.platform == "win32" else (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        yield
    except BaseException:
        if not received:
            raise
    finally:
        for number in (signal.SIGALRM, *numbers) if received else ():
            signal.signal(number, signal.SIG_IGN)  # All that remains is to exit.
    if received:
        sys.exit(128 + received[0])
