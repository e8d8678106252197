"""Figures of results."""

from collections.abc import Iterator
from datetime import timedelta

from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure

from gridsim.experiments.results import Results


def _axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def learning_curves(results: Results, column: str, label: str) -> Figure:
    figure, axes = _axes("Training episode", label)
    for method, rows in results.learning.groupby("method", observed=True):
        curve = rows.groupby("episode")[column].mean()
        axes.plot(curve.rolling(1 + len(curve) // 100, min_periods=1).mean(), label=method)
    figure.legend(loc="outside right upper")
    return figure


def schedule(results: Results, method: str) -> Figure:
    figure, axes = _axes("Hour", "Output, MW")
    rows = results.agents.query("method == @method and run == 0")
    power = rows.pivot(index="step", columns="agent", values="power_mw")
    axes.stackplot(power.index + 1, power.to_numpy().T, labels=list(power.columns), step="mid")
    figure.legend(loc="outside right upper")
    return figure


def load_profile(results: Results) -> Figure:
    figure, axes = _axes("Time", "Transformer load, kW")
    grid = results.grid.query("run == 0")
    grid = grid[grid.time < grid.time.min() + timedelta(days=2)]
    for method, rows in grid.groupby("method", observed=True):
        axes.step(rows.time, rows.transformer_kw, where="post", label=method)
    axes.step(rows.time, rows.base_load_kw, where="post", color="black", label="base load")
    axes.xaxis.set_major_formatter(DateFormatter("%H:%M"))
    figure.legend(loc="outside right upper")
    return figure


def report_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure of the report, with its title."""
    if results.scenario.kind == "dispatch":
        for method in results.scenario.methods:
            yield f"Schedule: {method}, first run", schedule(results, method)
        objective = ("cost", "Cost, $")
    else:
        yield "Transformer load, first run", load_profile(results)
        objective = ("par", "Peak to average")
    if len(results.learning):
        yield "Learning curves", learning_curves(results, *objective)
