"""A learner in a file. `docs/checkpoints.md` gives the format."""

from __future__ import annotations

import hashlib
import json
import math
import numbers
import re
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import PrizmaError
from prizma.host.fingerprint import Fingerprints
from prizma.host.sample_scaling import scaled_columns, scaling_type
from prizma.host.scaling import Scaling
from prizma.migrations import from_fixed_encoder, migrate_header
from prizma.spec.config import MAX_WEIGHTS, Config
from prizma.spec.frames import Saturations, input_columns
from prizma.spec.front_ends import FrontEnd, read_front_end
from prizma.spec.rule import HeadAction, Role
from prizma.spec.state import State, blank_state, fresh_state, regions
from prizma.system import kinds
from prizma.system.outputs import write

FORMAT = 3
MAX_NAME = 4096  # characters in a class name
_FIRST_LINE = re.compile(rb"prizma checkpoint (\d{1,9})\n")
_CLASS_TYPE = re.compile(r"[<>|](b1|[iu][1248]|f[248]|U[1-9][0-9]{0,8})")
_MOST_BYTES = 8 * MAX_WEIGHTS  # twice what the weights of the largest config take
_MOST_HEADER_VALUES = 1 << 17  # several times the largest config's. Parsed, each takes far more than its text
_DIGEST_BYTES = hashlib.sha256().digest_size


class CheckpointError(PrizmaError, ValueError):
    """A checkpoint that cannot be read or written."""


class Parameters(NamedTuple):
    """What the estimator was made with, which decides how `fit` starts again."""

    preset: str = "sensor"
    config: Config | None = None
    random_state: Any = 0
    front_end: FrontEnd | None = None
    false_alarm_rate: float | None = None


@dataclass(frozen=True)
class Reading:
    """How a user's files are read: their options, and then what the first files settled. None leaves a matter open."""

    label: str | None = None
    domain: str | None = None
    recording: str | None = None
    takes: str | None = None  # whether a number at the end of a file's name is no part of its class
    ignore: tuple[str, ...] = ()
    feature: tuple[str, ...] = ()
    header: str | None = None
    decimal: str | None = None
    comments: str | None = None
    gaps: str | None = None
    label_case: str | None = None
    na_label: str | None = None
    first_index: str | None = None  # of LIBSVM's features
    roles: tuple[str, ...] = ()  # of each column of the first table
    names: tuple[str, ...] = ()  # of those columns, if it has a header
    domains: tuple[str, ...] = ()  # that have been learned
    normal: tuple[str, ...] = ()  # the labels that a detector has taken to mean normal

    def over(self, earlier: Reading) -> Reading:
        """With `earlier` for whatever this leaves open."""
        return replace(earlier, **{name: value for name, value in asdict(self).items() if value})


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """All that a learner needs to go on, bit for bit, on any back end."""

    config: Config
    state: State
    scaling: Scaling
    classes: NDArray[Any]  # in the order of the core's class numbers
    feature_names: tuple[str, ...] | None = None
    saturations: Saturations = field(default_factory=Saturations)
    pool_full: bool = False
    calibrated: bool = False  # the scaling came from `calibrate`, so `fit` keeps it
    parameters: Parameters = field(default_factory=Parameters)
    reading: Reading | None = None  # None unless `prizma run` made it

    @classmethod
    def fresh(cls, config: Config, scaling: Scaling, classes: NDArray[Any], seed: int, **rest: Any) -> Checkpoint:
        """Of a learner that has learned nothing yet. The scaling may be from a config with another range."""
        state, scaling = fresh_state(config, seed), scaling.for_range(config)
        scaling.install(config, state)
        return cls(config, state, scaling, classes, **rest)

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints.of(self.scaling, self.state, self.classes)

    def save(self, path: str | PathLike[str]) -> None:
        """Only a checkpoint at `path` is replaced, and only once the new one is complete."""
        try:
            write(path, kinds.CHECKPOINT, self.to_bytes())
        except (OSError, CheckpointError) as error:
            raise CheckpointError(f"{path}: not saved: {getattr(error, 'strerror', None) or error}") from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Checkpoint:
        try:
            with Path(path).open("rb") as file:
                start = file.readline(64)
                version = _format_of(start)
                _require(Path(path).stat().st_size <= _MOST_BYTES, "it is larger than any checkpoint")
                return _decode(start + file.read(), version)
        except (OSError, CheckpointError) as error:
            raise CheckpointError(f"{path}: {getattr(error, 'strerror', None) or error}") from None

    def to_bytes(self) -> bytes:
        _check(self)
        preset, config, seed, front_end, rate = self.parameters
        header = {
            "config": asdict(self.config),
            "regions": _shapes(self.config),
            "scaling": {name: np.asarray(values).tolist() for name, values in asdict(self.scaling).items()},
            "calibrated": self.calibrated,
            "classes": self.classes.tolist(),
            "classes_dtype": self.classes.dtype.str,
            "feature_names": self.feature_names,
            "saturations": {part: int(count) for part, count in self.saturations._asdict().items()},
            "pool_full": self.pool_full,
            "parameters": {
                "preset": preset,
                "config": config and asdict(config),
                "random_state": _plain_seed(seed),
                "front_end": front_end and asdict(front_end),
                "false_alarm_rate": None if rate is None else float(rate),
            },
            "reading": self.reading and asdict(self.reading),
        }
        words = (getattr(self.state, name).astype(_word_type(name)).tobytes() for name in header["regions"])
        line = json.dumps(header).encode()
        _check_header_size(line)
        content = b"".join([b"prizma checkpoint %d\n%b\n" % (FORMAT, line), *words])
        return content + hashlib.sha256(content).digest()


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise CheckpointError(complaint)


