# amaranth: UnusedElaboratable=no
"""Centres: running means that mark where an expert's rows lie, whatever their shape. Only the nearest moves.

energy = min(a lattice's energy, that of a sphere about the nearest centre) + log2(floor + the distance to it)
centre += (x - centre) / min(wins, 32)

A centre that is nearest of all to another class's row gains a strike, and loses its strikes when it wins a row of
its own. One that has struck out is freed when its expert next learns. On the toss of a coin, a row that is not close
to its nearest centre starts a new one half way between the two, in a free centre or after a mistake in the weakest.
"""

from __future__ import annotations

from amaranth import Array, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import Log2, at_least, bit_length, scale_dither
from prizma.rtl.lib.counters import Sweep, count_from, wrap_next
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.queues import QUEUE_LATENCY, Queue
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.centre_search import CentreSearch, findings_layout, place_layout
from prizma.rtl.recogniser.centring import MOVE_LATENCY, move_towards
from prizma.rtl.recogniser.energy import Measurement, measurement_signature
from prizma.rtl.recogniser.link import Link, chunks_of, link_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY
from prizma.spec.config import Config
from prizma.spec.layout import centre_ways
from prizma.spec.rule import CENTRE_SHIFT, MAX_STRIKES, MAX_WINS, derive
from prizma.spec.state import ENERGY

_WRITE_TIME = LAG + 1 + MOVE_LATENCY  # from a chunk's cycle in a learn token. One cycle chooses the way


