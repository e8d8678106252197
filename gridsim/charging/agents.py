"""Chargers as Mesa agents."""

from collections.abc import Sequence
from inspect import signature
from math import copysign, isclose, isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from gridsim.charging import environment, methods, street
from gridsim.charging.assembly import create_run_link
from gridsim.charging.controllers import objectives, rules
from gridsim.charging.controllers.actions import ACTIONS
from gridsim.charging.controllers.policies import BuiltInPolicy
from gridsim.charging.controllers.team import (
    create_controller,
    default_policies,
    policy_class,
    policy_signals,
    policy_weights,
)
from gridsim.charging.features import Features, read_one
from gridsim.charging.optimum.foresight import PLANNED_KINDS
from gridsim.charging.optimum.schedule import plan_evaluation
from gridsim.comms.channel import NONE
from gridsim.devices.device import KINDS
from gridsim.engine.features import with_properties
from gridsim.engine.kernels import as_python
from gridsim.engine.simulation import Agent
from gridsim.errors import InputError, RunError
from gridsim.learning.tables import values_table
from gridsim.registry import is_built_in, register

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase
    from gridsim.charging.model import ChargingModel


@with_properties(Features, read_one)
class Charger(Agent):
    """Controls one device, a car unless `devices` says more. A subclass needs only `decide`.

    Its properties are the table in features.py.
    """

    kind = "charging"
    model: "ChargingModel"
    Settings: ClassVar[Any] = methods.ChargingMethod
    rule = rules.UNCONTROLLED
    signals: tuple[str, ...] = ()  # that its built-in decisions read: see features.py
    devices: tuple[str, ...] = ("car",)  # the kinds that it controls; the rest are uncontrolled
    learns = False  # whether it is given the training days, as it is if it defines `learn`
    physical = ("plugged_in", "soc", "need_kwh", "battery_kwh", "charger_kw", "power_kw")

    def __init_subclass__(cls) -> None:
        cls.learns |= not is_built_in(cls.learn)

    def __init__(self, model: "ChargingModel", index: int) -> None:
        super().__init__(model, index)
        self._device = model.street.devices[index]  # a live view
        self._rated_kw = float(self._device["rated_kw"])
        self._built_in_kw = 0.0
        if self.has_own_learn() and len(signature(self.learn).parameters) != 1:
            raise InputError(f"{type(self).__name__}.learn must take one argument, the reward.")

    @classmethod
    def needs(cls, case: "ChargingCase", label: str) -> tuple[set[str], Sequence[str]]:
        """The signals that a run of this method reads, and the kinds of device that it controls."""
        return set(cls.signals), cls.devices

    @classmethod
    def create_controller(cls, model: "ChargingModel", seeds: np.random.SeedSequence) -> Any:
        """The compiled controller behind all the agents of a run."""
        return rules.create_rules(model.street, cls.rule, model.method, seeds)

    def arrive(self) -> None:
        """The car plugs in: an event on the SimPy clock."""
        self.model.physics.arrive(self.index)

    def depart(self) -> None:
        """The car leaves: an event on the SimPy clock."""
        self.model.physics.depart(self.index)

    def remove(self) -> None:
        """Take the charger out of service. Its car still comes, and goes unserved."""
        self.model.deregister_agent(self)
        self._device["in_service"] = False

    # A car has a turn while it is plugged in and has a choice, and solar while the sun is up.
    step = as_python(environment.take_turn)

    def begin_turn(self) -> None:
        """Called before `decide`."""

    def decide(self) -> bool | float:
        """Whether to charge, or a power in kW. Nothing overrules it, so mind `must_charge`."""
        self._built_in_kw = power_kw = self.rules.decide(self.index)
        return power_kw

    def apply_setpoint(self, decision: Any) -> None:
        if type(decision) is bool:
            decision *= self._rated_kw
        elif decision is not self._built_in_kw:  # a built-in rule leaves the rounding to the device
            decision = self._checked_kw(decision)
        self.rules.apply_setpoint(decision, self.index)

    def end_turn(self) -> None:
        """Called once the charger has followed its decision."""

    def reward(self) -> float:
        """What the turn was worth: by default, the sum of the three standard policies' rewards."""
        standard = (objectives.USER, objectives.TRANSFORMER, objectives.PREDICTED_LOAD)
        return sum(self.sight[objectives.reward_of](self.index, code, True) for code in standard)

    def learn(self, reward: float) -> None:
        """Learn from a turn, once the grid is solved. Called in training only."""

    def has_own_learn(self) -> bool:
        return not is_built_in(self.learn)

    @property
    def time(self) -> pd.Timestamp:
        """The start of this step."""
        return self.model.case.time_of(self.model.street.now["step"][0])

    @property
    def device(self) -> str:
        """`car`, `heat_pump`, `battery`, `pv`, or the name of your own."""
        return next(group.name for group in self.model.case.groups if self.index in group.rows)

    @property
    def home(self) -> int:
        return int(self._device["home"])

    @property
    def winner(self) -> str | None:
        """What made this step's decision: a DWL policy's name, `random`, `inertia` or `guard`."""
        code = self._device["winner"]
        return None if code == street.NOBODY else self.model.case.winner_names[code]

    def _checked_kw(self, decision: Any) -> float:
        """A power that the device is built for. A full or an empty store then takes less."""
        least_kw, out_kw = float(self._device.least_kw), float(self._device.discharge_kw)
        if isinstance(decision, bool | np.bool_):
            return self._rated_kw * bool(decision)
        if isinstance(decision, Real):
            power_kw, most_kw = float(decision), out_kw if decision < 0 else self._rated_kw
            least_kw = min(least_kw, most_kw or np.inf)
            if isclose(abs(power_kw), most_kw):
                return copysign(most_kw, power_kw)
            ends = (0, self._device["min_kw"], self._device["max_kw"])
            if least_kw * (1 - 1e-9) <= abs(power_kw) <= most_kw or power_kw in ends:
                return power_kw
        least_kw = self._device["least_kw"]
        span = f"{least_kw:g} to " * int(least_kw < self._rated_kw) + f"{self._rated_kw:g} kW"
        raise RunError(
            f"The charger '{self.settings.type}' decided {decision!r}. Its decide() must return "
            f"True, False, or a power that it can take: 0 or {span}"
            + (f", or down to {-out_kw:g} kW." if out_kw else ".")
        )


