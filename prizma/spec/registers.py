"""The register map. The RTL, the C header, the Python driver and the reference are all made from it."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from prizma.spec.frames import Saturations

REGISTER_BITS = 32
REGISTER_BYTES = REGISTER_BITS // 8
FINGERPRINT_BITS = 16  # enough to catch a slip, and the smallest part has no room for more
IDENTITY = int.from_bytes(b"PRZM")


class Access(StrEnum):
    READ = "read"
    READ_WRITE = "read, write"
    COMMAND = "write 1 to start"
    KEPT = "read, write; kept by resets"
    CLEAR = "read, write 1 to clear"


class Register(NamedTuple):
    """One with no `flags` holds a number. Flags count from bit 0, and each has its meaning."""

    access: Access
    meaning: str
    flags: dict[str, str] = {}  # noqa: RUF012
    initial: int = 0


_EVENTS = {
    "novel": "A good frame's answer had its novel flag set",
    "full": "A row called for a recruit, and no expert was free",
    "bad_frame": "A bad frame arrived",
    "alarm": "A detector's answer had its alarm flag set",
}
_PARTS = {"front_end": "the front end", "recogniser": "the recognisers", "head": "the heads"}

COUNTERS = {
    "rows": "Answers given",
    "recruits": "Experts recruited",
    "bad_frames": "Frames that were short, long or wrongly labelled, and damaged serial packets",
    **{f"{part}_saturations": f"Values clipped in {_PARTS[part]}" for part in Saturations._fields},
}

REGISTERS = {
    "identity": Register(Access.READ, f"Always 0x{IDENTITY:08X}"),
    "config_hash": Register(
        Access.READ, "Of the config, the rule and the layout. A driver must refuse any but its own"
    ),
    "lanes": Register(Access.READ, "`lanes` in the low 16 bits, and `head_lanes` in the high"),
    "control": Register(Access.READ_WRITE, "", {"learn": "While clear, every label is ignored"}, initial=1),
    "command": Register(
        Access.COMMAND,
        "",
        {
            "clear_counters": "Zero every counter",
            "forget": "The full reset: wipe every expert and zero the counters. Scaling and settings stay",
        },
    ),
    "status": Register(
        Access.READ,
        "",
        {"idle": "Every row has been learned and its answer taken", "forgetting": "A full reset is under way"},
    ),
    "irq_enable": Register(Access.READ_WRITE, "Which events raise `irq`", _EVENTS),
    "irq_status": Register(Access.CLEAR, "Events since they were last cleared", _EVENTS),
    **{name: Register(Access.READ, meaning) for name, meaning in COUNTERS.items()},
    "fingerprint": Register(
        Access.KEPT,
        f"{FINGERPRINT_BITS} bits that drivers derive from the input scaling and class names, or 0 for none",
    ),
    "physical_stages": Register(Access.READ, "Of a folded recogniser, or 0 if every stage is built"),
}


def register_address(name: str) -> int:
    """In words."""
    return list(REGISTERS).index(name)


def flag_mask(register: str, flag: str) -> int:
    return 1 << list(REGISTERS[register].flags).index(flag)
