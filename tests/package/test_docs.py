import dataclasses
import re
import runpy
from pathlib import Path

import pytest

from prizma import Config
from prizma.cli import main
from prizma.export.bundle import render

ROOT = Path(__file__).parents[2]
SNIPPETS = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "tutorial.md"  # which has a test of its own
    for language, code in re.findall(r"```(python|toml)\n(.*?)```", page.read_text(), re.DOTALL)
]
EXAMPLES = [
    pytest.param(script, id=script.name, marks=[pytest.mark.long] * ("ExportedCore" in script.read_text()))
    for script in sorted(ROOT.glob("examples/*.py"))
]


@pytest.mark.parametrize(("language", "code"), SNIPPETS)
def test_snippets_run(language, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "toml":
        assert Config.from_toml(code) != Config.preset()
    else:
        exec(code, {})


@pytest.mark.parametrize("script", EXAMPLES)
def test_examples_run_and_are_listed(script, tmp_path, monkeypatch, capsys):
    """Each asserts what it shows."""
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    assert f"({script.name})" in (script.parent / "README.md").read_text()


@pytest.mark.parametrize("command", ["run", "tune"])
def test_every_option_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+[a-z]", capsys.readouterr().out.partition("\n\n")[0]))
    assert options - set(re.findall(r"--[a-z-]+", (ROOT / f"docs/{command}.md").read_text())) <= {"--json"} < options


def test_every_config_field_is_documented():
    page = (ROOT / "docs/config.md").read_text()
    assert [field.name for field in dataclasses.fields(Config) if f"`{field.name}`" not in page] == []


@pytest.mark.parametrize("table", ["register_table.md", "answer_table.md"])
def test_the_manuals_tables_are_those_that_the_register_map_gives(table):
    assert render(table) in (ROOT / "docs/integration.md").read_text()
