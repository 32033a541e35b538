import itertools
import random

from prizma.synth.floorplan import place_blocks

SITES = {
    "MULT18X18D": [f"X{x}/Y10/MULT18_0" for x in range(0, 24, 2)],
    "DP16KD": [f"X{x}/Y22/EBR0" for x in range(0, 28, 2)],
}


def test_blocks_that_are_joined_through_logic_end_up_side_by_side():
    """Twelve lanes in a chain, each a RAM that feeds a multiplier through LUTs, listed in a shuffled order."""
    cells, nets = [], itertools.count(2)

    def join(first, second, wires):
        for _ in range(wires):
            ends = next(nets), next(nets)
            cells.append({"type": "LUT4", "connections": {"A": [ends[0]], "Z": [ends[1]], "B": ["0"]}})
            first["connections"]["pins"].append(ends[0])
            second["connections"]["pins"].append(ends[1])

    lanes = [[{"type": kind, "connections": {"pins": []}} for kind in SITES] for _ in range(12)]
    for multiplier, ram in lanes:
        join(ram, multiplier, 12)
    for (earlier, _), (later, _) in itertools.pairwise(lanes):
        join(earlier, later, 8)
    cells += itertools.chain(*lanes)
    random.Random(0).shuffle(cells)
    place_blocks({"cells": dict(enumerate(cells))}, SITES)

    columns = [[SITES[block["type"]].index(block["attributes"]["BEL"]) for block in lane] for lane in lanes]
    assert [multiplier for multiplier, _ in columns] in (list(range(12)), list(range(11, -1, -1)))
    assert all(multiplier == ram for multiplier, ram in columns)
