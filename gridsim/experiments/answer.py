"""A study's answer in a few sentences: which method is best, and which break a limit."""

from collections.abc import Iterator
from itertools import islice
from math import inf

import pandas as pd

from gridsim.experiments import statistics
from gridsim.experiments.breaches import run_breaches
from gridsim.experiments.cells import MISSING, at_setting, listed, names, quantity, time_text
from gridsim.experiments.comparison import hosting_table, metric_called
from gridsim.experiments.glossary import BALANCED, HIGHER_IS_BETTER, supposes_balance
from gridsim.experiments.hosting import is_hosting_study
from gridsim.experiments.ranking import Judge
from gridsim.experiments.results import Results
from gridsim.experiments.weakest import TABLES, run_labels, worst_spot

MOST_SPREADS = 8  # any more are left to the table


def answer(results: Results) -> list[str]:
    """A sentence each, with the names of methods and keys in backticks."""
    if not (len(results.runs) and statistics.headline_metrics(results)):
        return []
    if len(capacities := statistics.capacity(results)):
        spread = _spread(results) or [_broken_limits(results)]
        sentences = [_furthest(results, capacities), *spread]
        if is_hosting_study(results) and supposes_balance(results):
            sentences.append(BALANCED)
    else:
        judge = Judge(results)
        best = judge.best_by_setting() if len(results.points) > 1 else judge.best()
        sentences = [*best, _broken_limits(results)]
    return list(filter(None, sentences))


def _broken_limits(results: Results) -> str:
    broken = run_breaches(results)
    if not broken.any(axis=None):
        return "No run breaks a limit." * bool(len(broken.columns))
    culprits = results.runs["method"][broken.any(axis=1)].unique().sort_values()
    some = " in at least one run" * (results.scenario.runs > 1)
    text = f"{names(culprits)} break{'s' * (len(culprits) == 1)} a limit{some}"
    return f"{'; '.join([text, *islice(_breaches(results, broken), 1)])}."


def _breaches(results: Results, broken: pd.DataFrame) -> Iterator[str]:
    """The worst of loading, of voltage, and then of each other metric that breaks its limit."""
    for metric in TABLES:
        culprits = results.runs[broken.filter([metric.name]).any(axis=1)]
        if spot := worst_spot(results, culprits, metric):
            yield (
                f"the {metric.title.lower()} is {quantity(spot.value, metric)}, "
                f"{_under(results, spot.run)}: {spot.place}, at "
                f"{time_text(spot.time, results.scenario)}"
            )
    values = statistics.numbers(results).drop(columns="feasible", errors="ignore")
    for name in broken.columns.intersection(values.columns):
        if len(outside := values.loc[broken[name], name].dropna()):
            run = outside.idxmin() if name in HIGHER_IS_BETTER else outside.idxmax()
            value = quantity(outside[run], metric_called(results, name))
            yield f"`{name}` reaches {value} {_under(results, run)}{_hour(results, run, name)}"


def _hour(results: Results, run: int, name: str) -> str:
    """When a sum over the steps gained most, if the steps were kept."""
    if "grid" not in results.tables or name not in results.columns("grid"):
        return ""
    steps = results.select("grid", run_labels(results, run)).set_index("step")
    if steps.empty or "time" in steps:
        return ""
    step = steps[name].idxmax()
    return f", with the most in {time_text(step, results.scenario)}"


def _under(results: Results, run: int) -> str:
    row = results.runs.loc[run]
    return f"under `{row['method']}`{at_setting(row, results.swept)}"


def _furthest(results: Results, capacities: pd.DataFrame) -> str:
    """How far the first swept key can rise under each method, the furthest first."""
    key, *others = results.swept
    lowest, clauses = min(results.sweep[key]), []
    reach = capacities.fillna({"holds_to": -inf}).groupby("method", sort=False)["holds_to"].min()
    for value, own in reversed(list(reach.groupby(reach))):
        who, s = names(own.index), "s" * (len(own) == 1)
        if value == -inf:
            clauses.append(f"{who} already fail{s} at `{key}` = {lowest:,.12g}")
        elif clauses:
            clauses.append(f"{who} hold{s} up to {value:,.12g}")
        else:
            every = f", at every {names(others)}" * bool(others)
            clauses.append(
                f"{who} hold{s}{' furthest' * (len(own) < len(reach))}: every run is within the "
                f"limits up to `{key}` = {value:,.12g}{every}"
            )
    return f"{'; '.join(clauses)}."


def _spread(results: Results) -> list[str]:
    """In a hosting study: each method's capacities over the runs, and what ends them."""
    if (table := hosting_table(results)).empty or len(table) > MOST_SPREADS:
        return []
    medians = []
    for row in table.to_dict("records"):
        setting = at_setting(row, results.swept[1:])
        spread = f" ({row['10%']} to {row['90%']})" * (row["10%"] != row["90%"])
        medians.append(f"{row['Median']}{spread} under `{row['Method']}`{setting}")
    text = "The median run's hosting capacity"
    if (table["10%"] != table["90%"]).any():
        text += ", with the 10th to 90th percentiles,"
    causes = table[table["Binds first"] != MISSING].groupby("Binds first", sort=False)["Method"]
    binds = [f"{cause} under {names(labels.unique())}" for cause, labels in causes]
    first = f"What binds first is {'; '.join(binds)}." * bool(binds)
    return [f"{text} is {listed(medians, MOST_SPREADS)}.", first]
