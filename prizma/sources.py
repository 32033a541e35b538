"""A fingerprint of Prizma's own code, for caches of what is compiled from it."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

_SHARED = "config.py", "frames.py", "patterns.py", "rule.py", "state.py"


@cache
def source_digest(package: str, *others: str) -> str:
    """Covers one of the top-level packages, the definitions that model and RTL share, and any `others`."""
    paths = [Path(__file__).with_name(name) for name in (*_SHARED, *others)]
    for folder in (package, "fixed_point"):
        paths += sorted(Path(str(files(f"prizma.{folder}"))).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:15]
