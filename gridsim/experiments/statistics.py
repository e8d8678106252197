"""Means, confidence intervals and tests between methods, as numbers."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit  # Student's t, without the slow import of scipy.stats

from gridsim.engine.simulation import Metric
from gridsim.experiments.results import Results
from gridsim.registry import case_class

CONFIDENCE = 0.95
ROUNDING = 1e-12  # a smaller relative spread is none
GAP = Metric("gap_percent", "Gap to optimum", "%", 2)
ZERO_IF_UNMODELLED = ("emissions", "loss_mwh")


def estimates(groups: Any) -> pd.DataFrame:
    """The `runs` in each group of a series, and their `mean` with its interval, `low` to `high`.

    A mean is never taken over only the runs that have a value. Equal values are their own mean.
    """
    each = groups.agg(["size", "count", "mean", "sem", "min", "max"])
    mean = each["mean"].mask(each["min"] == each["max"], each["min"])
    mean = mean.where(each["count"] == each["size"])
    interval = _interval(mean, each["sem"], each["size"])
    return pd.DataFrame({"runs": each["size"], "mean": mean, **interval})


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) correction of a family of p-values. NaN is no test, and stays NaN."""
    p = np.array(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return p


def has_figures(table: pd.DataFrame, name: str) -> bool:
    """Whether the table has this column, with something in it to show."""
    if name not in table:
        return False
    return table[name].any() if name in ZERO_IF_UNMODELLED else table[name].count() > 0


def headline_metrics(results: Results) -> list[Metric]:
    """The kind's headline metrics that these results have."""
    metrics = case_class(results.scenario.kind).metrics
    return [m for m in metrics if m.name != GAP.name and has_figures(results.runs, m.name)]


def gap_percent(results: Results) -> pd.Series | None:
    """Each run's gap: the kind's own, or else against the first optimum, on its objective."""
    runs, metrics = results.runs, headline_metrics(results)
    if has_figures(runs, GAP.name):
        return runs[GAP.name]
    optima = [label for label, m in results.scenario.methods.items() if m.type == "optimum"]
    if not (optima and metrics):
        return None
    keys, name = [*results.swept, "run"], metrics[0].name
    if getattr(results.scenario.methods[optima[0]], "objective", None) == "cost":
        name = "bill"
    elif "par" in runs and runs["par"].isna().any() and "lossless_peak_kw" in runs:
        name = "lossless_peak_kw"
    optimum = runs.loc[runs["method"] == optima[0], [*keys, name]]
    best = runs[keys].merge(optimum, how="left")[name].to_numpy()
    return 100 * (runs[name] - best) / np.abs(best)


def numbers(results: Results) -> pd.DataFrame:
    """The runs table's numbers, with the gap to the optimum. True and false are 1 and 0."""
    runs, gap = results.runs.select_dtypes(["number", "bool"]).astype(float), gap_percent(results)
    return runs if gap is None else runs.assign(**{GAP.name: gap})


def within_limits(results: Results) -> pd.Series:
    """Whether each run is feasible and meets the scenario's `limits`. A missing value does not."""
    runs, values = results.runs, numbers(results)
    within = runs["feasible"].ne(False) if "feasible" in runs else pd.Series(True, runs.index)
    for name, limit in results.scenario.limits.items():
        low = -np.inf if limit.min is None else limit.min
        high = np.inf if limit.max is None else limit.max
        within &= values[name].between(low, high) if name in values else False
    return within


def means(results: Results, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """Each metric's `mean` with its interval, `low` to `high`, by method and sweep point."""
    if metrics is None:
        others = [*results.swept, "run", *results.runs.select_dtypes("bool")]
        metrics = [name for name in numbers(results) if name not in others]
    groups = _long(results, metrics).groupby(["method", *results.swept, "metric"], observed=True)
    return estimates(groups["value"]).reset_index().astype({"metric": object})


def differences(results: Results, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """Every pair of methods at each sweep point; by default, on the first two headline metrics.

    Runs of one number share their trips and demand, so `difference` (`method` minus `other`) and
    its interval are paired. Holm's correction covers all pairs and points of one metric.
    """
    if metrics is None:
        metrics = [metric.name for metric in headline_metrics(results)[:2]]
    keys = ["metric", *results.swept]
    values = _long(results, metrics).pivot(index=[*keys, "method"], columns="run", values="value")
    values = values.sort_index().where(np.isfinite)
    labels = values.index.to_frame(index=False).reset_index(names="row")
    pairs = labels.merge(labels.rename(columns={"method": "other", "row": "other_row"}), on=keys)
    pairs = pairs[pairs["row"] < pairs["other_row"]]
    first, second = (values.iloc[pairs[row]].set_axis(pairs.index) for row in ("row", "other_row"))
    table = pairs[[*results.swept, "metric", "method", "other"]].assign(**_compare(first, second))
    table = table.dropna(subset="welch_p").astype({"metric": object}).reset_index(drop=True)
    for test in ("welch_p", "paired_p"):
        table[f"{test}_holm"] = table.groupby("metric")[test].transform(holm)
    return table


def capacity(results: Results) -> pd.DataFrame:
    """How far the first swept key can rise with every run of a method within the `limits`.

    `holds_to` is the last value before the first that fails, `fails_at`. Either may be NaN.
    `holds_again` lists the values beyond that which are within the limits.
    """
    runs = results.runs
    if not (results.scenario.limits and results.swept):
        return pd.DataFrame()
    key, *others = results.swept
    if runs[key].dtype.kind not in "iuf":
        return pd.DataFrame()
    rows, values = [], sorted(results.sweep[key])
    groups = runs.assign(within=within_limits(results)).groupby(["method", *others], observed=True)
    for labels, group in groups:
        passes = group.groupby(key)["within"].sum()
        held = [passes.get(value) == results.scenario.runs for value in values] + [False]
        first_failure = held.index(False)
        edges = [np.nan, *values, np.nan][first_failure : first_failure + 2]
        again = list(compress(values[first_failure:], held[first_failure:]))
        rows.append((*labels, *edges, again))
    return pd.DataFrame(rows, columns=["method", *others, "holds_to", "fails_at", "holds_again"])


def _long(results: Results, metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each run and `metric`, with its `value`."""
    labels = pd.MultiIndex.from_frame(results.runs[["method", *results.swept, "run"]])
    values = numbers(results)[list(metrics)].set_axis(labels).rename_axis(columns="metric")
    table = values.stack(future_stack=True).reset_index(name="value")
    return table.astype({"metric": pd.CategoricalDtype(metrics), "value": float})


def _interval(mean: pd.Series, standard_error: pd.Series, count: pd.Series) -> dict[str, Any]:
    """A mean's 95% interval, by Student's t: NaN for one value."""
    half = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * standard_error
    return {"low": mean - half, "high": mean + half}


def _compare(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, Any]:
    """Row by row. There is no test without two pairs of runs, or without a spread."""
    (mean_a, error_a, size_a), (mean_b, error_b, size_b), (difference, paired_error, pairs) = (
        (x.mean(axis=1), x.sem(axis=1), x.count(axis=1)) for x in (first, second, first - second)
    )
    error = np.hypot(error_a, error_b)
    freedom = error**4 / (error_a**4 / (size_a - 1) + error_b**4 / (size_b - 1))  # Welch, 1947
    rounding = ROUNDING * np.maximum(abs(mean_a), abs(mean_b))
    welch_p = 2 * stdtr(freedom, -abs(mean_a - mean_b) / error)
    paired_p = 2 * stdtr(pairs - 1, -abs(difference) / paired_error)
    return {
        "pairs": pairs,
        "difference": difference,
        **_interval(difference, paired_error, pairs),
        "welch_p": welch_p.where((pairs > 1) & (error > rounding)),
        "paired_p": paired_p.where(paired_error > rounding),
    }
