"""Simulates one block alone, in Amaranth's own simulator, with no Verilator build.

    bench = BlockBench(config, state)
    block = Centring(config, bench.parts)
    bench.drive(block.sink.start, 5, 1)                 # on cycle 5, and 0 on the others
    bench.expect(block.source.start, 6, 1)
    bench.run(block)
    bench.check_state(machine)                          # the block's stores, against the golden model's

Values are integers, or lists and dicts of them for arrays and structs. `rtl/recogniser/test_centring.py` is an example.
"""

import random
from collections import defaultdict
from itertools import product

import numpy as np
from amaranth import Cat, ClockDomain, Const, Module, Signal, Value
from amaranth.lib import data
from amaranth.sim import Simulator
from support import BY_CLASS

from prizma.fixed_point.formats import Format
from prizma.golden_model.machine import stored_state
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.vendor.primitives import PORTABLE
from prizma.spec.frames import word_value
from prizma.spec.layout import PADDING
from prizma.spec.state import fresh_state, regions

_DRAIN_CYCLES = 16  # after the last cycle that a test names, for the writes that are under way
_EXHAUSTIVE_BITS = 10


def draw_words(generator, word, shape=None):
    """Words of a `Format`, from a NumPy generator: a fifth extreme, and the rest uniform or else of any bit length."""
    lowest, highest = word.lowest, word.highest
    uniform = generator.integers(lowest, highest, shape, endpoint=True)
    shortened = uniform >> generator.integers(word.bits, size=shape)
    extremes = np.clip([lowest, lowest + 1, -1, 0, 1, highest - 1, highest], lowest, highest)
    kind = generator.random(shape)
    words = np.select([kind < 0.2, kind < 0.6], [generator.choice(extremes, shape), shortened], uniform)
    return words if words.ndim else int(words)


def format_of(port):
    return Format(len(port), signed=port.shape().signed)


def draw_state(generator, config, *names):
    """A fresh state, but with drawn words in the regions that are named."""
    state = fresh_state(config)
    for name in names:
        getattr(state, name)[:] = draw_words(generator, regions(config)[name].format, regions(config)[name].shape)
    return state


def in_chunks(words, lanes):
    """A vector as the lists that `lanes` lanes carry on successive cycles, padded with zeros."""
    return np.pad(words, (0, -len(words) % lanes)).reshape(-1, lanes).tolist()


def plain(value):
    """A value of the simulator's or of NumPy's, as integers, lists and dicts."""
    if isinstance(value, data.Const):
        fields = {name: plain(value[name]) for name, _ in value.shape()}
        return list(fields.values()) if isinstance(value.shape(), data.ArrayLayout) else fields
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple | np.ndarray) else int(value)


def _bits(port, value):
    value = plain(value)
    return value if isinstance(value, int) else Const.cast(port.shape().const(value)).value


