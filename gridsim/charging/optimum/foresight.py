"""The optimum for any devices: it plans a day at a time, and knows all of the next."""

from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.inputs.fleet import best_service, car_of_visits
from gridsim.charging.optimum.following import Follower
from gridsim.charging.optimum.formulation import Formulation, Settlement
from gridsim.charging.optimum.limits import Network
from gridsim.charging.optimum.outlook import (
    STAY,
    Outlook,
    base_loads_kw,
    block_conditions,
    block_edges,
    block_means,
    is_managed,
    lasting_stays,
    steps_in,
)
from gridsim.charging.optimum.planner import Plan, Planner
from gridsim.charging.optimum.program import Budget
from gridsim.charging.optimum.rehearsal import Rehearsal
from gridsim.charging.results.bills import owed_kwh, settlement_price
from gridsim.devices.device import BATTERY, CAR, KINDS
from gridsim.engine.kernels import Bools, Floats, Ints
from gridsim.errors import RunError

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

PLANNED_KINDS = tuple(kind for kind in KINDS if kind != "own")
AT_ONCE = 5_000  # device-steps: a run with no more is planned in one piece
AHEAD_HOURS, HURRIED_HOURS = 1, 3  # the blocks of the days ahead, and of all once time has run out
RESTORING_PRICE = 300.0  # for each kWh under `peak`: enough to outweigh the last day's peak


