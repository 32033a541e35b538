"""cocotb benches for the exported top, driven by other people's bus models. `test_buses.py` runs them."""

import itertools
import os
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.handle import LogicArrayObject, PackedObject
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, FallingEdge, ReadOnly, RisingEdge, with_timeout
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp, AxiStreamBus, AxiStreamSink, AxiStreamSource
from cocotbext.wishbone.driver import WBOp, WishboneMaster
from support import BUS_CONFIGS, eventful_rows, same_state

from prizma.errors import LinkError
from prizma.golden_model.backend import GoldenCore
from prizma.host.driver import Driver
from prizma.spec.address_map import address_map
from prizma.spec.frames import NO_LABEL, RAW, RESULT, Fault, RowKind, answer_field, pack_frames
from prizma.spec.registers import COUNTERS, IDENTITY, REGISTER_BITS, flag_mask, register_address
from prizma.spec.state import COUNTER, SET_BY_HOST, State, fresh_state, regions

CONFIG = BUS_CONFIGS[os.environ["BENCH_CONFIG"]]
ROWS = int(os.environ["BENCH_ROWS"])
PATIENCE = 500, "us"
bench = cocotb.test(timeout_time=2 * ROWS, timeout_unit="us")  # so that a faulty core cannot hang a run


class AxiLite:
    def __init__(self, top):
        bus = AxiLiteBus.from_prefix(top, "s_axi")
        self.master = AxiLiteMaster(bus, top.aclk, top.aresetn, reset_active_level=False)

    def pause(self, pattern):
        writes, reads = self.master.write_if, self.master.read_if
        for channel in (writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel):
            channel.set_pause_generator(pattern())

    async def access(self, addresses, words=None, size=4):
        """A word and whether it was accepted, for each address. All are under way at once."""
        if words is None:
            tasks = [cocotb.start_soon(self.master.read(4 * address, 4)) for address in addresses]
        else:
            pairs = zip(addresses, words, strict=True)
            tasks = [
                cocotb.start_soon(self.master.write(4 * at, word.to_bytes(4, "little")[:size])) for at, word in pairs
            ]
        done = [await with_timeout(task, *PATIENCE) for task in tasks]
        return [(int.from_bytes(getattr(each, "data", b""), "little"), each.resp == AxiResp.OKAY) for each in done]


class Wishbone:
    def __init__(self, top):
        names = {name: name for name in ("cyc", "stb", "we", "adr", "ack")} | {"datwr": "dat_i", "datrd": "dat_o"}
        self.master = WishboneMaster(top, "wb", top.aclk, width=32, signals_dict=names)
        self.idle = 0

    def pause(self, pattern):
        self.idle = 2

    async def access(self, addresses, words=None, size=4):
        pairs = zip(addresses, words or [None] * len(addresses), strict=True)
        operations = [WBOp(at, word, idle=random.randint(0, self.idle), sel=(1 << size) - 1) for at, word in pairs]
        done = await with_timeout(self.master.send_cycle(operations), *PATIENCE) if operations else []
        return [(int(each.datrd), each.ack == 1) for each in done]


class Rig:
    """The bus models as a transport for the host driver, beside a golden model."""

    @classmethod
    async def start(cls, top, seed=0, rows=600):
        rig = cls()
        rig.top, top.aresetn.value = top, 0
        cocotb.start_soon(Clock(top.aclk, 10, "ns").start())
        await ClockCycles(top.aclk, 2)
        reset = {"reset": top.aresetn, "reset_active_level": False, "byte_lanes": 1}
        rig.source = AxiStreamSource(AxiStreamBus.from_prefix(top, "s_axis"), top.aclk, **reset)
        rig.sink = AxiStreamSink(AxiStreamBus.from_prefix(top, "m_axis"), top.aclk, **reset)
        rig.bus = Wishbone(top) if hasattr(top, "wb_cyc") else AxiLite(top)
        await ClockCycles(top.aclk, 2)
        top.aresetn.value = 1
        state, rig.rows, rig.tags = eventful_rows(CONFIG, seed, max(rows, 600))
        rig.frames, rig.golden = pack_frames(rig.rows, rig.tags).tolist(), GoldenCore(CONFIG, state)
        rig.driver = await bridge(Driver)(CONFIG, rig)
        await bridge(rig.driver.write_state)(state)
        return rig

    def read(self, addresses):
        return self._checked(addresses.tolist())

    def write(self, addresses, words):
        self._checked(addresses.tolist(), words.tolist())

    def _checked(self, *request):
        responses = resume(self.bus.access)(*request)
        if not all(accepted for _, accepted in responses):
            raise LinkError("refused")
        return np.array([word for word, _ in responses], np.int64)

    def send(self, frames):
        for frame in frames:
            self.source.send_nowait(frame)

    async def receive(self, count):
        frames = [(await with_timeout(self.sink.recv(), *PATIENCE)).tdata for _ in range(count)]
        assert all(len(frame) == 1 for frame in frames), "every answer has TLAST"
        return np.array(frames, np.uint64).view(np.int64).reshape(-1)

    def check(self, answers, part):
        expected, self.clipped = self.golden.process(self.rows[part], self.tags[part])
        assert not answer_field(answers, "fault").any()
        for name in RESULT.names:
            assert (answer_field(answers, name).astype(RESULT[name]) == expected[name]).all(), name
        return expected

    async def learn(self, part):
        self.send(self.frames[part])
        return self.check(await self.receive(len(self.frames[part])), part)

    async def check_state(self):
        assert same_state(await bridge(self.driver.read_state)(), self.golden.read_state())
        assert self.sink.empty()

    async def counters(self):
        return await bridge(self.driver.counters)()

    async def register(self, name):
        ((word, accepted),) = await self.bus.access([register_address(name)])
        assert accepted
        return word

    async def forget(self):
        await bridge(self.driver.forget)()
        kept = {name: getattr(self.golden.read_state(), name) for name in SET_BY_HOST}
        self.golden.write_state(State(**fresh_state(CONFIG)._asdict() | kept))


