"""What each latent of a stage learns about itself, and the step that its synapses take.

power += z^2 - power / age
step = z / power, or less while the stage's input is large against the power
precision = log2(power / the power of noise)
"""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.fixed_point.tables import COARSE_LOG_FRACTION
from prizma.rtl.arithmetic import bit_length, clamp, coarse_log2
from prizma.rtl.link import payload_layout
from prizma.rtl.pipeline import count_flags, register
from prizma.rtl.state_map import StateMap
from prizma.rule import MAX_PRECISION, derive


class Plasticity(wiring.Component):
    """Prepares an update from a probe, and commits it when the update itself passes.

    Ports
    -----
    expert, precisions : its precisions, a cycle later.
    probe : take `latents`, `squares`, `peak` and `update`, a cycle after `expert`.
    steps : from `latency` cycles after `probe` until the next one.
    learn, reset : store the new powers and precisions of `expert`, or zeros.
    """

    expert: Signal
    precisions: Any
    probe: Signal
    latents: Any
    squares: Any
    peak: Signal
    update: Any
    steps: Any
    learn: Signal
    reset: Signal
    saturations: Signal

    latency = 7

    def __init__(self, config: Config, state_map: StateMap, units: slice) -> None:
        self._rule = rule = derive(config)
        power, precision = state_map.elements("power")[:, units], state_map.elements("precision")[:, units]
        self._store = state_map.store(1, power=power, precision=precision)
        count = power.shape[1]
        super().__init__(
            {
                "expert": In(range(config.experts)),
                "precisions": Out(self._store.read_data.precision.shape()),
                "probe": In(1),
                "latents": In(data.ArrayLayout(signed(rule.latent_bits), count)),
                "squares": In(data.ArrayLayout(2 * rule.latent_bits - 1, count)),
                "peak": In(rule.error_bits - 1),  # every bit that the magnitude of an input error has set
                "update": In(payload_layout(config)["update"].shape),
                "steps": Out(data.ArrayLayout(signed(config.step_bits), count)),
                "learn": In(1),
                "reset": In(1),
                "saturations": Out(range(count + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        rule = self._rule
        m.d.comb += [
            store.read_address.eq(self.expert),
            self.precisions.eq(store.read_data.precision),
            store.write.eq(self.learn | self.reset),
            store.write_address.eq(self.expert),
        ]

        def taken(value: Any) -> Any:
            return register(m, value, enable=self.probe)

        # Everything below hangs on registers that change only at a probe, so it settles and then holds.
        noise, age_shift = taken(self.update.noise), taken(self.update.age_shift)
        # Exponents count up from the least one, which keeps the shifter short.
        by_peak = register(m, 2 * bit_length(taken(self.peak)) + (rule.peak_exponent - rule.least_exponent))
        least = register(m, Mux(by_peak < 0, 0, by_peak).as_unsigned())
        overflowed = []
        for unit, stored in enumerate(store.read_data.power):
            old = taken(stored)
            leak = register(m, old >> age_shift)
            exact = register(m, register(m, old + taken(self.squares[unit][rule.power_shift :])) - leak)
            overflowed.append(exact[rule.power_bits :].any())
            power = Mux(overflowed[-1], (1 << rule.power_bits) - 1, exact[: rule.power_bits])
            power = register(m, power)
            logarithm = coarse_log2(m, power)
            octaves = register(m, (logarithm - noise).shift_right(COARSE_LOG_FRACTION))
            by_power = register(m, bit_length(power, rule.power_shift - rule.least_exponent))
            exponent = register(m, Mux(by_power > least, by_power, least), range(64))
            scaled = taken(self.latents[unit]).shift_left(rule.step_scale - rule.least_exponent)
            m.d.comb += [
                self.steps[unit].eq(register(m, scaled >> exponent, self.steps[unit].shape())),
                store.write_data.power[unit].eq(Mux(self.reset, 0, power)),
                store.write_data.precision[unit].eq(Mux(self.reset, 0, clamp(octaves, 0, MAX_PRECISION))),
            ]
        m.d.comb += self.saturations.eq(count_flags(m, overflowed, self.learn))
        return m
