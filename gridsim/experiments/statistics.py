"""Means, confidence intervals and tests between methods, as numbers."""

from collections.abc import Sequence
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from gridsim.experiments.results import Results
from gridsim.registry import case_class
from gridsim.simulation import Metric

CONFIDENCE = 0.95
GAP = Metric("gap_percent", "Gap to optimum", "%", 2)


def headline_metrics(results: Results) -> list[Metric]:
    """The kind's headline metrics that these results have."""
    runs = results.runs
    metrics = case_class(results.scenario.kind).metrics
    return [m for m in metrics if m.name != GAP.name and m.name in runs and runs[m.name].count()]


def mean_and_margin(values: ArrayLike) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval by Student's t: NaN for one value."""
    sample = np.asarray(values, float)
    if len(sample) < 2 or not np.isfinite(sample).all():
        return (sum(sample.tolist()) / len(sample) if len(sample) else np.nan), np.nan
    if sample.min() == sample.max():
        return sample[0], 0.0
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(sample) - 1)
    return sample.mean(), quantile * sample.std(ddof=1) / np.sqrt(len(sample))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) correction of a family of p-values. NaN is no test, and stays NaN."""
    p = np.array(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return p


def gap_percent(results: Results) -> pd.Series | None:
    """Each run's gap: the kind's own, or else the first headline metric's against an optimum."""
    runs, metrics = results.runs, headline_metrics(results)
    if GAP.name in runs and runs[GAP.name].count():
        return runs[GAP.name]
    optima = [label for label, m in results.scenario.methods.items() if m.type == "optimum"]
    if not (optima and metrics):
        return None
    keys, name = [*results.swept, "run"], metrics[0].name
    optimum = runs.loc[runs["method"] == optima[0], [*keys, name]]
    best = runs[keys].merge(optimum, how="left")[name].to_numpy()
    return 100 * (runs[name] - best) / np.abs(best)


def within_limits(results: Results) -> pd.Series:
    """Whether each run is feasible and meets the scenario's `limits`. A missing value does not."""
    runs = results.runs
    within = runs["feasible"].ne(False) if "feasible" in runs else pd.Series(True, runs.index)
    for name, limit in results.scenario.limits.items():
        low = -np.inf if limit.min is None else limit.min
        high = np.inf if limit.max is None else limit.max
        within &= runs[name].between(low, high) if name in runs else False
    return within


def means(results: Results, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """Each metric's `mean` with its interval, `low` to `high`, by method and sweep point."""
    runs, keys = results.runs, ["method", *results.swept]
    if (gap := gap_percent(results)) is not None:
        runs = runs.assign(**{GAP.name: gap})
    if metrics is None:
        metrics = [name for name in runs.select_dtypes("number") if name not in (*keys, "run")]
    rows = []
    for labels, group in runs.groupby(keys, observed=True):
        for name in metrics:
            mean, margin = mean_and_margin(group[name])
            rows.append((*labels, name, len(group), mean, mean - margin, mean + margin))
    table = pd.DataFrame(rows, columns=[*keys, "metric", "runs", "mean", "low", "high"])
    return table.astype(runs.dtypes[keys])


def differences(results: Results, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """Every pair of methods at each sweep point; by default, on the first two headline metrics.

    Runs of one number share their trips and demand, so `difference` (`method` minus `other`) and
    its interval are paired. Holm's correction covers all pairs and points of one metric.
    """
    if metrics is None:
        metrics = [metric.name for metric in headline_metrics(results)[:2]]
    runs, swept = results.runs, results.swept
    points = list(runs.groupby(swept, observed=True)) if swept else [((), runs)]
    rows = []
    for name in metrics:
        for values, group in points:
            by_method = group.pivot(index="run", columns="method", values=name).astype(float)
            for first, second in combinations(by_method.sort_index(axis=1), 2):
                if test := _compare(by_method[first].to_numpy(), by_method[second].to_numpy()):
                    rows.append((*values, name, first, second, *test))
    numbers = ["pairs", "difference", "low", "high", "welch_p", "paired_p"]
    table = pd.DataFrame(rows, columns=[*swept, "metric", "method", "other", *numbers])
    for test_name in ("welch_p", "paired_p"):
        table[f"{test_name}_holm"] = table.groupby("metric")[test_name].transform(holm)
    return table


def _compare(first: NDArray[np.float64], second: NDArray[np.float64]) -> tuple[Any, ...]:
    """Nothing, unless both have two runs and either varies: a test needs a spread."""
    both = np.isfinite(first) & np.isfinite(second)
    samples = first[np.isfinite(first)], second[np.isfinite(second)]
    if both.sum() < 2 or not any(map(_varies, samples)):
        return ()
    moments = [number for s in samples for number in (s.mean(), s.std(ddof=1), len(s))]
    welch_p = stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue
    paired = first[both] - second[both]
    mean, margin = mean_and_margin(paired)
    varies = np.ptp(paired) > 1e-12 * np.abs(first[both]).max()
    paired_p = stats.ttest_1samp(paired, 0).pvalue if varies else np.nan
    return len(paired), mean, mean - margin, mean + margin, welch_p, paired_p


def _varies(sample: NDArray[np.float64]) -> bool:
    """By more than rounding."""
    return np.ptp(sample) > 1e-12 * np.abs(sample).max()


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
    rows, values = [], sorted(results.scenario.sweep[key])
    groups = runs.assign(within=within_limits(results)).groupby(["method", *others], observed=True)
    for labels, group in groups:
        passes = group.groupby(key)["within"].sum()
        held = [passes.get(value) == results.scenario.runs for value in values] + [False]
        first_failure = held.index(False)
        edges = [np.nan, *values, np.nan][first_failure : first_failure + 2]
        again = list(compress(values[first_failure:], held[first_failure:]))
        rows.append((*labels, *edges, again))
    return pd.DataFrame(rows, columns=["method", *others, "holds_to", "fails_at", "holds_again"])
