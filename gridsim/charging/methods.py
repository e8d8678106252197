"""The settings of each type of charging method."""

from inspect import get_annotations
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from gridsim.errors import suggest
from gridsim.learning.settings import DwlSettings
from gridsim.registry import registered
from gridsim.scenario.base import Method
from gridsim.scenario.fields import (
    ClockMinutes,
    Count,
    File,
    Fraction,
    NonNegative,
    Positive,
    Section,
    Whole,
)
from gridsim.scenario.sources import or_its_path

POLICY_KIND = "charging.policy"
MAX_POLICIES = 16


class ChargingMethod(Method):
    share: Fraction = 1.0
    """The share of the devices that take part, drawn for each run. The rest are uncontrolled."""

    @property
    def participation(self) -> float:
        """`share`, unless a plug-in's settings give that key a meaning of their own."""
        classes = (cls for cls in type(self).mro() if "share" in get_annotations(cls))
        return self.share if next(classes) is ChargingMethod else 1.0


class Guarded(ChargingMethod):
    guard: bool = True
    """Whether a car charges regardless once it has no time to spare, and a cold house is heated."""


class Probabilistic(Guarded):
    """Each charger tosses a coin at every step."""

    probability: Fraction | None = None
    """Of charging. By default, the share of its remaining stay that the car needs."""


class Timer(Guarded):
    """Every charger waits for the off-peak hours."""

    start: ClockMinutes = 23 * 60
    """When they begin."""
    end: ClockMinutes = 8 * 60
    """When they end."""
    random_delay_minutes: Annotated[NonNegative, Field(le=720)] = 0.0
    """On each visit a charger begins up to this much later, to the nearest step."""


class VoltWatt(ChargingMethod):
    """Each device lowers its power as its own voltage nears a limit, whatever its owner needs."""

    span_pu: Annotated[Positive, Field(le=0.2)] = 0.04
    """The power falls from full to nothing over this last part of `grid.voltage_pu`."""
    volt_var: bool = False
    """Whether inverters also follow the curve of `volt_var`."""


class Dimming(ChargingMethod):
    """Once a limit is broken, the operator caps the devices behind that transformer for a while."""

    kw: NonNegative = 4.2
    """The cap. A device that cannot go so low is switched off."""
    minutes: Annotated[Positive, Field(le=1440)] = 120.0
    """How long it lasts after the last broken limit."""


class Planned(ChargingMethod):
    objective: Literal["peak", "cost"] = "peak"
    """What it lowers: the mean of the daily peaks, or the homes' `bill`, which needs a `tariff`."""


class Optimum(Planned):
    """The best schedule for all devices within the network's limits, given perfect foresight."""

    time_limit_s: Positive = 120.0
    """For the solver, in each run. Days that are left are then planned roughly, with a notice."""


class Mpc(Planned):
    """Model predictive control: a central plan for the next 24 hours, made again and again."""

    replan_minutes: Annotated[Positive, Field(le=720)] = 60.0
    """How often it plans, rounded down to whole steps that divide a day."""


class SavedPolicies(Section):
    """Policies that an earlier run learned."""

    file: File
    """The `policies.parquet` of its results."""
    method: str | None = None
    """Whose policies to take, if the file holds those of several methods."""


def _equal_weights(policies: Any) -> Any:
    return dict.fromkeys(map(str, policies), 1.0) if isinstance(policies, list) else policies


def _registered(policies: dict[str, float]) -> dict[str, float]:
    known = registered(POLICY_KIND)
    for name in policies.keys() - known.keys():
        raise ValueError(f"unknown policy '{name}'. {suggest(name, known)}")
    return policies


Policies = Annotated[
    dict[str, Positive],
    Field(min_length=1, max_length=MAX_POLICIES),
    BeforeValidator(_equal_weights, json_schema_input_type=dict[str, Positive] | list[str]),
    AfterValidator(_registered),
]


class Newcomers(Section):
    """Chargers that join the others late, knowing nothing. Until then they are uncontrolled."""

    count: Count = 1
    """How many. They are the last cars."""
    training_days: Whole
    """How many of the training days they get."""


class Dwl(DwlSettings, Guarded):
    """Distributed W-Learning, with Parallel Transfer Learning between neighbours."""

    signal: Literal["meter", "fill_level"] | None = None
    """What the chargers know. With `meter`, the default, each has its own car, the clock, its
    meters, the public forecast and its neighbours' messages. With `fill_level`, a central
    controller that knows every car gives them a level and an order. Saved policies bring theirs."""
    policies: Policies | None = None
    """Each objective's name and the weight of its reward, or a list of names. By default there are
    all that the scenario gives something to do: docs/dwl.md lists them."""
    resolution: Annotated[Count, Field(le=64)] = 1
    """Multiplies the number of bands of each built-in policy. Finer ones take longer to learn."""
    newcomers: Newcomers | None = None
    """Chargers that join a trained street."""
    start_from: Annotated[SavedPolicies, or_its_path(SavedPolicies)] | None = None
    """Saved policies to begin with. With `training_days: 0` they are evaluated as they are."""
