"""A dispatch scenario with its data, checked before anything is trained."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridsim.dispatch import scales
from gridsim.dispatch.controllers import q_tables
from gridsim.dispatch.controllers.levels import LEVELS
from gridsim.dispatch.features import Features
from gridsim.dispatch.inputs.conditions import (
    DAY_HOURS,
    Conditions,
    first_conditions,
    no_limits,
    schedule_conditions,
)
from gridsim.dispatch.inputs.data import read_demand_mw, read_system
from gridsim.dispatch.inputs.keys import emission_faults, key_faults
from gridsim.dispatch.model import DispatchModel
from gridsim.dispatch.optimum import find_unmet_hour
from gridsim.dispatch.optimum.memo import remembered
from gridsim.dispatch.optimum.yardstick import FRONT_POINTS, Yardstick
from gridsim.dispatch.physics import System
from gridsim.dispatch.ratings import Ratings, without_ratings
from gridsim.dispatch.schema import FROM_NETWORK, DispatchScenario, TabularMethod
from gridsim.engine.kernels import Floats
from gridsim.engine.simulation import Case, Metric
from gridsim.errors import Fault, InputError, gather
from gridsim.grid.cache import cached
from gridsim.grid.networks.loading import network_key, shared_network
from gridsim.grid.transmission.hourly import HourlyFlows
from gridsim.grid.transmission.losses import fit_losses
from gridsim.grid.transmission.lossless import DcFlows
from gridsim.grid.transmission.network import Transmission
from gridsim.scenario.limits import require_memory

MARGIN_SAMPLES = 300  # fewer can miss the schedules on which the fitted losses err most
CURVE_BYTES = 100  # for each episode of a learning curve


class DispatchCase(Case):
    scenario_class, features = DispatchScenario, Features
    metrics = (
        Metric("cost", "Cost", "$"),
        Metric("emissions", "Emissions", "lb"),
        Metric("violation_mw", "Violations", "MW", 1),
        Metric("gap_percent", "Gap to the optimum", "%", 2),
        Metric("feasible_days_percent", "Feasible days", "%"),
        Metric("curtailed_mwh", "Curtailed", "MWh"),
        Metric("loss_mwh", "Losses", "MWh"),
        Metric("ac_loss_mwh", "AC losses on the network", "MWh"),
        Metric("overload_hours", "Time overloaded", "h"),
        Metric("max_line_loading_percent", "Peak line loading", "%"),
        Metric("max_transformer_loading_percent", "Peak transformer loading", "%"),
    )
    other_metrics = (
        *("feasible", "objective", "penalty", "bound", "bound_gap_percent", "hypervolume"),
        *("final_cost", "final_emissions", "final_violation_mw", "final_penalty"),
        *("max_loading_percent", "min_voltage_pu", "max_voltage_pu"),
    )

    def __init__(self, scenario: DispatchScenario) -> None:
        super().__init__(scenario)
        _refuse(list(key_faults(scenario)))
        self._read()
        self.uses_ac = scenario.grid.uses_ac
        self.judges_days = scenario.training_demand is not None
        units = self.conditions[-1].system.units
        self.has_emissions = any(units[term].any() for term in ("alpha", "beta", "gamma", "eta"))
        self.loss_error_mw = 0.0  # how far fitted losses may lie from the network's
        _refuse([] if self.has_emissions else list(emission_faults(scenario)))
        self._require_memory()
        self.transmission = self.connect_network() if scenario.grid.network else None
        self.ratings: Ratings | None = None
        if self.transmission:
            self.notices = [*self.notices, *self.transmission.network.notices]
            self._take_losses(self.transmission)
            self._take_ratings(self.transmission)
        self.yardstick = Yardstick(self)
        _refuse(list(self._unmet_demand()))
        _refuse(list(self._unmet_caps()))

    def model(self, label: str, run: int = 0) -> DispatchModel:
        return DispatchModel(self, label, run)

    def network(self) -> Any:
        return self.transmission and self.transmission.network.net

    def pareto_front(self, points: int = FRONT_POINTS) -> pd.DataFrame:
        """The cost and emissions of schedules of which none beats another, cheapest first."""
        front = self.yardstick.front(points)
        table = pd.DataFrame({"cost": front.cost, "emissions": front.emissions})
        return table.assign(best_compromise=np.arange(len(table)) == front.best_compromise)

    @property
    def system(self) -> System:
        return self.conditions[0].system

    @property
    def demand_mw(self) -> Floats:
        """Of all the hours that are evaluated, before any disturbance."""
        return self.conditions[0].days_mw[: self.conditions[0].evaluated_days].ravel()

    @property
    def ac_ratings(self) -> Ratings | None:
        """The ratings, if their limits are only tangents to the AC flow."""
        return self.ratings if self.ratings and not self.ratings.exact else None

    def planning_system(self, conditions: Conditions) -> System:
        """The system to train on. With AC losses the slack keeps clear of its limits
        by the error of the fitted losses, where the demand leaves room for that."""
        if not self.loss_error_mw:
            return conditions.system
        system = conditions.system._replace(units=conditions.system.units.copy())
        slack = system.units[system.slack]
        margin_mw = min(self.loss_error_mw, (slack["p_max_mw"] - slack["p_min_mw"]) / 4)
        slack["p_min_mw"] += margin_mw
        slack["p_max_mw"] -= margin_mw
        for ramp in ("ramp_up_mw", "ramp_down_mw"):
            slack[ramp] = max(slack[ramp] - 2 * margin_mw, slack[ramp] / 2)
        for zone_mw in slack["zones_mw"][: slack["zone_count"]]:
            zone_mw += [-margin_mw, margin_mw]
        day, demand_mw = replace(conditions, system=system).day(conditions.training_days[0])
        if self.ratings:  # their tangents are not yet those of a feasible schedule
            day = without_ratings(day)
        return conditions.system if remembered(find_unmet_hour, day, demand_mw) else system

    def connect_network(self) -> HourlyFlows | DcFlows:
        """A new solver for the scenario's network, with the units in their places."""
        grid, slack = self.scenario.grid, self.system.slack
        typical_mw = self.demand_mw.mean(keepdims=True)
        shared_mw = scales.shared_evenly_mw(self.system.units, typical_mw)

        def connect() -> HourlyFlows | DcFlows:
            if grid.losses == "none":
                return DcFlows(self._place_units(slack))
            return HourlyFlows(self._place_units(slack), shared_mw[0], typical_mw[0])

        units = self.names, slack, self.scenario.generators == FROM_NETWORK
        hour = shared_mw.tolist(), typical_mw.tolist()
        return cached(connect, network_key(grid.network), grid.model_dump_json(), units, hour)

    def _read(self) -> None:
        """Set the names and the conditions."""
        scenario = self.scenario
        own_units = scenario.generators == FROM_NETWORK
        net = shared_network(scenario, scenario.grid.network) if own_units else None
        own_load = net is not None and scenario.demand is None
        (units, system, notices), demand_mw = gather(
            lambda: read_system(scenario, net),
            lambda: pd.Series([0.0]) if own_load else read_demand_mw(scenario),
        )
        self.names, taken = [*units, *scenario.renewables], set(units) & set(scenario.renewables)
        _refuse(
            [scenario.fault(f"renewables.{n}", "a unit has this name. Rename one.") for n in taken]
        )
        if own_load:
            demand_mw[0] = self._place_units(system.slack).own_load_mw
        first = first_conditions(scenario, system, demand_mw)
        self.conditions, self.notices = schedule_conditions(scenario, units, first), notices
        if scenario.training_demand is not None and first.system.limits:
            for index, name in enumerate(scenario.renewables, len(units)):
                days_mw = first.system.limits.available_mw[:, index].reshape(-1, DAY_HOURS)
                if name not in scenario.training_renewables and np.ptp(days_mw, axis=0).any():
                    notices.append(
                        f"Training repeats the evaluated days of {name}, so those are not unseen. "
                        "Give its past in training_renewables."
                    )

    def _place_units(self, slack: int) -> Transmission:
        net = shared_network(self.scenario, self.scenario.grid.network)
        return Transmission(self.scenario, net, self.names, slack)

    def _change_systems(self, **parts: Any) -> None:
        self.conditions = [replace(c, system=c.system._replace(**parts)) for c in self.conditions]

    def _take_losses(self, flows: Any) -> None:
        if self.scenario.grid.losses == "none":
            self._change_systems(b00=flows.shunts_mw)
        elif self.uses_ac:
            stages = [(c.system.units, c.days_mw) for c in self.conditions]
            ranges = [(units["p_min_mw"], units["p_max_mw"], mw) for units, mw in stages]
            fit = fit_losses(self.scenario, flows, ranges, MARGIN_SAMPLES)
            self._change_systems(b_matrix=fit.b_matrix, b0=fit.b0, b00=fit.b00)
            self.loss_error_mw = fit.error_mw

    def _take_ratings(self, flows: HourlyFlows | DcFlows) -> None:
        """Under AC flow, the limits start as the tangents at an even sharing of the demand."""
        grid, first = self.scenario.grid, self.conditions[0]
        if grid.limits == "report":
            return
        if ratings := Ratings(flows, self.conditions, exact=grid.losses == "none"):
            demand_mw, units = first.days_mw[first.training_days[0]], first.system.units
            size = (1 if ratings.exact else len(demand_mw)) * len(ratings.rows) * len(units)
            at_limits = partial(self.scenario.fault, "grid.limits")
            require_memory(
                32 * size, at_limits, "the shift factors", "Use `report`, or fewer hours."
            )
            limits = first.system.limits or no_limits(first.days_mw.size, len(units))
            even_mw = scales.shared_evenly_mw(units, demand_mw)
            rated = ratings.imposed(first.system._replace(limits=limits), even_mw, demand_mw)
            self.ratings = ratings
            self._change_systems(limits=rated.limits)

    def _require_memory(self) -> None:
        for label, method in self.scenario.methods.items():
            fault, episodes = self.scenario.fault, getattr(method, "episodes", 0)
            at_episodes = partial(fault, f"methods.{label}.episodes")
            curve_bytes = CURVE_BYTES * episodes * self.scenario.runs
            require_memory(curve_bytes, at_episodes, f"{episodes:,} episodes", "Lower it.")
            if isinstance(method, TabularMethod):
                contexts = q_tables.find_contexts(method, self.conditions)
                states = q_tables.count_states(method, contexts) * len(self.names)
                table_bytes = 8 * LEVELS * states * (1 + len(getattr(method, "order", ())))
                at_state, fix = partial(fault, f"methods.{label}.state"), "Use `state: hour`."
                require_memory(table_bytes, at_state, f"{states:,} states", fix)

    def _unmet_demand(self) -> Iterator[Fault]:
        for stage in self.conditions:
            for day in range(stage.evaluated_days):
                if unmet := self.yardstick.find_unmet_hour(stage, day):
                    of_day = f" of day {day + 1}" * self.judges_days
                    message = f"hour {unmet[0]}{of_day} cannot be met: {unmet[1]}."
                    yield self.scenario.fault(
                        stage.key, f"{message} Change the demand or the limits."
                    )
                    break

    def _unmet_caps(self) -> Iterator[Fault]:
        for label, method in self.scenario.methods.items():
            cap = getattr(method, "emission_cap", None)
            days = range(self.conditions[-1].evaluated_days * (cap is not None))
            cleanest = [self.yardstick.optimum((0.0, 1.0), day=day).emissions for day in days]
            if cap is not None and cap < (least := max(cleanest)):
                message = f"the least possible emissions are {least:,.2f}. Raise the cap."
                yield self.scenario.fault(f"methods.{label}.emission_cap", message)


def _refuse(faults: list[Fault]) -> None:
    if faults:
        raise InputError(*faults)
