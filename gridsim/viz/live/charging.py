"""The live figures of a charging scenario."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.simulation import Simulation
from gridsim.grid.solver import NotConvergedError
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.registry import agent_classes
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart, message
from gridsim.viz.figures.charging import car_charges, transformer_load
from gridsim.viz.figures.network import NetworkMap, network_state
from gridsim.viz.figures.policies import policy_values, winning_policies
from gridsim.viz.figures.transfers import transfer_links
from gridsim.viz.live.view import FULL, LARGE, PRESS, Panel, View, waiting
from gridsim.viz.style import HALF

DAYS_SHOWN = 2


class Moment(NamedTuple):
    step: int
    transformer_kw: dict[str, float]  # by method
    winners: np.ndarray


class ChargingView(View):
    """Steps a second, uncontrolled street beside the model, on the same days and trips."""

    tabs = ("Grid", "Agents", "Learning")
    agent_tab = "Agents"
    parameters = {
        "fleet.count": "Cars",
        "fleet.charger_kw": "Charger, kW",
        "training_days": "Training days",
    }

    @staticmethod
    def prepare(scenario: Scenario) -> Scenario:
        if _uncontrolled(scenario):
            return scenario
        label = "uncontrolled" + " (reference)" * ("uncontrolled" in scenario.methods)
        method = agent_classes("charging")["uncontrolled"].Settings(type="uncontrolled")
        return scenario.model_copy(update={"methods": scenario.methods | {label: method}})

    def __init__(self, model: Simulation, label: str, redraw: Callable[[], None]) -> None:
        super().__init__(model, label, redraw)
        references = {_uncontrolled(self.case.scenario)} - {label}
        self.others: dict[Any, Any] = {other: self.case.model(other) for other in references}
        self.moments: deque[Moment] = deque(maxlen=DAYS_SHOWN * self.case.steps_per_day)

    def begin(self) -> None:
        self.moments.clear()
        for other in self.others.values():
            other.training_episodes = self.model.training_episodes
            other.start(self.model.learning)
            other.episodes_trained = self.model.episodes_trained

    def record(self) -> None:
        for other in self.others.values():
            other.step()
        step = int(self.model.street.now["step"][0]) - 1
        models = self.others | {self.label: self.model}
        load_kw = {label: own.solver.flow.transformer_kw.sum() for label, own in models.items()}
        self.moments.append(Moment(step, load_kw, self.model.street.devices["winner"].copy()))

    def close(self) -> None:
        for other in self.others.values():
            other.close()

    def readings(self) -> dict[str, str]:
        if not self.moments:
            return {"Time": "not started"}
        flow, cars = self.model.solver.flow, self.model.street.devices
        loadings_percent = np.hstack([flow.loading_percent, flow.branch_loading_percent])
        return {
            "Time": f"{self.case.time_of(self.moments[-1].step):%d %b %H:%M}",
            "Transformer load, kW": f"{flow.transformer_kw.sum():,.1f}",
            "Highest loading, %": f"{np.nanmax(loadings_percent):.0f}",
            "Lowest voltage, pu": f"{flow.min_voltage_pu[0]:.3f}",
            "Cars charging": f"{np.count_nonzero(cars['power_kw']):,} of {len(cars):,}",
            "Unserved today, kWh": f"{self.model.totals['unserved_kwh'][0]:,.1f}",
        }

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        if tab == "Learning":
            yield self.learning_panel(LARGE)
        elif tab == "Agents":
            yield from self._agent_panels(agent)
        else:
            yield from self._grid_panels()

    def _grid_panels(self) -> Iterator[Panel]:
        cars, flow = self.model.street.devices.copy(), self.model.solver.flow
        started, steps = bool(self.moments), self._steps(DAYS_SHOWN)
        title, transformers = "Transformer load", len(flow.transformer_kw)
        if transformers > 1:
            title += f": the sum of {transformers:,} transformers"
        yield Panel(title, partial(self._load, list(self.moments), steps), wide=True)
        loads = (started * flow.load_kw, started * flow.load_kvar, started * cars["power_kw"])
        yield Panel("The feeder", partial(self._feeder, *loads))
        state = np.select([cars["power_kw"] > 0, cars["plugged_in"]], [0, 1], 2)
        draw = partial(car_charges, cars["energy_kwh"] / cars["capacity_kwh"], state, HALF)
        yield Panel("Each car's charge", draw) if started else waiting("Each car's charge", PRESS)

    def _agent_panels(self, agent: int) -> Iterator[Panel]:
        if not self.model.local_policies:
            yield waiting("Policies", "This method has no W-learning agents.", wide=True)
            return
        day = list(self.moments)[-self.case.steps_per_day :]
        yield Panel("Which policy wins", partial(self._winners, day, self._steps(1)))
        links = self.model.transfers
        title, sent = "Transfers between neighbours", links.messages.sum()
        if sent:
            title += f": {links.q_messages.sum():,} Q, {links.w_messages.sum():,} W"
            yield Panel(title, partial(transfer_links, links, agent, HALF), agent)
        else:
            yield waiting(title, "Nothing has been sent.")
        charger = self.model.chargers[agent]
        draw = partial(policy_values, charger.q_values(), charger.w_values().w, FULL)
        version = None if self.model.learning else self.model.episodes_trained
        yield Panel(f"Q and W values of car {agent}", draw, version, wide=True)

    def _steps(self, days: int) -> np.ndarray:
        """The last few days, or the next few if no step has been taken."""
        count = days * self.case.steps_per_day
        if self.moments:
            first = self.moments[-min(count, len(self.moments))].step
        else:
            model = self.model
            days_left = model.training_episodes - model.episodes_trained if model.learning else 0
            first = (self.case.first_evaluation_day - days_left) * self.case.steps_per_day
        return first + np.arange(count)

    def _load(self, moments: Sequence[Moment], steps: np.ndarray) -> Chart:
        times, methods = self.case.time_of(steps), [*self.others, self.label]
        loads = [moment.transformer_kw for moment in moments]
        load_kw = pd.DataFrame(loads, times[: len(loads)], methods, float).reindex(times)
        base_kw = self.case.inputs.base_kw[steps[steps < self.case.evaluation_steps.stop]]
        base_kw = pd.Series(base_kw.sum(axis=1), times[: len(base_kw)]).reindex(times)
        rating_kva = self.case.feeder.ratings_kva.sum()
        return transformer_load(load_kw, base_kw, rating_kva, self.looks, FULL)

    def _winners(self, moments: Sequence[Moment], steps: np.ndarray) -> Chart:
        codes = np.full((len(steps), len(self.model.chargers)), -1)
        for row, moment in enumerate(moments):
            codes[row] = moment.winners
        winners = pd.DataFrame(codes, self.case.time_of(steps))
        return winning_policies(winners, self.case.winner_names, HALF)

    @cached_property
    def _map(self) -> tuple[NetworkMap, PandapowerSolver]:
        return NetworkMap.of(self.case.feeder.net), PandapowerSolver(self.case.feeder)

    def _feeder(self, load_kw: np.ndarray, load_kvar: np.ndarray, car_kw: np.ndarray) -> Chart:
        """The map is drawn from pandapower's tables, so pandapower solves the step."""
        layout, solver = self._map
        solver.flow.load_kw[:], solver.flow.load_kvar[:] = load_kw, load_kvar
        try:
            solver.solve(0)
        except NotConvergedError:
            return message("pandapower finds no solution for this step.", HALF)
        homes = self.model.street.devices["home"][car_kw > 0]
        ringed = ("car charging", self.case.feeder.home_buses[homes])
        return network_state(layout, solver.net, ringed, HALF)


def _uncontrolled(scenario: Scenario) -> str | None:
    return next((k for k, m in scenario.methods.items() if m.type == "uncontrolled"), None)
