import json

import pytest
from support import BUS_CONFIGS

from prizma.bench import grid
from prizma.bench.workload import Cost, Workload
from prizma.cli import main

CONFIG = BUS_CONFIGS["small"]


def test_every_interface_is_timed_beside_its_peers(tmp_path, capsys):
    CONFIG.save(tmp_path / "small.toml")
    assert main(["bench", "--config", str(tmp_path / "small.toml"), "--rows", "1", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    timed = {(each["interface"], each["learner"], each["operation"]) for each in figures["timings"]}
    pairs = [("python", "prizma"), ("python", "mlp"), ("python", "lda"), ("cli", "prizma"), ("rtl", "prizma")]
    assert timed == {(*pair, operation) for pair in pairs for operation in ("fit", "predict")} | {("cli", "mlp", "fit")}
    assert set(figures["cosimulation_cycles_per_second"][0]) == {"features", "prizma", "stock"}


@pytest.mark.parametrize("rows", [1, 24_000, 50_001])
def test_a_workload_gives_exactly_the_rows_asked_for(rows):
    assert sum(len(chunk.labels) for chunk in Workload.of(CONFIG).chunks(rows)) == rows


def test_a_size_past_the_budget_is_left_out(monkeypatch):
    monkeypatch.setattr(grid.contenders, "prizma", lambda *_: {"fit": lambda rows: Cost(2 + rows / 100, 0)})
    found = grid.timings(Workload.of(CONFIG), "rtl", [1, 10, 500, 900], budget=10, show=str)
    assert [each.rows for each in found] == [1, 10, 500]
