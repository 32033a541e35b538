"""Routes `tiny` and a small `sensor` on each family, and prints the README's table.

Name runs, as in `tiny-nexus-40`, to do only those. A finished run is kept in build/cores: delete that after a change.
"""

import sys

from cores import route

DESIGNS = {
    "tiny": "--preset tiny --lanes 1",
    "sensor": "--preset sensor --features 8 --classes 4 --lanes 1 --physical-stages 1",
}
PARTS = {
    "ice40-up5k": "--board icebreaker",
    "ecp5-25f": "--target ecp5-25f",
    "gowin-gw2a-18": "--board tangnano20k",
    "nexus-40": "--target nexus-40",
    "gatemate-a1": "--target gatemate-a1",
}
TOO_LARGE = {"sensor-ice40-up5k"}


def row(design, part):
    run = route(f"{design}-{part}", 1, f"{DESIGNS[design]} {PARTS[part]}")
    cells = [f"`{design}`", f"`{part}`", f"{run['luts']:,}", run["dsps"], run["brams"], f"{run['fmax_mhz']:.1f}"]
    cells.append(f"{run['learned_samples_per_second']:,.0f}" if run["bitstream"] else "missed timing")
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    runs = {f"{design}-{part}": (design, part) for design in DESIGNS for part in PARTS}
    for name in sys.argv[1:] or [name for name in runs if name not in TOO_LARGE]:
        print(row(*runs[name]), flush=True)
