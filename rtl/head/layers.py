# amaranth: UnusedElaboratable=no
"""One layer of the heads: a forward pass for each row, and for a row that teaches, the update that it releases.

sums = weights inputs
weights += steps (an older row's inputs)^T

A band is a group of outputs that are computed side by side. Its inputs come in chunks, one on each cycle.
"""

from __future__ import annotations

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.data import ArrayLayout, StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.head.command import Teacher, command_layout, learns
from prizma.rtl.lib.counters import Sweep, count_up_down, wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.sums import accumulate, times
from prizma.rtl.lib.synapses import DITHER_LAG, LAG, Synapses, pause_after_update
from prizma.rtl.records import Valid, decision_signature, job_layout, teaches, valid_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import HeadAction, derive

_FETCH_LATENCY = 3  # to work out a command's slot, read it, and register it
_PORT_TIME = 1  # the ports and the synapses run this far behind the schedule


class LayerShape(NamedTuple):
    name: str  # of its weights, and the start of its stores' names
    steps: ArrayLayout  # one for each unit of a band
    update_shift: int
    initial_sum: int = 0
    two_bands: bool = False  # an update touches only the label's band, and then the rival's
    job_lag: int = 0
    lead: int = 0  # cycles for which an update waits after `prepare`


class HeadLayer(wiring.Component):
    """A forward pass takes `forward_cycles`. An update follows it, and takes `update_cycles`."""

    jobs: stream.Interface  # in: rows whose inputs are ready
    job: View  # out: the one in hand, from the cycle after it is taken
    chunk: Signal  # out: which of that row's chunks is wanted
    inputs: View  # in: that chunk, LAG cycles later
    pop: Signal  # out: this is the last chunk that is wanted of the row
    sums: Valid  # out: a `band` of `units`, `latency` cycles after its last chunk. Its `job` is `job_lag` cycles late
    decisions: Valid  # in: the update for each row that teaches, in order
    prepare: Signal  # out: an update is due, no sooner than `fetch_time` into the job, and `lead` before it can start
    command: View  # out: that update, from COMMAND_TIME after `prepare` with a lead, and until it ends
    band: Signal  # out: counts the bands of a pass
    steps: View  # in: during an update, those of the band's units, LAG cycles after `band`
    saturations: Signal  # out: how many weights were clipped, some cycles ago
    busy: Signal  # out: a job is in hand

    fetch_latency = WRITE_LATENCY + _FETCH_LATENCY  # from a decision until its command is at hand
    fetch_time = _FETCH_LATENCY + 2

    def __init__(self, config: Config, parts: Parts, teacher: Teacher, shape: LayerShape) -> None:
        self._config, self._teacher, self._shape = config, teacher, shape
        self._old_inputs = parts.store(f"{shape.name}_inputs", BLOCK_READ_LATENCY)
        # Each layer reads the commands at its own time, so each has a copy.
        self._commands = parts.store(f"{shape.name}_commands", latency=1)
        pattern, units = getattr(patterns(config), shape.name), shape.steps.length
        (inputs,) = self._old_inputs.read_data.shape().members.values()
        self.bands, self.chunks = ceil_div(pattern.shape[0], units), ceil_div(pattern.shape[1], inputs.length)
        self._synapses = Synapses(
            parts,
            shape.name,
            pattern,
            rows=shape.steps,
            columns=inputs,
            run=self.chunks,
            shift=shape.update_shift,
            signal_bits=inputs.size // inputs.length,
        )
        self.forward_cycles = self.bands * self.chunks
        self._pause = pause_after_update(self.chunks if shape.two_bands else self.forward_cycles)
        self.lead = max(shape.lead, teacher.lead)
        self.update_cycles = (2 * self.chunks if shape.two_bands else self.forward_cycles) + self._pause
        self.latency = _PORT_TIME + self._synapses.latency + 1
        totals = ArrayLayout(signed(len(self._synapses.sums[0]) + self.chunks.bit_length() + 1), units)
        band, job = range(self.bands), job_layout(config)
        super().__init__(
            {
                "jobs": In(stream.Signature(job)),
                "job": Out(job),
                "chunk": Out(range(self.chunks)),
                "inputs": In(inputs),
                "pop": Out(1),
                "sums": Out(valid_signature(StructLayout({"band": band, "units": totals, "job": job}))),
                "decisions": In(decision_signature(config, f"{shape.name}_commands")),
                "prepare": Out(1),
                "command": Out(command_layout(config)),
                "band": Out(band),
                "steps": In(shape.steps),
                "saturations": Out(self._synapses.saturations.shape()),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.synapses, m.submodules.old_inputs = synapses, old_inputs = self._synapses, self._old_inputs
        shape, chunks, sums = self._shape, self.chunks, self.sums.payload
        begin = self.jobs.valid & self.jobs.ready
        job = register(m, self.jobs.payload, enable=begin)
        command, teaching = self._fetch(m, job.ticket), teaches(job.ticket)
        sweep, band_count, updating, pass_ends = self._schedule(m, begin, teaching, command)

        band, updates, forward = band_count, sweep.active & updating, sweep.active & ~updating
        if shape.two_bands:
            band = Mux(updating & learns(command), Mux(band[0], command.head_rival, command.head_label), band)
        base = register(m, times(Mux(updating, command.head_expert, job.result.expert), self.bands * chunks))
        offset = register(m, times(band, chunks), synapses.pattern_base.shape())
        _, dither = delay_burst(m, begin, job.ticket.dither, _PORT_TIME + DITHER_LAG, self.forward_cycles)
        # A row that teaches leaves its inputs in the ring while its first band reads them.
        keeping = delay_strobe(m, forward & teaching, _PORT_TIME) & register(m, band_count == 0)
        m.d.comb += [
            self.job.eq(job),
            self.chunk.eq(register(m, sweep.index)),
            self.pop.eq(delay_strobe(m, pass_ends & ~updating, _PORT_TIME)),
            self.band.eq(register(m, band_count)),
            old_inputs.read_address.eq(Cat(self.chunk, self.command.slot)),
            old_inputs.write.eq(delay_strobe(m, keeping, LAG)),
            old_inputs.write_address.eq(delay(m, Cat(self.chunk, register(m, job.ticket.slot)), LAG)),
            old_inputs.write_data.eq(self.inputs),
            synapses.first.eq(delay_strobe(m, sweep.first, _PORT_TIME)),
            synapses.base.eq(base + offset),
            synapses.pattern_base.eq(offset),
            synapses.learn.eq(delay_strobe(m, updates & learns(command), _PORT_TIME)),
            synapses.reset.eq(delay_strobe(m, updates & (command.head_action == HeadAction.RESET), _PORT_TIME)),
            synapses.rows.eq(self.steps),
            synapses.columns.eq(Mux(delay(m, updating, _PORT_TIME + LAG), old_inputs.read_data, self.inputs)),
            synapses.dither.eq(dither),
            self.saturations.eq(synapses.saturations),
        ]

        first = delay(m, sweep.first, _PORT_TIME + synapses.latency)
        for target, term in zip(sums.units, synapses.sums, strict=True):
            m.d.comb += target.eq(accumulate(m, term, first, chunks, shape.initial_sum))
        m.d.comb += [
            self.sums.valid.eq(delay_strobe(m, sweep.last & ~updating, self.latency)),
            sums.band.eq(delay(m, band_count, self.latency)),
            sums.job.eq(delay_burst(m, begin, job, self.latency + shape.job_lag, self.forward_cycles)[1]),
        ]
        return m

    def _fetch(self, m: Module, ticket: View) -> View:
        """Drive `command` with the update that `ticket` releases. Returns its stored form, which is a cycle ahead."""
        m.submodules.commands = commands = self._commands
        old_slot = register(m, wrap_next(ticket.slot, derive(self._config).slots))
        early = register(m, commands.read_data)
        stored, command = register(m, early), self.command
        step, rival_step, unopposed = self._teacher.steps(m, early, stored, ticket)
        m.d.comb += [
            commands.read_address.eq(old_slot),
            commands.write.eq(self.decisions.valid),
            commands.write_address.eq(self.decisions.payload.slot),
            commands.write_data.eq(self.decisions.payload.update),
            command.eq(stored.as_value()),  # A command starts with the stored fields.
            command.step.eq(step),
            command.rival_step.eq(rival_step),
            command.unopposed.eq(unopposed),
            command.slot.eq(register(m, old_slot)),
            command.dither.eq(ticket.dither),
        ]
        return early

    def _schedule(self, m: Module, begin: Value, teaching: Value, command: View) -> tuple[Sweep, Value, Value, Value]:
        """The sweep over a band, which band of the pass it is, whether the pass is an update, and its last cycle."""
        band_begins, update_begins, updating = Signal(), Signal(), Signal()
        band_count, last_band, fetched = Signal(range(self.bands)), Signal(), Signal()
        sweep = Sweep(m, band_begins, self.chunks)
        pass_ends, pass_begins = sweep.last & last_band, begin | update_begins
        m.d.comb += band_begins.eq(pass_begins | (sweep.last & ~last_band))
        with m.If(pass_begins):
            m.d.sync += [band_count.eq(0), last_band.eq(self.bands == 1), updating.eq(update_begins)]
        with m.Elif(sweep.last):
            short = updating & (command.head_action != HeadAction.RESET) & self._shape.two_bands
            m.d.sync += [band_count.eq(band_count + 1), last_band.eq(short | (band_count == self.bands - 2))]

        # An update waits for its command, which is unknown while more than `update_delay` rows are undecided.
        releases = begin & teaches(self.jobs.payload.ticket)
        decided = delay_strobe(m, self.decisions.valid, self.fetch_latency)
        undecided = count_up_down(m, releases, decided, self._config.update_delay + 1)
        m.d.sync += fetched.eq(delay_strobe(m, releases, self.fetch_time - 1) | (fetched & ~self.prepare))
        ready = fetched & ~undecided[-1]
        m.d.comb += self.prepare.eq(ready if self.lead else update_begins)
        if self.lead:
            ready = Signal()
            m.d.sync += ready.eq(delay_strobe(m, self.prepare, self.lead - 1, sparse=True) | (ready & ~update_begins))
        m.d.comb += update_begins.eq(ready & (~sweep.active | pass_ends))

        finished = delay_strobe(m, pass_ends & updating, self._pause, sparse=True) | (pass_ends & ~teaching)
        m.d.sync += self.busy.eq(begin | (self.busy & ~finished))
        m.d.comb += self.jobs.ready.eq(~self.busy | finished)
        return sweep, band_count, updating, pass_ends
