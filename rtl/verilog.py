"""The core as Verilog."""

from __future__ import annotations

from amaranth.back import verilog

from prizma.config import Config
from prizma.rtl.core import Core

TOP = "prizma_core"


def core_verilog(config: Config) -> str:
    # Source locations would put this machine's paths into the text.
    return verilog.convert(Core(config), name=TOP, emit_src=False, strip_internal_attrs=True)
