"""Figures that more than one page shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from prizma.page.drawing import COLOURS, GREY, drawing, label

_MOST_TICKS = 20
_MOST_NUMBERED_CELLS = 12  # on a side
_MOST_STEPS = 600  # along a timeline


def accuracy_matrices(
    matrices: Mapping[str, ArrayLike], phases: Sequence[object] | None = None, tests: Sequence[object] | None = None
) -> Figure:
    """A panel for each title. Cell [i, j] is the accuracy on test set j after phase i, or NaN if there is none."""
    grids = {title: np.asarray(matrix, float) for title, matrix in matrices.items()}
    across = min(3, len(grids))
    down, side = -(-len(grids) // across), 2.7 if across > 1 else 4.2
    with drawing(across * side + 0.9, down * side) as figure:
        panels = [figure.add_subplot(down, across, at + 1) for at in range(len(grids))]
        for at, (axes, (title, grid)) in enumerate(zip(panels, grids.items(), strict=True)):
            image = axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
            axes.set(title=label(title, 34), xlabel="Test set", ylabel="" if at % across else "After phase")
            _name_cells(axes, grid.shape, phases, tests)
            if max(grid.shape) <= _MOST_NUMBERED_CELLS:
                size = min(8, 17 * side / grid.shape[1])
                for row, column in np.argwhere(np.isfinite(grid)):
                    ink = "white" if grid[row, column] > 0.6 else "black"
                    axes.text(column, row, f"{grid[row, column]:.2f}", ha="center", va="center", color=ink, size=size)
        figure.colorbar(image, ax=panels, label="Accuracy", aspect=20 * down)
    return figure


def _name_cells(
    axes: Axes, shape: tuple[int, ...], phases: Sequence[object] | None, tests: Sequence[object] | None
) -> None:
    for axis, count, names in zip((axes.yaxis, axes.xaxis), shape, (phases, tests), strict=True):
        ticks = range(0, count, -(-count // _MOST_TICKS))
        texts = [label(at + 1 if names is None else names[at]) for at in ticks]
        axis.set_ticks(ticks, texts)
        if axis is axes.xaxis and sum(map(len, texts)) > 24:
            axis.set_ticks(ticks, texts, rotation=45, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def timeline(
    surprise: ArrayLike,
    experts: ArrayLike,
    phases: Sequence[tuple[int, object]] = (),
    *,
    rows: ArrayLike | None = None,
    unit: str = "octaves",
    threshold: float | None = None,
    alarms: ArrayLike | None = None,
    row_name: str = "row",
) -> Figure:
    """Surprise above, and below it each expert's share of the rows.

    There is a surprise and an expert for each row, or for each of the ascending row numbers in `rows`. A phase is
    the number of its first row and a name.
    """
    heights, winners = np.asarray(surprise, float), np.asarray(experts, int)
    numbers = np.arange(len(heights)) if rows is None else np.asarray(rows)
    starts = np.unique(np.linspace(0, len(heights), _MOST_STEPS, endpoint=False).astype(int))
    sizes = np.diff(starts, append=len(heights))
    edges = np.append(numbers[starts], numbers[-1] + 1)
    shares = np.zeros((winners.max() + 1, len(starts)))
    np.add.at(shares, (winners, np.repeat(np.arange(len(starts)), sizes)), np.repeat(1 / sizes, sizes))

    with drawing(9, 4.2) as figure:
        above, below = figure.subplots(2, sharex=True)
        above.use_sticky_edges = False
        lowest, highest = np.minimum.reduceat(heights, starts), np.maximum.reduceat(heights, starts)
        above.stairs(highest, edges, baseline=lowest, fill=True, color="#a5d5f2", linewidth=0.6, label="Range")
        above.stairs(np.add.reduceat(heights, starts) / sizes, edges, baseline=None, color=COLOURS[0], label="Mean")
        above.set(ylabel=f"Surprise ({unit})", xlim=(edges[0], edges[-1]))
        if threshold is not None:
            above.axhline(threshold, color="black", linestyle="--", linewidth=0.9, label="Threshold")
        if alarms is not None and (raised := np.maximum.reduceat(np.asarray(alarms), starts)).any():
            strip, where = np.where(raised, 0.035, 0), above.get_xaxis_transform()
            above.stairs(strip, edges, fill=True, color=COLOURS[1], transform=where, label="Alarm")
        figure.legend(loc="outside lower right", ncols=4)
        mesh = below.pcolormesh(edges, np.arange(len(shares) + 1) - 0.5, shares, cmap="Blues", vmin=0, vmax=1)
        mesh.set_rasterized(True)
        below.set(xlabel=f"{row_name.capitalize()}s", ylabel="Expert")
        below.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        below.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        below.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        figure.colorbar(mesh, ax=below, label="Share of rows", pad=0.01, aspect=12)
        _mark_phases(above, below, phases)
    return figure


def _mark_phases(above: Axes, below: Axes, phases: Sequence[tuple[int, object]]) -> None:
    if not 0 < len(phases) <= 5 * _MOST_TICKS:
        return
    for axes in above, below:
        for start, _ in phases[1:]:
            axes.axvline(start, color=GREY, linewidth=0.7, linestyle=":", zorder=0 if axes is above else 2)
    first, last = above.get_xlim()
    for (start, name), end in zip(phases, [*(start for start, _ in phases[1:]), last], strict=True):
        if (letters := int(100 * (end - start) / (last - first))) >= min(3, len(str(name))):
            where = above.get_xaxis_transform()
            above.text((start + end) / 2, 1.03, label(name, letters), transform=where, ha="center", color=GREY)
