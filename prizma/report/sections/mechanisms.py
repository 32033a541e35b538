"""The effect and the cost of each optional mechanism of the fixed-point core."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from prizma.golden_model.streams import Stream, interleaved, rotating_checkerboard, split_digits
from prizma.page.document import Block, Heading, Plot, Table
from prizma.page.drawing import drawing
from prizma.report import mechanism_trials as trials
from prizma.report.charts import shared_legend, sweep
from prizma.report.lab import Cases, Lab, Results
from prizma.report.recipe import recipe
from prizma.report.statistics import Estimate, bounds, estimate, seed_range, shown
from prizma.report.trials import reordered
from prizma.spec.config import Config
from prizma.spec.state import state_bits
from prizma.synth.estimate import core_for
from prizma.synth.estimate import measure as size_of
from prizma.synth.targets import TARGETS

TITLE = "The core's optional mechanisms"

_PAPER = Config.preset("paper")
_MODULES: dict[str, Any] = {"modules": 4, "settle_steps": 3}
_LANGEVIN: dict[str, Any] = {"settle_steps": 3, "langevin_noise": 0.25}
_SAMPLERS: dict[str, dict[str, Any]] = {
    "Langevin noise of 1/4, fixed": _LANGEVIN,
    "Langevin noise of 1/4, annealed": _LANGEVIN | {"langevin_schedule": "annealed"},
    "Softmax gate at 1/16 octave": {"gate_temperature": 1 / 16},
}
_TRACES: dict[str, Any] = {"trace_decay": 0.95, "update_delay": 8}
_LAGS = {"1": (1, 1), "4": (4, 4), "8": (8, 8), "1 to 8, at random": (1, 8)}
_STEPS = 0, 1, 2, 3, 4, 6
_WIDE = 256
_UNLIFTED = _PAPER.replace(features=_WIDE)
_LIFTED = _UNLIFTED.replace(lift="random", lift_units=32)
_COSTED = {
    "paper, with all off": _PAPER,
    "+ 4 modules and 3 steps of settling": _PAPER.replace(**_MODULES),
    "+ 3 steps with Langevin noise": _PAPER.replace(**_LANGEVIN),
    "+ the softmax gate": _PAPER.replace(gate_temperature=1 / 16),
    "+ traces over 8 rows": _PAPER.replace(**_TRACES),
    "+ learned feedback": _PAPER.replace(feedback="learned"),
    "2 features, and a radial lift of 96 units": _PAPER.replace(features=2, lift="radial", lift_units=96),
    f"{_WIDE} features, with no lift": _UNLIFTED,
    f"{_WIDE} features, and a random lift of 32 units": _LIFTED,
    "workspace, with all on": Config.preset("workspace"),
}


def _one_board(task: int, seed: int) -> Stream:
    stream = rotating_checkerboard(seed)
    return replace(stream, train=[stream.train[task]], test=[stream.test[task]])


def _cost(config: Config) -> Results:
    target = TARGETS["ecp5-85f"]
    size = size_of(core_for(config, target), target, False)
    counts = {"luts": size.luts, "dsps": size.dsps, "brams": size.brams, "state_bits": state_bits(config)}
    return {**counts, "cycles": size.timing.cycles_per_row}


def measure(lab: Lab) -> Results:
    seeds = lab.seeds(5)

    def compare(experiment: Callable[..., trials.Figures], cases: Cases) -> Results:
        return lab.compare(cases, seeds, experiment)

    benchmark, steps = lab.benchmark(4, noise=0.1), lab.sweep(_STEPS)
    digits, board = {"features": 64, "classes": 10}, {"features": 2, "classes": 2}
    dropouts = {
        "The benchmark, paper preset": (_PAPER.replace(**_MODULES), benchmark),
        "The same in 64 features, workspace preset": (
            Config.preset("workspace"),
            lab.benchmark(4, noise=0.1, features=64),
        ),
        # Settling needs a learned encoder, so the preset gives up its lattice and centres.
        "Split digits, sensor preset with a learned encoder": (
            Config.preset("sensor", **digits, **_MODULES),
            recipe(split_digits),
        ),
    }
    settling = {str(count): _PAPER.replace(modules=4, settle_steps=count) for count in steps}
    limited = {name: each.replace(outlier_limit=min(1, each.settle_steps)) for name, each in settling.items()}
    samplers = {"Noiseless": _PAPER} | {name: _PAPER.replace(**changes) for name, changes in _SAMPLERS.items()}
    lags, one_domain = dict(lab.sweep([*_LAGS.items()])), lab.benchmark(4, domains=1)
    shuffled = recipe(reordered, interleaved, recipe(split_digits, epochs=10))
    feedback = {
        side: {
            "The paper's benchmark": (_PAPER.replace(feedback=kind), lab.benchmark()),
            "Digits, shuffled, 10 epochs": (Config.preset("paper", **digits).replace(feedback=kind), shuffled),
        }
        for side, kind in (("without", "fixed"), ("with", "learned"))
    }
    lifts = {
        side: {
            f"Checkerboard, turned {60 * task} degrees": (Config.preset(preset, **board), recipe(_one_board, task))
            for task in range(2)
        }
        | {f"The benchmark in {_WIDE} features": (wide, lab.benchmark(1, features=_WIDE))}
        for side, preset, wide in (("without", "paper", _UNLIFTED), ("with", "workspace", _LIFTED))
    }
    costed = dict(lab.sweep([*_COSTED.items()]))
    return {
        "dropouts": compare(trials.dropout, dropouts),
        "settling": {
            "missing": compare(trials.dropout, {name: (each, benchmark) for name, each in settling.items()}),
            "spikes": compare(trials.spikes, {name: (each, benchmark) for name, each in limited.items()}),
            "cycles": {name: lab.run([recipe(_cost, each)])[0]["cycles"] for name, each in settling.items()},
        },
        "sampling": compare(
            trials.uncertainty, {name: (each, lab.benchmark(4, noise=0.6)) for name, each in samplers.items()}
        ),
        "rewards": compare(
            trials.late, {name: (each, _PAPER.replace(**_TRACES), one_domain) for name, each in lags.items()}
        ),
        "feedback": compare(trials.plain, feedback),
        "lift": compare(trials.plain, lifts),
        "cost": dict(zip(costed, lab.run(recipe(_cost, each) for each in costed.values()), strict=True)),
    }


def _verdict(changed: Estimate, usual: Estimate, sign: int = 1) -> str:
    """From the interval of the differences, seed by seed. `sign` is -1 where less is better."""
    gains = estimate([sign * (ours - theirs) for ours, theirs in zip(changed["values"], usual["values"], strict=True)])
    if gains["interval"] is None:
        return "too few seeds to tell"
    least, most = bounds(gains)
    return "helps" if least > 0 else "hurts" if most < 0 else "no clear gain"


def _won_back(case: Results) -> str:
    """Of the accuracy that a missing module costs when it is filled with the mean, the share that marking it saves."""
    lost = case["whole"]["mean"] - case["mean"]["mean"]
    return f"{(case['marked']['mean'] - case['mean']['mean']) / lost:.0%}" if lost > 0 else ""


def _side_by_side(results: Results, columns: tuple[str, str]) -> Table:
    pairs = {name: (case["accuracy"], results["with"][name]["accuracy"]) for name, case in results["without"].items()}
    rows = [[name, shown(usual), shown(changed), _verdict(changed, usual)] for name, (usual, changed) in pairs.items()]
    return Table(["Stream", *columns, "Verdict"], rows)


def _settling(results: Results) -> list[Block]:
    missing, spiky, cycles = results["missing"], results["spikes"], results["cycles"]
    ticks = [*map(int, cycles)], [f"{steps}\n{count:g}" for steps, count in cycles.items()]
    with drawing() as figure:
        energy, accuracy = figure.subplots(1, 2)
        for points, score, name in ((missing, "marked", "A module missing"), (spiky, "accuracy", "Spikes, limit 1")):
            sweep(energy, points, "energy", label=name)
            sweep(accuracy, points, score, label=name)
        for axes, name in ((energy, "Free energy above its usual level, in octaves"), (accuracy, "Accuracy")):
            axes.set(title=name, xlabel="Steps, and simulated cycles for a learned row")
            axes.set_xticks(*ticks)
        shared_legend(figure)
    return [
        Heading("Settling"),
        "The paper preset on the benchmark. A spike is normal noise of four deviations, on one value in twenty.",
        Plot(figure, "Free energy and accuracy against steps of settling."),
    ]


def _sampling(results: Results) -> list[Block]:
    (_, noiseless), *_ = results.items()

    def cell(case: Results, name: str, sign: int) -> str:
        return shown(case[name]) + ("" if case is noiseless else f", {_verdict(case[name], noiseless[name], sign)}")

    measures = ("accuracy", 1), ("calibration_error", -1), ("auroc", 1)
    return [
        Heading("Langevin noise and the softmax gate"),
        "The benchmark at noise 0.6, with its last domain left out as the novel one. Accuracy and novelty come from "
        "one sample, and probabilities from eight.",
        Table(
            ["", "Accuracy", "Calibration error", "Novelty AUROC"],
            [[name, *(cell(case, *each) for each in measures)] for name, case in results.items()],
        ),
    ]


def present(results: Results) -> list[Block]:
    dropouts, rewards = results["dropouts"], results["rewards"]
    return [
        f"The fixed-point learner, over {seed_range(next(iter(dropouts.values()))['whole'])}. A verdict comes from the "
        "95% interval of the differences, seed by seed. "
        "The benchmark has fewer epochs here, except in the test of learned feedback.",
        Heading("Modules and the broadcast"),
        "Every test row loses one of its four slices, at random. The benchmark has noise 0.1.",
        Table(
            ["Stream", "Whole rows", "Filled with the mean", "Marked missing", "Won back", "Verdict"],
            [
                [name, *(shown(case[each]) for each in ("whole", "mean", "marked")), _won_back(case), verdict]
                for name, case in dropouts.items()
                for verdict in [_verdict(case["marked"], case["mean"])]
            ],
        ),
        *_settling(results["settling"]),
        *_sampling(results["sampling"]),
        Heading("Eligibility traces"),
        "One domain of the benchmark. The core with traces is told only whether its answers were right, and not which "
        "answer a reward is for. The plain core is told the true labels, equally late.",
        Table(
            ["Rows late", "Commonest class", "Plain core", "With traces", "Verdict"],
            [
                [name, *(shown(case[each]) for each in ("commonest", "plain", "traces")), verdict]
                for name, case in rewards.items()
                for verdict in [_verdict(case["traces"], case["plain"])]
            ],
        ),
        Heading("Learned feedback"),
        _side_by_side(results["feedback"], ("Fixed signs", "Learned")),
        Heading("The lift"),
        "One pass. On a checkerboard, the paper preset against the workspace preset, whose lift is then radial. On the "
        "wide benchmark, the paper preset with and without 32 random units, which are there to save memory.",
        _side_by_side(results["lift"], ("No lift", "Lifted")),
        Heading("Cost"),
        Table(
            ["Core", "LUTs", "Multipliers", "Block RAMs", "Bits of state", "Cycles"],
            [[name, *(f"{count:,.0f}" for count in cost.values())] for name, cost in results["cost"].items()],
            "On an ECP5-85F. LUTs are estimated, and the cycles for a learned row are simulated.",
        ),
    ]
