import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from support import BY_CLASS


def test_an_installed_wheel_simulates_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site packages"
    skipped = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(Path(__file__).parents[2], source, symlinks=True, ignore=skipped)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True)
    shutil.rmtree(source)
    BY_CLASS.save(tmp_path / "small.toml")

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import prizma.sim; print(prizma.sim.__file__)").startswith(str(site))
    assert json.loads(python("-m", "prizma", "sim", "--config", "small.toml", "--json"))["samples"] == 54000
    exported = json.loads(python("-m", "prizma", "export", "--config", "small.toml", "--json"))
    assert "#define PRIZMA_FEATURES 5" in Path(exported["c_header"]).read_text()
    labels = np.arange(40) % 2
    features = np.random.default_rng(0).normal(size=(40, 2)) + 9 * labels[:, None]
    np.savetxt(tmp_path / "rows.csv", np.column_stack([features, labels]), "%g", ",")
    python("-m", "prizma", "run", "rows.csv", "--report", "run.html")
    assert "<style>\n:root" in (tmp_path / "run.html").read_text()
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {"bin", "prizma"}
