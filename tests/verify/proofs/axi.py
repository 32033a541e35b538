# amaranth: UnusedElaboratable=no
"""The exported top obeys AXI's rules on its stream and register ports, whatever its inputs do.

The top is proved around any core that keeps `_core_contract`, and then the core is shown to keep it.
"""

from amaranth import Cat, Mux, Signal
from verify.proofs.harness import components

from prizma.rtl.core import Core
from prizma.rtl.interface.top import Top
from prizma.rtl.lib.counters import count_up_down
from prizma.rtl.lib.queues import rows_in_flight
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.sequencer import Sequencer


def _row_ends(core):
    return core.rows.valid & core.rows.ready & core.row_ends


def _core_contract(proof, core):
    """Each term's name, its condition, and when it applies."""
    results, ends, most = core.results, _row_ends(core), rows_in_flight(core.config)
    taken, stalled = results.valid & results.ready, proof.past(results.valid & ~results.ready)
    owed, long_owed = (
        count_up_down(proof.m, ends, taken, most),
        count_up_down(proof.m, proof.past(ends, 2), taken, most),
    )
    return [
        ("result_holds", results.valid & ~proof.changed(results.payload), stalled),
        ("results_follow_rows", long_owed[0], results.valid),
        ("rows_in_flight_are_limited", ~owed[-1], ends),
        ("idle_owes_nothing", ~owed[0], core.idle),
    ]


def _claim_contract(proof, core):
    proof.drive(core.rows.valid, core.rows.payload, core.results.ready)
    for term in _core_contract(proof, core):
        proof.claim(*term)
    proof.cover(proof.past(core.results.valid & ~core.results.ready & ~core.rows.ready) & core.results.ready)


def core_results(proof, config):
    """The learner may decide anything at any time, so long as it decides a row once, and after its last feature."""
    core, (detector,) = components(config, PhaseDetector)
    proof.include(core, cut=[Sequencer, PhaseDetector])
    undecided = count_up_down(proof.m, proof.past(_row_ends(core), 2), detector.source.valid, rows_in_flight(config))
    proof.assume(undecided[0], detector.source.valid)
    _claim_contract(proof, core)


def whole_core_results(proof, config):
    core = Core(config)
    proof.include(core)
    _claim_contract(proof, core)


def _top(proof, config):
    top = Top(Core(config))
    proof.include(top, cut=[Core])
    proof.drive_inputs(top)
    return top


def _port(top, prefix, *names):
    return [getattr(top, prefix + name) for name in names]


def _sender(proof, top, prefix, *fields):
    """The rules for whoever drives VALID. Returns that, and READY."""
    valid, ready, *payload = _port(top, prefix, "valid", "ready", *fields)
    waited = proof.past(valid & ~ready)
    proof.claim(f"{prefix}valid_holds", valid, waited & top.aresetn)
    proof.claim(f"{prefix}data_holds", ~proof.changed(Cat(payload)), waited & top.aresetn)
    proof.claim(f"{prefix}valid_is_low_in_reset", ~valid, ~top.aresetn | proof.past(~top.aresetn))
    proof.cover(valid & ~ready & ~proof.since(ready))  # It does not wait for READY.
    proof.cover(waited & valid & ready)
    proof.cover(waited & ~top.aresetn)
    return valid, ready


def _only_after(proof, top, name, asked, valid, ready):
    owed = Signal(5)
    proof.m.d.sync += owed.eq(Mux(top.aresetn, owed + asked - (valid & ready), 0))
    proof.claim(name, owed != 0, valid)


def streams(proof, config):
    top = _top(proof, config)
    for _, condition, when in _core_contract(proof, top.core):
        proof.assume(condition, when)
    answers = _sender(proof, top, "m_axis_t", "data", "last")
    taken, in_frame = top.s_axis_tvalid & top.s_axis_tready, Signal()
    proof.m.d.sync += in_frame.eq(Mux(taken, ~top.s_axis_tlast, in_frame) & top.aresetn)
    _only_after(proof, top, "answers_follow_frames", taken & ~in_frame, *answers)
    proof.claim("nothing_is_taken_in_reset", ~top.s_axis_tready, ~top.aresetn)


def registers(proof, config):
    """This assumes nothing of the core."""
    top = _top(proof, config)
    responses = {"r": _sender(proof, top, "s_axi_r", "data", "resp"), "b": _sender(proof, top, "s_axi_b", "resp")}
    for request, response in (("ar", "r"), ("aw", "b"), ("w", "b")):
        asked = Cat(_port(top, f"s_axi_{request}", "valid", "ready")).all()
        _only_after(proof, top, f"{response}_follows_{request}", asked, *responses[response])
