# amaranth: UnusedElaboratable=no
"""The cocotb bench must pass a right core, and fail in a useful way on a wrong one."""

import json
import re
import shlex
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Mux, Signal
from support import BY_CLASS, DETECTOR, EVERY_MECHANISM, FILTERED, LATTICE, POOLED

from prizma import PrizmaClassifier
from prizma.cli import main
from prizma.errors import SimulationError, ToolError
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.streams import structured_permuted
from prizma.host.windows import frames_of
from prizma.rtl.state.store import Store
from prizma.rtl.verilog import to_verilog
from prizma.sim import cosimulation, verilator
from prizma.sim.build import top_with_bfm
from prizma.sim.cosimulation import Plan, cosimulate
from prizma.sim.jobs import Traffic
from prizma.sim.raw_streams import raw_stream
from prizma.sim.scoreboard import Mismatch, Scoreboard
from prizma.sim.synthetic import vibration
from prizma.spec.frames import labelled
from prizma.spec.state import fresh_state

STREAM = structured_permuted(features=5, classes=3, rows=500, domains=2)
PLAN = Plan.of(BY_CLASS, STREAM)


def corrupting(port, expression):
    """Put a fault between one of the core's outputs and its pin. `good` is the right value."""

    def edit(verilog):
        start = verilog.index("module prizma(")
        end = verilog.index("endmodule", start)
        header, body = verilog[start:end].split(";", 1)
        declaration = re.search(rf"output (\[\d+:0\] )?{port};", body)[0]
        body = re.sub(rf"(?<![.\\\w]){port}\b", "good", body.replace(declaration, ""))
        return f"{verilog[:start]}{header}; {declaration} {body} assign {port} = {expression};\n{verilog[end:]}"

    return edit


def adding_one(config, region, when):
    """Add one to each word of `region` that the core writes, if `when(word)`. It relies only on a store's ports."""
    sound, planted = Store.elaborate, []

    def elaborate(store, platform):
        if region not in store.layout.places:
            return sound(store, platform)
        given, store.write_data = store.write_data, Signal.like(store.write_data, name="write_data")
        given.as_value().name = "given"
        m = sound(store, platform)
        for wrong, right in zip(store.write_data[region], given[region], strict=True):
            m.d.comb += wrong.eq(Mux(when(right), right + 1, right))
        planted.append(store)
        return m

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "elaborate", elaborate)
        verilog = to_verilog(top_with_bfm(config).make(), "prizma")
    assert planted, f"no store holds {region}"
    return lambda _: verilog


def first_with(plan, region, when):
    """The first row after which a word of the model's `region` meets `when`, with that word's index and value."""
    golden, row = GoldenCore(plan.config, plan.state), 0
    for phase in (*plan.stream.train, plan.mixed):
        for words, label in zip(phase.features, phase.labels, strict=True):
            golden.process(words[None], np.array([label]))
            held = getattr(golden.read_state(), region)
            for place in np.argwhere(when(held))[:1].tolist():
                return row, place, held[*place]
            row += 1
        row += sum(len(rows.labels) for rows in plan.stream.test)
    raise AssertionError("the fault would never show")


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BY_CLASS.save("my config.toml")
    return "my config.toml"


def test_the_core_scores_what_the_estimator_scores():
    outcome = cosimulate(PLAN)
    model = PrizmaClassifier(config=BY_CLASS).calibrate(STREAM.opening)
    assert (outcome.scores.matrix == evaluate(model, STREAM).matrix).all()
    assert (outcome.tally.rows, outcome.tally.learned_rows) == (1200, 800)
    assert outcome.tally.state_words == 3 * sum(words.size for words in PLAN.state)
    assert outcome.tally.state_changes > 2 * 800  # Each learned row moves the cursor and the generator.


def test_the_monitor_follows_the_stores_of_every_mechanism():
    stream = structured_permuted(features=7, classes=3, rows=500, domains=2)
    tally = cosimulate(Plan.of(EVERY_MECHANISM, stream, traffic=Traffic(0.2, 0.5))).tally
    assert tally.state_changes > 20 * tally.learned_rows


def test_the_monitor_follows_a_folded_lattice_and_its_centres():
    tally = cosimulate(Plan.of(LATTICE, STREAM, traffic=Traffic(0.2, 0.5))).tally
    assert tally.state_changes > 20 * tally.learned_rows


