"""Measures the figures on learning in docs/results.md, and prints them as Markdown tables."""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prizma import Config, PrizmaClassifier
from prizma.golden_model import streams
from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.streams import Rows, Stream, joined

SEEDS = (1000, 1001, 1002)  # No setting was chosen on these.
IMAGE_ROWS = 4000  # in each phase
paper = partial(streams.structured_permuted, epochs=15)


def learn(stream, preset, seed, calibration=None, **changes):
    config = Config.preset(preset, features=stream.features, classes=stream.classes).replace(**changes)
    model = PrizmaClassifier(config=config, random_state=seed)
    model.calibrate(stream.sample(2000, seed) if calibration is None else calibration)
    return model, evaluate(model, stream)


def peers(stream):
    """LDA and QDA on all the rows at once, which is where their streaming forms end up."""
    models = LinearDiscriminantAnalysis("lsqr", 0.001), QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01)
    return [make_pipeline(StandardScaler(), model).fit(*joined(stream.train)) for model in models]


def mean_score(model, tests):
    return np.mean([model.score(*rows) for rows in tests])


def table(title, columns, lines):
    """Each line is a name and a function from a seed to that line's figures."""
    print(f"\n### {title}\n\n| | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, figures in lines:
        means = np.mean([figures(seed) for seed in SEEDS], axis=0)
        print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)


