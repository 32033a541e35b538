"""Chooses samples to test on. Neighbouring windows are nearly copies, so single windows would flatter any learner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prizma.fixed_point.formats import ceil_div
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded
from prizma.run.runs import runs
from prizma.spec.front_ends import FilterBank

_ONE_IN = 5
_STRETCH = 100  # rows or windows that a detector holds back at a time, at most
_MOST_HELD = 0.6  # of a class's samples, so that two takes of about one length can stay whole


class Take(NamedTuple):
    """An unbroken stretch of one class: a whole recording, or one repetition in a long one."""

    recording: int
    start: int
    end: int
    label: int
    domain: int

    @property
    def samples(self) -> int:
        return self.end - self.start


def takes_in(pieces: Iterable[Coded], shortest: int) -> list[Take]:
    takes, last = [], Take(NONE, 0, 0, NONE, NONE)
    for piece in pieces:
        for start, end in runs(piece.labels):
            label, domain = int(piece.labels[start]), int(piece.domains[start])
            take = Take(piece.recording, piece.start + start, piece.start + end, label, domain)
            if (last.recording, last.end, last.label) == (take.recording, take.start, take.label):
                take = take._replace(start=last.start)
            elif last.samples >= shortest:
                takes.append(last)
            last = take
    return [take for take in (*takes, last) if take.label != NONE and take.samples >= shortest]


def _held(takes: list[Take], bank: FilterBank) -> list[Take]:
    """Every fifth take, back from the last. If that would leave little to learn, the end of the longest."""
    whole = takes[::-_ONE_IN]
    if sum(take.samples for take in whole) <= _MOST_HELD * sum(take.samples for take in takes):
        return whole
    longest = max(takes, key=lambda take: take.samples)
    # The first window of a take may have to wait for a frame's edge.
    length, to_learn = max(bank.window, longest.samples // _ONE_IN), bank.window + 2 * bank.hop * bool(longest.start)
    if longest.samples - length >= to_learn:
        return [longest._replace(start=longest.end - length)]
    return whole if takes[1:] else []


def _to_hold(takes: list[Take], bank: FilterBank) -> list[Take]:
    """Some of each class in each domain, or failing that some of each class."""
    classes: dict[int, list[Take]] = defaultdict(list)
    groups: dict[tuple[int, int], list[Take]] = defaultdict(list)
    for take in takes:
        classes[take.label].append(take)
        groups[take.label, take.domain].append(take)
    held = [take for group in groups.values() for take in _held(group, bank)]
    for label in classes.keys() - {take.label for take in held}:
        held += _held(classes[label], bank)
    return sorted(held)


def _divided(pieces: Iterable[Coded], held: list[Take], *, inside: bool) -> Iterator[Coded]:
    edges: dict[int, list[int]] = defaultdict(list)
    for take in held:
        edges[take.recording] += take.start, take.end
    for piece in pieces:
        cuts = (np.array([0, *edges[piece.recording], 1 << 62]) - piece.start).clip(0, len(piece.labels))
        starts, ends = cuts[:-1][inside::2], cuts[1:][inside::2]
        yield from map(piece.samples, starts[starts < ends].tolist(), ends[starts < ends].tolist())


def held_back(recordings: Recordings, bank: FilterBank) -> Recordings:
    """With about a fifth of the training samples moved to the test. No window has samples on both sides."""
    return _without(recordings, _to_hold(takes_in(recordings.train, bank.window), bank), bank)


def _without(recordings: Recordings, held: list[Take], bank: FilterBank) -> Recordings:
    train, test = (_divided(recordings.train, held, inside=inside) for inside in (False, True))
    return recordings.with_rows(train, test, bank.channels)


def _rows(recordings: Recordings, *, inside: bool) -> Iterator[Coded]:
    rows, done = recordings.train.rows, 0
    stretches = _ONE_IN * ceil_div(rows, _ONE_IN * _STRETCH)
    for block in recordings.train:
        numbers = np.arange(done, done := done + len(block.labels))
        chosen = (numbers * stretches // rows % _ONE_IN == _ONE_IN - 1) == inside
        yield from [block.pick(chosen)] * bool(chosen.any())


def stretches_held_back(recordings: Recordings, bank: FilterBank | None) -> Recordings:
    """For a detector: every fifth stretch. A whole take might be all that there is of some normal regime."""
    if not bank:
        train, test = (_rows(recordings, inside=inside) for inside in (False, True))
        return recordings.with_rows(train, test, recordings.features)
    takes, held = takes_in(recordings.train, bank.window), []
    for take in takes:
        cycles = ceil_div(take.samples, _ONE_IN * (_STRETCH * bank.hop + bank.window))
        edges = (take.start + take.samples * at // cycles for at in range(cycles + 1))
        held += [each for start, end in pairwise(edges) for each in _held([take._replace(start=start, end=end)], bank)]
    return _without(recordings, held or _to_hold(takes, bank), bank)
