"""E1: the paper's main comparison, and its success criteria."""

from __future__ import annotations

from matplotlib.figure import Figure

from prizma.golden_model.streams import Stream, in_one_phase
from prizma.page.charts import accuracy_matrices
from prizma.page.document import Block, Heading, Headlines, Plot, Table
from prizma.page.drawing import COLOURS, GREY, drawing
from prizma.report import criteria, printed
from prizma.report.charts import shared_legend
from prizma.report.contenders import FLOAT, NAMES, SOURCES
from prizma.report.lab import Lab, Results
from prizma.report.recipe import Recipe, recipe
from prizma.report.statistics import plus_minus, seed_range, shown
from prizma.report.trials import MEASURES, with_room_for
from prizma.spec.config import Config

TITLE = "E1: the main comparison"


def _without_routing(config: Config) -> Config:
    unprotected = config.replace(plasticity_window=False, load_balancing=False, mastery_rows=0, probation_rows=0)
    return with_room_for(1, unprotected)


def _in_one_call(make_stream: Recipe, seed: int) -> Stream:
    return in_one_phase(make_stream(seed))


def measure(lab: Lab) -> Results:
    stream, core = lab.benchmark(), lab.core()
    fixed = {"random": core.learner(), "no_routing": core.learner(_without_routing)}
    cases = {
        kind: {name: (learner, stream) for name, learner in learners.items()}
        | {"in_one_call": (learners["random"], recipe(_in_one_call, stream))}
        for kind, learners in (("float", FLOAT), ("fixed", fixed))
    }
    results = lab.compare(cases, lab.seeds(criteria.LEAST_SEEDS, quick=2))
    verdicts = {
        kind: criteria.evaluated(own["random"], own["no_routing"], own["in_one_call"], results["float"])
        for kind, own in results.items()
    }
    within = {
        name: {
            measure: round(abs(round(results["float"][name][measure]["mean"], 3) - mean), 3) <= interval
            for measure, (mean, interval) in zip(MEASURES, figures, strict=True)
        }
        for name, figures in printed.E1.items()
    }
    return results | {"core": str(core), "criteria": verdicts, "within_printed_interval": within}


def present(results: Results) -> list[Block]:
    floats, fixed = results["float"], results["fixed"]
    ours, matrices = fixed["random"], {NAMES[name]: floats[name]["matrix"] for name in ("mlp", "ewc", "replay")}
    matrices |= {"Prizma, float, no routing": floats["no_routing"]["matrix"]}
    matrices |= {"Prizma, float": floats["random"]["matrix"], "Prizma, fixed point": ours["matrix"]}
    return [
        Headlines(
            [
                ("Accuracy, fixed point", shown(ours["accuracy"])),
                ("Forgetting, fixed point", shown(ours["forgetting"])),
                ("Accuracy, float", shown(floats["random"]["accuracy"])),
                ("Accuracy, as printed", plus_minus(*printed.E1["random"][0])),
            ]
        ),
        "Five domains of 24 features arrive in turn, and each reorders the features. The scenario is "
        f"domain-incremental. The float learners have the paper's settings. Fixed point ({results['core']}) "
        f"follows the hardware's own rule, one row at a time. Figures are over {seed_range(ours['accuracy'])}.",
        Plot(_side_by_side(results), "The paper's figures beside ours, with 95% intervals."),
        *(_table(results, measure) for measure in MEASURES),
        Heading("Why the exact-feedback row differs"),
        "The paper reports that exact feedback is worse than random feedback. That comes from a sign error in its "
        "prototype: the head's error reaches the encoder reversed, so the encoder climbs the classification loss. "
        "Random feedback has no sign to get wrong. We run both. With the right sign, exact feedback scores "
        f"{shown(floats['exact']['accuracy'])}, and with the error put back it scores "
        f"{shown(floats['sign_error']['accuracy'])}. The paper prints {plus_minus(*printed.E1['exact'][0])}.",
        Heading("The paper's success criteria"),
        _criteria(results["criteria"]),
        Heading("Accuracy matrices"),
        Plot(accuracy_matrices(matrices), "Means over the seeds. What fades down a column has been forgotten."),
    ]


def _table(results: Results, measure: str) -> Table:
    rows = [
        [
            NAMES[name],
            plus_minus(*figures[MEASURES.index(measure)]),
            shown(results["float"][name][measure]),
            shown(results["fixed"][name][measure]) if name in results["fixed"] else "",
            "yes" if results["within_printed_interval"][name][measure] else "no",
        ]
        for name, figures in printed.E1.items()
    ]
    columns = [measure.capitalize(), *SOURCES, "Float within the printed interval"]
    return Table(columns, rows, stressed=[list(printed.E1).index("random")])


def _criteria(verdicts: Results) -> Table:
    def cells(verdict: Results) -> list[str]:
        return [f"{verdict['figure']:.3f} {verdict['relation']} {verdict['limit']:.3f}", verdict["verdict"]]

    rows = [
        [ours["criterion"], *cells(ours), *cells(fixed)]
        for ours, fixed in zip(verdicts["float"], verdicts["fixed"], strict=True)
    ]
    caption = (
        f"The paper asks for {criteria.LEAST_SEEDS} seeds and intervals that are apart, so each test compares the "
        "nearer ends of two intervals. The last gives the learner the whole stream in one call, and asks that its "
        "mean accuracy stays above the lower end of its usual interval."
    )
    return Table(["Criterion", "Float", "", "Fixed point", ""], rows, caption)


def _side_by_side(results: Results) -> Figure:
    with drawing(9, 4.2) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for side, (axes, measure) in enumerate(zip(panels, MEASURES, strict=True)):
            for row, (name, figures) in enumerate(printed.E1.items()):
                ours = [results[kind][name][measure] for kind in ("float", "fixed") if name in results[kind]]
                bars = [figures[side], *((bar["mean"], bar["interval"] or 0) for bar in ours)]
                for at, (mean, interval) in enumerate(bars):
                    place, colour = row + 0.27 * (at - (len(bars) - 1) / 2), (GREY, *COLOURS)[at]
                    axes.barh(place, mean, 0.25, xerr=interval, color=colour, label=SOURCES[at], error_kw={"lw": 0.8})
                    axes.text(mean + interval + 0.012, place, f"{mean:.3f}", va="center", size=7)
            axes.set(title=measure.capitalize(), xlim=(0, 1.05))
            axes.grid(axis="x")
        panels[0].set_yticks(range(len(printed.E1)), [NAMES[name] for name in printed.E1])
        panels[0].set_ylim(len(printed.E1) - 0.4, -0.6)
        shared_legend(figure)
    return figure
