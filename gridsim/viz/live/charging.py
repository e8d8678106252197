"""The live figures of a charging scenario."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.grid.pandapower_solver import PandapowerSolver
from gridsim.grid.solver import NotConvergedError
from gridsim.registry import agent_classes
from gridsim.scenario.base import Scenario
from gridsim.simulation import Simulation
from gridsim.viz.figures.charging import car_charges, transformer_load
from gridsim.viz.figures.network import NetworkMap, network_state
from gridsim.viz.figures.policies import policy_values, transfer_links, winning_policies
from gridsim.viz.live.view import FULL, PRESS, Panel, View, waiting
from gridsim.viz.style import HALF, Chart, message

DAYS_SHOWN = 2


class Moment(NamedTuple):
    step: int
    base_kw: float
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

    def __init__(self, model: Simulation, label: str) -> None:
        super().__init__(model, label)
        references = {_uncontrolled(self.case.scenario)} - {label}
        self.others: dict[Any, Any] = {other: self.case.model(other) for other in references}
        self.moments: deque[Moment] = deque(maxlen=DAYS_SHOWN * self.case.steps_per_day)

    def begin(self) -> None:
        self.moments.clear()
        for other in self.others.values():
            other.training_episodes = self.model.training_episodes
            other.start(self.model.learning)

    def record(self) -> None:
        for other in self.others.values():
            other.step()
        step, models = (
            int(self.model.street.now["step"][0]) - 1,
            self.others | {self.label: self.model},
        )
        load_kw = {label: own.solver.flow.transformer_kw.sum() for label, own in models.items()}
        base_kw = self.case.inputs.base_kw[step].sum()
        self.moments.append(Moment(step, base_kw, load_kw, self.model.winners.copy()))

    def close(self) -> None:
        for other in self.others.values():
            other.close()

    def readings(self) -> dict[str, str]:
        if not self.moments:
            return {"Time": "not started"}
        flow, cars = self.model.solver.flow, self.model.street.cars
        return {
            "Time": f"{self.case.time_of(self.moments[-1].step):%d %b %H:%M}",
            "Transformer load, kW": f"{flow.transformer_kw.sum():,.1f}",
            "Highest loading, %": f"{flow.loading_percent.max():.0f}",
            "Lowest voltage, pu": f"{flow.min_voltage_pu[0]:.3f}",
            "Cars charging": f"{np.count_nonzero(cars['power_kw']):,} of {len(cars):,}",
            "Unserved today, kWh": f"{self.model.totals['unserved_kwh'][0]:,.1f}",
        }

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        if tab == "Learning":
            yield self.learning_panel()
        elif tab == "Agents":
            yield from self._agent_panels(agent)
        elif self.moments:
            yield from self._grid_panels()
        else:
            yield waiting("Transformer load", PRESS, wide=True)

    def _grid_panels(self) -> Iterator[Panel]:
        cars, flow = self.model.street.cars.copy(), self.model.solver.flow
        yield Panel("Transformer load", partial(self._load, list(self.moments)), wide=True)
        loads = (flow.load_kw.copy(), flow.load_kvar.copy())
        yield Panel("The feeder", partial(self._feeder, *loads, np.flatnonzero(cars["power_kw"])))
        state = np.select([cars["power_kw"] > 0, cars["plugged_in"]], [0, 1], 2)
        soc = cars["energy_kwh"] / cars["battery_kwh"]
        yield Panel("Each car's charge", partial(car_charges, soc, state, HALF))

    def _agent_panels(self, agent: int) -> Iterator[Panel]:
        if not self.model.local_policies:
            yield waiting("Policies", "This method has no W-learning agents.", wide=True)
            return
        title, day = "Which policy wins", list(self.moments)[-self.case.steps_per_day :]
        yield Panel(title, partial(self._winners, day)) if day else waiting(title, PRESS)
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

    def _times(self, moments: Sequence[Moment], steps: int) -> pd.Index:
        return self.case.time_of(moments[0].step + np.arange(steps))

    def _load(self, moments: Sequence[Moment]) -> Chart:
        times = self._times(moments, DAYS_SHOWN * self.case.steps_per_day)
        load_kw = pd.DataFrame([m.transformer_kw for m in moments], times[: len(moments)])
        base_kw = pd.Series([m.base_kw for m in moments], load_kw.index).reindex(times)
        rating_kva = self.case.feeder.ratings_kva.sum()
        return transformer_load(load_kw.reindex(times), base_kw, rating_kva, self.looks, FULL)

    def _winners(self, moments: Sequence[Moment]) -> Chart:
        times = self._times(moments, self.case.steps_per_day)
        winners = pd.DataFrame(np.stack([m.winners for m in moments]), times[: len(moments)])
        return winning_policies(
            winners.reindex(times, fill_value=-1), self.model.policy_names, HALF
        )

    @cached_property
    def _map(self) -> tuple[NetworkMap, PandapowerSolver]:
        return NetworkMap.of(self.case.feeder.net), PandapowerSolver(self.case.feeder)

    def _feeder(self, load_kw: np.ndarray, load_kvar: np.ndarray, charging: np.ndarray) -> Chart:
        """Solvers report no line currents, so pandapower solves the step that is drawn."""
        layout, solver = self._map
        solver.flow.load_kw[:], solver.flow.load_kvar[:] = load_kw, load_kvar
        try:
            solver.solve(0)
        except NotConvergedError:
            return message("pandapower finds no solution for this step.", HALF)
        ringed = ("car charging", self.case.feeder.home_buses[charging])
        return network_state(layout, solver.net, ringed, HALF)


def _uncontrolled(scenario: Scenario) -> str | None:
    return next((k for k, m in scenario.methods.items() if m.type == "uncontrolled"), None)
