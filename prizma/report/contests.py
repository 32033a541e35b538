"""The streams on which Prizma meets the other methods: the paper's, scikit-learn's digits, and the user's."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from prizma.errors import DataError
from prizma.golden_model import streams
from prizma.golden_model.streams import LabelledSet, Stream
from prizma.report.methods import TUNING_SEED, scaled
from prizma.report.recipe import Recipe, recipe

DIGITS = "digits"
WIDE = 128  # features, above which a set gets an image preset and a cap on its rows
_MOST_WIDE_ROWS = 4000  # in each phase


@dataclass(frozen=True)
class Contest:
    key: str
    stream: Recipe
    presets: tuple[str, ...]
    data: LabelledSet | None = None  # that the stream is drawn from, unless it is generated
    left_out: tuple[str, ...] = ()  # methods that make no sense on it

    @classmethod
    def of(cls, data: LabelledSet, form: Callable[..., Stream] | None = None, key: str = "") -> Contest:
        """Without a `form`, the set's own domains arrive in turn, or else its classes."""
        form = form or (streams.by_domain if _has_domains(data) else streams.split)
        presets: tuple[str, ...] = ("sensor", "tiny") if form is streams.split else ("sensor",)
        if data.rows.features.shape[1] > WIDE:
            data = replace(data, most_rows=data.most_rows or _MOST_WIDE_ROWS)
            presets = ("image" if form is streams.split else "image-domains",) if data.pictures else ("sensor",)
        return cls(key or data.title, recipe(form, data), presets, data)

    @property
    def scaled_stream(self) -> Recipe:
        return self._scaled(self.stream)

    def validation(self, seed: int) -> Recipe:
        return self._scaled(self.unscaled_validation(seed))

    def unscaled_validation(self, seed: int) -> Recipe:
        """What to tune on, before a run with this seed. It holds none of that run's test rows."""
        if self.data is None:
            return self.stream  # The tuning seed generates other rows altogether.
        drawn_by = seed if self.data.is_test is None else TUNING_SEED
        make_data = recipe(replace, self.data, validating=True)
        return recipe(_drawn_by, drawn_by, self.stream.function, make_data)

    def _scaled(self, stream: Recipe) -> Recipe:
        return recipe(scaled, stream, bool(self.data and self.data.pictures))


def _drawn_by(seed: int, form: Callable[..., Stream], make_data: Recipe, _: int) -> Stream:
    """The stream for `seed`, whichever seed its caller goes on to ask for."""
    return form(make_data(), seed)


def _has_domains(data: LabelledSet) -> bool:
    """Each domain needs rows to learn and rows to test."""
    if data.domains is None or data.is_test is None:
        return data.domains is not None
    return np.array_equal(np.unique(data.domains[data.is_test]), np.unique(data.domains[~data.is_test]))


def _reordered(order: Callable[[Stream, int], Stream], data: LabelledSet, seed: int) -> Stream:
    return order(streams.split(data, seed), seed)


def check_names(contests: Iterable[Contest]) -> None:
    keys = [contest.key for contest in contests]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise DataError(f"two streams would be named {twice!r}: rename that file")


def digits() -> LabelledSet:
    return replace(streams.digits(), title=DIGITS)


def of_digits() -> list[Contest]:
    data = digits()
    return [
        Contest.of(data),
        Contest.of(data, recipe(_reordered, streams.blurred), "digits, blurred"),
        replace(Contest.of(data, recipe(_reordered, streams.interleaved), "digits, interleaved"), left_out=("oracle",)),
        Contest.of(data, streams.permuted, "digits, permuted"),
        Contest.of(data, streams.rotated, "digits, rotated"),
    ]


def of_set(data: LabelledSet) -> list[Contest]:
    permuted = [Contest.of(data, streams.permuted, f"{data.title}, permuted")] if data.pictures else []
    return [Contest.of(data), *permuted]
