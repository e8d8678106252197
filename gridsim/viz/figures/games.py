"""The bar problem and Deep Sea Treasure."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist

from gridsim.viz.style import FAINT, INK, MUTED, WIDE, Chart, Look, Size, whole_ticks


def attendance(
    by_method: Mapping[str, np.ndarray],
    capacity: float,
    looks: Mapping[str, Look],
    size: Size = WIDE,
) -> Chart:
    """How many go to the bar on each night."""
    chart, key, width = Chart(size), dict[str, Artist](), 0.8 / len(by_method)
    axes = chart.panel("Night", "Attendance")
    for place, (label, crowds) in enumerate(by_method.items()):
        nights, look = np.arange(len(crowds)) + 0.6 + (place + 0.5) * width, looks[label]
        key[label] = axes.bar(nights, crowds, width, color=look.colour)[0]
    key[f"capacity, {capacity:g}"] = axes.axhline(capacity, color=INK, ls=":", lw=1.2)
    axes.set(xlim=(0.5, len(crowds) + 0.5), ylim=(0, None))
    whole_ticks(axes.xaxis)
    chart.key(key)
    return chart


def dives(
    paths: Mapping[str, np.ndarray],
    treasures: Sequence[float],
    depths: Sequence[int],
    looks: Mapping[str, Look],
    size: Size = WIDE,
) -> Chart:
    """Each submarine's path (rows and columns after each move) over the sea bed."""
    chart, key, floor = Chart(size), dict[str, Artist](), max(depths) + 0.5
    axes = chart.panel("Column", "Depth", facecolor="#EAF4FB")
    edges = np.arange(len(depths) + 1) - 0.5
    axes.stairs(np.add(depths, 0.5), edges, baseline=floor, fill=True, color=FAINT)
    for column, (treasure, depth) in enumerate(zip(treasures, depths, strict=True)):
        box = {"boxstyle": "round,pad=0.2", "fc": "#F0E442", "ec": "none"}
        axes.text(column + 0.2, depth, f"{treasure:g}", va="center", size=9, bbox=box, zorder=1)
    for place, (label, moves) in enumerate(paths.items()):
        look, apart = looks[label], 0.3 * ((place + 0.5) / len(paths) - 0.5)
        rows, columns = np.vstack([(0, 0), *moves]).T + apart
        (key[label],) = axes.plot(columns, rows, color=look.colour, ls=look.dashes, lw=1.6)
        axes.plot(columns[-1], rows[-1], look.marker, color=look.colour, ms=7)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(floor, -0.5), xticks=range(len(depths)))
    axes.grid(False)
    chart.key(key)
    return chart


def treasure_front(
    runs: pd.DataFrame, treasures: Sequence[float], depths: Sequence[int], looks: Mapping[str, Look]
) -> Chart:
    """Each run's `treasure` and `steps`, against the shortest way to each treasure."""
    chart, key = Chart(WIDE), dict[str, Artist]()
    axes = chart.panel("Steps", "Treasure")
    shortest = np.arange(len(depths)) + depths
    (key["Pareto front"],) = axes.plot(shortest, treasures, "o:", color=MUTED, mfc="none", ms=12)
    for label, own in runs.groupby("method", observed=True):
        look = looks[str(label)]
        (key[str(label)],) = axes.plot(own.steps, own.treasure, look.marker, color=look.colour)
    whole_ticks(axes.xaxis)
    chart.key(key)
    return chart
