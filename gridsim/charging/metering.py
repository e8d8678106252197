"""What reaches a charger from its transformer's meter: late, or not at all."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.inputs.conditions import known_or
from gridsim.charging.street import ROOM_NAMES, Street
from gridsim.comms.channel import Link, gets_through
from gridsim.devices.device import NEVER
from gridsim.engine.kernels import Floats, Record, Records, kernel, layout
from gridsim.engine.rows import copy_of, put_back
from gridsim.grid.distribution.gauges import room_kw

MEMORY_DAYS = 4  # of readings, in the running mean of the cars' load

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
    for index in range(len(street.meters)):
        street.meters[index].read_step = street.meters[index].planned_until = -NEVER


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
    now, link, age = copy_of(street.now[0]), metering.link, len(metering.reports)
    slot, imperfect = now.step % age, link.delay_steps > 0 or link.loss > 0
    reports = metering.reports[slot]
    for index, transformer in enumerate(street.transformers):
        transformer.forecast_kw = known_or(forecast_kw[now.step, index], transformer.base_kw)
        if link.delay_steps and not np.isnan(reports[index].forecast_kw):
            transformer.load_kw = reports[index].fixed_kw  # all that a central controller has heard
    for index in range(len(street.devices) if imperfect or now.with_levels else 0):
        device, meter = copy_of(street.devices[index]), copy_of(street.meters[index])
        report = copy_of(reports[device.transformer])
        listening = device.plugged_in & (now.step >= device.managed_from)
        meter.lost = not gets_through(link, index)
        arrives = not (meter.lost or np.isnan(report.forecast_kw))
        counts = arrives and listening and now.step - age + 1 > device.arrive
        meter.count = min(meter.count + counts, MEMORY_DAYS * now.steps_per_day)
        surprise_kw = report.meter_kw - report.forecast_kw - meter.cars_kw
        meter.cars_kw += surprise_kw / meter.count if counts else 0.0
        if imperfect:
            if arrives:
                _keep_reading(meter, report, metering, slot, index)
                meter.read_step = now.step - age
            elif meter.read_step == -NEVER:
                _go_by_forecast(meter, device, street.transformers[device.transformer].forecast_kw)
            is_late = meter.lost or link.delay_steps
            meter.age_steps = min(now.step - meter.read_step, now.steps_per_day) if is_late else 0
            if is_late and now.pauses and device.takes_turn:
                _carry_on(street, index)
        put_back(street.meters[index], meter)


@kernel
def _carry_on(street: Street, index: int) -> None:
    """With no live reading a device does not pause, or others would take room that it uses."""
    device = street.devices[index]
    more_kw = max(device.last_kw - device.held_kw, 0.0)
    device.held_kw += more_kw
    street.transformers[device.transformer].meter_kw += more_kw


@kernel
def _keep_reading(meter: Record, report: Record, metering: Metering, slot: int, index: int) -> None:
    meter.meter_kw, meter.base_kw = report.meter_kw, report.base_kw
    meter.forecast_kw, meter.own_kw = report.forecast_kw, metering.own_kw[slot, index]
    rooms = metering.rooms_kw[slot, index]
    meter.voltage_least_kw, meter.voltage_most_kw = rooms[0], rooms[1]
    meter.loading_least_kw, meter.loading_most_kw = rooms[2], rooms[3]


@kernel
def _go_by_forecast(meter: Record, device: Record, expected_kw: float) -> None:
    """Until it has had a reading."""
    meter.meter_kw = meter.base_kw = meter.forecast_kw = expected_kw
    meter.own_kw = 0.0
    meter.voltage_least_kw = meter.loading_least_kw = -device.discharge_kw
    meter.voltage_most_kw = meter.loading_most_kw = device.rated_kw
