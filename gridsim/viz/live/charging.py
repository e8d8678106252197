"""The live figures of a charging scenario."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridsim.grid.pandapower_solver import PandapowerSolver
from gridsim.scenario.base import Method, Scenario
from gridsim.simulation import Simulation
from gridsim.viz.figures.charging import car_charges, transformer_load
from gridsim.viz.figures.network import NetworkMap, network_state
from gridsim.viz.live.view import FULL, Panel, View, waiting
from gridsim.viz.style import HALF, Chart

DAYS_SHOWN = 2


def _uncontrolled(scenario: Scenario) -> str | None:
    return next(
        (k for k, method in scenario.methods.items() if method.type == "uncontrolled"), None
    )


class ChargingView(View):
    """Steps a second, uncontrolled street beside the model, on the same days and trips."""

    tabs = ("Grid", "Agents")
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
        label = "uncontrolled" + " " * ("uncontrolled" in scenario.methods)
        methods = scenario.methods | {label: Method(type="uncontrolled")}
        return scenario.model_copy(update={"methods": methods})

    def __init__(self, model: Simulation, label: str) -> None:
        super().__init__(model, label)
        reference = _uncontrolled(self.case.scenario)
        self.models: dict[Any, Any] = (
            {} if reference == label else {reference: self.case.model(reference)}
        )
        self.models[label] = model
        self.layout = NetworkMap.of(self.case.feeder.net)
        self.details = PandapowerSolver(self.case.feeder)
        self.loads: deque[dict[Any, float]] = deque(maxlen=DAYS_SHOWN * self.case.steps_per_day)

    def begin(self) -> None:
        self.loads.clear()
        for other in self._references():
            other.training_episodes = self.model.training_episodes
            other.start(self.model.learning)

    def record(self) -> None:
        for other in self._references():
            other.step()
        step = int(self.model.street.now["step"][0]) - 1
        loads = {label: own.solver.flow.transformer_kw.sum() for label, own in self.models.items()}
        self.loads.append({0: step, 1: self.case.base_kw[step].sum(), **loads})

    def close(self) -> None:
        for other in self._references():
            other.close()

    def readings(self) -> dict[str, str]:
        if not self.loads:
            return {"Time": "not started"}
        flow, cars = self.model.solver.flow, self.model.street.cars
        return {
            "Time": f"{self.case.time_of(self.loads[-1][0]):%d %b %H:%M}",
            "Transformer load, kW": f"{flow.transformer_kw.sum():,.1f}",
            "Loading, %": f"{flow.loading_percent.max():.0f}",
            "Lowest voltage, pu": f"{flow.min_voltage_pu[0]:.3f}",
            "Cars charging": f"{np.count_nonzero(cars['power_kw']):,} of {len(cars):,}",
            "Unserved today, kWh": f"{self.model.totals['unserved_kwh'][0]:,.1f}",
        }

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        if tab == "Agents":
            yield self.learning_panel()
            return
        if not self.loads:
            yield waiting("Transformer load", "Press Step or ▶.", True)
            return
        yield Panel("Transformer load", partial(self._load, list(self.loads)), wide=True)
        cars, flow = self.model.street.cars.copy(), self.model.solver.flow
        yield Panel(
            "The feeder", partial(self._feeder, flow.load_kw.copy(), flow.load_kvar.copy(), cars)
        )
        state = np.select([cars["power_kw"] > 0, cars["plugged_in"]], [0, 1], 2)
        yield Panel(
            "Each car's charge",
            partial(car_charges, cars["energy_kwh"] / cars["battery_kwh"], state, HALF),
        )

    def _references(self) -> list[Any]:
        return [other for other in self.models.values() if other is not self.model]

    def _load(self, loads: list) -> Chart:
        rows = pd.DataFrame(loads).set_index(0)
        rows = rows.reindex(rows.index[0] + np.arange(DAYS_SHOWN * self.case.steps_per_day))
        rows.index = self.case.time_of(rows.index.to_numpy())
        return transformer_load(
            rows.drop(columns=1), rows[1], self.case.feeder.ratings_kva.sum(), self.looks, FULL
        )

    def _feeder(self, load_kw: Any, load_kvar: Any, cars: Any) -> Chart:
        solver = self.details
        solver.flow.load_kw[:], solver.flow.load_kvar[:] = load_kw, load_kvar
        solver.solve(0)
        net = solver.net
        charging = self.case.feeder.home_buses[np.flatnonzero(cars["power_kw"])]
        return network_state(
            self.layout,
            net.res_bus.vm_pu,
            net.res_line.loading_percent.to_numpy(),
            net.res_trafo.loading_percent.to_numpy(),
            ("car charging", charging),
            HALF,
        )
