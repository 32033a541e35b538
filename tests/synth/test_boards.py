# amaranth: UnusedElaboratable=no
"""The boards' clocks and pins, as they are handed to the tools."""

import re
from types import SimpleNamespace

import pytest
from amaranth import Fragment, Module, Signal
from amaranth.hdl import IOPort
from amaranth.lib import io, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from support import BUS_CONFIGS

from prizma.errors import ConfigError
from prizma.rtl.core import Core
from prizma.rtl.verilog import to_rtlil
from prizma.synth.boards import BOARDS, _BoardTop, board_sources, plan_clock
from prizma.synth.family import Pll
from prizma.synth.flow import TOP, Sources, implement
from prizma.synth.platforms.tangnano20k import TangNano20kPlatform
from prizma.synth.targets import TARGETS
from prizma.system import kinds
from prizma.system.outputs import check_folder

ULX3S, ICEBREAKER = (BOARDS["ulx3s"], TARGETS["ecp5-25f"]), (BOARDS["icebreaker"], TARGETS["ice40-up5k"])
TANG_NANO = BOARDS["tangnano20k"], TARGETS["gowin-gw2a-18"]


def settings(pll):
    m = Module()
    pll.build(m, io.SingleEndedPort(IOPort(1, name="pad")), Signal(), Signal())
    parameters = m.submodules.pll.parameters
    Fragment.get(m, None)
    return parameters


def ecp5_rates(of):
    detector = 25 / of["CLKI_DIV"]
    vco = detector * of["CLKFB_DIV"] * of[f"{of['FEEDBK_PATH']}_DIV"]
    return detector, vco, vco / of["CLKOS_DIV"]


def ice40_rates(of):
    detector = 12 / (of["DIVR"] + 1)
    vco = detector * (of["DIVF"] + 1)
    return detector, vco, vco / 2 ** of["DIVQ"]


def gowin_rates(of):
    detector = float(of["FCLKIN"]) / (of["IDIV_SEL"] + 1)
    clock = detector * (of["FBDIV_SEL"] + 1)
    return detector, clock * of["ODIV_SEL"], clock


@pytest.mark.parametrize(
    ("part", "rates", "ranges", "made"),
    [
        (ULX3S, ecp5_rates, [(10, 400), (400, 800), (3.125, 400)], range(3, 445)),
        (ICEBREAKER, ice40_rates, [(10, 133), (533, 1066), (16, 275)], range(15, 304)),
        (TANG_NANO, gowin_rates, [(3, 500), (500, 1250), (3.90625, 625)], range(5, 501)),
    ],
)
def test_every_clock_is_within_the_datasheet_or_refused(part, rates, ranges, made):
    for mhz in {*range(1, 100), *range(100, 501, 20)} - {part[0].oscillator_mhz}:
        if mhz not in made:
            with pytest.raises(ConfigError, match="PLL cannot make"):
                plan_clock(*part, mhz, 9600)
            continue
        clock = plan_clock(*part, mhz, 9600)
        found = rates(settings(clock.pll))
        assert all(least <= rate <= most for rate, (least, most) in zip(found, ranges, strict=True))
        assert found[-1] == clock.mhz == pytest.approx(mhz, rel=0.1)


@pytest.mark.parametrize("mhz", [40, 50, 60, 65, 90])
def test_round_clocks_are_exact_on_the_ulx3s(mhz):
    assert plan_clock(*ULX3S, mhz, 1_000_000).mhz == mhz


def test_the_divisor_follows_the_rate_that_the_bridge_really_uses():
    assert plan_clock(*ULX3S, 100, 1_450_000).divisor == 71  # 3 MHz over 2 1/8 is 1,411,765 baud
    assert plan_clock(*ICEBREAKER, 12, 2_000_000).divisor == 6


