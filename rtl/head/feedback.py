# amaranth: UnusedElaboratable=no
"""Learned feedback. Its own synapses carry the error back, and take the output layer's local update.

change = step (feedback[label] - feedback[rival])
feedback[label] += step h,  feedback[rival] -= step h
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import DITHER_BITS, ceil_div
from prizma.rtl.head.command import learns, rival_step, step_shape
from prizma.rtl.lib.arithmetic import saturate
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import DelayLine
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG, Synapses, pause_after_update
from prizma.rtl.state.store import BLOCK_READ_LATENCY
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import LEARNED_STEP_BITS, HeadAction, derive

_RUNS = 4  # over a row of weights: read the label's row and the rival's, and then update both
_TAIL = pause_after_update(0) + 1


class Feedback(wiring.Component):
    """Carries out a command in `cycles` cycles, or longer for a reset. Its first changes can be read after `latency`.

    Ports
    -----
    start, busy
    command, old_slot, dither : from the cycle after `start`, for as long as it is busy.
    keep, keep_address, activity : a band of a labelled row's hidden activity, at Cat(band, slot).
    band, changes : those of a band's hidden units, on the next cycle.
    """

    start: Signal
    busy: Signal
    command: Any
    old_slot: Signal
    dither: Signal
    keep: Signal
    keep_address: Signal
    activity: Any
    band: Signal
    changes: Any
    saturations: Signal

    def __init__(self, config: Config, parts: Parts, command: data.Layout) -> None:
        self._config, self._rule, units = config, derive(config), config.head_lanes
        self._bands = bands = ceil_div(config.hidden, units)
        self._activity = parts.store("feedback_inputs", BLOCK_READ_LATENCY)
        activity = self._activity.read_data.head_activity.shape()
        self._synapses = synapses = Synapses(
            parts,
            "feedback",
            patterns(config).output,
            rows=data.ArrayLayout(step_shape(config), 1),
            columns=activity,
            run=bands,
            shift=self._rule.output_update_shift,
            signal_bits=step_shape(config).width,
            scatter=True,
        )
        changes = data.ArrayLayout(signed(LEARNED_STEP_BITS), units)
        self._label_sums = DelayLine(parts, synapses.sums.shape(), bands)
        self._changes = parts.ram([changes.size], max(2, bands), 1)
        self.latency, self.cycles = bands + synapses.latency + 5, _RUNS * bands + _TAIL + 1
        super().__init__(
            {
                "start": In(1),
                "busy": Out(1),
                "command": In(command),
                "old_slot": In(range(self._rule.slots)),
                "dither": In(DITHER_BITS),
                "keep": In(1),
                "keep_address": In(self._activity.write_address.shape()),
                "activity": In(activity),
                "band": In(range(bands)),
                "changes": Out(changes),
                "saturations": Out(synapses.saturations.shape()),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.synapses, m.submodules.activity = synapses, activity = self._synapses, self._activity
        config, command, bands = self._config, self.command, self._bands
        resets = command.head_action == HeadAction.RESET
        run, run_begins = Signal(range(max(_RUNS, config.classes))), Signal()
        sweep = Sweep(m, run_begins, bands)
        ends = sweep.last & (run == Mux(resets, config.classes, _RUNS) - 1)
        m.d.comb += run_begins.eq(self.start | (sweep.last & ~ends))
        with m.If(run_begins):
            m.d.sync += run.eq(Mux(self.start, 0, run + 1))
        m.d.sync += self.busy.eq(self.start | (self.busy & ~delay_strobe(m, ends, _TAIL, sparse=True)))

        # The synapses run one cycle behind the sweep.
        label = Mux(resets, run, Mux(run[0], command.head_rival, command.head_label))
        offset = register(m, times(label, bands), synapses.pattern_base.shape())
        step = Mux(register(m, run[0]), register(m, rival_step(config, command)), register(m, command.head_step))
        m.d.comb += [
            synapses.first.eq(delay_strobe(m, sweep.first, 1)),
            synapses.base.eq(register(m, times(command.head_expert, config.classes * bands)) + offset),
            synapses.pattern_base.eq(offset),
            synapses.learn.eq(delay_strobe(m, sweep.active & run[1] & learns(config, command), 1)),
            synapses.reset.eq(delay_strobe(m, sweep.active & resets, 1)),
            synapses.rows[0].eq(delay(m, step, LAG)),
            synapses.columns.eq(activity.read_data),
            synapses.dither.eq(self.dither),
            activity.read_address.eq(register(m, Cat(sweep.index, self.old_slot))),
            activity.write.eq(self.keep),
            activity.write_address.eq(self.keep_address),
            activity.write_data.eq(self.activity),
            self.saturations.eq(synapses.saturations),
        ]

        totals = [own + rival for own, rival in zip(self._label_sums(m, synapses.sums), synapses.sums, strict=True)]
        changes = Signal.like(self.changes, reset_less=True)
        for change, total in zip(changes, totals, strict=True):
            m.d.sync += change.eq(saturate(register(m, total).shift_right(self._rule.logit_shift), LEARNED_STEP_BITS))
        wait = synapses.latency + 3
        write = Write(delay(m, sweep.index, wait), changes, delay_strobe(m, sweep.active & (run == 1), wait))
        m.d.comb += self.changes.eq(self._changes(m, self.band, write))
        return m
