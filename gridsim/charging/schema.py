"""The keys of a charging scenario."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from gridsim.charging.inputs.logs import ChargingLog
from gridsim.charging.methods import ChargingMethod, Dwl
from gridsim.devices.battery import Batteries
from gridsim.devices.heat_pump import HeatPumps
from gridsim.devices.own import OwnDevices
from gridsim.devices.solar import Solar
from gridsim.devices.spread import Spread, TimeSpread
from gridsim.devices.uptake import Share, Uptake
from gridsim.grid.distribution.schema import FeederGrid, Place
from gridsim.scenario.base import Methods, Scenario
from gridsim.scenario.fields import (
    ClockMinutes,
    Count,
    Fraction,
    NonNegative,
    Number,
    Positive,
    Section,
    Whole,
)
from gridsim.scenario.sources import Trace


def _divides_half_a_day(minutes: int) -> int:
    if 720 % minutes:
        raise ValueError("give a step that divides 12 hours, such as 5, 15, 30 or 60")
    return minutes


class EarlyDeparture(Section):
    """Drivers who leave before they said, and never later."""

    sd_minutes: Annotated[NonNegative, Field(le=240)]
    """Each leaves early by the size of a normal draw with this standard deviation."""


class Communication(Section):
    """The links that carry meter readings, a central controller's commands, and messages."""

    delay_minutes: Annotated[NonNegative, Field(le=720)] = 0.0
    """The age of a reading or message when it arrives. It is rounded up to whole steps."""
    loss: Fraction = 0.0
    """The share of them that never arrive."""


class Fleet(Uptake):
    """The cars, which make one trip a day. A further fleet goes on to the next homes, and round.

    One number or time is exact. A list of numbers is dealt out to the cars in turn. A distribution
    is drawn from for each car, or for each trip.
    """

    count: Whole | None = None
    """How many cars. By default, one for each home, or for each station of the log."""
    placement: Literal["random", "in_order"] = "in_order"
    """Which homes have them: the first ones, or else drawn for each run."""
    at: Place | None = None
    """The bus of a depot or workplace, where all of them charge with no household load."""
    charger_kw: Spread[Positive] | None = None
    """Power drawn while charging. By default 1.43, or the power that a log shows."""
    min_kw: NonNegative | None = None
    """If given, a charger takes 0 or any power from this up. By default it is on or off."""
    discharge_kw: Spread[Positive] | None = None
    """If given, a car may feed back up to this power."""
    min_soc: Fraction = 0.3
    """The state of charge below which it does not feed back."""
    wear_cost: NonNegative = 0.04
    """For each kWh that it feeds back, in the tariff's currency."""
    taper_soc: Annotated[Positive, Field(lt=1)] | None = None
    """Above this state of charge, the power falls in a straight line to a fifth when full."""
    battery_kwh: Spread[Positive] = 30.0
    """Usable capacity."""
    efficiency: Spread[Share] = 1.0
    """The share of the power drawn that reaches the battery, and the same on the way back."""
    target_soc: Spread[Share] = 1.0
    """The state of charge that the driver wants at departure."""
    trip_kwh: Spread[NonNegative] = 10.0
    """Energy that each day's trip takes from the battery."""
    arrive: TimeSpread = 18 * 60
    """When the car plugs in."""
    depart: TimeSpread = 8 * 60
    """When it leaves."""
    days: Literal["all", "weekdays"] = "all"
    """With `weekdays` there are no trips at weekends. A car that charges overnight then stays from
    Friday to Monday."""
    plug_in_share: Share = 1.0
    """The chance that a driver plugs in after a trip. One who needs to for the next always does."""
    leaves_early: EarlyDeparture | None = None
    """By default, drivers leave when they said. Only the optimum knows when they really will."""
    log: ChargingLog | None = None
    """Recorded charges, in place of `trip_kwh`, `arrive` and `depart`. Each station is a car."""

    @model_validator(mode="after")
    def _has_no_idle_keys(self) -> Self:
        given = {key for key, value in self if value != type(self).model_fields[key].default}
        if not self.discharge_kw and (idle := sorted(given & {"min_soc", "wear_cost"})):
            raise ValueError(
                f"{idle[0]} is for cars that feed back. Add discharge_kw, or remove it"
            )
        if self.at is not None and (given & {"share", "placement"} or not given & {"count", "log"}):
            raise ValueError("a fleet at one bus takes a count or a log, and no share or placement")
        return self


