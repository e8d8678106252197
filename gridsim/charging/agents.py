"""Chargers as Mesa agents."""

from typing import TYPE_CHECKING

from gridsim.charging import loop
from gridsim.charging.schema import Dwl
from gridsim.registry import register
from gridsim.simulation import Agent

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel


class Charger(Agent):
    """Switches one car's charging on and off. A subclass needs only `decide`."""

    kind = "charging"
    model: "ChargingModel"
    rule = loop.UNCONTROLLED  # what the compiled loop does in its place
    learns = False  # whether it is given the training days

    def arrive(self) -> None:
        """The car plugs in: an event on the SimPy clock."""
        self.rules[loop.arrive](self.index)

    def depart(self) -> None:
        """The car leaves: an event on the SimPy clock."""
        self.rules[loop.depart](self.index)

    def step(self) -> None:
        """Take a turn. A charger gets one while its car is plugged in and not full."""
        self.rules[loop.charge](self.index, self.decide())

    def decide(self) -> bool:
        """Whether to charge in this step."""
        return self.rules[loop.decide](self.index)


@register("uncontrolled")
class UncontrolledCharger(Charger):
    """Charges from arrival until full."""


@register("dwl")
class DwlCharger(Charger):
    Settings = Dwl
    rule = loop.DWL
    learns = True

    def step(self) -> None:
        self.observe()
        if self.model.learning:
            self.learn()
        super().step()
        if self.model.learning:
            self.reward()
            self.transfer()

    def observe(self) -> None:
        """Find each policy's state."""
        self.rules[loop.observe](self.index)

    def learn(self) -> None:
        """Update Q and W for the last decision."""
        self.rules[loop.learn](self.index)

    def reward(self) -> None:
        """Pay each policy for this decision."""
        self.rules[loop.reward](self.index)

    def transfer(self) -> None:
        """Send knowledge to the neighbours."""
        self.rules[loop.transfer](self.index)
