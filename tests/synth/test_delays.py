import json

import pytest

from prizma.synth.delays import longest_path
from prizma.synth.families.gowin import GOWIN
from prizma.synth.families.ice40 import ICE40
from prizma.synth.report import read_report

# A multiplier feeds two LUTs in a row, and the first also has a slower input from a flip-flop.
SDF = r"""(DELAYFILE (TIMESCALE 1ps)
  (CELL (CELLTYPE "top") (INSTANCE )
    (INTERCONNECT core.energy.U\$0_DSP/O_3 first/I1 (9000:9000:9000) (9000:9000:9000))
    (INTERCONNECT core.energy.U\$0_DSP/O_3 last/I0 (1000:1000:1000) (1000:1000:1000))
    (INTERCONNECT flop/O first/I0 (20000:20000:20000) (20000:20000:20000))
    (INTERCONNECT first/O last/I2 (8000:8000:8000) (8000:8000:8000)))
  (CELL (CELLTYPE "ICESTORM_DSP") (INSTANCE core.energy.U\$0_DSP)
    (IOPATH CLK O_3 (100:100:100) (100:100:100)))
  (CELL (CELLTYPE "ICESTORM_LC") (INSTANCE first)
    (IOPATH I0 O (1300:1300:1300) (1300:1300:1300))
    (IOPATH I1 O (1200:1200:1200) (1200:1200:1200)))
  (CELL (CELLTYPE "ICESTORM_LC") (INSTANCE last)
    (IOPATH CLK O (1390:1390:1390) (1390:1390:1390))
    (SETUPHOLD (posedge I0) (posedge CLK) (1200:1200:1200) (0:0:0))
    (SETUPHOLD (posedge I2) (posedge CLK) (1100:1100:1100) (0:0:0))))
"""


@pytest.mark.parametrize(
    ("reported", "expected", "path"),
    [(1000 / 19.4, 1000 / 21.31, "from energy, 21.3 ns"), (30, 30, "gate to gate")],
)
def test_the_clock_allows_for_a_multipliers_output_delay(tmp_path, reported, expected, path):
    steps = [{"type": "routing", "delay": 1000 / reported, "to": {"cell": "core.gate"}}]
    report = {
        "critical_paths": [{"from": "clk", "to": "clk", "path": steps}],
        "fmax": {"clk": {"achieved": reported}},
    }
    (tmp_path / "report.json").write_text(json.dumps(report))
    (tmp_path / "nextpnr.log").write_text("".join(f"Info: {cell}: 1/ 8\n" for cell in ICE40.router.cells.values()))
    (tmp_path / "delays.sdf").write_text(SDF)
    routed = read_report(tmp_path, ICE40.router)
    assert routed.fmax_mhz == pytest.approx(expected)
    assert routed.critical_path.startswith(path)


FLOP = "(IOPATH CLK Q (200:200:200) (200:200:200)) (SETUPHOLD (posedge D) (posedge CLK) (30:30:30) (0:0:0))"


@pytest.mark.parametrize(
    ("wires", "expected"),
    [
        (["DFF/Q DFF/D"], 0.2 + 1 + 0.03),
        (["DFF/Q LUT4/I3", "LUT4/F ALU/I0", "ALU/COUT DFF/D"], 0.2 + 3 + 2 * 0.57 + 0.03),
        (["DFF/Q MULT18X18/A0"], 0.2 + 1 + 2.26),
        (["DP/DOB0 LUT4/I0", "LUT4/F MULT18X18/A0"], 2.26 + 2 + 0.57 + 2.26),
        (["MULT18X18/DOUT0 DP/ADB3"], 2.26 + 1 + 0.04),
    ],
)
def test_gowins_untimed_cells_are_on_the_path(wires, expected):
    """Each cell is named after its type, each wire takes 1 ns, and only the flip-flop has delays of its own."""
    sdf = "".join(f"(INTERCONNECT {wire} (1000:1000:1000) (1000:1000:1000))\n" for wire in wires)
    for kind in "DFF", "LUT4", "ALU", "DP", "MULT18X18":
        sdf += f'(CELL (CELLTYPE "{kind}") (INSTANCE {kind}) {FLOP * (kind == "DFF")})\n'
    delay, start = longest_path(sdf, GOWIN.router.timing_gaps)
    assert (delay, start) == (pytest.approx(expected), wires[0].split("/")[0])
