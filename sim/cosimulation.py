"""Runs a stream through the core under cocotb, with the golden model checking every bit."""

from __future__ import annotations

import contextlib
import pickle
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prizma.errors import DataError, SimulationError
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.disturbances import play_late_rewards, with_dropouts
from prizma.golden_model.evaluation import Scores
from prizma.golden_model.streams import Rows, Stream, interleaved, joined
from prizma.host.encoding import encode, reward_words
from prizma.host.sample_scaling import scaling_type
from prizma.sim.build import BFM, Edit, Flavour, build
from prizma.sim.jobs import Traffic
from prizma.sim.scoreboard import Mismatch, Tally
from prizma.sim.verilator import find_verilator
from prizma.spec.config import Config
from prizma.spec.filters import START
from prizma.spec.frames import NO_WINDOW, RowKind, labelled, tags_of
from prizma.spec.front_ends import FilterBank
from prizma.spec.patterns import patterns
from prizma.spec.rule import REWARD
from prizma.spec.state import State, fresh_state
from prizma.system import kinds
from prizma.system.outputs import replacing
from prizma.system.tools import last_lines

PLAN, PROGRESS, OUTCOME = "plan.pickle", "progress.txt", "outcome.pickle"
_DISTURBED = 1 / 8  # of the rows
_MOST_MIXED_ROWS, _MOST_MIXED_WORDS = 1024, 1 << 17

Progress = Callable[[int], object]


