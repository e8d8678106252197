"""Model predictive control: the optimum's planner, on forecasts."""

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from gridsim.charging import methods
from gridsim.charging.controller import Controller
from gridsim.charging.optimum.following import Follower
from gridsim.charging.optimum.forecasts import Forecaster
from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.limits import open_network
from gridsim.charging.optimum.outlook import block_edges, is_on_off, steps_in
from gridsim.charging.optimum.planner import Plan, Planner
from gridsim.devices.device import NEVER
from gridsim.engine.kernels import Floats, Ints
from gridsim.errors import RunError
from gridsim.registry import register

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

BLOCK_HOURS = {"cost": 1, "peak": 2}  # after the steps that will be carried out
DEPARTURE_QUANTILES = (0, 0.25, 0.5, 0.75, 1)
EARLY_HOURS = 1.0  # cars are planned to be full this early, so that errors can be made up
SHORT_EARLY_HOURS = 0.25  # where an error only raises a peak, as being early does too
BROKEN = (
    "mpc could not keep the network's limits with every car and house served, and broke them as "
    "little as it could foresee: see the violations table."
)


@register("mpc")
class Mpc(Controller):
    """Plans the next 24 hours for every device on forecasts, and plans again as they pass."""

    Settings, features = methods.Mpc, ("soc",)  # it reads the street itself

    def __init__(self, model: "ChargingModel") -> None:
        super().__init__(model)
        self._network, self._next_step = open_network(model.case), NEVER
        weakref.finalize(self, self._network.close)
        self._follower = Follower(model.street, self._network)
        self._period = steps_in(self.settings.replan_minutes / 60, model.case.steps_per_day)
        devices = model.street.devices
        self._half_kw = devices["rated_kw"][is_on_off(devices)].sum() / max(len(devices), 1) / 2
        model.notices += self._network.notices
        links = model.case.scenario.communication
        if links.delay_minutes or links.loss:
            model.notices.append("mpc has perfect links: `communication` does not apply to it.")

    def act(self, observations: Any) -> Floats:
        model, step = self.model, int(self.model.street.now["step"][0])
        if step < self._next_step - 1:  # an evaluation begins
            self._forecaster, self._planner = (
                Forecaster(model),
                Planner(self._network, self._period),
            )
            self._due = self._day_ends = self._next_step = step
        if step >= self._day_ends:
            self._day_ends = (step // model.steps_per_episode + 1) * model.steps_per_episode
            self._peak_kw, self._next_step = -np.inf, self._day_ends - model.steps_per_episode
        idle_kw = model.case.inputs.base_kw[
            np.arange(self._next_step, step)
        ]  # no device had a turn
        self._peak_kw = idle_kw.sum(axis=1).max(initial=self._peak_kw)
        self._forecaster.observe()
        if step >= self._due:
            self._plan, self._due = self._make_plan(step), (step // self._period + 1) * self._period
        plan = self._plan
        if self.settings.objective == "peak":
            plan = plan._replace(peak_kw=max(plan.peak_kw, self._peak_kw))
        setpoints_kw = self._follower.setpoints_kw(plan, self._forecaster.leaves(), steer=True)
        self._peak_kw, self._next_step = max(self._peak_kw, self._follower.total_kw()), step + 1
        counts = step >= model.case.evaluation_steps.start
        if self._follower.excess > 0 and counts and BROKEN not in model.notices:
            model.notices.append(BROKEN)
        return setpoints_kw

    def _make_plan(self, step: int) -> Plan:
        day = self.model.steps_per_episode
        block = steps_in(BLOCK_HOURS[self.settings.objective], day)
        edges = block_edges(step, step + self._period, (step + day) // block * block, block)
        only_peaks = self.settings.objective == "peak" and not self.model.case.is_weak
        for early_hours in (SHORT_EARLY_HOURS if only_peaks else EARLY_HOURS, 0.0):
            if not (found := self._planner.rough_plan(self._formulate(edges, early_hours))):
                raise RunError(f"HiGHS found no plan at {self.model.case.time_of(step)}.")
            if not (plan := found).allowed.any():  # no limit is broken just to be early
                break
        if self.model.case.is_weak:
            self._follower.find_crowded(plan, self._planner.lines.excess, self._forecaster.leaves())
        return plan

    def _formulate(self, edges: Ints, early_hours: float) -> Formulation:
        if self.settings.objective == "cost":
            problem = Formulation(self._forecaster.outlook(edges, early_hours))
            problem.add_bill()
        else:
            # Or the cars would seem to have the rest of the block in which they leave.
            departures = self._forecaster.departures(edges[-1], early_hours, DEPARTURE_QUANTILES)
            outlook = self._forecaster.outlook(np.union1d(edges, departures), early_hours)
            # On/off cars leave half a charger unused under a peak, but add none to the homes' own.
            fixed_kw = outlook.fixed_kw.sum(axis=1) + outlook.other_kw
            unused_kw = (max(self._peak_kw, fixed_kw.max()) - fixed_kw).clip(max=self._half_kw)
            problem = Formulation(outlook._replace(other_kw=outlook.other_kw + unused_kw))
            problem.add_peaks(self._peak_kw)
            problem.add_highest_peak()
        problem.break_ties()
        return problem
