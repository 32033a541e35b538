"""Follows every change of the core's state while rows run back to back, without stopping the core or adding to it.

The bench watches the write port of each store, and logs the writes that change a word. The core works on several rows
at once, but each store takes its writes in the order of the rows. So a store's log must be the changes that the golden
model makes to it on the first row, in any order, then those of the second row, and so on.
"""

from __future__ import annotations

import math
from itertools import accumulate, pairwise

import numpy as np

from prizma.golden_model.backend import GoldenCore
from prizma.sim.jobs import Packed
from prizma.spec.config import Config
from prizma.spec.frames import RawRows, Results, RowKind, Saturations, Tags
from prizma.spec.layout import state_map
from prizma.spec.registers import REGISTER_BITS
from prizma.spec.state import State, regions

_UNWATCHED = -1  # at an address that holds no word of state, such as a lane that only pads a row


class Monitor:
    """Holds the log that the bench fills, at `address`. A change is a state address above the word written there."""

    def __init__(self, config: Config) -> None:
        layout = state_map(config)
        placements = layout.placements()
        sizes = {name: math.prod(regions(config)[name].shape) for name in State._fields}
        starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        columns = [
            (addresses, starts[name] + elements, np.full(len(elements), (1 << regions(config)[name].format.bits) - 1))
            for name, (elements, addresses) in placements.items()
        ]
        table = np.concatenate(columns, axis=1)
        # For each stored word, in order of address: its index in the flattened state, and a mask of its width.
        self._addresses, self._elements, self._masks = table[:, table[0].argsort()]
        self._bases = np.array([*layout.bases.values()])
        self._words = np.full(1 << layout.address_bits, _UNWATCHED, np.int64)
        self._log = np.array([0, 0, 0, self._words.ctypes.data], np.int64)  # a ChangeLog of `bfm.cpp`
        self.address = int(self._log.ctypes.data)

    def expect(self, golden: GoldenCore, rows: RawRows, tags: Tags) -> tuple[Results, Saturations]:
        """Run the rows in the golden model, note what each one changes, and start an empty log."""
        before, answers, changes = self._stored(golden), [], []
        self._words[self._addresses] = before & self._masks
        # Rows without a label change nothing, so they go along with the labelled row before them.
        for start, end in pairwise([0, *np.flatnonzero(tags["kind"][1:] != RowKind.UNLABELLED) + 1, len(rows)]):
            answers.append(golden.process(rows[start:end], tags[start:end]))
            after = self._stored(golden)
            changed = np.flatnonzero(after != before)
            changes.append(self._addresses[changed] << REGISTER_BITS | after[changed] & self._masks[changed])
            before = after
        self._expected, self._rows = np.concatenate(changes), np.repeat(range(len(changes)), [*map(len, changes)])
        self._logged = np.zeros_like(self._expected)
        self._log[:3] = 0, len(self._logged), self._logged.ctypes.data
        results, clipped = zip(*answers, strict=True)
        return np.concatenate(results), Saturations(*np.sum(clipped, axis=0).tolist())

    @property
    def changes(self) -> int:
        """How many the core has made since `expect`."""
        return int(self._log[0])

    def agrees(self) -> bool:
        """Whether the core has made the expected changes, and no others."""
        if self.changes != len(self._expected):
            return False
        model_order, logged = self._by_store(self._expected), self._logged[self._by_store(self._logged)]
        # Each logged change now lies beside an expected one, and so has a row. Sort each row's changes by address.
        row_number = np.cumsum(np.diff(self._rows[model_order], prepend=0) != 0)
        core_order = np.argsort(row_number << REGISTER_BITS | logged >> REGISTER_BITS, kind="stable")
        return np.array_equal(logged[core_order], self._expected[model_order])

    def _stored(self, golden: GoldenCore) -> Packed:
        words: Packed = np.concatenate(golden.read_state(), axis=None)[self._elements]
        return words

    def _by_store(self, changes: Packed) -> Packed:
        """The order that brings each store's changes together, and keeps their sequence."""
        stores = self._bases.searchsorted(changes >> REGISTER_BITS, "right").astype(np.int16)
        order: Packed = stores.argsort(kind="stable")  # On 16 bits, this sort takes linear time.
        return order
