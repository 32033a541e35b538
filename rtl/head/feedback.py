# amaranth: UnusedElaboratable=no
"""How a head's error reaches its hidden layer: through feedback weights, and not the output's transpose.

fixed:    change = step (sign[label] - sign[rival]) / 2,  or step sign[label] if the rival takes no part
learned:  change = step feedback[label] + rival's step feedback[rival]
a hidden unit's step = change slope(h)

Learned feedback starts as a copy of the output weights and takes the same updates, so it stays equal to them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.fixed_point.tables import TANH_OUTPUT
from prizma.rtl.head.command import BAND_TIME, COMMAND_TIME, STEP, command_layout, learns
from prizma.rtl.lib.arithmetic import edges_passed, saturate
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.memory import Write, look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import DelayLine
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG, Synapses, pause_after_update
from prizma.rtl.records import Valid, valid_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import FLAT_SLOPE, LEARNED_STEP_BITS, SLOPE_EDGES, HeadAction, derive

_RUNS = 4  # over a row of learned weights: read the label's row and the rival's, and then update both
_TAIL = pause_after_update(0) + 1  # from the last run until its weights may be read


class Feedback(wiring.Component, ABC):
    """Gives the hidden layer its steps, a band of `head_lanes` units at a time."""

    activity: Valid  # in: a `band` of hidden `units` from a row that teaches, to keep in that row's `slot`
    prepare: Signal  # in: a command will be whole in COMMAND_TIME cycles, and its update starts in `lead` or more
    command: View  # in: it holds until the update has ended and `busy` has fallen
    band: Signal  # in: whose steps are wanted
    steps: View  # out: LAG cycles later
    saturations: Signal  # out: how many of its own weights were clipped, some cycles ago
    busy: Signal  # out: for `cycles` after `prepare`, or longer for a reset

    lead = cycles = 0

    def __init__(self, config: Config, parts: Parts, step: Shape, synapses: int) -> None:
        self._config, self._bands, self.synapses = config, ceil_div(config.hidden, config.head_lanes), synapses
        self._slopes, units = parts.store("slopes", latency=1), ArrayLayout(shape_of(TANH_OUTPUT), config.head_lanes)
        kept = StructLayout({"band": range(self._bands), "slot": range(derive(config).slots), "units": units})
        super().__init__(
            {
                "activity": In(valid_signature(kept)),
                "prepare": In(1),
                "command": In(command_layout(config)),
                "band": In(range(self._bands)),
                "steps": Out(ArrayLayout(step, config.head_lanes)),
                "saturations": Out(range(synapses + 1)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.slopes = slopes = self._slopes
        kept = self.activity.payload
        m.d.comb += [
            slopes.write.eq(delay_strobe(m, self.activity.valid, 1)),
            slopes.write_address.eq(register(m, Cat(kept.band, kept.slot))),
            slopes.read_address.eq(Cat(self.band, self.command.slot)),
        ]
        for unit, (cancels, change) in enumerate(self._changes(m)):
            slope = slopes.read_data.head_slope[unit]  # as a shift
            step = register(m, Mux(cancels | (slope == FLAT_SLOPE), 0, change))
            m.d.comb += [
                slopes.write_data.head_slope[unit].eq(edges_passed(register(m, abs(kept.units[unit])), SLOPE_EDGES)),
                self.steps[unit].eq(register(m, step >> register(m, slope))),
            ]
        return m

    @abstractmethod
    def _changes(self, m: Module) -> list[tuple[Value, Value]]:
        """For each unit, on the cycle after `band`: whether its change is zero, and otherwise the change."""


class FixedFeedback(Feedback):
    """Signs from a table, which need no multiplier."""

    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__(config, parts, STEP, synapses=0)

    def _changes(self, m: Module) -> list[tuple[Value, Value]]:
        units, command = self._config.head_lanes, self.command
        table = [
            sum(int(sign > 0) << unit for unit, sign in enumerate(signs[band * units : (band + 1) * units]))
            for signs in patterns(self._config).feedback
            for band in range(1 << ceil_log2(self._bands))
        ]
        own = look_up(m, table, units, Cat(self.band, command.head_label))
        rival = look_up(m, table, units, Cat(self.band, command.head_rival))
        if len(command.unopposed):
            # Then nothing cancels the label, except in the lanes that pad the last band, which must stay zero.
            real = [(1 << min(units, self._config.hidden - band * units)) - 1 for band in range(self._bands)]
            rival = Mux(register(m, command.unopposed), own ^ look_up(m, real, units, self.band), rival)
        up, down = register(m, command.step), register(m, -command.step, STEP)
        return [(own[unit] == rival[unit], Mux(own[unit], up, down)) for unit in range(units)]


class LearnedFeedback(Feedback):
    """Synapses of its own, which work out every unit's change before the hidden layer's update starts."""

    def __init__(self, config: Config, parts: Parts) -> None:
        super().__init__(config, parts, signed(LEARNED_STEP_BITS), synapses=config.head_lanes)
        self._activity, bands = parts.store("feedback_inputs", BLOCK_READ_LATENCY), self._bands
        self._synapses = Synapses(
            parts,
            "feedback",
            patterns(config).output,
            rows=ArrayLayout(STEP, 1),
            columns=self._activity.read_data.head_activity.shape(),
            run=bands,
            shift=derive(config).output_update_shift,
            signal_bits=STEP.width,
            scatter=True,
        )
        self._label_sums = DelayLine(parts, self._synapses.sums.shape(), bands)
        self._table = parts.ram([self.steps.shape().size], max(2, bands), 1)
        self._change_time = 1 + self._synapses.latency + 2  # after the rival's band: its sums are added and saturated
        self.lead = COMMAND_TIME + bands + self._change_time + 1 - BAND_TIME
        self.cycles = COMMAND_TIME + _RUNS * bands + _TAIL

    def _changes(self, m: Module) -> list[tuple[Value, Value]]:
        m.submodules.synapses, m.submodules.activity = synapses, activity = self._synapses, self._activity
        config, command, bands = self._config, self.command, self._bands
        start, resets = delay_strobe(m, self.prepare, COMMAND_TIME - 1), command.head_action == HeadAction.RESET
        run, run_begins = Signal(range(max(_RUNS, config.classes))), Signal()  # A reset has a run for each class.
        sweep = Sweep(m, run_begins, bands)
        ends = sweep.last & (run == Mux(resets, config.classes, _RUNS) - 1)
        m.d.comb += run_begins.eq(start | (sweep.last & ~ends))
        with m.If(run_begins):
            m.d.sync += run.eq(Mux(start, 0, run + 1))
        m.d.sync += self.busy.eq(start | (self.busy & ~delay_strobe(m, ends, _TAIL, sparse=True)))

        # The synapses run one cycle behind the sweep.
        label = Mux(resets, run, Mux(run[0], command.head_rival, command.head_label))
        offset = register(m, times(label, bands), synapses.pattern_base.shape())
        step = Mux(register(m, run[0]), register(m, command.rival_step), register(m, command.step))
        m.d.comb += [
            synapses.first.eq(delay_strobe(m, sweep.first, 1)),
            synapses.base.eq(register(m, times(command.head_expert, config.classes * bands)) + offset),
            synapses.pattern_base.eq(offset),
            synapses.learn.eq(delay_strobe(m, sweep.active & run[1] & learns(command), 1)),
            synapses.reset.eq(delay_strobe(m, sweep.active & resets, 1)),
            synapses.rows[0].eq(delay(m, step, LAG)),
            synapses.columns.eq(activity.read_data),
            synapses.dither.eq(command.dither),
            activity.read_address.eq(register(m, Cat(sweep.index, command.slot))),
            activity.write.eq(self._slopes.write),
            activity.write_address.eq(self._slopes.write_address),
            activity.write_data.eq(register(m, self.activity.payload.units)),
            self.saturations.eq(synapses.saturations),
        ]

        changes, shift = Signal.like(self.steps, reset_less=True), derive(config).logit_shift
        for change, own, rival in zip(changes, self._label_sums(m, synapses.sums), synapses.sums, strict=True):
            m.d.sync += change.eq(saturate(register(m, own + rival).shift_right(shift), LEARNED_STEP_BITS))
        writing = delay_strobe(m, sweep.active & (run == 1), self._change_time)
        found = self._table(m, self.band, Write(delay(m, sweep.index, self._change_time), changes, writing))
        return [(Const(0), change) for change in iter(View(changes.shape(), found))]
