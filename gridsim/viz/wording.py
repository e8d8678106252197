"""What the report and the page call things."""

from collections.abc import Iterable

from gridsim.registry import case_class
from gridsim.scenario.base import Scenario

# The objectives whose learning curves are drawn. Other kinds show their first few.
_OBJECTIVES = {
    "charging": ("par", "peak_kw", "unserved_kwh"),
    "dispatch": ("cost", "emissions", "violation_mw"),
}
_EPISODES = {"charging": "day", "bar": "week", "deep_sea_treasure": "dive"}


def episode_name(kind: str) -> str:
    return _EPISODES.get(kind, "episode")


def disturbed_at(scenario: Scenario) -> list[int]:
    """The episodes to mark on a learning curve."""
    return [change.episode for change in getattr(scenario, "disturbances", ())]


def column_titles(kind: str) -> dict[str, str]:
    """The headline metrics, each with its title and unit."""
    return {m.name: f"{m.title}, {m.unit}".removesuffix(", ") for m in case_class(kind).metrics}


def objective_titles(kind: str, columns: Iterable[str]) -> dict[str, str]:
    """The columns of a learning table that are drawn, with their titles."""
    titles = {"peak_kw": "Peak load, kW"} | column_titles(kind)
    present = [name for name in columns if name not in ("method", "run", "episode")]
    names = [name for name in _OBJECTIVES.get(kind, present) if name in present][:3]
    return {name: titles.get(name, name.replace("_", " ").capitalize()) for name in names}
