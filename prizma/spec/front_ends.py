"""The fixed front ends that a user can choose, which turn raw samples or pixels into rows of features."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any

from prizma.errors import ConfigError, unknown
from prizma.fixed_point.formats import ceil_div
from prizma.spec.fields import check_fields, number

MAX_FEATURES = 4096  # that any learner takes
MAX_CHANNELS = 16
MAX_BANDS = 32
MAX_WINDOW = 1 << 16  # samples
MAX_OVERLAP = 256  # windows that are open at once
MAX_SIDE = 256  # pixels
SHORTEST_SEGMENT = 4  # samples
DIRECTIONS = 8
PLANES = DIRECTIONS + 1  # the last is the brightness

_BANDS_IN_ALL, _FEWEST_BANDS, _MOST_BANDS = 30, 3, 24  # by default
_SAMPLES_PER_BAND = 8  # a shorter segment cannot tell that band from the next
_USUAL_FEATURES = 128  # past this many, a learner has no room for a full covariance
_USUAL_GRID = 5


@dataclass(frozen=True)
class FilterBank:
    """Band-pass filters over sliding windows. `docs/front-ends.md` has the arithmetic.

    Parameters
    ----------
    window, hop : int
        The length of a window, and the distance from one to the next, in samples.
    segments : int
        Cut each window into this many, with features of their own. That keeps the order of events, as in a word.
    channels : int
        0 takes it from the first recording.
    bands : int
        For each channel. 0 chooses from 3 to 24: the more channels, the fewer.
    sample_rate : float
        In Hz, or 0 if it is not known. It changes no result. Files of another rate are refused.
    """

    window: int = number(SHORTEST_SEGMENT, MAX_WINDOW)
    hop: int = number(1, MAX_WINDOW)
    segments: int = number(1, 16, 1)
    channels: int = number(0, MAX_CHANNELS, 0)
    bands: int = number(0, MAX_BANDS, 0)
    sample_rate: float = number(0, 1e9, 0.0)
    kind: str = field(default="filter-bank", init=False, repr=False)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.window < SHORTEST_SEGMENT * self.segments:
            raise ConfigError(
                f"window ({self.window}) is too short for {self.segments} segments of {SHORTEST_SEGMENT} samples"
            )
        if self.frames > MAX_OVERLAP:
            raise ConfigError(f"hop ({self.hop}) must be at least 1/{MAX_OVERLAP} of window ({self.window})")

    @property
    def frames(self) -> int:
        """How many frames, of `hop` samples each, a window reaches over."""
        return ceil_div(self.window, self.hop)

    @property
    def lead(self) -> int:
        """The samples of a window's first frame that come before the window, which always ends with a frame."""
        return self.frames * self.hop - self.window

    @property
    def words(self) -> int:
        """In a frame, after its label: one that marks the start of a recording, and then the samples."""
        return 1 + self.hop * self.channels

    @property
    def features(self) -> int:
        """For each segment and channel, the bands and then the mean."""
        return self.segments * self.channels * (self.bands + 1)

    def windows_in(self, samples: int) -> int:
        return max(0, (samples - self.window) // self.hop + 1)

    def completed(self) -> FilterBank:
        """With nothing left to choose."""
        if not self.channels:
            raise ConfigError("a config's filter bank needs its number of channels")
        room = _USUAL_FEATURES // (self.segments * self.channels) - 1
        most = min(_MOST_BANDS, _BANDS_IN_ALL // self.channels, self.window // self.segments // _SAMPLES_PER_BAND, room)
        bank = replace(self, bands=self.bands or max(_FEWEST_BANDS, most))
        if bank.features > MAX_FEATURES:
            raise ConfigError(
                f"the filter bank would give {bank.features:,} features, and the limit is {MAX_FEATURES:,}: "
                "lower segments or bands"
            )
        return bank


@dataclass(frozen=True)
class Gradients:
    """Edge directions and brightness, pooled over a coarse grid. `docs/front-ends.md` has the arithmetic.

    Parameters
    ----------
    height, width : int
        Of the grey image, in pixels.
    grid : int
        Cells on each side. 0 chooses 5, or fewer for an image under 10 pixels on a side.
    """

    height: int = number(4, MAX_SIDE)
    width: int = number(4, MAX_SIDE)
    grid: int = number(0, 8, 0)
    kind: str = field(default="gradients", init=False, repr=False)

    def __post_init__(self) -> None:
        check_fields(self)
        if 2 * self.grid > min(self.height, self.width):
            raise ConfigError(f"grid ({self.grid}) cannot exceed half the image's height or width")

    @property
    def words(self) -> int:
        """In a frame, after its label: the pixels, line by line."""
        return self.height * self.width

    @property
    def features(self) -> int:
        """For each cell, line by line, its planes."""
        return self.grid**2 * PLANES

    def completed(self) -> Gradients:
        """With nothing left to choose."""
        return replace(self, grid=self.grid or min(_USUAL_GRID, self.height // 2, self.width // 2))


FrontEnd = FilterBank | Gradients
_KINDS: dict[str, Any] = {each.kind: each for each in (FilterBank, Gradients)}


def read_front_end(value: Any) -> FrontEnd | None:
    """The front end that `value` is, or that it describes as a table with a `kind`."""
    if isinstance(value, dict):
        settings = dict(value)
        kind = str(settings.pop("kind", "")).lower()
        if kind not in _KINDS:
            raise ConfigError(unknown("kind of front_end", kind, _KINDS))
        defaults = {spec.name: spec.default for spec in fields(_KINDS[kind]) if spec.init}
        for key in sorted(settings.keys() - defaults.keys()):
            raise ConfigError(unknown(f"key of a {kind} front_end", key, defaults))
        for key in (name for name, default in defaults.items() if default is MISSING and name not in settings):
            raise ConfigError(f"a {kind} front_end needs its {key}")
        value = _KINDS[kind](**settings)
    if not isinstance(value, FrontEnd | None):
        raise ConfigError(f"front_end must be a FilterBank or Gradients, not {value!r}")
    return value


def parse_front_end(value: Any) -> FrontEnd | None:
    """The same, with nothing left to choose."""
    front_end = read_front_end(value)
    return front_end and front_end.completed()
