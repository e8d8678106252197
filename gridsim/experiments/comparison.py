"""The tables that sum up a study, as text for the terminal and the report."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from gridsim.experiments import statistics
from gridsim.experiments.results import Results
from gridsim.experiments.statistics import GAP, headline_metrics, mean_and_margin
from gridsim.experiments.tables import rows_where
from gridsim.registry import case_class
from gridsim.scenario.sweep import as_text
from gridsim.simulation import Metric

CAPTION = "Means over the runs, ± the 95% confidence interval."
TESTS = "Differences between methods"
MISSING = "-"


def summary_tables(results: Results) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """The title, cells and caption of each table that applies to these results."""
    yield "Comparison", comparison_table(results), caption(results)
    if len(table := capacity_table(results)):
        text = f"Every run is within the limits up to this value: {_limits(results)}."
        yield f"Largest {results.swept[0]} within the limits", table, text
    if len(table := published_table(results)):
        yield "Published figures", table, CAPTION
    if len(table := tests_table(results)):
        text = (
            "The first method minus the second, paired by run, ± the 95% confidence interval. "
            "Each p-value has Holm's correction for all the rows of its metric."
        )
        yield TESTS, table, text


def caption(results: Results) -> str:
    """What the comparison table's figures and marks mean."""
    runs = results.scenario.runs
    text = f"Means over {runs} runs, ± the 95% confidence interval where runs differ."
    if runs == 1:
        text = "One run of each method. Raise `runs` for confidence intervals."
    if results.failures:
        text += " Some runs failed, and are left out."
    if not statistics.within_limits(results).all():
        limits = f" or outside the limits ({_limits(results)})" if results.scenario.limits else ""
        text += f" * Infeasible{limits} in at least one run."
    return text


def comparison_table(results: Results) -> pd.DataFrame:
    """A row for each sweep point and method, and a column for each headline metric."""
    runs = results.runs.assign(within=statistics.within_limits(results))
    metrics = headline_metrics(results)
    if (gap := statistics.gap_percent(results)) is not None:
        runs[GAP.name] = gap
        metrics.insert(_guarded(metrics), GAP)
    rows = []
    for (*values, method), group in runs.groupby([*results.swept, "method"], observed=True):
        row = {"Method": method} | _point(results, values)
        row |= {_title(m): _estimate(*mean_and_margin(group[m.name]), m.decimals) for m in metrics}
        if metrics and not group["within"].all():
            row[_title(metrics[0])] += " *"
        if not runs["within"].all():
            row["Feasible runs"] = f"{group['within'].sum()} of {len(group)}"
        elif results.failures:
            row["Runs"] = str(len(group))
        rows.append(row)
    return pd.DataFrame(rows)


def capacity_table(results: Results) -> pd.DataFrame:
    """For each method, how far the first swept key can rise within the scenario's `limits`."""
    rows = []
    for method, *values, holds_to, fails_at, again in statistics.capacity(results).to_numpy(object):
        others = {k: as_text(v) for k, v in zip(results.swept[1:], values, strict=True)}
        holds = "none" if np.isnan(holds_to) else f"{holds_to:,g}"
        fails = "none tried" if np.isnan(fails_at) else f"{fails_at:,g}"
        rows.append({"Method": method, **others, "Holds up to": holds, "First fails at": fails})
        if again:
            rows[-1]["Holds again at"] = fill(", ".join(f"{value:g}" for value in again), 24)
    return pd.DataFrame(rows).fillna("")


def published_table(results: Results) -> pd.DataFrame:
    """Each figure under the scenario's `published`, beside ours."""
    rows = []
    for entry in results.scenario.published:
        where = {key: value for key, value in entry.where.items() if key in results.swept}
        wanted = {key: [value, as_text(value)] for key, value in where.items()}
        runs = rows_where(results.runs, {"method": entry.method, **wanted})
        if len(where) < len(entry.where) or runs.empty:
            groups = [([entry.where.get(key, "") for key in results.swept], runs[:0])]
        else:
            by_point = runs.groupby(["method", *results.swept], observed=True)
            groups = [(values, group) for (_, *values), group in by_point]
        for values, group in groups:
            for name, figure in entry.values.items():
                metric = _metric(results, name, figure)
                mean, margin = mean_and_margin(group.get(name, []))
                mark = "" if statistics.within_limits(results)[group.index].all() else " *"
                change = f"{100 * (mean - figure) / abs(figure):+,.1f}" if figure else MISSING
                rows.append(
                    {"Source": entry.source, "Method": entry.method or ""}
                    | _point(results, values)
                    | {
                        "Metric": _title(metric),
                        "Published": f"{figure:,.12g}",
                        "Ours": _estimate(mean, margin, metric.decimals) + mark,
                        "Difference, %": MISSING if np.isnan(mean) else change,
                    }
                )
    return pd.DataFrame(rows)


def tests_table(results: Results) -> pd.DataFrame:
    """Welch's test and the paired difference for each pair of methods."""
    rows = []
    for test in statistics.differences(results).to_dict("records"):
        metric, difference = _metric(results, test["metric"]), test["difference"]
        rows.append(
            {"Metric": _title(metric)}
            | _point(results, [test[key] for key in results.swept])
            | {
                "Method": test["method"],
                "Against": test["other"],
                "Difference": _estimate(difference, test["high"] - difference, metric.decimals),
                "Welch's p": _p_value(test["welch_p_holm"]),
                "Paired p": _p_value(test["paired_p_holm"]),
            }
        )
    return pd.DataFrame(rows)


def _guarded(metrics: list[Metric]) -> int:
    """How many metrics lead up to the one that shows cheating, and so must be seen together."""
    guards = (i + 1 for i, m in enumerate(metrics) if m.name in ("violation_mw", "unserved_kwh"))
    return next(guards, 1)


def _metric(results: Results, name: str, example: float = 0) -> Metric:
    known = {m.name: m for m in (GAP, *case_class(results.scenario.kind).metrics)}
    return known.get(name, Metric(name, name, decimals=0 if abs(example) >= 1000 else 3))


def _title(metric: Metric) -> str:
    return f"{metric.title}, {metric.unit}".removesuffix(", ")


def _point(results: Results, values: list[Any]) -> dict[str, str]:
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    texts = [f"{value:.12g}" if isinstance(value, float) else as_text(value) for value in plain]
    return dict(zip(results.swept, texts, strict=True))


def _estimate(mean: float, margin: float, decimals: int) -> str:
    if np.isnan(mean):
        return MISSING
    text = f"{mean:z,.{decimals}f}"
    return f"{text} ± {margin:,.{decimals}f}" if margin > 1e-9 * max(1, abs(mean)) else text


def _p_value(p: float) -> str:
    return MISSING if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _limits(results: Results) -> str:
    return ", ".join(
        f"{name} {sign} {bound:g}"
        for name, limit in results.scenario.limits.items()
        for sign, bound in (("≥", limit.min), ("≤", limit.max))
        if bound is not None
    )
