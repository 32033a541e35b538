"""How the recogniser's stages talk to each other.

Work moves down the chain as tokens. A token carries one vector, `lanes` features on each of `chunks` cycles, and
never stalls. Every stage sees the tokens in the same order, which is what makes the core bit-exact.
"""

from __future__ import annotations

from typing import Any

from amaranth import Module, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from prizma.config import Config
from prizma.fixed_point.formats import DITHER_BITS, ceil_div
from prizma.fixed_point.tables import COARSE_LOG_FRACTION
from prizma.rtl.pipeline import delay_strobe, follow
from prizma.rtl.synapses import LAG
from prizma.rule import MAX_PRECISION, OCTAVE, derive


def chunks_of(config: Config) -> int:
    return ceil_div(config.features, config.lanes)


def token_layout(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            # At most one of these four is set.
            "bid": 1,  # measure a row
            "probe": 1,  # run a waiting row through its expert; each stage keeps its latents and errors
            "learn": 1,  # apply the update that the probe prepared
            "reset": 1,  # give a recruit its first weights
            "expert": range(config.experts),
            "base": range(config.experts * chunks_of(config)),  # expert * chunks
        }
    )


def payload_layout(config: Config) -> data.UnionLayout:
    rule = derive(config)
    most_squares = rule.energy_floor + (rule.latents << 2 * rule.latent_bits - 2)
    bid = {  # The squares come first, so a bid starts as the bare number `energy_floor`.
        "squares": range(most_squares + 1),
        "volume": range(rule.latents * ceil_div(MAX_PRECISION * OCTAVE, rule.features) + 1),
    }
    update = {
        "noise": signed(9 + COARSE_LOG_FRACTION),
        "age_shift": range(rule.oldest_age.bit_length()),
        "dither": DITHER_BITS,
    }
    return data.UnionLayout({"bid": data.StructLayout(bid), "update": data.StructLayout(update)})


def link_signature(config: Config) -> wiring.Signature:
    """`token` holds for `chunks` cycles after `start`. `errors` and `payload` do the same, LAG cycles later."""
    return wiring.Signature(
        {
            "start": Out(1),
            "token": Out(token_layout(config)),
            "errors": Out(data.ArrayLayout(signed(derive(config).error_bits), config.lanes)),
            "payload": Out(payload_layout(config)),
        }
    )


def payload_after(m: Module, config: Config, link: Any, cycles: int) -> Any:
    return follow(m, delay_strobe(m, link.start, LAG), link.payload, cycles, chunks_of(config))[1]
