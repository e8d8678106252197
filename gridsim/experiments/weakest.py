"""Where and when the network comes closest to its limits, by name."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from gridsim.engine.simulation import Metric
from gridsim.experiments.breaches import MARK, run_breaches
from gridsim.experiments.cells import figure, heading, swept_text, time_text
from gridsim.experiments.results import Results

LOADING = Metric("max_loading_percent", "Peak loading", "%", 1)
LOW_VOLTAGE = Metric("min_voltage_pu", "Lowest voltage", "pu", 3)
HIGH_VOLTAGE = Metric("max_voltage_pu", "Highest voltage", "pu", 3)
TABLES = {LOADING: "branches", LOW_VOLTAGE: "buses", HIGH_VOLTAGE: "buses"}


class Spot(NamedTuple):
    """One metric's worst value."""

    metric: Metric
    value: float
    place: str
    time: Any
    run: int  # its label in the runs table


def place_name(kind: str, name: str) -> str:
    """A name such as `line 5` needs no word for its kind."""
    return name if name.lower().startswith((kind, "trafo")) else f"{kind} '{name}'"


def worst_row(values: pd.Series, metric: Metric) -> Any:
    return values.idxmin() if metric.name.startswith("min_") else values.idxmax()


def run_labels(results: Results, run: int) -> Mapping[str, Any]:
    """What picks one run's rows out of any table."""
    return results.runs.loc[run, ["method", *results.swept, "run"]].to_dict()


def worst_spot(results: Results, runs: pd.DataFrame, metric: Metric) -> Spot | None:
    """In the worst of these runs. Results without a network, or from gridsim 0.1, have none."""
    if TABLES[metric] not in results.tables or not runs.filter([metric.name]).count().any():
        return None
    run = worst_row(runs[metric.name], metric)
    elements = results.select(TABLES[metric], run_labels(results, run))
    if elements.empty:
        return None
    row = elements.loc[worst_row(elements[metric.name], metric)]
    time = row[f"{metric.name.rpartition('_')[0]}_time"]
    return Spot(
        metric, row[metric.name], place_name(row.get("kind", "bus"), row["name"]), time, run
    )


def weakest_table(results: Results) -> pd.DataFrame:
    """Each method's worst loading and voltages over all its runs, with the place and the time."""
    broken, rows = run_breaches(results), []
    for spot in _spots(results, broken):
        labels, name = run_labels(results, spot.run), spot.metric.name
        mark = MARK * bool(name in broken and broken.at[spot.run, name])
        rows.append(
            {
                "Method": labels["method"],
                "Metric": heading(spot.metric),
                "Worst": figure(spot.value, spot.metric.decimals) + mark,
                "Where": spot.place,
                "When": time_text(spot.time, results.scenario),
                **{key: swept_text(labels[key]) for key in results.swept},
                "Run": str(labels["run"]),
            }
        )
    return pd.DataFrame(rows)


def _spots(results: Results, broken: pd.DataFrame) -> Iterator[Spot]:
    """The highest voltage is the supply's own unless homes export."""
    exports = results.runs.filter(["peak_export_kw"]).any(axis=None)
    rises = exports or broken.filter([HIGH_VOLTAGE.name]).any(axis=None)
    for metric in TABLES if rises else (LOADING, LOW_VOLTAGE):
        for _, runs in results.runs.groupby("method", observed=True):
            if spot := worst_spot(results, runs, metric):
                yield spot
