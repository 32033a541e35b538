"""Folding: a ring around a few physical stages, which stand in for all of the recogniser's.

    sink -> entrance -> feed -> physical stages -> returned -> source, on the last lap
               ^                                      |
               +------------ queue and delay <--------+

On lap l, physical stage s acts as stage l * physical stages + s. Every lap takes the same `period`, so tokens keep
their order and their spacing, and the whole looks like one stage of long latency.
"""

from __future__ import annotations

from amaranth import Array, Cat, Const, Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import QUEUE_LATENCY, DelayLine, Queue
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import (
    Link,
    Share,
    Window,
    chunks_of,
    first_share,
    link_signature,
    share_layout,
    share_signature,
    token_layout,
)
from prizma.spec.config import Config
from prizma.spec.layout import laps, tiling

_ENTRY_LATENCY = 2  # a cycle to choose between a new token and a returning one, and one to find its base
_EXIT_LATENCY = 1  # a token's start comes before its lap can be seen
_UPDATE_TOKENS = 2


def feed_window(config: Config) -> Window:
    """When the first physical stage gets its share."""
    return Window(1 - _ENTRY_LATENCY, chunks_of(config))


class Fold(wiring.Component):
    """Tokens must come in bursts of at most `period` cycles, and `drain` idle cycles must follow each burst.

    A stage keeps what a probe prepared only until its next lap, so a probe and its learn token must share a burst.
    """

    sink: Link  # in: `update` holds until a burst has drained
    feed: Link  # out: to the first physical stage, with each token's `lap`, and its `base` in the stages' stores
    feed_share: Share  # out, during `feed_window`: the sums of the laps before, for each bid and each probe
    returned: Link  # in: from the last physical stage, `chain_latency` cycles after `feed`
    returned_share: Share  # in, during `returned_window`
    source: Link  # out, `latency` cycles after `sink`: the same tokens, with the errors that the last lap leaves
    share_source: Share  # out, during `window`: the last lap's

    def __init__(self, config: Config, parts: Parts, chain_latency: int, returned_window: Window, burst: int) -> None:
        """A `burst` takes at most so many cycles, and has at most an update and a bid for each expert."""
        self._config, self._laps = config, laps(config)
        link, share = link_signature(config), share_signature(config)
        # A token is queued with its share. Both times count from its first cycle at `returned`.
        self._share_time, self._queue_time = returned_window.time, max(_EXIT_LATENCY, returned_window.time)
        self.period = max(burst, chain_latency + self._queue_time + QUEUE_LATENCY + _ENTRY_LATENCY)
        self.drain = (self._laps - 1) * self.period
        self.latency = _ENTRY_LATENCY + self.drain + chain_latency + _EXIT_LATENCY
        self.window = returned_window._replace(time=self._queue_time - _EXIT_LATENCY)

        token = StructLayout({name: shape for name, shape in token_layout(config).members.items() if name != "base"})
        self._entry = StructLayout({"token": token, "sums": share_layout(config)})
        self._queue = Queue(parts, self._entry, 1 << ceil_log2(config.experts + _UPDATE_TOKENS))
        # Only errors change on every cycle. A bit beside them says when the queue's oldest token is due.
        passing = StructLayout({"due": 1, "errors": link.members["errors"].shape})
        self._line = DelayLine(parts, passing, self.period - chain_latency - _ENTRY_LATENCY)
        super().__init__(
            {
                "sink": In(link),
                "feed": Out(link),
                "feed_share": Out(share),
                "returned": In(link),
                "returned_share": In(share),
                "source": Out(link),
                "share_source": Out(share),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        returned, source, share = self.returned, self.source, self.returned_share
        first, last_lap = delay_strobe(m, returned.start, 1), returned.token.lap == self._laps - 1
        again, token = first & ~last_lap, register(m, returned.token)
        early = self._queue_time - self._share_time
        sums, stays = delay(m, share.sums, early), delay_strobe(m, again, self._queue_time)
        m.d.comb += [
            source.start.eq(first & last_lap),
            source.token.eq(token),
            source.token.lap.eq(0),
            source.token.base.eq(register(m, times(returned.token.expert, chunks_of(self._config)))),
            source.errors.eq(register(m, returned.errors)),
            source.update.eq(returned.update),
            self.share_source.valid.eq(delay_strobe(m, share.valid, early) & ~stays),
            self.share_source.sums.eq(sums),
        ]

        waited = delay(m, token, self._queue_time - _EXIT_LATENCY, stable=chunks_of(self._config))
        entry = self._entry_of(m, waited, waited.lap + 1, sums)
        passed = self._line(m, Cat(again, source.errors))
        self._enter(m, self._queue(m, stays, entry), passed.due, passed.errors)
        return m

    def _entry_of(self, m: Module, token: View, lap: Value, sums: ValueLike) -> View:
        """`token` as it is to enter on `lap`, with the `sums` of the laps before."""
        entry = record(self._entry)
        m.d.comb += [entry.token[name].eq(token[name]) for name in entry.token.shape().members]
        m.d.comb += [entry.token.lap.eq(lap), entry.sums.eq(sums)]
        return entry

    def _enter(self, m: Module, waiting: stream.Interface, due: Value, errors: View) -> None:
        """Feed the stages from `sink`, or with the token that is `due`, whose `errors` come LAG + 1 cycles later."""
        sink, feed, tiles = self.sink, self.feed, tiling(self._config)
        returns = due & waiting.valid  # A reset empties the queue, but not the delay line.
        arrives = delay_strobe(m, sink.start, 1) | returns
        new = self._entry_of(m, sink.token, Const(0), first_share(self._config))
        entry = self._entry(register(m, Mux(returns, waiting.payload, new), enable=arrives))
        token, base = entry.token, feed.token.base.shape()
        offset = Array(Const(each % (1 << base.width), base) for each in tiles.offsets)[token.lap]
        returning = delay(m, token.lap.any(), LAG)
        m.d.comb += [
            waiting.ready.eq(due),
            feed.start.eq(delay_strobe(m, arrives, 1)),
            *(feed.token[name].eq(register(m, token[name])) for name in token.shape().members),
            feed.token.base.eq(register(m, times(token.expert, tiles.per_expert) + offset, base)),
            feed.errors.eq(register(m, Mux(returning, errors, register(m, sink.errors)))),
            feed.update.eq(sink.update),
            self.feed_share.valid.eq(feed.start & (token.bid | token.probe)),
            self.feed_share.sums.eq(entry.sums),
        ]
