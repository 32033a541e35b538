# amaranth: UnusedElaboratable=no
"""One stage of the recogniser: some latents, and the error neurons for what they leave unexplained.

z = encoder e,  or e[stage] if the encoder is fixed
e' = e - decoder z
squares += sum z^2 / 2^precision,  volume += sum precision / features
encoder += step e'^T,  decoder += step e'^T
"""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.patterns import patterns
from prizma.rtl.arithmetic import overflows, saturate
from prizma.rtl.link import chunks_of, link_signature, payload_after
from prizma.rtl.multiplier import MULTIPLY_LATENCY, multiply
from prizma.rtl.pipeline import (
    Sweep,
    accumulate,
    adder_tree,
    count_flags,
    delay,
    delay_in_memory,
    delay_strobe,
    follow,
    look_up,
    ram,
    record,
    register,
)
from prizma.rtl.plasticity import Plasticity
from prizma.rtl.state_map import StateMap
from prizma.rtl.synapses import LAG, Synapses
from prizma.rule import derive


class ErrorNeurons(wiring.Component):
    """The latents `units` of every expert.

    Times below count from a token's first cycle at `sink`. It leaves `source` after chunks + 5 + log2(units)
    cycles, and 2 + log2(lanes) more with a learned encoder. An update must follow its probe by `probe_distance`.
    """

    sink: Any
    source: Any
    saturations: Signal

    def __init__(self, config: Config, state_map: StateMap, units: slice) -> None:
        self._config, self._rule, self._chunks = config, derive(config), chunks_of(config)
        self._first_unit: int = units.start
        self._plasticity = Plasticity(config, state_map, units)
        count, rule = len(self._plasticity.steps), self._rule

        def synapses(name: str, row_bits: int) -> Synapses:
            return Synapses(
                state_map,
                name,
                state_map.elements(name)[:, units],
                getattr(patterns(config), name)[units],
                rows=data.ArrayLayout(signed(row_bits), count),
                columns=data.ArrayLayout(signed(rule.error_bits), config.lanes),
                shift=rule.update_shift,
                scatter=name == "decoder",
            )

        self._encoder = synapses("encoder", config.step_bits) if rule.encoder_learns else None
        self._decoder = synapses("decoder", max(config.step_bits, rule.latent_bits))
        self._latent_time = (self._encoder.latency if self._encoder else LAG) + self._chunks + 1
        self._error_time = self._latent_time - LAG + self._decoder.latency + 2
        self.latency = self._error_time - LAG
        steps_ready = self._latent_time + MULTIPLY_LATENCY + Plasticity.latency
        self.probe_distance = max(self._error_time, steps_ready - LAG)
        link = link_signature(config)
        most = (2 * count + 1) * (config.lanes + 1)
        super().__init__({"sink": In(link), "source": Out(link), "saturations": Out(range(most + 1))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.decoder = decoder = self._decoder
        m.submodules.plasticity = plasticity = self._plasticity
        rule, chunks, sink = self._rule, self._chunks, self.sink

        sweep = Sweep(m, sink.start, chunks)
        kept = Signal.like(sink.errors)
        inputs = Mux(delay(m, sink.token.learn, LAG), kept.as_value(), sink.errors.as_value())
        start, token = follow(m, sink.start, sink.token, self._latent_time - LAG, chunks)
        forward = token.bid | token.probe
        whole = delay_strobe(m, start, LAG)  # the cycle before `_latent_time`
        if self._encoder:
            latents, counts = self._encode(m, self._encoder, sweep, inputs, whole, delay(m, forward, LAG - 1))
        else:
            chunk, lane = divmod(self._first_unit, self._config.lanes)
            chosen = register(m, sink.errors[lane], enable=delay(m, sweep.index == chunk, LAG))
            latents, counts = [register(m, chosen, enable=whole)], []

        late_sweep = Sweep(m, start, chunks)
        _drive(m, decoder, late_sweep, token)
        payload = payload_after(m, self._config, sink, self._latent_time - LAG)
        learning = delay(m, token.learn, LAG)
        m.d.comb += [
            decoder.columns.eq(delay_in_memory(m, inputs, self._latent_time - LAG)),
            decoder.dither.eq(payload.update.dither),
            *(row.eq(Mux(learning, *pair)) for row, *pair in zip(decoder.rows, plasticity.steps, latents, strict=True)),
        ]
        # e - round(prediction), in one subtraction.
        almost_half = Const((1 << rule.weight_fraction - 1) - 1, rule.weight_fraction)
        exact = [
            register(m, (Cat(almost_half, error).as_signed() - prediction).shift_right(rule.weight_fraction))
            for error, prediction in zip(delay(m, decoder.columns, decoder.latency - LAG), decoder.sums, strict=True)
        ]
        for error, value in zip(self.source.errors, exact, strict=True):
            m.d.comb += error.eq(register(m, saturate(value, rule.error_bits)))
        measuring = delay_strobe(m, late_sweep.active & forward, decoder.latency + 1)
        clipped_errors = count_flags(m, [overflows(value, rule.error_bits) for value in exact], measuring)

        self._keep_errors(m, late_sweep, token, sweep.index, kept)
        self._weigh_latents(m, start, token, latents, payload)
        m.d.comb += plasticity.peak.eq(self._peak(m, sweep))
        start, token = follow(m, start, token, decoder.latency + 2 - LAG, chunks)
        counts += [clipped_errors, decoder.saturations, plasticity.saturations]
        m.d.comb += [
            self.source.start.eq(start),
            self.source.token.eq(token),
            self.saturations.eq(adder_tree(m, counts)),
        ]
        return m

    def _encode(
        self, m: Module, encoder: Synapses, sweep: Sweep, inputs: Any, whole: Any, forward: Any
    ) -> tuple[list[Any], list[Any]]:
        """The latents, which hold for a token's length from `_latent_time`, and counts of what saturates."""
        m.submodules.encoder = encoder
        _drive(m, encoder, sweep, self.sink.token)
        m.d.comb += [
            encoder.columns.eq(inputs),
            encoder.rows.eq(self._plasticity.steps),
            encoder.dither.eq(self.sink.payload.update.dither),
        ]
        rule, first = self._rule, delay(m, sweep.first, encoder.latency)
        exact = [
            accumulate(m, total, first, self._chunks, 1 << rule.weight_fraction - 1).shift_right(rule.weight_fraction)
            for total in encoder.sums
        ]
        latents = [register(m, saturate(z, rule.latent_bits), signed(rule.latent_bits), enable=whole) for z in exact]
        clipped = count_flags(m, [overflows(z, rule.latent_bits) for z in exact], whole & forward)
        return latents, [clipped, encoder.saturations]

    def _peak(self, m: Module, sweep: Sweep) -> Any:
        magnitudes = reduce(or_, (error[:-1] ^ error[-1].replicate(len(error) - 1) for error in self.sink.errors))
        peak = Signal(len(magnitudes), reset_less=True)
        higher = Mux(delay(m, sweep.first, LAG + 1), 0, peak) | register(m, magnitudes)
        with m.If(delay_strobe(m, sweep.active & self.sink.token.probe, LAG + 1)):
            m.d.sync += peak.eq(higher)
        return peak

    def _keep_errors(self, m: Module, sweep: Sweep, token: Any, wanted: Any, kept: Any) -> None:
        """Hold a probe's outgoing errors, and give chunk `wanted` of them LAG cycles later."""
        (write, read), cycles = ram(m, kept.shape(), self._chunks), self._decoder.latency + 2
        m.d.comb += [
            write.en.eq(delay_strobe(m, sweep.active & token.probe, cycles)),
            write.addr.eq(delay(m, sweep.index, cycles)),
            write.data.eq(self.source.errors),
            read.addr.eq(delay(m, wanted, LAG - 2)),
            kept.eq(register(m, read.data)),
        ]

    def _weigh_latents(self, m: Module, start: Any, token: Any, latents: list[Any], payload: Any) -> None:
        """Add the latents' share to a bid's payload, and show a probe's latents to the plasticity unit."""
        plasticity, squared_time = self._plasticity, LAG + MULTIPLY_LATENCY
        first = delay_strobe(m, start, 1)
        _, early = follow(m, delay_strobe(m, start, LAG), payload, MULTIPLY_LATENCY, self._chunks)
        m.d.comb += [
            plasticity.expert.eq(delay(m, token.expert, squared_time - 1)),
            plasticity.learn.eq(delay_strobe(m, first & token.learn, squared_time - 1)),
            plasticity.reset.eq(delay_strobe(m, first & token.reset, squared_time - 1)),
            plasticity.probe.eq(delay_strobe(m, first & token.probe, squared_time)),
            plasticity.update.eq(early.update),
        ]
        squares, volumes, table = [], [], patterns(self._config).volume.tolist()
        for unit, latent in enumerate(latents):
            m.d.comb += [
                plasticity.latents[unit].eq(delay(m, latent, MULTIPLY_LATENCY)),
                plasticity.squares[unit].eq(multiply(m, latent, latent)),
            ]
            squares.append(register(m, plasticity.squares[unit] >> plasticity.precisions[unit]))
            volumes.append(look_up(m, table, range(table[-1] + 1), plasticity.precisions[unit]))

        summed_time = self._decoder.latency + 1
        _, late = follow(m, delay_strobe(m, start, squared_time), early, summed_time - squared_time, self._chunks)
        outgoing = record(late.shape(), reset_less=True)
        m.d.sync += outgoing.eq(late)
        square, volume = adder_tree(m, squares), adder_tree(m, volumes)
        with m.If(delay(m, token.bid, summed_time)):
            m.d.sync += [
                outgoing.bid.squares.eq(late.bid.squares + square),
                outgoing.bid.volume.eq(late.bid.volume + volume),
            ]
        m.d.comb += self.source.payload.eq(outgoing)


def _drive(m: Module, synapses: Synapses, sweep: Sweep, token: Any) -> None:
    """Walk `synapses` through the tiles of a token's expert."""
    m.d.comb += [
        synapses.address.eq(token.base + sweep.index),
        synapses.offset.eq(sweep.index),
        synapses.learn.eq(sweep.active & token.learn),
        synapses.reset.eq(sweep.active & token.reset),
    ]
