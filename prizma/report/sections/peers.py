"""Prizma beside the methods that a user would pick instead, on real streams and on the paper's."""

from __future__ import annotations

from functools import partial

from matplotlib.figure import Figure

from prizma.errors import DataError, PrizmaError
from prizma.page.document import Block, Heading, Notice, Plot, Table
from prizma.page.drawing import COLOURS, drawing, label, plain_numbers
from prizma.report import contests
from prizma.report.charts import shared_legend
from prizma.report.contests import Contest
from prizma.report.lab import Lab, Results
from prizma.report.methods import METHODS, case, shown_settings, tuned
from prizma.report.recipe import Recipe, recipe
from prizma.report.statistics import seed_range, shown
from prizma.report.trials import trial

TITLE = "Beside the peers"

_MOST_QDA_NUMBERS = 50_000_000
_SHAPES, _COLOURS = "v^D*PxX<+sp", (2, 2, 2, 3, 0, 6, 6, 6, 7, 7, 7)
_MARKS = dict(zip(METHODS, zip(_SHAPES, _COLOURS, strict=True), strict=True))


def _contests(lab: Lab) -> list[Contest]:
    own = [contest for each in lab.sets() for contest in contests.of_set(each)]
    if lab.quick:
        return [*own, contests.of_digits()[0]]
    return [
        *own,
        *contests.of_digits(),
        Contest("the paper's benchmark, one pass", lab.benchmark(epochs=1), ("paper",)),
        Contest("the paper's benchmark, 15 epochs", lab.benchmark(), ("paper",), left_out=("offline",)),
    ]


def check(lab: Lab) -> None:
    """Raises what `measure` would about the user's data, so that it need not wait its turn."""
    contests.check_names(_contests(lab))
    for contest in (contest for data in lab.data for contest in contests.of_set(data)):
        contest.validation(0)(0)
        try:
            for preset in contest.presets:
                lab.core(preset).learner()(contest.stream(0), 0)
        except PrizmaError as error:
            raise DataError(f"{contest.key}: {error}") from None


def _tunings(lab: Lab, contest: Contest, seeds: range) -> dict[str, list[Recipe]]:
    """For each method that can take part, the job that tunes it for each seed."""
    stream = contest.stream(0)
    left_out = contest.left_out + ("qda",) * (stream.classes * stream.features**2 > _MOST_QDA_NUMBERS)
    keys = (key for key in METHODS if key not in left_out)
    return {key: [recipe(tuned, key, contest.validation(seed), lab.quick) for seed in seeds] for key in keys}


def measure(lab: Lab) -> Results:
    seeds, run = lab.seeds(3), partial(recipe, trial, only_at_end=True)
    tunings = {contest: _tunings(lab, contest, seeds) for contest in _contests(lab)}
    lab.run((job for methods in tunings.values() for jobs in methods.values() for job in jobs), "tuning")
    trials = {
        contest.key: {
            "prizma": {
                str(core): [run(core.learner(), contest.stream, seed) for seed in seeds]
                for core in map(lab.core, contest.presets)
            },
            "peers": {
                key: [run(*case(key, lab.run(jobs)[seed], contest.scaled_stream), seed) for seed in seeds]
                for key, jobs in methods.items()
            },
        }
        for contest, methods in tunings.items()
    }
    results = lab.summaries(trials)
    for contest, methods in tunings.items():
        stream, found = contest.stream(0), results[contest.key]
        found["title"], found["scenario"] = stream.title if contest.data else contest.key, stream.scenario
        found["shape"] = [sum(len(phase.labels) for phase in stream.train), stream.features, stream.classes]
        for key, jobs in methods.items():
            found["peers"][key]["settings"] = lab.run(jobs)
    return results


def present(results: Results) -> list[Block]:
    blocks: list[Block] = [
        "Accuracy at the end of each stream, as a mean over its test sets. Every method sees each row once and gets "
        "no task signal, unless its line says otherwise. Inputs are scaled on the first phase alone, except for the "
        "offline methods, which see all training rows at once.",
        "The float methods are tuned for each stream on a fifth of its training rows, or for the paper's benchmark on "
        "another seed, though a quick run skips that. Those rows come from every phase, which favours these methods. "
        "Prizma is not tuned here, but its presets were developed on the paper's benchmark, digits, pendigits, MNIST, "
        "Fashion-MNIST, gas drift and Myo.",
        "To bound their time, nearest neighbours and the SVM keep a random sample of a stream that is longer than "
        "their lines say, and are tuned with at most {:,} and {:,} rows. On such a stream, all the rows would serve "
        "them better.".format(*(METHODS[key].while_tuning["most_rows"] for key in ("knn", "svm"))),
        "Memory is what a method must keep to go on learning: every bit of the core's state with all experts counted, "
        "or 32 bits for each number of a float method. For nearest neighbours and the offline MLP it is the rows. For "
        "the SVM it is the support vectors and their weights, which are enough only to answer. No float method was "
        "tried with shorter words.",
    ]
    if all(key.startswith((contests.DIGITS, "the paper's")) for key in results):
        blocks.append(Notice("Only the built-in streams ran. Add MNIST or your own sets with --data or --openml."))
    caption = "Accuracy against memory. Up and to the left is better, and each panel has its own scales."
    blocks.append(Plot(_against_memory(results), caption))
    for contest in results.values():
        blocks += [Heading(contest["title"]), _table(contest)]
    return blocks


def _table(contest: Results) -> Table:
    def row(name: str, own: Results, privilege: str, settings: str) -> list[str]:
        scenario = "; ".join(filter(None, [contest["scenario"], privilege]))
        return [name, shown(own["accuracy"]), f"{own['memory_bits']['mean'] / 1000:,.0f}", scenario, settings]

    rows = [row("Prizma, fixed point", own, "", core) for core, own in contest["prizma"].items()]
    for key, own in contest["peers"].items():
        rows.append(row(METHODS[key].name, own, METHODS[key].privilege, shown_settings(own["settings"])))
    seeds = seed_range(own["accuracy"])
    caption = "{:,} training rows, {} features and {} classes, over {}.".format(*contest["shape"], seeds)
    return Table(["Method", "Accuracy", "kbit", "Scenario", "Settings"], rows, caption, range(len(contest["prizma"])))


def _against_memory(results: Results) -> Figure:
    across = min(3, len(results))
    down = -(-len(results) // across)
    with drawing(9 if across > 1 else 7, 2.1 * down + 1.1) as figure:
        for at, (key, contest) in enumerate(results.items()):
            axes = figure.add_subplot(down, across, at + 1, xscale="log", title=label(key, 34))
            points = [("Prizma, fixed point", own, "o", 1) for own in contest["prizma"].values()]
            points += [(METHODS[name].name, own, *_MARKS[name]) for name, own in contest["peers"].items()]
            for name, own, shape, colour in points:
                place = own["memory_bits"]["mean"] / 1e6, own["accuracy"]["mean"]
                axes.plot(*place, shape, color=COLOURS[colour], markersize=6, label=name, zorder=2 + (shape == "o"))
            axes.set(ylabel="" if at % across else "Accuracy", xmargin=0.1, ymargin=0.1)
            axes.locator_params("x", numticks=4)
            axes.minorticks_off()
            axes.grid(axis="y")
            plain_numbers(axes.xaxis)
        figure.supxlabel("Memory (Mbit)", size="medium")
        shared_legend(figure, 5 if across > 1 else 4, above=True)
    return figure