@pytest.mark.long
@pytest.mark.parametrize("config", [FILTERED, POOLED, DETECTOR], ids=["samples", "pixels", "detector"])
def test_the_command_makes_a_stream_to_suit_the_config(config, tmp_path, capsys):
    config.save(tmp_path / "core.toml")
    assert main(["sim", "--config", str(tmp_path / "core.toml"), "--json", "--gaps", "0.2", "--stalls", "0.3"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["state_changes_compared"] > 5 * figures["learned_samples"]
    assert figures["accuracy"] > 0.6
    assert (figures.get("alarms", 0) > 0) == config.detects


@pytest.mark.parametrize("options", ["--stream raw", "--stream digits --image 8x8", "--window 8"])
def test_a_stream_that_does_not_suit_is_refused(options, capsys):
    assert main(["sim", *options.split()]) == 1
    assert re.search("front end|--channels", capsys.readouterr().err)


def test_a_raw_plan_scores_only_windows_and_mixes_whole_recordings():
    plan, bank = Plan.of(FILTERED, raw_stream(FILTERED)), FILTERED.front_end
    for rows, labels in plan.stream.test:
        assert len(labels) == len(rows) - (bank.frames - 1) * rows[:, 0].sum()
    takes = np.split(plan.mixed.labels["label"], np.flatnonzero(plan.mixed.features[:, 0])[1:])
    assert {len(set(take)) for take in takes} == {1}
    assert [take[0] for take in takes] != [0, 1] * 4 + [2] * 4


def test_a_replay_rebuilds_a_filter_banks_history():
    """The fault shows on a window that began in the batch before. A second golden model stands in for the core."""
    state, frames = fresh_state(FILTERED), frames_of(FILTERED.front_end, vibration(1, 400, channels=2))
    labels, core = np.zeros(len(frames), int), GoldenCore(FILTERED, state)
    labels[48:51], core.transport = 1, SimpleNamespace()

    def agrees():
        return not core.read_region("role")[FILTERED.experts // FILTERED.classes]  # until class 1 has an expert

    board = Scoreboard(
        FILTERED, state, core, SimpleNamespace(address=0, changes=0, expect=GoldenCore.process, agrees=agrees)
    )
    board.process(frames[:50], labelled(labels[:50]))
    with pytest.raises(Mismatch, match="row 50: "):
        board.process(frames[50:], labelled(labels[50:]))


def test_json_report(config_file, capsys):
    assert main(["sim", "--config", config_file, "--json", "--stalls", "0.5"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["samples"], figures["mismatches"]) == (54000, 0)
    assert figures["state_words_compared"] > 0
    assert figures["cycles"] > figures["cycles_per_learned_sample"] * 24000


def test_a_wrong_result_is_named_and_its_waveform_can_be_written(config_file, capsys, monkeypatch, tmp_path):
    edit = corrupting("m_axis_tdata", "good ^ (good[1:0] == 2 ? 1 << 16 : 0)")
    for name in ("cosimulate", "write_waveform"):
        monkeypatch.setattr(cosimulation, name, partial(getattr(cosimulation, name), edit=edit))
    assert main(["sim", "--config", config_file]) == 1
    message = capsys.readouterr().err
    row, expected, actual = re.search(r"row (\d+): expert should be (\d), but the core has (\d)", message).groups()
    assert int(actual) == int(expected) ^ 1

    assert main(shlex.split(message.split(" -m prizma")[1])) == 0
    wave = (tmp_path / f"prizma-row-{row}.vcd").read_text()
    assert "results__payload" in wave
    assert wave.count("\n#") > 100


def test_a_wrong_state_word_is_named():
    edit = corrupting("s_axi_rdata", "good ^ (good == 1024)")
    with pytest.raises(Mismatch, match=r"row 399: after it, the state word alarm_threshold\[0\] should be"):
        cosimulate(PLAN, edit=edit)


@pytest.mark.parametrize("low_bits", [79, 126])
def test_a_fault_in_the_state_that_later_fades_is_found_at_its_first_row(low_bits, capsys, monkeypatch):
    """A latent's power leaks. With 79 each error fades before its phase ends, and 126 comes only in mixed rows."""
    expected = []

    def when(power):
        return power % 512 == low_bits

    def with_fault(plan, progress):
        expected.extend(first_with(plan, "power", when))
        return cosimulate(plan, progress, adding_one(plan.config, "power", when))

    monkeypatch.setattr(cosimulation, "cosimulate", with_fault)
    assert main(["sim", "--preset", "tiny"]) == 1
    row, place, word = expected
    problem = f"row {row}: after it, the state word power{place} should be {word}, but the core has {word + 1}\n"
    assert problem in capsys.readouterr().err


def test_a_hang_fails():
    with pytest.raises(Mismatch, match="row 0: the core hung"):
        cosimulate(PLAN, edit=corrupting("m_axis_tvalid", "0"))


def test_a_run_without_a_test_fails(monkeypatch):
    monkeypatch.setenv("COCOTB_TEST_FILTER", "nothing")
    with pytest.raises(SimulationError, match="no test ran"):
        cosimulate(PLAN)


def test_one_message_names_every_missing_tool(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PRIZMA_CACHE", str(tmp_path))
    with pytest.raises(ToolError, match=r"install make and g\+\+ and Verilator 5.036 or newer \(or micromamba"):
        verilator.find_verilator.__wrapped__()
