"""Hosting capacity: how far uptake can rise within the limits, in each run and over all of them.

A run is one placement, which keeps its devices where they are as the first swept key adds more.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.experiments.results import Results
from gridsim.experiments.statistics import numbers, within_limits
from gridsim.experiments.tables import label_types

UPTAKES = ("fleet.", "pv.", "batteries.", "heat_pumps.", "devices.", "homes", "grid.")
COSTS = ("unserved_kwh", "curtailed_kwh", "discomfort_kelvin_hours")
QUANTILES = {"worst": 0.0, "p10": 0.1, "median": 0.5, "p90": 0.9, "best": 1.0}
FAILED = "failed"  # in place of a limit, for a run that gave no results

_SUPPLIES = ("transformer", "source")


class _Culprit(NamedTuple):
    """Where to find the element behind a metric: the row of this table with the worst value."""

    table: str
    column: str
    kinds: tuple[str, ...] = ()  # of the rows that count, or the kind of a table that has none
    lowest: bool = False


_CULPRITS = {
    "violation_hours": _Culprit("violations", "hours"),
    "overload_hours": _Culprit("violations", "hours", ("line", *_SUPPLIES)),
    "max_loading_percent": _Culprit("branches", "max_loading_percent"),
    "max_line_loading_percent": _Culprit("branches", "max_loading_percent", ("line",)),
    "max_transformer_loading_percent": _Culprit("branches", "max_loading_percent", _SUPPLIES),
    "min_voltage_pu": _Culprit("buses", "min_voltage_pu", ("low_voltage",), lowest=True),
    "max_voltage_pu": _Culprit("buses", "max_voltage_pu", ("high_voltage",)),
}


def is_hosting_study(results: Results) -> bool:
    """Whether it has `limits`, and first sweeps a number that adds to what the network carries."""
    if not (results.scenario.kind == "charging" and results.scenario.limits and results.swept):
        return False
    key = results.swept[0]
    return key.startswith(UPTAKES) and results.runs[key].dtype.kind in "iuf"


def by_run(results: Results) -> pd.DataFrame:
    """A row for each method, setting of the other swept keys, and run. Empty for other studies.

    `capacity` is the last value before the first that fails, `fails_at`. Either may be NaN. The
    `limit`, and the `kind` and name of the `element`, say what fails. Costs are at the capacity.
    """
    if not is_hosting_study(results):
        return pd.DataFrame()
    key, *others = results.swept
    scenario, values, keys = (
        results.scenario,
        sorted(results.sweep[key]),
        ["method", *others, "run"],
    )
    levels = [list(scenario.methods), *map(results.sweep.get, others), range(scenario.runs)]
    table = pd.MultiIndex.from_product(levels, names=keys).to_frame(index=False)
    types = label_types(scenario.methods, results.sweep)
    table = table.astype({name: types[name] for name in keys})
    runs = numbers(results).assign(**results.runs[keys], within=within_limits(results))

    def runs_at(value: Any) -> pd.DataFrame:
        return (
            table[keys]
            .assign(**{key: value})
            .astype({key: float})
            .merge(runs, "left", [*keys, key])
        )

    held = np.column_stack([runs_at(value)["within"].eq(True) for value in values])
    steps, edges = held.cumprod(axis=1).sum(axis=1), np.array([np.nan, *values, np.nan])
    table["capacity"], table["fails_at"] = edges[steps], edges[steps + 1]
    last, failing = runs_at(table["capacity"]), runs_at(table["fails_at"])
    table["limit"] = _first_limit(results, last, failing).where(table["fails_at"].notna())
    table[["kind", "element"]] = np.full((len(table), 2), None)
    for name, rows in failing[[*keys, key]].groupby(table["limit"]):
        if name in _CULPRITS and _CULPRITS[name].table in results.tables:
            table.loc[rows.index, ["kind", "element"]] = _elements(results, _CULPRITS[name], rows)
    return table.join(last[[name for name in COSTS if name in last]])


def summary(results: Results) -> pd.DataFrame:
    """A row for each method and setting: the capacity's quantiles, and the mean of each cost.

    A quantile is a value that was tried, or NaN if even the first fails. `limit`, `kind` and
    `element` are what most often fails first, which it does in `binding_runs`.
    """
    if (runs := by_run(results)).empty:
        return runs
    rows, keys, cause = [], ["method", *results.swept[1:]], ["limit", "kind", "element"]
    for labels, group in runs.groupby(keys, observed=True):
        ordered = group["capacity"].sort_values(na_position="first").to_numpy()
        places = np.quantile(range(len(group)), list(QUANTILES.values()), method="inverted_cdf")
        causes = group.loc[group["limit"].notna(), cause].value_counts(dropna=False)
        rows.append(
            dict(zip(keys, labels, strict=True))
            | dict(zip(QUANTILES, ordered[places], strict=True))
            | {"runs": len(group), "never_fails": group["fails_at"].isna().sum()}
            | dict(zip(cause, next(iter(causes.index), [None] * 3), strict=True))
            | {"binding_runs": next(iter(causes), 0)}
            | group.filter(COSTS).mean().to_dict()
        )
    return pd.DataFrame(rows)


def _first_limit(results: Results, last: pd.DataFrame, failing: pd.DataFrame) -> pd.Series:
    """Of those that a run breaks, the first that a straight line from its last value crosses."""
    crossings = {}
    for name, limit in results.scenario.limits.items():
        before, after = (runs.reindex(columns=[name])[name] for runs in (last, failing))
        bound = after.clip(limit.min, limit.max)
        crossings[name] = ((bound - before) / (after - before)).fillna(1).mask(after == bound, 2)
    return pd.DataFrame(crossings).idxmin(axis=1).mask(failing["within"].isna(), FAILED)


def _elements(results: Results, culprit: _Culprit, runs: pd.DataFrame) -> Any:
    """The kind and the name of the worst element, in each of these runs."""
    key, labels, columns = results.swept[0], list(runs), results.columns(culprit.table)
    name = "name" if "name" in columns else "element"
    wanted = [*labels, name, culprit.column, *{"kind"}.intersection(columns)]
    rows = results.select(culprit.table, {key: runs[key].unique()}, wanted).astype({key: float})
    if "kind" not in rows:
        rows["kind"] = culprit.kinds[0]
    rows = rows[rows["kind"].isin(culprit.kinds)] if culprit.kinds else rows
    rows = rows.sort_values(culprit.column, ascending=culprit.lowest, kind="stable")
    found = runs.merge(rows.drop_duplicates(labels), how="left")[["kind", name]]
    return found.to_numpy(object, na_value=None)
