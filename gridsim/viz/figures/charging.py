"""Cars and their transformer: load, charge, and the policies that decide."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.colors import ListedColormap
from matplotlib.dates import date2num
from matplotlib.patches import Rectangle

from gridsim.viz.style import (
    FAINT,
    INK,
    MUTED,
    PALETTE,
    WIDE,
    Chart,
    Look,
    Size,
    clock_ticks,
    name_ticks,
    plain,
    whole_ticks,
)

MOST_SEPARATE_CARS = 60
CAR_STATES = {"charging": PALETTE[2], "plugged in": PALETTE[0], "away": FAINT}


def transformer_load(
    load_kw: pd.DataFrame,
    base_kw: pd.Series,
    rating_kva: float | None,
    looks: Mapping[str, Look],
    size: Size = WIDE,
) -> Chart:
    """Each method's load (a column) over the base load. Both are indexed by the steps' starts."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel("", "Transformer load, kW")
    edges = _edges(base_kw.index)
    base = axes.stairs(base_kw, edges, fill=True, color=FAINT)
    for label, own_kw in load_kw.items():
        look = looks[str(label)]
        key[str(label)] = axes.stairs(
            own_kw, edges, baseline=None, color=look.colour, ls=look.dashes, lw=1.3
        )
    key["base load"] = base
    if rating_kva:
        key[f"rating, {rating_kva:,.0f} kVA"] = axes.axhline(rating_kva, color=INK, ls=":", lw=1.2)
    values = np.array([0, rating_kva or 1, *base_kw, *load_kw.to_numpy().ravel()])
    axes.set(xlim=(edges[0], edges[-1]), ylim=(np.nanmin(values), 1.08 * np.nanmax(values)))
    clock_ticks(axes)
    chart.key(key)
    return chart


def duration_curves(
    values: Mapping[str, pd.Series],
    title: str,
    looks: Mapping[str, Look],
    limit: float | None = None,
    size: Size = WIDE,
) -> Chart:
    """For what share of the time each method's value is exceeded."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel("Share of the time at or above this level, %", title)
    shares = np.linspace(0, 1, 200) ** 2  # finest where the curve is steepest
    for label, own in values.items():
        look = looks[label]
        (key[label],) = axes.plot(
            100 * shares, np.nanquantile(own, 1 - shares), color=look.colour, ls=look.dashes
        )
    if limit:
        key["rating"] = axes.axhline(limit, color=INK, ls=":", lw=1.2)
    axes.set(xlim=(-0.5, 100), ylim=(0, None))
    chart.key(key)
    return chart


def charge_by_time(
    soc: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], size: Size = WIDE
) -> Chart:
    """Each method's mean state of charge and the range over its cars (columns), by time."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel("", "State of charge, %")
    for label, own in soc.items():
        percent, look = 100 * own, looks[label]
        (key[label],) = axes.plot(percent.mean(axis=1), color=look.colour, ls=look.dashes)
        low, high = percent.min(axis=1), percent.max(axis=1)
        axes.fill_between(own.index, low, high, color=look.colour, alpha=0.12, lw=0)
    axes.margins(x=0)
    clock_ticks(axes)
    chart.key(key)
    return chart


def car_charges(soc: np.ndarray, state: np.ndarray, size: Size = WIDE) -> Chart:
    """A bar for each car, coloured by its state: a position in CAR_STATES.

    Many cars are sorted by state and charge, which stays legible at any number.
    """
    chart, few = Chart(size), len(soc) <= MOST_SEPARATE_CARS
    axes = chart.panel("Car" if few else "Cars, sorted", "State of charge, %")
    order = np.arange(len(soc)) if few else np.lexsort((soc, state))
    percent, state, key = 100 * soc[order], state[order], dict[str, Artist]()
    for code, (name, colour) in enumerate(CAR_STATES.items()):
        cars = np.flatnonzero(state == code)
        if few:
            axes.bar(cars, percent[cars], color=colour)
        elif len(cars):
            axes.fill_between(cars + 0.5, percent[cars], step="mid", color=colour, lw=0)
        key[f"{name}: {len(cars):,}"] = Rectangle((0, 0), 1, 1, color=colour)
    axes.set(xlim=(-0.6, len(soc) - 0.4), ylim=(0, 100))
    whole_ticks(axes.xaxis)
    chart.key(key)
    return chart


def winning_policies(winners: pd.DataFrame, names: Sequence[str], size: Size = WIDE) -> Chart:
    """Who decided for each car (a column) at each time: a position in `names`, or -1 for no one."""
    chart = Chart(size)
    axes = chart.panel("", "Car")
    colours = [PALETTE[number % len(PALETTE)] for number in range(len(names))]
    edges, cars = _edges(winners.index), winners.shape[1]
    axes.imshow(
        winners.to_numpy().T,
        cmap=ListedColormap(["white", *colours]),
        vmin=-1.5,
        vmax=len(names) - 0.5,
        extent=(edges[0], edges[-1], -0.5, cars - 0.5),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    axes.grid(False)
    whole_ticks(axes.yaxis)
    clock_ticks(axes)
    chart.key({n: Rectangle((0, 0), 1, 1, color=c) for n, c in zip(names, colours, strict=True)})
    return chart


def policy_shares(shares: pd.DataFrame) -> Chart:
    """The share of each method's (a row's) decisions that each policy (a column) won."""
    chart, key = Chart((WIDE[0], 1.2 + 0.35 * len(shares))), dict[str, Artist]()
    axes = chart.panel("Decisions won, %")
    left = np.zeros(len(shares))
    for number, (name, share) in enumerate(shares.items()):
        colour = PALETTE[number % len(PALETTE)]
        axes.barh(range(len(shares)), 100 * share, left=left, color=colour, ec="white")
        key[str(name)], left = Rectangle((0, 0), 1, 1, color=colour), left + 100 * share.to_numpy()
    name_ticks(axes.yaxis, shares.index)
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    axes.grid(False)
    chart.key(key)
    return chart


def policy_values(q: pd.DataFrame, w: pd.Series, size: Size = WIDE) -> Chart:
    """One agent's Q (a column for each action) and W, both indexed by policy and state."""
    policies, chart, key = q.index.unique(0), Chart(size), dict[str, Artist]()
    columns = min(len(policies), 4)
    rows = -(-len(policies) // columns)
    chart.set_figheight(size[1] * (0.4 + 0.6 * rows))
    for place, policy in enumerate(policies):
        axes = chart.panel("State", "" if place % columns else "Value", rows, columns, place + 1)
        axes.set_title(plain(policy), fontsize=10, loc="left")
        for (action, values), colour in zip(
            q.loc[policy].items(), (PALETTE[0], PALETTE[2]), strict=True
        ):
            (key[f"Q, {action}"],) = axes.plot(values, ".-", color=colour, lw=1, ms=4)
        key["W"] = axes.fill_between(
            w.loc[policy].index, w.loc[policy], step="mid", color=MUTED, alpha=0.35, lw=0
        )
        whole_ticks(axes.xaxis)
    chart.key(key)
    return chart


def _edges(starts: pd.Index) -> np.ndarray:
    """Where equal steps begin and end, as matplotlib's dates."""
    days = date2num(starts)
    return np.append(days, 2 * days[-1] - days[-2])
