"""Measures the figures on learning in docs/results.md that `prizma report` does not, as Markdown tables."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.metrics import roc_auc_score

from prizma.golden_model import streams
from prizma.golden_model.evaluation import calibration_error, evaluate
from prizma.golden_model.streams import LabelledSet, Rows, joined
from prizma.report import contests
from prizma.report.contests import Contest
from prizma.report.datasets import from_files
from prizma.report.methods import case, scaled, tuned
from prizma.report.trials import Core, trial
from prizma.spec.presets import MOST_UPDATE_BITS

SEEDS = (1000, 1001, 1002)  # No setting was chosen on these.
paper = partial(streams.structured_permuted, epochs=15)


def learn(stream, preset, seed, **changes):
    model = Core(preset).learner(lambda config: config.replace(**changes))(stream, seed)
    return model, evaluate(model, stream)


def table(title, columns, lines, style=".3f", seeds=SEEDS):
    """Each line is a name and a function from a seed to that line's figures."""
    print(f"\n### {title}\n\n| | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, figures in lines:
        means = np.mean([figures(seed) for seed in seeds], axis=0)
        print(f"| {name} | {' | '.join(f'{mean:{style}}' for mean in means)} |", flush=True)


def synthetic(features, classes, balanced, seed):
    weights = 0.7 ** np.arange(classes) + 0.1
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
    return LabelledSet("synthetic", Rows(*rows))


def on_and_off(make, base, off, seed):
    on, off = (learn(make(seed), "paper", seed, **base, **changes)[1] for changes in ({}, off))
    return on.accuracy, on.forgetting, off.accuracy, off.forgetting


def beside_peers(make_data, seed):
    contest = Contest.of(make_data(seed))
    peers = [case(key, tuned(key, contest.validation(seed)), contest.scaled_stream) for key in ("lda", "qda")]
    pairs = (Core("sensor").learner(), contest.stream), *peers
    return [trial(*pair, seed, only_at_end=True)["accuracy"] for pair in pairs]


def gain_from_wide_words(make, preset, seed):
    def widened(config):
        above = config.input_bits - config.input_fraction
        bits, fraction = min(16, 11 + above), min(22, MOST_UPDATE_BITS - above)
        weights = {"weight_bits": fraction + 2, "weight_fraction": fraction, "step_bits": 24, "head_bits": 20}
        return config.replace(input_bits=bits, input_fraction=bits - above, **weights)

    usual, wide = (trial(Core(preset).learner(change), make, seed, only_at_end=True) for change in (None, widened))
    return [wide["accuracy"] - usual["accuracy"]]


def held_back_classes(contest, seed):
    stream = contest.stream(seed)
    model, _ = learn(replace(stream, train=stream.train[:-1]), "sensor", seed)
    known, unknown = joined(stream.test[:-1]).features, stream.test[-1].features
    scores = model.novelty_score(np.concatenate([known, unknown]))
    auroc = roc_auc_score(np.arange(len(scores)) >= len(known), scores)
    return auroc, model.is_novel(unknown).mean(), model.is_novel(known).mean()


def enrolment(contest, seed):
    """The last class arrives with 20 rows, after all the others."""

    def enrolling(seed):
        stream = contest.stream(seed)
        last, tests, new = stream.train[-1], joined(stream.test), stream.classes - 1
        twenty = last.pick(np.flatnonzero(last.labels == new)[:20])
        phases = [phase for phase in (*stream.train[:-1], last.pick(last.labels != new), twenty) if len(phase.labels)]
        return replace(stream, train=phases, test=[tests.pick(tests.labels == new), tests.pick(tests.labels != new)])

    lda = case("lda", tuned("lda", contest.validation(seed)), partial(scaled, enrolling, contest.data.pictures))
    pairs = (Core("sensor").learner(), enrolling), lda
    return np.transpose([trial(*pair, seed)["matrix"][-1] for pair in pairs]).ravel()


def calibration_errors(contest, seeds):
    """The seeds' test rows are pooled, since chance alone gives a few rows a large error."""

    def pooled(preset, shuffled):
        parts = []
        for seed in seeds:
            stream = streams.interleaved(contest.stream(seed), seed) if shuffled else contest.stream(seed)
            model, (rows, labels) = Core(preset).learner()(stream, seed), joined(stream.test)
            evaluate(model, stream, only_at_end=True)
            parts.append((model.predict_proba(rows), labels))
        return [*map(np.concatenate, zip(*parts, strict=True))]

    own = contest.presets[0]
    runs = [pooled(*each) for each in [(own, False), (own, True), ("tiny", False), ("paper", False), ("paper", True)]]
    return [np.mean(runs[0][0].argmax(axis=1) == runs[0][1]), *(calibration_error(*run) for run in runs)]


def confidence(sets):
    chosen = [contests.of_digits()[0], *map(Contest.of, sets)]
    lines = [(f"{each.key}, `{each.presets[0]}`", partial(calibration_errors, each)) for each in chosen]
    columns = ["Accuracy", "In turn", "Shuffled", "`tiny`, in turn", "`paper`, in turn", "`paper`, shuffled"]
    table("Calibration error", columns, lines, seeds=[SEEDS])


def mechanisms():
    def interleaved(seed):
        return streams.interleaved(paper(seed), seed)

    never_consolidate, one_pass = {"mastery_rows": 0, "load_balancing": False}, streams.structured_permuted
    cases = [
        ("Plasticity window: 5 domains, 3 experts", one_pass, {"experts": 3}, {"plasticity_window": False}),
        ("Consolidation: slow drift", lambda seed: streams.drifting(paper(seed, domains=2)), {}, never_consolidate),
        ("Load balancing: interleaved", interleaved, {}, {"load_balancing": False}),
        ("Reawakening: relabelled", lambda seed: streams.relabelled(paper(seed)), {}, {"conflict_limit": 0}),
    ]
    lines = [(name, partial(on_and_off, *rest)) for name, *rest in cases]
    table("Mechanisms", ["Accuracy, on", "Forgetting, on", "Accuracy, off", "Forgetting, off"], lines)


def set_aside(sets):
    bundled = [
        LabelledSet(name, Rows(*getattr(datasets, f"load_{name}")(return_X_y=True))) for name in ("wine", "iris")
    ]
    makers = {data.title: lambda seed, data=data: data for data in bundled + sets}
    for features, classes, balanced in [(8, 2, False), (12, 8, True), (20, 30, False), (48, 5, True), (128, 4, False)]:
        name = f"synthetic, {features} features, {classes} {'' if balanced else 'un'}balanced classes"
        makers[name] = partial(synthetic, features, classes, balanced)
    lines = [(name, partial(beside_peers, make)) for name, make in makers.items()]
    table("`sensor` on small sets", ["Prizma", "LDA", "QDA"], lines)


def real(sets):
    chosen = [contests.of_digits()[0], *(contest for data in sets for contest in contests.of_set(data))]
    lines = [("`paper`", partial(gain_from_wide_words, paper, "paper"))]
    lines += [
        (f"`{preset}`, {contest.key}", partial(gain_from_wide_words, contest.stream, preset))
        for contest in chosen
        for preset in contest.presets
    ]
    table("Wide words", ["Change in accuracy"], lines, "+z.3f")

    def sensors(figures):
        wanted = [each for each in chosen if "sensor" in each.presets and each.stream.function is streams.split]
        return [(contest.key, partial(figures, contest)) for contest in wanted if contest.stream(0).classes > 4]

    table("Unknown input", ["AUROC", "Unknown rows flagged", "False alarms"], sensors(held_back_classes))
    columns = ["New class", "New class, LDA", "Old classes", "Old classes, LDA"]
    table("Enrolment from 20 rows", columns, sensors(enrolment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".npz files with X and y, and perhaps is_test and domain")
    parser.add_argument("--aside", nargs="+", type=Path, default=[], help="more, on which no setting was chosen")
    parser.add_argument("--only", choices=("mechanisms", "aside", "real", "confidence"))
    arguments = parser.parse_args()
    if arguments.only in (None, "mechanisms"):
        mechanisms()
    for name, tables, paths in (
        ("aside", set_aside, arguments.aside),
        ("real", real, arguments.files),
        ("confidence", confidence, arguments.files + arguments.aside),
    ):
        if arguments.only in (None, name):
            tables([from_files(path.stem, path) for path in paths])
