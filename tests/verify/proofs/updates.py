# amaranth: UnusedElaboratable=no
"""An update writes only the winner's weights, and a frozen expert's never change.

`decisions`, `tokens` and `writes` follow an update from the gate to the memories. `whole_core` joins them, with a head.
"""

import numpy as np
from amaranth import Array, Cat, Const, Signal
from amaranth.lib import wiring
from verify.proofs.gate import measure_rows
from verify.proofs.harness import components, stores_of

from prizma.rtl.core import Core
from prizma.rtl.gate import Gate
from prizma.rtl.lib.counters import count_up_down, wrap_next
from prizma.rtl.lib.pipeline import register
from prizma.rtl.order import InTurn
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import teaches
from prizma.spec.rule import HeadAction, Role
from prizma.spec.state import EXPERT_REGIONS, fresh_state, regions

_RECOGNISER, _RECORD = ("mean", "encoder", "decoder", "power", "precision"), ("role", "age", "level", "spread")
_LAST_WRITE = 4  # cycles after a token has left a link
_STEERING = "role", "cursor", "pending_expert", "pending_age", "head_action", "head_expert", "head_label", "head_rival"


def _with_frozen(config, expert):
    """As `freeze` leaves it, with no update waiting."""
    state = fresh_state(config)
    state.role[expert] = Role.FROZEN
    return state


def owned_addresses(config, core, names):
    """Each store of these regions: its name, its region, itself, and each expert's addresses by the host's map."""
    for region in names:
        size = np.prod(regions(config)[region].shape[1:], dtype=int)
        for number, store in enumerate(stores_of(core, region)):
            owners = store.layout.places[region].reshape(store.layout.depth, -1).max(axis=1) // size
            addresses = [np.flatnonzero(owners == expert).tolist() for expert in range(config.experts)]
            yield f"{region}_{number}", region, store, addresses


def _never_written(proof, config, core, names, expert):
    for name, region, store, addresses in owned_addresses(config, core, names):
        writing, own = store.write & ~store.keep[region], store.write_address.matches(*addresses[expert])
        harmless = store.write_data.role == Role.FROZEN if region == "role" else Const(0)
        proof.claim(f"frozen_{name}", harmless, writing & own)
        proof.cover(writing & ~own)


def _only_written_in_turn(proof, config, core, names, queued, expert):
    """Each memory's writes come in bursts, one for each update in turn, and only to that expert's words."""
    m, most = proof.m, config.update_delay + 2
    for name, _, store, addresses in owned_addresses(config, core, names):
        waiting, count = [Signal.like(expert) for _ in range(most)], Signal(range(most + 1))
        word = Signal(range(len(addresses[0])))
        ends = store.write & (word == len(addresses[0]) - 1)
        m.d.sync += count.eq(count + queued - ends)
        with m.If(store.write):
            m.d.sync += word.eq(word + 1)
        with m.If(ends):
            m.d.sync += [word.eq(0), Cat(waiting).eq(Cat(waiting[1:]))]
        with m.If(queued):
            m.d.sync += Array(waiting)[(count - ends).as_unsigned()].eq(expert)
        due = Array(store.write_address.matches(*own) for own in addresses)[waiting[0]]
        proof.claim(name, (count != 0) & due, store.write)
        proof.claim(f"{name}_is_not_skipped", count < most, queued)
        proof.cover(ends & (waiting[0] == config.experts - 1))


def decisions(proof, config, frozen):
    """The gate and the phase detector queue updates only for the winner or a recruit, never for a frozen expert."""
    core, (gate,), (detector,) = components(config, Gate, PhaseDetector, state=_with_frozen(config, frozen))
    proof.include(gate)
    proof.include(detector, exact=["role"])
    wiring.connect(proof.m, gate.source, detector.sink)
    proof.m.d.comb += detector.contest.eq(gate.contest)
    begun, ticket = measure_rows(proof, config, gate), gate.tickets.payload
    proof.assume(ticket.label < config.classes)
    pause = core.sequencer.cycles_per_learned_row - chunks_of(config)
    proof.assume(~proof.history(begun[1] & teaches(ticket), pause - 2).any(), begun[0])

    decision, job, decided = detector.decisions.payload.update, detector.source.payload, detector.decisions.valid
    winner = register(proof.m, gate.contest.winner.index, enable=gate.source.valid)
    learns = decided & ((decision.pending_age != 0) | (job.head_action != HeadAction.NONE))
    proof.claim("goes_to_the_winner_or_a_recruit", (decision.pending_expert == winner) | detector.recruited, learns)
    proof.claim("never_goes_to_the_frozen", decision.pending_expert != frozen, learns)
    if config.hidden:
        proof.claim("its_head_answers", job.result.expert == decision.pending_expert, learns)
    _never_written(proof, config, core, _RECORD, frozen)
    proof.cover(decided & (decision.pending_expert == frozen))
    proof.cover(learns & ~detector.recruited)


