"""What both kinds of stage do with the weights that predict errors from latents.

e' = e - weights z
"""

from __future__ import annotations

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib.data import View

from prizma.rtl.lib.arithmetic import overflows, saturate
from prizma.rtl.lib.counters import Sweep, wrap_next
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.sums import count_flags
from prizma.rtl.lib.synapses import LAG, Synapses
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.config import Config
from prizma.spec.rule import derive

_SUBTRACT_LATENCY = 2  # a cycle to take the prediction from the error, and one to saturate


class Prediction:
    """Times count from a token's first cycle at `synapses`, whose columns are the errors and rows the latents."""

    def __init__(self, config: Config, parts: Parts, synapses: Synapses) -> None:
        self._rule, self._chunks, self._synapses = derive(config), chunks_of(config), synapses
        self._probed = parts.ram([synapses.columns.shape().size], max(2, self._chunks), 2)
        self.time = synapses.latency + _SUBTRACT_LATENCY  # of a chunk of e'

    def subtract(self, m: Module, errors: View, forward: Value) -> Value:
        """Drive `errors` with e'. Returns how many saturate in a `forward` pass."""
        rule, synapses = self._rule, self._synapses
        # These bits below the error make the one subtraction round the prediction to nearest.
        almost_half = Const((1 << rule.weight_fraction - 1) - 1, rule.weight_fraction)
        pairs = zip(delay(m, synapses.columns, synapses.latency - LAG), synapses.sums, strict=True)
        exact = [
            register(m, (Cat(almost_half, error).as_signed() - predicted).shift_right(rule.weight_fraction))
            for error, predicted in pairs
        ]
        for error, value in zip(errors, exact, strict=True):
            m.d.comb += error.eq(register(m, saturate(value, rule.error_bits)))
        counting = delay_strobe(m, forward, self.time - 1)
        return count_flags(m, [overflows(value, rule.error_bits) for value in exact], counting)

    def keep(self, m: Module, errors: View, probing: Value, wanted: Value) -> Value:
        """Hold a probe's e' for its learn token, and give chunk `wanted` of it LAG cycles later."""
        chunk, writing = Signal(range(self._chunks)), delay_strobe(m, probing, self.time)
        with m.If(writing):
            m.d.sync += chunk.eq(wrap_next(chunk, self._chunks))
        return self._probed(m, delay(m, wanted, LAG - self._probed.latency), Write(chunk, errors, writing))


def walk(m: Module, synapses: Synapses, sweep: Sweep, token: View, resets: Value | int = 1) -> None:
    """Take `synapses` through the tiles of a token's expert and lap. A reset token wipes those where `resets`."""
    m.d.comb += [
        synapses.first.eq(sweep.first),
        synapses.base.eq(token.base),
        synapses.learn.eq(sweep.active & token.learn),
        synapses.reset.eq(sweep.active & token.reset & resets),
    ]
