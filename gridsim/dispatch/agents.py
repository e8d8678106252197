"""Generators as Mesa agents."""

from math import isfinite, isnan
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from gridsim.dispatch import physics, schema
from gridsim.dispatch.controllers import actor, counterfactual, q_tables
from gridsim.dispatch.controllers.schedule import Schedule
from gridsim.dispatch.features import Features, read_one
from gridsim.engine.features import with_properties
from gridsim.engine.kernels import Floats, Record
from gridsim.engine.simulation import Agent
from gridsim.errors import RunError
from gridsim.registry import DISPATCH_REWARDS, register, registered

if TYPE_CHECKING:
    from gridsim.dispatch.model import DispatchModel


@with_properties(Features, read_one)
class Generator(Agent):
    """Sets one unit's output each hour. A subclass needs only `decide`.

    Its properties include the table in features.py.
    """

    kind = "dispatch"
    Settings: ClassVar[Any] = schema.OwnMethod
    model: "DispatchModel"
    plans_each_day = False  # whether it plans an unseen day afresh, in place of training
    trains_with_layer = False  # or else a shared layer acts only in evaluation
    rating_margin_percent = 2.0  # kept clear under AC flow, whose limits are only tangents
    physical = ("cost", "emissions", "p_min_mw", "p_max_mw", "unit", "power_mw")

    def plan(self) -> None:
        """Prepare for a day of training, before any agent acts in it."""

    def step(self) -> None:
        self.observe()
        self.model.outputs_mw[self.index] = self._number(
            self.decide(), f"{type(self).__name__}.decide", "output"
        )

    def _number(self, value: Any, source: str, meaning: str) -> float:
        """Stop the run unless the user's code gave a number."""
        number = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        if isinstance(number, float | Real) and not isinstance(number, bool) and isfinite(number):
            return float(number)
        raise RunError(
            f"{source} gave {self.name} no usable {meaning} in hour {self.hour + 1} "
            f"(got {value!r}). Return a finite number."
        )

    def observe(self) -> None:
        """Take in the new hour."""

    def decide(self) -> float:
        """This hour's output, MW. One outside `allowed_mw`, or in a zone, counts as a violation."""
        raise NotImplementedError

    def reward(self) -> float:
        """What the settled hour was worth: by default, minus the system's weighted objectives."""
        hour, (cost_weight, emission_weight) = self.system_hour, self.model.weights
        return -(cost_weight * hour.cost + emission_weight * hour.emissions + hour.penalty)

    def learn(self, reward: float) -> None:
        """Learn from the settled hour. Called in training only."""

    @property
    def name(self) -> str:
        return self.model.case.names[self.index]

    @property
    def unit(self) -> Record:
        """The unit's row of the generator table, as in `unit["ramp_up_mw"]`."""
        return self.model.environment.system.units[self.index]

    @property
    def previous_mw(self) -> float | None:
        """The output an hour ago; None in the first hour, unless the data give `initial_mw`."""
        previous_mw = self.model.environment.previous_mw.item(self.index)
        return None if isnan(previous_mw) else previous_mw

    @property
    def allowed_mw(self) -> tuple[float, float]:
        """The least and the most that the output and ramp limits allow in this hour."""
        return self.least_mw, self.most_mw

    @property
    def prohibited_mw(self) -> list[tuple[float, float]]:
        """The zones that the output must stay out of. Their edges are allowed."""
        return [
            (low, high) for low, high in self.unit["zones_mw"][: self.unit["zone_count"]].tolist()
        ]

    @property
    def power_mw(self) -> float:
        """The output last decided on."""
        return self.model.outputs_mw.item(self.index)

    @property
    def system_hour(self) -> "Objectives":
        """The whole system's objectives in the settled hour, for use in `reward` and `learn`."""
        return Objectives(*self.model.environment.by_hour.item(self.model.step_in_episode))

    def cost(self, power_mw: float) -> float:
        """The unit's fuel cost for an hour at this output."""
        return physics.cost(self.unit, float(power_mw))

    def emissions(self, power_mw: float) -> float:
        """The unit's emissions for an hour at this output."""
        return physics.emissions(self.unit, float(power_mw))

    # What a compiled learner provides for all of its agents at once.

    @staticmethod
    def create_controller(model: "DispatchModel", seeds: np.random.SeedSequence) -> Any:
        """The compiled controller behind all the agents of a run."""
        return model.environment

    @staticmethod
    def adapt(model: "DispatchModel", stage: int, disturbed: bool) -> None:
        """Take in `case.conditions[stage]`, which may have just `disturbed` the training."""

    @staticmethod
    def prepare_day(model: "DispatchModel") -> None:
        """Get ready for a day of evaluation."""


