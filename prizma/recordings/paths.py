"""The files that a user means, and the classes that their names give."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prizma.checkpoint import Reading
from prizma.errors import DataError
from prizma.recordings.blocks import LABEL_FROM_FILE, LABEL_FROM_FOLDER
from prizma.system.process import note

_SUFFIXES = ".wav", ".csv", ".tsv", ".txt", ".dat", ".arff", ".npy", ".npz"
_NOT_DATA = re.compile(r"(readme|licen[cs]e|notes)\.txt", re.IGNORECASE)
# As in fist_2, fist-take2, fist (2) and fist2. A name of digits alone is all take.
_TAKE = re.compile(r"(?<![\s_.-])([\s_.-]+(take|trial|rep|run)[\s_.-]*|[\s_.-]*)(?<!\d)(\d+|\(\d+\))$", re.IGNORECASE)
_MOST_LISTED = 12


def _plain(path: Path) -> Path:
    return Path(path.name.removesuffix(".gz"))


def _natural_order(path: Path) -> list[str]:
    """Take 2 comes before take 10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def files_in(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the data files under it, in the order of their names."""
    files = []
    for path in paths:
        if not path.is_dir() or str(path) == "-":
            files.append(path)
            continue
        found = [
            each
            for each in path.rglob("*")
            if each.is_file() and not any(part.startswith(".") for part in each.relative_to(path).parts)
        ]
        data = [
            each for each in found if _plain(each).suffix.lower() in _SUFFIXES and not _NOT_DATA.fullmatch(each.name)
        ]
        if not data:
            raise DataError(f"{path}: it is a folder with no file that ends in {', '.join(_SUFFIXES)}")
        if others := sorted(set(found).difference(data)):
            note(f"Left out files in {path} that are not named as data: {len(others):,}, such as {others[0].name}")
        files += sorted(data, key=_natural_order)
    return files


def _folder(path: Path) -> str:
    return Path(os.path.normpath(path.absolute())).parent.name


def _without_take(path: Path) -> str:
    return _TAKE.sub("", _plain(path).stem)


def class_of(path: Path, options: Reading) -> str:
    if options.label == LABEL_FROM_FOLDER:
        return _folder(path)
    return (options.takes == "yes" and _without_take(path)) or _plain(path).stem


def with_naming(options: Reading, train: Sequence[Path], known: Sequence[str]) -> Reading:
    """Settles how files of samples name their classes, where the options leave it open. `known` are a checkpoint's."""
    in_folders = len({*map(_folder, train)}) > 1
    if not options.label and not known and all(_plain(path).suffix.lower() == ".wav" for path in train):
        options = replace(options, label=LABEL_FROM_FOLDER if in_folders and not options.takes else LABEL_FROM_FILE)
    if options.label != LABEL_FROM_FILE or options.takes:
        return options
    if known:
        return replace(options, takes="no" if any(_TAKE.search(name) for name in known) else "yes")
    names = {*map(_without_take, train)}
    if len(names) == 1 and in_folders and len({_plain(path).stem for path in train} & {*map(_folder, train)}) < 2:
        return replace(options, label=LABEL_FROM_FOLDER)
    # The numbers are the classes in gesture_1 and gesture_2, and in rest, g1 and g2.
    joined = {name for path in train if _plain(path).stem[len(name := _without_take(path)) :].isdigit()}
    return replace(options, takes="no" if len(names) == 1 or len(joined) == 1 else "yes")


def naming_note(options: Reading, train: Sequence[Path]) -> str:
    files = Counter(class_of(path, options) for path in train)
    listed = [f"{name} ({count:,} file{'s' * (count > 1)})" for name, count in files.items()]
    text = f"Classes, from the {options.label}s' names: {', '.join(listed[:_MOST_LISTED])}"
    text += f" and {len(listed) - _MOST_LISTED:,} more" * (len(listed) > _MOST_LISTED)
    if options.label == LABEL_FROM_FOLDER:
        return f"{text}. --label file --takes no uses the files' names"
    if any(class_of(path, options) != _plain(path).stem for path in train):
        text += ". --takes no keeps the number at the end of a name"
    return text + ". --label folder uses the folders' names" * (len({*map(_folder, train)}) > 1)
