# amaranth: UnusedElaboratable=no
"""The core behind frames and registers, ready for any bus."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.core import Core
from prizma.rtl.interface.control import Control
from prizma.rtl.interface.framer import Framer
from prizma.rtl.interface.ports import ANSWER_LAYOUT, ANSWERS, FRAMES, Bus, bus_signature
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.sums import count_events
from prizma.spec.address_map import address_map
from prizma.spec.frames import Fault, Saturations
from prizma.spec.registers import IDENTITY, REGISTER_BITS


class Peripheral(wiring.Component):
    """Its clock domain must have no reset: `reset` leaves the core running, so that no update is left half done.

    Registers answer at once. An access to the state stops the frames, even in mid-row, and waits until every whole
    row has been learned. That wait depends on neither stream, so it always ends.
    """

    frames: stream.Interface  # in: a label, and then a row
    answers: stream.Interface  # out: one for each frame, in order
    bus: Bus  # in: registers, and above them the state. A response follows its request by `core.state_latency` + 1
    interrupt: Signal  # out: high while an enabled event is set
    reset: Signal  # in, synchronous: drop the frames, answers and accesses under way, and reset the registers
    damaged: Signal  # in, for one cycle: count a bad frame that the link itself has dropped

    def __init__(self, core: Core, fingerprint: int = 0) -> None:
        self.core, self.address_map = core, address_map(core.config)
        self._framer = Framer(core.config, core.parts)
        self._control = Control(self.address_map.bits - 1, core.state_latency, fingerprint)
        super().__init__(
            {
                "frames": In(FRAMES),
                "answers": Out(ANSWERS),
                "bus": In(bus_signature(self.address_map.bits)),
                "interrupt": Out(1),
                "reset": In(1),
                "damaged": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core, m.submodules.framer = core, framer = self.core, self._framer
        m.submodules.control = ResetInserter(self.reset)(self._control)
        wiring.connect(m, wiring.flipped(self.frames), framer.frames)
        wiring.connect(m, framer.answers, wiring.flipped(self.answers))
        wiring.connect(m, framer.rows, core.rows)
        wiring.connect(m, core.results, framer.results)
        m.d.comb += [
            framer.row_ends.eq(core.row_ends),
            framer.core_idle.eq(core.idle),
            framer.learn.eq(self._control.values.control.learn),
            framer.reset.eq(self.reset),
        ]
        forgetting = self._reach_state(m)
        self._respond(m)
        self._report(m, forgetting)
        return m

    def _reach_state(self, m: Module) -> Value:
        """Share the core's state port between the bus and the full reset. Returns whether that is under way."""
        core, request, hold = self.core, self.bus.request, self._framer.hold
        end, command = core.state_map.learned_end, self._control.values.command
        forgetting, swept, granted, recent = Signal(), Signal(range(end)), Signal(), Signal(core.state_latency)
        wanted = request.valid & request.payload.address[-1] & ~request.payload.refused
        may_enter = granted & hold
        m.d.comb += request.ready.eq(~wanted | (may_enter & ~forgetting))
        access, sweeping = wanted & may_enter & ~forgetting & ~self.reset, forgetting & may_enter
        m.d.comb += [
            core.state_request.read.eq(access & ~request.payload.write),
            core.state_request.write.eq((access & request.payload.write) | sweeping),
            core.state_request.address.eq(Mux(forgetting, swept, request.payload.address)),
            core.state_request.data.eq(Mux(forgetting, 0, request.payload.data)),
        ]
        m.d.sync += [
            recent.eq(Cat(access | sweeping, recent)),
            hold.eq(wanted | forgetting | recent.any()),
            granted.eq(hold & core.settled),
        ]
        with m.If(command.forget & ~forgetting):
            m.d.sync += [forgetting.eq(1), swept.eq(0)]
        with m.Elif(sweeping):
            m.d.sync += [forgetting.eq(swept != end - 1), swept.eq(swept + 1)]
        return forgetting

    def _respond(self, m: Module) -> None:
        control, request, response = self._control, self.bus.request, self.bus.response
        taken, payload, latency = request.valid & request.ready, request.payload, self.core.state_latency
        m.d.comb += [
            control.valid.eq(request.valid & ~payload.address[-1] & ~payload.refused),
            control.write.eq(payload.write),
            control.address.eq(payload.address),
            control.data.eq(payload.data),
        ]
        under_way = Signal(latency + 1)
        m.d.sync += under_way.eq(Mux(self.reset, 0, Cat(taken, under_way)))
        m.d.comb += [
            response.valid.eq(under_way[-1]),
            response.write.eq(delay_strobe(m, payload.write, latency + 1)),
            response.error.eq(register(m, control.error | delay_strobe(m, payload.refused, latency))),
            response.data.eq(register(m, self.core.state_data | control.read_data, enable=under_way[-2])),
        ]

    def _report(self, m: Module, forgetting: Value) -> None:
        core, framer, shown, values = self.core, self._framer, self._control.sources, self._control.values
        answer, answered = ANSWER_LAYOUT(self.answers.payload), self.answers.valid & self.answers.ready
        bad = (framer.bad_frame & ~framer.flushing) | self.damaged
        clear = register(m, values.command.clear_counters | forgetting | framer.flushing | self.reset)
        for name, event in {"rows": answered, "recruits": core.recruited, "bad_frames": bad}.items():
            m.d.comb += shown[name].eq(count_events(m, event & ~framer.flushing, clear, REGISTER_BITS))
        m.d.comb += [shown[f"{part}_saturations"].eq(core.saturations[part]) for part in Saturations._fields]
        m.d.comb += [
            core.clear_counts.eq(clear),
            shown.identity.eq(IDENTITY),
            shown.config_hash.eq(self.address_map.config_hash),
            shown.lanes.eq(core.config.lanes | core.config.head_lanes << 16),
            shown.physical_stages.eq(core.config.physical_stages * core.config.folded),
            shown.status.idle.eq(core.idle & ~framer.flushing),
            shown.status.forgetting.eq(forgetting),
            shown.irq_status.novel.eq(answered & answer.novel & (answer.fault == Fault.NONE)),
            shown.irq_status.alarm.eq(answered & answer.alarm),
            shown.irq_status.full.eq(answered & answer.full),
            shown.irq_status.bad_frame.eq(bad),
        ]
        m.d.sync += self.interrupt.eq((values.irq_status.as_value() & values.irq_enable.as_value()).any() & ~self.reset)
