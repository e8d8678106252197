"""The outlook of a controller that knows the present and the past, and nothing later."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.inputs.conditions import foresee
from gridsim.charging.inputs.fleet import car_of_visits
from gridsim.charging.inputs.homes import FORECAST_DAYS
from gridsim.charging.optimum.following import fixed_loads_kw
from gridsim.charging.optimum.outlook import (
    STAY,
    Outlook,
    base_loads_kw,
    block_conditions,
    block_means,
    is_managed,
    lasting_stays,
)
from gridsim.charging.street import CONDITIONS, HABIT_DAYS
from gridsim.devices.car import TAPERED
from gridsim.devices.device import CAR, NEVER, OWN
from gridsim.engine.kernels import Floats, Ints, Records

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

LOAD_ERROR_HOURS, SUN_ERROR_HOURS = 0.5, 4.0  # in which half of a forecast's present error fades
DIM_SUN = 0.05  # of its peak: less says little of the day's clouds
SAME_VISIT_HOURS = 8.0  # a car that has come this near to its usual time is not awaited again


class Forecaster:
    """Loads are the means of earlier days. Cars are awaited as they came a week before."""

    def __init__(self, model: "ChargingModel") -> None:
        self._case, self._street, self._visits = model.case, model.street, model.environment.visits
        day, homes, devices = (
            model.case.steps_per_day,
            len(model.street.load_kw),
            model.street.devices,
        )
        self._cars = car_of_visits(devices[: model.case.car_count])
        # Running means by step of the day: of uncontrolled devices by home, and of owners' use.
        self._days_seen, self._unplanned_kw = np.zeros(day), np.zeros((day, homes))
        self._use_kwh = np.zeros((day, len(devices)))
        self._usual_kw, self._usual_day = np.zeros((day, homes)), NEVER
        self._early_steps = 0.0

    def observe(self) -> None:
        """Call this in each step."""
        street, (day, slot) = self._street, divmod(self._step, self._case.steps_per_day)
        if day != self._usual_day:
            self._begin_day(day)
        self._base_kw = base_loads_kw(
            self._case.homes, np.array([self._step]), len(street.load_kw)
        )[0]
        seen = self._days_seen[slot] = min(self._days_seen[slot] + 1, HABIT_DAYS)
        unplanned_kw = fixed_loads_kw(street) - self._base_kw
        use_kwh = street.devices["use_kwh"] * (street.devices["kind"] == OWN)
        self._unplanned_kw[slot] += (unplanned_kw - self._unplanned_kw[slot]) / seen
        self._use_kwh[slot] += (use_kwh - self._use_kwh[slot]) / seen

    def leaves(self) -> Floats:
        """By device: the stated departure, less the most that any driver has yet left early."""
        devices = self._street.devices
        stated = devices["due_step"] - devices["idle_steps"] - self._early_steps
        return np.where(devices["kind"] == CAR, stated, np.inf)

    def departures(self, end: int, early_hours: float, quantiles: Sequence[float]) -> Ints:
        """The steps on either side of these quantiles of the cars' deadlines, up to `end`."""
        times = self._car_stays(end, early_hours)["depart"]
        times = np.quantile(times, quantiles, method="nearest") if len(times) else times
        return np.append(np.floor(times), np.ceil(times)).astype(np.int64).clip(self._step, end)

    def outlook(self, edges: Ints, early_hours: float) -> Outlook:
        """Up to a day ahead. Cars are to be full `early_hours` early, while that is far off."""
        case, street, steps = self._case, self._street, np.arange(edges[0], edges[-1])
        slots, hours = steps % case.steps_per_day, (steps - steps[0]) * case.step_hours
        fading = 0.5 ** (hours / LOAD_ERROR_HOURS)[:, None]

        def corrected(usual: Floats, present: Floats) -> Floats:
            usual = np.where(np.isnan(usual), present, usual)
            return block_means(usual + fading * (present - usual[0]), edges)

        usual_kw, present_kw = self._usual_kw[slots], fixed_loads_kw(street)
        other_kw = case.inputs.forecast_kw[steps].sum(axis=1) - usual_kw.sum(axis=1)
        other_now_kw = case.inputs.base_kw[steps[0]].sum() - self._base_kw.sum()
        usual_kw = np.where(np.isnan(usual_kw), self._base_kw, usual_kw)
        use_kwh = self._use_kwh[slots]
        use_kwh[0] = street.devices["use_kwh"] * (street.devices["kind"] == OWN)
        return Outlook(
            edges,
            case.step_hours,
            corrected(usual_kw + self._unplanned_kw[slots], present_kw),
            corrected(usual_kw.clip(min=0) * case.kvar_per_kw, street.load_kvar),
            corrected(other_kw[:, None], other_now_kw)[:, 0],
            edges[:-1] - case.steps_per_day * (edges[:-1] > edges[0]),
            block_conditions(self._conditions(hours), edges),
            street.devices.copy(),
            np.append(
                self._car_stays(edges[-1], early_hours),
                lasting_stays(street, is_managed(street.devices)),
            ),
            block_means(use_kwh, edges),
        )

    @property
    def _step(self) -> int:
        return int(self._street.now["step"][0])

    def _begin_day(self, day: int) -> None:
        case, length, self._usual_day = self._case, self._case.steps_per_day, day
        self._usual_kw[:] = np.nan
        if day > 0:
            steps = np.arange(max(day - FORECAST_DAYS, 0) * length, day * length)
            past_kw = base_loads_kw(case.homes, steps, self._usual_kw.shape[1])
            self._usual_kw[:] = past_kw.reshape(-1, *self._usual_kw.shape).mean(axis=0)
            self._usual_kw *= 1 + case.scenario.forecast_error
        ended = (self._visits["arrive"] >= 0) & (self._visits["depart"] < self._step)
        self._early_steps = self._visits["early"][ended].max(initial=0.0)

    def _conditions(self, hours: Floats) -> Records:
        """The public forecast, with today's clouds."""
        inputs, prospect = self._case.inputs, np.zeros(len(hours), CONDITIONS)
        foresee(inputs, self._step, prospect)
        if (usual := inputs.expected["sun"][self._step]) > DIM_SUN:
            error = (prospect["sun"][0] / usual - 1) * 0.5 ** (hours[1:] / SUN_ERROR_HOURS)
            prospect["sun"][1:] = (prospect["sun"][1:] * (1 + error)).clip(max=1)
        return prospect

    def _car_stays(self, end: int, early_hours: float) -> Records:
        devices, step, day = self._street.devices, self._step, self._case.steps_per_day
        managed, leaves = is_managed(devices), self.leaves().clip(min=step + 1e-3)
        here = np.flatnonzero(managed & devices["plugged_in"] & (devices["kind"] == CAR))
        past = np.flatnonzero((self._visits["arrive_step"] <= step) & managed[self._cars])
        visits, car = self._visits[past], self._cars[past]
        latest = np.full(len(devices), -np.inf)
        np.maximum.at(latest, car, visits["arrive"])
        lag = day * (7 if step >= 7 * day else 1)
        arrive = visits["arrive"] + lag
        depart = visits["depart"] + visits["early"] + lag - self._early_steps
        awaited = arrive > latest[car] + SAME_VISIT_HOURS / self._case.step_hours
        awaited &= (visits["arrive"] >= 0) & (
            arrive > step - SAME_VISIT_HOURS / 2 / self._case.step_hours
        )
        arrive = np.maximum(arrive, np.where(devices["plugged_in"], leaves, step + 1)[car])
        awaited &= (arrive < end) & (depart > arrive)
        stays = np.zeros(len(here) + awaited.sum(), STAY)
        stays["device"] = np.append(here, car[awaited])
        stays["arrive"] = np.append(np.full(len(here), step), arrive[awaited])
        stays["depart"] = np.append(leaves[here], depart[awaited])
        stays["end_kwh"] = devices["target_kwh"][stays["device"]]
        drained_kwh = (devices["target_kwh"][car] - visits["trip_kwh"]).clip(min=0)
        stays["start_kwh"] = np.append(devices["energy_kwh"][here], drained_kwh[awaited])
        cars = devices[stays["device"]]
        hours = (stays["end_kwh"] - stays["start_kwh"]) / (cars["rated_kw"] * cars["efficiency"])
        hours *= np.where(cars["target_kwh"] > cars["taper_kwh"], 1 / TAPERED, 1)  # at the most
        stay_hours = (stays["depart"] - stays["arrive"]) * self._case.step_hours
        spare_hours = np.minimum(stay_hours - hours, stay_hours - 2 * early_hours)
        stays["depart"] -= spare_hours.clip(0, early_hours) / self._case.step_hours
        return stays
