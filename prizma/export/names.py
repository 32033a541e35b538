"""Keeps users' text from becoming code."""

from __future__ import annotations

import re
import string

from prizma.errors import ConfigError

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_PLAIN = frozenset((string.ascii_letters + string.digits + " _-.,:;()[]+=").encode())

# Those of IEEE 1800-2017, which has all of Verilog's. Many tools read every file as SystemVerilog.
_KEYWORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind bins
binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config const
constraint context continue cover covergroup coverpoint cross deassign default defparam design disable dist do edge
else end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule
endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually expect
export extends extern final first_match for force foreach forever fork forkjoin function generate genvar global
highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input
inside instance int integer interconnect interface intersect join join_any join_none large let liblist library local
localparam logic longint macromodule matches medium modport module nand negedge nettype new nexttime nmos nor
noshowcancelled not notif0 notif1 null or output package packed parameter pmos posedge primitive priority program
property protected pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase
randsequence rcmos real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1
s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal showcancelled signed small
soft solve specify specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on
sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1
triand trior trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var vectored
virtual void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
"""


def check_top_name(name: str) -> None:
    """It names a module, files, and everything in the header."""
    if not _NAME.fullmatch(name):
        raise ConfigError(f"the top name {name!r} must be a letter and then up to 63 letters, digits or underscores")
    if name in _KEYWORDS.split():
        raise ConfigError(f"the top name {name!r} is a Verilog keyword")


def c_string(text: str) -> str:
    """A literal of its UTF-8 bytes. Three octal digits never run into the next character, as hexadecimal would."""
    return (
        '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode(errors="replace")) + '"'
    )
