"""A study's answer in a few sentences: which method is best, and which break a limit."""

from collections.abc import Iterable
from math import inf

import pandas as pd

from gridsim.engine.simulation import Metric
from gridsim.experiments import statistics
from gridsim.experiments.breaches import run_breaches
from gridsim.experiments.cells import MISSING, figure, listed, quantity, swept_text, time_text
from gridsim.experiments.comparison import hosting_table, metric_called
from gridsim.experiments.glossary import HIGHER_IS_BETTER, describe, objective_text
from gridsim.experiments.results import Results
from gridsim.experiments.statistics import GAP
from gridsim.experiments.weakest import TABLES, run_labels, worst_spot

# What a kind's methods are judged on: the first of each group that the results have.
GOALS = {
    "charging": (("bill", "cost"), ("par", "peak_kw")),
    "dispatch": (("cost",), ("emissions",)),
}
SERVICE = {"unserved_kwh": "unserved", "discomfort_kelvin_hours": "of discomfort"}
MOST_SPREADS = 8  # any more are left to the table
SHORT_SHARE = 0.01  # of the cars' energy: a method that withholds more has not done the job


def answer(results: Results) -> list[str]:
    """Short paragraphs, with the names of methods and keys in backticks."""
    if not (len(results.runs) and statistics.headline_metrics(results)):
        return []
    judge = _Judge(results)
    if len(capacities := statistics.capacity(results)):
        return [_furthest(results, capacities), _spread(results) or judge.broken_limits()]
    if len(results.points) > 1:
        best = [judge.best_by_setting()]
    else:
        best = [judge.best(), judge.alternatives()]
    return [text for text in (*best, judge.broken_limits()) if text]


