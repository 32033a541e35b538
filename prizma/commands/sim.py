"""Learn a stream in the RTL, and compare every answer and every word of state with the golden model."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from prizma.commands.common import Report, add_shape_options, aligned, chosen_config, progress, shaped_config, within
from prizma.errors import ConfigError
from prizma.system import kinds
from prizma.system.outputs import check_output

if TYPE_CHECKING:
    from prizma.sim.cosimulation import Outcome, Plan

_WORDS_IN_A_DOMAIN = 1 << 18  # so that the benchmark stays quick at any width


def configure(parser: argparse.ArgumentParser) -> None:
    add_shape_options(parser)
    parser.add_argument(
        "--stream",
        choices=("paper", "digits", "raw"),
        help="the paper's benchmark in the config's shape, scikit-learn's digits two classes at a time, or synthetic "
        "samples or pixels (default: raw for a front end, digits for a preset with experts for each class and its "
        "usual shape, and otherwise paper)",
    )
    parser.add_argument("--epochs", type=within(int, 1, 100), default=1, help="passes over each phase (default: 1)")
    parser.add_argument("--seed", type=within(int, 0, 2**32 - 1), default=0, help="for the stream and the rounding")
    share = within(float, 0, 0.95)
    parser.add_argument("--gaps", type=share, default=0.0, help="share of cycles on which the source is silent")
    parser.add_argument("--stalls", type=share, default=0.0, help="share of cycles on which the sink refuses")
    parser.add_argument("--wave", type=int, metavar="ROW", help="write the waveform around ROW to prizma-row-ROW.vcd")


def _plan(arguments: argparse.Namespace) -> Plan:
    from prizma.golden_model.streams import split_digits, structured_permuted
    from prizma.sim.cosimulation import Plan
    from prizma.sim.jobs import Traffic
    from prizma.sim.raw_streams import as_regimes, raw_stream

    config, seed, epochs = shaped_config(arguments), arguments.seed, arguments.epochs
    sized = arguments.config or arguments.features or arguments.classes
    usual = "raw" if config.front_end else "digits" if config.granularity == "class" and not sized else "paper"
    name = arguments.stream or usual
    if name == "raw" and not config.front_end:
        raise ConfigError("--stream raw needs a front end: give --window, --image or a config that has one")
    if name != "raw" and config.front_end:
        raise ConfigError(f"--stream {name} has rows of features, and a front end takes only --stream raw")
    if name == "raw":
        stream = raw_stream(config, seed, epochs)
    elif name == "digits":
        stream = split_digits(seed, epochs=epochs)
        config = config if sized else chosen_config(arguments, features=stream.features, classes=stream.classes)
    else:
        rows = min(6000, _WORDS_IN_A_DOMAIN // config.features)
        stream = structured_permuted(seed, epochs=epochs, features=config.features, classes=config.classes, rows=rows)
    return Plan.of(
        config, as_regimes(stream) if config.detects else stream, seed, Traffic(arguments.gaps, arguments.stalls)
    )


def run(arguments: argparse.Namespace) -> Report:
    from prizma.sim.cosimulation import cosimulate, write_waveform
    from prizma.sim.scoreboard import Mismatch

    path = Path(f"prizma-row-{arguments.wave}.vcd")
    if arguments.wave is not None:
        check_output(path, kinds.WAVEFORM)
    plan = _plan(arguments)
    with progress() as show:
        show("Building the core with Verilator, unless it is cached")

        def show_rows(rows: int) -> None:
            show("Simulating", rows, plan.rows)

        if arguments.wave is not None:
            write_waveform(plan, arguments.wave, path, show_rows)
            return Report({"waveform": str(path.resolve())}, f"Wrote {path}")
        try:
            return _report(plan, cosimulate(plan, show_rows))
        except Mismatch as mismatch:
            command = shlex.join([sys.executable, "-m", "prizma", *arguments.words, "--wave", str(mismatch.row)])
            figures = {"samples": mismatch.row + 1, "mismatches": 1, "row": mismatch.row, "problem": mismatch.problem}
            return Report(figures, "", f"mismatch at {mismatch}\nFor its waveform, run: {command}")


def _report(plan: Plan, outcome: Outcome) -> Report:
    tally, scores = outcome.tally, outcome.scores
    per_row = tally.learning_cycles / tally.learned_rows
    figures = {
        "stream": plan.stream.title,
        "samples": tally.rows,
        "learned_samples": tally.learned_rows,
        "mixed_samples": len(plan.mixed.labels),
        "mismatches": 0,  # The scoreboard raises at the first one.
        "state_words_compared": tally.state_words,
        "state_changes_compared": tally.state_changes,
        "cycles": outcome.cycles,
        "cycles_per_learned_sample": per_row,
        "accuracy": scores.accuracy,
        "forgetting": scores.forgetting,
        "accuracy_matrix": scores.matrix.tolist(),
        "experts_used": outcome.experts_used,
        "saturations": tally.saturations,
    } | ({"alarms": tally.alarms} if plan.config.detects else {})
    matrix = [("", " ".join(f"test {number + 1}" for number in range(scores.matrix.shape[1])))]
    matrix += [
        (f"after phase {at + 1}", " ".join(f"{cell:6.3f}" for cell in row)) for at, row in enumerate(scores.matrix)
    ]
    summary = aligned(
        ("Accuracy", f"{scores.accuracy:.3f}"),
        ("Forgetting", f"{scores.forgetting:.3f}"),
        *[("Alarms", f"{tally.alarms:,}")] * plan.config.detects,
        ("Experts used", f"{outcome.experts_used} of {plan.config.experts}"),
        ("Saturations", f"{tally.saturations:,}"),
        ("Cycles per learned row", f"{per_row:.1f} (simulated, {plan.config.lanes} lanes)"),
        ("Compared", f"{tally.rows:,} results ({tally.learned_rows:,} learned)"),
        ("", f"{tally.state_changes:,} changes of state, and {tally.state_words:,} state words read back"),
        ("", f"and then {len(plan.mixed.labels):,} rows mixed from every phase"),
        ("Mismatches", "0"),
    )
    return Report(figures, f"The RTL's accuracy on {plan.stream.title}\n\n{aligned(*matrix)}\n\n{summary}\n")
