"""One HTML file that needs no network. All text is escaped, so a user's own names are safe anywhere in it."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from prizma.page.drawing import as_svg, printable
from prizma.system import kinds
from prizma.system.outputs import write

_STARTS_LIKE_A_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?\d")


@dataclass(frozen=True)
class Table:
    """Cells are shown as `str` gives them. A column of numbers is aligned right, and `stressed` rows are bold."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    stressed: Sequence[int] = ()

    def __post_init__(self) -> None:
        for row in self.rows:
            if len(row) != len(self.columns):
                raise ValueError(f"a row has {len(row)} cells, but the table has {len(self.columns)} columns")

    @property
    def numeric(self) -> list[bool]:
        filled = ([text for row in self.rows if (text := str(row[at]))] for at in range(len(self.columns)))
        return [at > 0 and all(map(_STARTS_LIKE_A_NUMBER.match, cells)) for at, cells in enumerate(filled)]


@dataclass(frozen=True)
class Plot:
    """A figure from `drawing`. The caption is also its text for screen readers."""

    figure: Figure
    caption: str

    @cached_property
    def svg(self) -> bytes:
        return as_svg(self.figure)

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class Headlines:
    """A row of large figures, each given as a name and a value."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Heading:
    """Within a section."""

    text: str


@dataclass(frozen=True)
class Notice:
    """A paragraph that must not be missed."""

    text: str


@dataclass(frozen=True)
class Listing:
    """A command or a file, with its spacing kept."""

    text: str


Block = str | Table | Plot | Headlines | Heading | Notice | Listing  # a `str` is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("prizma.page"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        return printable(templates.get_template("page.html.jinja").render(page=self))

    def save(self, path: str | PathLike[str]) -> None:
        write(path, kinds.PAGE, self.html().encode())
