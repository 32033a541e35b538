"""How many LUTs a design takes: a few measures of its structure, weighted to match real runs of the tools."""

from __future__ import annotations

from prizma.rtl.core import Core
from prizma.rtl.link import chunks_of
from prizma.rule import derive
from prizma.synth.targets import Family

LUT_TOLERANCE = 0.05  # an estimate this far over the part may still fit, and is left to the tools

# `tests/benchmarks/luts.py` fits these, and checks them on configs that it keeps out of the fit.
_WEIGHTS = {
    "ecp5": {"fixed": 3000, "operand bits": 4, "power bits": 20},
    "ice40": {"fixed": 3000, "operand bits": 7, "power bits": 20},
}


def measures(core: Core) -> dict[str, int]:
    config, rule, parts = core.config, derive(core.config), core.parts
    small_rams = [ram for ram in parts.rams if not ram.blocks]
    return {
        "fixed": 1,
        "operand bits": sum(each.left_bits + each.right_bits for each in parts.multipliers),
        "power bits": sum(sum(store.lanes) for store in parts.state.stores if "power" in store.places),
        "lane bits": config.lanes * rule.error_bits * (2 + -(-config.latents // config.stage_latents)),
        "logic products": sum(each.left_bits * each.right_bits for each in parts.multipliers if each.in_logic),
        "small RAM bits": sum(sum(ram.lanes) * -(-ram.depth // 16) for ram in small_rams),
        "bank bits": sum(sum(ram.lanes) * (ram.banks - 1) for ram in parts.rams),
        "pattern bits": config.latents * config.lanes * chunks_of(config) * rule.encoder_learns,
        "root": rule.curves,
        "head": int(config.hidden > 0),
    }


def estimate_luts(core: Core, family: Family) -> int:
    return round(sum(_WEIGHTS[family.name].get(name, 0) * size for name, size in measures(core).items()))
