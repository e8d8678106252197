"""Builds the physical state of one run from its case."""

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.controllers import mpc  # noqa: F401  (it registers the method)
from gridsim.charging.controllers.fill_level import OUTLOOK
from gridsim.charging.environment import DAY, Environment
from gridsim.charging.metering import create_metering
from gridsim.charging.results.history import History, create_history
from gridsim.charging.street import CONDITIONS, HABIT, METER, NOW, TRANSFORMER, Street
from gridsim.comms.channel import Link, create_link
from gridsim.devices.device import KINDS, NEVER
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
    street = Street(
        now,
        devices,
        starts,
        meters=np.zeros(len(devices), METER),
        habits=np.zeros((len(devices), day), HABIT),
        transformers=transformers,
        load_kw=flow.load_kw,
        load_kvar=flow.load_kvar,
        voltage_pu=flow.voltage_pu,
        cable_percent=np.zeros(len(flow.load_kw)),
        gauges=gauged,
    )
    return Environment(
        street,
        case.inputs,
        visits,
        added_kw=np.zeros(len(flow.load_kw)),
        queue=np.zeros(2 * len(devices), np.int64),
        ranks=np.zeros(day, np.int64),
        outlook=np.zeros((len(transformers), day + 2), OUTLOOK),
        prospect=np.zeros(day, CONDITIONS),
        readings=create_metering(create_run_link(case, run, "readings"), len(transformers)),
        flow=flow,
        paths=case.paths._replace(worst_percent=case.paths.worst_percent.copy()),
        history=create_run_history(case, run),
        today=np.zeros(1, DAY),
    )


def create_run_history(case: "ChargingCase", run: int) -> History:
    rng, by_device = np.random.default_rng(case.seeds(run, "audit")), case.keeps_agents(run)
    return create_history(case.evaluation_steps, case.device_count, by_device, case.feeder, rng)


def create_run_link(case: "ChargingCase", run: int, purpose: str) -> Link:
    given = case.scenario.communication
    delay_steps = ceil(given.delay_minutes / case.scenario.step_minutes)
    return create_link(case.device_count, case.seeds(run, purpose), delay_steps, given.loss)
