"""Which of a user's labels mean normal, and the training rows that a detector may therefore learn."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE, is_whole, tidy
from prizma.recordings.spool import Coded
from prizma.run.runs import runs

_WORD = r"normal|healthy|ok|okay|good|nominal|baseline|benign|inlier|pass|no[ _-]?(fault|failure|anomaly|defect)"
_NORMAL = re.compile(rf"({_WORD}|none)([ _.-]*\d+)?\.?", re.IGNORECASE)
_ASKS_IF_NORMAL = re.compile(rf"\('(is[ _-]?)?({_WORD})\??'\)", re.IGNORECASE)  # a column's name, in `label_source`
_NO_LABEL_IS = "none"
_MOST_LISTED = 8


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_LISTED])) + " and others" * (len(names) > _MOST_LISTED)


def _usual(names: Sequence[str], source: str) -> list[str]:
    """Those that people use for normal. Zero is not one beside -1, nor in a column that is named `healthy`."""
    if words := [name for name in names if _NORMAL.fullmatch(name)]:
        return words
    if _ASKS_IF_NORMAL.search(source) or any(is_whole(name) and int(name) < 0 for name in names):
        return []
    return [name for name in names if name.lower() in ("0", "false")]


def normal_labels(recordings: Recordings, given: Sequence[str], known: Sequence[str] = ()) -> tuple[str, ...]:
    """`given` are the user's choice, and `known` a checkpoint's. Otherwise the training rows' labels are normal."""
    seen, taught, source = recordings.labels.seen, recordings.training_labels, recordings.label_source
    if given:
        spellings = {name.casefold(): name for name in (*known, *seen)} | {name: name for name in (*known, *seen)}
        chosen = [spellings.get(name, spellings.get(name.casefold(), name)) for name in map(tidy, given)]
        if strangers := [name for name in chosen if name not in (*spellings.values(), _NO_LABEL_IS)]:
            found = f"the labels are {_listed(seen)}" if seen else "no file has labels, so say where with --label"
            raise DataError(f"--normal names {strangers[0]!r}, but {found}")
        return tuple(name for name in dict.fromkeys(chosen) if name in spellings.values())
    good = [name for name in taught if name in known or name in _usual(taught, source)]
    if (good or {*taught} in ({"0", "1"}, {"-1", "1"})) and len(good) < len(taught):
        raise DataError(
            f"the training rows have the labels {_listed(taught)} in {source}, and some may be faults: "
            "name those to learn with --normal"
        )
    if settled := [*known, *taught]:
        return tuple(dict.fromkeys([*settled, *filter(_NORMAL.fullmatch, seen)]))
    if seen and not _usual(seen, source):
        raise DataError(
            f"the test rows have the labels {_listed(seen)} in {source}: say which mean normal with --normal, "
            f"or pass --normal {_NO_LABEL_IS} if all are faults"
        )
    return tuple(_usual(seen, source))


def fault_codes(recordings: Recordings, normal: Sequence[str]) -> NDArray[np.bool_]:
    """Whether each label's code is a fault's. The last place is for rows with no label."""
    return np.array([*(name not in normal for name in recordings.labels.seen), False])


def _kept(recordings: Recordings, faults: NDArray[np.bool_]) -> Iterator[Coded]:
    for block in recordings.blocks(recordings.train):
        kept = ~faults[block.labels]
        block = block._replace(labels=np.where(block.labels == NONE, np.int16(len(faults) - 1), block.labels))
        if not recordings.recording_names:
            yield from [block.pick(kept)] * bool(kept.any())
            continue
        for start, end in runs(kept):
            yield from [block.samples(start, end)] * bool(kept[start])


def without_faults(recordings: Recordings, normal: Sequence[str]) -> Recordings:
    """Training rows with no label get a code of their own, so that they are held back like the rest."""
    train = _kept(recordings, fault_codes(recordings, normal))
    kept = recordings.with_rows(train, recordings.blocks(recordings.test), recordings.features)
    if recordings.train.rows and not kept.train.rows:
        raise DataError(
            f"no training row is normal: their labels are {_listed(recordings.training_labels)}, "
            "so name those with --normal too"
        )
    return kept