@register("uncontrolled")
class UncontrolledCharger(Charger):
    """Charges from arrival until full. Other devices do what they do today: see device.py."""


@register("probabilistic")
class ProbabilisticCharger(Charger):
    """Charges at random, knowing nothing of the load."""

    Settings = methods.Probabilistic
    rule = rules.PROBABILISTIC


@register("timer")
class TimerCharger(Charger):
    """Charges in the off-peak hours."""

    Settings = methods.Timer
    rule = rules.TIMER


@register("valley_filling")
class ValleyFillingCharger(Charger):
    """Obeys a central controller, which fills each transformer to its fill level."""

    Settings = methods.Guarded
    rule, signals = rules.VALLEY_FILLING, ("fill_level",)


@register("meter_rule")
class MeterRuleCharger(Charger):
    """Adds up the losses of DWL's default policies, which it is given and need not learn."""

    Settings = methods.Guarded
    rule, devices = rules.METER_RULE, KINDS
    learns = True  # only its running means, as DWL does

    @classmethod
    def needs(cls, case: "ChargingCase", label: str) -> tuple[set[str], Sequence[str]]:
        return {"meter", *policy_signals(default_policies(case))}, cls.devices

    @classmethod
    def create_controller(cls, model: "ChargingModel", seeds: np.random.SeedSequence) -> Any:
        policies: Any = map(policy_class, default_policies(model.case))
        codes = np.array([policy.objective for policy in policies], np.int64)
        return super().create_controller(model, seeds)._replace(objectives=codes)


@register("volt_watt")
class VoltWattCharger(Charger):
    """Lowers its power as its own voltage nears a limit."""

    Settings = methods.VoltWatt
    rule, signals, devices = rules.VOLT_WATT, ("gauges",), KINDS


