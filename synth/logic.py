"""How many LUTs a design takes: a few measures of its structure, weighted to match real runs of the tools."""

from __future__ import annotations

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.core import Core
from prizma.rtl.lib.parts import Parts
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.layout import centre_ways, physical_stages
from prizma.spec.rule import derive
from prizma.synth.family import Family
from prizma.synth.front_end_logic import front_end_luts

LUT_TOLERANCE = 0.05  # an estimate this far over the part may still fit, and is left to the tools

# `tests/benchmarks/luts.py` fits these, and checks them on configs that it keeps out of the fit.
WEIGHTS = {
    "fixed": 2550,
    "operand bits": 5.27,
    "power bits": 16.7,
    "lane bits": 2.0,
    "logic products": 2.25,
    "small RAM bits": 2.25,
    "bank bits": 1.5,
    "pattern bits": 0.45,
    "lattice bits": 30.0,
    "centre bits": 5.0,
    "root": 710,
    "head": 1500,
    "threshold": 270,  # These two are of the block alone.
    "detector": 170,
    "lift bits": 4.0,
    "settling bits": 6.0,
    "draws": 150,
    "trace rows": 90,
}


def measures_of_parts(parts: Parts) -> dict[str, int]:
    small_rams = [ram for ram in parts.rams if not ram.blocks]
    return {
        "operand bits": sum(each.left_bits + each.right_bits for each in parts.multipliers),
        "logic products": sum(each.left_bits * each.right_bits for each in parts.multipliers if each.in_logic),
        "small RAM bits": sum(sum(ram.lanes) * ceil_div(ram.depth, 16) for ram in small_rams),
        "bank bits": sum(sum(ram.lanes) * (ram.banks - 1) for ram in parts.rams),
    }


def measures(core: Core) -> dict[str, int]:
    config, rule, parts = core.config, derive(core.config), core.parts
    settling = config.settle_steps, config.outlier_limit, config.langevin_noise
    return {
        "fixed": 1,
        **measures_of_parts(parts),
        "power bits": sum(sum(store.lanes) for store in parts.stores.values() if "power" in store.layout.places),
        "lane bits": config.lanes * rule.error_bits * (2 + physical_stages(config) + config.folded),
        "pattern bits": config.latents * config.lanes * chunks_of(config) * (not rule.lattice),
        "lattice bits": physical_stages(config) * rule.latent_bits * rule.lattice,
        "centre bits": (centre_ways(config) + 2) * config.lanes * config.input_bits * bool(config.centres),
        "root": rule.curves,
        "head": int(config.hidden > 0),
        "threshold": int(config.false_alarm_rate > 0),
        "detector": rule.regimes,
        "lift bits": config.lift_units * config.input_bits * (1 + rule.radial),
        "settling bits": config.lanes * config.input_bits * sum(map(bool, settling)),
        "draws": sum(map(bool, (config.samples, config.langevin_noise, config.gate_temperature))),
        "trace rows": config.update_delay * rule.traces,
    }


def estimate_luts(core: Core, family: Family) -> int:
    logic = sum(WEIGHTS[name] * size for name, size in measures(core).items())
    if front_end := core.config.front_end:
        logic += front_end_luts(front_end, core.parts.primitives)
    products = sum(each.left_bits * each.right_bits for each in core.parts.multipliers if not each.in_logic)
    return round(family.lut_scale * logic + family.product_luts * products)
