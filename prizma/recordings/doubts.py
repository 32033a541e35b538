"""Stops a run whose columns may not be what they were taken for, and names the options that settle it.

A clock or a subject's number predicts the label within one recording and says nothing about the next, so a run that
learns one scores well and is useless.
"""

from __future__ import annotations

import re
import shlex
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.recordings.columns import FEATURE, LABEL, Columns
from prizma.recordings.names import is_whole

# Each is matched against the whole of a name, as `_words` gives it.
_CLOCK = re.compile(r"(.* )?(time ?stamps?|date ?time|unix ?time)( .*)?|(time|millis|micros)( [mun]?s| sec\w*)?|date")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uuid)|index|idx|level 0|unnamed 0( \d+)?|(subj|subject|participant|volunteer|user|person|patient"
    r"|speaker|writer|session|trial|run|rep|repetition|recording|experiment|device|fold)"
    r"( ?(id|no|nr|num|number|index|idx))?"
)
_LABEL = re.compile(
    r"(.* )?labels?( .*)?|(class|classes|targets?|activity|gesture|pose|posture|action|exercise|species|category"
    r"|variety|digit|letter|diagnosis|outcome)( ?(id|no|num|number|code|name|type|index))?"
)
_VERDICT = re.compile(
    r"y|(is |has |machine )?(fault|faulty|failure|failed|anomaly|anomalous|outlier|novel|defect|attack|broken|normal"
    r"|healthy|ok|status|state|condition)( ?(id|no|code|name|type|flag))?"
)
# These also name measurements, as in `reaction time`, so they count only in a column that keeps rising.
_MAYBE_CLOCK = re.compile(
    r"t( [mun]?s)?|(.* )?(\w*time|ts|[mun]?s|secs?|seconds|\w*millis\w*|micros\w*|elapsed|epoch|ticks?|clock|day"
    r"|counter|seq|sequence|index|sample|frame|packet|row|step)( .*)?"
)
_PLACEHOLDERS = "", "v", "c", "col", "column", "var", "field", "att", "attr"  # what tools number nameless columns with
_LEAST_STEPS = 8
_LEAST_RUN = 20  # rows
_MOST = 0.85  # of a counter's steps; the rest are restarts and dropped rows
_FEW_CLASSES = 26
_BURST = 50  # rows: a clock is read over this many, since a radio delivers samples in bunches
_STEADY = 1.2  # the most that it may vary, as a ratio, and still tell a rate


def _words(name: str) -> str:
    """`Time (s)`, `timeS` and `time_s` are all `time s`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def tick_of(name: str, cells: NDArray[Any]) -> float:
    """How far a clock moves from row to row, or 0 if this is no clock, or is not in numbers."""
    words = _words(name)
    if len(cells) < 2 * _BURST or not (_CLOCK.fullmatch(words) or re.fullmatch("t( [mun]?s)?", words)):
        return 0
    try:
        times = cells[: 20 * _BURST].astype(float)
    except ValueError:
        return 0
    if not np.isfinite(times).all():
        return 0
    steps = times[_BURST:] - times[:-_BURST]
    low, usual, high = np.quantile(steps, (0.2, 0.5, 0.8))
    return float(usual) / _BURST if 0 < high < _STEADY * low else 0


def _counts(values: NDArray[Any], name: str) -> bool:
    """Whether they move one way as a clock's do. A feature that the rows are sorted by has ties or uneven steps."""
    changes = np.flatnonzero(np.diff(values))
    steps, waits = np.diff(values)[changes], np.diff(changes)
    if len(steps) < 2 or max(np.mean(steps > 0), np.mean(steps < 0)) < _MOST:
        return False
    if _MAYBE_CLOCK.fullmatch(name) or (values.min() > 1e9 and np.ptp(values) < values.min() / 10):  # since 1970
        return True
    if len(steps) > max(_LEAST_RUN, 0.95 * len(values)) and np.corrcoef(changes, values[changes])[0, 1] > 0.99:
        return True  # the times of events, which come unevenly but at a steady rate
    size = steps / np.median(steps)
    even_steps, even_waits = (size > 0.4) & (size < 2.5), np.abs(waits / np.median(waits) - 1) < 0.1
    return len(steps) >= _LEAST_STEPS and bool(min(even_steps.mean(), even_waits.mean()) >= _MOST)


