"""Numbers, settings and times as they are written in a table or a sentence."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gridsim.engine.simulation import Metric
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import as_text

MISSING = "-"
MANY_DIGITS = 1e10  # a figure this large is written with an exponent


def heading(metric: Metric) -> str:
    return f"{metric.title}, {metric.unit}".removesuffix(", ")


def figure(value: float, decimals: int, sign: str = "") -> str:
    if np.isnan(value):
        return MISSING
    return f"{value:{sign}z,.{decimals}f}" if abs(value) < MANY_DIGITS else f"{value:{sign}.3g}"


def quantity(value: float, metric: Metric) -> str:
    """A figure with its unit, for a sentence."""
    forms = {"": "{}", "$": "${}", "%": "{}%"}
    return forms.get(metric.unit, "{} " + metric.unit).format(figure(value, metric.decimals))


def swept_text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else as_text(value)


def time_text(time: pd.Timestamp | int, scenario: Scenario) -> str:
    """A dispatch has no calendar, and counts its hours from 0."""
    if isinstance(time, pd.Timestamp):
        return f"{time:%H:%M} on {time.day} {time:%b %Y}"
    if getattr(scenario, "training_demand", None) is None:
        return f"hour {time + 1}"
    return f"hour {time % 24 + 1} of day {time // 24 + 1}"


def listed(items: Iterable[str], most: int = 6) -> str:
    """As in "a, b and c". Any beyond `most` are only counted."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def names(labels: Iterable[str]) -> str:
    return listed(f"`{label}`" for label in labels)


def at_setting(row: Any, keys: Iterable[str]) -> str:
    """The words that follow a method's name, if any keys are swept."""
    setting = listed(f"`{key}` = {swept_text(row[key])}" for key in keys)
    return setting and f" at {setting}"
