"""Named configurations. Each fits itself to the number of features and classes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from prizma.errors import ConfigError, unknown
from prizma.fixed_point.formats import ceil_div
from prizma.spec.front_ends import FilterBank

MAX_LATTICE = 256  # features
MOST_UPDATE_BITS = 28  # the fraction of a weight and the range of an input together, which the model adds in 32 bits
_RATE = 0.01  # of false alarms


@dataclass(frozen=True)
class Preset:
    """`values` are `Config` fields. Its sizes are upper bounds, which small inputs lower."""

    values: dict[str, Any] = field(default_factory=dict)
    experts_per_class: tuple[int, int] | None = None  # least and most, while sharing out `experts`
    lattice: dict[str, Any] = field(default_factory=dict)  # values that replace those, unless a lattice is too large
    behind_front_end: dict[str, Any] = field(default_factory=dict)  # likewise, where there is a front end
    regimes: int = 12  # the most experts in each group of a detector
    false_alarm_rate: float = _RATE


_IMAGE = {"features": 784, "classes": 10, "scaling": "image", "input_bits": 10, "input_fraction": 7, "noise_shift": 8}

_PAPER = {
    "features": 24,
    "classes": 8,
    "experts": 7,
    "latents": 8,
    "stage_latents": 8,
    "hidden": 32,
    "granularity": "domain",
    "scaling": "linear",
    "input_bits": 10,
    "input_fraction": 6,
    "weight_bits": 12,
    "weight_fraction": 11,
    "step_bits": 12,
    "head_bits": 13,
    "update_delay": 3,
    "noise_shift": 3,
    "memory_shift": 8,
    "probation_rows": 768,
    "alarm_slack": 0.0,
    "plasticity_window": True,
    "load_balancing": True,
    "lanes": 5,
    "head_lanes": 8,
}
# A lattice's weights grow as the square of its features. Past this many, it must also fit an ECP5-85F's block RAM.
_USUAL_LATTICE, _MOST_LATTICE_BITS = 128, 3_300_000
# Neighbouring bands and segments move together, which a distance to a centre counts many times over.
# So past this many features a lattice works alone behind a filter bank, and makes up for that with a long memory.
_MOST_BANDS_FOR_CENTRES, _WITHOUT_CENTRES = 64, {"centres": 0, "memory_shift": 12}
# With granularity "regime", any preset keeps its recogniser and word lengths, and takes this policy.
_DETECTOR = {
    "classes": 2,
    "hidden": 0,
    "head_lanes": 1,
    "memory_shift": 12,
    "probation_rows": 0,
    "mastery_rows": 0,
    "alarm_threshold": 8,
    "alarm_slack": 0.125,
    "plasticity_window": True,
    "load_balancing": False,
    "false_alarm_rate": _RATE,
}
# A lattice then takes these. One regime holds what would be several classes, and few features scatter surprises widely.
_DETECTOR_LATTICE = {"centres": 64, "alarm_slack": 0.375}
_FEWEST_REGIMES = 4  # in each of a detector's two groups
_FEW_FEATURES = 3  # up to this many, a preset's lift is radial
_RADIAL_UNITS = 96

PRESETS = {
    "sensor": Preset(
        {
            "features": 32,
            "classes": 7,
            "experts": 30,
            "latents": 12,
            "stage_latents": 2,
            "input_bits": 12,
            "input_fraction": 7,
            "weight_bits": 14,
            "weight_fraction": 12,
            "step_bits": 14,
            "noise_shift": 10,
            "alarm_threshold": 5,
            "lanes": 5,
        },
        (2, 6),
        {
            "encoder": "fixed",
            "centres": 32,
            "input_bits": 16,
            "input_fraction": 6,
            "step_bits": 16,
            "noise_shift": 9,
            "memory_shift": 9,
            "mastery_rows": 0,
            "alarm_threshold": 16,
            "alarm_slack": 0.5,
            "lanes": 8,
            "physical_stages": 4,
        },
    ),
    "paper": Preset(_PAPER),
    "workspace": Preset(
        {
            **_PAPER,
            "features": 64,
            "lift": "random",
            "lift_units": 32,
            "modules": 4,
            "settle_steps": 3,
            "langevin_noise": 0.125,
            "langevin_schedule": "annealed",
            "gate_temperature": 1 / 32,
            "trace_decay": 0.95,
            "update_delay": 8,
            "feedback": "learned",
            "lanes": 8,
            "head_lanes": 3,
        }
    ),
    "image": Preset(
        {
            **_IMAGE,
            "experts": 10,
            "latents": 10,
            "stage_latents": 2,
            "input_bits": 8,
            "input_fraction": 5,
            "weight_bits": 12,
            "weight_fraction": 13,
            "step_bits": 12,
            "lanes": 8,
        },
        (1, 4),
        behind_front_end={"latents": 28, "centres": 32, "weight_fraction": 11, "physical_stages": 4},
    ),
    "image-domains": Preset(
        {**_IMAGE, "experts": 60, "latents": 3, "weight_bits": 10, "weight_fraction": 11, "step_bits": 18, "lanes": 16},
        (2, 6),
    ),
    "tiny": Preset(
        {
            "features": 16,
            "classes": 10,
            "experts": 10,
            "latents": 2,
            "stage_latents": 2,
            "scaling": "linear",
            "input_bits": 8,
            "input_fraction": 5,
            "weight_bits": 11,
            "weight_fraction": 10,
            "step_bits": 14,
            "noise_shift": 6,
            "memory_shift": 8,
        },
        (1, 1),
        regimes=_FEWEST_REGIMES,
        false_alarm_rate=0,
    ),
}


def preset_values(name: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """The `Config` fields of a preset, with `overrides` taken as they are and the other sizes fitted to them."""
    if name.lower() not in PRESETS:
        raise ConfigError(unknown("preset", name, PRESETS))
    preset = PRESETS[name.lower()]
    # A config that spells out a margin and no rate keeps the threshold of that margin.
    usual: dict[str, Any] = preset.values | {
        "false_alarm_rate": preset.false_alarm_rate * ("novelty_margin" not in overrides)
    }
    policy = _detector_policy(overrides) if overrides.get("granularity") == "regime" else {}
    if front_end := overrides.get("front_end"):
        usual, overrides = usual | preset.behind_front_end, overrides | {"features": front_end.features}
    values = usual | policy | overrides

    def limit(key: str, bound: int) -> None:
        if key in values and key not in overrides:
            values[key] = max(1, min(values[key], bound))

    _fit_mechanisms(values, overrides)
    width = values.get("lift_units") or values["features"]
    if "hidden" not in overrides and values.get("hidden"):
        values["hidden"] = max(values["hidden"], values["head_lanes"])
    lattice = preset.lattice | (policy | _DETECTOR_LATTICE if policy else {})
    if preset.lattice and _suits_lattice(values | lattice, overrides, width, bool(policy)):
        if isinstance(front_end, FilterBank) and width > _MOST_BANDS_FOR_CENTRES:
            lattice = lattice | _WITHOUT_CENTRES
        usual = usual | lattice
        values |= {"experts": values["classes"]} | lattice | overrides
    elif preset.experts_per_class and "experts" not in overrides:
        least, most = preset.experts_per_class
        values["experts"] = values["classes"] * max(least, min(most, values["experts"] // values["classes"]))
    _fit_word_lengths(values, usual, overrides)
    if values.get("encoder") == "fixed" and width <= MAX_LATTICE:
        values["latents"] = overrides.get("latents", width)
    else:
        # With nearly as many latents as features, a learned encoder tends to the identity, which recognises anything.
        limit("latents", width * 3 // 4)
    if policy and "experts" not in overrides:
        room = _MOST_LATTICE_BITS // (2 * _expert_bits(values, width))
        values["experts"] = 2 * max(_FEWEST_REGIMES, min(preset.regimes, room))
    limit("stage_latents", values["latents"])
    limit("lanes", width)
    limit("head_lanes", values.get("hidden", 0))
    return values


def _detector_policy(overrides: dict[str, Any]) -> dict[str, Any]:
    """Windows that overlap are strange together, so an alarm waits for more of them."""
    return _DETECTOR | {"alarm_rows": min(255, 3 + getattr(overrides.get("front_end"), "frames", 1))}


def _expert_bits(values: dict[str, Any], width: int) -> int:
    weights = width / 2 if values.get("encoder") == "fixed" else 2 * values["latents"]
    return int(width * (weights * values["weight_bits"] + values.get("centres", 0) * values["input_bits"]))


def _suits_lattice(values: dict[str, Any], overrides: dict[str, Any], width: int, detects: bool) -> bool:
    """A config that spells out its recogniser keeps that one."""
    plain = values.get("granularity") != "domain" and not values.get("settle_steps")
    bits = (2 * _FEWEST_REGIMES if detects else values["classes"]) * _expert_bits(values | {"encoder": "fixed"}, width)
    fits = width <= _USUAL_LATTICE or (width <= MAX_LATTICE and bits <= _MOST_LATTICE_BITS)
    return plain and fits and not overrides.keys() & {"encoder", "latents", "stage_latents"}


def _fit_mechanisms(values: dict[str, Any], overrides: dict[str, Any]) -> None:
    """A preset's lift spreads a few features out, or narrows many, and leaves those in between as they are."""

    def fit(**fitted: Any) -> None:
        values.update({key: value for key, value in fitted.items() if key in values and key not in overrides})

    features = values["features"]
    if features <= _FEW_FEATURES:
        fit(lift="radial", modules=1)
    elif features <= values.get("lift_units", 0) and "lift_units" not in overrides:
        fit(lift="none")
    if values.get("lift_units") == 0:
        fit(lift="none")
    if values.get("lift") in ("none", "radial"):
        fit(lift_units=_RADIAL_UNITS * (values["lift"] == "radial"))
    if values.get("settle_steps") == 0:
        fit(langevin_noise=0.0)


def _fit_word_lengths(values: dict[str, Any], usual: dict[str, Any], overrides: dict[str, Any]) -> None:
    """Widen a preset's other `usual` word lengths as far as those in `overrides` need."""

    def at_least(key: str, bound: int) -> None:
        if key not in overrides:
            values[key] = max(values[key], bound)

    def keep_range(word: str, most_bits: int) -> None:
        bits, fraction = f"{word}_bits", f"{word}_fraction"
        at_least(bits, min(most_bits, values[fraction] + usual[bits] - usual[fraction]))

    at_least("weight_fraction", values["weight_bits"] - 4)
    keep_range("weight", 24)
    most_range = max(6, usual["input_bits"] - usual["input_fraction"])
    most_range = min(most_range, MOST_UPDATE_BITS - values["weight_fraction"])
    at_least("input_fraction", max(values["input_bits"] - most_range, ceil_div(values["noise_shift"], 2)))
    at_least("step_bits", values["weight_fraction"] + 2 - values["input_fraction"])
    at_least("input_fraction", values["weight_fraction"] + 2 - values["step_bits"])
    keep_range("input", 16)
    if "input_bits" not in overrides:
        values["input_bits"] = min(values["input_bits"], values["input_fraction"] + most_range)
