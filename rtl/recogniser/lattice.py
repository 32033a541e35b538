# amaranth: UnusedElaboratable=no
"""One stage of a lattice. Stage k takes error neuron k as its latent, and removes what that predicts from the rest.

z = e[k],  e'[k] = 0,  e'[j] = e[j] - weight[k, j] z
weight[k, j] += step e'[j]

Errors before k are zero already, so their weights never move, and whole tiles of those are not stored.
"""

from __future__ import annotations

import numpy as np
from amaranth import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.sums import adder_tree
from prizma.rtl.lib.synapses import LAG, Synapses
from prizma.rtl.recogniser.link import Link, Share, Window, chunks_of, link_signature, share_signature
from prizma.rtl.recogniser.prediction import Prediction, walk
from prizma.rtl.recogniser.variance import Variance
from prizma.spec.config import Config
from prizma.spec.layout import PADDING, lap_latents
from prizma.spec.rule import derive

_PICK_LATENCY = 1  # to take the latent out of its chunk


class LatticeStage(wiring.Component):
    """One physical `stage` of every expert. Times count from a token's first cycle.

    A learn token applies what the last probe token prepared, and must follow it by `probe_distance` cycles or more.
    """

    sink: Link  # in: e
    source: Link  # out, `latency` cycles later: e'
    share_sink: Share  # in, during `earlier`: what the stages before add to the energy of a bid or a probe
    share_source: Share  # out, during `window`: the same, with this stage's latent added
    saturations: Signal  # out, some cycles late: how many errors, powers and weights saturated

    def __init__(self, config: Config, parts: Parts, stage: int, earlier: Window | None) -> None:
        self._config, self._chunks, rule = config, chunks_of(config), derive(config)
        self._latents = lap_latents(config, stage)[:, 0].tolist()
        self._weights = Synapses(
            parts,
            f"lattice_{stage}",
            np.zeros((1, config.lanes), np.int32),
            rows=data.ArrayLayout(signed(max(config.step_bits, rule.latent_bits)), 1),
            columns=data.ArrayLayout(signed(rule.error_bits), config.lanes),
            run=self._chunks,
            shift=rule.update_shift,
            signal_bits=rule.latent_bits,
            scatter=True,
        )
        self._prediction = Prediction(config, parts, self._weights)
        self.latency = _PICK_LATENCY + self._prediction.time - LAG
        self._latent_time = time = LAG + _PICK_LATENCY + self._chunks  # wherever in the token it was picked
        self._variance = Variance(config, parts, stage, earlier and earlier._replace(time=earlier.time - time))
        self.window = Window(time + Variance.share_time - self.latency, self._chunks)
        self.probe_distance = time + Variance.step_time - _PICK_LATENCY - LAG
        link, share = link_signature(config), share_signature(config)
        super().__init__(
            {
                "sink": In(link),
                "source": Out(link),
                "share_sink": In(share),
                "share_source": Out(share),
                "saturations": Out(range(2 * config.lanes + 2)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.weights, m.submodules.variance = weights, variance = self._weights, self._variance
        sink, source, chunks = self.sink, self.source, self._chunks
        sweep = Sweep(m, sink.start, chunks)
        start, token = delay_burst(m, sink.start, sink.token, _PICK_LATENCY, chunks)
        late_sweep = Sweep(m, start, chunks)
        # Where the latent lies. A stage past the last has a chunk that never comes.
        places = [(chunks, 0) if each == PADDING else divmod(each, self._config.lanes) for each in self._latents]
        chunk, lane = (
            look_up(m, [*table], range(size), sink.token.lap)
            for table, size in zip(zip(*places, strict=True), (chunks + 1, self._config.lanes), strict=True)
        )
        probed = self._prediction.keep(m, source.errors, late_sweep.active & token.probe, sweep.index)
        inputs = weights.columns.shape()(Mux(delay(m, sink.token.learn, LAG), probed, sink.errors.as_value()))
        latent = self._pick(m, inputs, delay(m, sweep.first, LAG), late_sweep.index == chunk, lane)

        # Tiles left of the latent's may be another lap's or another expert's, so a reset must spare them.
        walk(m, weights, late_sweep, token, late_sweep.index >= chunk)
        update = register(m, sink.update, enable=delay_strobe(m, sweep.first & sink.token.probe, LAG))
        whole = delay_strobe(m, sweep.last, LAG + _PICK_LATENCY)
        variance_start, variance_token = delay_burst(m, start, token, self._latent_time - _PICK_LATENCY, chunks)
        forward = late_sweep.active & (token.bid | token.probe)
        counts = [self._prediction.subtract(m, source.errors, forward), weights.saturations, variance.saturations]
        learning = delay(m, token.learn, LAG)
        start, token = delay_burst(m, start, token, self.latency - _PICK_LATENCY, chunks)
        m.d.comb += [
            weights.rows[0].eq(Mux(learning, variance.step, latent)),
            weights.dither.eq(update.dither),
            variance.start.eq(variance_start),
            variance.token.eq(variance_token),
            variance.latent.eq(register(m, latent, enable=whole)),
            variance.update.eq(update),
            source.start.eq(start),
            source.token.eq(token),
            source.update.eq(update),
            self.saturations.eq(adder_tree(m, counts)),
        ]
        wiring.connect(m, wiring.flipped(self.share_sink), variance.sink)
        wiring.connect(m, variance.source, wiring.flipped(self.share_source))
        return m

    def _pick(self, m: Module, inputs: data.View, first: Value, here: Value, lane: Value) -> Value:
        """Pass `inputs` to the weights with the latent taken out, and return it. It is zero until its chunk comes.

        `first` comes with a token's first chunk. `here` and `lane` are _PICK_LATENCY after the chunk's own cycle.
        """
        lanes, wait = range(self._config.lanes), LAG - _PICK_LATENCY
        here, lane = delay(m, here, wait - 1), delay(m, lane, wait - 1)
        taken = register(m, Cat(here & (lane == each) for each in lanes))
        for each, column in zip(lanes, self._weights.columns, strict=True):
            m.d.comb += column.eq(register(m, Mux(taken[each], 0, inputs[each])))
        here, lane = register(m, here), register(m, lane)
        chosen = Value.cast(Array(inputs[each] for each in lanes)[lane])
        return register(m, Mux(here, chosen, 0), enable=here | first)
