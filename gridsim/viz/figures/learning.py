"""Learning curves."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.lib.stride_tricks import sliding_window_view

from gridsim.viz.figures.comparison import half_interval
from gridsim.viz.style import (
    LOG_BEYOND,
    MUTED,
    WIDE,
    Chart,
    Look,
    Size,
    floor_at_zero,
    log_scale,
    whole_ticks,
)

POINTS = 250  # on each curve: more would only make the file larger


def averaging_window(episodes: int) -> int:
    """Episodes in the moving average: a hundredth of the training."""
    return max(1, episodes // 100)


def learning_curves(
    runs: Mapping[str, Sequence[pd.DataFrame]],
    objectives: Mapping[str, str],
    looks: Mapping[str, Look],
    episode: str = "episode",
    size: Size = WIDE,
    disturbances: Sequence[int] = (),
) -> Chart:
    """A panel for each objective (column: title), with each method's moving average and its band.

    `runs` gives the `moving_average` of each run of each method.
    """
    chart, key = Chart(size), dict[str, Artist]()
    for place, (column, title) in enumerate(objectives.items(), 1):
        axes = chart.panel(f"Training {episode}", title, 1, len(objectives), place)
        drawn = []
        for label, frames in runs.items():
            curves = pd.concat([frame[column] for frame in frames], axis=1)
            mean, look = curves.mean(axis=1), looks[label]
            drawn.append(mean)
            marker = look.marker if len(mean) < 12 else ""
            (key[label],) = axes.plot(
                mean, color=look.colour, ls=look.dashes, lw=1.4, marker=marker, ms=4
            )
            if len(frames) > 1:
                spread = half_interval(curves.sem(axis=1), curves.count(axis=1))
                low, high, least = mean - spread, mean + spread, curves.min(axis=1)
                low = low.mask((low < 0) & (least >= 0), least)
                axes.fill_between(mean.index, low, high, color=look.colour, alpha=0.18, lw=0)
        for at in disturbances:
            key["disturbance"] = axes.axvline(at, color=MUTED, ls=":", lw=1.2)
        _frame(axes, drawn)
        whole_ticks(axes.xaxis)
        axes.locator_params(axis="x", nbins=4 if size[0] / len(objectives) < 5 else 8)
    chart.key(key)
    return chart


def _frame(axes: Axes, curves: Sequence[pd.Series]) -> None:
    """The first episodes can be a million times worse than the rest, and must not hide them."""
    means = pd.concat(curves)
    low, later = means.min(), max(curve.iloc[len(curve) // 8 :].max() for curve in curves)
    high = 1.5 * later - 0.5 * low if means.max() > 5 * later > 5 * max(low, 0) else means.max()
    if low > 0 and high > LOG_BEYOND * low:
        log_scale(axes.yaxis, low, high)
    elif high < means.max():
        axes.set_ylim(low - 0.05 * (high - low), high)
    else:
        floor_at_zero(axes.yaxis, means)


def moving_average(run: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """One run's smoothed objectives at a few episodes, which count from 1."""
    window = averaging_window(len(run))
    ends = np.unique(np.linspace(window - 1, len(run) - 1, POINTS).astype(int))
    windows = sliding_window_view(run[list(columns)].to_numpy(float), window, axis=0)
    means = windows[ends - window + 1].mean(axis=-1)
    return pd.DataFrame(means, run["episode"].to_numpy()[ends] + 1, columns)
