"""A driver refuses a core of another rule only if the rule's version is raised whenever a result changes."""

import hashlib

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, DETECTOR, EVERY_MECHANISM, LATTICE, RADIAL

from prizma.golden_model.backend import GoldenCore
from prizma.spec import address_map
from prizma.spec.frames import RowKind, labelled, with_context
from prizma.spec.rule import RULE_VERSION
from prizma.spec.state import fresh_state

# Add a line for each new version, and never change one: cores in the field were built from it.
DIGESTS = {
    1: "ed2bdcdc7b5b5f16",
    2: "f7c202b9d5d898bf",
    3: "68f5fa5c8b69f1da",
}


def stream(config, count=6000):
    """Domains that come and return, made in integers from draws that are the same in every version of NumPy."""
    random, one = np.random.RandomState(0), 1 << config.input_fraction
    domains = np.array([0, 1, 0, 2, 3, 1, 4, 5, 6, 0]).repeat(count // 10)
    labels = random.randint(config.classes, size=count)
    centres = random.randint(-2 * one, 2 * one, (7, 1, config.features))
    centres = centres + random.randint(-one, one, (7, config.classes, config.features))
    causes = random.randint(-8, 9, (count, 1)) * random.randint(-one // 16, one // 16, (7, config.features))[domains]
    rows = centres[domains, labels] + causes + random.randint(-one // 8, one // 8, (count, config.features))
    rows[::97] = random.randint(-32768, 32768, rows[::97].shape)
    tags = labelled(domains > 2 if config.detects else labels)
    tags["kind"][5::11] = RowKind.UNLABELLED
    if config.trace_decay:
        tags["kind"][count // 2 :: 2] = RowKind.REWARDED
    missing, rewards = random.randint(8, size=count) * (np.arange(count) % 7 == 0), random.randint(-128, 128, count)
    return with_context(config, rows.astype(np.int16), missing, rewards), tags


def test_the_results_are_those_of_this_version():
    digest = hashlib.sha256()
    for config in (BY_CLASS, BY_DOMAIN, EVERY_MECHANISM, RADIAL, LATTICE, DETECTOR):
        state = fresh_state(config)
        state.curved[:1] = 1
        results, clipped = GoldenCore(config, state).process(*stream(config))
        assert len(set(results["expert"])) > 2
        digest.update(repr((results.tolist(), [*map(int, clipped)])).encode())
    if digest.hexdigest()[:16] != DIGESTS.get(RULE_VERSION):
        pytest.fail(f"the rule has changed: raise RULE_VERSION, and add {digest.hexdigest()[:16]!r} to DIGESTS")


def test_the_config_hash_has_the_version(monkeypatch):
    before = address_map.AddressMap(BY_CLASS).config_hash
    monkeypatch.setattr(address_map, "RULE_VERSION", RULE_VERSION + 1)
    assert address_map.AddressMap(BY_CLASS).config_hash != before
