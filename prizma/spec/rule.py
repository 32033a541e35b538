"""The constants of the learning rule, and the integers that a `Config` implies. Model and RTL both read these."""

from __future__ import annotations

import math
from enum import IntEnum
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

from prizma.fixed_point.formats import Format, Rounding, ceil_div, ceil_log2
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION, POWER_TABLE_FRACTION, TANH_INPUT, TANH_OUTPUT
from prizma.spec.config import LEAST_MEMORY_SHIFT, Config
from prizma.spec.front_ends import FilterBank

# Part of the config hash, so that a driver refuses a core built for another rule. Raise it with any change to a result.
RULE_VERSION = 3

# Input scaling
RAW_BITS = 16
GAIN_FRACTION = 12
REWARD = Format(8, 6)  # the low bits of a row's context word. A bit for each missing module lies above it

# Lift
CENTRE = Format(5, 3)
BUMP_STEPS = 64  # in the table from a distance to a unit's activity
_BUMP_REACH = 3  # widths that the table covers, at least
_BUMP_SPAN = 2.4  # standard deviations: the width of a lone unit on one feature

# Recogniser
MAX_PRECISION = 15  # a latent's square is shifted right by at most this much in the energy
POWER_FRACTION = 12  # at most
POWER_BITS = 32  # at most
STEP_HEADROOM = 1  # steps lie within +-2**STEP_HEADROOM
POWER_PER_ROW = 0.5  # the leak leaves about this share of each row's square in a power

# Lattice. Its precisions are in eighths of an octave, and count from a variance of LEAST_VARIANCE_BITS.
MAX_FINE_PRECISION = 255
LEAST_VARIANCE_BITS = 3  # log2, of a variance in squared input words
CHI2_FRACTION = POWER_TABLE_FRACTION + LEAST_VARIANCE_BITS  # of z^2 / variance
CHI2_FLOOR_BITS = 3  # log2 of what each feature adds to the sum of those, so that a perfect fit has a finite energy
_FLATTENING = 8
PRIOR_ROWS = 16  # how many rows a recruit's first variance is worth
LATTICE_POWER_FRACTION = 10  # at most
_LOG_DET_BITS = 8  # so that its scale fits a 16-bit multiplier
LEAST_OLDEST_AGE = (2 << LEAST_MEMORY_SHIFT) - 1

# Centres
MAX_WINS = 255  # well past the count at which its rate stops falling, so that a much used centre outranks a new one
CENTRE_SHIFT = 5  # a centre follows about 2**CENTRE_SHIFT of its latest rows
# Octaves by which the sphere about a centre must beat the lattice. With fewer, wrongly labelled centres would count.
_SPHERE_PENALTY = 2.5
_DETECTOR_PENALTY = -1  # It has no wrong labels, and goes only half way to the sphere.
MAX_STRIKES = 4
_FLOOR_SHIFT, _SPLIT_SHIFT = 6, 3  # from a standard deviation in each feature to `distance_floor`, `split_distance`
_WINDOW_SPLIT = 3.5  # times `split_distance`, behind a filter bank, whose neighbouring windows would use up the centres
COIN_BIT = 16  # of a draw: the first above the dither

