"""The tuner's rows behind each front end that it tries. Each is extracted once, and trials start from the features."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.fixed_point.formats import ceil_div
from prizma.host.scaling import Scaling, spread_over
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded, picked
from prizma.run.extraction import check_units, extracted, sample_scaling
from prizma.run.holding_back import Take, takes_in
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank, FrontEnd
from prizma.tune.folds import FOLDS, LEAST_ROWS, Rows, Stand, usual_rows
from prizma.tune.novelty import with_disturbed_copies

_SHORTEST_STRETCH = 2  # windows, end to end, when a take is cut
_SAMPLE_BITS = 40  # below a recording's number, so that one integer gives a place


def stretches_of(takes: list[Take], window: int) -> tuple[list[Take], NDArray[np.int8]]:
    """Each class's takes go to the folds in turn. They are cut only where a domain has too few of them."""
    in_class, in_domain = Counter(take.label for take in takes), Counter((take.label, take.domain) for take in takes)
    stretches, folds, turns = [], [], Counter[int]()
    for take in takes:
        wanted = max(FOLDS // in_domain[take.label, take.domain], ceil_div(FOLDS, in_class[take.label]))
        count = max(1, min(wanted, take.samples // (_SHORTEST_STRETCH * window)))
        for part in range(count):
            start, end = (take.start + take.samples * each // count for each in (part, part + 1))
            stretches.append(take._replace(start=start, end=end))
            folds.append(turns[take.label] % FOLDS)
            turns[take.label] += 1
    return stretches, np.array(folds, np.int8)


def _evenly(counts: NDArray[np.int64], shares: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Cuts consecutive runs of `counts` items into as many parts as `shares`. Returns each part's start and end."""
    run = np.repeat(np.arange(len(counts)), shares)
    part, first = np.arange(len(run)) - (shares.cumsum() - shares)[run], (counts.cumsum() - counts)[run]
    starts, ends = (first + each * counts[run] // shares[run] for each in (part, part + 1))
    return starts, np.maximum(ends, starts + (counts[run] > 0))


class Catalogue:
    def __init__(self, recordings: Recordings, start: Config, most: int | None, seed: int = 0) -> None:
        self._recordings, self._start, self._most = recordings, start, most or usual_rows(start)
        self._rows: dict[FrontEnd | None, Rows] = {}
        if start.front_end:
            self._scaling = replace(sample_scaling(recordings, start), guessed=False)  # Features cannot refine it.
            check_units(recordings, start, self._scaling)
        if isinstance(bank := start.front_end, FilterBank):
            self._stretches, self._folds = stretches_of(takes_in(recordings.train, bank.window), bank.window)
            places = [(each.recording << _SAMPLE_BITS) + np.array([each.start, each.end]) for each in self._stretches]
            self._starts, self._ends = np.reshape(places, (-1, 2)).T
            self._tested: NDArray[np.int64] | None = None  # how many of the start's rows each stretch has
        if start.detects:  # whose front end the search leaves alone
            self._rows[start.front_end] = with_disturbed_copies(self._made(start), seed)
        self.start = self.rows(start)

    def rows(self, config: Config) -> Rows:
        if config.front_end not in self._rows:
            self._rows[config.front_end] = self._made(config)
        return self._rows[config.front_end]

    def _made(self, config: Config) -> Rows:
        recordings = self._recordings
        if not config.front_end:
            return Rows.of(recordings, config, self._most)
        blocks = extracted(config, self._scaling, recordings.blocks(recordings.train))
        recordings = recordings.with_rows((block._replace(frames=None) for block in blocks), (), config.features)
        if isinstance(config.front_end, FilterBank):
            return self._windows(recordings, config.front_end)
        return replace(Rows.of(recordings, config, self._most), scalings={config.scaling: self._scaling})

    def _stretch_of(self, block: Coded, bank: FilterBank) -> NDArray[np.intp]:
        """For each window, or NONE unless it lies wholly within one, so that no sample is in two folds."""
        assert block.places is not None
        starts = (block.places[:, 0] << _SAMPLE_BITS) + block.places[:, 1]
        found = self._starts.searchsorted(starts, "right") - 1
        inside = (starts + bank.window <= np.append(self._ends, 0)[found]) & (block.labels != NONE)
        return np.where(inside, found, NONE)

    def _windows(self, recordings: Recordings, bank: FilterBank) -> Rows:
        counts = np.zeros(len(self._stretches) + 1, np.int64)
        for block in recordings.train:
            np.add.at(counts, self._stretch_of(block, bank), 1)
        counts, offered = counts[:NONE], int(counts[:NONE].sum())
        if self._tested is None:
            self._tested = np.diff(spread_over(offered, self._most).searchsorted(counts.cumsum()), prepend=0)
            self._check(offered, np.flatnonzero(self._tested))
            self._thinned = offered > self._most
        kept = np.minimum(counts, self._tested) if self._thinned else counts
        usable = (block.pick(self._stretch_of(block, bank) != NONE) for block in recordings.train)
        blocks = [*picked(usable, _evenly(counts, kept)[0])]
        classes, codes = recordings.classes()
        # Windows may be too long for every stretch, and then there are no blocks.
        features = np.concatenate([np.empty((0, bank.features), np.int16), *(block.features for block in blocks)])
        found = np.concatenate([np.empty(0, np.int16), *(block.labels for block in blocks)])
        labels = codes.argsort()[found].astype(np.int16)
        stand = Stand(*_evenly(kept, self._tested), self._folds.repeat(self._tested))
        scalings: dict[str, Scaling] = {self._start.scaling: self._scaling}
        return Rows(features, labels, self._folds.repeat(kept), classes, scalings, offered, stand)

    def _check(self, windows: int, used: NDArray[np.intp]) -> None:
        """`used` are the stretches that have any."""
        if windows < LEAST_ROWS or len({*self._folds[used]}) < FOLDS:
            raise DataError(
                f"there are {windows} labelled windows in {len(used)} takes or long stretches, and holding some back "
                f"takes at least {LEAST_ROWS} windows, and {FOLDS} stretches of one class: "
                "record more, or shorten --window"
            )
        if len({self._stretches[at].label for at in used}) < 2 and not self._start.detects:
            raise DataError("every labelled window is of one class, so accuracy cannot tell designs apart")
