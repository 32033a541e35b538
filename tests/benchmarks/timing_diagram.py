"""Draws docs/row.svg from a simulation of one labelled row. Run it again whenever the core's timing changes."""

import sys
from pathlib import Path

import numpy as np
from amaranth.sim import Simulator
from matplotlib import style
from matplotlib.figure import Figure

from prizma import Config
from prizma.golden_model.backend import GoldenCore
from prizma.rtl.core import Core
from prizma.spec.frames import labelled
from prizma.spec.state import fresh_state

CONFIG = Config.preset("paper", features=8, classes=3, experts=3, latents=2, hidden=4, lanes=2, head_lanes=2)
MOST_CYCLES = 1000
COLOURS = {"Ports": "#111827", "Tokens from the sequencer": "#0072b2", "Writes to the stores": "#b84a00"}
STORES = {
    "pending_rows": "this row, kept for its update",
    "powers_0": "older row: the latents' powers",
    "means": "older row: the expert's mean",
    "decoder_0": "older row: the recogniser's weights",
    "experts": "this row: the winner's record",
    "pending_updates": "this row: its update is queued",
    "hidden": "older row: the head's hidden weights",
    "output": "older row: the head's output weights",
}


def watched(core):
    """Each trace's group, name, signal and note. Stores go by their names in `prizma.spec.layout`."""
    ports, tokens, stores = COLOURS
    token = core.sequencer.source.token
    return [
        (ports, "rows.valid & ready", core.rows.valid & core.rows.ready, "one feature on each beat"),
        (ports, "results.valid", core.results.valid, "the answer"),
        (tokens, "probe", token.probe, "older row: through its expert"),
        (tokens, "bid", token.bid, "this row: one token for each expert"),
        (tokens, "learn", token.learn, "older row: the update"),
        *((stores, name, core.parts.stores[name].write, note) for name, note in STORES.items()),
    ]


def simulate():
    """The traces, and their levels on each cycle, for a core that has learned some rows and so has updates waiting."""
    random = np.random.default_rng(0)
    rows = random.integers(-60, 60, (21, CONFIG.features), np.int16)
    labels = random.integers(CONFIG.classes, size=len(rows), dtype=np.int16)
    golden = GoldenCore(CONFIG, fresh_state(CONFIG))
    golden.process(rows[:-1], labelled(labels[:-1]))
    core, levels = Core(CONFIG, state=golden.read_state()), []
    traces = watched(core)

    async def host(context):
        beats = rows[-1].tolist()
        context.set(core.results.ready, 1)
        for _ in range(MOST_CYCLES):
            context.set(core.rows.valid, bool(beats))
            if beats:
                context.set(core.rows.payload, {"value": beats[0], "label": int(labels[-1])})
            levels.append([context.get(signal) for _, _, signal, _ in traces])
            if context.get(core.rows.valid & core.rows.ready):
                beats.pop(0)
            if not beats and len(levels) > 2 * CONFIG.features and context.get(core.idle):
                return
            await context.tick()
        raise AssertionError("the core never fell idle")

    simulator = Simulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(host)
    simulator.run()
    found = np.array(levels)
    assert found.any(axis=0).all(), "a signal never rose"
    active = np.flatnonzero(found.any(axis=1))
    return traces, found[active[0] : active[-1] + 4].T


def draw(traces, levels, path):
    figure = Figure(figsize=(10, 5.2), layout="constrained", facecolor="white")
    axes, y, previous = figure.subplots(), 0, None
    margin = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
    for (group, name, _, note), level in zip(traces, levels, strict=True):
        colour = COLOURS[group]
        if group != previous:
            axes.annotate(group, (0, y), (-125, 0), color=colour, weight="bold", **margin)
            y, previous = y - 1, group
        edges, heights = np.arange(-2, len(level) + 1), y - 0.3 + 0.6 * np.r_[0, 0, level]
        axes.stairs(heights, edges, baseline=y - 0.3, fill=True, color=colour, alpha=0.18, linewidth=0)
        axes.stairs(heights, edges, baseline=None, color=colour, linewidth=1.2)
        axes.annotate(name, (0, y), (-6, 0), ha="right", family="monospace", **margin)
        axes.annotate(note, (1, y), (6, 0), color="#4b5563", **margin)
        y -= 1
    axes.set(xlim=(-2, levels.shape[1]), ylim=(y + 0.4, 0.5), yticks=[], xticks=range(0, levels.shape[1], 10))
    axes.set_xlabel("Clock cycles from the row's first beat")
    axes.grid(axis="x", color="#e5e7eb")
    axes.spines[["left", "right", "top"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


if __name__ == "__main__":
    traces, levels = simulate()
    for (_, name, _, _), level in zip(traces, levels, strict=True):
        print(f"{name:20} high on cycles", *np.flatnonzero(level))
    with style.context({"font.size": 9, "svg.hashsalt": "prizma", "svg.fonttype": "none", "axes.axisbelow": True}):
        for name in sys.argv[1:] or [Path(__file__).parents[2] / "docs/row.svg"]:
            draw(traces, levels, Path(name))
