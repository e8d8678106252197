"""Inside W-learning agents: which policy wins, and what each has learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, Normalize, to_rgb

from gridsim.viz.axes import clock_ticks, name_rows, step_edges
from gridsim.viz.chart import Chart, sample, swatch
from gridsim.viz.style import FAINT, INK, PALETTE, WIDE, Size, styled

MOST_POLICIES = 15


def _policy_colours(names: Sequence[str]) -> dict[str, Any]:
    """A remote policy is a paler form of the local one."""
    colours: dict[str, Any] = {"guard": INK, "random": FAINT}
    for name in names:
        local = colours.get(name.removeprefix("remote "))
        if local is None:
            colours[name] = PALETTE[(len(colours) - 2) % len(PALETTE)]
        elif name not in colours:
            colours[name] = tuple(0.55 + 0.45 * np.array(to_rgb(local)))
    return {name: colours[name] for name in names}


@styled()
def winning_policies(winners: pd.DataFrame, names: Sequence[str], size: Size = WIDE) -> Chart:
    """Who decided for each car (a column) at each time: a position in `names`, or -1 for no one."""
    chart, colours = Chart(size), _policy_colours(names)
    axes = chart.panel("", "Agent", grid=None, whole="y")
    edges, codes = step_edges(winners.index), winners.to_numpy()
    axes.imshow(
        codes.T,
        cmap=ListedColormap(["white", *colours.values()]),
        norm=Normalize(-1.5, len(names) - 0.5),
        extent=(edges[0], edges[-1], -0.5, codes.shape[1] - 0.5),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    clock_ticks(axes)
    for code in np.unique(codes[codes >= 0]):
        chart.names[names[code]] = swatch(colours[names[code]])
    return chart.finished()


@styled()
def agent_day(power_kw: pd.Series, winners: np.ndarray, names: Sequence[str], size: Size) -> Chart:
    """One agent's power by time, over a band that shows who decided, as in `winning_policies`."""
    chart, colours, edges = Chart(size), _policy_colours(names), step_edges(power_kw.index)
    axes = chart.panel("", "Power, kW")
    axes.plot(edges.repeat(2)[1:-1], power_kw.to_numpy().repeat(2), color=INK, zorder=3)
    for code in np.unique(winners[winners >= 0]):
        spans = [(start, edges[1] - edges[0]) for start in edges[:-1][winners == code]]
        colour = colours[names[code]]
        axes.broken_barh(spans, (0.93, 0.07), fc=colour, transform=axes.get_xaxis_transform())
        chart.names[names[code]] = swatch(colour)
    low, high = np.fmin(power_kw.min(), 0), np.fmax(power_kw.max(), 1)
    axes.set(xlim=edges[[0, -1]], ylim=(low - 0.04 * (high - low), high + 0.2 * (high - low)))
    clock_ticks(axes, most=6)
    return chart.finished()


@styled()
def policy_shares(shares: pd.DataFrame) -> Chart:
    """The share of each method's (a row's) decisions that each policy (a column) won."""
    chart = Chart((WIDE[0], 1.2 + 0.35 * len(shares)))
    axes = chart.panel("Decisions won, %", grid=None)
    colours = {k: c for k, c in _policy_colours(list(shares)).items() if shares[k].any()}
    left = np.zeros(len(shares))
    for name, colour in colours.items():
        percent = 100 * shares[name].to_numpy()
        axes.barh(range(len(shares)), percent, left=left, color=colour, ec="white")
        chart.names[name], left = swatch(colour), left + percent
    name_rows(axes, list(shares.index))
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    return chart.finished()


@styled()
def policy_values(q: pd.DataFrame, w: pd.Series, size: Size = WIDE) -> Chart:
    """One agent's Q (a column for each action) and W, both indexed by policy and state."""
    policies = list(q.index.unique(0)[:MOST_POLICIES])
    chart = Chart((size[0], max(size[1], 1.15 + 0.16 * len(policies))), 1, q.shape[1] + 1)

    def table(title: str, values: pd.Series, reach: float) -> Any:
        axes = chart.panel("State", grid=None, whole="x")
        axes.set_title(title)
        cells, reach = values.unstack().loc[policies], max(reach, 1e-3)
        image = axes.imshow(cells, "PuOr_r", Normalize(-reach, reach), aspect="auto")
        name_rows(axes, policies if len(chart.panels) == 1 else [])
        return image

    for action in q:
        image = table(f"Q, {action}", q[action], q.abs().max(axis=None))
        better = (q[action] > q.drop(columns=action).max(axis=1)).unstack(fill_value=False)
        rows, states = np.nonzero(better.loc[policies].to_numpy(bool))
        image.axes.plot(states, rows, ".", color=INK, mec="white", mew=0.5, ms=7)
    chart.colorbar(image, label="Q")
    chart.colorbar(table("W", w, w.abs().max()), label="W")
    chart.notes["the policy's better action"] = sample(color=INK, marker=".", ls="")
    if (count := len(q.index.unique(0))) > len(policies):
        chart.notes[f"the first {len(policies)} of {count} policies"] = sample(ls="")
    return chart.finished()