def tokens(proof, config):
    """A row's update tokens are those decided `update_delay` labelled rows before, whenever that decision comes."""
    sequencer, m, slots = Core(config).sequencer, proof.m, config.update_delay + 1
    proof.include(sequencer, exact=_STEERING)
    arrives, ticket = sequencer.decisions.valid, sequencer.tickets.payload
    decision, slot = sequencer.decisions.payload.update, Signal.like(ticket.slot)
    proof.drive(sequencer.rows.valid, sequencer.rows.last, sequencer.header, sequencer.hold, arrives, decision)
    begins = sequencer.tickets.valid & teaches(ticket)
    undecided = count_up_down(m, begins, arrives, slots)
    proof.assume(undecided[0] & (decision.pending_expert < config.experts), arrives)
    decided = Array(Signal.like(decision) for _ in range(slots))
    m.d.comb += sequencer.decisions.payload.slot.eq(slot)
    with m.If(arrives):
        m.d.sync += [decided[slot].eq(decision), slot.eq(wrap_next(slot, slots))]
    # An update that follows its row's bids may be decided after that row has begun.
    due = decided[register(m, wrap_next(ticket.slot, slots), enable=begins)]
    if not isinstance(sequencer.order, InTurn):
        due = register(m, decided[wrap_next(ticket.slot, slots)], decision.shape(), enable=begins)

    token = sequencer.source.token
    proof.claim("learns_what_is_due", due.pending_age > 1, token.probe | token.learn)
    proof.claim("resets_what_is_due", due.pending_age == 1, token.reset)
    proof.claim("names_that_expert", token.expert == due.pending_expert, token.probe | token.learn | token.reset)
    proof.claim("keeps_the_protocol", keeps_protocol(proof, config, sequencer.source))
    for kind in (token.learn, token.reset):
        proof.cover(kind & (token.expert == config.experts - 1))


def keeps_protocol(proof, config, link, base=None):
    """Tokens do not overlap, and each holds still and is of one expert. Returns whether that is so on this cycle.

    `base` is the tile at which the token must start, if that is not the one that the sequencer gives it.
    """
    chunks, token = chunks_of(config), link.token
    started = proof.history(link.start, chunks)
    holds = ~proof.changed(token) | ~started[2:].any()
    named = (token.expert < config.experts) & (token.base == (token.expert * chunks if base is None else base))
    return ~(started[0] & started[1:chunks].any()) & holds & (named | ~started[1:].any())


def writes(proof, config, kind):
    """A link of the chain writes an expert's words only in the wake of its update tokens, and passes tokens on."""
    core, (link, *_) = components(config, kind)
    proof.include(link)
    proof.drive_inputs(link)
    proof.assume(keeps_protocol(proof, config, link.sink))
    token, started = link.sink.token, proof.past(link.sink.start)
    wake = link.latency + chunks_of(config) + _LAST_WRITE
    names = ["mean"] if kind is Centring else _RECOGNISER[1:]
    for name, region, store, addresses in owned_addresses(config, core, names):
        cause = token.reset | (token.probe if region == "power" else token.learn)
        recent = [proof.history(started & cause & (token.expert == each), wake).any() for each in range(config.experts)]
        allowed = Cat(due & store.write_address.matches(*own) for due, own in zip(recent, addresses, strict=True))
        proof.claim(name, allowed.any(), store.write)
        proof.cover(store.write & allowed[-1])
    proof.claim("passes_starts_on", link.source.start == proof.past(link.sink.start, link.latency))
    passing = proof.history(link.source.start, chunks_of(config))[1:].any()
    proof.claim("passes_tokens_on", link.source.token == proof.past(token, link.latency), passing)


def whole_core(proof, config, frozen):
    """Any labelled rows of two classes, as fast as the core takes them, and no host."""
    core, (detector,) = components(config, PhaseDetector, state=_with_frozen(config, frozen))
    proof.include(core, exact=_STEERING)
    proof.drive(core.rows.payload.value, core.rows.payload.label[0])
    proof.m.d.comb += [core.rows.valid.eq(1), core.results.ready.eq(1)]
    _never_written(proof, config, core, sorted(set(EXPERT_REGIONS) - {"absence"}), frozen)
    decided, update = detector.decisions.valid, detector.decisions.payload.update
    _only_written_in_turn(proof, config, core, _RECOGNISER, decided & (update.pending_age != 0), update.pending_expert)
    decided, update = core.head.verdict.decisions.valid, core.head.verdict.decisions.payload.update
    queued = decided & (update.head_action != HeadAction.NONE)
    _only_written_in_turn(proof, config, core, ["hidden", "output"], queued, update.head_expert)
