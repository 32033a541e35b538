# amaranth: UnusedElaboratable=no
"""One stage of the recogniser: some latents, and the error neurons for what they leave unexplained.

z = encoder e
e' = e - decoder z
encoder += step e'^T,  decoder += step e'^T
"""

from __future__ import annotations

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.arithmetic import overflows, saturate
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.queues import DelayLine
from prizma.rtl.lib.sums import accumulate, adder_tree, count_flags, times
from prizma.rtl.lib.synapses import LAG, Synapses
from prizma.rtl.recogniser.energy import LatentShare
from prizma.rtl.recogniser.link import Link, Share, Window, chunks_of, link_signature, share_signature
from prizma.rtl.recogniser.multiplexer import TimeMultiplexer
from prizma.rtl.recogniser.plasticity import Plasticity
from prizma.rtl.recogniser.prediction import Prediction, walk
from prizma.spec.config import Config
from prizma.spec.layout import by_lap, stages
from prizma.spec.patterns import patterns
from prizma.spec.rule import derive

_LOAD_TIME = LAG - 1  # from a token's first cycle: when to load a register that must be ready with its first chunk
_MAGNITUDE_TIME = LAG + 1  # from a chunk's cycle in its token


class ErrorNeurons(wiring.Component):
    """One physical `stage` of every expert. Times count from a token's first cycle.

    A learn token applies what the last probe token prepared, and must follow it by `probe_distance` cycles or more.
    """

    sink: Link  # in: e
    source: Link  # out, `latency` cycles later: e'
    share_sink: Share  # in, during `earlier`: what the latents of the stages before add to a bid's energy
    share_source: Share  # out, during `window`: the same, with this stage's latents added
    saturations: Signal  # out, some cycles late: how many latents, errors, powers and weights saturated

    def __init__(self, config: Config, parts: Parts, stage: int, earlier: Window | None) -> None:
        self._config, self._rule, self._chunks = config, derive(config), chunks_of(config)
        latents, rule = stages(config)[stage], self._rule
        count = len(latents)
        self._multiplexer = TimeMultiplexer(config, parts, count)
        self._plasticity = Plasticity(config, parts, stage, self._multiplexer.schedule)
        errors = data.ArrayLayout(signed(rule.error_bits), config.lanes)

        def synapses(name: str, row_bits: int, signal_bits: int) -> Synapses:
            return Synapses(
                parts,
                f"{name}_{stage}",
                by_lap(config, stage, getattr(patterns(config), name)[None], 0).reshape(-1, config.width),
                rows=data.ArrayLayout(signed(row_bits), count),
                columns=errors,
                run=self._chunks,
                shift=rule.update_shift,
                signal_bits=signal_bits,
                scatter=name == "decoder",
            )

        self._encoder = synapses("encoder", config.step_bits, rule.error_bits)
        self._decoder = synapses("decoder", max(config.step_bits, rule.latent_bits), rule.latent_bits)
        self._latent_time = latent_time = self._encoder.latency + self._chunks + 1
        self._waiting_errors = DelayLine(parts, errors, latent_time - LAG)
        self._prediction = Prediction(config, parts, self._decoder)
        self.latency = (latent_time - LAG) + (self._prediction.time - LAG)
        self.probe_distance = max(self.latency + LAG, latent_time + self._plasticity.latency - LAG)

        from_first_slot = earlier and earlier._replace(time=earlier.time - latent_time)
        self._share = LatentShare(config, self._multiplexer.schedule, from_first_slot)
        self.window = self._share.window._replace(time=latent_time + self._share.window.time - self.latency)
        link, share = link_signature(config), share_signature(config)
        super().__init__(
            {
                "sink": In(link),
                "source": Out(link),
                "share_sink": In(share),
                "share_source": Out(share),
                "saturations": Out(range((2 * count + 1) * (config.lanes + 1) + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.decoder = decoder = self._decoder
        m.submodules.plasticity = plasticity = self._plasticity
        chunks, sink = self._chunks, self.sink

        # The decoder needs whole latents, so it sees each token later than the encoder does.
        sweep = Sweep(m, sink.start, chunks)
        start, token = delay_burst(m, sink.start, sink.token, self._latent_time - LAG, chunks)
        late_sweep, forward = Sweep(m, start, chunks), token.bid | token.probe
        probed = self._prediction.keep(m, self.source.errors, late_sweep.active & token.probe, sweep.index)
        inputs = Mux(delay(m, sink.token.learn, LAG), probed, sink.errors.as_value())
        summed = delay_strobe(m, start, LAG)  # the cycle before `_latent_time`
        update = register(m, sink.update, enable=delay_strobe(m, late_sweep.first & token.probe, _LOAD_TIME))
        latents, counts = self._infer(m, sweep, inputs, summed, delay(m, forward, _LOAD_TIME))

        _walk(m, decoder, late_sweep, token, chunks)
        learning = delay(m, token.learn, LAG)
        m.d.comb += [
            decoder.columns.eq(self._waiting_errors(m, inputs)),
            *(each.dither.eq(update.dither) for each in (self._encoder, decoder)),
            *(row.eq(Mux(learning, *pair)) for row, *pair in zip(decoder.rows, plasticity.steps, latents, strict=True)),
        ]
        counts += [self._prediction.subtract(m, self.source.errors, late_sweep.active & forward)]
        counts += [decoder.saturations, plasticity.saturations]
        self._weigh_latents(m, *delay_burst(m, start, token, LAG, chunks), latents)
        start, token = delay_burst(m, start, token, self._prediction.time - LAG, chunks)
        m.d.comb += [
            plasticity.peak.eq(self._peak(m, sweep)),
            plasticity.update.eq(update),
            self.source.start.eq(start),
            self.source.token.eq(token),
            self.source.update.eq(update),
            self.saturations.eq(adder_tree(m, counts)),
        ]
        return m

    def _infer(
        self, m: Module, sweep: Sweep, inputs: Value, summed: Value, forward: Value
    ) -> tuple[list[Value], list[Value]]:
        """The latents, which hold for a token's length from `_latent_time`, and counts of what saturates."""
        m.submodules.encoder = encoder = self._encoder
        _walk(m, encoder, sweep, self.sink.token, self._chunks)
        m.d.comb += [encoder.columns.eq(inputs), encoder.rows.eq(self._plasticity.steps)]
        rule, first = self._rule, delay(m, sweep.first, encoder.latency)
        exact = [
            accumulate(m, total, first, self._chunks, 1 << rule.weight_fraction - 1).shift_right(rule.weight_fraction)
            for total in iter(encoder.sums)
        ]
        latents = [register(m, saturate(z, rule.latent_bits), signed(rule.latent_bits), enable=summed) for z in exact]
        clipped = count_flags(m, [overflows(z, rule.latent_bits) for z in exact], summed & forward)
        return latents, [clipped, encoder.saturations]

    def _peak(self, m: Module, sweep: Sweep) -> Value:
        """The OR of the magnitudes of the last probe's inputs, which has the bit length of the largest."""
        magnitudes = reduce(or_, (each[:-1] ^ each[-1].replicate(len(each) - 1) for each in iter(self.sink.errors)))
        peak = Signal(len(magnitudes), reset_less=True)
        higher = Mux(delay(m, sweep.first, _MAGNITUDE_TIME), 0, peak) | register(m, magnitudes)
        with m.If(delay_strobe(m, sweep.active & self.sink.token.probe, _MAGNITUDE_TIME)):
            m.d.sync += peak.eq(higher)
        return peak

    def _weigh_latents(self, m: Module, start: Value, token: View, latents: list[Value]) -> None:
        """Pass the latents, a few in each time slot, to the plasticity and to their share of the energy."""
        m.submodules.multiplexer, m.submodules.share = multiplexer, share = self._multiplexer, self._share
        m.d.comb += [
            multiplexer.start.eq(start),
            multiplexer.token.eq(token),
            multiplexer.latents.eq(Cat(latents)),
            share.precisions.eq(self._plasticity.precisions),
        ]
        wiring.connect(m, multiplexer.slot, self._plasticity.slot, share.slot)
        wiring.connect(m, wiring.flipped(self.share_sink), share.sink)
        wiring.connect(m, share.source, wiring.flipped(self.share_source))


def _walk(m: Module, synapses: Synapses, sweep: Sweep, token: View, chunks: int) -> None:
    """Each lap has its own part of the pattern."""
    walk(m, synapses, sweep, token)
    m.d.comb += synapses.pattern_base.eq(times(token.lap, chunks))
