# amaranth: UnusedElaboratable=no
"""What a proof is written with: the product's own components, free inputs, assumptions, claims and covers."""

from contextlib import ExitStack
from unittest.mock import patch

from amaranth import Cat, Fragment, Instance, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring

from prizma.rtl.core import Core
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY, Multiplier
from prizma.rtl.lib.pipeline import delay
from prizma.rtl.state.store import Store

ALL_COVERED = "some_cover_is_never_reached"


class Harness(wiring.Component):
    """`describe(harness)` builds it. If `covering`, its one claim is that no trace reaches every cover."""

    def __init__(self, describe, *, covering=False):
        super().__init__({})
        self.m, self._covering, self._reached = Module(), covering, []
        self.products = []  # of the multipliers in the components that are included
        describe(self)
        if covering:
            self._check("$assert", ALL_COVERED, ~Cat(self._reached).all())

    def elaborate(self, platform):
        return self.m

    def free(self, shape):
        """A value that the solver chooses on every cycle."""
        value = Signal(shape)
        if bits := len(Value.cast(value)):
            self.m.submodules += Instance("$anyseq", p_WIDTH=bits, o_Y=Value.cast(value))
        return value

    def drive(self, *ports):
        self.m.d.comb += [Value.cast(port).eq(self.free(len(Value.cast(port)))) for port in ports]

    def drive_inputs(self, component):
        self.drive(*_ports(component, wiring.In))

    def include(self, component, *, exact=(), cut=(), zeros=False):
        """Add a component, in which each product may be anything, as may each word of state not named in `exact`,
        and each output of a component whose class is in `cut`. With `zeros`, a product by zero is zero.

        That allows all that the real component does, so what is proved holds for any weights and any settings.
        """

        def any_product(multiplier, m, left, right):
            self.products.append(self.free(signed(multiplier.left_bits + multiplier.right_bits)))
            if zeros:
                return Mux(delay(m, (left == 0) | (right == 0), MULTIPLY_LATENCY), 0, self.products[-1])
            return self.products[-1]

        def any_state(store, platform):
            outside, store.read_data = store.read_data, Signal.like(store.read_data)
            m = elaborate_store(store, platform)
            for name in store.layout.places:
                m.d.comb += outside[name].eq(
                    store.read_data[name] if name in exact else self.free(outside[name].shape())
                )
            store.read_data = outside
            return m

        def any_outputs(inner, platform):
            self.drive(*_ports(inner, wiring.Out))
            return Module()

        elaborate_store = Store.elaborate
        with ExitStack() as patches:
            patches.enter_context(patch.object(Multiplier, "__call__", any_product))
            patches.enter_context(patch.object(Store, "elaborate", any_state))
            for kind in cut:
                patches.enter_context(patch.object(kind, "elaborate", any_outputs))
            self.m.submodules += Fragment.get(component, None)

    def past(self, value, cycles=1):
        return delay(self.m, value, cycles)

    def history(self, strobe, cycles):
        """Bit n is `strobe` n cycles ago."""
        earlier = Signal(cycles)
        self.m.d.sync += earlier.eq(Cat(strobe, earlier))
        return Cat(strobe, earlier)

    def changed(self, value):
        return Value.cast(value) != self.past(Value.cast(value))

    def since(self, event):
        """Whether `event` happened on an earlier cycle."""
        happened = Signal()
        self.m.d.sync += happened.eq(happened | event)
        return happened

    def assume(self, condition, when=1):
        self._check("$assume", None, condition, when)

    def claim(self, name, condition, when=1):
        if not self._covering:
            self._check("$assert", name, condition, when)

    def cover(self, condition):
        self._reached.append(condition | self.since(condition))

    def _check(self, kind, name, condition, when=1):
        cell = Instance(kind, i_A=Value.cast(condition).bool(), i_EN=Value.cast(when).bool())
        if name:
            self.m.submodules[name] = cell
        else:
            self.m.submodules += cell


def _ports(component, flow):
    return [port for _, member, port in component.signature.flatten(component) if member.flow == flow]


def components(config, *kinds, state=None):
    """A core, and then the list of its components of each kind."""
    built = [[] for _ in kinds]

    def recording(construct, found):
        return lambda component, *given, **named: found.append(component) or construct(component, *given, **named)

    with ExitStack() as patches:
        for kind, found in zip(kinds, built, strict=True):
            patches.enter_context(patch.object(kind, "__init__", recording(kind.__init__, found)))
        return Core(config, state=state), *built


def stores_of(core, region):
    return [store for store in core.parts.stores.values() if region in store.layout.places]


def clipped(value, lowest, highest):
    """By plain comparisons, of which the product's saturation uses none."""
    return Mux(value < lowest, lowest, Mux(value > highest, highest, value))
