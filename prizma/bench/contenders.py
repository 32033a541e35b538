"""The learners that are timed. Each gives its operations as functions from a number of rows to their cost."""

from __future__ import annotations

import io
import json
import pickle
import resource
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import butter

from prizma.bench import peers
from prizma.bench.workload import Chunk, Cost, Workload, cost_of, measure
from prizma.learner.classifier import PrizmaClassifier
from prizma.learner.detector import NoveltyDetector
from prizma.spec.config import Config
from prizma.spec.filters import band_edges
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.spec.pooling import Axis, design_pooling
from prizma.system.tools import run

Trial = Callable[[int], Cost]

# A child's peak memory starts from its parent's, so a small parent stands between.
_LAUNCHER = """
import json, resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(json.dumps(list(resource.getrusage(resource.RUSAGE_CHILDREN))))
"""


def peers_of(config: Config) -> tuple[str, str]:
    """The one that a user would reach for, and a linear one."""
    return ("forest", "mahalanobis") if config.detects else ("mlp", "lda")


def float_front_end(config: Config) -> dict[str, Any]:
    """For `peers.as_rows`: as many bands or cells as the config's front end has, in the same places."""
    front_end = config.front_end
    if isinstance(front_end, FilterBank):
        filters = np.array([butter(1, band, "bandpass", fs=1) for band in pairwise(band_edges(front_end))], np.float32)
        return {"filters": filters, "window": front_end.window, "hop": front_end.hop, "segments": front_end.segments}
    if isinstance(front_end, Gradients):
        pooling = design_pooling(front_end)
        return {"down": _triangles(pooling.down, pooling.grid), "across": _triangles(pooling.across, pooling.grid)}
    return {}


def _triangles(axis: Axis, grid: int) -> peers.Array:
    distances = abs(np.arange(axis.pixels)[:, None] - axis.first - axis.pitch * np.arange(grid))
    return np.asarray((axis.pitch - distances).clip(0) / axis.pitch**2, np.float32)


def _in_process(work: Workload, **operations: Callable[..., object]) -> dict[str, Trial]:
    def trial(operation: Callable[..., object], rows: int) -> Cost:
        chunks = work.chunks(rows)

        def job() -> None:
            for chunk in chunks:
                operation(*chunk)

        return measure(job)

    return {name: partial(trial, operation) for name, operation in operations.items()}


def prizma(work: Workload, backend: str) -> dict[str, Trial]:
    """It has learned the block once already, so that its experts are in use."""
    model: Any = (NoveltyDetector if work.config.detects else PrizmaClassifier)(config=work.config)
    classes = {} if work.config.detects else {"classes": range(work.classes)}
    model.calibrate(work.block.inputs).partial_fit(*work.block, **classes).move_to(backend)
    watching = {"monitor": lambda inputs, _: model.monitor(inputs)} if work.config.detects else {}
    return _in_process(work, predict=lambda inputs, _: model.predict(inputs), fit=model.partial_fit, **watching)


def peer(work: Workload, name: str) -> dict[str, Trial]:
    """It answers first, while it still holds what it learned from the whole block."""
    model = peers.make(name, work.classes, work.config.false_alarm_rate)
    as_rows = partial(peers.as_rows, front_end=float_front_end(work.config))
    rows, labels = as_rows(*work.block)
    model.learn(rows, labels)
    model.predict(rows[:1])
    trials = _in_process(
        work, predict=lambda *chunk: model.predict(as_rows(*chunk)[0]), fit=lambda *chunk: model.learn(*as_rows(*chunk))
    )
    return {operation: peers.unchecked()(trial) for operation, trial in trials.items()}


class Files:
    """Whole programs on a CSV file, from start to answer. `prizma run` also scores what it learns."""

    def __init__(self, work: Workload, folder: Path) -> None:
        self._work, self._folder = work, folder
        work.config.save(folder / "config.toml")

    def _text(self, chunk: Chunk) -> bytes:
        """A line for each row, image or sample."""
        (inputs, labels), text = chunk, io.BytesIO()
        if isinstance(self._work.config.front_end, FilterBank):
            inputs, labels = np.concatenate(inputs), labels.repeat([*map(len, inputs)])
        table = inputs if self._work.config.detects else np.column_stack([inputs, labels])
        np.savetxt(text, table, fmt="%d" if self._work.config.front_end else "%.3g", delimiter=",")
        return text.getvalue()

    def _write(self, chunks: Iterable[Chunk]) -> Path:
        path, last, text = self._folder / "rows.csv", None, b""
        with path.open("wb") as file:
            for chunk in chunks:
                last, text = chunk, text if chunk is last else self._text(chunk)
                file.write(text)
        return path

    def _run(self, *arguments: object) -> Cost:
        said = run([sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)], name="a timed program")
        return cost_of(resource.struct_rusage(json.loads(said.splitlines()[-1])))

    def _trial(self, *arguments: object) -> Trial:
        return lambda rows: self._run(*arguments, self._write(self._work.chunks(rows)))

    def prizma(self) -> dict[str, Trial]:
        """From a checkpoint, since one row is too few for most configs to calibrate on."""
        command, checkpoint = ("-m", "prizma", "run"), self._folder / "model.prizma"
        first = self._write([self._work.block])
        self._run(*command, first, "--config", self._folder / "config.toml", "--save", checkpoint)
        return {
            "predict": self._trial(*command, "--resume", checkpoint, "--test"),
            "fit": self._trial(*command, "--resume", checkpoint),
        }

    def peer(self, name: str) -> dict[str, Trial]:
        config, setup = self._work.config, self._folder / "peer.pickle"
        settings = {"name": name, "classes": self._work.classes, "rate": config.false_alarm_rate}
        setup.write_bytes(pickle.dumps(settings | {"front_end": float_front_end(config)}))
        return {"fit": self._trial("-P", peers.__file__, setup)}
