"""What a detector's flags come to: the stretches that raised its alarm, and its scores where rows have labels."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.host.scaling import Floats
from prizma.recordings.names import NONE
from prizma.run.runs import runs
from prizma.run.watch import Log
from prizma.spec.frames import Results
from prizma.spec.rule import WATCHED

_LASTING_ROWS = 16  # that another unknown expert must answer in a row, to start a stretch of its own
_LEAST_SHARE = 0.1  # of the flagged rows, for an expert to be listed


class Stretch(NamedTuple):
    start: int
    end: int
    flagged: int
    experts: list[int]


class Fault(NamedTuple):
    """An onset is where its label starts. Delays are in rows, and are medians over the onsets that were caught."""

    rows: int
    auroc: float | None
    recall: float
    onsets: int
    alarmed_onsets: int
    delay_to_flag: int | None
    delay_to_alarm: int | None
    experts: list[int]


class Scores(NamedTuple):
    auroc: float | None  # None without both normal rows and faults
    false_alarms: float | None  # the share of normal rows that were flagged
    alarms_on_normal_rows: int | None  # how often the alarm went up on one
    recall: float | None
    faults: dict[int, Fault]  # by the label's code


def shares_below(values: NDArray[Any], others: NDArray[Any]) -> Floats:
    """For each value, the share of `others` below it, with ties as halves. Their mean is the AUROC."""
    ordered = np.sort(others)
    return np.asarray((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(ordered)))


def unknown_experts(results: Results) -> list[int]:
    """Those that answered much of what was flagged, the busiest first."""
    counts = np.bincount(results["expert"][results["label"] == WATCHED])
    least = max(1, _LEAST_SHARE * np.count_nonzero(results["novel"]))
    return [int(expert) for expert in np.argsort(-counts, kind="stable") if counts[expert] >= least]


def _changes_of_expert(results: Results) -> Iterator[int]:
    """Where one unknown regime gives way to another: just after the last row of the old one."""
    named, present, last = np.flatnonzero(results["label"] == WATCHED), NONE, 0
    for start, end in runs(experts := results["expert"][named]):
        if end - start >= _LASTING_ROWS and experts[start] != present:
            yield from [last + 1] * (present != NONE)
            present = int(experts[start])
        last = int(named[end - 1]) if experts[start] == present else last


def stretches(results: Results, alarm_rows: int) -> list[Stretch]:
    """Of flags with at most `alarm_rows` rows between them, where the alarm went up."""
    flags, found = np.flatnonzero(results["novel"]), []
    groups = (np.diff(flags, prepend=flags[:1]) > alarm_rows + 1).cumsum()
    for group in np.unique(groups[results["alarm"][flags] > 0]):
        start, last = int(flags[groups.searchsorted(group)]), int(flags[groups.searchsorted(group, "right") - 1])
        cuts = (start + at for at in _changes_of_expert(results[start : last + 1]))
        for first, end in pairwise([start, *cuts, last + 1]):
            own = results[first:end]
            found.append(Stretch(first, end, int(np.count_nonzero(own["novel"])), unknown_experts(own)))
    return found


def alarms(results: Results) -> NDArray[np.bool_]:
    """The rows on which the alarm went up."""
    return np.diff(results["alarm"].astype(np.int8), prepend=0) > 0


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


def _auroc(strange: Results, normal: Results) -> float | None:
    return _mean(shares_below(strange["surprise"], normal["surprise"])) if len(normal) else None


def _delay(onsets: list[Results], field: str) -> tuple[int | None, int]:
    delays = [int(onset[field].argmax()) for onset in onsets if onset[field].any()]
    return median_low(delays) if delays else None, len(delays)


def scores(log: Log, is_fault: NDArray[np.bool_]) -> Scores:
    """`is_fault` is indexed by a label's code. Rows with no label are not scored."""
    results, labelled = log.results, np.flatnonzero(log.labels != NONE)
    is_normal = (log.labels != NONE) & ~is_fault[log.labels]
    normal, strange = results[is_normal], results[is_fault[log.labels]]
    onsets: dict[int, list[Results]] = {}
    for start, end in runs(log.labels[labelled]):
        if is_fault[code := int(log.labels[labelled[start]])]:
            onsets.setdefault(code, []).append(results[labelled[start] : labelled[end - 1] + 1])
    faults = {}
    for code, each in onsets.items():
        own, (to_alarm, alarmed) = results[log.labels == code], _delay(each, "alarm")
        recall, to_flag = float(own["novel"].mean()), _delay(each, "novel")[0]
        faults[code] = Fault(
            len(own), _auroc(own, normal), recall, len(each), alarmed, to_flag, to_alarm, unknown_experts(own)
        )
    raised = int(np.count_nonzero(alarms(results) & is_normal)) if len(normal) else None
    return Scores(_auroc(strange, normal), _mean(normal["novel"]), raised, _mean(strange["novel"]), faults)
