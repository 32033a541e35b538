"""When the sequencer sends a row's bids, and the probe and learn tokens of the update that the row releases.

    Overlapped:  probe, bid, bid, ... bid, [gap], learn, [pause]
    InTurn:      bid, bid, ... bid, [drain], [until the update is known], probe, [gap], learn, [pause]

The gap lets the probe finish before its update starts. The pause lets the update, and the gate's decision, be written
before the next row reads them. An unlabelled row has only bids, and the drain.

A folded recogniser takes each burst of tokens through its stages several times, and no other may enter until it has
drained. A burst is a row's bids, an update, or an update with the bids of a row that was waiting when its pause ended.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from amaranth import Module, Signal, Value

from prizma.rtl.lib.counters import Sweep, count_up_down
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.config import Config


class Spacing(NamedTuple):
    """What the blocks after the sequencer need of it, in cycles."""

    probe_distance: int  # the least from a probe to its learn token
    recovery: int  # the least from a teaching row's last bid to the next row's first
    extra_cycles: int = 0  # that settling adds to a row's bids
    drain: int = 0  # for which a folded recogniser is still taken after a burst


class Cues(NamedTuple):
    begin: Value  # the waiting row begins
    bids: Value  # the cycle before its first bid
    fetch: Value  # the cycle before a probe, on which to take the update from the ring
    probe: Sweep
    learn: Sweep
    busy: Value  # a row's tokens or its update's are still to be sent, or to drain


class Order(ABC):
    """Times count from the cycle on which a row that teaches begins."""

    bids_time: int  # the cycle before the first bid

    def __init__(self, config: Config, spacing: Spacing, between: int) -> None:
        """Bids take `between` cycles between a probe and its learn token."""
        self._delay, self._chunks, self.drain = config.update_delay, chunks_of(config), spacing.drain
        self.bidding = config.experts * self._chunks + spacing.extra_cycles
        self._gap = max(0, spacing.probe_distance - self._chunks - between)
        self._pause = max(pause_after_update(self._chunks), spacing.recovery - self._gap - 2 * self._chunks)
        self.updating = 2 * self._chunks + self._gap + self._pause

    @abstractmethod
    def __call__(self, m: Module, waiting: Value, teaching: Value, bids_end: Value, decided: Value) -> Cues:
        """A row is `waiting` to begin, and may be `teaching`. With `decided`, one more update can be fetched."""


class Overlapped(Order):
    """The chain never waits: an older row's probe runs ahead of the bids, which fill the gap."""

    def __init__(self, config: Config, spacing: Spacing) -> None:
        super().__init__(config, spacing, config.experts * chunks_of(config) + spacing.extra_cycles)
        self.bids_time = self._chunks

    def __call__(self, m: Module, waiting: Value, teaching: Value, bids_end: Value, decided: Value) -> Cues:
        begin, busy = Signal(), Signal()
        fetch, learning = begin & teaching, register(m, teaching, enable=begin)
        # With `update_delay` rows undecided, the update that the next would release is not yet known.
        undecided = count_up_down(m, fetch, decided, self._delay)
        probe = Sweep(m, fetch, self._chunks)
        learn = Sweep(m, delay_strobe(m, bids_end & learning, self._gap, sparse=True), self._chunks)
        finished = (bids_end & ~learning) | delay_strobe(m, learn.last, self._pause, sparse=True)
        m.d.comb += begin.eq((~busy | finished) & waiting & ~(teaching & undecided[-1]))
        m.d.sync += busy.eq(begin | (busy & ~finished))
        return Cues(begin, (begin & ~teaching) | probe.last, fetch, probe, learn, busy)


class InTurn(Order):
    """The update follows the bids, so it can be the row's own, and its two tokens stay in one burst."""

    bids_time = 0

    def __init__(self, config: Config, spacing: Spacing) -> None:
        super().__init__(config, spacing, 0)

    def __call__(self, m: Module, waiting: Value, teaching: Value, bids_end: Value, decided: Value) -> Cues:
        begin, fetch, sending, owed = Signal(), Signal(), Signal(), Signal()
        # With more than `update_delay` rows undecided, the update that is owed is not yet known.
        undecided = count_up_down(m, begin & teaching, decided, self._delay + 1)
        probe = Sweep(m, fetch, self._chunks)
        learn = Sweep(m, delay_strobe(m, probe.last, self._gap, sparse=True), self._chunks)
        paused = delay_strobe(m, learn.last, self._pause, sparse=True)
        clear = ~sending | delay_strobe(m, bids_end | (paused & ~waiting), self.drain, sparse=True)
        m.d.comb += [begin.eq(waiting & (paused | (clear & ~owed))), fetch.eq(clear & owed & ~undecided[-1])]
        m.d.sync += [sending.eq(begin | fetch | ~clear), owed.eq((begin & teaching) | (owed & ~fetch))]
        return Cues(begin, begin, fetch, probe, learn, sending | owed)


def order_for(config: Config, spacing: Spacing) -> Order:
    return Overlapped(config, spacing) if config.update_delay and not spacing.drain else InTurn(config, spacing)


def longest_burst(config: Config, spacing: Spacing) -> int:
    """In cycles: an update, and one bid for each expert."""
    return InTurn(config, spacing).updating + config.experts * chunks_of(config)
