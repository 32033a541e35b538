import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prizma import Config, ConfigError
from prizma.cli import main
from prizma.spec.front_ends import FilterBank
from prizma.spec.presets import PRESETS


@given(st.sampled_from(list(PRESETS)), st.integers(1, 784), st.integers(2, 30))
def test_presets_fit_any_shape_and_survive_toml(name, features, classes):
    config = Config.preset(name, features=features, classes=classes)
    assert (config.features, config.classes) == (features, classes)
    assert Config.from_toml(config.to_toml()) == config


def test_a_file_can_start_from_a_preset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfpreset = "Paper"\r\nlanes = 2\r\nrounding = "Nearest"\r\n')
    assert Config.load(path) == Config.preset("paper").replace(lanes=2, rounding="nearest")


def test_config_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Config.preset().lanes = 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("latnets = 4", "unknown config key 'latnets': did you mean 'latents'"),
        ("Lanes = 4", "did you mean 'lanes'"),
        ("cls = 4", "unknown config key 'cls'"),
        ("name = 4", "unknown config key 'name'"),
        ('preset = "papr"', "did you mean 'paper'"),
        ("features = 0", "features must be from 1 to 4096, not 0"),
        ("lanes = 2.5", "lanes must be a whole number"),
        ("lanes = true", "lanes must be a whole number"),
        ('classes = "7"', "classes must be a whole number"),
        ("alarm_slack = nan", "alarm_slack must be from 0 to 1"),
        ("load_balancing = 1", "must be true or false"),
        ('rounding = "up"', "choose from stochastic, nearest, floor"),
        ("lanes = 33", r"lanes \(33\) cannot exceed features \(32\)"),
        ("experts = 10", r"must be a multiple of classes \(7\)"),
        ("hidden = 4", "has no head"),
        ("weight_bits = 6", "weight_fraction"),
        ("features = 4096\nexperts = 700", "past the limit"),
        ("# nothing", "no settings"),
        ("lanes 4", "not valid TOML"),
    ],
)
def test_an_impossible_config_names_its_cause(text, message):
    with pytest.raises(ConfigError, match=message):
        Config.from_toml(text)


def test_the_command_prints_a_config_that_loads(capsys):
    assert main(["config", "--preset", "tiny", "--features", "9"]) == 0
    assert Config.from_toml(capsys.readouterr().out) == Config.preset("tiny", features=9)
    assert main(["config", "--json"]) == 0
    assert Config(**json.loads(capsys.readouterr().out)) == Config.preset("sensor")


def test_the_command_names_a_missing_file(capsys):
    assert main(["sim", "--config", "nowhere.toml"]) == 1
    assert capsys.readouterr().err == "prizma: nowhere.toml: No such file or directory\n"


FIRST_RELEASE = {
    "sensor": {"stage_latents": 1, "input_bits": 13, "input_fraction": 8, "weight_bits": 16, "weight_fraction": 14}
    | {"step_bits": 18},
    "paper": {"hidden": 40, "input_bits": 12, "input_fraction": 8, "weight_bits": 16, "weight_fraction": 14}
    | {"step_bits": 18, "head_bits": 16, "lanes": 3, "head_lanes": 10},
    "image": {"stage_latents": 1, "input_bits": 10, "input_fraction": 7, "weight_bits": 16, "weight_fraction": 16}
    | {"step_bits": 18, "lanes": 6},
    "tiny": {"stage_latents": 1, "scaling": "per-feature", "input_bits": 9, "weight_bits": 12},
}
EDITS = {name: st.integers(3, 24) for name in ("input_bits", "input_fraction", "weight_bits", "weight_fraction")}
EDITS |= {"step_bits": st.integers(8, 24), "noise_shift": st.integers(0, 16), "head_lanes": st.integers(1, 40)}
EDITS |= {"encoder": st.just("fixed"), "hidden": st.integers(1, 64)}


@settings(max_examples=1500)
@given(st.sampled_from(list(FIRST_RELEASE)), st.lists(st.sampled_from(list(EDITS)), max_size=3), st.data())
def test_a_file_that_the_first_release_opened_still_opens(name, keys, data):
    edits = {key: data.draw(EDITS[key]) for key in keys}
    then = Config.preset(name).replace(**FIRST_RELEASE[name])
    try:
        then.replace(**{"head_lanes": min(then.head_lanes, edits.get("hidden", 10))} | edits)
    except ConfigError:
        return
    now = Config.preset(name, **edits)
    if "encoder" in edits:  # It is fixed only with a latent for each feature, which 784 pixels are too many for.
        edits["encoder"] = "learned" if name == "image" else "fixed"
    assert {key: getattr(now, key) for key in edits} == edits


def test_some_fields_give_way_to_others():
    sensor = Config.preset("sensor")
    assert (sensor.encoder, sensor.latents, sensor.centres, sensor.experts) == ("fixed", 32, 32, 7)
    assert sensor.replace(latents=8).encoder == "learned"
    assert sensor.replace(features=20, stage_latents=2) == Config.preset("sensor", features=20)
    assert (sensor.replace(update_delay=3).update_delay, sensor.replace(update_delay=3, centres=0).update_delay) == (
        0,
        3,
    )
    assert sensor.replace(granularity="domain", hidden=4).centres == 0
    assert sensor.replace(granularity="domain", hidden=4, trace_decay=0.9).update_delay == 3


@pytest.mark.parametrize(
    ("features", "classes", "encoder"),
    [(128, 256, "fixed"), (256, 5, "fixed"), (256, 10, "learned"), (257, 2, "learned")],
)
def test_sensor_has_a_lattice_where_its_memory_allows(features, classes, encoder):
    config = Config.preset("sensor", features=features, classes=classes)
    assert (config.encoder, config.has_wide_range) == (encoder, encoder == "fixed")


def test_a_file_that_names_its_encoder_gains_no_centres():
    assert Config.from_toml('encoder = "learned"\nlatents = 12\nupdate_delay = 3').centres == 0


def test_configs_with_one_front_end_do_not_differ():
    config, other = (Config.preset(front_end=FilterBank(40, hop, channels=2)) for hop in (10, 20))
    assert (config.differences(config), config.differences(other)) == ([], ["front_end"])
