"""What a front end makes of each class, for the page of a run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from prizma.fixed_point.formats import ceil_div
from prizma.host.scaling import Floats
from prizma.page.document import Block, Plot
from prizma.page.drawing import COLOURS, drawing, label
from prizma.recordings.gather import Recordings
from prizma.spec.filters import responses
from prizma.spec.front_ends import DIRECTIONS, PLANES, FilterBank, FrontEnd, Gradients
from prizma.spec.rule import OCTAVE

_MOST_CLASSES = 40
_MOST_TICKS = 8
_LOWEST_GAIN = -30  # dB
_FREQUENCIES = np.linspace(0, 0.5, 1025)[1:-1]  # cycles a sample. No band passes anything at either end


def _class_means(rows: Recordings) -> dict[str, Floats]:
    """In octaves, for each class that has training rows."""
    codes = rows.classes()[1]
    sums, counts = np.zeros((len(rows.labels.seen) + 1, rows.features)), np.zeros(len(rows.labels.seen) + 1)
    for block in rows.train:
        for code in np.unique(block.labels):
            own = block.features[block.labels == code]
            sums[code] += own.sum(axis=0)
            counts[code] += len(own)
    return {rows.labels.seen[code]: sums[code] / counts[code] / OCTAVE for code in codes if counts[code]}


def front_end_pictures(front_end: FrontEnd, rows: Recordings) -> list[Block]:
    """`rows` have come out of the front end."""
    found = _class_means(rows)
    names, means = [*map(label, found)][:_MOST_CLASSES], np.array([*found.values()][:_MOST_CLASSES])
    which = f"each of the first {len(names)} classes" if len(found) > len(names) else "each class"
    if isinstance(front_end, Gradients):
        caption = (
            f"The mean features of {which}. A cell's shade is its brightness, and its strokes lie along its edges: "
            "the longer, the stronger."
        )
        return [Plot(_edges(front_end, names, means), caption)] if names else []
    blocks: list[Block] = [Plot(_responses(front_end), "Each band's response, relative to its peak.")]
    if len(names) > 1:
        caption = (
            f"The mean features of {which}, less the mean over the classes. A band is named by its peak, and an octave "
            "is a doubling of its level. Classes that look alike here are hard to tell apart."
        )
        blocks.append(Plot(_levels(front_end, names, means - means.mean(axis=0), rows.feature_names), caption))
    return blocks


def _in_units(bank: FilterBank) -> tuple[Floats, str]:
    return _FREQUENCIES * (bank.sample_rate or 1), "Hz" if bank.sample_rate else "cycles a sample"


def _responses(bank: FilterBank) -> Figure:
    frequencies, unit = _in_units(bank)
    with drawing(9, 2.6) as figure:
        axes = figure.add_subplot()
        axes.set_prop_cycle(color=colormaps["viridis"](np.linspace(0, 0.85, bank.bands)))
        axes.plot(frequencies, 20 * np.log10(responses(bank, _FREQUENCIES)).T, linewidth=1.2)
        axes.set(xlabel=f"Frequency ({unit})", ylabel="Gain (dB)", xlim=(0, frequencies[-1]), ylim=(_LOWEST_GAIN, 1))
        axes.grid()
    return figure


def _panels(figure: Figure, names: Sequence[str], across: int) -> list[Axes]:
    """One for each name. They share their axes, which only the outer ones label."""
    grid = figure.subplots(ceil_div(len(names), across), across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, name in zip(grid, names, strict=False):
        axes.set_title(name)
    for axes in grid[len(names) :]:
        axes.remove()
    for axes in grid[max(0, len(names) - across) : len(names)]:
        axes.tick_params(labelbottom=True)
    return [*grid[: len(names)]]


def _across(panels: int, most: int) -> int:
    """The fewest panels side by side that need no more lines."""
    return ceil_div(panels, ceil_div(panels, most))


def _levels(bank: FilterBank, names: list[str], levels: Floats, channels: Sequence[str] | None) -> Figure:
    frequencies, unit = _in_units(bank)
    peaks = frequencies[responses(bank, _FREQUENCIES).argmax(axis=1)]
    bands = ["mean", *(f"{peak:,.0f}" if peak >= 100 else f"{peak:.2g}" for peak in peaks)]
    # Class x band x channel x segment, with the mean below the lowest band.
    levels = np.roll(levels.reshape(len(names), bank.segments, bank.channels, -1).transpose(0, 3, 2, 1), 1, axis=1)
    pictures, reach = levels.reshape(len(names), len(bands), -1), max(np.abs(levels).max(), 1 / OCTAVE)
    if bank.channels > 1:
        columns = [label(name, 10) for name in channels or range(1, bank.channels + 1)]
        title = "Channel" + ", with its segments in order" * (bank.segments > 1)
    elif bank.segments > 1:
        columns, title = [str(number + 1) for number in range(bank.segments)], "Segment"
    else:  # A class is then a single column, so all share one panel.
        pictures, columns, title, names = pictures.T, names, "Class", [""]
    across, step = _across(len(names), 5 if pictures.shape[2] <= 8 else 4), ceil_div(len(bands), _MOST_TICKS)
    with drawing(9, 1.2 + ceil_div(len(names), across) * (1.7 if len(names) > 1 else 2.6)) as figure:
        panels, extent = _panels(figure, names, across), (-0.5, len(columns) - 0.5, -0.5, len(bands) - 0.5)
        for axes, picture in zip(panels, pictures, strict=True):
            image = axes.imshow(
                picture,
                "RdBu_r",
                vmin=-reach,
                vmax=reach,
                aspect="auto",
                origin="lower",
                extent=extent,
                interpolation="none",
            )
            axes.set_xticks(range(len(columns)), columns, rotation=90 * (max(map(len, columns)) > 1), fontsize=8)
            axes.set_yticks(range(0, len(bands), step), bands[::step], fontsize=8)
        figure.supxlabel(title, fontsize=9)
        figure.supylabel(f"Band ({unit})", fontsize=9)
        figure.colorbar(image, ax=panels, label="Octaves", aspect=30)
    return figure


def _edges(gradients: Gradients, names: list[str], octaves: Floats) -> Figure:
    grid, shape = gradients.grid, gradients.height / gradients.width
    sizes = (2**octaves - 1).reshape(len(names), grid, grid, PLANES)
    brightness, half = sizes[..., DIRECTIONS], DIRECTIONS // 2
    strengths = sizes[..., :half] + sizes[..., half:DIRECTIONS]  # Opposite gradients lie across the same edge.
    along = 1j * np.exp(2j * np.pi * np.arange(half) / DIRECTIONS)
    # Cells are drawn in the image's proportions, and strokes at their true angles.
    centres = np.arange(grid)[:, None] + 0.5 + 1j * shape * (np.arange(grid)[:, None, None] + 0.5)
    reaches = 0.5 * min(1, shape) * strengths / max(strengths.max(), 1e-9) * along
    across = _across(len(names), 5)
    with drawing(9, ceil_div(len(names), across) * (0.4 + 1.7 * min(shape, 1.5))) as figure:
        for axes, shades, reach in zip(_panels(figure, names, across), brightness, reaches, strict=True):
            axes.imshow(
                shades,
                "gray",
                vmin=0,
                vmax=1.5 * brightness.max(),
                extent=(0, grid, grid * shape, 0),
                interpolation="none",
            )
            ends = np.stack([centres - reach, centres + reach], axis=-1).reshape(-1, 2)
            axes.add_collection(LineCollection([*np.stack([ends.real, ends.imag], axis=-1)], color=COLOURS[4]))
            axes.set_axis_off()
    return figure
