"""How fast the gradients' pooling can take an image, with how many lanes, and when its sums leave."""

from __future__ import annotations

from bisect import bisect
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.input.triangles import TRIANGLE_LATENCY, Stretches
from prizma.rtl.lib.queues import QUEUE_LATENCY
from prizma.spec.front_ends import PLANES, Gradients
from prizma.spec.pooling import design_pooling

DOWN_TIME = TRIANGLE_LATENCY + 2  # from the read of a beat's sums down the image, to their write


class Schedule(NamedTuple):
    """Times are counted from an image's first planes, while the others follow at full pace."""

    pace: int  # the fewest cycles from one pixel to the next
    lanes: int
    backlog: int  # the most beats that wait to go on one plane at a time, or 0 if none ever waits
    first: int  # the time of the first sum
    last: int
    drain: int  # the longest from any planes to a sum that they complete


@cache
def schedule(gradients: Gradients) -> Schedule:
    """The quickest pace at which no image delays the next one's sums, and the fewest lanes that keep it."""
    paces = count(ceil_div(DOWN_TIME + 1, gradients.width))
    return next(filter(None, (_at_pace(gradients, pace) for pace in paces)))


def _at_pace(gradients: Gradients, pace: int) -> Schedule | None:
    design, period = design_pooling(gradients), gradients.words * pace
    across, down = (Stretches.of(axis, design.grid) for axis in (design.across, design.down))
    first, *others = ((end - before) * pace for before, end in pairwise([-1, *across.ends]))
    if not (spare := min([first // (1 + across.trails), *others])):
        return None
    lanes = ceil_div(PLANES, spare)
    sizes = [min(lanes, PLANES - plane) for plane in range(0, PLANES, lanes)]
    starts = [end * pace for end in across.ends] + [across.ends[-1] * pace + len(sizes)] * across.trails
    queued = lanes > 1 or down.trails
    lag = 1 + DOWN_TIME + (QUEUE_LATENCY if queued else -1)

    # Two images back to back: when each beat is ready to go on one plane at a time, and when it has gone.
    arrivals: list[int] = []
    departures: list[int] = []
    firsts, lasts, free, drain = [], [], 0, 0  # `free` is when the next plane can go on
    for origin in (0, period):
        for stretch, line in enumerate(down.ends):
            for start in starts[across.leads :]:
                for beat, size in enumerate(sizes):
                    arrivals.append(origin + line * gradients.width * pace + start + beat + lag)
                    free = max(free, arrivals[-1]) + size
                    departures.append(free)
                    drain = max(drain, free - arrivals[-1])
            if stretch == down.leads:
                beats = design.grid * len(sizes)
                firsts.append(departures[-beats] - sizes[0] - origin)
        if len(down.ends) == down.leads:
            firsts.append(free - origin)
        free += design.grid * PLANES * down.trails
        lasts.append(free - 1 - origin)
    if firsts[0] != firsts[1]:
        return None
    backlog = max(given - bisect(departures, at - QUEUE_LATENCY) for given, at in enumerate(arrivals, 1))
    drain += 2 * len(sizes) + lag + design.grid * PLANES * down.trails + TRIANGLE_LATENCY
    return Schedule(pace, lanes, backlog * queued, firsts[0] + TRIANGLE_LATENCY, lasts[0] + TRIANGLE_LATENCY, drain)
