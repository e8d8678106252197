"""Which method is best, on what and by how much."""

from functools import cached_property
from math import isclose

import pandas as pd

from gridsim.engine.simulation import Metric
from gridsim.experiments import statistics
from gridsim.experiments.breaches import run_breaches
from gridsim.experiments.cells import at_setting, figure, listed, names, quantity
from gridsim.experiments.comparison import metric_called
from gridsim.experiments.glossary import CURRENCY, HIGHER_IS_BETTER, describe, objective_text
from gridsim.experiments.results import Results
from gridsim.experiments.statistics import GAP

# What a kind's methods are judged on: the first of each group that the results have.
GOALS = {
    "charging": (("bill", "cost"), ("par", "peak_kw")),
    "dispatch": (("cost",), ("emissions",)),
    "deep_sea_treasure": (("treasure",), ("steps",)),
}
SERVICE = {"unserved_kwh": "unserved", "discomfort_kelvin_hours": "of discomfort"}
LEVEL_SHARE = 0.001  # a smaller difference names no winner
SHORT_SHARE = 0.01  # of the cars' energy: a method that withholds more has not done the job


class Judge:
    """Ranks the methods by their means, and says the result."""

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

    def best(self) -> list[str]:
        """Two sentences at most: the best on each goal, and what most needs saying beside that."""
        rivals, kept = self._rivals(self.means)
        if not (known := [goal for goal in self.goals if rivals[goal.name].count()]):
            return []
        best = f"Of the methods that {listed(kept)}, " * bool(kept)
        best += f"{'; '.join(self._best_on(goal, rivals) for goal in known)}."
        if len(rivals) > 1 and rivals["breaks"].all():
            return [self._none_keeps(rivals), best]
        return [best, self._own_objectives(rivals) or self._alternative(known[0], rivals)]

    def best_by_setting(self) -> list[str]:
        goal, swept = self.goals[0], self.results.swept
        points = (self._rivals(rows)[0] for _, rows in self.means.groupby(swept, observed=True))
        if not len(winners := pd.concat(_ranked(rows, goal)[:1] for rows in points)):
            return []
        sound = winners[~winners["breaks"]]
        best = _ranked(sound if len(sound) else winners, goal).iloc[0]
        score = self._score(best, goal, self._unit(goal))
        text = (
            f"The {_superlative(goal)}{' within the limits' * (0 < len(sound) < len(winners))} is "
            f"that of `{best['method']}`{at_setting(best, swept)}: {score}."
        )
        (first, most), *rest = winners["method"].value_counts().items()
        wins = [f"`{first}` is the best method at {most} of the {len(winners)} settings"]
        wins += [f"`{label}` at {count}" for label, count in rest]
        return [text, f"{listed(wins)}." * (min(self.means["method"].nunique(), len(winners)) > 1)]

    def _alternative(self, goal: Metric, rivals: pd.DataFrame) -> str:
        """The best that needs no central controller, or else a runner-up not yet named."""
        ranked = _ranked(rivals, goal)
        central = ranked["method"].map(lambda label: describe(self.scenario, label).central)
        level = ranked["method"].isin(self._level_with_best(ranked, goal))
        if central[level].all() and len(local := ranked[~central]):
            best, tied = ranked["method"][level], self._level_with_best(local, goal)
            return (
                f"{names(best)} need{'s' * (len(best) == 1)} central control; without that, the "
                f"best {'are' if tied[1:] else 'is'} {names(tied)}, at "
                f"{'about ' * (len(tied) > 1)}{self._score(local.iloc[0], goal)}."
            )
        rest = ranked[~level]
        if rest.empty or rest.index[0] == self._references(goal, rivals).index[0]:
            return ""
        label, score = rest["method"].iloc[0], self._score(rest.iloc[0], goal)
        return f"Next on {goal.title.lower()} is `{label}`, at {score}."

    def _own_objectives(self, rivals: pd.DataFrame) -> str:
        if len({objective_text(self.results, label) for label in self.means["method"]} - {""}) < 2:
            return ""
        text = "The methods weigh cost against emissions differently"
        if GAP.name not in rivals or not len(ranked := _ranked(rivals, GAP)):
            return f"{text}."
        label, gap = ranked["method"].iloc[0], quantity(ranked[GAP.name].iloc[0], GAP)
        return (
            f"{text}, and `{label}` comes closest to its own optimum, with a gap of {gap} on "
            f"{objective_text(self.results, label)}."
        )

    def _rivals(self, means: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The methods that one could choose, and what they do that the others do not."""
        optimum = self._is_optimum(means)
        rivals, kept = means if optimum.all() else means[~optimum], list[str]()
        if rivals["breaks"].all():
            return rivals, kept
        if rivals["breaks"].any():
            rivals, kept = rivals[~rivals["breaks"]], ["keep within the limits"]
        if {"unserved_kwh", "charged_kwh"} <= set(means):
            withheld_kwh = rivals["unserved_kwh"] - rivals["unserved_kwh"].min()
            if (short := withheld_kwh > SHORT_SHARE * abs(means["charged_kwh"].max())).any():
                rivals, kept = rivals[~short], [*kept, "charge the cars"]
        return rivals, kept

    def _none_keeps(self, rivals: pd.DataFrame) -> str:
        text = "No practical method keeps within the limits in every run"
        for name in rivals.columns.intersection(["violation_hours", "violation_mw"]):
            metric = metric_called(self.results, name)
            if rivals[name].nunique() > 1:
                label, least = _ranked(rivals, metric)[["method", name]].iloc[0]
                amount = f"{metric.title.lower()}: {quantity(least, metric)}"
                text += f"; `{label}` comes closest ({amount})"
        return f"{text}."

    def _is_optimum(self, means: pd.DataFrame) -> pd.Series:
        return means["method"].map(lambda label: self.scenario.methods[label].type == "optimum")

    def _best_on(self, goal: Metric, rivals: pd.DataFrame) -> str:
        ranked = _ranked(rivals, goal)
        best, level = ranked.iloc[0], self._level_with_best(ranked, goal)
        references = self._references(goal, rivals)
        leads = goal == self.goals[0]  # a second goal gets only its winner and its figure
        score = (
            self._score(best, goal, self._unit(goal)) if leads else quantity(best[goal.name], goal)
        )
        if len(level) > 1:
            text = f"{names(level)} are level for the {_superlative(goal)}: about {score}"
        elif len(references):
            text = f"{names(level)} has the {_superlative(goal)}: {score}"
        else:
            text = f"{names(level)} gives {score} as its {goal.title.lower()}"
        if leads and len(references) and (theirs := references[goal.name].iloc[0]):
            change = 100 * (best[goal.name] - theirs) / abs(theirs)
            text += (
                f", which is {figure(abs(change), 1)}% {'above' if change > 0 else 'below'} the "
                f"{quantity(theirs, goal)} of `{references['method'].iloc[0]}`"
            )
            beaten = (change > 0) != (goal.name in HIGHER_IS_BETTER)
            text += ", but that breaks a limit" * bool(beaten and references["breaks"].iloc[0])
        return text

    def _references(self, goal: Metric, rivals: pd.DataFrame) -> pd.DataFrame:
        """What to set the best against: no control if that was run, and otherwise the next best."""
        level = self._level_with_best(_ranked(rivals, goal), goal)
        others = self.means[~self._is_optimum(self.means) & ~self.means["method"].isin(level)]
        others = _ranked(others, goal)
        idle = others[[self.scenario.methods[k].type == "uncontrolled" for k in others["method"]]]
        return pd.concat([idle, others[others.index.isin(rivals.index)], others])

    def _level_with_best(self, ranked: pd.DataFrame, goal: Metric) -> list[str]:
        """The best, and those that the figures shown or the paired interval cannot tell from it."""
        shown = ranked.set_index("method")[goal.name].round(goal.decimals)
        ties = self._ties[goal.name]
        return [
            label
            for label, value in shown.items()
            if isclose(value, shown.iloc[0], rel_tol=LEVEL_SHARE) or {label, shown.index[0]} in ties
        ]

    @cached_property
    def _ties(self) -> dict[str, set[frozenset[str]]]:
        """By goal: the pairs of methods whose paired interval includes zero."""
        pairs = statistics.differences(self.results, [goal.name for goal in self.goals])
        unsure = pairs[(pairs["low"] <= 0) & (pairs["high"] >= 0)].set_index(["method", "other"])
        return {
            goal.name: set(map(frozenset, unsure.index[unsure["metric"] == goal.name]))
            for goal in self.goals
        }

    def _unit(self, goal: Metric) -> str:
        """A charging scenario names no currency."""
        return f" in {CURRENCY}" * (goal.name in ("bill", "cost") and not goal.unit)

    def _score(self, row: pd.Series, goal: Metric, unit: str = "") -> str:
        """With what it costs the homes' owners, if anything."""
        metrics = (metric_called(self.results, name) for name in SERVICE if name in row)
        costs = [
            f"{quantity(row[m.name], m)} {SERVICE[m.name]}"
            for m in metrics
            if round(row[m.name], m.decimals) > 0
        ]
        return quantity(row[goal.name], goal) + unit + f" (with {listed(costs)})" * bool(costs)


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
