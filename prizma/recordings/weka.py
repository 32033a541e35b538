"""Weka's ARFF. liac-arff parses it a row at a time, and the rows go on as those of a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import arff

from prizma.errors import DataError

_DATE_ATTRIBUTE = re.compile(r"""^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", re.IGNORECASE)


def as_csv(file: Iterable[str]) -> Iterator[str]:
    """A header and then the rows, each on the line that it has in the file. A `?` becomes an empty cell."""
    read = written = 0

    def lines() -> Iterator[str]:
        nonlocal read
        for line in file:
            read += 1
            yield _DATE_ATTRIBUTE.sub(r"\1string", line).replace("\t", " ")  # The library knows no dates.

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        yield ",".join(_cell(name) for name, _ in content["attributes"]) + "\n"
        written = 1
        for row in content["data"]:
            yield from "\n" * (read - written - 1)
            yield ",".join(map(_cell, row)) + "\n"
            written = read
    except (arff.ArffException, ValueError) as error:
        error.line = read  # type: ignore[union-attr]  # The library leaves it unset among the rows.
        raise DataError(f"row {read} is not valid ARFF: {error}") from None


def _cell(value: object) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return "" if value is None else str(value)
