"""What a user chooses. One `Config` gives both the golden model and the core."""

from __future__ import annotations

import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from prizma.errors import ConfigError, either, unknown
from prizma.fixed_point.formats import Rounding
from prizma.spec.fields import check_fields, checked, choice, number
from prizma.spec.front_ends import MAX_FEATURES, FrontEnd, parse_front_end
from prizma.spec.presets import MAX_LATTICE, MOST_UPDATE_BITS, preset_values
from prizma.system.kinds import Kind
from prizma.system.outputs import write

MAX_WEIGHTS = 1 << 24
LEAST_MEMORY_SHIFT = 4
# The fields of the mechanisms that cost nothing at their defaults.
MECHANISMS = (
    *("lift", "lift_units", "modules", "settle_steps", "outlier_limit"),
    *("langevin_noise", "langevin_schedule", "gate_temperature", "trace_decay", "feedback"),
)
HARDWARE = "lanes", "head_lanes", "physical_stages"  # These trade area for cycles, and change no result.
MAX_MODULES = 8
MAX_STREAK = 255  # strange rows in a row that a detector counts
_LEAST_RATE = 1e-4
_TRACE_DELAY = 3
_MOST_LEARNED_LATENTS = 64
_MOST_RADIAL_FEATURES = 8  # in a module: bumps cannot cover a space of more dimensions
_LEAST_OUTLIER = 0.5  # a tighter limit makes every row look like every expert's own
_FEATURES = "features ({features})"


