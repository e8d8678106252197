"""The tables that sum up a study, as text for the terminal and the report."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.simulation import Metric
from gridsim.errors import suggest
from gridsim.experiments import hosting, statistics
from gridsim.experiments.breaches import MARK, run_breaches
from gridsim.experiments.cells import MISSING, figure, heading, swept_text
from gridsim.experiments.results import Results
from gridsim.experiments.statistics import GAP, headline_metrics
from gridsim.experiments.weakest import HIGH_VOLTAGE, place_name
from gridsim.registry import case_class

TESTS = "Differences between methods"
FIRST = ("bill", "discomfort_kelvin_hours")  # where there are bills, they are the question

_QUANTILES = {"p10": "10%", "median": "Median", "p90": "90%", "best": "Best"}
_COSTS = {
    "unserved_kwh": "Unserved, kWh",
    "curtailed_kwh": "Curtailed, kWh",
    "discomfort_kelvin_hours": "Discomfort, K h",
}


def summary_tables(results: Results, tests: bool = True) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """The title, cells and caption of each table that applies to these results."""
    yield "Comparison", comparison_table(results), caption(results)
    if len(table := capacity_table(results)):
        text = f"The limits are {_limits(results)}. Every run keeps them as far as a method holds."
        if len(spread := hosting_table(results)):
            table, text = table.merge(spread), text + _hosting_caption(results)
        title = f"Largest {results.swept[0]} within the limits"
        yield title + " (hosting capacity)" * bool(len(spread)), table, text
    if len(table := published_table(results)):
        yield "Published figures", table, caption(results)
    if tests and len(table := tests_table(results)):
        text = (
            "The first method minus the second, paired by run, ± the 95% confidence interval. "
            "Each p-value has Holm's correction for all the rows of its metric."
        )
        yield TESTS, table, text + _untested(results, len(table))


def caption(results: Results) -> str:
    """What the comparison table's figures and marks mean."""
    runs = results.scenario.runs
    text = f"Means over {runs} runs, ± the 95% confidence interval where runs differ."
    if runs == 1:
        text = "One run of each method. Raise `runs` for confidence intervals."
    if results.failures:
        text += " Some runs failed, and are left out."
    if run_breaches(results).any(axis=None):
        asked = f", as well as {_limits(results)}" * bool(results.scenario.limits)
        text += (
            " * Breaks a limit in at least one run, even if the mean does not. The system's own "
            f"limits count, such as ratings{asked}."
        )
    return " ".join([text, *unknown_metrics(results)])


def unknown_metrics(results: Results) -> list[str]:
    """A line for each name under `limits` or `published` that no run gave a number for."""
    scenario, known = results.scenario, statistics.numbers(results).columns
    named = [*scenario.limits, *(name for entry in scenario.published for name in entry.values)]
    return [
        f"`limits` or `published` names '{name}', which no run gave. {suggest(name, known)}"
        for name in dict.fromkeys(named)
        if name not in known
    ]


def shown_metrics(results: Results) -> list[Metric]:
    """The headline metrics, the gap, and any other metric that breaks a limit."""
    metrics = headline_metrics(results)
    if statistics.gap_percent(results) is not None:
        metrics.insert(_guarded(metrics), GAP)
    metrics.sort(key=lambda metric: metric.name not in FIRST)
    broken, shown = run_breaches(results).any(), {metric.name for metric in metrics}
    for name in ("max_voltage_pu", *results.scenario.limits):
        if broken.get(name) and name not in shown and statistics.has_figures(results.runs, name):
            metrics.append(metric_called(results, name))
            shown.add(name)
    return metrics


def comparison_table(results: Results) -> pd.DataFrame:
    """A row for each sweep point and method, and a column for each of the `shown_metrics`."""
    metrics = shown_metrics(results)
    groups, rows = _groups(results, [metric.name for metric in metrics]), []
    for group in groups:
        row = {"Method": group.method} | group.point
        for m in metrics:
            row[heading(m)] = _estimate(*group.estimates[m.name], m.decimals) + group.mark(m.name)
        rows.append(row)
    table = pd.DataFrame(rows)
    if any(group.broken for group in groups):
        counts = [f"{g.within} of {g.runs}{MARK * bool(g.broken)}" for g in groups]
        table.insert(1 + len(results.swept), "Runs within limits", counts)
    elif results.failures:
        table["Runs"] = [str(group.runs) for group in groups]
    return table


def capacity_table(results: Results) -> pd.DataFrame:
    """For each method, how far the first swept key can rise within the scenario's `limits`."""
    rows = []
    for method, *values, holds_to, fails_at, again in statistics.capacity(results).to_numpy(object):
        holds = "none" if np.isnan(holds_to) else f"{holds_to:,.12g}"
        fails = "none tried" if np.isnan(fails_at) else f"{fails_at:,.12g}"
        others = _point(results.swept[1:], values)
        rows.append({"Method": method, **others, "Holds up to": holds, "First fails at": fails})
        if again:
            rows[-1]["Holds again at"] = fill(", ".join(map(swept_text, again)), 24)
    return pd.DataFrame(rows).fillna("")


def hosting_table(results: Results) -> pd.DataFrame:
    """For each method, the spread of the runs' capacities, what ends them, and what they cost."""
    rows = []
    for found in hosting.summary(results).to_dict("records"):
        largest, others = max(results.sweep[results.swept[0]]), results.swept[1:]
        row = {"Method": found["method"], **_point(others, [found[key] for key in others])}
        for name, title in _QUANTILES.items():
            value = found[name]
            row[title] = "none" if np.isnan(value) else f"{'≥ ' * (value == largest)}{value:,.12g}"
        cause = found["limit"] if found["binding_runs"] else MISSING
        if cause == hosting.FAILED:
            cause = "a run that could not finish"
        if pd.notna(found["element"]):
            kind, name = found["kind"].replace("_", " "), found["element"]
            cause = f"{kind} at {name}" if kind.endswith("voltage") else place_name(kind, name)
        row |= {"Binds first": cause, "In runs": f"{found['binding_runs']} of {found['runs']}"}
        rows.append(row | {title: figure(found[n], 1) for n, title in _COSTS.items() if n in found})
    return pd.DataFrame(rows)


