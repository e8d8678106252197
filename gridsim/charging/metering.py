"""What reaches a charger from its transformer's meter, and what it makes of that on its own.

Its level is the steady load that it expects over its stay: the public forecast of the homes, with
the valley filled by as much as the meter has shown above that forecast on its past stays.
"""

from typing import NamedTuple

import numpy as np

from gridsim.charging.inputs.conditions import known_or
from gridsim.charging.street import ROOM_NAMES, Street
from gridsim.comms.channel import Link, gets_through
from gridsim.devices.device import CAR, FULL_WITHIN_KWH, NEVER, need_kwh
from gridsim.engine.kernels import Floats, Record, Records, kernel, layout
from gridsim.grid.distribution.gauges import room_kw

MEMORY_DAYS = 4  # of readings, in the running mean of the cars' load
BISECTIONS = 12

REPORT = layout(meter_kw=float, base_kw=float, fixed_kw=float, forecast_kw=float)


class Metering(NamedTuple):
    link: Link
    reports: Records  # of past steps, on their way: by step modulo their number, and transformer
    own_kw: Floats  # what each device drew in those steps; empty if the link is perfect
    rooms_kw: Floats  # likewise, and by `ROOM_NAMES`


def create_metering(link: Link, transformers: int) -> Metering:
    steps, devices = (
        max(link.delay_steps, 1),
        len(link.streams) * bool(link.delay_steps or link.loss),
    )
    reports, rooms_kw = (
        np.zeros((steps, transformers), REPORT),
        np.zeros((steps, devices, len(ROOM_NAMES))),
    )
    return Metering(link, reports, np.zeros((steps, devices)), rooms_kw)


@kernel
def rooms_kw(street: Street, device: Record) -> tuple[float, float, float, float]:
    """The least and the most power that keep the voltages safe, and then the loadings."""
    gauges, own_kw = street.gauges, device.power_kw + device.held_kw
    voltage = room_kw(gauges, device.home, 0, gauges.voltage_rows)
    loading = room_kw(gauges, device.home, gauges.voltage_rows, gauges.live.shape[1])
    return own_kw + voltage[0], own_kw + voltage[1], own_kw + loading[0], own_kw + loading[1]


@kernel
def forget_readings(street: Street, metering: Metering) -> None:
    """For a step that does not follow the last. The running means stay."""
    for slot in range(len(metering.reports)):
        for report in metering.reports[slot]:
            report.forecast_kw = np.nan
    for meter in street.meters:
        meter.read_step = meter.planned_until = -NEVER


@kernel
def send_reports(street: Street, metering: Metering) -> None:
    slot = street.now[0].step % len(metering.reports)
    for index, report in enumerate(metering.reports[slot]):
        transformer = street.transformers[index]
        report.meter_kw, report.base_kw = transformer.meter_kw, transformer.base_kw
        report.fixed_kw, report.forecast_kw = transformer.fixed_kw, transformer.forecast_kw
    for index in range(metering.own_kw.shape[1]):
        metering.own_kw[slot, index] = street.devices[index].power_kw
        for place, power_kw in enumerate(rooms_kw(street, street.devices[index])):
            metering.rooms_kw[slot, index, place] = power_kw


