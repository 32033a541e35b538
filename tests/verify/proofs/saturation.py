"""Saturating arithmetic never wraps: each result is the exact one, or the nearer limit.

Amaranth widens every sum, so the exact values here cannot themselves overflow.
"""

from amaranth import Const, Mux, signed
from verify.proofs.harness import clipped, components, stores_of

from prizma.fixed_point.formats import DITHER_BITS, Format
from prizma.rtl.lib import arithmetic, sums
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.synapses import DITHER_LAG, LAG, Synapses
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.error_neurons import ErrorNeurons
from prizma.rtl.recogniser.lattice import LatticeStage
from prizma.rtl.recogniser.plasticity import Plasticity
from prizma.rtl.recogniser.variance import _POWER_TIME, Variance
from prizma.spec import rule as constants
from prizma.spec.rule import derive
from prizma.spec.state import COUNTER, regions


def saturates(proof, name, result, exact, word, when):
    proof.claim(name, result == clipped(exact, word.lowest, word.highest), when)
    proof.cover((exact > word.highest) & when)
    if word.signed:
        proof.cover((exact < word.lowest) & when)


def between(value, first, second):
    return ((first <= value) & (value <= second)) | ((second <= value) & (value <= first))


def operators(proof):
    """`saturate` and `overflows` to every word length in use, the accumulator before them, and the counters."""
    for bits in range(2, 27):
        for spare in (1, 2, 24):
            value, word = proof.free(signed(bits + spare)), Format(bits)
            saturates(proof, f"saturate_{bits}_{spare}", arithmetic.saturate(value, bits), value, word, 1)
            outside = (value < word.lowest) | (value > word.highest)
            proof.claim(f"overflows_{bits}_{spare}", arithmetic.overflows(value, bits) == outside)

    for count in (2, 3, 4):
        term, first = proof.free(signed(5)), proof.free(1)
        begun, exact = proof.history(first, count), sum(proof.past(term, age + 1) for age in range(count))
        total = sums.accumulate(proof.m, term, first, count, 15)
        proof.claim(f"accumulate_{count}", total == exact + 15, begun[1:] == 1 << count - 1)

    more, clear = proof.free(COUNTER.bits), proof.free(1)
    total = sums.count_events(proof.m, more, clear, COUNTER.bits)
    saturates(proof, "counter", total, proof.past(total) + proof.past(more, 2), COUNTER, ~proof.past(clear))


def inputs(proof, config):
    core, rule = components(config)[0], derive(config)
    scaling, (settings,), word = core.intake, stores_of(core, "offset"), Format(config.input_bits)
    proof.include(scaling)
    proof.drive_inputs(scaling)
    (product,), sink, source, latency = proof.products, scaling.sink, scaling.source, scaling.latency
    rounded = (product + (1 << constants.GAIN_FRACTION - 1)).shift_right(constants.GAIN_FRACTION)
    exact = proof.past(rounded - proof.past(settings.read_data.offset), latency - 3)
    curved = proof.past(settings.read_data.curved, latency - 2) if rule.curves else Const(0)
    taken = proof.past(sink.valid & sink.ready, latency)
    saturates(proof, "input", source.data[0], exact, word, taken & ~curved)
    if rule.curves:
        # The root comes from a table, so this claims its sign, and the limit from an octave past the limit's square.
        far = abs(exact) >= 1 << 2 * word.bits - 1 - rule.root_shift
        proof.claim("root_sign", (source.data[0] < 0) == (exact < 0), taken & curved)
        saturates(proof, "root", source.data[0], exact, word, taken & curved & far)


def weights(proof, config, region):
    core, tiles = components(config, Synapses)
    rule, store, word = derive(config), stores_of(core, region)[0], regions(config)[region].format
    (synapses,) = (each for each in tiles if each._store is store)
    proof.include(synapses)
    proof.drive_inputs(synapses)
    shift = getattr(rule, f"{region}_update_shift", rule.update_shift)
    greatest = 1 << len(synapses.rows[0]) + len(synapses.columns[0]) - 2
    for lane, product in enumerate(proof.products):
        proof.assume(abs(product) <= greatest)
        step = (product.shift_left(DITHER_BITS) + synapses.dither.shift_left(shift)).shift_right(DITHER_BITS + shift)
        exact = proof.past(store.read_data[region][lane] + step)
        written, learned = store.write_data[region][lane], proof.past(synapses.learn, DITHER_LAG + 1)
        saturates(proof, f"weight_{lane}", written, exact, word, store.write & learned)


def latents_and_errors(proof, config):
    """For a config with a learned encoder and a lane for each feature."""
    _, (stage, *_), (encoder, decoder, *_) = components(config, ErrorNeurons, Synapses)
    rule = derive(config)
    proof.include(stage)
    proof.drive_inputs(stage)
    forward = proof.past(proof.past(stage.sink.start) & ~stage.sink.token.learn, encoder.latency + 2)
    latent = proof.past(_rounded(rule, encoder.sums[0]), 2)
    saturates(proof, "latent", decoder.rows[0], latent, Format(rule.latent_bits), forward)
    _errors(proof, rule, stage, decoder)


def lattice_errors(proof, config):
    _, (stage, *_), (synapses, *_) = components(config, LatticeStage, Synapses)
    proof.include(stage)
    proof.drive_inputs(stage)
    _errors(proof, derive(config), stage, synapses)


def _rounded(rule, total):
    return (total + (1 << rule.weight_fraction - 1)).shift_right(rule.weight_fraction)


def _errors(proof, rule, stage, predictor):
    for lane, total in enumerate(predictor.sums):
        exact = proof.past(proof.past(predictor.columns[lane], predictor.latency - LAG) - _rounded(rule, total), 2)
        saturates(proof, f"error_{lane}", stage.source.errors[lane], exact, Format(rule.error_bits), 1)