class BlockBench:
    """Say what happens on which cycle, in any order, and then `run` once. A block with no parts needs no config."""

    def __init__(self, config=None, state=None, primitives=PORTABLE):
        self.config = config
        if config:
            self.state = (state or fresh_state(config)).copy()  # `run` leaves here what the block's stores hold
            self.parts = Parts(config, primitives, self.state)
        self._drives, self._expected = defaultdict(list), defaultdict(list)
        self._scrambled, self._watched = [], []

    def drive(self, port, cycle, value, cycles=1):
        """Hold an input for `cycles` cycles from `cycle`. It is 0 when nothing drives it. A later call wins."""
        setting = Value.cast(port), _bits(port, value)
        for each in range(cycle, cycle + cycles):
            self._drives[each].append(setting)

    def scramble(self, *ports):
        """Give these inputs noise when nothing drives them, so that a block that reads one out of its time fails."""
        self._scrambled += map(Value.cast, ports)

    def expect(self, port, cycle, value, cycles=1):
        """Of a struct, only the fields that `value` names are compared."""
        for each in range(cycle, cycle + cycles):
            self._expected[each].append((port, plain(value)))

    def watch(self, port):
        """A list that `run` fills with the port's value on each cycle."""
        self._watched.append((port, []))
        return self._watched[-1][1]

    def run(self, block, cycles=0, testbenches=()):
        """Simulate a component or a module for at least `cycles` cycles, and then read its stores into `state`.

        `testbenches` are Amaranth's, for what has to react to the block. The run lasts until they have all returned.
        """
        top = Module()
        top.domains.sync, top.submodules.block = ClockDomain("sync"), block
        cycles = max(cycles, *self._drives, *self._expected, 0) + _DRAIN_CYCLES
        running = set(testbenches)

        async def scheduled(context):
            cycle, noise = 0, random.Random(0)
            while cycle < cycles or running:
                self._set_inputs(context, cycle, noise)
                self._sample_outputs(context, cycle)
                await context.tick()
                cycle += 1
            if self.config:
                await self._read_stores(context)

        simulator = Simulator(top)
        simulator.add_clock(1e-6)
        simulator.add_testbench(scheduled)
        for testbench in testbenches:

            async def tracked(context, testbench=testbench):
                await testbench(context)
                running.remove(testbench)

            simulator.add_testbench(tracked)
        simulator.run()

    def check_state(self, machine):
        """Every region that the block stores must be as in a machine of the golden model."""
        expected = stored_state(self.config, machine)
        names = {name for store in self.parts.stores.values() for name in store.layout.places}
        assert names, "the block has no stores"
        for name in names:
            np.testing.assert_array_equal(getattr(self.state, name), getattr(expected, name), err_msg=name)

    def _set_inputs(self, context, cycle, noise):
        """In one step, since the simulator settles the design after each. The last setting of a bit wins."""
        settings = [(port, 0) for port, _ in self._drives.get(cycle - 1, [])]
        settings += [(port, noise.getrandbits(len(port))) for port in self._scrambled] + self._drives.get(cycle, [])
        packed = 0
        for port, bits in reversed(settings):
            packed = packed << len(port) | bits & (1 << len(port)) - 1
        context.set(Cat(port for port, _ in settings), packed)

    def _sample_outputs(self, context, cycle):
        for port, values in self._watched:
            values.append(plain(context.get(port)))
        for port, value in self._expected.get(cycle, []):
            found = plain(context.get(port))
            found = {name: found[name] for name in value} if isinstance(value, dict) else found
            assert found == value, f"cycle {cycle}: {Value.cast(port)!r} is {found}, and should be {value}"

    async def _read_stores(self, context):
        """Through each store's own host port, a word on each cycle."""
        read = {}
        for store in self.parts.stores.values():
            layout, answers = store.layout, []
            size = layout.depth << layout.lane_bits
            for address in range(size + store.host_latency):
                context.set(store.host, {"read": address < size, "address": address % size})
                answers.append(context.get(store.host_data))
                await context.tick()
            rows = np.array(answers[store.host_latency :]).reshape(layout.depth, -1)
            for name, places in layout.places.items():
                places, first = places.reshape(layout.depth, -1), layout.lane_regions.index(name)
                words = word_value(rows[:, first : first + places.shape[1]], regions(self.config)[name].format)
                for place, word in zip(places[places != PADDING], words[places != PADDING], strict=True):
                    assert read.setdefault((name, place), word) == word, f"the copies of {name} differ"
                    getattr(self.state, name).flat[place] = word


def signed_block(left, right, result):
    """Stands in for a part's multiplier block."""
    m = Module()
    m.d.comb += result.eq(register(m, register(m, left.as_signed()) * register(m, right.as_signed())))
    return m


def check_function(build, model, *words, latency=0, stable=1):
    """`build(m, parts, *operands)` must give `model(*operands)` after `latency` cycles, for operands of these formats.

    Narrow operands take every value. Others take their limits, each power of two and its neighbours, and drawn words.
    Each case holds for `stable` cycles.
    """
    m, bench, operands = Module(), BlockBench(BY_CLASS), [Signal(shape_of(word)) for word in words]
    value, generator = build(m, bench.parts, *operands), np.random.default_rng(0)
    result = Signal(value.shape())
    m.d.comb += result.eq(value)
    if sum(word.bits for word in words) <= _EXHAUSTIVE_BITS:
        cases = list(product(*(range(word.lowest, word.highest + 1) for word in words)))
    else:
        edges = [sign * (1 << bit) + step for bit in range(words[0].bits) for sign in (1, -1) for step in (-1, 0, 1)]
        firsts = sorted({int(np.clip(edge, words[0].lowest, words[0].highest)) for edge in edges})
        cases = [(first, *(draw_words(generator, word) for word in words[1:])) for first in firsts]
        cases += product(*((word.lowest, word.highest) for word in words))
        cases += zip(*(draw_words(generator, word, 200).tolist() for word in words), strict=True)
    for number, case in enumerate(cases):
        for operand, word in zip(operands, case, strict=True):
            bench.drive(operand, number * stable, word, stable)
        bench.expect(result, number * stable + latency, model(*case))
    bench.run(m)