@kernel
def receive_reports(street: Street, metering: Metering, forecast_kw: Floats) -> None:
    """With no delay, a charger whose reading is not lost also sees the meter as it is now."""
    now, link, age = street.now[0], metering.link, len(metering.reports)
    slot, imperfect = now.step % age, metering.own_kw.shape[1] > 0
    for index, transformer in enumerate(street.transformers):
        expected_kw, report = forecast_kw[now.step, index], metering.reports[slot, index]
        transformer.forecast_kw = transformer.base_kw if np.isnan(expected_kw) else expected_kw
        if link.delay_steps and not np.isnan(report.forecast_kw):
            transformer.load_kw = report.fixed_kw  # all that a central controller has heard
    for index in range(len(street.devices) if imperfect or now.with_levels else 0):
        device, meter = street.devices[index], street.meters[index]
        listening = device.plugged_in and now.step >= device.managed_from
        if not (listening or imperfect):
            continue
        report = metering.reports[slot, device.transformer]
        meter.lost = not gets_through(link, index)
        if not (meter.lost or np.isnan(report.forecast_kw)):
            meter.read_step, meter.meter_kw = now.step - age, report.meter_kw
            meter.base_kw, meter.forecast_kw = report.base_kw, report.forecast_kw
            meter.own_kw = metering.own_kw[slot, index] if imperfect else 0.0
            if imperfect:
                rooms = metering.rooms_kw[slot, index]
                meter.voltage_least_kw, meter.voltage_most_kw = rooms[0], rooms[1]
                meter.loading_least_kw, meter.loading_most_kw = rooms[2], rooms[3]
            if listening and now.step - age >= device.arrive_step:
                meter.count = min(meter.count + 1, MEMORY_DAYS * now.steps_per_day)
                meter.cars_kw += (
                    report.meter_kw - report.forecast_kw - meter.cars_kw
                ) / meter.count
        elif meter.read_step == -NEVER:  # it has had no reading, and goes by the forecast
            expected_kw = street.transformers[device.transformer].forecast_kw
            meter.meter_kw = meter.base_kw = meter.forecast_kw = expected_kw
            meter.own_kw = 0.0
            meter.voltage_least_kw = meter.loading_least_kw = -device.discharge_kw
            meter.voltage_most_kw = meter.loading_most_kw = device.rated_kw
        is_late = meter.lost or link.delay_steps
        meter.age_steps = min(now.step - meter.read_step, now.steps_per_day) if is_late else 0
        if device.rank != NEVER and now.with_levels and device.kind == CAR:
            _follow_plan(street, device, meter, forecast_kw)


@kernel
def _follow_plan(street: Street, device: Record, meter: Record, forecast_kw: Floats) -> None:
    """Plan on arrival, and again each day of a longer stay."""
    now, present_kw = street.now[0], street.transformers[device.transformer].forecast_kw
    steps_left = device.due_step - now.step
    if meter.visit != device.visit or now.step >= meter.planned_until:
        horizon = min(steps_left, now.steps_per_day)
        if not meter.count:  # until it has read the meter, it supposes that cars match the homes
            meter.cars_kw = abs(present_kw)
        own_kw = need_kwh(device) / (device.efficiency * steps_left * now.step_hours)
        cars_kw = max(meter.cars_kw, own_kw, FULL_WITHIN_KWH)
        low_kw, high_kw = np.inf, -np.inf
        for step in range(now.step, now.step + horizon):
            homes_kw = known_or(forecast_kw[step, device.transformer], present_kw)
            low_kw, high_kw = min(low_kw, homes_kw), max(high_kw, homes_kw + cars_kw)
        valley_kw = cars_kw
        for _ in range(BISECTIONS):
            level_kw, filled_kw = (low_kw + high_kw) / 2, 0.0
            for step in range(now.step, now.step + horizon):
                filled_kw += max(
                    level_kw - known_or(forecast_kw[step, device.transformer], present_kw), 0.0
                )
            if filled_kw < cars_kw * horizon:
                low_kw = level_kw
            else:
                high_kw, valley_kw = level_kw, filled_kw / horizon
        meter.visit, meter.planned_until, meter.level_kw = device.visit, now.step + horizon, high_kw
        meter.planned_kwh, meter.planned_steps = max(need_kwh(device), FULL_WITHIN_KWH), steps_left
        meter.valley_kw, meter.valley_share, meter.room_kw = valley_kw, 1.0, 0.0
    meter.valley_share -= meter.room_kw / (meter.valley_kw * meter.planned_steps)
    meter.room_kw = max(meter.level_kw - present_kw, 0.0)
    meter.need_share = min(need_kwh(device) / meter.planned_kwh, 1.0)
