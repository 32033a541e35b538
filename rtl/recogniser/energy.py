"""The end of the recogniser:  energy = log2(squares + |e|^2) + log_det, the share of the log-determinant."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import Log2
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.lib.sums import accumulate, adder_tree
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import Window, chunks_of, link_signature, share_layout, share_signature
from prizma.spec.config import Config
from prizma.spec.rule import derive
from prizma.spec.state import ENERGY


def measurement_signature(config: Config) -> wiring.Signature:
    """One expert's measure of a row. They come in order of expert, each from the cycle after `soon` until the next."""
    log_det = share_layout(config)["log_det"].shape
    return wiring.Signature({"soon": Out(1), "energy": Out(shape_of(ENERGY)), "log_det": Out(log_det)})


class Energy(wiring.Component):
    """Gives a measurement `latency` cycles after each bid token's first cycle, and drops the other tokens.

    The latents' `share` of it is valid in `window`.
    """

    sink: Any
    share: Any
    source: Any

    def __init__(self, config: Config, parts: Parts, window: Window) -> None:
        self._config, self._window, self._log2 = config, window, Log2(parts)
        bits = derive(config).error_bits
        self._multipliers = [parts.multiplier(bits, bits) for _ in range(config.lanes)]
        self._term_time = LAG + MULTIPLY_LATENCY + ceil_log2(config.lanes)
        self.latency = self._term_time + chunks_of(config) + Log2.latency + 2
        super().__init__(
            {
                "sink": In(link_signature(config)),
                "share": In(share_signature(config)),
                "source": Out(measurement_signature(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sink, chunks, (share_time, holds) = self.sink, chunks_of(self._config), self._window
        sweep = Sweep(m, sink.start, chunks)
        lanes = zip(self._multipliers, sink.errors, strict=True)
        squares = adder_tree(m, [multiply(m, error, error)[: 2 * len(error) - 1] for multiply, error in lanes])
        errors = accumulate(m, squares, delay(m, sweep.first, self._term_time), chunks).as_unsigned()[:-1]

        def share(name: str, time: int) -> Any:
            return delay(
                m, self.share.sums[name], time - share_time, stable=holds, strobe=self.share.valid, spacing=chunks
            )

        summed = delay_strobe(m, sweep.last & sink.token.bid, self._term_time + 1)
        total = register(m, errors + share("squares", self._term_time + chunks), enable=summed)
        soon, log_det = delay_strobe(m, summed, Log2.latency + 1), share("log_det", self.latency - 1)
        m.d.comb += [
            self.source.soon.eq(soon),
            self.source.energy.eq(register(m, self._log2(m, total, chunks) + log_det, enable=soon)),
            self.source.log_det.eq(register(m, log_det, enable=soon)),
        ]
        return m