# Gate. Energies, levels and surprises are in octaves (log2), with LOG_FRACTION fraction bits.
OCTAVE = 1 << LOG_FRACTION
LEVEL_SHIFT = 8  # levels and spreads average over at most 2**LEVEL_SHIFT rows, and keep that many more bits
# They forget the past entirely until an expert's age has more bits than this. A detector has no use for an energy but
# to set it beside the level, so there the level must be steadier.
_LEVEL_WARM_UP, _DETECTOR_WARM_UP = 4, 3
SURPRISE_BITS = 8 + LOG_FRACTION
SURPRISE_SHIFT = 2  # a bid is the energy plus the size of the surprise shifted by this
SURPRISE_CLIP = 2 * OCTAVE
NOVELTY_SPREADS = 3
PATIENCE_SHIFT = 2  # evidence against a mastered expert counts this much less, where no probation undoes a false alarm
STRAY_SURPRISE = 16 * OCTAVE
STRAY_AGE = 4  # before this, a level says too little to call a row stray
MAX_ABSENCE = 64
ABSENCE_REFUND = 4
ABSENCE_SHIFT = 1  # so a long absence costs half an octave
BALANCE_SHIFT = 2  # a balance has this many more fraction bits than a bid
BALANCE_LIMIT = OCTAVE << BALANCE_SHIFT
BALANCE_PER_WIN = 7  # and each loss takes 1 off, so a balance holds still at one win in eight
CHALLENGE_MARGIN = BALANCE_LIMIT * 3 // 8
MAX_AGE = (1 << 16) - 1
JITTER_BITS = 6  # of a draw, for the table of the softmax gate's noise

# Novelty
THRESHOLD_BITS = 5 + LOG_FRACTION  # signed, of the part that is learned, which keeps `threshold_shift` more
FIRST_THRESHOLD_SHIFT = 4  # its steps halve after this many doublings of its rows, and again after each further one
_ALARMS_TO_SETTLE = 48  # and they stop halving when about this many false alarms have been due
_CENTRES_SCATTER = 0.5  # what the distance to a centre adds to the scatter of Gaussian rows' energies
NORMAL, WATCHED = 0, 1  # a detector's labels, and its groups: those of known normal regimes, and of unknown ones
LASTING_ROWS = 16  # strange rows in a row, after which a watched stream can recruit
DRIFT_SHIFT = 9  # a drift averages over 2**DRIFT_SHIFT rows, and keeps that many more bits
UNREST_PER_NOVEL, MAX_UNREST = 8, 255

# Head
ERROR_FRACTION = TANH_OUTPUT.fraction + 1
CONFLICT_ERROR = (9 << ERROR_FRACTION) // 10
MARGIN_SHIFT = TANH_OUTPUT.fraction - TANH_INPUT.fraction + 1  # sigmoid(a) = (1 + tanh(a / 2)) / 2
# The rate halves at each of these ages: twice to settle a young head, and three times as it nears MAX_AGE.
ANNEAL_AGES = (1 << 10, 4 << 10, 48 << 10, 56 << 10, 60 << 10)
MAX_ANNEAL = len(ANNEAL_AGES)
OUTPUT_RATE_SHIFT = 4
SLOPE_EDGES = (128, 204, 240)  # |tanh| at which its slope is taken as 1/2, 1/4 and 0
FLAT_SLOPE = len(SLOPE_EDGES)
LEARNED_STEP_BITS = ERROR_FRACTION + MAX_ANNEAL + 3  # learned feedback can make a step four times as large

# Neuromodulator
BASELINE_SHIFT = 6  # the baseline averages over 2**BASELINE_SHIFT rewards, and keeps that many more bits
TRACE_FRACTION = 4
CREDIT = Format(3 + TANH_OUTPUT.fraction, TANH_OUTPUT.fraction)
CREDIT_SHIFT = REWARD.fraction + TRACE_FRACTION - CREDIT.fraction
REINFORCE_SHIFT = 2  # a reward says less than a label, so its steps are smaller

# The `Config` fields that a running core can change, and so are words of state, with the word that stands for 1.
SETTINGS = {
    "alarm_threshold": OCTAVE,
    "alarm_slack": OCTAVE,
    "novelty_margin": OCTAVE,
    "mastery_rows": 1,
    "memory_shift": 1,
    "conflict_limit": 1,
    "head_rate_shift": 1,
    "alarm_rows": 1,
    "drift_limit": OCTAVE,
}


