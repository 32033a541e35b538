"""The steps that run down a filter bank's pipeline: one for each band of a sample, and then one for the mean."""

from __future__ import annotations

from amaranth import Cat, Module, Signal, Value
from amaranth.lib.data import StructLayout, View

from prizma.rtl.lib.pipeline import register
from prizma.spec.filters import Filters

STEP_CYCLES = 3  # one for each product
LEAST_GAP = 6  # Steps begin STEP_CYCLES apart, or else at least this far, so that no two want the same part at once.
STEP_LENGTH = 15


def step_layout(filters: Filters) -> StructLayout:
    return StructLayout(
        {
            "band": range(filters.bands + 1),
            "channel": range(filters.channels),
            "mean": 1,  # the band is the last, which stands for the channel's mean
            "cut": 1,  # a segment starts with this sample
            "reading": 1,  # the step takes no sample and changes nothing, but reads a segment's sum
        }
    )


class Steps:
    """Times count from `begin`. `step` says what the step is, and holds for STEP_CYCLES."""

    def __init__(self, m: Module, begin: Value, step: View) -> None:
        begun = Signal(STEP_LENGTH - 1)
        self._strobes, self._steps = Cat(begin, begun), [step]
        m.d.sync += begun.eq(self._strobes)
        for time in range(STEP_CYCLES, STEP_LENGTH, STEP_CYCLES):
            self._steps.append(register(m, self._steps[-1], enable=self.at(time - 1), name=f"step_at_{time}"))

    def at(self, time: int) -> Value:
        """Whether a step began that many cycles ago."""
        return self._strobes[time]

    def __getitem__(self, time: int) -> View:
        """What that step is."""
        return self._steps[time // STEP_CYCLES]
