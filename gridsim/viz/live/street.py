"""What the page keeps of a street's latest steps, and of the same street without control."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from gridsim.experiments.weakest import HIGH_VOLTAGE, LOADING, LOW_VOLTAGE
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.monitored import Element
from gridsim.registry import agent_classes
from gridsim.scenario.base import Scenario
from gridsim.viz.live.network import Reading, Watch

DAYS_SHOWN = 2


class Moment(NamedTuple):
    step: int
    transformer_kw: dict[str, float]  # by method
    broken: dict[str, bool]  # whether its network is beyond a limit
    winners: np.ndarray
    power_kw: np.ndarray
    soc: np.ndarray
    base_load_kw: float


def with_reference(scenario: Scenario) -> Scenario:
    """With an uncontrolled method, if it has none."""
    if _uncontrolled(scenario):
        return scenario
    label = "uncontrolled" + " (reference)" * ("uncontrolled" in scenario.methods)
    method = agent_classes("charging")["uncontrolled"].Settings(type="uncontrolled")
    return scenario.model_copy(update={"methods": scenario.methods | {label: method}})


class Recorder:
    """Steps a second, uncontrolled street beside the model, on the same days and trips."""

    def __init__(self, model: Any, label: str) -> None:
        self.model, self.case, self.label = model, model.case, label
        references = {_uncontrolled(self.case.scenario)} - {label}
        self.others: dict[Any, Any] = {other: self.case.model(other) for other in references}
        self.moments: deque[Moment] = deque(maxlen=DAYS_SHOWN * self.case.steps_per_day)
        feeder, band = self.case.feeder, self.case.scenario.grid.voltage_pu
        self.band_pu, self._home_buses = (band.min, band.max), feeder.home_buses
        supplies = [
            Element("transformer" if t.side else "source", t.name, t.table, t.label)
            for t in feeder.transformers
        ]
        self._rated = np.array([np.nan if t.assumed else 1.0 for t in feeder.transformers])
        # A script's buses are not those of the map, which has only its homes.
        places = zip(feeder.home_bus_names, feeder.home_buses, strict=True)
        homes = [Element("bus", name, "bus", label) for name, label in places]
        self._elements = [*supplies, *feeder.branches], [*feeder.buses, *homes]
        self.watch = Watch(self.case.scenario, feeder.net, "car charging")

    def begin(self) -> None:
        self.moments.clear()
        self.watch.clear()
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
        readings = {label: self._reading(own, step) for label, own in models.items()}
        broken = {label: self._breaks(reading) for label, reading in readings.items()}
        street = self.model.street
        winners, power_kw = (street.devices[key].copy() for key in ("winner", "power_kw"))
        soc = street.devices["energy_kwh"] / street.devices["capacity_kwh"]
        base_kw = street.transformers["base_kw"].sum()
        self.moments.append(Moment(step, load_kw, broken, winners, power_kw, soc, base_kw))
        warming_up = not self.model.learning and step < self.case.evaluation_steps.start
        self.watch.note(readings[self.label], counts=not warming_up)

    def _reading(self, model: Any, step: int) -> Reading:
        flow, cars = model.solver.flow, model.street.devices[: self.case.car_count]
        homes = slice(len(self._home_buses))  # the sites of a network's own series follow them
        low_pu = np.append(flow.bus_voltage_pu, flow.voltage_pu[homes])
        high_pu = np.append(flow.bus_high_voltage_pu, flow.high_voltage_pu[homes])
        values = {
            LOADING: np.append(self._rated * flow.loading_percent, flow.branch_loading_percent),
            LOW_VOLTAGE: low_pu,
            HIGH_VOLTAGE: np.fmax(low_pu, high_pu),
        }
        charging = self._home_buses[cars["home"][cars["power_kw"] > 0]]
        return Reading(
            self.case.time_of(step),
            *self._elements,
            values,
            charging,
            flow.voltage_pu[homes].copy(),
        )

    def _breaks(self, reading: Reading) -> bool:
        homes = slice(-len(reading.home_voltage_pu), None)
        return bool(
            (reading.values[LOADING] > FULL_LOAD_PERCENT).any()
            or (reading.values[LOW_VOLTAGE][homes] < self.band_pu[0]).any()
            or (reading.values[HIGH_VOLTAGE][homes] > self.band_pu[1]).any()
        )

    def close(self) -> None:
        for other in self.others.values():
            other.close()

    def steps(self, days: int) -> np.ndarray:
        """The last few days, or the next few if no step has been taken."""
        count = days * self.case.steps_per_day
        if self.moments:
            first = self.moments[-min(count, len(self.moments))].step
        else:
            model = self.model
            days_left = model.training_episodes - model.episodes_trained if model.learning else 0
            first = (self.case.first_evaluation_day - days_left) * self.case.steps_per_day
        return first + np.arange(count)


def _uncontrolled(scenario: Scenario) -> str | None:
    return next((k for k, m in scenario.methods.items() if m.type == "uncontrolled"), None)