class Rate(Section):
    """One part of a tariff that is the same every day."""

    start: ClockMinutes
    """When it begins. It lasts until the next one."""
    price: Number
    """Per kWh."""


def _distinct_starts(rates: list[Rate]) -> list[Rate]:
    if len({rate.start for rate in rates}) < len(rates):
        raise ValueError("two rates start at the same time. Keep one")
    return rates


Tariff = Annotated[
    Annotated[Trace, Tag("<file>")]
    | Annotated[list[Rate], Field(min_length=1), AfterValidator(_distinct_starts), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<file>"),
]
Fleets = Annotated[
    Annotated[Fleet, Tag("<one>")] | Annotated[list[Fleet], Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<one>"),
]
Air = Annotated[Number, Field(ge=-60, le=60)]
Weather = Annotated[
    Annotated[Trace, Tag("<file>")] | Annotated[Air, Tag("<exact>")],
    Discriminator(lambda value: "<exact>" if isinstance(value, int | float) else "<file>"),
]


class ChargingScenario(Scenario):
    """Homes and their devices behind one or more transformers."""

    kind: Literal["charging"]
    step_minutes: Annotated[Count, AfterValidator(_divides_half_a_day)] = 15
    """The control interval."""
    training_days: Whole = 29
    """Days of training, just before the evaluation days. A day runs from noon to noon."""
    evaluation_days: Count = 30
    """Days that are measured."""
    evaluation_start: date | None = None
    """The date whose noon starts the evaluation. By default it takes the last whole days."""
    base_load: Trace | None = None
    """The homes' demand without the devices below, one column for each home. Without it, the
    homes are the loads of a network that has `grid.profiles`."""
    homes: Whole | None = None
    """By default, the load columns or the largest `count` of a device, whichever are more."""
    grid: FeederGrid = FeederGrid()
    """The network and its solver."""
    fleet: Fleets = Fleet()
    """The cars, or a list of fleets. For none, give `count: 0`."""
    pv: Solar | None = None
    """Solar panels."""
    batteries: Batteries | None = None
    """Home batteries."""
    heat_pumps: HeatPumps | None = None
    """Heat pumps."""
    devices: dict[str, OwnDevices] = {}
    """Your own devices, each under the name that its class is registered with."""
    outdoor_c: Weather | None = None
    """The air outside in °C, as a trace or one number. By default, a typical year in Potsdam."""
    tariff: Tariff | None = None
    """A trace of prices or of carbon intensity, or a list of daily rates. It adds the metrics
    `bill` and `cost`, and DWL's `bill` policy."""
    export_tariff: Tariff | None = None
    """What a home earns for each kWh that it exports. By default, nothing."""
    tariff_notice_hours: Annotated[NonNegative, Field(le=24)] = 0.0
    """How far ahead a trace of prices is published. Beyond that, methods go by earlier days.
    Daily rates are always known."""
    communication: Communication = Communication()
    """By default it is perfect."""
    forecast_error: Annotated[Number, Field(ge=-1, le=10)] = 0.0
    """Added to the forecast of the homes' load, as a share of it: 0.2 makes it a fifth too high."""
    ambient_c: Air = 20.0
    """The air around the transformers, for their hot-spot temperature."""
    methods: Methods = {"uncontrolled": ChargingMethod(type="uncontrolled"), "dwl": Dwl(type="dwl")}
    """Your labels, each with a `type` and its settings."""

    @property
    def fleets(self) -> dict[str, Fleet]:
        """Each fleet, by its dotted key."""
        if isinstance(self.fleet, Fleet):
            return {"fleet": self.fleet}
        return {f"fleet.{number}": fleet for number, fleet in enumerate(self.fleet)}

    @property
    def uptakes(self) -> dict[str, Uptake]:
        """Each group of devices, by its dotted key, in the order of their turns."""
        own = {f"devices.{name}": keys for name, keys in self.devices.items()}
        groups = {"heat_pumps": self.heat_pumps, **own, "batteries": self.batteries, "pv": self.pv}
        return {**self.fleets, **{key: group for key, group in groups.items() if group}}