class Centres(wiring.Component):
    """Works on one row at a time: its bids, and then any update, which must be that row's own."""

    rows: Link  # in: the tokens on their way to the recogniser
    begun: Signal  # in: a row's bids are about to be sent
    busy: Signal  # out: from the next cycle until its last measurement has left. No other row may begin
    sink: Measurement  # in
    source: Measurement  # out: with the distance added. `latency` after `sink`, or the last at `search_time` if later

    latency = QUEUE_LATENCY + 1

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule, ways = config, derive(config), range(centre_ways(config))
        self._centres = [parts.store(f"centres_{way}", BLOCK_READ_LATENCY) for way in ways]
        self._tallies = [parts.store(f"tallies_{way}", latency=1) for way in ways]
        self._search, self._log2 = CentreSearch(config, parts, self._centres, self._tallies), Log2(parts)
        self._findings = parts.ram([findings_layout(config).size], config.experts, 1)
        measurement, depth = measurement_signature(config), 1 << ceil_log2(config.experts)
        self._measured = StructLayout({name: measurement.members[name].shape for name in ("energy", "log_det")})
        self._term = StructLayout({"distance": ENERGY.bits, "sphere": ENERGY.bits * self._rule.lattice})
        self._energies, self._terms = Queue(parts, self._measured, depth), Queue(parts, self._term, depth)
        self.search_time = self._search.latency + 1 + Log2.latency + self.latency  # from the first bid's first cycle
        super().__init__(
            {
                "rows": In(link_signature(config)),
                "begun": In(1),
                "busy": Out(1),
                "sink": In(measurement),
                "source": Out(measurement),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.search = search = self._search
        for way, (centres, tallies) in enumerate(zip(self._centres, self._tallies, strict=True)):
            m.submodules[f"centres_{way}"], m.submodules[f"tallies_{way}"] = centres, tallies
            m.d.comb += tallies.read_address.eq(search.batch)
        wiring.connect(m, wiring.flipped(self.rows), search.sink)
        self._add_distances(m)
        token, sweep = self.rows.token, Sweep(m, self.rows.start, chunks_of(self._config))
        # A recruit's probe has no flag set.
        asked = register(m, token, enable=sweep.first & ~(token.bid | token.learn | token.reset))
        plan = self._plan(m, asked.expert, ~asked.probe)
        learning = sweep.active & (token.learn | token.reset)
        self._move(m, plan, sweep.first, learning)
        self._tally(m, plan, sweep.first & learning)
        return m

    def _add_distances(self, m: Module) -> None:
        """Each expert's energy and distance wait for one another."""
        found, experts, expert = self._search.source, self._config.experts, Signal(range(self._config.experts))
        distance = self._log2(m, register(m, found.payload.nearest.key + self._rule.distance_floor), stable=1)
        term = record(self._term)
        m.d.comb += [term.distance.eq(distance), term.sphere.eq(distance.shift_left(1) + self._rule.sphere_offset)]
        terms = self._terms(m, delay_strobe(m, found.valid, 1 + Log2.latency), term)
        measured = record(self._measured)
        m.d.comb += [measured.energy.eq(self.sink.energy), measured.log_det.eq(self.sink.log_det)]
        energies = self._energies(m, delay_strobe(m, self.sink.soon, 1), measured)
        both = terms.valid & energies.valid
        m.d.comb += [terms.ready.eq(both), energies.ready.eq(both), self.source.soon.eq(both)]
        energy, sphere = energies.payload.energy, terms.payload.sphere
        # A sphere is blind to features that stop moving together, so a detector goes only half way to it.
        rounder = (energy + sphere)[1:] if self._rule.regimes else sphere
        energy = Mux(sphere < energy, rounder, energy) if self._rule.lattice else energy
        for port, value in ((self.source.energy, energy), (self.source.log_det, energies.payload.log_det)):
            m.d.comb += port.eq(register(m, value + terms.payload.distance, len(port), enable=both))
        with m.If(both):
            m.d.sync += expert.eq(wrap_next(expert, experts))
        m.d.sync += self.busy.eq(self.begun | (self.busy & ~(both & (expert == experts - 1))))

    def _plan(self, m: Module, expert: Value, recruited: Value) -> View:
        """What the update of `expert` is to do. It is ready five cycles after that is known."""
        rule, found, layout = self._rule, self._search.source, findings_layout(self._config)
        nearer = Signal()
        rival = register(m, found.payload, enable=found.valid & nearer)
        m.d.comb += nearer.eq((found.payload.expert == 0) | (found.payload.nearest.key < rival.nearest.key))
        own = layout(register(m, self._findings(m, expert, Write(found.payload.expert, found.payload, found.valid))))
        nearest, weakest = own.nearest, own.weakest

        groups = Array(Const(each // rule.group_size, range(rule.groups)) for each in range(rule.experts))
        strangers = groups[rival.expert] != groups[expert] if rule.group_size > 1 else rival.expert != expert
        wrong = register(m, strangers & ~rival.nearest.key.all() & (not rule.regimes))
        restarts = register(m, recruited | nearest.key.all())
        splits = self.rows.update.coin & at_least(nearest.key, rule.split_distance + 1)
        splits = register(m, splits & (wrong | ~at_least(weakest.key, 2)))

        place, tally = place_layout(self._config), self._tallies[0].write_data.shape()
        change = StructLayout({"valid": 1, "place": place, "tally": tally})
        fields = {"source": place, "target": place, "boost": range(CENTRE_SHIFT + 1)}
        plan = record(StructLayout({**fields, "rival": change, "nearest": change, "weakest": change}))
        starts, won = restarts | splits, register(m, _one_more(nearest.wins, MAX_WINS))
        frees = (weakest.key == 0) & (weakest.place.as_value() != nearest.place.as_value())
        first_wins = Mux(restarts, 1, Mux(splits, 2, 0))
        wins = Mux(starts, first_wins, won)  # of the target
        m.d.comb += [
            plan.source.eq(nearest.place),
            plan.target.eq(Mux(starts, weakest.place, nearest.place)),
            plan.boost.eq(Mux(wins[CENTRE_SHIFT:].any(), 0, CENTRE_SHIFT + 1 - bit_length(wins[:CENTRE_SHIFT]))),
            plan.rival.valid.eq(wrong),
            plan.rival.place.eq(rival.nearest.place),
            plan.rival.tally.wins.eq(rival.nearest.wins),
            plan.rival.tally.strikes.eq(_one_more(rival.nearest.strikes, MAX_STRIKES)),
            plan.nearest.valid.eq(1),
            plan.nearest.place.eq(nearest.place),
            plan.nearest.tally.wins.eq(Mux(starts, nearest.wins, won)),
            plan.weakest.valid.eq(starts | frees),
            plan.weakest.place.eq(weakest.place),
            plan.weakest.tally.wins.eq(first_wins),
        ]
        return plan

    def _move(self, m: Module, plan: View, first: Value, learning: Value) -> None:
        """Read the source as the row passes, and write it to the target, moved towards the row."""
        config, bits = self._config, len(self._search.address)
        source, target = (
            register(m, times(register(m, each.batch), chunks_of(config)), bits) for each in (plan.source, plan.target)
        )
        read = Mux(learning, count_from(m, bits, (first, source)), self._search.address)
        written = count_from(m, bits, (delay_strobe(m, first & learning, _WRITE_TIME), target))
        source_way, target_way = register(m, plan.source.way), register(m, plan.target.way)
        old = register(m, Value.cast(Array(each.read_data.as_value() for each in self._centres)[source_way]))
        boost, addend = register(m, plan.boost), scale_dither(self.rows.update.dither, CENTRE_SHIFT)
        moved = record(self._centres[0].write_data.shape())
        for lane, centre in enumerate(moved.shape()(old).centre):
            value = register(m, self.rows.errors[lane][: config.input_bits].as_signed())
            m.d.comb += moved.centre[lane].eq(move_towards(m, centre, value, boost, addend))
        writing = delay_strobe(m, learning, _WRITE_TIME)
        for way, store in enumerate(self._centres):
            m.d.comb += [store.read_address.eq(read), store.write_address.eq(written), store.write_data.eq(moved)]
            m.d.comb += store.write.eq(writing & (target_way == way))

    def _tally(self, m: Module, plan: View, begins: Value) -> None:
        """One change on each cycle. The weakest comes last, since it may be the nearest too."""
        second = delay_strobe(m, begins, 1)
        third = delay_strobe(m, second, 1)
        change = register(m, plan.rival.shape()(Mux(second, plan.nearest, Mux(third, plan.weakest, plan.rival))))
        writing = delay_strobe(m, begins | second | third, 1) & change.valid
        for way, store in enumerate(self._tallies):
            m.d.comb += [store.write_address.eq(change.place.batch), store.write_data.eq(change.tally)]
            m.d.comb += store.write.eq(writing & (change.place.way == way))


def _one_more(count: Value, most: int) -> Value:
    return Mux(at_least(count, most), most, count + 1)[: len(count)]
