"""What happens on systems other than Linux. They are mocked: none of this has run on one."""

import ctypes
import subprocess
import sys

import pytest
from support import BY_CLASS

from prizma.sim import verilator
from prizma.sim.build import Flavour, build

_AS_IF_ON_WINDOWS = """
import sys
from unittest.mock import patch

import filelock, numba, sklearn.datasets  # Libraries have ways of their own on Windows, which a mock cannot reach.
sys.modules.update(dict.fromkeys(["resource", "tty", "termios", "pty", "fcntl", "pwd", "grp"]))
import prizma, prizma.sim.board
from prizma import cli

prizma.PrizmaClassifier
for command in cli._COMMANDS:
    try:
        cli.main([command, "--help"])
    except SystemExit as exit:
        assert exit.code == 0
with patch("prizma.system.tools.sys", platform="win32"):
    assert cli.main(["bench"]) == cli.main(["sim", "--preset", "tiny"]) == 1
"""


def test_without_posix_the_help_works_and_what_cannot_says_so():
    done = subprocess.run([sys.executable, "-c", _AS_IF_ON_WINDOWS], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "usage: prizma bench" in done.stdout
    for task in ("prizma bench", "simulating the core"):
        assert f"prizma: {task} needs Linux or macOS" in done.stderr


@pytest.mark.parametrize(("platform", "runtime"), [("darwin", ["libcxx"]), ("linux", ["libstdcxx", "libgcc"])])
def test_verilator_is_installed_with_its_platforms_run_time(platform, runtime, monkeypatch, tmp_path):
    prefix, commands = tmp_path / "verilator", []
    monkeypatch.setattr(verilator, "run", lambda command: (commands.append(command), prefix.mkdir()))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        verilator._in_cache(prefix, "micromamba")
    assert commands[0][commands[0].index(f"verilator={verilator.INSTALLED}") + 1 :] == runtime


def test_a_library_shows_only_its_entry_points():
    """That keeps designs apart within a process, with no flag that only GNU's compiler and linker know."""
    library = ctypes.CDLL(str(build(BY_CLASS, Flavour.LIBRARY)))
    assert hasattr(library, "bfm_run")
    assert not hasattr(library, "_ZN4Vtop9eval_stepEv")