def test_the_pins_that_keep_the_esp32_from_loading_the_fpga_are_outputs():
    core = Core(BUS_CONFIGS["small"], ULX3S[1].primitives)
    design = board_sources(core, *ULX3S, plan_clock(*ULX3S, 50, 1_000_000), 0)
    for site in ("L2", "F1"):
        (port,) = re.findall(rf'LOCATE COMP "(\w+)" SITE "{site}"', design.pins)
        assert re.search(rf"output \d+ +\\{port}", design.rtlil)


def test_the_tang_nanos_pins_are_those_of_sipeeds_examples():
    clock = plan_clock(*TANG_NANO, TANG_NANO[0].mhz, 1_000_000)
    assert clock == (27, None, 27)
    design = board_sources(Core(BUS_CONFIGS["small"], TANG_NANO[1].primitives), *TANG_NANO, clock, 0)
    ways = {port: way for way, port in re.findall(r"(input|output) \d+ +\\(\w+__io)", design.rtlil)}
    found = {pin: (port, ways[port]) for port, pin in re.findall(r'IO_LOC "(\w+)" (\d+);', design.pins)}
    assert found == {
        "4": ("clk27_0__io", "input"),
        "70": ("uart_0__rx__io", "input"),
        "69": ("uart_0__tx__io", "output"),
        "15": ("led_0__io", "output"),
    }
    assert design.pins.count("IO_TYPE=LVCMOS33") == len(found)


@pytest.mark.long
@pytest.mark.parametrize("on_board", [True, False], ids=["with the PLL", "on the shell's pins"])
def test_gowins_tools_take_a_counter(on_board, tmp_path):
    board, target = TANG_NANO
    m, count = Module(), Signal(8)
    m.d.sync += count.eq(count + 1)
    if on_board:
        m.reset, m.rx, m.tx, m.irq = Signal(), Signal(), count[-1], count[-2]
        with m.If(m.reset | m.rx):
            m.d.sync += count.eq(0)
        top = _BoardTop(m, board, plan_clock(board, target, 54, 1_000_000).pll)
        files = TangNano20kPlatform().prepare(top, TOP, emit_src=False).files
        sources = Sources(files[f"{TOP}.il"], files[f"{TOP}.cst"])
    else:
        top = wiring.Component({"data_in": In(1), "capture": In(1), "data_out": Out(1)})
        m.d.comb += top.data_out.eq(count[-1] ^ top.data_in ^ top.capture)
        top.elaborate = lambda _: m
        sources = Sources(to_rtlil(top, TOP))
    routed, bitstream = implement(sources, BUS_CONFIGS["small"], target, tmp_path, 54, 1, lambda *_: None)
    assert routed.fmax_mhz > 54
    assert ('"rPLL"' in (tmp_path / "layout.txt").read_text()) == on_board
    check_folder(tmp_path, {bitstream.name: kinds.BITSTREAM} | kinds.SYNTHESISED)


def test_those_pins_are_high_and_the_core_is_in_reset_while_the_pll_is_unlocked():
    def ports(**directions):
        return SimpleNamespace(**{name: io.SimulationPort(way, 1, name=name) for name, way in directions.items()})

    pins, serial, clock, lock = ports(clk="i", led="o"), Module(), Signal(), Signal()
    pins.uart, pins.esp32 = ports(rx="i", tx="o"), ports(gpio0="o", en="o")
    serial.reset, serial.rx, serial.tx, serial.irq = (Signal() for _ in range(4))

    def build(m, oscillator, output, locked):
        m.d.comb += [output.eq(clock), locked.eq(lock)]

    async def bench(context):
        for locked in (0, 1, 0):
            context.set(lock, locked)
            for level in (1, 0) * 3:
                context.set(clock, level)
            assert context.get(serial.reset) != locked
            assert context.get(pins.esp32.gpio0.o) == context.get(pins.esp32.en.o) == 1

    platform = SimpleNamespace(default_clk="clk", request=lambda name, **_: getattr(pins, name))
    simulator = Simulator(_BoardTop(serial, ULX3S[0], Pll(50, build)).elaborate(platform))
    simulator.add_testbench(bench)
    simulator.run()
