"""The learners that are timed. Each gives `fit` and `predict` as functions from a number of rows to their cost."""

from __future__ import annotations

import io
import json
import resource
import sys
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from prizma.bench.workload import Cost, Workload, cost_of, measure
from prizma.host.scaling import Scaling
from prizma.learner.classifier import PrizmaClassifier
from prizma.run.lda import StreamingLda
from prizma.spec.frames import labelled
from prizma.system.tools import run

Trial = Callable[[int], Cost]

_MLP = {"hidden_layer_sizes": (48,), "activation": "tanh", "solver": "sgd", "batch_size": 128}
_MLP_SCRIPT = f"""
import sys, numpy
from sklearn.neural_network import MLPClassifier
table = numpy.loadtxt(sys.argv[1], delimiter=",", ndmin=2)
MLPClassifier(**{_MLP!r}).partial_fit(table[:, :-1], table[:, -1], classes=range(int(sys.argv[2])))
"""
# A child's peak memory starts from its parent's, so a small parent stands between.
_LAUNCHER = """
import json, resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(json.dumps(list(resource.getrusage(resource.RUSAGE_CHILDREN))))
"""


def _in_process(work: Workload, learn: Callable[..., object], predict: Callable[..., object]) -> dict[str, Trial]:
    def learn_all(rows: int) -> None:
        for chunk in work.chunks(rows):
            learn(*chunk)

    def predict_all(rows: int) -> None:
        for chunk in work.chunks(rows):
            predict(chunk.features)

    return {"fit": partial(measure, learn_all), "predict": partial(measure, predict_all)}


def prizma(work: Workload, backend: str) -> dict[str, Trial]:
    """It has learned the block once already, so that its experts are in use."""
    model = PrizmaClassifier(config=work.config).calibrate(work.block.features)
    model.partial_fit(*work.block, classes=range(work.config.classes)).move_to(backend)
    return _in_process(work, model.partial_fit, model.predict)


def mlp(work: Workload) -> dict[str, Trial]:
    model = MLPClassifier(**_MLP, random_state=0).partial_fit(*work.block, classes=range(work.config.classes))

    def learn(features: Any, labels: Any) -> None:
        model.batch_size = min(len(labels), _MLP["batch_size"])  # type: ignore[call-overload]
        model.partial_fit(features, labels)

    return _in_process(work, learn, model.predict)


def lda(work: Workload) -> dict[str, Trial]:
    model = StreamingLda(Scaling.calibrate(work.config, work.block.features), work.config.classes)

    def learn(features: Any, labels: Any) -> None:
        model.learn(features, labelled(labels))

    learn(*work.block)
    model.predict(work.block.features[:1])
    return _in_process(work, learn, model.predict)


class Files:
    """Whole programs on a CSV file, from start to answer. `prizma run` also scores every row, and trains an LDA."""

    def __init__(self, work: Workload, folder: Path) -> None:
        self._work, self._folder = work, folder
        work.config.save(folder / "config.toml")

    @cached_property
    def _lines(self) -> list[bytes]:
        text = io.BytesIO()
        np.savetxt(text, np.column_stack(self._work.block), fmt="%.3g", delimiter=",")
        return text.getvalue().splitlines(keepends=True)

    def _write(self, rows: int) -> Path:
        path = self._folder / "rows.csv"
        with path.open("wb") as file:
            for chunk in self._work.chunks(rows):
                file.writelines(self._lines[: len(chunk.labels)])
        return path

    def _run(self, *arguments: object) -> Cost:
        said = run([sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)], name="a timed program")
        return cost_of(resource.struct_rusage(json.loads(said.splitlines()[-1])))

    def prizma(self) -> dict[str, Trial]:
        """From a checkpoint, since one row is too few for most configs to calibrate on."""
        command, checkpoint = ("-m", "prizma", "run"), self._folder / "model.prizma"
        first = self._write(len(self._work.block.labels))
        self._run(*command, first, "--config", self._folder / "config.toml", "--save", checkpoint)
        return {
            "fit": lambda rows: self._run(*command, self._write(rows), "--resume", checkpoint),
            "predict": lambda rows: self._run(*command, "--test", self._write(rows), "--resume", checkpoint),
        }

    def mlp(self) -> dict[str, Trial]:
        return {"fit": lambda rows: self._run("-c", _MLP_SCRIPT, self._write(rows), self._work.config.classes)}
