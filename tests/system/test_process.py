"""The program as a whole process: its streams, its signals and a home that it cannot write."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from prizma import PrizmaError
from prizma.system import home, tools

PRIZMA = f"{shlex.quote(sys.executable)} -m prizma"
# A tool with a child of its own runs in a thread, as nextpnr and the simulator do, and the first signal is dropped.
WITH_A_TOOL = """
import signal, tempfile, time
from concurrent.futures import ThreadPoolExecutor
from prizma.system.process import stopping_cleanly
from prizma.system.tools import run

class Slow:
    def __del__(self):
        open("ready", "w").close()
        time.sleep(600)

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it is inherited as ignored, and Prizma leaves it so.
with stopping_cleanly(), tempfile.TemporaryDirectory(), ThreadPoolExecutor(1) as background:
    running = [background.submit(run, ["sh", "-c", "mktemp; sleep 600; true"]) for _ in range(2)]
    Slow()
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    for name in "TMPDIR", "JOBLIB_TEMP_FOLDER":
        monkeypatch.setenv(name, str(tmp_path / "scratch"))
    rows = np.random.default_rng(0).normal(size=(600, 5))
    np.savez("rows.npz", X=rows, y=rows[:, 0] > 0)
    return tmp_path / "scratch"


def shell(words):
    return subprocess.run(f"{PRIZMA} {words}", shell=True, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("words", ["config >&-", "config > /dev/full", "--version > /dev/full"])
def test_standard_output_that_cannot_be_written_is_named(words):
    done = shell(words)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("prizma: cannot write to standard output: ")


def test_a_reader_that_has_gone_is_named():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(f"{PRIZMA} config", shell=True, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"prizma: cannot write to standard output: Broken pipe\n")


@pytest.mark.parametrize("redirection", ["2>&-", "2> /dev/full"])
def test_work_goes_on_without_standard_error(redirection):
    done = shell(f"run rows.npz --json {redirection}")
    assert (done.returncode, done.stdout[:11]) == (0, '{"accuracy"')
    done = shell(f"config --preset none {redirection}")
    assert (done.returncode, done.stdout) == (1, "")


def stopped(arguments, number, is_ready):
    """Signals the program alone, and not its group. Gives what it said, once nothing holds its standard error."""
    with psutil.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as program:
        while not is_ready(descendants := program.children(recursive=True)):
            assert program.poll() is None
            time.sleep(0.05)
        program.send_signal(number)
        said = program.communicate(timeout=120)[1]
    assert program.returncode == 128 + number
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(descendants, 2)[1])
    return said


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_tools_and_their_children(number, scratch):
    assert stopped(["-c", WITH_A_TOOL], number, lambda found: len(found) == 2 and Path("ready").exists()) == ""
    assert not list(scratch.iterdir())


def test_a_stopped_tuner_leaves_only_its_record_of_trials(tmp_path, scratch):
    record = tmp_path / "tuned.trials"
    words = ["-m", "prizma", "tune", "rows.npz", "--jobs", "2"]
    said = stopped(words, signal.SIGTERM, lambda found: len(found) > 2 and record.stat().st_size > 100)
    assert "Traceback" not in said and "Warning" not in said
    assert {path.name for path in tmp_path.rglob("*")} == {"rows.npz", scratch.name, record.name}


def test_caches_move_out_of_a_home_that_cannot_be_written(scratch, monkeypatch):
    def chosen():
        monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.parent / "home" / ".cache"))
        home.make_caches_writable()
        return tools.cache_folder().parent

    monkeypatch.delenv("PRIZMA_CACHE", raising=False)
    monkeypatch.setattr(home.tempfile, "tempdir", str(scratch))
    # File modes do not bind root, whom tests often run as.
    monkeypatch.setattr(os, "access", lambda path, _: path.is_relative_to(scratch))
    private = chosen()
    assert (private.parent, private.stat().st_mode & 0o777, chosen()) == (scratch, 0o700, private)
    private.chmod(0o777)
    assert chosen() != private

    monkeypatch.setenv("PRIZMA_CACHE", "elsewhere")
    with pytest.raises(PrizmaError, match="set PRIZMA_CACHE"):
        chosen()
