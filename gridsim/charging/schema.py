"""The keys of a charging scenario."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator

from gridsim.grid.schema import FeederGrid
from gridsim.scenario.base import Method, Methods, Scenario
from gridsim.scenario.fields import (
    ClockMinutes,
    Count,
    Fraction,
    NonNegative,
    Positive,
    Section,
    Whole,
)
from gridsim.scenario.traces import Trace


def _divides_half_a_day(minutes: int) -> int:
    if 720 % minutes:
        raise ValueError("give a step that divides 12 hours, such as 5, 15, 30 or 60")
    return minutes


class Fleet(Section):
    """The cars. Car i belongs to home i, and makes one trip a day."""

    count: Count | None = None
    """How many cars. By default, one for each home."""
    charger_kw: Positive = 1.43
    """Power drawn while charging."""
    battery_kwh: Positive = 30.0
    """Usable capacity."""
    trip_kwh: NonNegative = 10.0
    """Energy that each day's trip takes from the battery."""
    arrive: ClockMinutes = 18 * 60
    """When the car plugs in."""
    depart: ClockMinutes = 8 * 60
    """When it leaves."""


class Dwl(Method):
    """Distributed W-Learning, with Parallel Transfer Learning between neighbours."""

    transfer: Literal["none", "q", "w", "q+w"] = "q+w"
    """What neighbours send to each other."""
    alpha: Fraction = 0.1
    """Learning rate of Q and W."""
    gamma: Fraction = 0.4
    """Discount factor."""
    epsilon: Fraction = 0.2
    """Exploration rate in training."""


class ChargingScenario(Scenario):
    """Homes and their cars behind one or more transformers."""

    kind: Literal["charging"]
    step_minutes: Annotated[Count, AfterValidator(_divides_half_a_day)] = 15
    """The control interval."""
    training_days: Whole = 29
    """Days of training, just before the evaluation days. A day runs from noon to noon."""
    evaluation_days: Count = 30
    """Days that are measured."""
    evaluation_start: date | None = None
    """The date whose noon starts the evaluation. By default it takes the last whole days."""
    base_load: Trace
    """The homes' demand without cars, one column for each home."""
    homes: Count | None = None
    """By default, the load columns or the cars, whichever are more."""
    grid: FeederGrid = FeederGrid()
    """The network and its solver."""
    fleet: Fleet = Fleet()
    """The cars."""
    methods: Methods = {"uncontrolled": Method(type="uncontrolled"), "dwl": Dwl(type="dwl")}
    """Your labels, each with a `type` and its settings."""
