"""Runs the contenders over growing numbers of rows."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from prizma.bench import contenders
from prizma.bench.workload import Workload


class Timing(NamedTuple):
    interface: str
    learner: str
    operation: str
    features: int
    rows: int
    seconds: float
    megabytes: float


def timings(
    work: Workload, interface: str, sizes: Iterable[int], budget: float, show: Callable[[str], object]
) -> Iterator[Timing]:
    """A size is left out if the smaller ones say that it would take over `budget` seconds."""
    with tempfile.TemporaryDirectory(prefix="prizma-") as folder:
        files = contenders.Files(work, Path(folder))
        usual, linear = contenders.peers_of(work.config)
        learners: dict[str, Callable[[], dict[str, contenders.Trial]]] = {
            "python": {
                "prizma": lambda: contenders.prizma(work, "golden"),
                usual: lambda: contenders.peer(work, usual),
                linear: lambda: contenders.peer(work, linear),
            },
            "cli": {"prizma": files.prizma, usual: lambda: files.peer(usual)},
            "rtl": {"prizma": lambda: contenders.prizma(work, "rtl")},
        }[interface]
        for learner, prepare in learners.items():
            show(f"Timing {learner} through {interface}, at {work.config.features} features")
            for operation, trial in prepare().items():
                done: list[Timing] = []
                for rows in sorted(sizes):
                    if _expected_seconds(done, rows) > budget:
                        break
                    done.append(Timing(interface, learner, operation, work.config.features, rows, *trial(rows)))
                yield from done


def _expected_seconds(done: list[Timing], rows: int) -> float:
    """By the line through the last two. One alone cannot tell a start-up cost from a rate."""
    if len(done) < 2:
        return 0
    earlier, last = done[-2:]
    return last.seconds + (last.seconds - earlier.seconds) * (rows - last.rows) / (last.rows - earlier.rows)
