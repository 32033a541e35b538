"""The word that comes before a row's features in a core with modules, traces or sampling.

x = 0 for each feature of a module that the word marks as missing
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View

from prizma.rtl.input.scaling import InputScaling, Values
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.pipeline import delay, register
from prizma.rtl.records import header_layout
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import REWARD


def read_context(config: Config, word: Value) -> View:
    """The fields of a row's first word that this config uses, which may be none."""
    layout = header_layout(config).members["context"]
    return View(layout, Cat(word[: layout["low_byte"].width], word[REWARD.bits :][: layout["missing"].width]))


class ContextWord(wiring.Component):
    """Wraps the scaling, and has the same ports, for rows that start with a context word."""

    valid: Signal  # in: take `raw` as the row's next word
    raw: Signal  # in
    last: Signal  # out: the next word ends its row
    source: Values  # out: the features alone. Those of a missing module are zero, and never count as clipped

    def __init__(self, config: Config, scaling: InputScaling) -> None:
        self._config, self._scaling, self.latency = config, scaling, scaling.latency
        super().__init__({name: scaling.signature.members[name] for name in ("valid", "raw", "last", "source")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scaling = scaling = self._scaling
        in_features = Signal()
        with m.If(self.valid):
            m.d.sync += in_features.eq(~self.last)
        missing = register(m, read_context(self._config, self.raw).missing, enable=self.valid & ~in_features)
        module = look_up(m, (1 << patterns(self._config).input_modules).tolist(), self._config.modules, scaling.feature)
        absent = delay(m, (module & missing).any(), self.latency - 1)
        wiring.connect(m, scaling.source, wiring.flipped(self.source))
        m.d.comb += [
            scaling.valid.eq(self.valid & in_features),
            scaling.raw.eq(self.raw),
            self.last.eq(scaling.last & in_features),
            self.source.value.eq(Mux(absent, 0, scaling.source.value)),
            self.source.saturations.eq(Mux(absent, 0, scaling.source.saturations)),
        ]
        return m
