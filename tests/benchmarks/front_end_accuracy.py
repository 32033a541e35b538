"""Accuracy after one pass behind a front end, beside streaming LDA on the same features.

Usage: front_end_accuracy.py FILE.npz ...

Each file has a `label`, a `phase` and `is_test` for each recording or image. Phases are learned in turn. It also has
either `images`, or `samples` with the `start` of each recording and the `window`, `hop` and `segments` to use.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from prizma import FilterBank, Gradients, PrizmaClassifier
from prizma.golden_model.input.front_end import Extractor
from prizma.learner.recordings import Recordings
from prizma.spec.frames import RowKind, tags_of


def features_of(front_end, item):
    frames = Recordings(front_end, [item]).frames if isinstance(front_end, FilterBank) else item.reshape(1, -1)
    return Extractor(front_end)(frames.astype(np.int16), tags_of(RowKind.UNLABELLED, len(frames))).features


def measure(data):
    if "images" in data:
        items, model = data["images"], PrizmaClassifier("image", front_end=Gradients(*data["images"].shape[1:]))
    else:
        bank = FilterBank(*(int(data[name]) for name in ("window", "hop", "segments")))
        items, model = np.split(data["samples"], data["start"][1:]), PrizmaClassifier(front_end=bank)
    order = np.argsort(data["phase"], kind="stable")
    train, test = order[~data["is_test"][order]], np.flatnonzero(data["is_test"])
    model.fit([items[at] for at in train], data["label"][train])

    def windows(chosen):
        rows = [features_of(model.config_.front_end, items[at]) for at in chosen]
        return np.concatenate(rows), data["label"][chosen].repeat([*map(len, rows)])

    rows, labels = windows(test)
    answers = model.classes_[model.process([items[at] for at in test])["label"]]
    # Streaming LDA ends where this does, whatever the order of the rows.
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4).fit(*windows(train)).score(rows, labels)
    return f"{model.config_.features} | {(answers == labels).mean():.3f} | {lda:.3f} | {model.state_bits_ / 1000:,.0f}"


if __name__ == "__main__":
    print("| Set | Features | Prizma | LDA | Prizma, kbit |")
    for path in map(Path, sys.argv[1:]):
        print(f"| {path.stem} | {measure(dict(np.load(path)))} |", flush=True)
