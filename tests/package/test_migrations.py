"""Checkpoints whose encoder was fixed, made by version 0.3.0 from rows 0 to 600 of `fixture_stream`."""

import numpy as np
import pytest
from package.test_checkpoint import FIXTURE, fixture_stream

from prizma import PrizmaClassifier

# What 0.3.0 answered to rows that lie between two classes: each one's expert, and the sum of their surprises.
ANSWERS = {
    "lattice": (
        "0440444444444444444044444440444444440444404404444444444444440444444404444444404444044044444444444444"
        "4044444440444444440444404404444444444444440444444413111111111111111111111111111111111113111131111111",
        108261,
    ),
    "fixed": (
        "0440044444444004400000044440440044400404404400444444440044000000444404400444004044044004444444400440"
        "0000044440440044400404404400444444440044000000444413111111114111111111111111111111111113111131111111",
        94494,
    ),
}


def load(name):
    return PrizmaClassifier.load(FIXTURE.with_name(f"format-2-{name}.prizma"))


@pytest.mark.parametrize(("name", "encoder"), [("lattice", "fixed"), ("fixed", "learned")])
def test_it_answers_as_it_did(name, encoder):
    model, rows, (experts, surprise) = load(name), fixture_stream(0, 600)[0], ANSWERS[name]
    results = model.process((rows[:-1] * 3 + rows[1:] * 2)[::3] // 5)
    assert model.config_.encoder == encoder
    assert np.mean(results["expert"] == [*map(int, experts)]) >= 0.99
    assert results["surprise"].sum() == pytest.approx(surprise, rel=0.01)


@pytest.mark.parametrize("name", ANSWERS)
def test_it_goes_on_learning_and_keeps_what_it_knew(name, tmp_path):
    model, (rows, labels) = load(name), fixture_stream(0, 1350)
    strange = model.is_novel(rows[900:]).mean()
    model.partial_fit(rows[600:], labels[600:]).save(tmp_path / "again.prizma")
    model = PrizmaClassifier.load(tmp_path / "again.prizma")
    assert model.is_novel(rows[1200:]).mean() < strange / 4
    assert model.score(rows, labels) > 0.95
