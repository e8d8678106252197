"""The keys of a dispatch scenario."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from gridsim.errors import suggest
from gridsim.registry import DISPATCH_REWARDS, registered
from gridsim.scenario.base import Method, Methods, Scenario
from gridsim.scenario.fields import (
    Count,
    File,
    Fraction,
    NameOrFile,
    NonNegative,
    Number,
    Positive,
    Section,
    Table,
    Whole,
    list_or_file,
)
from gridsim.scenario.sources import Series

Objective = Literal["penalty", "cost", "emissions"]
SlackCounterfactual = Literal["objectives", "penalty", "both"]
Flag = Annotated[bool, Field(strict=True)]
FROM_NETWORK = "from_network"
Generators = Annotated[
    Annotated[File, Tag("<file>")]
    | Annotated[list[dict[str, Any]], Tag("<list>")]
    | Annotated[Literal["from_network"], Tag("<name>")],
    Discriminator(lambda value: "<name>" if value == FROM_NETWORK else list_or_file(value)),
]


class DispatchGrid(Section):
    """Transmission losses, `P' B P + b0 . P + b00`, and the network."""

    b_matrix: Table[list[Number]] | None = None
    """Loss coefficients in 1/MW, one row and one column for each unit."""
    b0: Table[Number] | None = None
    """The linear loss term of each unit: a list, or a file of one row or one column."""
    b00: Number = 0.0
    """The constant loss, MW."""
    network: NameOrFile | None = None
    """A pandapower network's name or file, whose ratings the schedule must respect."""
    generators: dict[str, Any] = {}
    """Which of the network's generators each unit is: an index of `net.gen`, a generator's or a
    bus's name, `ext_grid`, or `bus N` with an index of `net.bus`. By default a unit is the
    generator of its name. Failing that, the slack is the external grid, and the rest follow
    `net.gen`. Each renewable needs a place."""
    losses: Literal["b_matrix", "ac", "none"] | None = None
    """Which losses govern the power balance. By default the coefficients, if any are given, and
    otherwise the network's. With `none`, the network is solved by lossless DC flow."""
    limits: Literal["enforce", "report"] = "enforce"
    """Whether the methods must keep within the ratings of lines and transformers, or do not see
    them. Either way, a schedule that overloads one is not feasible."""

    @property
    def uses_ac(self) -> bool:
        if self.losses:
            return self.losses == "ac"
        return self.network is not None and not (self.b_matrix or self.b0 or self.b00)


class Weights(Section):
    """Multipliers of the objectives, in the data's own units."""

    cost: NonNegative = 1.0
    """Of the fuel cost."""
    emissions: NonNegative = 0.0
    """Of the emissions."""

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not (self.cost or self.emissions):
            raise ValueError("both weights are zero. Give cost or emissions a positive weight.")
        return self


class RewardWeights(Weights):
    """The weights of eq. 4.7. The thesis's factor of 10 on emissions belongs in their weight."""

    penalty: NonNegative | None = None
    """Of eq. 2.31's penalty, a million for each MW of violation. By default, a MW of violation
    starts at the value of a typical MW, and rises 15-fold over training."""


def _weights_or_balanced(weights: type[Weights]) -> Any:
    return Annotated[
        Annotated[weights, Tag("<weights>")] | Annotated[Literal["balanced"], Tag("<name>")],
        Discriminator(lambda value: "<name>" if isinstance(value, str) else "<weights>"),
    ]


ObjectiveWeights: Any = _weights_or_balanced(Weights)
LearnersWeights: Any = _weights_or_balanced(RewardWeights)


def _known_reward(name: str) -> str:
    known = ["local", "global", "difference", *registered(DISPATCH_REWARDS)]
    if name not in known:
        raise ValueError(f"unknown reward. {suggest(name, known)}")
    return name


class WeightedMethod(Method):
    """A way of dispatching the units."""

    weights: ObjectiveWeights = Weights()
    """What is minimised, and what the gap to the optimum is measured on. `balanced` weighs
    emissions so that they equal the cost at full output."""


class OwnMethod(WeightedMethod):
    """A generator of your own."""

    episodes: Whole = 0
    """Days of training."""


class TabularMethod(WeightedMethod):
    """What Q-learning and its lexicographic form share."""

    reward: Annotated[str, AfterValidator(_known_reward)] = "difference"
    """What each agent is paid for: `local`, `global`, `difference`, or one that you registered."""
    weights: LearnersWeights = "balanced"
    """The weights of the reward, and of the gap to the optimum. `balanced` weighs emissions so
    that they equal the cost at full output."""
    episodes: Count = 20_000
    """Days of training."""
    alpha: Fraction = 0.1
    """Learning rate."""
    gamma: Fraction = 0.1
    """Discount factor. A little foresight lets agents prepare for a ramp."""
    epsilon: Fraction = 0.2
    """Exploration rate in the first episode."""
    epsilon_decay: Annotated[Positive, Field(le=1)] | None = None
    """Multiplies the exploration rate after each episode; 1 keeps it constant, as in the thesis.
    By default the rate falls 200-fold over training."""
    exploration: Literal["nearby", "uniform"] = "nearby"
    """Where an agent explores: near its best action, within a reach that narrows from 20 levels
    to 2, or anywhere, as in the thesis."""
    state: Literal["hour", "hour_and_output", "demand_change_and_output"] = "hour"
    """What an agent tells apart. The last is the thesis's eq. 2.28."""
    start: Literal["free", "mid_range"] = "free"
    """Where the data give no initial output: any first output, or one ramp from the middle of
    the range, as in the thesis."""
    slack_counterfactual: SlackCounterfactual = "objectives"
    """What the difference reward recomputes for the slack: its cost and emissions; its penalty,
    as in the thesis's text; or both, as in its author's program."""
    shared_layer: Flag = False
    """Whether, in evaluation, a central layer moves the outputs to where they are feasible. It
    knows all limits but no costs."""


