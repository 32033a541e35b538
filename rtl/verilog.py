"""The core as Verilog."""

from __future__ import annotations

from amaranth.back import verilog

from prizma.config import Config
from prizma.rtl.core import Core
from prizma.rtl.primitives import PORTABLE, Primitives

TOP = "prizma_core"


def core_verilog(config: Config, primitives: Primitives = PORTABLE) -> str:
    # Source locations would put this machine's paths into the text.
    return verilog.convert(Core(config, primitives), name=TOP, emit_src=False, strip_internal_attrs=True)
