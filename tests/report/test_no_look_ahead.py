"""What a learner does after the first phase must not depend on the rows that are still to come."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import same_state

from prizma import PrizmaClassifier
from prizma.golden_model import streams
from prizma.golden_model.streams import Rows, joined
from prizma.report import methods
from prizma.report.sections import comparison
from prizma.report.trials import Core, trial

STREAM = streams.structured_permuted(100, domains=3, features=6, classes=3, rows=500)
# Each feature gets its own gain, so that a scaling which saw these rows would move even the nearest neighbours.
FAR = [Rows(rows.features * 10.0 ** np.arange(6) + 50, rows.labels) for rows in STREAM.train[1:]]
OTHER_FUTURE = replace(STREAM, train=[STREAM.train[0], *FAR])


def after_first_phase(make_pair):
    """The accuracies on every test set, for each of the two futures."""
    return [trial(*make_pair(lambda seed, each=each: each), 0)["matrix"][0].tolist() for each in (STREAM, OTHER_FUTURE)]


@pytest.mark.parametrize("preset", ["paper", "sensor", "tiny"])
def test_later_phases_change_none_of_prizmas_first_figures(preset):
    usual, other = after_first_phase(lambda make_stream: (Core(preset).learner(), make_stream))
    assert usual == other


@pytest.mark.parametrize("key", methods.METHODS)
def test_later_phases_change_the_first_figures_of_just_the_peers_called_offline(key):
    usual, other = after_first_phase(lambda make: methods.case(key, {}, partial(methods.scaled, make, False)))
    assert (usual != other) == methods.METHODS[key].name.startswith("Offline")


def test_the_report_learns_what_an_uncalibrated_learner_would():
    ours = Core("sensor").learner()(STREAM, 0)
    plain = PrizmaClassifier(config=ours.config)
    assert same_state(*(each.partial_fit(*STREAM.train[0], classes=range(3)).state_ for each in (ours, plain)))


@pytest.mark.parametrize(
    "order", [streams.interleaved, streams.blurred, lambda stream: comparison._in_one_call(lambda seed: stream, 0)]
)
def test_joining_phases_does_not_lengthen_the_opening(order):
    stream = order(STREAM)
    assert np.array_equal(stream.opening, joined(stream.train).features[: len(STREAM.train[0].labels)])
