"""DWL policies by name: the built-in ones, and the base of users' own."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from gridsim.charging.controllers import objectives, regrets
from gridsim.charging.methods import POLICY_KIND
from gridsim.devices.device import KINDS
from gridsim.registry import register

if TYPE_CHECKING:
    from gridsim.charging.agents import Charger


class Policy(ABC):
    """One objective of a DWL agent. Give it `states`, `state` and `reward`, and register it.

    Each charger has an instance of its own. The built-in rewards are mostly between -3 and 0.
    """

    kind: ClassVar[str] = POLICY_KIND
    states: int
    devices: ClassVar[tuple[str, ...]] = ("car",)  # the kinds that it is asked about

    @abstractmethod
    def state(self, charger: "Charger") -> int:
        """What the policy sees before the charger decides, from 0 to `states - 1`."""

    @abstractmethod
    def reward(self, charger: "Charger") -> float:
        """What the policy makes of the turn just taken. `charger.power_kw` is 0 if it waited."""

    def scale(self, charger: "Charger") -> float:
        """How much of a quantity common to all chargers one state spans, for transfer."""
        return 1.0


class BuiltInPolicy(Policy):
    objective: ClassVar[int]
    devices = KINDS
    central_states: ClassVar[int]  # in place of `states`, with `signal: fill_level`
    has_bands = True  # or else its states are cases, which `resolution` cannot split
    signal: ClassVar[str | None] = None  # that it reads: see features.py

    def state(self, charger: "Charger") -> int:
        on_meter = charger.model.controller.on_meter
        return charger.sight[objectives.state_of](
            charger.index, self.objective, self.states, on_meter
        )

    def reward(self, charger: "Charger") -> float:
        on_meter = charger.model.controller.on_meter
        return charger.sight[objectives.reward_of](charger.index, self.objective, on_meter)

    def scale(self, charger: "Charger") -> float:
        return 1 / self.states


@register("user")
class UserPolicy(BuiltInPolicy):
    """Have the car charged when it leaves."""

    objective, states, central_states = objectives.USER, 8, 8


@register("transformer")
class TransformerPolicy(BuiltInPolicy):
    """Keep the transformer's load steady, and under its rating."""

    objective, states, central_states = objectives.TRANSFORMER, 16, 2


@register("predicted_load")
class PredictedLoadPolicy(BuiltInPolicy):
    """Charge when the homes are forecast to use least."""

    objective, states, central_states = objectives.PREDICTED_LOAD, 12, 4


@register("price")
class PricePolicy(BuiltInPolicy):
    """Do not charge while the tariff is high, unless that would overload the transformer later."""

    objective, states, central_states = objectives.PRICE, 4, 4


@register("reserve")
class ReservePolicy(BuiltInPolicy):
    """Keep enough in the battery for an unplanned trip. Its state is the state of charge."""

    objective, states, central_states = objectives.RESERVE, 10, 10

    def scale(self, charger: "Charger") -> float:
        return charger.battery_kwh / self.states


@register("voltage")
class VoltagePolicy(BuiltInPolicy):
    """Do not charge while that takes the home's voltage below its limit."""

    objective, states, central_states = objectives.VOLTAGE, 8, 8


@register("bill")
class BillPolicy(BuiltInPolicy):
    """Draw when a kWh costs less than it is worth in the store, and give out when it earns more."""

    objective, states, central_states, signal = regrets.BILL, 32, 32, "worth"


@register("comfort")
class ComfortPolicy(BuiltInPolicy):
    """Keep the house warm, or the reserve in a store of your own."""

    objective, states, central_states, has_bands = regrets.COMFORT, 1, 1, False


@register("loading")
class LoadingPolicy(BuiltInPolicy):
    """Keep its cables and its transformer within their ratings, on each phase and either way."""

    objective, states, central_states, has_bands = regrets.LOADING, 15, 15, False
    signal = "network"


@register("voltage_limits")
class VoltageLimitsPolicy(LoadingPolicy):
    """Keep the homes' voltages within their limits, low and high."""

    objective = regrets.VOLTAGE_LIMITS


@register("scarcity")
class ScarcityPolicy(BuiltInPolicy):
    """Charge while there is room, if the network has often had none."""

    objective, states, central_states, signal = objectives.SCARCITY, 8, 8, "network"
