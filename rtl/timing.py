"""How long the core takes over labelled frames that arrive as fast as it will take them.

Each event of a row happens as soon as the events that it waits for allow. The components give the delays.
A filter bank's frames are those of one recording.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from prizma.rtl.core import SILENT_LATENCY, Core
from prizma.rtl.head.classifier import ACTIVITY_SLOTS, Head
from prizma.rtl.head.layers import HeadLayer
from prizma.rtl.lib.queues import QUEUE_LATENCY, rows_in_flight
from prizma.rtl.order import InTurn
from prizma.rtl.sequencer import ROW_SLOTS, Sequencer
from prizma.spec.frames import learner_words

_NEVER = -(1 << 60)
_SETTLED_ROWS = 840  # The timing repeats every few rows. This is a multiple of 1 to 8, so it spans whole periods.

Events = defaultdict[str, defaultdict[int, int]]  # the cycle of each kind of event, for each row


class Timing(NamedTuple):
    cycles_per_row: float
    latency: int  # from a lone row's last word to its result
    loaded_latency: int  # the same, for a row that has queued behind others


def timing(core: Core) -> Timing:
    silent = core.front_end.silent_frames if core.front_end else 0
    at, rows = _events(core, silent + 2 * _SETTLED_ROWS), range(silent, silent + 2 * _SETTLED_ROWS)
    latencies = [at["taken"][row] - at["ended"][row] for row in rows]
    per_row = (at["taken"][rows[-1]] - at["taken"][rows[_SETTLED_ROWS - 1]]) / _SETTLED_ROWS
    return Timing(round(per_row, 2), latencies[0], max(latencies))


def answer_times(core: Core, rows: int) -> list[int]:
    """The cycle on which each row's result is taken, counted from the first frame's label."""
    taken = _events(core, rows)["taken"]
    return [taken[row] for row in range(rows)]


def _events(core: Core, frames: int) -> Events:
    """Events at the core's ports count frames. The learner's count only those that give it a row."""
    config, sequencer, front_end, words = core.config, core.sequencer, core.front_end, learner_words(core.config)
    at: Events = defaultdict(lambda: defaultdict(lambda: _NEVER))
    for frame in range(frames):
        row = frame - (front_end.silent_frames if front_end else 0)
        offered = max(1, at["ended"][frame - 1] + 2, at["taken"][frame - rows_in_flight(config)] + 1)
        room = max(
            at["entered"][row - 1] + 1 + core.intake.rest, at["issued"][row - ROW_SLOTS] + sequencer.release_time + 1
        )
        if front_end:
            passage = front_end.passage(max(offered, at["free"][frame - 1]), room, whole=row >= 0)
            at["ended"][frame], at["free"][frame], entered = passage.last_word, passage.free, passage.last_feature
        else:
            at["ended"][frame] = entered = max(offered, room) + words - 1
        if row < 0:
            at["taken"][frame] = at["ended"][frame] + SILENT_LATENCY
            continue
        at["entered"][row] = entered
        waiting = entered + core.intake.latency + QUEUE_LATENCY
        answered = _through_recogniser(at, sequencer, row, waiting, core.routing_latency, config.update_delay)
        if core.head:
            answered = _through_head(at, core.head, row, config.update_delay)
        at["taken"][frame] = answered + QUEUE_LATENCY
    return at


def _through_recogniser(at: Events, sequencer: Sequencer, row: int, waiting: int, latency: int, delay: int) -> int:
    """When a row is routed, if it could begin from `waiting` on."""
    order, paused = sequencer.order, at["paused"][row - 1]

    def known() -> int:
        return at["routed"][row - delay] + sequencer.fetch_latency + 1

    if isinstance(order, InTurn):
        issued = paused if waiting <= paused else max(waiting, paused + order.drain)
    else:
        issued = max(waiting, paused, known())
    at["issued"][row], at["routed"][row] = issued, issued + sequencer.last_bid_time + latency
    # The last term counts only for an update that follows the bids. One that overlaps them was known before.
    at["paused"][row] = max(issued + order.bidding + order.drain, known()) + order.updating
    return at["routed"][row]


def _through_head(at: Events, head: Head, row: int, update_delay: int) -> int:
    def forward(name: str, layer: HeadLayer, ready: int) -> int:
        """When the layer's forward pass ends."""
        at[f"{name} begins"][row] = begins = max(ready, at[f"{name} free"][row - 1])
        return begins + layer.forward_cycles

    def update(name: str, layer: HeadLayer, held: int = 0) -> None:
        """The layer takes no other row until `held` cycles after its `prepare`."""
        begins = at[f"{name} begins"][row]
        prepared = max(begins + layer.fetch_time, at["decided"][row - update_delay] + layer.fetch_latency + 1)
        starts = max(begins + layer.forward_cycles, prepared + layer.lead)
        at[f"{name} free"][row] = max(starts + layer.update_cycles, prepared + held)

    ready = max(at["routed"][row] + head.teacher.latency + QUEUE_LATENCY, at["read"][row - ACTIVITY_SLOTS] + 2)
    activated = forward("hidden", head.hidden, ready) + head.activation_latency
    at["read"][row] = forward("output", head.output, activated + QUEUE_LATENCY)
    last_logit = at["read"][row] + head.output.latency
    at["decided"][row] = last_logit + head.verdict.latency
    update("hidden", head.hidden, head.feedback.cycles)
    update("output", head.output)
    return last_logit + head.verdict.answer_latency
