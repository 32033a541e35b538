import json

import pytest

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
    [(1000 / 19.4, 1000 / 21.31, "from a block in energy, 21.3 ns"), (30, 30, "gate to gate")],
)
def test_the_clock_allows_for_a_multipliers_output_delay(tmp_path, reported, expected, path):
    steps = [{"type": "routing", "delay": 1000 / reported, "to": {"cell": "core.gate"}}]
    report = {
        "utilization": {cell: {"used": 1} for cell in ICE40.cells.values()},
        "critical_paths": [{"from": "clk", "to": "clk", "path": steps}],
        "fmax": {"clk": {"achieved": reported}},
    }
    (tmp_path / "report.json").write_text(json.dumps(report))
    (tmp_path / "delays.sdf").write_text(SDF)
    routed = read_report(tmp_path, ICE40)
    assert routed.fmax_mhz == pytest.approx(expected)
    assert routed.critical_path.startswith(path)
