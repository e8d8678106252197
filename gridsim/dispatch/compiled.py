"""The driver of `environment.step` that plays many days without leaving compiled code."""

from typing import Any, NamedTuple

from gridsim.dispatch.controllers.layer import Layer, secure_hour
from gridsim.dispatch.environment import step
from gridsim.engine.kernels import Floats, Ints, Records, kernel_methods


@kernel_methods
class CompiledLoop(NamedTuple):
    """Drives a compiled controller's environment, between disturbances and with no network."""

    controller: Any
    layer: Layer | None
    rewards: Floats  # by unit

    def play_days(self, days: Ints, totals: Records) -> None:
        environment, now = self.controller.environment, self.controller.environment.now[0]
        now.seal = now.seals = now.seals + 1
        for episode, day in enumerate(days):
            now.day = day
            for _ in range(len(environment.demand_mw)):
                step(environment, self)
            totals[episode] = environment.totals[0]
        now.seal = 0

    def plan_day(self) -> None:
        for index in range(len(self.controller.environment.system.units)):
            if index != self.controller.environment.system.slack:
                self.controller.plan(index)

    def set_outputs(self) -> None:
        environment = self.controller.environment
        for index in range(len(environment.system.units)):
            if index != environment.system.slack:
                environment.power_mw[environment.now[0].hour, index] = self.controller.decide(index)

    def coordinate(self) -> None:
        secure_hour(self.layer, self.controller.environment)

    def settle(self) -> None:
        environment = self.controller.environment
        for index in range(len(environment.system.units) * environment.now[0].learning):
            if index != environment.system.slack:
                self.rewards[index] = self.controller.reward(index)
        for index in range(len(environment.system.units) * environment.now[0].learning):
            if index != environment.system.slack:
                self.controller.learn(index, self.rewards[index])

    def handle_events(self) -> None:
        pass

    def solve_network(self) -> None:
        pass
