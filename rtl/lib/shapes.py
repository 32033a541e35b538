"""Amaranth shapes for the model's number formats, and the types by which ports are declared."""

from __future__ import annotations

from typing import Protocol

from amaranth import Shape, Signal, Value
from amaranth.lib import data, wiring

from prizma.fixed_point.formats import Format


class Port(Protocol):
    """A port that has a signature. Each signature has a subclass beside it, which declares the members' types."""

    @property
    def signature(self) -> wiring.Signature: ...


def shape_of(word: Format) -> Shape:
    return Shape(word.bits, word.signed)


def struct_of(fields: dict[str, Format]) -> data.StructLayout:
    return data.StructLayout({name: shape_of(word) for name, word in fields.items()})


def record(layout: data.Layout, *, reset_less: bool = False) -> data.View:
    """`Signal(layout)`, which mypy takes for a plain signal although it is a view."""
    return layout(Value.cast(Signal(layout, reset_less=reset_less, src_loc_at=1)))