def pauses(share):
    """Runs of any length, so that queues both fill and drain."""
    while True:
        yield from [random.random() < share] * random.choice([1, 1, 2, 30])


@bench
async def every_bit_of_state_is_written_and_read_back(top):
    """Random words and then their complements, since learning leaves some bits at zero."""
    rig, state, generator = await Rig.start(top), fresh_state(CONFIG), np.random.default_rng(0)
    for name, (shape, word) in regions(CONFIG).items():
        getattr(state, name)[:] = generator.integers(word.lowest, word.highest, shape, endpoint=True)
    for _ in range(2):
        await bridge(rig.driver.write_state)(state)
        assert same_state(await bridge(rig.driver.read_state)(), state)
        for name, (_, word) in regions(CONFIG).items():
            getattr(state, name)[:] = word.lowest + word.highest - getattr(state, name)


@bench
async def counters_carry_through_every_bit_and_stop_at_their_limit(top):
    rig = await Rig.start(top)
    part = slice(0, CONFIG.young_rows)  # so few that each class recruits just once
    rig.rows[part][CONFIG.young_rows // 2 :] = RAW.highest, RAW.lowest, RAW.highest
    rig.frames = pack_frames(rig.rows, rig.tags).tolist()
    for start in (0, 0x55555555, 0xAAAAAAAA, COUNTER.highest >> 1, COUNTER.highest - 1):
        await rig.forget()
        await ClockCycles(top.aclk, 20)
        # No run is long enough to count this far. Any other word of this width holds only stale data.
        for signal in (*top.peripheral, *top.peripheral.core):
            if isinstance(signal, LogicArrayObject | PackedObject) and len(signal) == REGISTER_BITS:
                signal.value = start
        await rig.learn(part)
        rig.send([[0], [0]])
        await rig.receive(2)
        events = CONFIG.young_rows + 2, CONFIG.classes, 2, *rig.clipped
        expected = {name: min(start + more, COUNTER.highest) for name, more in zip(COUNTERS, events, strict=True)}
        found = await rig.counters()
        assert found == expected | {"head_saturations": 0}, (found, expected)
    await bridge(rig.driver.clear_counters)()
    assert not any((await rig.counters()).values())


@bench
async def status_and_interrupts_follow_the_core(top):
    rig = await Rig.start(top)
    assert await rig.register("lanes") == CONFIG.lanes | CONFIG.head_lanes << 16
    await bridge(rig.driver.adjust)(alarm_threshold=1, alarm_slack=0)
    rig.golden.write_state(await bridge(rig.driver.read_state)())
    seen = set()
    for first, enabled in zip(range(0, 300, 20), itertools.cycle(["novel", "full", "bad_frame"]), strict=False):
        await bridge(rig.driver.enable_interrupts)(enabled)
        assert await rig.register("irq_enable") == flag_mask("irq_enable", enabled)
        results = await rig.learn(slice(first, first + 20))
        events = {name for name in ("novel", "full") if results[name].any()}
        await ClockCycles(top.aclk, 3)
        assert top.irq.value == (enabled in events)
        assert await bridge(rig.driver.take_events)() == events
        seen |= {(enabled, event) for event in events}
    assert seen >= {("novel", "novel"), ("full", "full"), ("bad_frame", "novel"), ("bad_frame", "full")}

    await bridge(setattr)(rig.driver, "learning", False)
    rig.tags["kind"], rig.sink.pause = RowKind.UNLABELLED, True
    waiting = cocotb.start_soon(rig.learn(slice(300, 302)))
    await ClockCycles(top.aclk, 400)
    assert await rig.register("status") == 0
    rig.sink.pause = False
    await waiting
    await rig.check_state()
    assert await rig.register("status") == flag_mask("status", "idle")
    await rig.bus.access([register_address("command")], [flag_mask("command", "forget")])
    assert await rig.register("status") & flag_mask("status", "forgetting")
    await rig.forget()


@bench
async def gaps_crossed_with_back_pressure(top):
    rig = await Rig.start(top, rows=ROWS)
    crossed = list(itertools.product([0, 0.3, 0.8], [0, 0.5, 0.95]))
    edges = np.linspace(0, len(rig.frames), len(crossed) + 1).astype(int)
    for (gaps, stalls), (first, end) in zip(crossed, itertools.pairwise(edges), strict=True):
        rig.source.set_pause_generator(pauses(gaps))
        rig.sink.set_pause_generator(pauses(stalls))
        await rig.learn(slice(first, end))
    rig.bus.pause(lambda: pauses(0.4))
    await rig.check_state()
    counters = await rig.counters()
    assert counters["rows"] == len(rig.frames) >= ROWS
    assert counters["recruits"] > 0 == counters["bad_frames"]


@bench
async def bad_frames_are_answered_and_teach_nothing(top):
    rig = await Rig.start(top)
    await rig.learn(slice(0, 60))
    good = [0, *rig.frames[70][1:]]
    bad = [(good[:length], Fault.SHORT) for length in range(1, len(good))]
    bad += [(good + [0] * extra, Fault.LONG) for extra in (1, 2, len(good), 100)]
    bad += [([label, *good[1:]], Fault.LABEL) for label in (CONFIG.classes, 256, 0x8000, NO_LABEL - 1)]
    await bridge(rig.driver.take_events)()
    await bridge(rig.driver.enable_interrupts)("bad_frame")
    assert not top.irq.value
    # The second sink is so slow that the queue of faults stays full while its pointers go round.
    for first, stalls in [(60, pauses(0.5)), (80, itertools.cycle([True] * 60 + [False]))]:
        rig.sink.set_pause_generator(stalls)
        for row, (frame, _) in enumerate(bad, first):
            rig.send([frame, rig.frames[row]])
        answers = await rig.receive(2 * len(bad))
        assert answer_field(answers[::2], "fault").tolist() == [fault for _, fault in bad]
        rig.check(answers[1::2], slice(first, first + len(bad)))
    await rig.check_state()
    assert (await rig.counters())["bad_frames"] == 2 * len(bad)
    assert top.irq.value
    assert "bad_frame" in await bridge(rig.driver.take_events)()
    await ClockCycles(top.aclk, 2)
    assert not top.irq.value


@bench
async def accesses_in_mid_row_wait_on_neither_stream(top):
    rig = await Rig.start(top)
    await rig.learn(slice(0, 40))
    for row, words in enumerate(range(1, CONFIG.features), 20):
        first = 2 * row
        rig.sink.pause = True
        rig.send(rig.frames[first : first + 2])
        await beats(top, CONFIG.features + 1 + words - 1)
        rig.source.pause = True
        state = await bridge(rig.driver.read_state)()
        await bridge(rig.driver.write_state)(state)
        rig.source.pause = rig.sink.pause = False
        rig.check(await rig.receive(2), slice(first, first + 2))

    streaming = cocotb.start_soon(rig.learn(slice(100, 200)))
    while not streaming.done():
        await bridge(rig.driver.adjust)(alarm_slack=CONFIG.alarm_slack)
        await rig.counters()
        await ClockCycles(top.aclk, random.randint(1, 60))
    await rig.check_state()


async def beats(top, count):
    while count:
        await RisingEdge(top.aclk)
        count -= bool(top.s_axis_tvalid.value and top.s_axis_tready.value)


@bench
async def a_reset_on_any_cycle_keeps_every_whole_frame(top):
    rig = await Rig.start(top, rows=3000)
    await rig.learn(slice(0, 30))
    row = 30
    for cycles in range(1, 1 + ROWS // 5 if ROWS < 2000 else 400):
        rig.sink.pause = cycles % 3 == 0
        rig.send(rig.frames[row : row + 3])
        whole = 0
        for _ in range(cycles):
            await RisingEdge(top.aclk)
            whole += bool(top.s_axis_tvalid.value and top.s_axis_tready.value and top.s_axis_tlast.value)
        top.aresetn.value = 0
        await ReadOnly()
        assert not top.m_axis_tvalid.value
        await ClockCycles(top.aclk, 1 + cycles % 2)
        rig.source.clear()
        rig.sink.clear()
        top.aresetn.value, rig.sink.pause = 1, False
        rig.golden.process(rig.rows[row : row + whole], rig.tags[row : row + whole])
        await rig.learn(slice(row + 3, row + 4))
        row += 4
        if cycles % 10 == 0:
            assert (await rig.counters())["rows"] == 1
    await rig.check_state()


@bench
async def a_reset_in_an_access_leaves_the_bus_working(top):
    rig = await Rig.start(top)
    await rig.learn(slice(0, 50))
    await bridge(rig.driver.enable_interrupts)("novel")
    await bridge(setattr)(rig.driver, "learning", False)
    asking = [top.wb_cyc, top.wb_stb] if hasattr(top, "wb_cyc") else [top.s_axi_arvalid]
    for cycles in range(1, 25):
        await FallingEdge(top.aclk)
        if hasattr(top, "wb_cyc"):
            top.wb_we.value, top.wb_adr.value = 0, address_map(CONFIG).state_base
        else:
            top.s_axi_araddr.value = 4 * address_map(CONFIG).state_base
            rig.bus.master.read_if.r_channel.pause = True
        for pin in asking:
            pin.value = 1
        await ClockCycles(top.aclk, cycles, rising=False)
        for pin in (*asking, top.aresetn):
            pin.value = 0
        await FallingEdge(top.aclk)
        top.aresetn.value = 1
        if not hasattr(top, "wb_cyc"):
            rig.bus.master.read_if.r_channel.pause = False
        names = "identity", "control", "irq_enable", "irq_status", "rows"
        found = await rig.bus.access([*map(register_address, names)])
        assert found == [(word, True) for word in (IDENTITY, 1, 0, 0, 0)]
    await rig.check_state()


@cocotb.skipif(not hasattr(cocotb.top, "wb_cyc"), reason="only Wishbone can abandon a cycle")
@bench
async def an_abandoned_cycle_gets_no_acknowledgement(top):
    await Rig.start(top)
    for dropped, cycles in itertools.product([top.wb_cyc, top.wb_stb], range(1, 4)):
        await FallingEdge(top.aclk)
        top.wb_we.value, top.wb_adr.value, top.wb_cyc.value, top.wb_stb.value = 0, register_address("lanes"), 1, 1
        await ClockCycles(top.aclk, cycles, rising=False)
        dropped.value, top.wb_adr.value = 0, register_address("identity")
        await FallingEdge(top.aclk)
        dropped.value = 1
        while not top.wb_ack.value:
            await FallingEdge(top.aclk)
        assert top.wb_dat_o.value == IDENTITY
        await FallingEdge(top.aclk)
        top.wb_cyc.value = top.wb_stb.value = 0


@bench
async def a_write_keeps_its_word_however_long_it_waits(top):
    rig = await Rig.start(top)
    rig.tags["kind"] = RowKind.UNLABELLED  # so that the generator stays as it is written
    generator = address_map(CONFIG).placements["generator"].addresses.tolist()
    for row, frame in enumerate(pack_frames(rig.rows, rig.tags)[:24].tolist()):
        rig.send([frame])
        await ClockCycles(top.aclk, 10 + row)
        word = random.getrandbits(REGISTER_BITS)
        await rig.bus.access(generator, [word])
        assert await rig.bus.access(generator) == [(word, True)]
        rig.check(await rig.receive(1), slice(row, row + 1))


@bench
async def wrong_accesses_get_errors_and_change_nothing(top):
    rig = await Rig.start(top)
    base = address_map(CONFIG).state_base
    assert not (await rig.bus.access([base - 1]))[0][1]
    for address, size in [(base - 1, 4), (register_address("rows"), 4), (register_address("control"), 1), (base, 2)]:
        assert not (await rig.bus.access([address], [0x7E], size))[0][1]
    for fingerprint in (0xFFFF, 0):  # It shows in its own register, and in no other.
        await rig.bus.access([register_address("fingerprint")], [fingerprint])
        assert (await rig.register("fingerprint"), await rig.register("identity")) == (fingerprint, IDENTITY)
    await rig.learn(slice(0, 30))
    await rig.check_state()


@bench
async def a_full_reset_in_mid_row_forgets_all_but_the_hosts_words(top):
    rig = await Rig.start(top)
    await rig.learn(slice(0, 100))
    rig.send(rig.frames[100:101])
    await beats(top, 1)
    rig.source.pause = True
    await rig.forget()
    assert not any((await rig.counters()).values())
    await rig.check_state()
    rig.source.pause = False
    rig.check(await rig.receive(1), slice(100, 101))
    await rig.learn(slice(101, 130))
    await rig.check_state()
