"""Generators as Mesa agents."""

from typing import TYPE_CHECKING

from gridsim.dispatch import loop
from gridsim.dispatch.schema import QLearning
from gridsim.registry import register
from gridsim.simulation import Agent

if TYPE_CHECKING:
    from gridsim.dispatch.model import DispatchModel


class Generator(Agent):
    """Sets one unit's output each hour. A subclass needs only `decide`."""

    kind = "dispatch"
    model: "DispatchModel"

    def step(self) -> None:
        self.observe()
        self.rules[loop.generate](self.index, self.decide())

    def observe(self) -> None:
        """Take in the new hour."""

    def decide(self) -> float:
        """This hour's output, MW."""
        raise NotImplementedError

    def reward(self) -> float:
        """What the settled hour was worth to this agent."""
        return 0.0

    def learn(self, reward: float) -> None:
        """Learn from the settled hour. Called in training only."""


@register("q_learning")
class QLearningGenerator(Generator):
    Settings = QLearning

    def observe(self) -> None:
        self.rules[loop.observe](self.index)

    def decide(self) -> float:
        return self.rules[loop.decide](self.index)

    def reward(self) -> float:
        return self.rules[loop.reward](self.index)

    def learn(self, reward: float) -> None:
        self.rules[loop.learn](self.index, reward)
