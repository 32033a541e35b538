"""The gate picks the least bid, and ties go to the lowest index: for the answer, and in a labelled row's contest."""

from amaranth import Array, Cat, Mux
from verify.proofs.harness import clipped, components, stores_of

from prizma.rtl.gate import Gate
from prizma.rtl.records import teaches
from prizma.spec import rule as constants
from prizma.spec.frames import MARGIN
from prizma.spec.rule import Role, derive


def measure_rows(proof, config, gate):
    """Give the gate any rows at any time, with a measurement on each cycle, as with a lane for each feature.

    Returns whether a row began 0, 1, 2... cycles ago.
    """
    measurements, ticket, length = gate.measurements, gate.tickets.payload, config.experts
    begun = proof.history(proof.free(1), length + Gate.latency)
    proof.assume(~begun[1:length].any(), begun[0])
    proof.m.d.comb += measurements.soon.eq(begun[:length].any())
    proof.drive(measurements.energy, measurements.log_det, ticket)
    proof.assume(~proof.changed(ticket), begun[2 : length + 1].any())
    return begun


def _bids(proof, rule, gate, experts, groups, absences):
    """An expert's bid and its rank in the contest, on the cycle when its records have been read."""
    record, group, energy = experts.read_data, groups.read_data, proof.past(gate.measurements.energy)
    surprise = energy - record.level.shift_right(constants.LEVEL_SHIFT)
    bid = energy + (abs(surprise) - (surprise < 0)).shift_right(constants.SURPRISE_SHIFT)
    absence = Mux(
        proof.past(experts.read_address) == group.last_winner,
        clipped(absences.read_data.absence - constants.ABSENCE_REFUND, 0, absences.read_data.absence),
        clipped(absences.read_data.absence + 1, 0, constants.MAX_ABSENCE),
    )
    on_trial = group.balance.shift_right(constants.BALANCE_SHIFT)
    handicap = Mux(record.role == Role.CHALLENGER, on_trial, absence.shift_left(constants.ABSENCE_SHIFT))
    young = (record.age < rule.young_rows) & (record.role <= Role.ACTIVE)
    return bid, bid + handicap - young.shift_left(20)


def least_bid(proof, config):
    core, (gate,) = components(config, Gate)
    (experts,), (groups,), (absences,) = (stores_of(core, name) for name in ("role", "cusum", "absence"))
    proof.include(gate)
    closed, job = gate.source.valid, gate.source.payload
    rule, begun = derive(config), measure_rows(proof, config, gate)
    proof.drive(experts.read_data, groups.read_data)
    proof.claim("closes_on_time", closed == begun[-1])
    for expert in range(rule.experts):
        measuring = begun[1 + expert] if expert < rule.experts - 1 else ~begun[1 : rule.experts].any()
        reads_own = (experts.read_address == expert) & (groups.read_address == expert // rule.group_size)
        proof.claim(f"reads_record_{expert}", reads_own, measuring)

    def when_closed(value):
        values = [proof.past(value, Gate.latency - 1)]
        while len(values) < rule.experts:
            values.insert(0, proof.past(values[0]))
        return values

    bids, ranks = map(when_closed, _bids(proof, rule, gate, experts, groups, absences))
    roles, result, row, contest = when_closed(experts.read_data.role), job.result, job.ticket, gate.contest
    _claim_least(proof, "answer", result.expert, [role > Role.CHALLENGER for role in roles], bids, closed)
    proof.claim("answers_with_its_group", result.label == result.expert // rule.group_size, closed)
    if not rule.hidden:
        _claim_margin(proof, rule, gate, [role > Role.CHALLENGER for role in roles], bids)
    entered = [
        (role >= Role.CHALLENGER) & ((row.label == expert // rule.group_size) | (rule.groups == 1))
        for expert, role in enumerate(roles)
    ]
    _claim_least(proof, "contest", contest.winner.index, entered, ranks, closed & teaches(row))
    proof.claim("has_winner", contest.has_winner == Cat(entered).any(), closed & teaches(row))


def _claim_margin(proof, rule, gate, eligible, bids):
    """The margin is the distance from the best bid to the nearest of another class."""
    result, margin = gate.source.payload.result, Mux(Cat(eligible).any(), MARGIN.highest, 0)
    best = Array(bids)[result.expert]
    for expert, bid in enumerate(bids):
        nearer = eligible[expert] & (result.label != expert // rule.group_size) & (bid - best < margin)
        margin = Mux(nearer, bid - best, margin)[: MARGIN.bits]
    due = proof.history(gate.source.valid, Gate.margin_lag)[-1]
    proof.claim("margin", gate.margin == proof.past(margin, Gate.margin_lag), due)


def _claim_least(proof, name, winner, entered, bids, when):
    for own, own_bid in enumerate(bids):
        wins = when & Cat(entered).any() & (winner == own)
        proof.claim(f"{name}_{own}_entered", entered[own], wins)
        proof.cover(wins)
        for rival, rival_bid in enumerate(bids):
            if rival != own:
                beats = own_bid <= rival_bid if own < rival else own_bid < rival_bid
                proof.claim(f"{name}_{own}_beats_{rival}", beats, wins & entered[rival])
    proof.claim(f"{name}_exists", winner < len(bids), when)
    proof.cover(when & (winner == 0) & entered[0] & entered[1] & (bids[0] == bids[1]))