class QLearning(TabularMethod):
    """Independent Q-learners, one for each unit but the slack (Hayes 2020, chapter 4)."""

    scalarisation: Literal["linear", "hypervolume"] = "linear"
    """How the objectives become one reward: their weighted sum, or their product."""
    slack_counterfactual: SlackCounterfactual = "both"
    """What the difference reward recomputes for the slack: its cost and emissions (`objectives`),
    its `penalty`, as in the thesis's text, or `both`, as in its author's program."""
    shared_layer: Flag = True
    """Whether, in evaluation, a central layer moves the outputs to where they are feasible. It
    knows all limits but no costs."""


class ThresholdedQLearning(TabularMethod):
    """Thresholded lexicographic Q-learners (Hayes 2020, chapter 5)."""

    reward: Literal["global", "difference"] = "difference"
    """How ties are broken: at random (TLO G), or by a table of the difference reward (TLO D)."""
    order: Annotated[list[Objective], Field(min_length=1)] = ["penalty", "cost", "emissions"]
    """The objectives, most important first."""
    thresholds: dict[Objective, Number] | None = None
    """The day's total that is good enough, by objective. One left out is minimised as far as it
    goes. By default: no penalty, and a fifth more than sharing the demand evenly
    would give for the others."""
    alpha: Fraction = 1.0
    """Learning rate. Averaging would keep the penalties of early exploration for too long."""
    gamma: Fraction = 1.0
    """Discount factor. The thresholds are day totals only if it is 1."""
    tie_gamma: Fraction = 0.0
    """Discount factor of the table that breaks ties."""

    @model_validator(mode="after")
    def _orders_each_once(self) -> Self:
        if len(set(self.order)) < len(self.order):
            raise ValueError("order repeats an objective. List each once.")
        if stray := [name for name in self.thresholds or () if name not in self.order]:
            raise ValueError(f"{stray[0]} has a threshold but is not in order. Add it there.")
        return self


class Actor(WeightedMethod):
    """Agents that learn a policy over the demand and its forecast, from difference rewards."""

    episodes: Count = 60_000
    """Days of training."""
    alpha: Fraction = 0.3
    """Learning rate: the most that a policy moves towards one try, as a share of the way."""
    spread: Annotated[Positive, Field(le=1)] = 0.2
    """How far from its policy an agent tries at first, as a share of its range. It falls 30-fold
    over training."""
    shared_layer: Flag = True
    """Whether a central layer, which knows all limits but no costs, keeps the outputs feasible."""


class Counterfactual(WeightedMethod):
    """Decentralised optimisation on known curves: agents trade output in pairs."""

    episodes: Count = 2000
    """Rounds of planning, in which each agent takes one turn. With `training_demand`, every
    evaluated day is planned afresh in this many."""
    actions: Annotated[Count, Field(ge=3, le=1001)] = 21
    """Outputs valued in each hour of a turn."""
    noise: NonNegative = 0.3
    """The first turns' noise, as a share of the mean valve-point ripple."""
    partners: Literal["any", "slack"] = "any"
    """Who may take up an agent's change. With `slack`, agents need know nothing of each other's
    curves, but find worse schedules."""


class Optimum(WeightedMethod):
    """The best schedule that a central optimiser finds, with a proven bound."""

    emission_cap: NonNegative | None = None
    """The most that the whole schedule may emit; with `training_demand`, each day of it."""
    front: bool | Annotated[Count, Field(ge=2, le=1000)] = False
    """Also trace the cost-emission front: `true` for 15 points, or their number."""


class Disturbance(Section):
    """A lasting change, which the agents meet without warning."""

    episode: Whole
    """How many episodes are played before it."""
    demand: Series | None = None
    """A new demand, MW in each hour."""
    demand_scale: Positive = 1.0
    """Multiplies the demand."""
    generators: dict[str, dict[str, Number]] = {}
    """New values by unit and column, such as `{G3: {p_max_mw: 200}}`."""


class DispatchScenario(Scenario):
    """Generators that meet a demand at least cost and emissions."""

    kind: Literal["dispatch"]
    generators: Generators
    """The units: their limits, and their cost and emission coefficients. `from_network` takes
    limits and costs from `grid.network`."""
    slack: str | None = None
    """The unit that balances the system. By default, the first of the widest range, or with
    `from_network` the network's own."""
    demand: Series | None = None
    """MW in each hour. With `generators: from_network`, by default an hour of its load."""
    training_demand: Series | None = None
    """Whole days of demand, of which each episode draws one. Each 24 hours of `demand` are then
    evaluated as a day of their own."""
    forecast_error: Fraction = 0.0
    """With `training_demand`, the standard deviation of each hour's forecast, as a share of its
    demand."""
    renewables: dict[str, Series] = {}
    """By name, the MW available in each hour. It is free, and may be curtailed."""
    training_renewables: dict[str, Series] = {}
    """The same for the hours of `training_demand`. By default the days of `renewables` repeat."""
    reserve_mw: Series | None = None
    """The spinning reserve to hold, always or in each hour: the sum over the units of what each
    could add within an hour."""
    grid: DispatchGrid = DispatchGrid()
    """Leave it out for a lossless system."""
    disturbances: list[Disturbance] = []
    """Changes during training. Every method is evaluated on what the last one leaves."""
    gap: bool = True
    """Whether to solve for the optimum, so as to report each method's gap to it."""
    methods: Methods = {
        "counterfactual": Counterfactual(type="counterfactual"),
        "optimum": Optimum(type="optimum"),
    }
    """Your labels, each with a `type` and its settings."""