def _shapes(config: Config) -> Any:
    return {name: list(region.shape) for name, region in regions(config).items()}


def _word_type(region: str) -> np.dtype[Any]:
    return np.dtype("<i8" if region in ("power", "generator") else "<i4")


def _plain_seed(seed: Any) -> Any:
    if seed is None or isinstance(seed, numbers.Integral):
        return seed if seed is None else int(seed)
    _require(isinstance(seed, np.random.RandomState), f"random_state {seed!r} is not a number, a RandomState or None")
    _, key, *rest = seed.get_state()
    return [key.tolist(), *rest]


def _seed_from(plain: Any) -> Any:
    if plain is None or type(plain) is int:
        return plain
    key, position, has_spare, spare = plain
    _require(0 <= position <= len(key) == 624, "its random_state is not a RandomState's")
    seed = np.random.RandomState()
    seed.set_state(("MT19937", key, position, has_spare, spare))
    return seed


def _format_of(start: bytes) -> int:
    _require(start, "it is empty")
    match = _FIRST_LINE.match(start)
    if match is None:
        raise CheckpointError("it is not a Prizma checkpoint, or its first line is damaged")
    found = int(match[1])
    advice = "upgrade Prizma" if found > FORMAT else "its first line is damaged"
    _require(1 <= found <= FORMAT, f"it is in format {found}, and this Prizma reads formats 1 to {FORMAT}: {advice}")
    return found


def _check_header_size(line: bytes) -> None:
    values = sum(map(line.count, b",[{"))
    _require(values <= _MOST_HEADER_VALUES, "its header has more commas and brackets than any config needs")


