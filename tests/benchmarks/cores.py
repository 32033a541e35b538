"""Routes the cores in docs/results.md, prints their table, and draws throughput against area.

Name runs, as in `paper:2`, to do only those. A finished run is kept in build/cores: delete that after a change.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

FOLDER, PLOT = Path("build/cores"), Path("docs/lanes.svg")
SEEDS = 1, 2, 3
CORES = {
    "paper": "--preset paper",
    "image": "--preset image",
    "sensor": "--preset sensor",
    "tiny": "--preset tiny --target ice40-up5k",
    "workspace": "--preset workspace",
}
SWEEP = {f"paper-{lanes}": f"--preset paper --lanes {lanes}" for lanes in (1, 2)}


def route(name, seed, design=None):
    kept = FOLDER / f"{name}-seed-{seed}.json"
    if not kept.exists():
        out = kept.with_suffix("")
        out.mkdir(parents=True, exist_ok=True)
        for stamp in list(FOLDER.glob(f"{name}-seed-*/netlist.sha256"))[:1]:  # Seeds can share a netlist.
            for file in (stamp.with_name("netlist.json"), stamp) if stamp.parent != out else ():
                shutil.copy(file, out)
        options = [*(design or (CORES | SWEEP)[name]).split(), "--seed", str(seed), "--out", out, "--json"]
        done = subprocess.run([sys.executable, "-m", "prizma", "synth", *options], stdout=subprocess.PIPE, text=True)
        kept.write_text(json.dumps(json.loads(done.stdout)))  # A run that misses timing still has figures.
    return json.loads(kept.read_text())


def row(name, runs):
    first, clock = runs[0], median(run["fmax_mhz"] for run in runs)
    cycles, clocks = first["cycles_per_learned_sample"], ", ".join(f"{run['fmax_mhz']:.1f}" for run in runs)
    cells = [f"`{name}`", first["lanes"], f"{first['luts']:,}", first["dsps"], first["brams"], clocks, f"{cycles:g}"]
    cells += [f"{clock * 1e6 / cycles:,.0f}", f"{first['multipliers_busy']:.0%}"]
    cells.append(f"{first['latency_cycles'] / clock:.2f}, {first['queued_latency_cycles'] / clock:.2f}")
    return f"| {' | '.join(map(str, cells))} |"


def draw(runs):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.hashsalt": "prizma", "svg.fonttype": "none"}
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    points = [(run["luts"] / 1e3, run["learned_samples_per_second"] / 1e6) for run in runs]
    axes.plot(*zip(*points, strict=True), "o-")
    for run, point in zip(runs, points, strict=True):
        label = f"{run['lanes']} lane{'s' * (run['lanes'] > 1)}\n{run['dsps']} DSPs, {run['fmax_mhz']:.0f} MHz"
        axes.annotate(label, point, xytext=(6, -20), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Thousands of LUTs", ylabel="Million learned rows a second", xlim=(0, 1.3 * points[-1][0]), ylim=0)
    axes.set_title("The paper preset on an ECP5-85F (post-route estimates)", fontsize=10)
    axes.grid(alpha=0.3)
    figure.savefig(PLOT, metadata={"Date": None})


if __name__ == "__main__":
    for run in sys.argv[1:]:
        route(*run.split(":"))
    if not sys.argv[1:]:
        for name in CORES:
            print(row(name, [route(name, seed) for seed in SEEDS]))
        draw([route(name, SEEDS[0]) for name in (*SWEEP, "paper")])
