"""How the recogniser's stages talk to each other.

Work moves down the chain as tokens. A token carries one vector, `lanes` features on each of `chunks` cycles, and
never stalls. Every stage sees the tokens in the same order, which is what makes the core bit-exact.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from amaranth import Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import Out

from prizma.fixed_point.formats import DITHER_BITS, ceil_div
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, POWER_TABLE_FRACTION
from prizma.rtl.lib.shapes import Port
from prizma.spec.config import Config
from prizma.spec.layout import laps, tiling
from prizma.spec.rule import OCTAVE, derive


def chunks_of(config: Config) -> int:
    return ceil_div(config.width, config.lanes)


def input_chunk(config: Config) -> data.ArrayLayout:
    return data.ArrayLayout(signed(config.input_bits), config.lanes)


def token_layout(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            # At most one of these flags is set. With none, the token runs through its expert for the errors alone.
            "bid": 1,  # measure a row
            "probe": 1,  # run a waiting row through its expert; each stage keeps its latents and errors
            "learn": 1,  # apply the update that the probe prepared
            "reset": 1,  # give a recruit its first weights
            "expert": range(config.experts),
            # The first of the expert's tiles: expert * chunks, or inside a `Fold` as `layout.tiling` says.
            "base": range(config.experts * max(chunks_of(config), tiling(config).per_expert)),
            "lap": range(laps(config)),  # of a `Fold`, and 0 outside it
        }
    )


def update_layout(config: Config) -> data.StructLayout:
    """What the update of a labelled row needs besides the row."""
    rule = derive(config)
    age_bits = rule.oldest_age.bit_length()
    return data.StructLayout(
        {
            "age_shift": range(age_bits),
            "dither": DITHER_BITS,
            # The coarse log2 of the power of noise, or for a lattice that of the age with its prior.
            "noise": 0 if rule.lattice else signed(9 + COARSE_LOG_FRACTION),
            "log_rows": range(age_bits + 1 << COARSE_LOG_FRACTION) if rule.lattice else 0,
            "leaks": rule.lattice,  # the age has stopped, so powers forget
            "coin": int(rule.centres > 0),
        }
    )


class Link(Port, Protocol):
    start: Signal  # the cycle before a token's first
    token: View  # holds for `chunks` cycles
    errors: View  # a chunk of the token's vector, LAG cycles after each of those
    update: View  # holds from before a probe's `start` until the next probe reaches the sender


def link_signature(config: Config) -> wiring.Signature:
    return wiring.Signature(
        {
            "start": Out(1),
            "token": Out(token_layout(config)),
            "errors": Out(data.ArrayLayout(signed(derive(config).error_bits), config.lanes)),
            "update": Out(update_layout(config)),
        }
    )


def share_layout(config: Config) -> data.StructLayout:
    """What the latents so far add to a bid."""
    rule = derive(config)
    most_squares = rule.energy_floor + (rule.latents << 2 * rule.latent_bits - 2 + POWER_TABLE_FRACTION * rule.lattice)
    # A lattice adds its precisions as they are, and scales their sum once.
    share = rule.max_precision if rule.lattice else ceil_div(rule.max_precision * OCTAVE, rule.features)
    most_log_det = rule.latents * share
    return data.StructLayout({"squares": range(most_squares + 1), "log_det": range(most_log_det + 1)})


def first_share(config: Config) -> data.Const:
    """Before any latent."""
    return share_layout(config).const({"squares": derive(config).energy_floor})


class Share(Port, Protocol):
    valid: Signal  # for one cycle of each bid token, and in a lattice of each probe too
    sums: View  # from `valid`, for as long as the sender's `Window` says


def share_signature(config: Config) -> wiring.Signature:
    return wiring.Signature({"valid": Out(1), "sums": Out(share_layout(config))})


class Window(NamedTuple):
    """When a share is valid, counted from its token's first cycle on the link, and for how long it holds."""

    time: int
    holds: int