def _decode(content: bytes, version: int) -> Checkpoint:
    body, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    _require(hashlib.sha256(body).digest() == digest, "it is truncated or damaged: its checksum does not match")
    try:
        _, line, words = body.split(b"\n", 2)
        _check_header_size(line)
        header = json.loads(line)
        unstored = migrate_header(header, version)
        config, scaling, given = Config(**header["config"]), header["scaling"], header["parameters"]
        names, declared = header["feature_names"], dict(header["regions"])
        _require(names is None or isinstance(names, list), "its feature names are not a list")
        # NumPy would give every flag the width of the longest text among them.
        _require(all(type(flag) is bool for flag in scaling["curved"]), "its curved flags are not true or false")
        state = _state_from(config, declared, words, unstored)
        if unstored:
            config, state = from_fixed_encoder(config, state)
        checkpoint = Checkpoint(
            config,
            state,
            scaling_type(config)(
                np.array(scaling["centre"], float),
                np.array(scaling["unit"], float),
                np.array(scaling["curved"]),
                scaling["compresses"],
                scaling["guessed"],
            ),
            _classes_from(config, header["classes"], header["classes_dtype"]),
            None if names is None else tuple(names),
            Saturations(**header["saturations"]),
            header["pool_full"],
            header["calibrated"],
            Parameters(
                given["preset"],
                given["config"] and Config(**given["config"]),
                _seed_from(given["random_state"]),
                read_front_end(given["front_end"]),
                None if given["false_alarm_rate"] is None else float(given["false_alarm_rate"]),
            ),
            None if header["reading"] is None else _reading_from(dict(header["reading"])),
        )
    except CheckpointError:
        raise
    except KeyError as error:
        raise CheckpointError(f"its header has no {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        raise CheckpointError(f"its header is not valid: {error}") from None
    _check(checkpoint)
    return checkpoint


def _reading_from(plain: dict[str, Any]) -> Reading:
    for name, value in plain.items():
        if getattr(Reading, name, None) == ():
            _require(isinstance(value, list) and all(isinstance(each, str) for each in value), f"its {name} is no list")
            plain[name] = tuple(value)
        else:
            _require(isinstance(value, str | None), f"its {name} is not text")
    reading = Reading(**plain)
    _require(len(reading.names) in (0, len(reading.roles)), "its columns' names do not match their roles")
    _require(reading.first_index in (None, "0", "1"), "its first_index is not 0 or 1")
    return reading


def _state_from(config: Config, declared: Any, words: bytes, unstored: list[str]) -> State:
    """Sizes come from the config, which has limits, and never from what the file declares."""
    shapes = _shapes(config)
    for name in unstored:
        del shapes[name], declared[name]
    for name in shapes | declared:
        found, needed = declared.get(name), shapes.get(name)
        _require(found == needed, f"region {name!r} has shape {found}, but the config needs {needed}")
    size = sum(math.prod(shape) * _word_type(name).itemsize for name, shape in shapes.items())
    _require(len(words) == size, f"it has {len(words):,} bytes of state, but the config needs {size:,}")
    state, offset = blank_state(config), 0
    for name in declared:
        stored = np.frombuffer(words, _word_type(name), math.prod(shapes[name]), offset)
        getattr(state, name)[...] = stored.reshape(shapes[name])
        offset += stored.nbytes
    return state


def _check_class_type(code: str) -> None:
    # NumPy's own parser takes far more, and would let text with no declared width set its own.
    _require(_CLASS_TYPE.fullmatch(code), f"class names must be numbers or text, not of type {code[:20]!r}")
    _require(np.dtype(code).itemsize <= 4 * MAX_NAME, f"class names are limited to {MAX_NAME:,} characters")


def _classes_from(config: Config, names: Any, dtype: str) -> NDArray[Any]:
    _check_class_type(dtype)
    plain = len(names) <= config.classes and all(isinstance(name, str | int | float) for name in names)
    _require(plain, f"it must name from 1 to {config.classes} classes")
    with np.errstate(over="ignore"):  # A number that overflows is refused next.
        classes = np.array(names, dtype)
    _require(classes.tolist() == names, f"its class names are not of their declared type, {dtype}")
    return classes


def _check(checkpoint: Checkpoint) -> None:
    config, scaling, classes = checkpoint.config, checkpoint.scaling, checkpoint.classes
    _check_state(config, checkpoint.state)
    columns = scaled_columns(config)
    _require(
        scaling.centre.shape == scaling.unit.shape == scaling.curved.shape == (columns,),
        f"the scaling is not for {columns} features",
    )
    usable = np.isfinite([scaling.centre, scaling.unit]).all() and (scaling.unit > 0).all()
    usable = usable and (scaling.resolution > 0).all()  # which underflows before the unit does
    _require(usable and scaling.curved.dtype == bool, "the scaling needs finite centres and units above zero")
    _check_class_type(classes.dtype.str)
    _require(
        classes.ndim == 1 and 0 < len(set(classes.tolist())) == len(classes) <= config.classes,
        f"it must name from 1 to {config.classes} classes, each once",
    )
    names, named = checkpoint.feature_names, input_columns(config)
    _require(
        names is None or (len(names) == named and all(isinstance(name, str) for name in names)),
        f"it must name all {named} features in text, or none",
    )
    counts = (isinstance(count, numbers.Integral) and int(count) >= 0 for count in checkpoint.saturations)
    _require(all(counts), "its saturations are not counts")
    flags = checkpoint.pool_full, checkpoint.calibrated, scaling.compresses, scaling.guessed
    _require(all(type(flag) is bool for flag in flags), "its flags are not true or false")
    preset, given, *_ = checkpoint.parameters
    _require(isinstance(preset, str) and isinstance(given, Config | None), "its preset or config parameter is not one")


def _check_state(config: Config, state: State) -> None:
    # The compiled model indexes with these words unchecked, and their formats have room to spare.
    highest_index = {
        **dict.fromkeys(("pending_expert", "head_expert", "last_winner"), config.experts - 1),
        **dict.fromkeys(("head_label", "head_rival"), config.classes - 1),
        "cursor": config.update_delay,
        "role": int(Role.APPROVED if config.detects else Role.FROZEN),
        "head_action": int(HeadAction.REINFORCE if config.trace_decay else HeadAction.RESET),
    }
    for name, (shape, form) in regions(config).items():
        words, highest = getattr(state, name), highest_index.get(name, form.highest)
        _require(words.shape == shape, f"region {name!r} has shape {words.shape}, but the config needs {shape}")
        for word in (int(words.min()), int(words.max())) if words.size else ():
            _require(
                form.lowest <= word <= highest, f"region {name!r} holds {word}, outside {form.lowest} to {highest}"
            )
    # The core updates those two rows of weights back to back, which it can do only if they differ.
    waiting = np.isin(state.head_action, (HeadAction.LEARN, HeadAction.REINFORCE))
    _require((state.head_label != state.head_rival)[waiting].all(), "a waiting update has its label for its rival")
