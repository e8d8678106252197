"""The live figures of a charging scenario."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from gridsim.charging.results.history import KIND_COLUMNS
from gridsim.engine.simulation import Simulation
from gridsim.experiments.weakest import place_name
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart
from gridsim.viz.figures.charging import car_charges, transformer_load
from gridsim.viz.figures.devices import device_power, store_levels, stores
from gridsim.viz.figures.policies import agent_day, winning_policies
from gridsim.viz.figures.voltage import PHASES, voltage_profile
from gridsim.viz.live.agent import agent_panels
from gridsim.viz.live.network import MOMENTS
from gridsim.viz.live.street import DAYS_SHOWN, Moment, Recorder, with_reference
from gridsim.viz.live.view import FULL, LARGE, NOW, PRESS, Choice, Panel, View, waiting
from gridsim.viz.style import HALF


class ChargingView(View):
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
        return with_reference(scenario)

    def __init__(self, model: Simulation, label: str, redraw: Callable[[], None]) -> None:
        super().__init__(model, label, redraw)
        devices = self.model.street.devices
        if self.case.car_count < len(devices) or devices["discharge_kw"].any():
            self.tabs = ("Grid", "Devices", *self.tabs[1:])
        self.recorder = recorder = Recorder(model, label)
        self.moments, self.watch = recorder.moments, recorder.watch

    def begin(self) -> None:
        self.recorder.begin()

    def record(self) -> None:
        self.recorder.record()

    def close(self) -> None:
        self.recorder.close()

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
        started, steps = bool(self.moments), self.recorder.steps(DAYS_SHOWN)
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
        times = self.case.time_of(self.recorder.steps(DAYS_SHOWN))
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
            draw = partial(voltage_profile, groups, PHASES, self.recorder.band_pu, FULL)
            yield Panel("The homes' voltages along the feeder", draw, wide=True)

    def _agent_panels(self, typed: str) -> Iterator[Panel]:
        if not (typed.isdecimal() and (agent := int(typed)) < self.agent_count):
            text = f"Give a number from 0 to {self.agent_count - 1}."
            yield waiting("Agent", text if self.agent_count else "There are no devices.", wide=True)
            return
        day, steps = list(self.moments)[-self.case.steps_per_day :], self.recorder.steps(1)
        home = self.model.street.devices["home"][agent]
        yield Panel(f"Its day: agent {agent}", partial(self._day, agent, day, steps))
        yield from agent_panels(
            self.model, agent, place_name("bus", self.case.feeder.home_bus_names[home])
        )
        if self.model.local_policies:
            yield Panel("Which policy wins, for every agent", partial(self._winners, day, steps))

    def _load(self, moments: Sequence[Moment], steps: np.ndarray) -> Chart:
        times, methods = self.case.time_of(steps), [*self.recorder.others, self.label]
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
