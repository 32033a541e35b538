"""cocotb benches for a top with a filter bank: what breaks a recording, and what must not. See `bus_benches.py`."""

import itertools

import numpy as np
from bus_benches import CONFIG, Rig, beats, bench, pauses
from bus_benches import every_bit_of_state_is_written_and_read_back as every_bit_of_state_is_written_and_read_back
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge

from prizma.rtl.lib.queues import rows_in_flight
from prizma.spec.filters import START
from prizma.spec.frames import NO_WINDOW, Fault, answer_field, labelled, pack_frames
from prizma.spec.registers import flag_mask

FRAMES = CONFIG.front_end.frames  # in a window


async def one_recording(top):
    """A rig whose frames have long runs of a label. After the first, none says that it starts a recording."""
    rig = await Rig.start(top)
    rig.rows[:, 0], rig.tags = 0, labelled(np.arange(len(rig.rows)) // 10 % CONFIG.classes)
    rig.rows[0, 0] = START  # The core outlasts each bench.
    rig.frames = pack_frames(rig.rows, rig.tags).tolist()
    return rig


async def learn_after_a_break(rig, first, count):
    """Only the model is told of the start."""
    rig.rows[first, 0] = START
    results = await rig.learn(slice(first, first + count))
    assert (results["label"] == NO_WINDOW).tolist() == [frame < FRAMES - 1 for frame in range(count)]


@bench
async def frames_that_end_no_window_are_answered_in_turn_and_raise_no_event(top):
    rig = await Rig.start(top)
    await bridge(rig.driver.take_events)()
    await rig.learn(slice(0, FRAMES - 1))
    assert not await bridge(rig.driver.take_events)()
    first, clipped, silent = FRAMES - 1, rig.clipped.front_end, 0
    for gaps, stalls in itertools.product([0, 0.8], [0, 0.97]):
        rig.source.set_pause_generator(pauses(gaps))
        rig.sink.set_pause_generator(pauses(stalls))
        silent += np.count_nonzero((await rig.learn(slice(first, first + 30)))["label"] == NO_WINDOW)
        first, clipped = first + 30, clipped + rig.clipped.front_end
    await rig.check_state()
    counters = await rig.counters()
    assert (counters["rows"], counters["front_end_saturations"]) == (first, clipped)
    assert silent
    assert clipped


@bench
async def a_bad_frame_teaches_nothing_and_ends_its_recording(top):
    rig = await one_recording(top)
    await rig.learn(slice(0, 10))
    good, first = rig.frames[10], 10
    bad = [(good[:length], Fault.SHORT) for length in (1, 2, len(good) - 1)]
    bad += [([*good, 0], Fault.LONG), (good * 3, Fault.LONG)]
    bad += [([label, *good[1:]], Fault.LABEL) for label in (CONFIG.classes, 0x8000)]
    for frame, fault in bad:
        rig.send([frame])
        assert answer_field(await rig.receive(1), "fault") == fault
        await learn_after_a_break(rig, first, FRAMES + 1)
        first += FRAMES + 1
    await rig.check_state()
    assert (await rig.counters())["bad_frames"] == len(bad)


@bench
async def a_reset_on_any_cycle_keeps_every_whole_frame_and_ends_the_recording(top):
    rig = await one_recording(top)
    await rig.learn(slice(0, 10))
    first = 10
    for cycles in (*range(1, 5), *range(5, 400, 43)):
        rig.sink.pause = cycles % 3 == 0
        rig.send(rig.frames[first : first + 2])
        whole = 0
        for _ in range(cycles):
            await RisingEdge(top.aclk)
            whole += bool(top.s_axis_tvalid.value and top.s_axis_tready.value and top.s_axis_tlast.value)
        top.aresetn.value = 0
        await ClockCycles(top.aclk, 1)
        rig.source.clear()
        rig.sink.clear()
        top.aresetn.value, rig.sink.pause = 1, False
        rig.golden.process(rig.rows[first : first + whole], rig.tags[first : first + whole])
        await learn_after_a_break(rig, first + 2, FRAMES)
        first += 2 + FRAMES
    await rig.check_state()


@bench
async def accesses_wait_for_whole_frames_alone_and_leave_the_recording_whole(top):
    rig = await one_recording(top)
    await rig.learn(slice(0, 10))
    words, first = len(rig.frames[0]), 10
    # With the sink paused, the last of these leaves the core full.
    for sent in (1, 2, words - 2, words, 3 * words - 2, rows_in_flight(CONFIG) * words + 1):
        frames = slice(first, first + sent // words + 1)
        rig.sink.pause = True
        rig.send(rig.frames[frames])
        await beats(top, sent)
        rig.source.pause = True  # One more word may be on its way.
        whole = slice(first, first + sent // words)
        expected, _ = rig.golden.process(rig.rows[whole], rig.tags[whole])
        await rig.check_state()
        assert sent == 1 or await rig.register("status") == 0
        rig.source.pause = rig.sink.pause = False
        answers = await rig.receive(frames.stop - first)
        assert answer_field(answers[:-1], "label").tolist() == expected["label"].tolist()
        rig.check(answers[-1:], slice(whole.stop, frames.stop))
        first = frames.stop
    await rig.check_state()
    assert await rig.register("status") == flag_mask("status", "idle")
    await rig.forget()
    await rig.learn(slice(first, first + 5))
    await rig.check_state()
