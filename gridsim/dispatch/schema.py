"""The keys of a dispatch scenario."""

from typing import Any, Literal

from gridsim.scenario.base import Method, Methods, Scenario
from gridsim.scenario.fields import (
    Count,
    Fraction,
    NameOrFile,
    NonNegative,
    Number,
    Section,
    Table,
)


class DispatchGrid(Section):
    """Transmission losses, `P' B P + b0 . P + b00`, and the network."""

    b_matrix: Table[list[Number]] | None = None
    """Loss coefficients in 1/MW, one row and one column for each unit."""
    b0: list[Number] | None = None
    """The linear loss term of each unit."""
    b00: Number = 0.0
    """The constant loss, MW."""
    network: NameOrFile | None = None
    """A pandapower network on which the final schedule is also solved."""
    losses: Literal["b_matrix"] = "b_matrix"
    """Which losses govern the power balance."""


class Weights(Section):
    """Multipliers of the objectives, in the data's own units."""

    cost: NonNegative = 1.0
    emissions: NonNegative = 0.0
    penalty: NonNegative = 0.001


class QLearning(Method):
    """Independent Q-learners, one for each unit but the slack (Hayes 2020, chapter 4)."""

    reward: Literal["local", "global", "difference"] = "difference"
    """What each agent is paid for."""
    scalarisation: Literal["linear"] = "linear"
    """How the objectives become one reward."""
    weights: Weights = Weights()
    """The weights of eq. 4.7."""
    episodes: Count = 20_000
    """Days of training."""
    alpha: Fraction = 0.1
    """Learning rate."""
    gamma: Fraction = 0.0
    """Discount factor."""
    epsilon: Fraction = 0.2
    """Exploration rate in the first episode."""
    epsilon_decay: Fraction = 0.9997
    """Multiplies the exploration rate after each episode."""


class DispatchScenario(Scenario):
    """Generators that meet a demand at least cost and emissions."""

    kind: Literal["dispatch"]
    generators: Table[dict[str, Any]]
    """The units: their limits, and their cost and emission coefficients."""
    slack: str | None = None
    """The unit that balances the system. By default, the first of the widest range."""
    demand: Table[Number]
    """MW in each hour."""
    grid: DispatchGrid = DispatchGrid()
    """Leave it out for a lossless system."""
    methods: Methods = {"difference": QLearning(type="q_learning")}
    """Your labels, each with a `type` and its settings."""
