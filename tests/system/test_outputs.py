"""An output replaces only a file of its own kind."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import BUS_CONFIGS

from prizma import Config, PrizmaClassifier, PrizmaError
from prizma.cli import main
from prizma.system import kinds
from prizma.system.outputs import replacing, write

SAVED = b"prizma checkpoint 2\n"
OWN_FILES = {
    ".csv": "row,label,prediction\n1,walk,run\n",
    ".toml": '[project]\nname = "mine"\n',
    ".html": '<!DOCTYPE html>\n<html lang="en">\n<title>Mine</title>\n<style>\n</style>\n',
    ".svg": '<?xml version="1.0"?>\n<svg/>\n',
    ".json": '{"version": "1", "mine": true}\n',
    ".v": "// My own core\nmodule prizma;\nendmodule\n",
    ".h": "/* My own driver */\n",
    ".core": 'CAPI=2:\nname: "me:my:core:1"\n',
    ".log": "Info: logger started\n",
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).normal(size=(60, 3))
    np.savez("rows.npz", X=rows, y=rows[:, 0] > 0)
    BUS_CONFIGS["small"].save("small.toml")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("run rows.npz --save m.csv --predictions p.csv --report r.html", "m.csv p.csv r.html"),
        ("tune rows.npz", "tuned.toml tuned.html tuned.trials"),
        ("export --out .", "prizma_built.toml " + " ".join(f"prizma{suffix}" for suffix in kinds.EXPORTED)),
        ("synth --config small.toml --out .", "prizma_built.toml prizma.bit " + " ".join(kinds.SYNTHESISED)),
        ("report --quick --out .", "report.html results.json routing-1.svg"),
        ("board no-port --save m.csv", "m.csv"),
        ("sim --preset tiny --wave 3", "prizma-row-3.vcd"),
    ],
    ids=lambda text: text.split()[0],
)
def test_a_users_file_is_refused_before_any_work(capsys, command, names):
    for path in map(Path, names.split()):
        path.write_text(OWN_FILES.get(path.suffix, "My notes\n"))
        before = contents()
        assert main(command.split()) == 1
        *progress, complaint = capsys.readouterr().err.splitlines()
        assert complaint.startswith(f"prizma: {path} is not ")
        assert set(progress) <= {"Reading"}
        assert contents() == before
        path.unlink()


@pytest.mark.parametrize(
    "command",
    [
        "run rows.npz --save m --predictions p --report r.html",
        "export --config small.toml --top my_core",
        "report --quick --only routing",
    ],
)
def test_a_command_runs_again_over_its_own_outputs(command):
    assert main(command.split()) == 0
    first = contents()
    assert main(command.split()) == 0
    assert contents().keys() == first.keys()


def test_python_saves_only_over_the_same_kind():
    model = PrizmaClassifier().fit(np.eye(4), [0, 1, 0, 1])
    model.save("model")
    Path("by hand.toml").write_text('\ufeff# Mine\npreset = "tiny"\n', encoding="utf-8")
    Path("other.toml").write_text(OWN_FILES[".toml"])
    before = contents()
    for thing, path in (model, "small.toml"), (model.config_, "model"), (model.config_, "other.toml"):
        with pytest.raises(PrizmaError, match=f"{path} is not a Prizma"):
            thing.save(path)
    assert contents() == before
    model.config_.save("by hand.toml")
    assert Config.load("by hand.toml") == model.config_


def test_an_empty_file_is_replaced_and_a_link_is_followed():
    Path("empty").touch(0o600)
    Path("link").symlink_to("empty")
    write("link", kinds.CHECKPOINT, SAVED)
    assert Path("link").is_symlink()
    assert (Path("empty").read_bytes(), Path("empty").stat().st_mode & 0o777) == (SAVED, 0o600)
    with pytest.raises(PrizmaError, match="link is not a file of Prizma's predictions"):
        write("link", kinds.PREDICTIONS, b"")
    with pytest.raises(PrizmaError, match="it is not a file"):
        write(".", kinds.CHECKPOINT, SAVED)


def test_a_file_that_arrives_during_the_work_is_kept():
    before = contents()
    with pytest.raises(PrizmaError, match="late is not"), replacing("late", kinds.CHECKPOINT):
        Path("late").write_text("mine")
    assert contents() == before | {Path("late"): b"mine"}


def test_a_pipe_and_the_null_device_are_written_to():
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as background:
        received = background.submit(Path("pipe").read_bytes)
        write("pipe", kinds.CHECKPOINT, SAVED)
    assert received.result() == SAVED
    assert Path("pipe").is_fifo()
    assert main(["run", "rows.npz", "--save", os.devnull, "--predictions", os.devnull]) == 0


@pytest.mark.parametrize(
    ("redirection", "kept"),
    [("/dev/stdout >> log", ["old"]), ("/dev/stdout > log", []), ("/dev/fd/3 3>> log 1>&3", ["old"])],
)
def test_predictions_join_what_the_shell_has_opened(redirection, kept):
    Path("log").write_text("old\n")
    command = f"{shlex.quote(sys.executable)} -m prizma run rows.npz --json --predictions {redirection}"
    subprocess.run(command, shell=True, check=True)
    starts = [line.split(",")[0] for line in Path("log").read_text().splitlines()]
    assert starts[:-1] == [*kept, "row", *map(str, range(1, 61))]
    assert starts[-1].startswith('{"accuracy"')
