"""What the report and the page call things, and which columns they show."""

from collections.abc import Iterable

import pandas as pd

from gridsim.experiments.cells import heading
from gridsim.experiments.statistics import has_figures
from gridsim.experiments.weakest import HIGH_VOLTAGE
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario

# The objectives whose learning curves are drawn. Other kinds show their first few.
_OBJECTIVES = {
    "charging": ("par", "peak_kw", "unserved_kwh"),
    "dispatch": ("cost", "emissions", "violation_mw"),
}
_EPISODES = {"charging": "day", "bar": "week", "deep_sea_treasure": "dive"}


class Titles(dict[str, str]):
    """The title and unit of each headline metric of a kind. Other columns go by their names."""

    def __init__(self, kind: str) -> None:
        self.update({metric.name: heading(metric) for metric in case_class(kind).metrics})
        self.setdefault(HIGH_VOLTAGE.name, heading(HIGH_VOLTAGE))

    def __missing__(self, name: str) -> str:
        return name

    def of(self, table: pd.DataFrame, names: Iterable[str], most: int | None = None) -> dict:
        """The titles of those of these columns in which the table has something to show."""
        shown = [name for name in dict.fromkeys(names) if has_figures(table, name)]
        return {name: self[name] for name in shown[:most]}


def objectives(kind: str, columns: Iterable[str]) -> list[str]:
    """The columns of a learning table that are drawn."""
    present = [name for name in columns if name not in ("method", "run", "episode")]
    return [name for name in _OBJECTIVES.get(kind, present) if name in present][:3]


def episode_name(kind: str) -> str:
    return _EPISODES.get(kind, "episode")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def disturbed_at(scenario: Scenario) -> list[int]:
    """The episodes to mark on a learning curve."""
    return [change.episode for change in getattr(scenario, "disturbances", ())]