def _hosting_caption(results: Results) -> str:
    text = (
        " A run's own capacity is the last value before it first fails. Its percentiles over the "
        "runs follow, then what most often fails first, and what owners lack at that capacity."
    )
    group = results.swept[0].rpartition(".")[0]
    uptake = getattr(results.scenario, "uptakes", {}).get(group)
    if uptake and uptake.placement != "random" and getattr(uptake, "at", None) is None:
        text += f" Every run has the same placement: set {group}.placement to random."
    return text


def published_table(results: Results) -> pd.DataFrame:
    """Each figure under the scenario's `published`, beside ours."""
    published, known = results.scenario.published, statistics.numbers(results)
    names = list({name for entry in published for name in entry.values if name in known})
    groups, rows = _groups(results, names) if published else [], []
    for entry in published:
        where = _point(list(entry.where), list(entry.where.values()))
        ours = [g for g in groups if g.method == entry.method and where.items() <= g.point.items()]
        point = {key: where.get(key, "") for key in results.swept}
        for group in ours or [_Group(entry.method or "", point, 0, 0, set(), {})]:
            for name, theirs in entry.values.items():
                metric = metric_called(results, name, theirs)
                mean, margin = group.estimates.get(name, (np.nan, np.nan))
                change = 100 * (mean - theirs) / abs(theirs) if theirs else np.nan
                rows.append(
                    {
                        "Source": entry.source,
                        "Method": group.method,
                        **group.point,
                        "Metric": heading(metric),
                        "Published": f"{theirs:,.12g}",
                        "Ours": _estimate(mean, margin, metric.decimals) + group.mark(name),
                        "Difference, %": figure(change, 1, sign="+"),
                    }
                )
    return pd.DataFrame(rows)


def tests_table(results: Results) -> pd.DataFrame:
    """Welch's test and the paired difference for each pair of methods."""
    rows = []
    for test in statistics.differences(results).to_dict("records"):
        metric, difference = metric_called(results, test["metric"]), test["difference"]
        rows.append(
            {"Metric": heading(metric)}
            | _point(results.swept, [test[key] for key in results.swept])
            | {
                "Method": test["method"],
                "Against": test["other"],
                "Difference": _estimate(difference, test["high"] - difference, metric.decimals),
                "Welch's p": _p_value(test["welch_p_holm"]),
                "Paired p": _p_value(test["paired_p_holm"]),
            }
        )
    return pd.DataFrame(rows)


class _Group(NamedTuple):
    """One method's runs at one sweep point."""

    method: str
    point: dict[str, str]
    runs: int
    within: int  # the runs that break no limit
    broken: set[str]  # the metrics that break one in any run
    estimates: dict[str, tuple[float, float]]  # the mean and its margin, by metric

    def mark(self, metric: str) -> str:
        return MARK * (metric in self.broken)


def _groups(results: Results, metrics: list[str]) -> list[_Group]:
    keys, groups = [*results.swept, "method"], {}
    labels = [results.runs[key] for key in keys]
    for (*values, method), own in run_breaches(results).groupby(labels, observed=True):
        flags, point = own.to_numpy(bool), _point(results.swept, values)
        within, broken = int((~flags.any(axis=1)).sum()), set(own.columns[flags.any(axis=0)])
        groups[*values, method] = _Group(method, point, len(own), within, broken, {})
    means = statistics.means(results, metrics)[[*keys, "metric", "mean", "high"]]
    for *place, metric, mean, high in means.to_numpy(object):
        groups[tuple(place)].estimates[metric] = mean, high - mean
    return list(groups.values())


def _untested(results: Results, tests: int) -> str:
    methods, metrics = len(results.scenario.methods), len(headline_metrics(results)[:2])
    pairs = methods * (methods - 1) // 2 * len(results.points) * metrics
    return (
        f" {pairs - tests:,} of the {pairs:,} comparisons have no test, because neither method "
        "varies between runs, so that the difference in the first table is exact, or because "
        "values are missing."
    ) * (tests < pairs)


def _guarded(metrics: list[Metric]) -> int:
    """How many metrics lead up to the one that shows cheating, and so must be seen together."""
    guards = (i + 1 for i, m in enumerate(metrics) if m.name in ("violation_mw", "unserved_kwh"))
    return next(guards, 1)


def metric_called(results: Results, name: str, example: float = 0) -> Metric:
    known = {m.name: m for m in (GAP, HIGH_VOLTAGE, *case_class(results.scenario.kind).metrics)}
    return known.get(name, Metric(name, name, decimals=0 if abs(example) >= 1000 else 3))


def _point(keys: list[str], values: list[Any]) -> dict[str, str]:
    return dict(zip(keys, map(swept_text, values), strict=True))


def _estimate(mean: float, margin: float, decimals: int) -> str:
    """A margin that would round to nothing is left out."""
    text = figure(mean, decimals)
    return f"{text} ± {figure(margin, decimals)}" if round(margin, decimals) > 0 else text


def _p_value(p: float) -> str:
    return MISSING if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _limits(results: Results) -> str:
    return ", ".join(
        f"{name} {sign} {bound:,.12g}"
        for name, limit in results.scenario.limits.items()
        for sign, bound in (("≥", limit.min), ("≤", limit.max))
        if bound is not None
    )
