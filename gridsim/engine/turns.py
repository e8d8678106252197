"""Steps a different choice of Mesa agents, in a different order, each time."""

from collections.abc import Iterable, Sequence
from random import Random
from weakref import ref

import mesa
from mesa.agent import AgentSet


class Turns(AgentSet):
    """A new `AgentSet` for each step would spend a third of the time on its weak references."""

    def __init__(self, agents: Sequence[mesa.Agent], random: Random) -> None:
        super().__init__([], random)
        self._references = [ref(agent) for agent in agents]

    def take(self, indices: Iterable[int]) -> None:
        self._agents.data = dict.fromkeys(map(self._references.__getitem__, indices))
        self.do("step")
