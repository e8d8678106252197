"""The keys of the games' scenarios."""

from typing import Annotated, Literal

from pydantic import Field

from gridsim.scenario.base import Method, Methods, Scenario
from gridsim.scenario.fields import Count, Fraction, Number, Positive


class BarLearning(Method):
    """Stateless Q-learners (Hayes 2020, section 3.1)."""

    reward: Literal["local", "global", "difference"] = "difference"
    """What each agent is paid for."""
    episodes: Count = 4000
    """Weeks of training."""
    alpha: Fraction = 0.1
    """Learning rate."""
    epsilon: Fraction = 0.05
    """Exploration rate."""
    decay: Fraction = 1.0
    """Multiplies both rates after each episode."""


class BarScenario(Scenario):
    """The multi-night bar problem: each agent picks the night of the week on which to go."""

    kind: Literal["bar"]
    agents: Annotated[Count, Field(le=1_000_000)] = 168
    """How many choose."""
    nights: Annotated[Count, Field(ge=2, le=365)] = 7
    """How many nights they choose among."""
    capacity: Positive = 6.0
    """The attendance at which a night is most enjoyed."""
    methods: Methods = {"difference": BarLearning(type="q_learning")}
    """Your labels, each with a `type` and its settings."""


class DiverLearning(Method):
    """What the submarine's learners share."""

    episodes: Count = 20_000
    """Dives of training."""
    alpha: Fraction = 1.0
    """Learning rate. The sea is deterministic, so one visit can be trusted."""
    epsilon: Fraction = 0.8
    """Exploration rate. The far treasures are found only by wandering."""


class WeightedDiving(DiverLearning):
    """Q-learning on a weighted sum. It can settle only on the first treasure or the last."""

    step_cost: Positive = 1.0
    """The treasure that one step is worth."""


class ThresholdedDiving(DiverLearning):
    """Thresholded lexicographic Q-learning: enough treasure first, and then the fewest steps."""

    threshold: Number = 124.0
    """The treasure that is enough."""


class DeepSeaScenario(Scenario):
    """Deep Sea Treasure: a submarine trades the treasure that it finds against its time."""

    kind: Literal["deep_sea_treasure"]
    max_steps: Annotated[Count, Field(le=10_000)] = 200
    """A dive that has found nothing by then ends."""
    methods: Methods = {"tlq": ThresholdedDiving(type="tlq")}
    """Your labels, each with a `type` and its settings."""
