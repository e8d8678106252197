"""Builds the physical state of one run from its case."""

from collections.abc import Collection, Sequence
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.controllers import mpc  # noqa: F401  (it registers the method)
from gridsim.charging.controllers.fill_level import create_outlook
from gridsim.charging.environment import DAY, Environment
from gridsim.charging.inputs.fleet import played_days
from gridsim.charging.metering import create_metering
from gridsim.charging.results.history import History, create_history
from gridsim.charging.street import CONDITIONS, HABIT, METER, NOW, TRANSFORMER, Street
from gridsim.comms.channel import Link, create_link
from gridsim.devices.car import VISIT
from gridsim.devices.device import CAR, KINDS, NEVER
from gridsim.engine.columns import Columns
from gridsim.engine.kernels import Records
from gridsim.engine.lanes import LANES
from gridsim.engine.rows import Fixed, fixed
from gridsim.errors import InputError, suggest
from gridsim.grid.distribution import gauges
from gridsim.grid.solver import Flow

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def create_environment(
    case: "ChargingCase",
    run: int,
    flow: Flow,
    share: float,
    kinds: Sequence[str],
    gauged: gauges.Gauges,
    signals: Collection[str] = (),
    may_read_more: bool = True,
) -> Environment:
    """The physical state of one run. The method controls this share of these kinds."""
    (devices, visits), day = case.draw_devices(run), case.steps_per_day
    for name in set(kinds) - set(KINDS):
        raise InputError(f"A method's `devices` has '{name}'. {suggest(name, KINDS)}")
    starts = np.searchsorted(devices["kind"], np.arange(len(KINDS) + 1))
    for kind, name in enumerate(KINDS):
        rng = np.random.default_rng(case.seeds(run, f"{name if kind else 'fleet'}.share"))
        rows = starts[kind] + rng.permutation(starts[kind + 1] - starts[kind])
        devices["managed_from"][rows[round(share * len(rows)) * (name in kinds) :]] = NEVER
    now, limits = np.zeros(1, NOW), case.scenario.grid.voltage_pu
    now["voltage_floor_pu"], now["voltage_ceiling_pu"] = limits.min, limits.max
    now["steps_per_day"], now["step_hours"], now["queued"] = day, case.step_hours, -1
    now["kvar_per_kw"], now["has_par"] = case.kvar_per_kw, case.has_par
    now["has_tariff"] = bool(case.scenario.tariff)
    transformers = np.zeros(len(case.feeder.transformers), TRANSFORMER)
    transformers["rating_kva"] = case.feeder.ratings_kva
    with_worth = "worth" in signals or (may_read_more and case.has_worth)
    homes = {name: getattr(flow, name) for name in ("load_kw", "load_kvar", "voltage_pu")}
    street = Street(
        now,
        Columns.of(devices),
        starts,
        meters=Columns.of(np.zeros(len(devices), METER)),
        habits=np.zeros((len(devices), day * with_worth), HABIT),
        transformers=transformers,
        homes=Columns(homes | {"cable_percent": np.zeros(len(flow.load_kw))}),
        gauges=gauged,
    )
    link = create_run_link(case, run, "readings")
    is_plain = not (with_worth or "pause" in signals or gauged.voltage_rows)
    if is_plain and not (link.delay_steps or link.loss) and _has_plain_cars(case):
        street, link = _for_plain_cars(street), link._replace(delay_steps=Fixed(0), loss=Fixed(0))
    return Environment(
        street,
        case.inputs,
        visits,
        added_kw=np.zeros(len(flow.load_kw)),
        queue=np.zeros(2 * len(devices), np.int64),
        ranks=np.zeros(day, np.uint32),
        outlook=create_outlook(len(transformers), day, case.car_count),
        valley_kw=np.zeros(day + LANES),
        prospect=np.zeros(day * with_worth, CONDITIONS),
        readings=create_metering(link, len(transformers)),
        flow=flow,
        paths=case.paths._replace(worst_percent=case.paths.worst_percent.copy()),
        cable_percent=street.homes["cable_percent"],
        history=create_run_history(case, range(run, run + 1), case.evaluation_steps[:0]),
        today=np.zeros(1, DAY),
    )


def _has_plain_cars(case: "ChargingCase") -> bool:
    fleets = case.scenario.fleets.values()
    return case.device_count == case.car_count and not any(
        fleet.taper_soc or fleet.discharge_kw for fleet in fleets
    )


def _for_plain_cars(street: Street) -> Street:
    """The rules are then compiled without all that only other streets need."""
    zeros = dict.fromkeys(["use_kwh", "discharge_kw", "min_kw", "floor_kwh", "wear_cost"], 0.0)
    if len(street.transformers) == 1:
        zeros["transformer"] = 0
    street.devices["discharge_efficiency"] = 1.0  # which spares a division that is never used
    return street._replace(
        now=fixed(street.now, pauses=False, with_worth=False),
        devices=Columns(
            street.devices.arrays,
            kind=CAR,
            kept=1.0,
            discharge_efficiency=1.0,
            taper_kwh=np.inf,
            **zeros,
        ),
        meters=Columns(street.meters.arrays, age_steps=0, lost=False),
        gauges=street.gauges._replace(voltage_rows=Fixed(0)),
    )


def room_for_visits(case: "ChargingCase") -> Records:
    """For `redraw`. A car makes at most one trip a day, from four days before the first."""
    logged = sum(len(group.log.trips.car) for group in case.groups if group.log)
    return np.zeros(logged + case.car_count * (case.days + 4), VISIT)


def redraw(environment: Environment, case: "ChargingCase", run: int) -> range:
    """Give a fresh environment another run's draws, and return the days that it evaluates.

    Its method must control every device, and its `visits` must have room for any run's.
    """
    devices, visits = case.draw_devices(run)
    for name, value in environment.street.devices.fixed.items():
        devices[name] = value
    environment.street.devices[:] = devices
    environment.visits[: len(visits)].view(np.uint8)[:] = visits.view(np.uint8)  # as one block
    if environment.readings.link.loss:
        environment.readings.link.streams[:] = create_run_link(case, run, "readings").streams
    return played_days(visits, case.calendar)


def create_run_history(case: "ChargingCase", runs: range, steps: range) -> History:
    """Of the first of these runs, with room for the audit's samples of all."""
    rngs = [np.random.default_rng(case.seeds(run, "audit")) for run in runs]
    return create_history(steps, case.device_count, case.keeps_agents(runs[0]), case.feeder, rngs)


def create_run_link(case: "ChargingCase", run: int, purpose: str) -> Link:
    given = case.scenario.communication
    delay_steps = ceil(given.delay_minutes / case.scenario.step_minutes)
    return create_link(case.device_count, case.seeds(run, purpose), delay_steps, given.loss)