@dataclass(frozen=True, kw_only=True)
class Config:
    """Sizes, word lengths and policy. `docs/config.md` describes each field."""

    features: int = number(1, MAX_FEATURES)
    classes: int = number(2, 256)
    experts: int = number(1, 1024)
    latents: int = number(1, MAX_LATTICE)
    stage_latents: int = number(1, 64, 1)
    encoder: str = choice("learned", "fixed")
    centres: int = number(0, 256, 0)
    hidden: int = number(0, 256, 0)
    granularity: str = choice("class", "domain", "regime")
    scaling: str = choice("per-feature", "linear", "image")
    front_end: FrontEnd | None = field(default=None, metadata={"parser": parse_front_end})

    input_bits: int = number(6, 16, 13)
    input_fraction: int = number(3, 11, 8)
    weight_bits: int = number(6, 24, 16)
    weight_fraction: int = number(4, 22, 14)
    step_bits: int = number(8, 24, 18)
    head_bits: int = number(8, 20, 16)
    rounding: str = choice(Rounding.STOCHASTIC.value, Rounding.NEAREST.value, Rounding.FLOOR.value)

    update_delay: int = number(0, 8, 0)
    noise_shift: int = number(0, 16, 10)
    memory_shift: int = number(LEAST_MEMORY_SHIFT, 12, 12)
    young_rows: int = number(16, 4096, 32)
    probation_rows: int = number(0, 16384, 0)
    mastery_rows: int = number(0, 65535, 8192)
    alarm_threshold: float = number(1, 64, 8.0)
    alarm_slack: float = number(0, 1, 0.125)
    plasticity_window: bool = False
    load_balancing: bool = False
    conflict_limit: int = number(0, 4095, 64)
    head_rate_shift: int = number(0, 3, 0)
    novelty_margin: float = number(0, 3, 0.25)
    false_alarm_rate: float = number(0, 0.25, 0.0)
    alarm_rows: int = number(1, MAX_STREAK, 4)
    drift_limit: float = number(0, 7, 2.0)

    lift: str = choice("none", "random", "radial")
    lift_units: int = number(0, 256, 0)
    modules: int = number(1, MAX_MODULES, 1)
    settle_steps: int = number(0, 15, 0)
    outlier_limit: float = number(0, 4, 0.0)
    langevin_noise: float = number(0, 1, 0.0)
    langevin_schedule: str = choice("fixed", "annealed")
    gate_temperature: float = number(0, 1, 0.0)
    trace_decay: float = number(0, 1, 0.0)
    feedback: str = choice("fixed", "learned")

    lanes: int = number(1, 4096, 1)
    head_lanes: int = number(1, 256, 1)
    physical_stages: int = number(0, 4096, 0)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.front_end:
            object.__setattr__(self, "features", self.front_end.features)
        for name, value in self._implied().items():
            object.__setattr__(self, name, value)
        for holds, complaint in self._constraints():
            if not holds:
                raise ConfigError(complaint.format(**asdict(self)))

    @property
    def width(self) -> int:
        """How many values the experts see: the lift's units, or else the features."""
        return self.lift_units or self.features

    @property
    def has_wide_range(self) -> bool:
        """Whether inputs reach over a hundred standard deviations, so that the first rows need not be typical."""
        return self.input_bits - self.input_fraction >= 8

    @property
    def has_context(self) -> bool:
        """Whether each row starts with a word for its missing modules, its reward and its draw of the noise."""
        return self.modules > 1 or self.trace_decay > 0 or self.samples

    @property
    def detects(self) -> bool:
        """Whether it is a novelty detector, whose experts stand for regimes and learn with no labels."""
        return self.granularity == "regime"

    @property
    def samples(self) -> bool:
        """Whether an answer depends on noise."""
        return self.langevin_noise > 0 or self.gate_temperature > 0

    @property
    def folded(self) -> bool:
        """Whether the core builds fewer stages than the recogniser has."""
        return 0 < self.physical_stages * self.stage_latents < self.latents

    def _implied(self) -> dict[str, Any]:
        """Fields that give way to others, so that changing one field of a preset needs no change to these."""
        implied: dict[str, Any] = {"scaling": "linear"} if self.front_end else {}
        if self.encoder == "fixed":
            whole = self.latents >= self.width
            implied |= {"latents": self.width, "stage_latents": 1} if whole else {"encoder": "learned"}
        if self.granularity == "domain" or self.settle_steps:
            implied["centres"] = 0
        elif self.centres or self.detects:
            implied["update_delay"] = 0
        if self.trace_decay and not self.update_delay:  # A reward judges the rows that wait.
            implied["update_delay"] = _TRACE_DELAY
        return implied

    def _constraints(self) -> list[tuple[bool, str]]:
        by_class, width = self.granularity != "domain", "lift_units ({lift_units})" if self.lift_units else _FEATURES
        outputs = self.hidden * self.classes * (2 if self.feedback == "learned" else 1)
        recogniser = 2 * self.latents if self.encoder == "learned" else self.latents
        weights = self.experts * (self.width * (recogniser + 1 + self.centres + self.hidden) + outputs)
        return [
            *self._constraints_on_novelty(),
            *self._constraints_on_mechanisms(),
            (self.latents <= self.width, f"latents ({{latents}}) cannot exceed {width}"),
            (self.stage_latents <= self.latents, "stage_latents ({stage_latents}) cannot exceed latents ({latents})"),
            (
                self.encoder == "fixed" or self.latents <= _MOST_LEARNED_LATENTS,
                f"latents ({{latents}}) cannot exceed {_MOST_LEARNED_LATENTS}, unless there is one for each of the "
                f"{width} and the encoder is 'fixed'",
            ),
            (self.lanes <= self.width, f"lanes ({{lanes}}) cannot exceed {width}"),
            (self.head_lanes <= max(1, self.hidden), "head_lanes ({head_lanes}) cannot exceed hidden ({hidden})"),
            (
                not by_class or self.experts % self.classes == 0,
                "granularity {granularity!r} shares the experts evenly: experts ({experts}) must be a multiple of "
                "classes ({classes})",
            ),
            (not by_class or self.hidden == 0, "granularity {granularity!r} has no head: hidden ({hidden}) must be 0"),
            (by_class or self.hidden > 0, "granularity 'domain' needs a head: hidden must be at least 1"),
            (
                2 <= self.input_bits - self.input_fraction <= 10,
                "input_bits ({input_bits}) must be 2 to 10 more than input_fraction ({input_fraction})",
            ),
            (
                -4 <= self.weight_bits - self.weight_fraction <= 4,
                "weight_fraction ({weight_fraction}) must be within 4 of weight_bits ({weight_bits})",
            ),
            (
                self.weight_fraction <= self.step_bits - 2 + self.input_fraction,
                "weight_fraction ({weight_fraction}) is finer than any update: it cannot exceed "
                "step_bits ({step_bits}) + input_fraction ({input_fraction}) - 2",
            ),
            (
                self.weight_fraction + self.input_bits - self.input_fraction <= MOST_UPDATE_BITS,
                f"weight_fraction ({{weight_fraction}}) + input_bits ({{input_bits}}) - input_fraction "
                f"({{input_fraction}}) cannot exceed {MOST_UPDATE_BITS}",
            ),
            (
                self.noise_shift <= 2 * self.input_fraction,
                "noise_shift ({noise_shift}) cannot exceed twice input_fraction ({input_fraction})",
            ),
            (
                self.probation_rows == 0 or self.probation_rows > self.young_rows,
                "probation_rows ({probation_rows}) must be 0 or more than young_rows ({young_rows})",
            ),
            (
                not self.load_balancing or (self.probation_rows > 0 and self.mastery_rows > 0),
                "load_balancing needs probation_rows and mastery_rows above 0",
            ),
            (
                weights <= MAX_WEIGHTS,
                f"{weights:,} weights are past the limit of {MAX_WEIGHTS:,}: "
                f"lower {either(self.above_least('experts', 'latents', 'centres', 'hidden'))}",
            ),
        ]

    def _constraints_on_novelty(self) -> list[tuple[bool, str]]:
        rate = self.false_alarm_rate
        return [
            (
                rate >= _LEAST_RATE or not (rate or self.detects),
                f"false_alarm_rate ({{false_alarm_rate}}) must be at least {_LEAST_RATE:g}"
                + ", or else 0" * (not self.detects),
            ),
            (
                not self.detects or self.classes == 2,
                "granularity 'regime' has two groups of experts, normal and unknown: classes ({classes}) must be 2",
            ),
            *(
                (
                    not self.detects or getattr(self, name) == self.default(name),
                    f"granularity 'regime' works without {name}: leave that at {self.default(name)}",
                )
                for name in ("modules", "settle_steps", "gate_temperature", "probation_rows")
            ),
        ]

    def _constraints_on_mechanisms(self) -> list[tuple[bool, str]]:
        """An option that could have no effect is refused."""
        return [
            (
                not (self.front_end and self.has_context),
                "a front end passes on no context word, which modules, trace_decay, langevin_noise and "
                "gate_temperature need",
            ),
            (
                (self.lift == "none") == (self.lift_units == 0),
                "lift ({lift!r}) and lift_units ({lift_units}) go together: set both, or neither",
            ),
            (
                self.modules <= min(self.features, self.width),
                f"modules ({{modules}}) cannot exceed {_FEATURES}, nor lift_units if there is a lift",
            ),
            (
                self.lift != "radial" or self.features <= _MOST_RADIAL_FEATURES * self.modules,
                f"lift 'radial' takes at most {_MOST_RADIAL_FEATURES} features in each module: use 'random'",
            ),
            *(
                (
                    getattr(self, name) == 0 or (self.settle_steps > 0 and getattr(self, name) >= least),
                    f"{name} ({{{name}}}) must be 0, or else at least {least:g} with settle_steps above 0",
                )
                for name, least in (("outlier_limit", _LEAST_OUTLIER), ("langevin_noise", 2.0**-self.input_fraction))
            ),
            (
                self.encoder == "learned" or not (self.settle_steps and (self.modules > 1 or self.outlier_limit)),
                "encoder 'fixed' copies its errors, so it has nothing to broadcast: to settle, use 'learned'",
            ),
            (
                self.gate_temperature == 0 or self.gate_temperature >= 1 / 256,
                "gate_temperature ({gate_temperature}) must be 0, or else at least 1/256 octave",
            ),
            (
                self.hidden > 0 or (self.trace_decay == 0 and self.feedback == "fixed"),
                "trace_decay and feedback 'learned' are for a head, so they need granularity 'domain'",
            ),
        ]

    @classmethod
    def preset(cls, name: str = "sensor", /, **overrides: Any) -> Config:
        """A named preset, sized for the given `classes` and `features` or `front_end`, or else as usual."""
        specs = {spec.name: spec for spec in fields(cls)}
        for key, value in overrides.items():
            if key not in specs:
                raise ConfigError(unknown("config key", key, specs))
            overrides[key] = checked(specs[key], value)
        return cls(**preset_values(name, overrides))

    @classmethod
    def default(cls, name: str) -> Any:
        return next(spec.default for spec in fields(cls) if spec.name == name)

    @classmethod
    def highest(cls, name: str) -> Any:
        return next(spec.metadata["range"][1] for spec in fields(cls) if spec.name == name)

    def above_least(self, *names: str) -> list[str]:
        """Those of these fields that could be lower, for advice on shrinking a core."""
        least = {spec.name: spec.metadata["range"][0] for spec in fields(self) if spec.name in names}
        least |= {
            "experts": 1 if self.granularity == "domain" else self.classes,
            "hidden": 1,
            "lift_units": self.modules,
            "physical_stages": 1,
        }
        return [name for name in names if getattr(self, name) > least[name]]

    def replace(self, **changes: Any) -> Config:
        return replace(self, **changes)

    def differences(self, other: Config) -> list[str]:
        """The fields in which they differ, other than those of HARDWARE, which change no bit of state."""
        theirs = asdict(other)
        return [name for name, value in asdict(self).items() if value != theirs[name] and name not in HARDWARE]

    def to_toml(self) -> str:
        return tomli_w.dumps({name: value for name, value in asdict(self).items() if value is not None})

    @classmethod
    def from_toml(cls, text: str) -> Config:
        """Keys that `text` leaves out come from the preset that its `preset` key names, or from `sensor`."""
        try:
            values = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"not valid TOML: {error}") from None
        if not values:
            raise ConfigError("it holds no settings: name at least a preset")
        name = str(values.pop("preset", "sensor"))
        return cls.preset(name, **values)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Config:
        try:
            return cls.from_toml(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError, ConfigError) as error:
            raise ConfigError(f"{path}: {getattr(error, 'strerror', None) or error}") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Only a config at `path` is replaced, and only once the new one is complete."""
        write(path, CONFIG_FILE, self.to_toml().encode())


def _holds_a_config(content: bytes) -> bool:
    """Judged by its keys, since people also write configs by hand."""
    try:
        keys = tomllib.loads(content.decode("utf-8-sig")).keys()
    except ValueError:
        return False
    return bool(keys) and keys <= {"preset", *(spec.name for spec in fields(Config))}


CONFIG_FILE = Kind("a Prizma config", _holds_a_config)
