"""Prizma: an on-chip continual learner for FPGAs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from prizma.errors import ConfigError, PrizmaError
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.system.home import make_caches_writable

if TYPE_CHECKING:
    from prizma.learner.classifier import PrizmaClassifier
    from prizma.learner.detector import NoveltyDetector

__all__ = ["Config", "ConfigError", "FilterBank", "Gradients", "NoveltyDetector", "PrizmaClassifier", "PrizmaError"]

make_caches_writable()


def __getattr__(name: str) -> Any:
    # scikit-learn and Numba take a second to import, and most commands need neither.
    if name == "PrizmaClassifier":
        from prizma.learner.classifier import PrizmaClassifier

        return PrizmaClassifier
    if name == "NoveltyDetector":
        from prizma.learner.detector import NoveltyDetector

        return NoveltyDetector
    raise AttributeError(f"module 'prizma' has no attribute {name!r}")
