"""How badly a recogniser explains a row: a Gaussian's negative log likelihood for each feature, in octaves.

energy = log2(floor + |e_last|^2 + sum z^2 / 2^precision) + log-determinant
log-determinant = sum precision / features

Each stage has a `LatentShare`, which adds its own latents to the two sums. `Energy` ends the chain.
A lattice leaves no errors and its stages keep the sums themselves, so `LatticeEnergy` has less to do.
"""

from __future__ import annotations

from typing import Protocol

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import Log2, shift_right
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.shapes import Port, record, shape_of
from prizma.rtl.lib.sums import accumulate, adder_tree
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
)
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, SQUARE_TIME, Schedule, Slot, slot_signature
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import MAX_PRECISION, derive
from prizma.spec.state import ENERGY

_WEIGHTED_TIME = SQUARE_TIME + 2  # in a slot: z^2 / 2^precision, from a shifter of two cycles


class LatentShare(wiring.Component):
    """Times count from a token's first slot. The first stage has no `earlier` window, and adds to the floor."""

    slot: Slot  # in: the stage's latents, a few in each time slot
    precisions: data.View  # in: of the slot's latents, from LATENT_TIME
    sink: Share  # in, during `earlier`: the sums of the stages before
    source: Share  # out, during `window`: the same, with this stage's latents added

    def __init__(self, config: Config, schedule: Schedule, earlier: Window | None) -> None:
        self._config, self._schedule, self._earlier = config, schedule, earlier
        self._term_time = _WEIGHTED_TIME + ceil_log2(schedule.units)
        self.window = Window(schedule.last_time + self._term_time + 1, chunks_of(config) - schedule.last_time)
        super().__init__(
            {
                "slot": In(slot_signature(config, schedule)),
                "precisions": In(data.ArrayLayout(range(MAX_PRECISION + 1), schedule.units)),
                "sink": In(share_signature(config)),
                "source": Out(share_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, (_, slots, period), slot = self._config, self._schedule, self.slot
        squares, log_dets, table = [], [], patterns(config).log_det.tolist()
        for square, stored in zip(slot.squares, self.precisions, strict=True):
            wait = SQUARE_TIME - LATENT_TIME
            precision, holds = delay(m, stored, wait, stable=period), max(1, period - wait)
            squares.append(register(m, shift_right(m, square, precision, holds)))
            log_dets.append(look_up(m, table, range(table[-1] + 1), delay(m, precision, 1, stable=holds)))
        terms = {"squares": adder_tree(m, squares), "log_det": adder_tree(m, log_dets)}

        start: data.View | data.Const = first_share(config)
        if self._earlier:
            wait, stable = self._term_time - self._earlier.time, self._earlier.holds
            start = delay(m, self.sink.sums, wait, stable=stable, strobe=self.sink.valid, spacing=chunks_of(config))
        adding = delay_strobe(m, slot.first & slot.token.bid, self._term_time)
        number = delay(m, slot.number, self._term_time, stable=period)
        sums = record(share_layout(config), reset_less=True)
        with m.If(adding):
            for name, term in terms.items():
                m.d.sync += sums[name].eq(Mux(number == 0, start[name], sums[name]) + term)
        m.d.comb += [
            self.source.valid.eq(delay_strobe(m, adding & (number == slots - 1), 1)),
            self.source.sums.eq(sums),
        ]
        return m


class Measurement(Port, Protocol):
    soon: Signal  # the cycle before each expert's, in order of expert
    energy: Signal  # holds until the next
    log_det: Signal  # the part of the energy that is not from its squares. It holds likewise


def measurement_signature(config: Config) -> wiring.Signature:
    log_det = shape_of(ENERGY) if config.centres or derive(config).lattice else share_layout(config)["log_det"].shape
    return wiring.Signature({"soon": Out(1), "energy": Out(shape_of(ENERGY)), "log_det": Out(log_det)})


class Energy(wiring.Component):
    sink: Link  # in: the errors that the last stage leaves. Only bid tokens count
    share: Share  # in, during `window`: the latents' sums
    source: Measurement  # out, `latency` cycles after a token's first

    def __init__(self, config: Config, parts: Parts, window: Window) -> None:
        self._config, self._window, self._log2 = config, window, Log2(parts)
        bits = derive(config).error_bits
        self._multipliers = [parts.multiplier(bits, bits) for _ in range(config.lanes)]
        self._term_time = LAG + MULTIPLY_LATENCY + ceil_log2(config.lanes)
        self._sum_time = self._term_time + chunks_of(config)
        self._log_time = self._sum_time + 1 + Log2.latency
        self.latency = self._log_time + 1
        super().__init__(
            {
                "sink": In(link_signature(config)),
                "share": In(share_signature(config)),
                "source": Out(measurement_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sink, chunks, (share_time, holds) = self.sink, chunks_of(self._config), self._window
        sweep = Sweep(m, sink.start, chunks)
        lanes = zip(self._multipliers, sink.errors, strict=True)
        squares = adder_tree(m, [multiply(m, error, error)[: 2 * len(error) - 1] for multiply, error in lanes])
        errors = accumulate(m, squares, delay(m, sweep.first, self._term_time), chunks).as_unsigned()[:-1]

        def share(name: str, time: int) -> Value:
            total: Value = self.share.sums[name]
            return delay(m, total, time - share_time, stable=holds, strobe=self.share.valid, spacing=chunks)

        summed = delay_strobe(m, sweep.last & sink.token.bid, self._term_time + 1)
        total = register(m, errors + share("squares", self._sum_time), enable=summed)
        soon, log_det = delay_strobe(m, summed, self._log_time - self._sum_time), share("log_det", self._log_time)
        m.d.comb += [
            self.source.soon.eq(soon),
            self.source.energy.eq(register(m, self._log2(m, total, chunks) + log_det, enable=soon)),
            self.source.log_det.eq(register(m, log_det, enable=soon)),
        ]
        return m


class LatticeEnergy(wiring.Component):
    sink: Link  # in: from the last stage. Only bid tokens count
    share: Share  # in, during `window`
    source: Measurement  # out, `latency` cycles after a token's first

    def __init__(self, config: Config, parts: Parts, window: Window) -> None:
        self._config, self._window, self._log2 = config, window, Log2(parts)
        bits = share_layout(config)["log_det"].width, derive(config).log_det_scale.bit_length()
        self._scale = parts.multiplier(*(each + 1 for each in bits))
        self.latency = window.time + Log2.latency + 1
        super().__init__(
            {
                "sink": In(link_signature(config)),
                "share": In(share_signature(config)),
                "source": Out(measurement_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rule, sums, (time, holds) = derive(self._config), self.share.sums, self._window
        _, bid = delay_burst(m, self.sink.start, self.sink.token.bid, time, chunks_of(self._config))
        soon = delay_strobe(m, self.share.valid & bid, Log2.latency)
        scaled = self._scale(m, sums.log_det, Const(rule.log_det_scale))[rule.log_det_shift :][: ENERGY.bits]
        log_det = delay(m, scaled, Log2.latency - MULTIPLY_LATENCY, stable=holds)
        m.d.comb += [
            self.source.soon.eq(soon),
            self.source.energy.eq(register(m, self._log2(m, sums.squares, holds) + log_det, enable=soon)),
            self.source.log_det.eq(register(m, log_det, enable=soon)),
        ]
        return m