class Role(IntEnum):
    """Where an expert is in its life. Those from CHALLENGER on take part in the gate."""

    UNUSED = 0  # its weights are all zero
    ERASED = 1  # free again
    CHALLENGER = 2  # on trial to split an expert's rows; it answers no unlabelled row
    PROVISIONAL = 3  # recruited when the CUSUM reached its threshold, and dropped if the stream leaves early
    ACTIVE = 4
    CONSOLIDATED = 5  # its recogniser is fixed, while its head still learns
    FROZEN = 6  # by the user: nothing learns
    APPROVED = 7  # by the user: a detector's expert of an unknown regime, which now counts as normal and learns no more


class HeadAction(IntEnum):
    NONE = 0
    LEARN = 1
    RESET = 2
    REINFORCE = 3  # the answer given is pulled towards the rewards that followed it


class Rule(NamedTuple):
    """Integers only, so that compiled kernels can take it whole."""

    inputs: int  # features in a row
    features: int  # values that the experts see: those features, or the lift's units
    classes: int
    experts: int
    groups: int  # sets of experts that compete for a labelled row: one for each class, one in all, or a detector's two
    group_size: int
    latents: int
    stage_latents: int
    stages: int
    lattice: int  # whether the encoder is fixed
    centres: int
    hidden: int
    regimes: int  # whether it is a detector
    mutes: int
    slots: int  # in the rings of pending updates

    input_bits: int
    wide_range: int
    curves: int  # whether the input scaling has its square root
    root_shift: int
    mean_bits: int
    mean_shift: int  # fraction bits that a mean has beyond an input
    error_bits: int
    latent_bits: int
    weight_bits: int
    weight_fraction: int
    energy_floor: int
    log_det_scale: int  # with the shift, from the sum of a lattice's precisions to its log-determinant
    log_det_shift: int
    distance_floor: int
    sphere_offset: int  # from twice the logarithm of a distance to a lattice's greatest energy
    split_distance: int  # a row that is this near a centre starts no other
    no_distance: int  # greater than any distance. It stands for that of an expert with no centre

    oldest_age: int  # beyond which a recogniser's rates fall no further
    power_bits: int
    power_shift: int  # from a latent's square to its power
    peak_exponent: int  # from twice the bit length of the largest error to a bound on the step's divisor
    least_exponent: int
    step_bits: int
    step_scale: int
    update_shift: int
    precision_offset: int
    least_precision: int
    max_precision: int
    first_power: int  # these three are a recruit's
    first_precision: int
    first_level: int
    random_mask: int
    fixed_dither: int

    level_warm_up: int
    threshold_shift: int  # 0 if the threshold is not learned
    first_threshold: int

    young_rows: int
    probation_rows: int
    patience_shift: int
    plasticity_window: int
    load_balancing: int

    head_bits: int
    bias_input: int
    hidden_shift: int
    logit_shift: int
    hidden_update_shift: int
    output_update_shift: int

    has_context: int
    module_mask: int
    lifts: int
    radial: int
    lift_shift: int
    settle_steps: int
    outlier_limit: int
    samples: int
    traces: int
    feedback_learns: int


def bump_width(config: Config) -> float:
    """Of a radial unit, in standard deviations: about the distance between neighbouring centres."""
    dimensions = ceil_div(config.features, config.modules)
    return float(_BUMP_SPAN * math.sqrt(dimensions) * (config.lift_units / config.modules) ** (-1 / dimensions))


def _lift_shift(config: Config) -> int:
    if config.lift == "radial":
        reach = _BUMP_REACH * bump_width(config) * 2**config.input_fraction
        return max(0, math.ceil(math.log2(reach / BUMP_STEPS)))
    return ceil_div(config.features, config.modules).bit_length() // 2


