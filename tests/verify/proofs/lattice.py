"""A lattice's stage changes only the words of its token's expert and lap.

Tiles left of the diagonal are not stored, so a token's walk starts in those of another lap or expert. A reset must
skip them. A learn token writes them back as they were, because the errors there are zero.
"""

import numpy as np
from amaranth import Array, Cat
from verify.proofs.harness import components, stores_of
from verify.proofs.updates import keeps_protocol

from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.synapses import LAG, pause_after_update
from prizma.rtl.recogniser.lattice import LatticeStage
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.layout import PADDING, laps, tiling

_WEIGHT_TIME = 7  # from a chunk's cycle in a token to the write of its tile


def _zero_before(proof, config, link, limit):
    """Whether a probe's errors on this cycle are zero in the features before `limit`, and in lanes past the last."""
    started, zero = proof.history(link.start, LAG + chunks_of(config)), []
    probing, limit = proof.past(link.token.probe, LAG), proof.past(limit, LAG)
    for feature in range(chunks_of(config) * config.lanes):
        chunk, lane = divmod(feature, config.lanes)
        spent = (feature < limit) | (feature >= config.width)
        zero.append(~(started[1 + LAG + chunk] & probing & spent) | (link.errors[lane] == 0))
    return Cat(zero).all()


def _send_tokens(proof, config, stage):
    """Any tokens, with the spacing that the sequencer and the fold give them."""
    sink, token, chunks, (per_expert, offsets) = stage.sink, stage.sink.token, chunks_of(config), tiling(config)
    proof.drive_inputs(stage)
    proof.assume(keeps_protocol(proof, config, sink, token.expert * per_expert + Array(offsets)[token.lap]))
    proof.assume((token.lap < laps(config)) & (token.bid + token.probe + token.learn + token.reset <= 1))
    first = proof.past(sink.start)
    probes, updates = first & token.probe, first & (token.learn | token.reset)
    proof.assume(~proof.history(updates, chunks + pause_after_update(chunks) - 1)[1:].any(), first)
    prepared = proof.since(probes) & ~proof.history(probes, stage.probe_distance - 1).any()
    proof.assume(prepared & (token.lap == register(proof.m, token.lap, enable=probes)), first & token.learn)
    return first


def writes(proof, config):
    """For a config with one physical stage, whose laps are therefore the latents."""
    core, (stage,) = components(config, LatticeStage)
    proof.include(stage, zeros=True)
    first, token = _send_tokens(proof, config, stage), stage.sink.token
    # The stage before makes the same claim, and the first has no errors before its own.
    proof.assume(_zero_before(proof, config, stage.sink, token.lap))
    proof.claim("leaves_zeros", _zero_before(proof, config, stage.source, stage.source.token.lap + 1))

    (store,), late = stores_of(core, "lattice"), proof.past(token, _WEIGHT_TIME)
    active = proof.past(proof.history(first, chunks_of(config) - 1).any(), _WEIGHT_TIME)
    proof.claim("writes_in_updates", active & (late.learn | late.reset), store.write)
    stages, foreign = np.triu_indices(config.width, 1)[0], []
    for (address, _), element in np.ndenumerate(store.layout.places["lattice"]):
        if element != PADDING:
            expert, place = divmod(int(element), len(stages))
            own = (late.expert == expert) & (late.lap == int(stages[place]))
            foreign.append(store.write & (store.write_address == address) & ~own)
    # Lanes up to the diagonal hold nothing. They power up at zero, and the host does not write them.
    for lane, places in enumerate(store.layout.places["lattice"].T):
        empty = np.flatnonzero(places == PADDING).tolist()
        proof.assume(store.read_data.lattice[lane] == 0, proof.past(store.read_address, store.latency).matches(*empty))
        clearing = store.write & store.write_address.matches(*empty)
        proof.claim(f"padding_{lane}", store.write_data.lattice[lane] == 0, clearing)
    same_words = store.write_data == proof.past(store.read_data)
    same_tile = store.write_address == proof.past(store.read_address, store.latency + 1)
    proof.claim("spares_other_weights", late.learn & same_words & same_tile, Cat(foreign).any())
    proof.cover(Cat(foreign).any() & (store.write_data.as_value() != 0))
    proof.cover(store.write & late.learn & ~same_words)
    proof.cover(store.write & late.reset & (late.lap == laps(config) - 1))

    for region in ("power", "precision"):
        (store,) = stores_of(core, region)
        elements = store.layout.places[region].ravel().tolist()
        written = Array(elements)[store.write_address]
        due = proof.past(token.expert * config.width + token.lap, stage._latent_time)
        updating = proof.past(first & (token.learn | token.reset), stage._latent_time)
        proof.claim(f"own_{region}", updating & (written == due), store.write)
        proof.cover(store.write & (written == max(elements)))