class Objectives(NamedTuple):
    cost: float
    emissions: float
    violation_mw: float
    penalty: float


class ControlledGenerator(Generator):
    """Takes its decisions from the compiled controller."""

    def decide(self) -> float:
        return self.rules.decide(self.index)


@register("q_learning")
class QLearningGenerator(ControlledGenerator):
    """Learns a value for each of 101 outputs from one sampled reward an hour."""

    Settings: ClassVar[Any] = schema.QLearning

    def __init__(self, model: "DispatchModel", index: int) -> None:
        super().__init__(model, index)
        self.own_reward = registered(DISPATCH_REWARDS).get(self.settings.reward)

    def reward(self) -> float:
        if self.own_reward:
            source = f"The reward '{self.settings.reward}'"
            return self._number(self.own_reward(self), source, "value")
        return self.rules.reward(self.index)

    def learn(self, reward: float) -> None:
        if type(self).reward is not QLearningGenerator.reward:
            reward = self._number(reward, f"{type(self).__name__}.reward", "value")
        self.rules.learn(self.index, reward)

    @property
    def q(self) -> Floats:
        """This agent's Q-values, by state and action."""
        return self.model.controller.q[:, self.index]

    @staticmethod
    def create_controller(model: "DispatchModel", seeds: np.random.SeedSequence) -> Any:
        contexts = q_tables.find_contexts(model.method, model.case.conditions)
        typical_mw = model.training_mw.mean(axis=0)
        return q_tables.create_learners(
            model.method, model.weights, model.environment, contexts, typical_mw, seeds
        )

    @staticmethod
    def adapt(model: "DispatchModel", stage: int, disturbed: bool) -> None:
        contexts = q_tables.find_contexts(model.method, model.case.conditions)
        model.controller.contexts[:] = contexts[stage]


@register("tlq")
class LexicographicGenerator(QLearningGenerator):
    """Learns a Q-value for each objective. The scalar `reward` only serves to break ties."""

    Settings = schema.ThresholdedQLearning


@register("actor")
class ActorGenerator(ControlledGenerator):
    """Learns a policy over the demand and its forecast from sampled difference rewards."""

    Settings = schema.Actor
    trains_with_layer = True

    def plan(self) -> None:
        self.rules.plan(self.index)

    def reward(self) -> float:
        return self.rules.reward(self.index)

    def learn(self, reward: float) -> None:
        self.rules.learn(self.index, self._number(reward, f"{type(self).__name__}.reward", "value"))

    @staticmethod
    def create_controller(model: "DispatchModel", seeds: np.random.SeedSequence) -> Any:
        return actor.create_actors(
            model.method, model.weights, model.environment, model.training_mw, model.layer, seeds
        )


@register("counterfactual")
class CounterfactualGenerator(ControlledGenerator):
    """Improves a day plan by valuing all its actions against a partner's, others held fixed."""

    Settings = schema.Counterfactual
    plans_each_day, rating_margin_percent = True, 0.05

    def plan(self) -> None:
        self.rules.plan(self.index)

    @staticmethod
    def create_controller(model: "DispatchModel", seeds: np.random.SeedSequence) -> Any:
        return counterfactual.create_traders(model.method, model.weights, model.environment, seeds)

    @staticmethod
    def adapt(model: "DispatchModel", stage: int, disturbed: bool) -> None:
        if disturbed:
            episode = model.case.conditions[stage].episode
            counterfactual.restart(model.controller, model.training_episodes - episode)

    @staticmethod
    def prepare_day(model: "DispatchModel") -> None:
        if model.case.judges_days:
            traders, rounds = model.controller, model.method.episodes
            forecast_mw = model.environment.forecasts_mw[model.day]
            model.keep_margins(True)
            counterfactual.restart(traders, rounds)
            for turn in range(rounds):
                if turn in model.rating_reviews(rounds):
                    model.review_ratings(traders.plan_mw, forecast_mw)
                model.plan_day()
            model.keep_margins(False)


@register("optimum")
class ScheduledGenerator(ControlledGenerator):
    """Keeps to the central optimiser's schedule."""

    Settings = schema.Optimum

    @staticmethod
    def create_controller(model: "DispatchModel", seeds: np.random.SeedSequence) -> Any:
        best = model.case.yardstick.optimum(model.weights, model.method.emission_cap)
        return Schedule(model.environment, best.power_mw.copy())

    @staticmethod
    def prepare_day(model: "DispatchModel") -> None:
        best = model.case.yardstick.optimum(model.weights, model.method.emission_cap, model.day)
        model.controller.power_mw[:] = best.power_mw