@register("volt_var")
class VoltVarCharger(Charger):
    """An inverter that holds its own voltage with reactive power, and is otherwise uncontrolled."""

    rule, signals, devices = rules.VOLT_VAR, ("gauges",), KINDS


@register("dimming")
class DimmedCharger(Charger):
    """Obeys the operator's cap while its network is congested."""

    Settings = methods.Dimming
    rule, signals, devices = rules.DIMMING, ("network",), KINDS


@register("optimum")
class PlannedCharger(Charger):
    """Follows the plan of lowest daily peaks or lowest bill, made with perfect foresight."""

    Settings = methods.Optimum
    rule, devices = rules.PLANNED, PLANNED_KINDS

    @classmethod
    def create_controller(cls, model: "ChargingModel", seeds: np.random.SeedSequence) -> Any:
        plan, controller = plan_evaluation(model), super().create_controller(model, seeds)
        model.extras.append((plan.metrics, plan.tables))
        model.notices += plan.notices
        controller.settings["first_step"] = model.played_days.start * model.steps_per_episode
        controller.settings["guard"] = plan.guard
        return controller._replace(schedule_kw=plan.power_kw)


@register("dwl")
class DwlCharger(Charger):
    """Learns a policy for each objective, and which of them to obey when they disagree."""

    Settings = methods.Dwl
    learns, devices = True, KINDS

    def __init__(self, model: "ChargingModel", index: int) -> None:
        super().__init__(model, index)
        team, codes = model.controller.team, model.controller.objectives["code"]
        self.policies = {name: policy_class(name)() for name in model.local_policies}
        self._own: list[tuple[str, Any]] = []  # users' policies, each with its live record
        for number, (name, policy) in enumerate(self.policies.items()):
            policy.states = int(team.transfers.states[number])
            scale = team.transfers.scales[index, number] = policy.scale(self)
            if not (isfinite(scale) and scale > 0):
                raise RunError(f"The policy '{name}' gave the scale {scale}. It must be positive.")
            if (
                codes[number] == objectives.OWN_CODE
                and KINDS[self._device["kind"]] in policy.devices
            ):
                self._own.append((name, team.learners.policies[index, number]))

    @classmethod
    def needs(cls, case: "ChargingCase", label: str) -> tuple[set[str], Sequence[str]]:
        signal, names = case.signal(label), policy_weights(case, label)
        devices = cls.devices if is_built_in(cls.decide) or "devices" in vars(cls) else ("car",)
        return {signal, *policy_signals(names)}, devices if signal == "meter" else ("car",)

    @classmethod
    def create_controller(cls, model: "ChargingModel", seeds: np.random.SeedSequence) -> Any:
        link = create_run_link(model.case, model.run, "messages")
        return create_controller(model.case, model.street, model.label, link, seeds)

    def begin_turn(self) -> None:
        for name, record in self._own:
            state, states = self.policies[name].state(self), self.policies[name].states
            abstains = state == NONE and isinstance(self.policies[name], BuiltInPolicy)
            if state not in range(states) and not abstains:
                raise RunError(
                    f"The policy '{name}' gave the state {state!r}. "
                    f"It must be a whole number from 0 to {states - 1}."
                )
            record["state"] = state
        self.rules.begin_turn(self.index)

    def end_turn(self) -> None:
        for name, record in self._own:
            reward = self.policies[name].reward(self)
            if not (isinstance(reward, Real | np.bool_) and isfinite(reward)):
                raise RunError(f"The policy '{name}' gave the reward {reward}. It must be finite.")
            record["reward"] = reward
        self.rules.end_turn(self.index)

    def q_values(self) -> pd.DataFrame:
        """By policy and state: `wait` and `charge`, and `match` and `discharge` if it has them."""
        return self._values().drop(columns="w")

    def w_values(self) -> pd.DataFrame:
        """The column `w`, by policy and state."""
        return self._values()[["w"]]

    def _values(self) -> pd.DataFrame:
        team = self.model.controller.team
        columns = [*ACTIONS[: team.learners.tables.shape[3] - 1], "w"]
        return values_table(team, list(self.policies), self.index, columns)