class _Judge:
    def __init__(self, results: Results) -> None:
        self.results, self.scenario = results, results.scenario
        self.goals, self.broken = goals(results), run_breaches(results)
        values = statistics.numbers(results).drop(columns=results.swept, errors="ignore")
        keys = [results.runs[key] for key in ("method", *results.swept)]
        # A row for each method and setting. A mean is never over only the runs that have a value.
        means = values.groupby(keys, observed=True).mean()
        means = means.mask(values.isna().groupby(keys, observed=True).any())
        means["breaks"] = self.broken.any(axis=1).groupby(keys, observed=True).any()
        self.means = means.reset_index().astype({"method": object})

    def best(self) -> str:
        rivals, condition = self._rivals(self.means)
        if not (clauses := [self._best_on(goal, rivals) for goal in self._known_goals(rivals)]):
            return ""
        return f"{condition}{'. '.join(clauses)}."

    def alternatives(self) -> str:
        """What can be had without a central controller, and what the optimum reaches."""
        rivals, _ = self._rivals(self.means)
        if not (known := self._known_goals(rivals)):
            return ""
        goal, sentences = known[0], []
        best, ranked = _ranked(rivals, goal).iloc[0], _ranked(rivals, goal)
        local = ranked[[not describe(self.scenario, label).central for label in ranked["method"]]]
        if len(local) and describe(self.scenario, best["method"]).central:
            sentences.append(
                f"`{best['method']}` needs central control; without that, the best is "
                f"`{local['method'].iloc[0]}`, at {self._score(local.iloc[0], goal)}."
            )
        optima = self.means[self._is_optimum(self.means)].drop(rivals.index, errors="ignore")
        if len(optima := _ranked(optima, goal)):
            sentences.append(
                f"The yardstick `{optima['method'].iloc[0]}`, which knows everything, reaches "
                f"{self._score(optima.iloc[0], goal)}."
            )
        aims = {objective_text(self.results, label) for label in self.means["method"]}
        if len(aims - {""}) > 1:
            sentences.append(self._own_objectives(rivals))
        return " ".join(sentences)

    def _own_objectives(self, rivals: pd.DataFrame) -> str:
        text = "The methods weigh cost against emissions differently"
        if GAP.name not in rivals or not len(ranked := _ranked(rivals, GAP)):
            return f"{text}."
        label, gap = ranked["method"].iloc[0], quantity(ranked[GAP.name].iloc[0], GAP)
        return (
            f"{text}, so each has an optimum of its own. `{label}` comes closest to its own, with "
            f"a gap of {gap} on {objective_text(self.results, label)}."
        )

    def best_by_setting(self) -> str:
        goal, swept = self.goals[0], self.results.swept
        points = (self._rivals(rows)[0] for _, rows in self.means.groupby(swept, observed=True))
        if not len(winners := pd.concat(_ranked(rows, goal)[:1] for rows in points)):
            return ""
        sound = winners[~winners["breaks"]]
        best = _ranked(sound if len(sound) else winners, goal).iloc[0]
        text = (
            f"The {_superlative(goal)}{' within the limits' * (0 < len(sound) < len(winners))} is "
            f"that of `{best['method']}`{self._at(best)}: {self._score(best, goal)}."
        )
        if self.means["method"].nunique() == 1:
            return text
        wins = [f"`{label}` at {count}" for label, count in winners.method.value_counts().items()]
        return f"{text} Of the {len(winners)} settings, the best method is {listed(wins)}."

    def broken_limits(self) -> str:
        runs = self.results.runs
        breaks = self.broken.any(axis=1)
        if not breaks.any():
            return "No run breaks a limit." * bool(len(self.broken.columns))
        counts = breaks.groupby(runs["method"], observed=True).agg(["sum", "size"])
        culprits = [
            f"`{label}`" + f" (in {broken:,} of {size:,} runs)" * (size > 1)
            for label, broken, size in counts[counts["sum"] > 0].itertuples()
        ]
        verb = "breaks" if len(culprits) == 1 else "break"
        return f"{listed(culprits)} {verb} a limit. {self._worst_breach()}".strip()

    def _worst_breach(self) -> str:
        """Of loading and of voltage, or else of the first other metric that breaks its limit."""
        results, sentences = self.results, []
        for metric in TABLES:
            culprits = results.runs[self.broken.filter([metric.name]).any(axis=1)]
            if spot := worst_spot(results, culprits, metric):
                sentences.append(
                    f"The {metric.title.lower()} is {quantity(spot.value, metric)}, "
                    f"{self._under(spot.run)}: {spot.place}, at "
                    f"{time_text(spot.time, self.scenario)}."
                )
        values = statistics.numbers(results).drop(columns="feasible", errors="ignore")
        for name in () if sentences else self.broken.columns.intersection(values.columns):
            if len(outside := values.loc[self.broken[name], name].dropna()):
                metric = metric_called(results, name)
                run = outside.idxmin() if name in HIGHER_IS_BETTER else outside.idxmax()
                value = quantity(outside[run], metric)
                return f"`{name}` reaches {value} {self._under(run)}{self._hour(run, name)}."
        return " ".join(sentences)

    def _hour(self, run: int, name: str) -> str:
        """When a sum over the steps gained most, if the steps were kept."""
        results = self.results
        if "grid" not in results.tables or name not in results.columns("grid"):
            return ""
        steps = results.select("grid", run_labels(results, run)).set_index("step")
        if steps.empty or "time" in steps:
            return ""
        step = steps[name].idxmax()
        return f", with the most in {time_text(step, self.scenario)}"

    def _under(self, run: int) -> str:
        row = self.results.runs.loc[run]
        return f"under `{row['method']}`{self._at(row)}"

    def _at(self, row: pd.Series) -> str:
        setting = listed(f"`{key}` = {swept_text(row[key])}" for key in self.results.swept)
        return setting and f" at {setting}"

    def _rivals(self, means: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        """The methods that one could choose, and the words that say which they are."""
        optimum = self._is_optimum(means)
        rivals, kept = means if optimum.all() else means[~optimum], []
        if rivals["breaks"].all():
            return rivals, "No method keeps within the limits. " * (len(rivals) > 1)
        if rivals["breaks"].any():
            rivals, kept = rivals[~rivals["breaks"]], ["keep within the limits"]
        if {"unserved_kwh", "charged_kwh"} <= set(means):
            withheld_kwh = rivals["unserved_kwh"] - rivals["unserved_kwh"].min()
            if (short := withheld_kwh > SHORT_SHARE * abs(means["charged_kwh"].max())).any():
                rivals, kept = rivals[~short], [*kept, "charge the cars"]
        return rivals, f"Of the methods that {listed(kept)}, " * bool(kept)

    def _is_optimum(self, means: pd.DataFrame) -> pd.Series:
        return means["method"].map(lambda label: self.scenario.methods[label].type == "optimum")

    def _known_goals(self, rivals: pd.DataFrame) -> list[Metric]:
        return [goal for goal in self.goals if rivals[goal.name].count()]

    def _best_on(self, goal: Metric, rivals: pd.DataFrame) -> str:
        """Against no control if that was run, and otherwise against the next best."""
        ranked = _ranked(rivals, goal)
        best, level = ranked.iloc[0], self._level_with_best(ranked, goal)
        others = self.means[~self._is_optimum(self.means) & ~self.means["method"].isin(level)]
        others = _ranked(others, goal)
        idle = others[[self.scenario.methods[k].type == "uncontrolled" for k in others["method"]]]
        references = pd.concat([idle, others[others.index.isin(rivals.index)], others])
        score = (
            self._score(best, goal) if goal == self.goals[0] else quantity(best[goal.name], goal)
        )
        if len(level) > 1:
            text = f"{_names(level)} are level for the {_superlative(goal)}: about {score}"
        elif len(references):
            text = f"{_names(level)} has the {_superlative(goal)}: {score}"
        else:
            text = f"{_names(level)} gives a {goal.title.lower()} of {score}"
        if len(references) and (theirs := references[goal.name].iloc[0]):
            change = 100 * (best[goal.name] - theirs) / abs(theirs)
            text += (
                f", which is {figure(abs(change), 1)}% {'above' if change > 0 else 'below'} the "
                f"{quantity(theirs, goal)} of `{references['method'].iloc[0]}`"
            )
        return text

    def _level_with_best(self, ranked: pd.DataFrame, goal: Metric) -> list[str]:
        """The best, and those that the figures shown or the paired interval cannot tell from it."""
        shown = ranked.set_index("method")[goal.name].round(goal.decimals)
        pairs = statistics.differences(self.results, [goal.name])
        unsure = pairs.loc[(pairs["low"] <= 0) & (pairs["high"] >= 0), ["method", "other"]]
        ties = set(map(frozenset, unsure.to_numpy(object)))
        return [
            label
            for label, value in shown.items()
            if value == shown.iloc[0] or {label, shown.index[0]} in ties
        ]

    def _score(self, row: pd.Series, goal: Metric) -> str:
        """With what it costs the homes' owners, if anything."""
        metrics = (metric_called(self.results, name) for name in SERVICE if name in row)
        costs = [
            f"{quantity(row[m.name], m)} {SERVICE[m.name]}"
            for m in metrics
            if round(row[m.name], m.decimals) > 0
        ]
        return quantity(row[goal.name], goal) + f" (with {listed(costs)})" * bool(costs)


def goals(results: Results) -> list[Metric]:
    known = {metric.name: metric for metric in statistics.headline_metrics(results)}
    groups = GOALS.get(results.scenario.kind, ())
    firsts = [next((known[name] for name in group if name in known), None) for group in groups]
    return [goal for goal in firsts if goal] or [*known.values()][:1]


def _ranked(means: pd.DataFrame, goal: Metric) -> pd.DataFrame:
    rising = goal.name not in HIGHER_IS_BETTER
    return means.dropna(subset=goal.name).sort_values(goal.name, ascending=rising, kind="stable")


def _superlative(goal: Metric) -> str:
    return f"{'highest' if goal.name in HIGHER_IS_BETTER else 'lowest'} {goal.title.lower()}"


def _names(labels: Iterable[str]) -> str:
    return listed(f"`{label}`" for label in labels)


def _furthest(results: Results, capacities: pd.DataFrame) -> str:
    """How far the first swept key can rise under each method, the furthest first."""
    key, *others = results.swept
    lowest, sentences = min(results.sweep[key]), []
    reach = capacities.fillna({"holds_to": -inf}).groupby("method", sort=False)["holds_to"].min()
    for value, own in reversed(list(reach.groupby(reach))):
        names, s = _names(own.index), "s" * (len(own) == 1)
        if value == -inf:
            sentences.append(f"{names} already fail{s} at `{key}` = {lowest:,.12g}.")
        elif sentences:
            sentences.append(f"{names} hold{s} up to {value:,.12g}.")
        else:
            every = f", at every {_names(others)}" * bool(others)
            sentences.append(
                f"{names} hold{s}{' furthest' * (len(own) < len(reach))}: every run is within the "
                f"limits up to `{key}` = {value:,.12g}{every}."
            )
    return " ".join(sentences)


def _spread(results: Results) -> str:
    """In a hosting study: each method's capacities over the runs, and what ends them."""
    if (table := hosting_table(results)).empty or len(table) > MOST_SPREADS:
        return ""
    medians = []
    for row in table.to_dict("records"):
        setting = listed(f"`{key}` = {row[key]}" for key in results.swept[1:])
        spread = f" ({row['10%']} to {row['90%']})" * (row["10%"] != row["90%"])
        medians.append(
            f"{row['Median']}{spread} under `{row['Method']}`{setting and f' at {setting}'}"
        )
    text = "The median run's hosting capacity"
    if (table["10%"] != table["90%"]).any():
        text += ", with the 10th to 90th percentiles,"
    causes = table[table["Binds first"] != MISSING].groupby("Binds first", sort=False)["Method"]
    binds = [f"{cause} under {_names(labels.unique())}" for cause, labels in causes]
    return (
        f"{text} is {listed(medians, MOST_SPREADS)}."
        + f" What binds first is {'; '.join(binds)}." * bool(binds)
    )
