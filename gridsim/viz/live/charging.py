"""The live figures of a charging scenario."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.results.history import KIND_COLUMNS
from gridsim.engine.simulation import Simulation
from gridsim.experiments.weakest import HIGH_VOLTAGE, LOADING, LOW_VOLTAGE, place_name
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.monitored import Element
from gridsim.registry import agent_classes
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart
from gridsim.viz.figures.charging import car_charges, transformer_load
from gridsim.viz.figures.devices import device_power, store_levels, stores
from gridsim.viz.figures.policies import agent_day, winning_policies
from gridsim.viz.figures.voltage import PHASES, voltage_profile
from gridsim.viz.live.agent import agent_panels
from gridsim.viz.live.network import MOMENTS, Reading, Watch
from gridsim.viz.live.view import FULL, LARGE, NOW, PRESS, Choice, Panel, View, waiting
from gridsim.viz.style import HALF

DAYS_SHOWN = 2


class Moment(NamedTuple):
    step: int
    transformer_kw: dict[str, float]  # by method
    broken: dict[str, bool]  # whether its network is beyond a limit
    winners: np.ndarray
    power_kw: np.ndarray
    soc: np.ndarray
    base_load_kw: float


class ChargingView(View):
    """Steps a second, uncontrolled street beside the model, on the same days and trips."""

    tabs: tuple[str, ...] = ("Grid", "Network", "Agents", "Learning")
    moments_offered = [NOW, *MOMENTS]
    parameters = {
        "homes": "Homes",
        "fleet.count": "Cars",
        "fleet.charger_kw": "Charger, kW",
        "pv.share": "Share of homes with solar",
        "batteries.share": "Share with a battery",
        "heat_pumps.share": "Share with a heat pump",
        "training_days": "Training days",
        "evaluation_days": "Evaluation days",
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
        devices = self.model.street.devices
        if self.case.car_count < len(devices) or devices["discharge_kw"].any():
            self.tabs = ("Grid", "Devices", *self.tabs[1:])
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
        homes = [
            Element("bus", *place)
            for place in zip(feeder.home_bus_names, repeat("bus"), feeder.home_buses, strict=False)
        ]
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
        low_pu = np.append(flow.bus_voltage_pu, flow.voltage_pu)
        values = {
            LOADING: np.append(self._rated * flow.loading_percent, flow.branch_loading_percent),
            LOW_VOLTAGE: low_pu,
            HIGH_VOLTAGE: np.fmax(
                low_pu, np.append(flow.bus_high_voltage_pu, flow.high_voltage_pu)
            ),
        }
        charging = self._home_buses[cars["home"][cars["power_kw"] > 0]]
        return Reading(
            self.case.time_of(step), *self._elements, values, charging, flow.voltage_pu.copy()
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

    def readings(self) -> dict[str, str]:
        if not self.moments:
            return {"Time": "not started"}
        street, flow = self.model.street, self.model.solver.flow
        readings = {
            "Time": f"{self.case.time_of(self.moments[-1].step):%d %b %H:%M}",
            "Transformer load, kW": f"{flow.transformer_kw.sum():,.1f}",
            **dict(self.watch.readings()),
        }
        if len(car_kw := street.devices["power_kw"][: self.case.car_count]):
            readings["Cars charging"] = f"{np.count_nonzero(car_kw > 0):,} of {len(car_kw):,}"
            readings["Unserved today, kWh"] = f"{self.model.totals['unserved_kwh'][0]:,.1f}"
        if self.case.scenario.tariff:
            readings["Price"] = f"{street.now['price'][0]:.3g}"
        return readings

    def panels(self, tab: str, choice: Choice) -> Iterator[Panel]:
        if tab == "Learning":
            yield self.learning_panel(LARGE)
        elif tab == "Agents":
            yield from self._agent_panels(choice.agent.strip())
        elif tab == "Devices":
            yield from self._device_panels()
        elif tab == "Network":
            yield from self._network_panels(choice.moment)
        else:
            yield from self._grid_panels()

    def _grid_panels(self) -> Iterator[Panel]:
        cars, flow = self.model.street.devices[: self.case.car_count].copy(), self.model.solver.flow
        started, steps = bool(self.moments), self._steps(DAYS_SHOWN)
        title, transformers = "Transformer load", len(flow.transformer_kw)
        if transformers > 1:
            title += f": the sum of {transformers:,} transformers"
        yield Panel(title, partial(self._load, list(self.moments), steps), wide=True)
        yield self.watch.map_panel("The feeder", NOW, HALF, wide=False)
        if not len(cars):
            return
        state = np.select([cars["power_kw"] > 0, cars["plugged_in"]], [0, 1], 2)
        draw = partial(car_charges, cars["energy_kwh"] / cars["capacity_kwh"], state, HALF)
        yield Panel("Each car's charge", draw) if started else waiting("Each car's charge", PRESS)

    def _device_panels(self) -> Iterator[Panel]:
        if not (moments := list(self.moments)):
            yield waiting("The devices' power", PRESS, wide=True)
            return
        times = self.case.time_of(self._steps(DAYS_SHOWN))
        yield Panel("The devices' power", partial(self._power, moments, times), wide=True)
        if any(group.name != "pv" for group in self.case.groups):
            yield Panel("How full the stores are", partial(self._stores, moments, times), wide=True)

    def _power(self, moments: Sequence[Moment], times: pd.Index) -> Chart:
        kinds = self.model.street.devices["kind"]
        sums_kw = [np.bincount(kinds, moment.power_kw, len(KIND_COLUMNS)) for moment in moments]
        table = pd.DataFrame(sums_kw, times[: len(moments)], KIND_COLUMNS)
        table["base_load_kw"] = [moment.base_load_kw for moment in moments]
        return device_power({"": table.reindex(times)}, FULL)

    def _stores(self, moments: Sequence[Moment], times: pd.Index) -> Chart:
        names = pd.Categorical([group.name for group in self.case.groups for _ in group.rows])
        steps, rows = np.indices((len(moments), len(names))).reshape(2, -1)
        soc = np.concatenate([moment.soc for moment in moments])
        levels = store_levels(pd.DataFrame({"step": steps, "device": names[rows], "soc": soc}))
        return stores(
            {self.label: levels.reindex(range(len(times))).set_axis(times)}, self.looks, FULL
        )

    def _network_panels(self, moment: str) -> Iterator[Panel]:
        if not (reading := self.watch.at(moment)):
            yield waiting("The network", PRESS, wide=True)
            return
        yield self.watch.table_panel()
        yield self.watch.map_panel("The network", moment, LARGE, wide=True)
        feeder = self.case.feeder
        if not feeder.grid.script:
            homes = pd.DataFrame(
                {"distance_km": feeder.home_distances_km, "pu": reading.home_voltage_pu}
            )
            phases = (
                feeder.home_phases if self.model.solver.three_phase else feeder.balanced.home_phases
            )
            groups = dict(list(homes.groupby(np.array(list(PHASES))[phases])))
            draw = partial(voltage_profile, groups, PHASES, self.band_pu, FULL)
            yield Panel("The homes' voltages along the feeder", draw, wide=True)

    def _agent_panels(self, typed: str) -> Iterator[Panel]:
        if not (typed.isdecimal() and (agent := int(typed)) < self.agent_count):
            text = f"Give a number from 0 to {self.agent_count - 1}."
            yield waiting("Agent", text if self.agent_count else "There are no devices.", wide=True)
            return
        day, steps = list(self.moments)[-self.case.steps_per_day :], self._steps(1)
        home = self.model.street.devices["home"][agent]
        yield Panel(f"Its day: agent {agent}", partial(self._day, agent, day, steps))
        yield from agent_panels(
            self.model, agent, place_name("bus", self.case.feeder.home_bus_names[home])
        )
        if self.model.local_policies:
            yield Panel("Which policy wins, for every agent", partial(self._winners, day, steps))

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
        broken = pd.DataFrame([moment.broken for moment in moments], None, methods, bool)
        broken = broken.reindex(range(len(times)), fill_value=False)
        return transformer_load(load_kw, base_kw, rating_kva, self.looks, FULL, broken=broken)

    def _day(self, agent: int, moments: Sequence[Moment], steps: np.ndarray) -> Chart:
        power_kw, winners = pd.Series(np.nan, self.case.time_of(steps)), np.full(len(steps), -1)
        power_kw.iloc[: len(moments)] = [moment.power_kw[agent] for moment in moments]
        winners[: len(moments)] = [moment.winners[agent] for moment in moments]
        return agent_day(power_kw, winners, self.case.winner_names, HALF)

    def _winners(self, moments: Sequence[Moment], steps: np.ndarray) -> Chart:
        codes = np.full((len(steps), len(self.model.chargers)), -1)
        for row, moment in enumerate(moments):
            codes[row] = moment.winners
        winners = pd.DataFrame(codes, self.case.time_of(steps))
        return winning_policies(winners, self.case.winner_names, HALF)


def _uncontrolled(scenario: Scenario) -> str | None:
    return next((k for k, m in scenario.methods.items() if m.type == "uncontrolled"), None)