def _levels(rows: NDArray[Any]) -> NDArray[np.intp]:
    """How many distinct values each column has."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0))


def _codes_among_measurements(rows: NDArray[Any]) -> NDArray[np.bool_]:
    """Which columns hold a few whole numbers, in a table whose usual column does not."""
    levels = _levels(rows)
    few = (levels > 1) & (levels <= min(_FEW_CLASSES, np.median(levels) / 3))
    return np.asarray(few & (rows % 1 == 0).all(axis=0) & (2 * (rows % 1 != 0).any(axis=0).sum() > len(levels)))


def check_features(columns: Columns, rows: NDArray[Any], *, are_samples: bool) -> None:
    """`rows` are the first of the stream, in order."""
    doubts = {}
    signs = np.sign(np.diff(rows.astype(float), axis=0))
    one_way = 2 * np.abs(signs.sum(axis=0)) > np.abs(signs).sum(axis=0)  # which spares a look at most columns
    runs = 1 + np.count_nonzero(signs, axis=0)
    in_turn = _codes_among_measurements(rows) & (runs == _levels(rows)) & (runs * _LEAST_RUN <= len(rows))
    for place, at in enumerate(columns.having(FEATURE)):
        name = _words(columns.name(at))
        if at in columns.chosen:
            continue
        if _LABEL.fullmatch(name):
            doubts[at] = "a label"
        elif _CLOCK.fullmatch(name) or (one_way[place] and _counts(rows[:, place].astype(float), name)):
            doubts[at] = "a clock or a counter"
        elif _IDENTIFIER.fullmatch(name) or in_turn[place]:  # Each of its values has one stretch of the rows.
            doubts[at] = "an identifier"
    if doubts:
        found = ", and ".join(f"{columns.describe(at)} looks like {kind}" for at, kind in doubts.items())
        ignore, keep = (
            " ".join(f"{option} {_argument(columns, at)}" for at in doubts) for option in ("--ignore", "--feature")
        )
        raise DataError(
            f"{found}. Pass {ignore} to leave out what is no measurement, or {keep} to learn from it"
            + ". --label chooses the label" * ("a label" in doubts.values())
            + ". --recording names a column that tells recordings apart"
            * (are_samples and "an identifier" in doubts.values())
        )


def check_pixel_order(columns: Columns) -> None:
    """Sorting columns by name puts pixel10 before pixel2, which scrambles an image."""
    found = [re.fullmatch(r"(\D*)(\d{1,9})", columns.name(at)) for at in columns.having(FEATURE)]
    numbered = [match for match in found if match]
    if len(numbered) == len(found) and len({match[1] for match in numbered}) == 1:
        for first, second in pairwise(numbered):
            if int(first[2]) > int(second[2]):
                raise DataError(
                    f"its column {first[0]!r} comes before {second[0]!r}: put the pixels in order, line by line"
                )


def _argument(columns: Columns, at: int) -> str:
    name = columns.name(at)
    return shlex.quote(name) if name[:1].isalpha() and columns.names.count(name) == 1 else str(at + 1)


def check_guessed_label(columns: Columns, labels: set[str], rows: NDArray[Any], known: set[str] | None) -> None:
    """Of a label that was taken from the first or last column. `rows` are a sample of the whole stream."""
    (at,), features = columns.having(LABEL), columns.having(FEATURE)
    name, is_first = _words(columns.name(at)), at < features[0]
    if _LABEL.fullmatch(name):
        return
    usual = np.median(_levels(rows)) if (rows % 1 == 0).all() else np.inf  # distinct values of a feature
    other_end = np.unique(rows[:, -1 if is_first else 0])
    rival = {str(int(value)) for value in other_end} if (other_end % 1 == 0).all() and len(other_end) > 1 else set()
    stem, rival_stem = (_words(columns.name(place)).rstrip("0123456789 ") for place in (at, features[-1]))
    doubt = None
    if _IDENTIFIER.fullmatch(name) or _CLOCK.fullmatch(name):
        doubt = "its name is not a label's"
    elif not all(map(is_whole, labels)):
        if is_first and 0 < len(rival) <= min(_FEW_CLASSES, usual / 3):
            doubt = f"so could {columns.describe(features[-1])}"
    elif known is not None:
        if not labels <= known or (rival and rival <= known) or (len(labels) < 2 and not name):
            doubt = "the checkpoint does not record where its labels were"
    elif stem == rival_stem and stem not in _PLACEHOLDERS:
        doubt = "it is named like the features"
    elif len(labels) > 1 and not _are_codes(labels, usual):
        doubt = f"its {len(labels)} values look like a measurement"
    elif stem not in (*_PLACEHOLDERS, "y") and len(others := np.flatnonzero(_codes_among_measurements(rows))):
        doubt = f"so could {columns.describe(features[others[-1]])}"
    elif rival and _are_codes(rival, usual) and len(rival) < usual and len(rival) < max(len(labels), usual / 3):
        doubt = None if name and stem not in _PLACEHOLDERS else f"so could {columns.describe(features[0])}"
    if doubt:
        raise DataError(
            f"{columns.describe(at)} could be the label, but {doubt}. Say where the labels are with --label COLUMN, "
            "or pass --label file if each file is one class"
        )


def check_hidden_label(columns: Columns, rows: NDArray[Any]) -> None:
    """Of a table that seems to have no labels. One among the features would give every fault away."""
    levels, whole = _levels(rows), (rows % 1 == 0).all(axis=0)
    usual = np.median(levels) if whole.all() else np.inf
    for place, at in enumerate(columns.having(FEATURE)):
        if at in columns.chosen or not whole[place] or levels[place] > _FEW_CLASSES:
            continue
        stands_out = place in (0, len(levels) - 1) or np.count_nonzero(whole) == 1
        values = {str(int(value)) for value in np.unique(rows[:, place])}
        few = len(levels) > 1 and (len(values) <= 2 or len(values) < 0.8 * usual) and _are_codes(values, usual)
        if (stands_out and few) or _VERDICT.fullmatch(_words(columns.name(at))):
            column = _argument(columns, at)
            raise DataError(
                f"{columns.describe(at)} looks like a label. Pass --label {column} if it is, "
                f"or --feature {column} to learn from it"
            )


def _are_codes(names: set[str], usual_levels: float) -> bool:
    """Whether these whole numbers could number classes: they are small, or far fewer than a feature's values."""
    lowest, highest = min(map(int, names)), max(map(int, names))
    if lowest >= -1 and highest <= _FEW_CLASSES:
        return len(names) <= 10 or not 0.8 <= len(names) / usual_levels <= 1.25  # as many as a quiet converter gives
    gapless = lowest in (0, 1) and highest - lowest < len(names)
    return 3 * len(names) <= usual_levels and (gapless or (lowest >= 0 and len(names) <= _FEW_CLASSES))
