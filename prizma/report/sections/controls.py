"""E2 to E5: noise, capacity, feedback, and the stream that no learner can master."""

from __future__ import annotations

from collections.abc import Iterator

from matplotlib.figure import Figure

from prizma.golden_model.floating.inputs import lifted
from prizma.golden_model.floating.paper_learner import PaperLearner
from prizma.golden_model.peers.mlp import Mlp
from prizma.golden_model.streams import Stream, checkerboard_ceiling, rotating_checkerboard
from prizma.page.document import Block, Heading, Plot, Table
from prizma.page.drawing import COLOURS, GREY, drawing
from prizma.report import printed
from prizma.report.charts import shared_legend, sweep
from prizma.report.contenders import FLOAT, NAMES, SOURCES
from prizma.report.lab import Cases, Lab, Results
from prizma.report.recipe import recipe
from prizma.report.statistics import estimate, plus_minus, seed_range, shown
from prizma.report.trials import MEASURES, floating, with_room_for

TITLE = "E2 to E5: the controls"


def _lifted_checkerboard(seed: int, epochs: int) -> Stream:
    return lifted(rotating_checkerboard(seed, epochs=epochs), seed)


def measure(lab: Lab) -> Results:
    core, clean, seeds = lab.core(), lab.benchmark(), lab.seeds(5)
    noisy = {noise: lab.benchmark(noise=float(noise)) if float(noise) else clean for noise in lab.sweep([*printed.E2])}
    board, learners = recipe(rotating_checkerboard, epochs=lab.epochs(30)), FLOAT | {"fixed": core.learner()}
    cases: Cases = {
        "E2": {
            noise: {name: (learners[name], stream) for name in ("random", "mlp", "fixed")}
            for noise, stream in noisy.items()
        },
        "E3": {
            experts: {
                "random": (floating(PaperLearner, experts=int(experts)), clean),
                "fixed": (core.learner(recipe(with_room_for, int(experts))), clean),
            }
            for experts in lab.sweep([*printed.E3])
        },
        "E4": {name: (learners[name], clean) for name in (*printed.E4, "fixed")},
        "E5": {
            "random": (floating(PaperLearner, hidden=32, experts=5), board),
            "mlp": (floating(Mlp, hidden=(64, 64), rate=0.2), recipe(_lifted_checkerboard, epochs=lab.epochs(40))),
            "fixed": (core.learner(), board),
        },
    }
    results = lab.compare(cases, seeds)
    ceilings = [checkerboard_ceiling(rotating_checkerboard(seed)) for seed in seeds]
    results["E5"]["ceiling"] = {"accuracy": estimate(ceilings)}
    gaps = {
        experiment: max(
            abs(ours[measure]["mean"] - figure)
            for _, figures, ours, _ in _lines(results, experiment)
            for measure, figure in zip(MEASURES, figures, strict=False)
        )
        for experiment in cases
    }
    return results | {"largest_gap_from_printed": gaps}


def _lines(results: Results, experiment: str) -> Iterator[tuple[str, tuple[float, ...], Results, Results | None]]:
    """A name, the printed accuracy and perhaps forgetting, the float learner's results, and any in fixed point."""
    found = results[experiment]
    if experiment == "E2":
        for name in "random", "mlp":
            for noise, own in found.items():
                fixed = own["fixed"] if name == "random" else None
                yield f"{NAMES[name]}, noise {noise}", printed.E2[noise][name], own[name], fixed
    elif experiment == "E3":
        for experts, own in found.items():
            yield f"{experts} experts", printed.E3[experts], own["random"], own["fixed"]
    else:
        table = printed.E4 if experiment == "E4" else {name: (figure,) for name, figure in printed.E5.items()}
        for name, figures in table.items():
            yield NAMES[name], figures, found[name], found["fixed"] if name == "random" else None


def _table(results: Results, experiment: str) -> Table:
    lines = list(_lines(results, experiment))
    measures = MEASURES[: len(lines[0][1])]
    columns = ["", *(f"{measure.capitalize()}: {kind}" for measure in measures for kind in ("paper", "float", "fixed"))]
    rows = []
    for name, figures, ours, fixed in lines:
        row = [name]
        for measure, figure in zip(measures, figures, strict=True):
            row += [plus_minus(figure), shown(ours[measure]), shown(fixed[measure]) if fixed else ""]
        rows.append(row)
    gap = results["largest_gap_from_printed"][experiment]
    return Table(columns, rows, f"The float reproduction is at most {gap:.3f} from a printed figure.")


def present(results: Results) -> list[Block]:
    return [
        f"Figures are over {seed_range(results['E5']['mlp']['accuracy'])}. The paper prints no intervals for these.",
        Plot(_curves(results), "Accuracy against noise (E2) and against the size of the pool (E3)."),
        Heading("E2: noise blurs the domains"),
        _table(results, "E2"),
        Heading("E3: fewer experts than the five domains"),
        _table(results, "E3"),
        Heading("E4: random or exact feedback"),
        "The printed figure for exact feedback has the sign error described under E1. The hardware's head has only "
        "fixed random feedback.",
        _table(results, "E4"),
        Heading("E5: the same inputs with conflicting labels"),
        "Three tasks turn a checkerboard over the same square, so nothing in a row tells its task. The ceiling gives "
        "each point the label that most tasks give it. As in the paper, Prizma sees the raw points, and the MLP sees "
        "120 fixed Gaussian bumps.",
        _table(results, "E5"),
    ]


def _curves(results: Results) -> Figure:
    with drawing() as figure:
        noise, pool = figure.subplots(1, 2, sharey=True)
        panels = [
            (noise, results["E2"], {level: figures["random"] for level, figures in printed.E2.items()}),
            (pool, results["E3"], printed.E3),
        ]
        for axes, found, figures in panels:
            places = [*map(float, figures)]
            axes.plot(places, [pair[0] for pair in figures.values()], "s--", color=GREY, label=SOURCES[0], zorder=3)
            for name, source, colour in zip(("random", "fixed"), SOURCES[1:], COLOURS, strict=False):
                sweep(axes, {place: own[name] for place, own in found.items()}, color=colour, label=source)
            axes.set_xticks(places)
        mlp = {level: own["mlp"] for level, own in results["E2"].items()}
        sweep(noise, mlp, color=COLOURS[2], label="MLP, float reproduction")
        noise.set(xlabel="Noise", ylabel="Accuracy", ylim=(0, 1))
        pool.set(xlabel="Experts")
        shared_legend(figure)
    return figure