@dataclass(frozen=True)
class Plan:
    config: Config
    state: State
    stream: Stream  # of raw words. Its training rows have tags for labels, and its test sets a label for each window
    traffic: Traffic
    trace_row: int | None = None

    @classmethod
    def of(cls, config: Config, stream: Stream, seed: int = 0, traffic: Traffic | None = None) -> Plan:
        """Scale `stream` by its opening. With modules or traces, some of its rows lose a module or earn a reward."""
        columns = config.front_end.words if config.front_end else config.features
        if stream.features != columns or stream.classes > config.classes:
            raise DataError(
                f"the stream has {stream.features} features and {stream.classes} classes, "
                f"but the config has {columns} and {config.classes}"
            )
        scaling = scaling_type(config).calibrate(config, stream.opening)
        state = fresh_state(config, seed)
        scaling.install(config, state)
        if config.modules > 1:
            stream = stream.map(lambda rows: with_dropouts(rows, patterns(config).input_modules, seed, _DISTURBED))
        words = stream.map(lambda rows: Rows(encode(config, scaling, rows.features), rows.labels))
        words = replace(
            words,
            train=[Rows(rows, labelled(labels)) for rows, labels in words.train],
            test=[Rows(rows, labels[labels != NO_WINDOW]) for rows, labels in words.test],
        )
        if config.trace_decay:
            golden = GoldenCore(config, state)
            words = replace(words, train=[_ending_in_rewards(config, golden, rows, seed) for rows in words.train])
        return cls(config, state, words, traffic or Traffic())

    @property
    def mixed(self) -> Rows:
        """Rows from all phases at once, to learn after scoring. They change experts at a pace that no phase does."""
        if isinstance(self.config.front_end, FilterBank):  # Only whole recordings can change places.
            rows = joined(self.stream.train)
            recordings = np.cumsum(rows.features[:, 0] & START)
            places = np.random.default_rng(0).permutation(recordings[-1] + 1)[recordings]
            rows = rows.pick(places.argsort(kind="stable"))
        else:
            (rows,) = interleaved(self.stream).train
        front_end_words = self.config.front_end.words if self.config.front_end else 1
        return rows.pick(slice(min(_MOST_MIXED_ROWS, _MOST_MIXED_WORDS // front_end_words + 1)))

    @property
    def rows(self) -> int:
        """All that the core will answer: every test set is run after every phase."""
        tested = sum(len(rows.features) for rows in self.stream.test)
        return sum(len(rows.labels) + tested for rows in self.stream.train) + len(self.mixed.labels)


def _ending_in_rewards(config: Config, golden: GoldenCore, rows: Rows, seed: int) -> Rows:
    """The last rows trade their labels for late rewards, which the golden model's answers earn."""
    words, tags = rows.features.copy(), rows.labels.copy()
    first = round(len(tags) * (1 - _DISTURBED))
    tags[first:] = tags_of(RowKind.REWARDED, len(tags) - first)
    golden.process(words[:first], tags[:first])

    def answer(late: int, reward: float) -> int:
        row = slice(first + late, first + late + 1)
        words[row, 0] |= reward_words(reward, 1) & (1 << REWARD.bits) - 1
        return int(golden.process(words[row], tags[row])[0]["label"][0])

    lags = np.random.default_rng(seed).integers(config.update_delay, size=len(tags) - first) + 1
    play_late_rewards(answer, rows.labels["label"][first:], lags)
    return Rows(words, tags)


@dataclass(frozen=True)
class Outcome:
    """Only `cycles` counts the plan's mixed rows."""

    scores: Scores  # from the core's own answers
    tally: Tally
    cycles: int
    experts_used: int


def cosimulate(plan: Plan, progress: Progress = int, edit: Edit | None = None) -> Outcome:
    """Raises `Mismatch` at the first difference or hang, and `SimulationError` if the bench did not finish."""
    with tempfile.TemporaryDirectory(prefix="prizma-") as folder:
        outcome = _run_bench(plan, Flavour.COCOTB, Path(folder), progress, edit)
    if not isinstance(outcome, Outcome):
        raise outcome if isinstance(outcome, SimulationError) else SimulationError("the bench gave no outcome")
    return outcome


def write_waveform(plan: Plan, row: int, path: Path, progress: Progress = int, edit: Edit | None = None) -> None:
    """Replay the run with the same timing, and trace every signal for some rows around `row`."""
    if not 0 <= row < plan.rows:
        raise DataError(f"there is no row {row}: this run has rows 0 to {plan.rows - 1}")
    with tempfile.TemporaryDirectory(prefix="prizma-") as folder:
        outcome = _run_bench(replace(plan, trace_row=row), Flavour.WAVES, Path(folder), progress, edit)
        wave = Path(folder) / "wave.vcd"
        if not wave.exists():
            raise outcome if isinstance(outcome, Mismatch) else SimulationError(f"the run never reached row {row}")
        with wave.open("rb") as traced, replacing(path, kinds.WAVEFORM) as file:
            shutil.copyfileobj(traced, file)


def run_cocotb(program: Path, top: str, module: str, folder: Path, **environment: str) -> None:
    """Run a module's tests in `folder`, and leave log.txt and results.xml there to say how they went."""
    from cocotb_tools.runner import get_runner

    # The runner takes the program's name from the top level's.
    (folder / top).symlink_to(program)
    with contextlib.suppress(SystemExit, RuntimeError):
        get_runner("verilator").test(
            test_module=module,
            hdl_toplevel=top,
            hdl_toplevel_lang="verilog",
            build_dir=folder,
            test_dir=folder,
            results_xml=str(folder / "results.xml"),
            log_file=folder / "log.txt",
            extra_env={"COCOTB_REWRITE_ASSERTION_FILES": "", **environment},
        )


def _run_bench(plan: Plan, flavour: Flavour, folder: Path, progress: Progress, edit: Edit | None) -> object:
    find_verilator()
    (folder / PLAN).write_bytes(pickle.dumps(plan))
    with ThreadPoolExecutor(1) as background:
        program = background.submit(build, plan.config, flavour, edit)
        # On a first run Numba compiles the golden model, and it may as well do so during the build.
        GoldenCore(plan.config, plan.state).process(*plan.stream.train[0].pick(slice(0)))
        running = background.submit(run_cocotb, program.result(), BFM, "prizma.sim.bench", folder)
        while not wait([running], timeout=0.1).done:
            with contextlib.suppress(FileNotFoundError, ValueError):  # It is not written yet, or only in part.
                progress(int((folder / PROGRESS).read_text()))
        running.result()
    if not (folder / OUTCOME).exists():
        log = last_lines((folder / "log.txt").read_text(errors="replace"))
        raise SimulationError(f"no test ran to its end, so nothing was checked. The simulator said:\n{log}")
    return pickle.loads((folder / OUTCOME).read_bytes())
