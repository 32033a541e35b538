"""The search of every expert's centres for the one nearest to a row, and for the one that it could best spare.

distance = sum of |x - centre|,  or the greatest word for a free centre. Ties go to the lowest index.

The centres lie in several stores, the ways, which are read side by side. Those at one address are a batch.
"""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.counters import Sweep, wrap_next
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import accumulate, adder_tree
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import Link, chunks_of, input_chunk, link_signature
from prizma.rtl.records import Valid, valid_signature
from prizma.rtl.state.store import Store
from prizma.spec.config import Config
from prizma.spec.layout import centre_ways
from prizma.spec.rule import MAX_STRIKES, MAX_WINS, derive

_GAP_LATENCY = 2  # a cycle to subtract a centre from the row, and one to drop the sign


def batches_of(config: Config) -> int:
    """For each expert."""
    return config.centres // centre_ways(config)


def place_layout(config: Config) -> StructLayout:
    """Where a centre is stored. Batches count on from one expert to the next."""
    return StructLayout({"way": range(centre_ways(config)), "batch": range(config.experts * batches_of(config))})


def findings_layout(config: Config) -> StructLayout:
    """What the search found in one expert. The weakest has a `key` of 0 if it has struck out, and else 1 + its wins."""
    place, wins = place_layout(config), range(MAX_WINS + 1)
    distance = range(derive(config).no_distance + 1)
    nearest = StructLayout({"key": distance, "place": place, "wins": wins, "strikes": range(MAX_STRIKES + 1)})
    weakest = StructLayout({"key": MAX_WINS.bit_length() + 1, "place": place})
    return StructLayout({"expert": range(config.experts), "nearest": nearest, "weakest": weakest})


class CentreSearch(wiring.Component):
    """Reads `centres` and `tallies`, a store of each for each way, which their owner addresses as this asks."""

    sink: Link  # in: the first expert's bid starts a search of its row. No other may come until that has ended
    address: Signal  # out: for the centres, while the search lasts
    batch: Signal  # out: for the tallies
    source: Valid  # out: for each expert in turn, the last `latency` cycles after that bid's first

    def __init__(self, config: Config, parts: Parts, centres: Sequence[Store], tallies: Sequence[Store]) -> None:
        self._config, self._centres, self._tallies = config, centres, tallies
        self._row = parts.ram([input_chunk(config).size], max(2, chunks_of(config)), 2)
        self._term_time = LAG + _GAP_LATENCY + ceil_log2(config.lanes)  # from a chunk's address
        self._ranking = 1 + ceil_log2(len(centres))  # from a batch's distances to its best
        reading = centres[0].layout.depth
        self.latency = LAG + reading + self._term_time + self._ranking + 1
        super().__init__(
            {
                "sink": In(link_signature(config)),
                "address": Out(range(reading)),
                "batch": Out(place_layout(config)["batch"].shape),
                "source": Out(valid_signature(findings_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, chunks, token = self._config, chunks_of(self._config), self.sink.token
        arriving, opens = Sweep(m, self.sink.start, chunks), token.bid & (token.expert == 0)
        begins = delay_strobe(m, arriving.first & opens, LAG - 1)
        reading, again = Sweep(m, begins, self._centres[0].layout.depth), Signal()
        sweep = Sweep(m, begins | again, chunks)
        m.d.comb += [again.eq(sweep.last & ~reading.last), self.address.eq(reading.index)]

        values = Cat(each[: config.input_bits] for each in iter(self.sink.errors))
        write = Write(delay(m, arriving.index, LAG), values, delay_strobe(m, arriving.active & opens, LAG))
        row = input_chunk(config)(self._row(m, delay(m, sweep.index, LAG - self._row.latency), write))
        first, soon = delay(m, sweep.first, self._term_time), delay_strobe(m, sweep.last, self._term_time)
        with m.If(soon):
            m.d.sync += self.batch.eq(wrap_next(self.batch, self._tallies[0].layout.depth))
        entries = [self._entries(m, way, row, first) for way in range(len(self._centres))]
        nearest, weakest = (_least(m, each) for each in zip(*entries, strict=True))
        self._rank(m, delay_strobe(m, soon, 1 + self._ranking), nearest, weakest)
        return m

    def _entries(self, m: Module, way: int, row: View, first: Value) -> tuple[View, View]:
        """A centre's claims to be the nearest and the weakest, a cycle after its distance is whole."""
        config, tally = self._config, self._tallies[way].read_data
        pairs = zip(row, self._centres[way].read_data.centre, strict=True)
        gaps = [register(m, abs(register(m, value - centre))[:-1]) for value, centre in pairs]
        distance = accumulate(m, adder_tree(m, gaps), first, chunks_of(config))
        nearest, weakest = (record(findings_layout(config)[name].shape) for name in ("nearest", "weakest"))
        batch = register(m, self.batch)
        m.d.comb += [
            nearest.key.eq(Mux(tally.wins.any(), distance, derive(config).no_distance)),
            nearest.wins.eq(tally.wins),
            nearest.strikes.eq(tally.strikes),
            weakest.key.eq(Mux(at_least(tally.strikes, MAX_STRIKES), 0, tally.wins + 1)),
            *(each.place.way.eq(way) for each in (nearest, weakest)),
            *(each.place.batch.eq(batch) for each in (nearest, weakest)),
        ]
        return register(m, nearest), register(m, weakest)

    def _rank(self, m: Module, valid: Value, nearest: View, weakest: View) -> None:
        """Keep the best of an expert's batches, and pass them on after its last."""
        batches, found = batches_of(self._config), self.source.payload
        number, expert = Signal(range(batches)), Signal.like(found.expert)
        last = valid & (number == batches - 1)
        with m.If(valid):
            m.d.sync += number.eq(wrap_next(number, batches))
        with m.If(last):
            m.d.sync += expert.eq(wrap_next(expert, self._config.experts))
        for best, entry in ((found.nearest, nearest), (found.weakest, weakest)):
            m.d.comb += best.eq(register(m, entry, enable=valid & ((number == 0) | (entry.key < best.key))))
        m.d.comb += [self.source.valid.eq(delay_strobe(m, last, 1)), found.expert.eq(register(m, expert))]


def _least(m: Module, entries: Sequence[View]) -> View:
    """The first of a power of two of entries with the least `key`, after a cycle for each halving."""
    while len(entries) > 1:
        pairs = zip(entries[::2], entries[1::2], strict=True)
        entries = [register(m, left.shape()(Mux(right.key < left.key, right, left))) for left, right in pairs]
    return entries[0]
