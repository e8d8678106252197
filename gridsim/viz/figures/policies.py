"""Inside W-learning agents: which policy wins, what it has learned, and what neighbours send."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from gridsim.viz.style import (
    ALARM,
    FAINT,
    INK,
    PALETTE,
    WIDE,
    Chart,
    Size,
    clock_ticks,
    name_ticks,
    step_edges,
    whole_ticks,
)

MOST_LINKED_CARS = 16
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


def _swatch(colour: Any) -> Rectangle:
    return Rectangle((0, 0), 1, 1, color=colour)


def winning_policies(winners: pd.DataFrame, names: Sequence[str], size: Size = WIDE) -> Chart:
    """Who decided for each car (a column) at each time: a position in `names`, or -1 for no one."""
    chart, colours = Chart(size), _policy_colours(names)
    axes = chart.panel("", "Car")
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
    axes.grid(False)
    whole_ticks(axes.yaxis)
    clock_ticks(axes)
    chart.key({names[code]: _swatch(colours[names[code]]) for code in np.unique(codes[codes >= 0])})
    return chart


def policy_shares(shares: pd.DataFrame) -> Chart:
    """The share of each method's (a row's) decisions that each policy (a column) won."""
    chart = Chart((WIDE[0], 1.2 + 0.35 * len(shares)))
    axes = chart.panel("Decisions won, %")
    colours = {k: c for k, c in _policy_colours(list(shares)).items() if shares[k].any()}
    left = np.zeros(len(shares))
    for name, colour in colours.items():
        percent = 100 * shares[name].to_numpy()
        axes.barh(range(len(shares)), percent, left=left, color=colour, ec="white")
        left = left + percent
    name_ticks(axes.yaxis, shares.index)
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    axes.grid(False)
    chart.key({name: _swatch(colour) for name, colour in colours.items()})
    return chart


def policy_values(q: pd.DataFrame, w: pd.Series, size: Size = WIDE) -> Chart:
    """One agent's Q (a column for each action) and W, both indexed by policy and state."""
    chart, policies = Chart(size), q.index.unique(0)[:MOST_POLICIES]
    tables = {f"Q, {action}": (q[action], q) for action in q} | {"W": (w, w)}
    for place, (title, (values, scale)) in enumerate(tables.items(), 1):
        axes = chart.panel("State", "", 1, len(tables), place)
        axes.set_title(title, fontsize=10, loc="left")
        reach = max(np.abs(scale.to_numpy()).max(), 1e-3)
        cells = values.unstack().loc[policies]
        image = axes.imshow(cells, "PuOr_r", Normalize(-reach, reach), aspect="auto")
        if values is not w:
            better = (values > q.drop(columns=values.name).max(axis=1)).unstack(fill_value=False)
            rows, states = np.nonzero(better.loc[policies].to_numpy(bool))
            axes.plot(states, rows, ".", color=INK, mec="white", mew=0.5, ms=7)
        if place >= len(tables) - 1:
            chart.colorbar(image, ax=axes).ax.tick_params(labelsize=8)
        name_ticks(axes.yaxis, policies if place == 1 else [])
        whole_ticks(axes.xaxis)
        axes.grid(False)
    chart.key({"the policy's better action": Line2D([], [], color=INK, marker=".", ls="")})
    return chart


def transfer_links(links: pd.DataFrame, agent: int, size: Size = WIDE) -> Chart:
    """The `messages` from each `sender` to each `receiver`, among the cars nearest to one."""
    graph = nx.from_pandas_edgelist(links, "sender", "receiver")
    graph.add_node(agent)
    cars = sorted(islice(nx.bfs_tree(graph, agent), MOST_LINKED_CARS))
    links = links[links.sender.isin(cars) & links.receiver.isin(cars)]
    places = pd.Series(1j * np.exp(-2j * np.pi * np.arange(len(cars)) / len(cars)), cars)
    places = 1.7 * places.map(np.real) + 1j * places.map(np.imag)
    starts, ends = places[links.sender].to_numpy(), places[links.receiver].to_numpy()
    heading = (ends - starts) / np.abs(ends - starts)
    starts, ends = starts + (0.13 + 0.04j) * heading, ends + (-0.13 + 0.04j) * heading
    chart = Chart(size)
    axes = chart.add_subplot(aspect="equal", xlim=(-1.9, 1.9), ylim=(-1.2, 1.2))
    axes.set_axis_off()
    arrows = axes.quiver(
        *(starts.real, starts.imag, (ends - starts).real, (ends - starts).imag, links.messages),
        cmap="viridis_r",
        norm=Normalize(0, links.messages.to_numpy().max(initial=1)),
        angles="xy",
        scale_units="xy",
        scale=1,
        width=0.008,
    )
    for car, place in places.items():
        colour = ALARM if car == agent else INK
        axes.text(
            place.real,
            place.imag,
            str(car),
            ha="center",
            va="center",
            color=colour,
            size=9,
            weight="bold",
        )
    chart.colorbar(arrows, label="Messages sent", aspect=28).ax.tick_params(labelsize=8)
    return chart
