"""The search finds each expert's nearest centre, and an update changes only its expert's, and a rival's strikes."""

import numpy as np
from amaranth import Array, Cat, Const, Mux, Signal, signed
from amaranth.lib.data import ArrayLayout
from verify.proofs.harness import clipped, components, stores_of
from verify.proofs.saturation import between
from verify.proofs.updates import keeps_protocol, owned_addresses

from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.centre_search import CentreSearch, batches_of
from prizma.rtl.recogniser.centres import Centres
from prizma.rtl.recogniser.centring import MOVE_LATENCY
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.layout import PADDING, centre_ways
from prizma.spec.rule import MAX_STRIKES, MAX_WINS, derive
from prizma.spec.state import regions

_QUIET = 9  # cycles on each side of a learn token with no probe and no findings. A core leaves more
_RIVAL_TIME, _NEAREST_TIME = 1, 2  # from a learn token's first cycle to the writes of those tallies


def _with_any_findings(proof, config):
    core, (centres,), (finder,) = components(config, Centres, CentreSearch)
    proof.include(centres, cut=[CentreSearch])
    proof.drive_inputs(centres)
    return core, centres.rows, finder.source


def moves(proof, config):
    """A centre needs no saturation: it lands between the row and a centre that was read."""
    core, rows, _ = _with_any_findings(proof, config)
    stores, wait = stores_of(core, "centre"), MOVE_LATENCY + 1
    row = proof.past(rows.errors[0][: config.input_bits].as_signed(), wait)
    olds = [proof.past(store.read_data.centre[0], wait) for store in stores]
    for way, store in enumerate(stores):
        new = store.write_data.centre[0]
        proof.claim(f"centre_{way}", Cat(between(new, old, row) for old in olds).any(), store.write)
        proof.cover(store.write & Cat(old == regions(config)["centre"].format.lowest for old in olds).all() & (new > 0))


