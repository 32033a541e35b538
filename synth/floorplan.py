"""Chooses the site of every multiplier and block RAM, before nextpnr places the logic around them.

On some parts these blocks lie in a few long rows. When the rows are nearly full, nextpnr scatters blocks that
belong together over the whole chip, and the wires between them cannot all be routed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from prizma.synth.family import Netlist, Target

_WALK_STEPS = 24
_WIDEST_NET = 64  # Wider ones, such as clocks, go everywhere whatever the plan.
_MOVES_PER_BLOCK = 20_000
_LENGTH_POWER = 1.3  # above 1, since a few long wires set the clock

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def find_sites(target: Target, folder: Path) -> dict[str, list[str]]:
    """By cell type. nextpnr has no way to list them, but it fills them all if it is given that many cells."""
    counts = {target.router.cells["dsps"]: target.dsps, target.router.cells["brams"]: target.brams}
    cells = {f"{kind}{at}": {"type": kind, "connections": {}} for kind, count in counts.items() for at in range(count)}
    (folder / "sites.json").write_text(json.dumps({"modules": {"top": {"attributes": {"top": 1}, "cells": cells}}}))
    options = "--placer", "sa", "--no-route", "--json", "sites.json", "--write", "sites.json"
    target.router.nextpnr(folder, "-q", *target.device_options, *options)
    placed = json.loads((folder / "sites.json").read_text())["modules"]["top"]["cells"].values()
    return {
        kind: sorted(each["attributes"]["NEXTPNR_BEL"] for each in placed if each["type"] == kind) for kind in counts
    }


def place_blocks(module: Netlist, sites: Mapping[str, list[str]]) -> None:
    """Give each block a site, by simulated annealing."""
    cells = list(module["cells"].values())
    blocks = [at for at, cell in enumerate(cells) if cell["type"] in sites]
    names = [name for kind in sites for name in sites[kind]]
    kinds = np.repeat(np.arange(len(sites)), [len(each) for each in sites.values()])

    # Empty sites are filled with dummy blocks that nothing attracts, so that every move is a swap.
    free = {kind: iter(np.flatnonzero(kinds == number)) for number, kind in enumerate(sites)}
    real = [next(free[cells[at]["type"]]) for at in blocks]
    pull = np.zeros((len(names), len(names)), np.float32)
    pull[np.ix_(real, real)] = _attraction(cells, blocks)
    places = np.array([[*map(int, re.findall(r"\d+", name)[:2])] for name in names])
    lengths = (np.abs(places[:, None] - places).sum(axis=2) ** _LENGTH_POWER).astype(np.float32)
    site_of = _anneal(pull, lengths, kinds, np.array(real, np.int64), _MOVES_PER_BLOCK * len(real))
    for at, block in zip(blocks, real, strict=True):
        cells[at].setdefault("attributes", {})["BEL"] = names[site_of[block]]


def _attraction(cells: list[dict[str, Any]], blocks: list[int]) -> Floats:
    """Between two blocks: how many random walks through the logic, one from each pin of one, first reach the other."""
    pins = {
        (bit, at)
        for at, cell in enumerate(cells)
        for bits in cell["connections"].values()
        for bit in bits
        if isinstance(bit, int)
    }
    nets = sparse.csr_array((np.ones(len(pins), np.float32), tuple(zip(*sorted(pins), strict=True))))
    nets.resize(nets.shape[0], len(cells))
    sizes = nets.sum(axis=1)
    weights = sparse.diags_array((sizes <= _WIDEST_NET) / np.maximum(sizes - 1, 1))
    links = (nets.T @ weights @ nets).tocsr().astype(np.float32)
    links.setdiag(0)
    step = (sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1e-6)) @ links).astype(np.float32)
    reached = np.zeros((len(cells), len(blocks)), np.float32)
    for _ in range(_WALK_STEPS):
        reached = step @ reached
        reached[blocks] = np.eye(len(blocks))
    pull = links[blocks] @ reached
    np.fill_diagonal(pull, 0)
    return np.asarray(pull + pull.T)


@numba.njit(cache=True, fastmath=True)
def _anneal(pull: Floats, lengths: Floats, kinds: Indices, real: Indices, moves: int) -> Indices:
    """A site for each block, of its own kind, with a low sum of pull times length. `real` lists all but dummies."""
    np.random.seed(0)  # noqa: NPY002 (Numba's own generator)
    site_of = np.arange(len(pull))
    hottest = pull.sum() / max(1, len(real)) * lengths.mean() / 4
    for move in range(moves):
        first, second = real[np.random.randint(len(real))], np.random.randint(len(pull))  # noqa: NPY002
        if kinds[first] != kinds[second]:
            continue
        here, there = site_of[first], site_of[second]
        rise = 2 * pull[first, second] * lengths[here, there]
        for other in range(len(pull)):
            farther = lengths[there, site_of[other]] - lengths[here, site_of[other]]
            rise += (pull[first, other] - pull[second, other]) * farther
        if rise < np.random.exponential(hottest * 300 ** (-move / moves)):  # noqa: NPY002
            site_of[first], site_of[second] = there, here
    return site_of
