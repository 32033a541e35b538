"""What a run says of its front end."""

from __future__ import annotations

from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank, Gradients


def row_name(config: Config) -> str:
    return "window" if isinstance(config.front_end, FilterBank) else "image" if config.front_end else "row"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def front_end_facts(config: Config) -> list[tuple[str, str]]:
    match config.front_end:
        case Gradients(height, width, grid):
            return [("Front end", f"gradients of {height} x {width} pixels, on a grid of {grid} x {grid}")]
        case FilterBank(window, hop, segments, channels, bands, rate):
            cut = f" in {segments} segments" * (segments > 1)
            length = f" ({1000 * window / rate:.4g} ms at {rate:g} Hz)" if rate else ""
            return [
                ("Front end", f"a filter bank of {counted(bands, 'band')} on {counted(channels, 'channel')}"),
                ("Windows", f"{window:,} samples{length}{cut}, with a hop of {hop:,}"),
            ]
    return []
