"""Values of devices that are exact, or drawn from a distribution."""

from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from gridsim.engine.kernels import Floats
from gridsim.scenario.fields import ClockMinutes, NonNegative, Section

Value = TypeVar("Value")
WITHIN_SD = 3.0  # a normal draw is kept this close to its mean


class Distribution(Section, Generic[Value]):
    """Normal with `mean` and `sd`, uniform with `min` and `max` alone, or one of `values`."""

    mean: Value | None = None
    """The middle of a normal distribution. Draws stay within 3 `sd` of it."""
    sd: NonNegative | None = None
    """Its standard deviation."""
    min: Value | None = None
    """The lowest value."""
    max: Value | None = None
    """The highest value."""
    values: Annotated[list[Value], Field(min_length=1)] | None = None
    """The values to choose from."""
    shares: list[NonNegative] | None = None
    """How common each of `values` is. By default they are equally so."""

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        given: dict[str, Any] = {key: value for key, value in self if value is not None}
        is_normal = given.keys() - {"min", "max"} == {"mean", "sd"}
        if not (is_normal or set(given) in ({"min", "max"}, {"values"}, {"values", "shares"})):
            raise ValueError("give mean and sd, or min and max, or values with optional shares")
        ordered = [given[key] for key in ("min", "mean", "max") if key in given]
        if ordered != sorted(ordered):
            raise ValueError("min, mean and max must be in that order")
        if "shares" in given and not (
            len(given["shares"]) == len(given["values"]) and any(given["shares"])
        ):
            raise ValueError("give one share for each value, not all of them zero")
        return self


class TimeDistribution(Section):
    """Normal with `mean` and `sd_minutes`, or uniform from `earliest` to `latest`."""

    mean: ClockMinutes | None = None
    """The usual time. Draws stay within 3 `sd_minutes` of it."""
    sd_minutes: Annotated[NonNegative, Field(le=240)] | None = None
    """The standard deviation."""
    earliest: ClockMinutes | None = None
    """The start of a uniform range, which may cross midnight."""
    latest: ClockMinutes | None = None
    """Its end."""

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        given = {key for key, value in self if value is not None}
        if given not in ({"mean", "sd_minutes"}, {"earliest", "latest"}):
            raise ValueError("give mean and sd_minutes, or earliest and latest")
        return self


def _form(value: object) -> str:
    if isinstance(value, list):
        return "<list>"
    return "<distribution>" if isinstance(value, dict | Section) else "<exact>"


Spread = Annotated[
    Annotated[Value, Tag("<exact>")]
    | Annotated[list[Value], Field(min_length=1), Tag("<list>")]
    | Annotated[Distribution[Value], Tag("<distribution>")],
    Discriminator(_form),
]
TimeSpread = Annotated[
    Annotated[ClockMinutes, Tag("<exact>")] | Annotated[TimeDistribution, Tag("<distribution>")],
    Discriminator(
        lambda value: "<distribution>" if _form(value) == "<distribution>" else "<exact>"
    ),
]


def normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return rng.standard_normal(shape).clip(-WITHIN_SD, WITHIN_SD)


def draw(spread: Any, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Values by device, and perhaps by day. A list is dealt out to the devices in turn."""
    if not isinstance(spread, Distribution):
        by_car = np.array(spread, float).take(np.arange(shape[0]) % np.size(spread))
        return np.broadcast_to(by_car, shape[::-1]).T
    if spread.values:
        shares = np.array(spread.shares or [1] * len(spread.values))
        return rng.choice(np.array(spread.values, float), shape, p=shares / shares.sum())
    if spread.mean is None or spread.sd is None:
        return rng.uniform(np.array(spread.min), np.array(spread.max), shape)
    lowest = spread.mean / 10 if spread.min is None else spread.min  # so that none is negative
    return np.clip(spread.mean + spread.sd * normal(rng, shape), lowest, spread.max)


def usual_minutes(time: Any) -> float:
    """The middle of a time's distribution, in minutes after midnight."""
    if not isinstance(time, TimeDistribution):
        return time
    return time.mean if time.mean is not None else (_range(time)[0] + _range(time)[1] / 2) % 1440


def draw_delay_minutes(time: Any, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """How much later than usual each time is."""
    if not isinstance(time, TimeDistribution):
        return np.zeros(shape)
    if time.sd_minutes is not None:
        return time.sd_minutes * normal(rng, shape)
    return rng.uniform(-0.5, 0.5, shape) * _range(time)[1]


def _range(time: Any) -> tuple[int, int]:
    return time.earliest, (time.latest - time.earliest) % 1440
