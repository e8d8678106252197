"""The settings of each type of charging method."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from gridsim.errors import suggest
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


class Guarded(Method):
    guard: bool = True
    """Whether a car charges regardless once it has no time to spare."""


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


class Optimum(Method):
    """The schedule of lowest daily peaks, given perfect foresight."""

    time_limit_s: Positive = 120.0
    """For the solver. The bound shows how much the limit may have cost."""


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
Neighbours = Annotated[
    Annotated[Literal["ring", "nearest", "complete"], Tag("<name>")]
    | Annotated[list[tuple[Whole, Whole]], Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<name>"),
]


class Dwl(Guarded):
    """Distributed W-Learning, with Parallel Transfer Learning between neighbours."""

    transfer: Literal["none", "q", "w", "q+w"] = "q+w"
    """What neighbours send to each other."""
    policies: Policies | None = None
    """Each objective's name and the weight of its reward, or a list of names. By default `user`,
    `transformer` and `predicted_load`, and `price` if there is a tariff."""
    resolution: Annotated[Count, Field(le=64)] = 1
    """Multiplies the number of states of each built-in policy. Finer ones take longer to learn."""
    alpha: Fraction = 0.1
    """Learning rate of Q and W. A value's nth update uses 1/n while that is more."""
    gamma: Annotated[Fraction, Field(lt=1)] = 0.0
    """Discount factor."""
    epsilon: Fraction = 0.2
    """The share of random actions in training. A car that needs under half of its stay takes
    fewer, in proportion."""
    cooperation: Fraction = 0.1
    """Multiplies the W of remote policies. At 0 there are none."""
    neighbours: Neighbours = "ring"
    """`ring` by car number, `nearest` on the feeder, `complete`, or a list of pairs of cars."""
    neighbour_count: Count = 2
    """For `ring` and `nearest`."""
    select: Literal["greatest_change", "most_visited", "converged"] = "greatest_change"
    """Which states are sent."""
    min_change: NonNegative = 0.25
    """`greatest_change` sends no state that has changed by less. A first value counts as 1."""
    merge: Literal["blend", "if_unknown", "consistent"] = "blend"
    """What is made of a received value."""
    fade_visits: Count = 5
    """Own visits after which `blend` ignores received values."""
    q_states: Count = 1
    """States whose Q is sent, for each policy at each turn."""
    w_every: Count = 2
    """Turns between sending one state's W for each policy."""
    start_from: Annotated[SavedPolicies, or_its_path(SavedPolicies)] | None = None
    """Saved policies to begin with. With `training_days: 0` they are evaluated as they are."""
