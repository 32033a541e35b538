# amaranth: UnusedElaboratable=no
"""Take the core through Yosys and nextpnr to a bitstream, and report its size and speed."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from prizma.commands.common import Report, aligned, chosen_config, progress, within


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", default="ecp5-85f", help="ecp5-25f, ecp5-45f or ecp5-85f (default: %(default)s)")
    parser.add_argument("--mhz", type=within(float, 1, 500), help="the clock to meet (default: the target's)")
    parser.add_argument("--seed", type=within(int, 0, 2**31 - 1), default=1, help="for placement (default: 1)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the bitstream and logs (default: build/TARGET)")


def run(arguments: argparse.Namespace) -> Report:
    from prizma.rtl.core import Core
    from prizma.rtl.timing import timing
    from prizma.synth.fit import check_fit
    from prizma.synth.flow import synthesise
    from prizma.synth.targets import find_target

    config, target = chosen_config(arguments), find_target(arguments.target)
    check_fit(config, target)
    mhz, folder = arguments.mhz or target.mhz, arguments.out or Path("build", target.name)
    with progress() as show:
        routed, bitstream = synthesise(config, target, folder, mhz, arguments.seed, show)

    cycles, latency = timing(Core(config))
    rate = routed.fmax_mhz * 1e6 / cycles
    figures = {
        "target": target.name,
        **asdict(routed),
        "cycles_per_learned_sample": cycles,
        "learned_samples_per_second": rate,
        "latency_cycles": latency,
        "bitstream": bitstream and str(bitstream.resolve()),
    }
    text = aligned(
        ("Part", target.part),
        ("LUTs", f"{routed.luts:,} of {target.luts:,}"),
        ("Multipliers", f"{routed.dsps} of {target.dsps}"),
        ("Block RAMs", f"{routed.brams} of {target.brams}"),
        ("Clock", f"{routed.fmax_mhz:.1f} MHz (post-route estimate)"),
        ("Critical path", routed.critical_path),
        ("Cycles per learned row", f"{cycles:g} ({config.lanes} lanes)"),
        ("Learned rows a second", f"{rate:,.0f}"),
        ("Latency", f"{latency} cycles, {latency / routed.fmax_mhz:.2f} us from a row's last feature"),
        ("Bitstream", f"{bitstream} (pins unassigned: not for loading on a board)" if bitstream else "none"),
    )
    missed = f"missed timing: {routed.fmax_mhz:.1f} MHz against {mhz:g}. Try a lower --mhz, or another --seed"
    return Report(figures, text, None if bitstream else missed)