def powers(proof, config):
    """For a config whose latents need no time multiplexing."""
    core, (plasticity, *_) = components(config, Plasticity)
    store, slot = stores_of(core, "power")[0], plasticity.slot
    proof.include(plasticity)
    proof.drive_inputs(plasticity)
    old, square = store.read_data.power[0], slot.squares[0].shift_right(derive(config).power_shift)
    exact = proof.past(proof.past(old - (old >> plasticity.update.age_shift), 2) + square, 2)
    updating = store.write & ~proof.past(slot.token.reset, 5)
    saturates(proof, "power", store.write_data.power[0], exact, regions(config)["power"].format, updating)


def lattice_powers(proof, config):
    """Of the last stage, whose damping may be any. A probe prepares the power, which then holds for its learn token."""
    core, (*_, variance) = components(config, Variance)
    store, token, update, dampings = stores_of(core, "power")[-1], variance.token, variance.update, []
    find_damping, wait = variance._damping, _POWER_TIME
    variance._damping = lambda *given: dampings.append(find_damping(*given)) or dampings[0]
    proof.include(variance)
    proof.drive(variance.start, token, variance.latent, variance.sink.valid, variance.sink.sums)
    fetches = proof.free(3).all()  # Seldom by chance, so that the solver's random trials reach the claims.
    proof.m.d.comb += update.eq(register(proof.m, proof.free(update.shape()), enable=fetches))
    probed = proof.history(proof.past(variance.start) & token.probe, wait + 1)
    # Probes keep their distance, and the update holds from a probe on.
    quiet = ~probed[:wait].any() & ~proof.history(fetches, wait + 1).any() & ~token.reset
    old, new = proof.past(store.read_data.power[0], wait - store.latency), store.write_data.power[0]
    square = proof.past(proof.products[0][derive(config).power_shift : -1], wait - MULTIPLY_LATENCY)
    exact = old - Mux(update.leaks, old[1:] >> update.age_shift, 0) + (square >> dampings[0])
    saturates(proof, "power", new, exact, regions(config)["power"].format, probed[wait] & quiet)
    proof.claim("power_holds", ~proof.changed(new), quiet & proof.past(quiet))
    proof.cover(store.write & probed[wait] & quiet & update.leaks & (dampings[0] > 0))


def means(proof, config):
    """A mean needs no saturation: it stays between its old value and the row."""
    core, (centring,) = components(config, Centring)
    rule, (store,), sink = derive(config), stores_of(core, "mean"), centring.sink
    proof.include(centring)
    proof.drive_inputs(centring)
    proof.assume(sink.update.age_shift < rule.oldest_age.bit_length())
    row = proof.past(sink.errors[0][: rule.input_bits].as_signed().shift_left(rule.mean_shift), 3)
    old, new = proof.past(store.read_data.mean[0], 3), store.write_data.mean[0]
    proof.claim("mean", between(new, old, row), store.write)
    proof.cover(store.write & (old == regions(config)["mean"].format.lowest) & (new > 0))


def records(proof, config):
    """The phase detector's ages, levels, CUSUMs and balances, given that the contest holds still for it."""
    core, (detector,) = components(config, PhaseDetector)
    experts, groups, contest = detector.experts, detector.groups, detector.contest
    settings = stores_of(core, "alarm_threshold")[0].read_data
    proof.include(detector)
    proof.drive_inputs(detector)
    moves = proof.changed(contest) | proof.changed(settings)
    steady = experts.write & ~moves & ~proof.past(moves) & ~proof.past(moves, 2) & ~proof.past(moves, 3)
    winner, old, new = contest.winner, contest.winner.record, experts.write_data
    goes_on = steady & (new.role >= constants.Role.CHALLENGER) & (new.age != 1)
    grows = goes_on & ~experts.keep.age
    saturates(proof, "age", new.age, old.age + 1, regions(config)["age"].format, grows)
    proof.claim("level", between(new.level, old.level, winner.energy << constants.LEVEL_SHIFT), grows)

    before, after = contest.group_record, groups.write_data
    surprise = clipped(winner.surprise, -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)
    proof.claim("spread", between(new.spread, old.spread, abs(surprise) << constants.LEVEL_SHIFT), grows)
    cusum = before.cusum + surprise - old.spread[constants.LEVEL_SHIFT + 1 :] - settings.alarm_slack
    summing = goes_on & ~winner.young
    proof.claim("cusum", after.cusum == clipped(cusum, 0, settings.alarm_threshold), summing)
    proof.cover(summing & (cusum > regions(config)["cusum"].format.highest))
    limit, won = constants.BALANCE_LIMIT, winner.index == contest.recruit
    balance = before.balance + Mux(won, constants.BALANCE_PER_WIN, -1)
    trial = summing & contest.has_recruit
    proof.claim("balance", after.balance == clipped(balance, -limit, Mux(contest.challenger, limit, 0)), trial)
    proof.cover(trial & (balance > limit))


def head_ages(proof, config):
    core = components(config)[0]
    verdict, (heads,), (settings,) = core.head.verdict, stores_of(core, "head_age"), stores_of(core, "conflict_limit")
    proof.include(verdict)
    proof.drive_inputs(verdict)
    never_reawakens = settings.read_data.conflict_limit == 0
    learns = (
        heads.write & (verdict.decisions.payload.update.head_action == constants.HeadAction.LEARN) & never_reawakens
    )
    older = proof.past(heads.read_data.head_age) + 1
    saturates(proof, "head_age", heads.write_data.head_age, older, regions(config)["head_age"].format, learns)