class Foresight:
    """Plans during a rehearsal of the run, whose setpoints are then the schedule."""

    def __init__(self, model: "ChargingModel", network: Network, budget: Budget) -> None:
        self.case, self.objective = model.case, model.method.objective
        case, days = model.case, model.played_days
        self.steps = np.arange(days.start * case.steps_per_day, days.stop * case.steps_per_day)
        self._rehearsal = Rehearsal(model, PLANNED_KINDS)
        self._street, visits = self._rehearsal.street, self._rehearsal.environment.visits
        self.devices = devices = self._street.devices
        self._visits = best_service(
            devices[: case.car_count], visits, self.steps[0], case.step_hours
        )
        self._planner, self._follower = Planner(network), Follower(self._street, network)
        self._planner.budget, self._managed = budget, is_managed(devices)
        self._base_kw = base_loads_kw(case.homes, self.steps, network.homes)
        self._other_kw = case.inputs.base_kw[self.steps].sum(axis=1) - self._base_kw.sum(axis=1)
        self._unplanned_kw = np.zeros((len(self.steps), len(devices)))
        self._unplanned_owed_kwh = np.zeros(len(devices))
        if not self._managed.all():
            uncontrolled = Rehearsal(model, ())
            self._unplanned_kw = uncontrolled.play()[1]
            opening_kwh = uncontrolled.environment.history.devices["opening_kwh"]
            self._unplanned_owed_kwh = owed_kwh(uncontrolled.street.devices, opening_kwh)
        # An uncontrolled battery follows the planned devices of its home, so the bound frees it.
        shared = np.isin(devices["home"], devices["home"][self._managed])
        self._free = self._managed | (shared & (devices["kind"] == BATTERY))
        self.peak_weights = np.zeros(len(self.steps))  # the duals of each day's peak
        self.excess, self.hurried = np.zeros(len(self.steps)), False
        self._until = self.steps[0]

    def play(self) -> tuple[Floats, Floats]:
        """The setpoints by step and device, and the transformers' summed load by step."""
        setpoints_kw, power_kw = self._rehearsal.play(self._decide)
        return setpoints_kw, self._other_kw + self._base_kw.sum(axis=1) + power_kw.sum(axis=1)

    def unplanned_cost(self) -> float:
        """The wear and settlement of the devices that `whole` leaves out."""
        given_kw = -self._unplanned_kw[self.steps >= self.case.evaluation_steps.start].clip(max=0)
        wear = given_kw.sum(axis=0) * self.case.step_hours * self.devices["wear_cost"]
        return (wear + self._unplanned_owed_kwh * settlement_price(self.case))[~self._free].sum()

    def _decide(self) -> Floats:
        step, devices = int(self._street.now["step"][0]), self.devices
        if step == self.steps[0]:
            self.whole = self._outlook(np.append(self.steps, self.steps[-1] + 1), self._free)
            self.settlement = self._settlement(settlement_price(self.case))
        if step >= self._until:
            self._plan = self._make_plan(step)
        leaves = np.append(self._visits["depart"], np.inf)[
            np.where(devices["kind"] == CAR, devices["visit"], -1)
        ]
        setpoints_kw = self._follower.setpoints_kw(self._plan, leaves, self.hurried)
        self.excess[step - self.steps[0]] = self._follower.excess
        return setpoints_kw

    def _make_plan(self, step: int) -> Plan:
        day, stop = self.case.steps_per_day, self.steps[-1] + 1
        at_once = len(self.steps) * self._managed.sum() <= AT_ONCE or len(self.steps) == day
        self._until = stop if at_once else step + day
        end = min(self._until + day, stop)
        if not self.hurried:
            edges = block_edges(step, self._until, end, steps_in(AHEAD_HOURS, day))
            prove = at_once and self.objective == "cost"
            if plan := self._planner.exact_plan(problem := self._formulate(edges), prove):
                self._note_peak_weights(problem)
                return plan
        self.hurried, self._planner.budget, self._until = True, Budget(), step + day
        edges = block_edges(step, step, min(step + 2 * day, stop), steps_in(HURRIED_HOURS, day))
        if not (plan := self._planner.rough_plan(self._formulate(edges))):
            raise RunError(f"HiGHS found no plan for the day from {self.case.time_of(step)}.")
        return plan

    def _formulate(self, edges: Ints) -> Formulation:
        """The warm-up day is not billed, but it counts while the end is out of sight."""
        problem, ends = Formulation(self._outlook(edges, self._managed)), edges[-1] > self.steps[-1]
        unbilled = (edges[:-1] < self.case.evaluation_steps.start) & ends
        if self.objective == "cost":
            problem.add_bill(~unbilled)
        else:
            problem.add_peaks(first_counts=not unbilled.any())
        if ends:
            price = self.settlement.price
            problem.add_settlement(
                self._settlement(price if self.objective == "cost" else RESTORING_PRICE)
            )
        problem.break_ties()
        return problem

    def _settlement(self, price: float) -> Settlement:
        start, books = self.case.evaluation_steps.start, self._rehearsal.environment.history.devices
        began = self._street.now["step"] >= start
        opening_kwh = books["opening_kwh"] if began else self.devices["energy_kwh"]
        return Settlement(start, opening_kwh.copy(), price)

    def _note_peak_weights(self, problem: Formulation) -> None:
        if self.objective == "peak" and (solution := self._planner.relaxation):
            first, count = (
                problem.outlook.edges[0] - self.steps[0],
                self._until - problem.outlook.edges[0],
            )
            self.peak_weights[first : first + count] = -solution.duals[problem.peak_rows[:count]]

    def _outlook(self, edges: Ints, chosen: Bools) -> Outlook:
        case, devices = self.case, self.devices
        rows = slice(edges[0] - self.steps[0], edges[-1] - self.steps[0])
        fixed_kw = self._base_kw[rows].copy()
        load_kvar = fixed_kw.clip(min=0) * case.kvar_per_kw
        np.add.at(fixed_kw.T, devices["home"][~chosen], self._unplanned_kw[rows, ~chosen].T)
        car, visits = car_of_visits(devices[: case.car_count]), self._visits
        here = devices["plugged_in"][car] & (devices["visit"][car] == np.arange(len(visits)))
        coming = (devices["visit"][car] <= np.arange(len(visits))) & (visits["arrive"] < edges[-1])
        stays = np.zeros(len(visits), STAY)
        stays["device"], stays["arrive"], stays["depart"] = car, visits["arrive"], visits["depart"]
        stays["start_kwh"] = np.where(here, devices["energy_kwh"][car], visits["arrive_kwh"])
        stays["end_kwh"] = visits["depart_kwh"]
        stays = stays[coming & chosen[car] & (visits["depart"] > edges[0])]
        return Outlook(
            edges,
            case.step_hours,
            block_means(fixed_kw, edges),
            block_means(load_kvar, edges),
            block_means(self._other_kw[rows], edges),
            edges[:-1],
            block_conditions(case.conditions[self.steps[rows]], edges),
            devices.copy(),
            np.append(stays, lasting_stays(self._street, chosen)),
        )
