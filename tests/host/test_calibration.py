import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BY_DOMAIN, plain_machine

from prizma import Config, PrizmaClassifier
from prizma.errors import DataError
from prizma.golden_model.input.scaling import scale_row
from prizma.host.scaling import KNEE, WORDS_PER_OCTAVE, Scaling
from prizma.spec.state import fresh_state

WIDE = Config(features=3, classes=2, experts=2, latents=1, input_bits=16, input_fraction=6)
ROWS = np.random.default_rng(0).normal(size=(120, 3)) * [1, 50, 0.01] + [0, 300, -4]


@pytest.mark.parametrize("stray", [-9999, 1e30])
def test_stray_readings_hardly_move_the_scale(stray):
    spoiled = ROWS.copy()
    spoiled[[20, 50, 80]] = stray
    assert np.all(Scaling.calibrate(WIDE, spoiled).unit < 1.6 * Scaling.calibrate(WIDE, ROWS).unit)


def test_a_rare_flag_keeps_its_scale():
    rows = np.c_[ROWS[:, :2], np.arange(120) % 40 == 0]
    scaling = Scaling.calibrate(WIDE.replace(scaling="linear"), rows)
    assert scaling.unit[2] == pytest.approx(rows[:, 2].std())


def test_far_values_keep_their_order_over_sixteen_octaves():
    scaling = Scaling(np.zeros(1), np.full(1, 64.0), np.zeros(1, bool), compresses=True)
    octaves = np.arange(16)
    words = scaling.encode(KNEE * 2.0 ** octaves[:, None])[:, 0]
    assert words.tolist() == (KNEE + WORDS_PER_OCTAVE * octaves).tolist()
    assert scaling.encode(np.array([[-1.5 * KNEE], [KNEE - 1], [1e300]]))[:, 0].tolist() == [-16896, KNEE - 1, 32767]


@given(st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=3))
def test_one_row_sets_a_wide_scale_and_reads_zero(row):
    row = np.array([row]).round(9)
    scaling, state = Scaling.calibrate(WIDE, row), fresh_state(WIDE)
    scaling.install(WIDE, state)
    machine = plain_machine(WIDE, state)
    scale_row(machine, scaling.encode(row)[0].astype(int), 0)
    assert not machine.signals.inputs.any()
    assert (scaling.encode(row + scaling.unit) > scaling.encode(row)).all()


def test_a_narrow_range_refuses_to_guess():
    with pytest.raises(DataError, match="from 1 sample"):
        Scaling.calibrate(BY_DOMAIN.replace(features=3), ROWS[:1])


def test_a_calibration_follows_the_range_of_the_config_that_learns():
    labels, fine = ROWS[:, 0] > 0, WIDE.replace(input_fraction=11)
    model = PrizmaClassifier(config=WIDE).calibrate(ROWS).set_params(config=fine).fit(ROWS, labels)
    assert np.array_equal(model.state_.gain, PrizmaClassifier(config=fine).fit(ROWS, labels).state_.gain)
    with pytest.raises(DataError, match="from one sample"):
        PrizmaClassifier(config=WIDE).calibrate(ROWS[:1]).set_params(config=fine).fit(ROWS, labels)
