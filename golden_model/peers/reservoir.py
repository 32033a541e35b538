"""A bounded store of rows, in which each row seen so far is as likely to be held as any other."""

from __future__ import annotations

import numpy as np

from prizma.golden_model.streams import Rows, joined


class Reservoir:
    """With no `capacity`, it holds every row."""

    def __init__(self, features: int, capacity: int | None, random: np.random.Generator) -> None:
        self._capacity, self._random, self._tickets = capacity, random, np.empty(0)
        self.rows = Rows(np.empty((0, features), np.float32), np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self._tickets)

    def add(self, rows: Rows) -> None:
        # Every row draws a ticket, and the lowest stay.
        tickets = np.concatenate([self._tickets, self._random.random(len(rows.labels))])
        kept = np.argsort(tickets)[: self._capacity]
        self._tickets, self.rows = tickets[kept], joined([self.rows, rows]).pick(kept)
