# amaranth: UnusedElaboratable=no
"""One layer of the heads: a forward pass for each row, and for a labelled row the update that it releases."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.head.command import as_applied, command_layout, learns
from prizma.rtl.lib.counters import Sweep, count_up_down, wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.sums import accumulate, times
from prizma.rtl.lib.synapses import DITHER_LAG, LAG, Synapses, pause_after_update
from prizma.rtl.records import job_layout
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import HeadAction, derive

_FETCH_LATENCY = 3
COMMAND_TIME = 3  # from `prepare` until the `command` port is whole


@dataclass(frozen=True)
class LayerShape:
    name: str  # of its weights, and the start of its stores' names
    units: int  # outputs that are computed side by side; each such group is a band
    lanes: int
    update_shift: int
    initial_sum: int
    two_bands: bool  # an update touches only the label's band and the rival's
    step: Shape
    job_lag: int = 0
    lead: int = 0  # cycles for which an update waits after `prepare`


class HeadLayer(wiring.Component):
    """A forward pass takes bands * chunks cycles. An update follows it, and takes `update_cycles`.

    Ports
    -----
    jobs : rows whose inputs are ready.
    chunk, inputs, pop : the read side of the queue that holds those inputs.
    prepare : the update's command has come, no sooner than `fetch_time` into the job. Only with a `lead`.
    band, command, old_slot, steps : during an update, each unit's step, LAG cycles after the others.
    summed, sums, summed_band : a band's results, `latency` cycles after the band's last chunk.
    summed_job : their job, `job_lag` cycles after them.
    decided, decided_slot, decision : the update that a labelled row queues.
    """

    jobs: Any
    chunk: Signal
    inputs: Any
    pop: Signal
    prepare: Signal
    band: Signal
    command: Any
    old_slot: Signal
    steps: Any
    summed: Signal
    sums: Any
    summed_band: Signal
    summed_job: Any
    decided: Signal
    decided_slot: Signal
    decision: Any
    saturations: Signal
    busy: Signal

    fetch_latency = WRITE_LATENCY + _FETCH_LATENCY  # from a decision until its command is at hand
    fetch_time = _FETCH_LATENCY + 2

    def __init__(self, config: Config, parts: Parts, shape: LayerShape) -> None:
        self._config, self._shape = config, shape
        self._old_inputs = parts.store(f"{shape.name}_inputs", BLOCK_READ_LATENCY)
        # Each layer reads the commands at its own time, so each has a copy.
        self._commands = parts.store(f"{shape.name}_commands", latency=1)
        pattern, command = getattr(patterns(config), shape.name), self._commands.read_data
        self.bands, self.chunks = ceil_div(pattern.shape[0], shape.units), ceil_div(pattern.shape[1], shape.lanes)
        (inputs,) = self._old_inputs.read_data.shape().members.values()
        steps = data.ArrayLayout(shape.step, shape.units)
        self._synapses = Synapses(
            parts,
            shape.name,
            pattern,
            rows=steps,
            columns=inputs,
            run=self.chunks,
            shift=shape.update_shift,
            signal_bits=inputs.size // shape.lanes,
        )
        self.forward_cycles = self.bands * self.chunks
        self._pause = pause_after_update(self.chunks if shape.two_bands else self.forward_cycles)
        self.lead = max(shape.lead, derive(config).traces)
        self.update_cycles = (2 * self.chunks if shape.two_bands else self.forward_cycles) + self._pause
        self.latency = self._synapses.latency + 2
        total = signed(len(self._synapses.sums[0]) + self.chunks.bit_length() + 1)
        slot, band, job = range(derive(config).slots), range(self.bands), job_layout(config)
        super().__init__(
            {
                "jobs": In(stream.Signature(job)),
                "chunk": Out(range(self.chunks)),
                "inputs": In(inputs),
                "pop": Out(1),
                **({"prepare": Out(1)} if self.lead else {}),
                "band": Out(band),
                "command": Out(command_layout(config)),
                "old_slot": Out(slot),
                "steps": In(steps),
                "summed": Out(1),
                "sums": Out(data.ArrayLayout(total, shape.units)),
                "summed_band": Out(band),
                "summed_job": Out(job),
                "decided": In(1),
                "decided_slot": In(slot),
                "decision": In(command.shape()),
                "saturations": Out(self._synapses.saturations.shape()),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.synapses = synapses = self._synapses
        m.submodules.old_inputs = old_inputs = self._old_inputs
        m.submodules.commands = commands = self._commands
        shape, chunks = self._shape, self.chunks

        begin = self.jobs.valid & self.jobs.ready
        job = register(m, self.jobs.payload, enable=begin)
        old_slot = register(m, wrap_next(job.ticket.slot, derive(self._config).slots))
        command = register(m, commands.read_data)
        m.d.comb += [
            commands.read_address.eq(old_slot),
            commands.write.eq(self.decided),
            commands.write_address.eq(self.decided_slot),
            commands.write_data.eq(self.decision),
        ]
        sweep, band_count, updating, pass_ends = self._schedule(m, begin, job.ticket.labelled, command)

        learning, band = learns(self._config, command), band_count
        if shape.two_bands:
            band = Mux(updating & learning, Mux(band_count[0], command.head_rival, command.head_label), band_count)
        # The ports and the synapses run one cycle behind the schedule.
        base = register(m, times(Mux(updating, command.head_expert, job.result.expert), self.bands * chunks))
        offset = register(m, times(band, chunks), synapses.pattern_base.shape())
        forward, first_band = sweep.active & ~updating, register(m, band_count == 0)
        m.d.comb += [
            self.chunk.eq(register(m, sweep.index)),
            self.pop.eq(delay_strobe(m, pass_ends & ~updating, 1)),
            self.band.eq(register(m, band_count)),
            self.command.eq(as_applied(m, self._config, command, job.ticket)),
            self.old_slot.eq(register(m, old_slot)),
            old_inputs.read_address.eq(Cat(self.chunk, self.old_slot)),
            old_inputs.write.eq(delay_strobe(m, delay_strobe(m, forward & job.ticket.labelled, 1) & first_band, LAG)),
            old_inputs.write_address.eq(delay(m, Cat(self.chunk, register(m, job.ticket.slot)), LAG)),
            old_inputs.write_data.eq(self.inputs),
            synapses.first.eq(delay_strobe(m, sweep.first, 1)),
            synapses.base.eq(base + offset),
            synapses.pattern_base.eq(offset),
            synapses.learn.eq(delay_strobe(m, sweep.active & updating & learning, 1)),
            synapses.reset.eq(delay_strobe(m, sweep.active & updating & (command.head_action == HeadAction.RESET), 1)),
            synapses.rows.eq(self.steps),
            synapses.columns.eq(Mux(delay(m, updating, LAG + 1), old_inputs.read_data, self.inputs)),
            synapses.dither.eq(delay_burst(m, begin, job.ticket.dither, DITHER_LAG + 1, self.forward_cycles)[1]),
            self.saturations.eq(synapses.saturations),
        ]

        first = delay(m, sweep.first, 1 + synapses.latency)
        for target, term in zip(self.sums, synapses.sums, strict=True):
            m.d.comb += target.eq(accumulate(m, term, first, chunks, shape.initial_sum))
        m.d.comb += [
            self.summed.eq(delay_strobe(m, sweep.last & ~updating, self.latency)),
            self.summed_band.eq(delay(m, band_count, self.latency)),
            self.summed_job.eq(delay_burst(m, begin, job, self.latency + shape.job_lag, self.forward_cycles)[1]),
        ]
        return m

    def _schedule(self, m: Module, begin: Any, labelled: Any, command: Any) -> tuple[Sweep, Any, Any, Any]:
        """The sweep over a band, which band of the pass it is, whether the pass is an update, and its last cycle."""
        band_begins, update_begins, updating = Signal(), Signal(), Signal()
        band_count, last_band, fetched = Signal(range(self.bands)), Signal(), Signal()
        sweep = Sweep(m, band_begins, self.chunks)
        pass_ends = sweep.last & last_band
        m.d.comb += band_begins.eq(begin | update_begins | (sweep.last & ~last_band))
        with m.If(begin | update_begins):
            m.d.sync += [band_count.eq(0), last_band.eq(self.bands == 1), updating.eq(update_begins)]
        with m.Elif(sweep.last):
            short = updating & (command.head_action != HeadAction.RESET) & self._shape.two_bands
            m.d.sync += [band_count.eq(band_count + 1), last_band.eq(short | (band_count == self.bands - 2))]

        releases = begin & self.jobs.payload.ticket.labelled
        decided = delay_strobe(m, self.decided, self.fetch_latency)
        undecided = count_up_down(m, releases, decided, self._config.update_delay + 1)
        taken = self.prepare if self.lead else update_begins
        m.d.sync += fetched.eq(delay_strobe(m, releases, _FETCH_LATENCY + 1) | (fetched & ~taken))
        ready = fetched & ~undecided[-1]
        if self.lead:
            m.d.comb += self.prepare.eq(ready)
            ready = Signal()
            m.d.sync += ready.eq(delay_strobe(m, self.prepare, self.lead - 1, sparse=True) | (ready & ~update_begins))
        m.d.comb += update_begins.eq(ready & (~sweep.active | pass_ends))

        update_ends = pass_ends & updating
        rested = delay_strobe(m, update_ends, self._pause, sparse=True)
        finished = rested | (pass_ends & ~labelled)
        m.d.sync += self.busy.eq(begin | (self.busy & ~finished))
        m.d.comb += self.jobs.ready.eq(~self.busy | finished)
        return sweep, band_count, updating, pass_ends
