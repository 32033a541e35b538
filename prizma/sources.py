"""A fingerprint of Prizma's own code, for caches of what is compiled from it."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib.resources import files

_SHARED = "config.py", "frames.py", "patterns.py", "rule.py", "state.py"


@cache
def source_digest(package: str) -> str:
    """Covers one of the top-level packages, and the definitions that model and RTL share."""
    paths = [files("prizma") / name for name in _SHARED]
    for folder in (package, "fixed_point"):
        found = (path for path in files(f"prizma.{folder}").iterdir() if path.name.endswith(".py"))
        paths += sorted(found, key=lambda path: path.name)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:15]