def from_file(path, seed):
    arrays, random = dict(np.load(path)), np.random.default_rng(seed)
    rows = Rows(arrays["X"], arrays["y"].astype(int))
    is_test, phase = (
        arrays.get("is_test", random.random(len(rows.labels)) < 0.3),
        arrays.get("domain", rows.labels // 2),
    )
    most = IMAGE_ROWS if rows.features.shape[1] > 128 else None
    train = [rows.pick(random.permutation(np.flatnonzero((phase == at) & ~is_test))[:most]) for at in np.unique(phase)]
    test = [rows.pick((phase == at) & is_test) for at in np.unique(phase)]
    return Stream(path.stem, int(rows.labels.max()) + 1, train, test)


def permuted(stream, seed):
    """Five domains, each with all the classes and its own order of features."""
    random = np.random.default_rng(seed)
    orders = [random.permutation(stream.features) for _ in range(5)]

    def dealt(parts):
        rows = joined(parts)
        hands = np.array_split(random.permutation(len(rows.labels)), 5)
        return [
            Rows(rows.features[hand][:, order], rows.labels[hand]) for hand, order in zip(hands, orders, strict=True)
        ]

    return replace(stream, train=dealt(stream.train), test=dealt(stream.test))


def synthetic(features, classes, seed, *, balanced):
    weights = None if balanced else 0.7 ** np.arange(classes) + 0.1
    rows = datasets.make_classification(
        400 * classes,
        features,
        n_informative=min(16, features * 3 // 4),
        n_redundant=0,
        n_classes=classes,
        weights=None if balanced else list(weights / weights.sum()),
        class_sep=1.5,
        random_state=seed,
    )
    return streams.split_classes("", Rows(*rows), seed)


def bundled(loader, seed):
    return streams.split_classes("", Rows(*loader(return_X_y=True)), seed)


def accuracy_and_forgetting(make, seed, **changes):
    scores = learn(make(seed), "paper", seed, **changes)[1]
    return scores.accuracy, scores.forgetting


def on_and_off(make, base, off, seed):
    return *accuracy_and_forgetting(make, seed, **base), *accuracy_and_forgetting(make, seed, **base, **off)


def beside_peers(make, preset, seed):
    stream = make(seed)
    return learn(stream, preset, seed)[1].accuracy, *(mean_score(peer, stream.test) for peer in peers(stream))


def beside_wide_words(make, preset, seed):
    stream = make(seed)
    config = Config.preset(preset, features=stream.features, classes=stream.classes)
    whole_bits = config.input_bits - config.input_fraction
    wide = {"input_bits": 11 + whole_bits, "input_fraction": 11, "weight_bits": 24, "weight_fraction": 22}
    return [
        learn(stream, preset, seed, **words)[1].accuracy for words in ({}, {**wide, "step_bits": 24, "head_bits": 20})
    ]


def held_back_classes(make, seed):
    stream = make(seed)
    model, _ = learn(replace(stream, train=stream.train[:-1]), "sensor", seed)
    known, unknown = joined(stream.test[:-1]).features, stream.test[-1].features
    scores = model.novelty_score(np.concatenate([known, unknown]))
    auroc = roc_auc_score(np.arange(len(scores)) >= len(known), scores)
    return auroc, model.is_novel(unknown).mean(), model.is_novel(known).mean()


def enrolment(make, seed):
    """The last class arrives with 20 rows, after all the others."""
    stream = make(seed)
    last, tests, new = stream.train[-1], joined(stream.test), stream.classes - 1
    twenty = last.pick(np.flatnonzero(last.labels == new)[:20])
    phases = *stream.train[:-1], last.pick(last.labels != new), twenty
    stream = replace(stream, train=[phase for phase in phases if len(phase.labels)])
    models = learn(stream, "sensor", seed)[0], peers(stream)[0]
    return [model.score(*tests.pick((tests.labels == new) == wanted)) for wanted in (True, False) for model in models]


def first_calibration(make, seed):
    stream = make(seed)
    return [learn(stream, "sensor", seed, rows)[1].accuracy for rows in (None, stream.train[0].features)]


def synthetic_tables():
    def interleaved(seed):
        return streams.interleaved(paper(seed), seed)

    makers = {"15 epochs": paper, "one pass": partial(paper, epochs=1), "interleaved from a cold start": interleaved}
    makers |= {f"noise {noise}": partial(paper, noise=noise) for noise in (0.3, 0.6, 0.9, 1.2)}
    lines = [(name, partial(accuracy_and_forgetting, make)) for name, make in makers.items()]
    table("The paper's benchmark", ["Accuracy", "Forgetting"], lines)

    never_consolidate = {"mastery_rows": 0, "load_balancing": False}
    mechanisms = [
        ("Plasticity window: 5 domains, 3 experts", makers["one pass"], {"experts": 3}, {"plasticity_window": False}),
        ("Consolidation: slow drift", lambda seed: streams.drifting(paper(seed, domains=2)), {}, never_consolidate),
        ("Load balancing: interleaved", interleaved, {}, {"load_balancing": False}),
        ("Reawakening: relabelled", lambda seed: streams.relabelled(paper(seed)), {}, {"conflict_limit": 0}),
    ]
    lines = [(name, partial(on_and_off, *case)) for name, *case in mechanisms]
    table("Mechanisms", ["Accuracy, on", "Forgetting, on", "Accuracy, off", "Forgetting, off"], lines)

    makers = {name: partial(bundled, getattr(datasets, f"load_{name}")) for name in ("wine", "iris")}
    for features, classes, balanced in [(8, 2, False), (12, 8, True), (20, 30, False), (48, 5, True), (128, 4, False)]:
        name = f"synthetic, {features} features, {classes} {'' if balanced else 'un'}balanced classes"
        makers[name] = partial(synthetic, features, classes, balanced=balanced)
    lines = [(name, partial(beside_peers, make, "sensor")) for name, make in makers.items()]
    table("`sensor` on data set aside", ["Prizma", "LDA", "QDA"], lines)


def real_tables(files):
    makers = {"digits": streams.split_digits} | {path.stem: partial(from_file, path) for path in files}
    images = {name: make for name, make in makers.items() if make(0).features > 128}
    sensors = {name: make for name, make in makers.items() if name not in images}
    by_domain = [path.stem for path in files if "domain" in np.load(path)]
    by_class = {name: make for name, make in sensors.items() if name not in by_domain and make(0).classes > 4}
    cases = [(f"`sensor`, {name}", make, "sensor") for name, make in sensors.items()]
    cases += [(f"`tiny`, {name}", make, "tiny") for name, make in by_class.items()]
    for name, make in images.items():
        cases.append((f"`image`, {name}", make, "image"))
        cases.append(
            (f"`image-domains`, permuted {name}", lambda seed, make=make: permuted(make(seed), seed), "image-domains")
        )

    table("Real data", ["Prizma", "LDA", "QDA"], [(name, partial(beside_peers, *case)) for name, *case in cases])
    lines = [(name, partial(beside_wide_words, *case)) for name, *case in [("`paper`", paper, "paper"), *cases]]
    table("Word lengths", ["Preset", "Wide words"], lines)
    lines = [(name, partial(held_back_classes, make)) for name, make in by_class.items()]
    table("Unknown input", ["AUROC", "Unknown rows flagged", "False alarms"], lines)
    lines = [(name, partial(enrolment, make)) for name, make in by_class.items()]
    table("Enrolment from 20 rows", ["New class", "New class, LDA", "Old classes", "Old classes, LDA"], lines)
    lines = [(name, partial(first_calibration, sensors[name])) for name in by_domain if name in sensors]
    table("Calibration", ["From all domains", "From the first alone"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".npz files with X and y, and perhaps is_test and domain")
    parser.add_argument("--only", choices=("synthetic", "real"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers complain of collinear features.
    if arguments.only != "real":
        synthetic_tables()
    if arguments.only != "synthetic":
        real_tables(arguments.files)