def _findings(proof, config, found):
    """Each expert's latest, and whether they are of one row. `search` proves what this assumes."""
    turn, payload = Signal(range(config.experts)), found.payload
    with proof.m.If(found.valid):
        proof.m.d.sync += turn.eq(wrap_next(turn, config.experts))
    proof.assume(payload.expert == turn, found.valid)
    for each in (payload.nearest, payload.weakest):
        proof.assume(each.place.batch // batches_of(config) == turn, found.valid)
    latest = [register(proof.m, payload, enable=found.valid & (turn == each)) for each in range(config.experts)]
    return latest, proof.since(found.valid) & (turn == 0)


def writes(proof, config):
    """Wins and strikes also stop at their limits."""
    (core, rows, found), size = _with_any_findings(proof, config), derive(config).group_size
    (latest, whole), token, first = _findings(proof, config, found), rows.token, proof.past(rows.start)
    proof.assume(keeps_protocol(proof, config, rows))
    asks = first & ~(token.bid | token.learn | token.reset)
    learned = proof.history(first & (token.learn | token.reset), _QUIET + chunks_of(config))
    expert, disturbed = register(proof.m, token.expert, enable=asks), proof.history(asks | found.valid, _QUIET)
    proof.assume(whole & (token.expert == expert) & ~disturbed.any(), learned[0])
    proof.assume(~disturbed[0] & ~learned[0], learned[1:].any())

    for name, _, store, addresses in owned_addresses(config, core, ["centre"]):
        own = Array(store.write_address.matches(*each) for each in addresses)[expert]
        proof.claim(name, learned.any() & own, store.write)
        proof.cover(store.write & (expert == config.experts - 1))
    for way, (_, _, store, addresses) in enumerate(owned_addresses(config, core, ["wins"])):
        own, new = Array(store.write_address.matches(*each) for each in addresses)[expert], store.write_data
        proof.claim(f"tally_{way}", learned.any() & (own | learned[_RIVAL_TIME]), store.write)
        struck, won = [], []
        for number, nearest in enumerate(each.nearest for each in latest):
            here = (nearest.place.way == way) & (nearest.place.batch == store.write_address)
            kept, rival = new.wins == nearest.wins, expert // size != number // size
            struck.append(here & rival & kept & (new.strikes == clipped(nearest.strikes + 1, 0, MAX_STRIKES)))
            won.append(here & (expert == number) & (kept | (new.wins == clipped(nearest.wins + 1, 0, MAX_WINS))))
        striking, winning = store.write & learned[_RIVAL_TIME], store.write & learned[_NEAREST_TIME]
        proof.claim(f"strikes_{way}", Cat(struck).any(), striking)
        proof.claim(f"wins_{way}", Cat(won).any() & (new.strikes == 0), winning)
        proof.cover(striking & struck[0] & (latest[0].nearest.strikes == MAX_STRIKES))
        proof.cover(winning & won[0] & (latest[0].nearest.wins == MAX_WINS) & (new.wins == MAX_WINS))


def _stored(proof, config, core, region, address, chosen):
    """Let the stores of a region hold any words, which are `chosen` anew for each row. Returns them in its shape."""
    shape, word = regions(config)[region]
    layout = signed(word.bits) if word.signed else word.bits
    words = [
        register(proof.m, proof.free(layout), enable=chosen) for _ in range(regions(config)[region].bits // word.bits)
    ]
    for store in stores_of(core, region):
        places = store.layout.places[region].reshape(store.layout.depth, -1).tolist()
        tiles = Array(Cat(Const(0, word.bits) if at == PADDING else words[at] for at in row) for row in places)
        proof.m.d.comb += store.read_data[region].eq(tiles[proof.past(address, store.latency)])
    return np.fromiter(words, object).reshape(shape)


def _claim_first_least(proof, config, name, found, expert, keys, when):
    ways, batches = centre_ways(config), batches_of(config)
    index = (found.place.batch - expert * batches) * ways + found.place.way
    proof.claim(f"{name}_{expert}_is_its_own", (index >= 0) & (index < len(keys)), when)
    for number, key in enumerate(keys):
        beaten = Mux(index == number, found.key == key, Mux(index < number, found.key <= key, found.key < key))
        proof.claim(f"{name}_{expert}_{number}", beaten, when)
    proof.cover(when & (index == len(keys) - 1))
    proof.cover(when & (index == 0) & (keys[0] == keys[-1]))
    return index


def search(proof, config):
    """Rows follow one another as soon as a search has ended, and all the stored words change between them."""
    core, (finder,) = components(config, CentreSearch)
    m, sink, found, chunks = proof.m, finder.sink, finder.source.payload, chunks_of(config)
    proof.include(finder)
    time, turn = Signal(range(finder.latency + 2)), Signal(range(config.experts))
    m.d.sync += time.eq(wrap_next(time, finder.latency + 2))
    with m.If(finder.source.valid):
        m.d.sync += turn.eq(wrap_next(turn, config.experts))
    row = register(m, proof.free(ArrayLayout(signed(config.input_bits), config.width)), enable=time == 0)
    m.d.comb += [sink.start.eq(time.matches(*range(0, config.experts * chunks, chunks))), sink.token.bid.eq(1)]
    m.d.comb += sink.token.expert.eq((time - 1) // chunks)
    for feature, value in enumerate(row):
        with m.If(time == 1 + LAG + feature // config.lanes):
            m.d.comb += sink.errors[feature % config.lanes].eq(value)
    centres = _stored(proof, config, core, "centre", finder.address, time == 0)
    wins, strikes = (_stored(proof, config, core, name, finder.batch, time == 0) for name in ("wins", "strikes"))

    proof.claim("ends_on_time", (finder.source.valid & (turn == config.experts - 1)) == (time == 1 + finder.latency))
    proof.claim("in_turn", found.expert == turn, finder.source.valid)
    for expert in range(config.experts):
        when, tallies = finder.source.valid & (turn == expert), list(zip(wins[expert], strikes[expert], strict=True))
        gaps = [sum(abs(value - word) for value, word in zip(row, each, strict=True)) for each in centres[expert].T]
        distances = [
            Mux(won == 0, derive(config).no_distance, gap) for won, gap in zip(wins[expert], gaps, strict=True)
        ]
        index = _claim_first_least(proof, config, "nearest", found.nearest, expert, distances, when)
        tally = Array(map(Cat, tallies))[index.as_unsigned()]
        proof.claim(f"nearest_{expert}_tally", Cat(found.nearest.wins, found.nearest.strikes) == tally, when)
        worths = [Mux(struck >= MAX_STRIKES, 0, won + 1) for won, struck in tallies]
        _claim_first_least(proof, config, "weakest", found.weakest, expert, worths, when)
    proof.cover(finder.source.valid & proof.since(time == 1 + finder.latency) & (turn == config.experts - 1))
