import re
import shlex
from pathlib import Path

import pytest

from prizma import Config
from prizma.checkpoint import Checkpoint
from prizma.cli import main

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (Path(__file__).parents[2] / "docs/tutorial.md").read_text(), re.DOTALL)


def without_tools(line):
    """The nearest command that needs neither Verilator nor nextpnr."""
    if line.startswith("prizma sim"):
        return "prizma config --config tuned.toml"
    extra = {"synth": " --estimate", "tune": " --jobs 1"}.get(line.split()[1], "")
    return line.replace("--backend rtl", "") + extra


def layout(text):
    return re.sub(r"[\d.,]*\d| +", " ", text).split()


def follow(capsys, adapted):
    """What each command printed. The page's own listings must match that in all but their numbers."""
    printed = []
    for language, block in BLOCKS:
        if language == "python":
            exec(block, {})
        elif language == "text":
            assert layout(printed[-1])[: len(layout(block))] == layout(block)
        for line in re.findall(r"^prizma .*", block, re.MULTILINE) if language == "sh" else ():
            status, said = main(shlex.split(adapted(line), comments=True)[1:]), capsys.readouterr()
            assert status == 0, said.err
            printed.append(said.out)
    return printed


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_without_its_slow_tools(capsys):
    printed = follow(capsys, without_tools)
    first, _, in_the_field = (float(score) for score in re.findall(r"^Accuracy +([\d.]+)", "".join(printed), re.M))
    assert first > 0.96 and in_the_field > first - 0.02
    assert Checkpoint.load("machine.prizma").config == Config.load("tuned.toml")
    assert "bearing" in Path("ip/prizma.h").read_text()


def test_the_readmes_commands_take_what_its_example_saves(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    for line in re.findall(r"^prizma .*--checkpoint.*", readme, re.MULTILINE):
        assert main(shlex.split(without_tools(line.partition("#")[0]))[1:]) == 0
    assert "Block RAMs" in capsys.readouterr().out and "PRIZMA_HOP 128" in Path("ip/prizma.h").read_text()


@pytest.mark.long
def test_the_tutorial_as_it_is_written(capsys):
    printed = follow(capsys, str)
    assert re.search(r"^Mismatches +0$", "".join(printed), re.MULTILINE)
    assert b"LFE5U-25F" in Path("build/ulx3s/prizma.bit").read_bytes()
