"""A fingerprint of Prizma's own code, for caches of what is compiled from it."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def source_digest(*packages: str) -> str:
    """Covers `packages` with their subpackages, and the two that both the golden model and the RTL are built on."""
    folders = (Path(str(files(f"prizma.{package}"))) for package in (*packages, "spec", "fixed_point"))
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:15]
