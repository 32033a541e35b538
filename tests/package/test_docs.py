import dataclasses
import re
from pathlib import Path

import pytest

from prizma import Config
from prizma.export.bundle import render

ROOT = Path(__file__).parents[2]
SNIPPETS = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for language, code in re.findall(r"```(python|toml)\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("language", "code"), SNIPPETS)
def test_snippets_run(language, code):
    if language == "toml":
        assert Config.from_toml(code) != Config.preset()
    else:
        exec(code, {})


def test_every_config_field_is_documented():
    page = (ROOT / "docs/config.md").read_text()
    assert [field.name for field in dataclasses.fields(Config) if f"`{field.name}`" not in page] == []


@pytest.mark.parametrize("table", ["register_table.md", "answer_table.md"])
def test_the_manuals_tables_are_those_that_the_register_map_gives(table):
    assert render(table) in (ROOT / "docs/integration.md").read_text()