def _learned_constants(config: Config) -> dict[str, int]:
    """The fields of `Rule` in which a learned encoder and a lattice differ."""
    fraction, feature_bits = config.input_fraction, ceil_log2(config.width)
    # A learned latent sums over the features, so it grows as their square root.
    latent_bits = min(config.input_bits + (feature_bits + 1) // 2, fraction + 10)
    power_shift = max(0, 2 * fraction - POWER_FRACTION)
    precision_offset = math.log2(POWER_PER_ROW / config.width) - power_shift - 0.5
    return {
        "mean_bits": max(config.weight_bits, config.input_bits),
        "latent_bits": latent_bits,
        "energy_floor": config.width << (2 * fraction - config.noise_shift),
        "power_shift": power_shift,
        "precision_offset": round(precision_offset * 2**COARSE_LOG_FRACTION),
        "max_precision": MAX_PRECISION,
        **dict.fromkeys(("least_precision", "first_power", "first_precision"), 0),
    }


def _lattice_constants(config: Config) -> dict[str, int]:
    fraction, latent_bits, eighths = config.input_fraction, config.input_bits + 1, 1 << COARSE_LOG_FRACTION
    power_shift = max(0, 2 * fraction - LATTICE_POWER_FRACTION)
    least_precision = max(0, 2 * fraction - config.noise_shift - LEAST_VARIANCE_BITS) * eighths
    # More features need more rows to pin their covariance down, so they start from a broader sphere.
    first_variance = (1 / 64 + (config.width / 128) ** 2) * 4**fraction
    # With two or three features the energy dips steeply at the mean, which would outvote the centres there.
    flattening = (_FLATTENING << CHI2_FRACTION) // config.width**2 if config.centres else 0
    return {
        "mean_bits": max(config.weight_bits, config.input_bits + 2),
        "latent_bits": latent_bits,
        "energy_floor": (config.width << CHI2_FLOOR_BITS) + flattening,
        "power_shift": power_shift,
        "precision_offset": (power_shift - LEAST_VARIANCE_BITS) * eighths,
        "max_precision": MAX_FINE_PRECISION,
        "least_precision": least_precision,
        "first_power": int(first_variance * PRIOR_ROWS) >> power_shift,
        "first_precision": max(least_precision, int((math.log2(first_variance) - LEAST_VARIANCE_BITS) * eighths)),
    }


def _sphere_offset(config: Config) -> int:
    """A sphere's mean absolute error is sqrt(2 / pi) of its standard deviation."""
    penalty = _DETECTOR_PENALTY if config.detects else _SPHERE_PENALTY
    return round((POWER_TABLE_FRACTION + math.log2(math.pi / 2 / config.width) + penalty) * OCTAVE)


def _threshold_constants(config: Config) -> dict[str, int]:
    """It starts where it would lie for Gaussian rows, by Wilson and Hilferty's cube. Real rows then raise it."""
    if not config.false_alarm_rate:
        return {"threshold_shift": 0, "first_threshold": 0}
    variance = 2 / 9 / config.width
    octaves = 3 * math.log2(1 - variance - NormalDist().inv_cdf(config.false_alarm_rate) * math.sqrt(variance))
    octaves *= 1 + _CENTRES_SCATTER * bool(config.centres)
    return {
        "threshold_shift": int(math.log2(_ALARMS_TO_SETTLE / config.false_alarm_rate)),
        "first_threshold": round((octaves - Config.default("novelty_margin")) * OCTAVE),
    }


def _first_level(config: Config, first_precision: int) -> int:
    """A guess at a recruit's energy, so that a class can be recalled from one row. A head needs many anyway."""
    unit = config.width * 2.0**config.input_fraction
    if config.encoder == "fixed":
        octaves = math.log2(config.width) + CHI2_FRACTION + first_precision / 2**COARSE_LOG_FRACTION
    else:
        octaves = math.log2(unit) + config.input_fraction - 1
    return 0 if config.hidden else round((octaves + math.log2(unit / 2) * bool(config.centres)) * OCTAVE)


@cache
def derive(config: Config) -> Rule:
    fraction, feature_bits = config.input_fraction, ceil_log2(config.width)
    groups = 1 if config.granularity == "domain" else config.classes
    lattice, windowed = config.encoder == "fixed", isinstance(config.front_end, FilterBank)
    recogniser = _lattice_constants(config) if lattice else _learned_constants(config)
    step_fraction = config.step_bits - 1 - STEP_HEADROOM
    hidden_fraction, output_fraction = config.head_bits - 2, config.head_bits - 4
    head_step_fraction = ERROR_FRACTION + MAX_ANNEAL
    return Rule(
        **recogniser,
        **_threshold_constants(config),
        inputs=config.features,
        features=config.width,
        classes=config.classes,
        experts=config.experts,
        groups=groups,
        group_size=config.experts // groups,
        latents=config.latents,
        stage_latents=config.stage_latents,
        stages=ceil_div(config.latents, config.stage_latents),
        lattice=int(lattice),
        centres=config.centres,
        hidden=config.hidden,
        regimes=int(config.detects),
        mutes=int(lattice and not config.detects),  # To a detector, a still feature that moves is news.
        level_warm_up=_DETECTOR_WARM_UP if config.detects else _LEVEL_WARM_UP,
        slots=config.update_delay + 1,
        input_bits=config.input_bits,
        wide_range=int(config.has_wide_range),
        curves=int(config.scaling != "linear"),
        root_shift=fraction + 1,
        mean_shift=recogniser["mean_bits"] - config.input_bits,
        error_bits=config.input_bits + 1,
        weight_bits=config.weight_bits,
        weight_fraction=config.weight_fraction,
        log_det_scale=round(2 ** (LOG_FRACTION - COARSE_LOG_FRACTION + _LOG_DET_BITS + feature_bits) / config.width),
        log_det_shift=_LOG_DET_BITS + feature_bits,
        distance_floor=max(1, config.width << fraction >> _FLOOR_SHIFT),
        sphere_offset=_sphere_offset(config),
        split_distance=int((config.width << fraction >> _SPLIT_SHIFT) * (_WINDOW_SPLIT if windowed else 1)),
        no_distance=(1 << config.input_bits + feature_bits + 1) - 1,
        oldest_age=(2 << config.memory_shift) - 1,
        peak_exponent=feature_bits - 5 + (ceil_log2(config.stage_latents) + 1) // 2,
        least_exponent=2 * (fraction - STEP_HEADROOM),
        power_bits=min(POWER_BITS, 2 * recogniser["latent_bits"] - recogniser["power_shift"] + config.memory_shift),
        step_bits=config.step_bits,
        step_scale=step_fraction + fraction,
        update_shift=step_fraction + fraction - config.weight_fraction,
        first_level=_first_level(config, recogniser["first_precision"]),
        random_mask=Rounding(config.rounding).random_mask,
        fixed_dither=Rounding(config.rounding).fixed_dither,
        young_rows=config.young_rows,
        probation_rows=config.probation_rows,
        patience_shift=PATIENCE_SHIFT if config.experts > groups and not config.probation_rows else 0,
        plasticity_window=int(config.plasticity_window),
        load_balancing=int(config.load_balancing),
        head_bits=config.head_bits,
        bias_input=1 << fraction,
        hidden_shift=fraction + hidden_fraction - TANH_INPUT.fraction,
        logit_shift=output_fraction,
        hidden_update_shift=head_step_fraction + feature_bits + 1 + fraction - hidden_fraction,
        output_update_shift=head_step_fraction + OUTPUT_RATE_SHIFT + TANH_OUTPUT.fraction - output_fraction,
        has_context=int(config.has_context),
        module_mask=(1 << config.modules) - 1 if config.modules > 1 else 0,
        lifts=int(config.lift != "none"),
        radial=int(config.lift == "radial"),
        lift_shift=_lift_shift(config),
        settle_steps=config.settle_steps,
        outlier_limit=round(config.outlier_limit * 2**fraction),
        samples=int(config.samples),
        traces=int(config.trace_decay > 0),
        feedback_learns=int(config.feedback == "learned"),
    )
