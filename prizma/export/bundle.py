# amaranth: UnusedElaboratable=no
"""The Verilog, and everything that describes it, from one config."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from amaranth import Shape
from amaranth.lib.wiring import In
from jinja2 import Environment, PackageLoader, StrictUndefined

from prizma.checkpoint import Checkpoint
from prizma.export.names import c_string, check_top_name
from prizma.host.fingerprint import SCALING_REGIONS
from prizma.host.sample_scaling import SampleScaling
from prizma.host.scaling import KNEE, WORDS_PER_OCTAVE
from prizma.rtl.core import Core
from prizma.rtl.interface.top import Top
from prizma.rtl.timing import timing
from prizma.rtl.verilog import to_verilog
from prizma.spec import rule
from prizma.spec.address_map import AddressMap, Span
from prizma.spec.config import Config
from prizma.spec.filters import START
from prizma.spec.frames import ANSWER, NO_LABEL, RAW, REWARDED, Fault, row_words
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.spec.patterns import patterns
from prizma.spec.pooling import PIXEL
from prizma.spec.registers import IDENTITY, REGISTER_BYTES, REGISTERS, register_address
from prizma.spec.state import EXPERT_REGIONS, regions


@dataclass(frozen=True)
class File:
    name: str
    text: str


def bundle(config: Config, name: str, bus: str, checkpoint: Checkpoint | None = None) -> dict[str, File]:
    """The files, by what each is for. With a checkpoint, the core powers up knowing what that has learned."""
    check_top_name(name)
    state, fingerprint = (checkpoint.state, checkpoint.fingerprints.own) if checkpoint else (None, 0)
    top = Top(Core(config, state=state), bus, fingerprint)
    facts = _facts(top, name, bus, checkpoint)

    def filled(template: str, suffix: str) -> File:
        return File(name + suffix, render(template, **facts))

    return {
        "verilog": File(f"{name}.v", filled("banner.v", "").text + to_verilog(top, name)),
        "c_header": filled("driver.h", ".h"),
        "registers": filled("registers.md", "_registers.md"),
        "state_map": File(f"{name}_state.csv", _state_table(top.address_map)),
        "fusesoc_core": filled("fusesoc.core", ".core"),
        "example": filled("example.v", "_example.v"),
    }


def render(template: str, **facts: Any) -> str:
    """Every template knows the registers and the answer's fields, which no config changes."""
    templates = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"c_string": c_string, "hex": lambda number: f"0x{number:X}", "c_double": float.__repr__}
    registers = [(name, REGISTER_BYTES * register_address(name), each) for name, each in REGISTERS.items()]
    return templates.get_template(f"{template}.jinja").render(facts, registers=registers, answer=ANSWER)


def _facts(top: Top, name: str, bus: str, checkpoint: Checkpoint | None) -> dict[str, Any]:
    """What the templates may use. Addresses are in bytes."""
    config, addresses = top.core.config, top.address_map
    spans = [
        span._replace(first=span.first * REGISTER_BYTES, stride=span.stride * REGISTER_BYTES)
        for span in addresses.spans
    ]
    spans.append(Span(("fingerprint",), REGISTER_BYTES * register_address("fingerprint"), 1, 1, 0))
    ports = [("aclk", "input", 1)] + [
        (port, "input" if member.flow == In else "output", Shape.cast(member.shape).width)
        for port, member in top.signature.members.items()
    ]
    return {
        "name": name,
        "NAME": name.upper(),
        "version": version("prizma"),
        "bus": bus,
        "config": config,
        "derived": rule.derive(config),
        **_input_facts(config, checkpoint),
        "checkpoint": checkpoint,
        "class_names": checkpoint and [str(each) for each in checkpoint.classes.tolist()],
        "scaling_regions": SCALING_REGIONS,
        "ports": ports,
        "identity": IDENTITY,
        "config_hash": addresses.config_hash,
        "address_bytes": REGISTER_BYTES << addresses.bits,
        "state_base": REGISTER_BYTES * addresses.state_base,
        "lists": _lists(addresses),
        "spans": spans,
        "state_words": sum(span.rows * span.words for span in spans),
        "expert_spans": [span for span in spans if set(span.regions) <= set(EXPERT_REGIONS)],
        "regions": regions(config),
        "no_label": NO_LABEL,
        "rewarded": REWARDED,
        "frame_words": row_words(config) + 1,
        "modules": _modules(config),
        "raw": RAW,
        "knee": KNEE,
        "words_per_octave": WORDS_PER_OCTAVE,
        "faults": list(Fault),
        "roles": list(rule.Role),
        "rule": rule,
        "timing": timing(top.core),
    }


def _input_facts(config: Config, checkpoint: Checkpoint | None) -> dict[str, Any]:
    """What a frame carries: `payload` of `noun`. Unless the driver `encodes` them, they go in as they are."""
    bank = config.front_end if isinstance(config.front_end, FilterBank) else None
    image = config.front_end if isinstance(config.front_end, Gradients) else None
    noun, payload, inputs = "features", config.features, f"{config.features} features"
    if bank:
        noun, payload = "samples", bank.hop * bank.channels
        inputs = f"{bank.channels}-channel windows of {bank.window} samples"
    if image:
        noun, payload, inputs = "pixels", image.words, f"{image.height} x {image.width} images"
    return {
        "bank": bank,
        "image": image,
        "noun": noun,
        "payload": payload,
        "subject": f"what is normal in {inputs}" if config.detects else f"{inputs} and {config.classes} classes",
        "encodes": checkpoint and not (isinstance(checkpoint.scaling, SampleScaling) and checkpoint.scaling.passes),
        "start_word": START,
        "brightest": PIXEL.highest,
    }


def _modules(config: Config) -> list[tuple[int, int]]:
    """Each module's first and last feature."""
    members = (np.flatnonzero(patterns(config).input_modules == module) for module in range(config.modules))
    return [(int(features[0]), int(features[-1])) for features in members]


def _lists(addresses: AddressMap) -> dict[str, list[tuple[int, int]]]:
    """For each region of one dimension and even spacing, the first address and the stride of each copy of it."""
    found = {}
    for name, (_, places) in addresses.placements.items():
        shape = regions(addresses.config)[name].shape
        if len(shape) == 1:
            copies = REGISTER_BYTES * places.reshape(-1, shape[0])
            if not np.diff(copies, 2).any():  # Rows of lanes are padded to a power of two, which can leave gaps.
                found[name] = [(int(copy[0]), int(copy[min(1, len(copy) - 1)] - copy[0])) for copy in copies]
    return found


def _state_table(addresses: AddressMap) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["region", "index", "address"])
    for name, (elements, places) in addresses.placements.items():
        order = np.argsort(elements, kind="stable")
        pairs = zip(elements[order].tolist(), (REGISTER_BYTES * places[order]).tolist(), strict=True)
        table.writerows((name, index, f"0x{address:X}") for index, address in pairs)
    return text.getvalue()
