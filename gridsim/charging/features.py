"""All that a device can see. Its properties, its policies' states, the observations of the RL
environment and docs/features.md all come from this table."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np

from gridsim.charging.metering import rooms_kw
from gridsim.charging.street import GUARD, ROOM_NAMES, Street
from gridsim.devices import car, heat_pump
from gridsim.devices.device import CAR, HEAT_PUMP, need_kwh
from gridsim.engine.kernels import Record, kernel
from gridsim.engine.rows import copy_of
from gridsim.grid.distribution.gauges import own_voltage, room_kw


class Features(NamedTuple):
    kind_number: Annotated[int, "", "0 car, 1 heat pump, 2 your own, 3 battery or 4 solar."]
    plugged_in: Annotated[bool, "", "Whether the car is at its charger. Other devices always are."]
    wants_energy: Annotated[bool, "", "Whether it is plugged in and short of its target."]
    soc: Annotated[
        float,
        "0 to 1",
        "The state of charge, as it left if away; or a house's place in its comfort band.",
    ]
    need_kwh: Annotated[float, "kWh", "What the battery lacks of its target."]
    battery_kwh: Annotated[float, "kWh", "The battery's usable capacity."]
    charger_kw: Annotated[float, "kW", "The device's rating."]
    least_kw: Annotated[float, "kW", "It takes 0, or this and more, either way."]
    discharge_kw: Annotated[float, "kW", "Its rating for feeding back; 0 if it cannot."]
    min_kw: Annotated[float, "kW", "Its lowest power in this step: 0, or below if it can give out."]
    hold_kw: Annotated[float, "kW", "The lowest power that keeps its owner's need within reach."]
    max_kw: Annotated[float, "kW", "The mean power that it would draw in this step if switched on."]
    setpoint_kw: Annotated[float, "kW", "What it was told in this step; 0 before its turn."]
    power_kw: Annotated[float, "kW", "What it draws in this step; 0 before its turn."]
    drawing_kw: Annotated[float, "kW", "What it draws now: until its turn, as in the last step."]
    pauses: Annotated[bool, "", "Whether it instead draws only `hold_kw` until its turn."]
    guarded: Annotated[bool, "", "Whether the guard has overruled its decision in this step."]
    hours_left: Annotated[float, "h", "The time until the stated departure; 0 while away."]
    steps_left: Annotated[
        int, "steps", "The steps in which it can still charge, this one included."
    ]
    laxity_steps: Annotated[int, "steps", "How many of those it can wait, and still be full."]
    spare_hours: Annotated[float, "h", "That laxity as a time."]
    must_charge: Annotated[
        bool, "", "Whether waiting in this step would leave a car short or a house cold."
    ]
    arrival_share: Annotated[float, "0 to 1", "The share of its stay that it needed on arrival."]
    hour: Annotated[float, "h", "The time of day, from 0 up to 24."]
    hours_since_noon: Annotated[float, "h", "The same, counted from noon."]
    step_hours: Annotated[float, "h", "The length of a step."]
    price: Annotated[float, "per kWh", "The tariff now; 0 if there is none."]
    price_score: Annotated[float, "sd", "How far that is above the last 24 hours' mean."]
    export_price: Annotated[float, "per kWh", "What exports earn now."]
    has_tariff: Annotated[bool, "", "If not, it goes by a price of 1, with exports at 0."]
    price_scale: Annotated[
        float, "per kWh", "The mean size of the price that it expects for a day."
    ]
    buy_price: Annotated[float, "per kWh", "Its own estimate of what a kWh drawn now is worth."]
    sell_price: Annotated[float, "per kWh", "And of what a kWh given out costs, wear included."]
    home_kw: Annotated[float, "kW", "Its home's net load without it, and with earlier turns."]
    indoor_c: Annotated[float, "°C", "In a heat pump's house; 0 for other devices."]
    outdoor_c: Annotated[float, "°C", "The air outside, if the street has heat pumps."]
    voltage_pu: Annotated[float, "pu", "At its home, in the last power flow."]
    voltage_margin_pu: Annotated[float, "pu", "How far that is above the lowest allowed."]
    phase: Annotated[int, "", "Its home's: 0, 1 or 2 for a, b or c, and -1 for all three."]
    cable_loading_percent: Annotated[float, "%", "Of the worst cable that feeds it, at that time."]
    live_voltage_pu: Annotated[float, "pu", "At its home now. On a strong network, `voltage_pu`."]
    drop_pu_per_kw: Annotated[float, "pu/kW", "How far its power lowers that; 0 if it is strong."]
    voltage_least_kw: Annotated[float, "kW", "The least power that keeps the homes' voltages safe."]
    voltage_most_kw: Annotated[float, "kW", "And the most, as far as it has heard."]
    loading_least_kw: Annotated[float, "kW", "The same for its cables, phase and transformer."]
    loading_most_kw: Annotated[float, "kW", "And the most. All four lie within its ratings."]
    blocked_share: Annotated[float, "0 to 1", "How much of its power has lately found no room."]
    rating_kva: Annotated[float, "kVA", "Of its transformer."]
    meter_kw: Annotated[float, "kW", "The latest reading of its transformer's load to reach it."]
    meter_age_steps: Annotated[int, "steps", "The reading's age, up to a day; 0 if it is live."]
    forecast_kw: Annotated[float, "kW", "The public forecast of the homes' load there now."]
    others_kw: Annotated[float, "kW", "Its own estimate of the load there now, without itself."]
    usual_cars_kw: Annotated[float, "kW", "The meter's mean above the forecast, on its stays."]
    level_kw: Annotated[float, "kW", "The steady load that it expects, from those two."]
    need_share: Annotated[float, "0 to 1", "The share of its need on arrival that is left."]
    stay_share: Annotated[float, "0 to 1", "The share of its stay that is left."]
    valley_share: Annotated[float, "0 to 1", "The share left of the forecast room under its level."]
    base_load_kw: Annotated[float, "kW", "Central. The transformer's load without the devices."]
    transformer_load_kw: Annotated[
        float, "kW", "Central. That and earlier turns, or a late reading."
    ]
    peak_kw: Annotated[float, "kW", "Central. The highest of that since noon, before this step."]
    queued_kw: Annotated[float, "kW", "Central. The ratings of the cars whose turns come first."]
    fill_level_kw: Annotated[float, "kW", "Central. The lowest steady load that serves every car."]


_Floats: Any = Features  # a kernel gives every feature as a float


SAFE_LOADING = 0.9  # of a transformer's rating, by its meter, which shows neither kvar nor losses

# The features that take work in every step, by the signal that brings them. The rest are free.
SIGNALS = {
    "meter": ("others_kw", "usual_cars_kw", "level_kw", "need_share", "stay_share", "valley_share"),
    "fill_level": ("queued_kw", "fill_level_kw"),
    "worth": ("price_scale", "buy_price", "sell_price"),
    "cables": ("cable_loading_percent",),
    "network": ("live_voltage_pu", "drop_pu_per_kw", *ROOM_NAMES),
}


def signals_of(features: Iterable[str]) -> set[str]:
    return {signal for signal, names in SIGNALS.items() if set(names) & set(features)}


@kernel
def _rooms_kw(
    street: Street, device: Record, meter: Record, safe_kw: float, others_kw: float
) -> tuple[float, float, float, float]:
    """A device's own voltage is never late. With no gauges, it has the transformer's meter."""
    gauges = street.gauges
    if not gauges.voltage_rows:
        rooms = -np.inf, np.inf, -safe_kw - others_kw, safe_kw - others_kw
    elif meter.age_steps:
        row, own_kw = gauges.own_rows[device.home], device.power_kw + device.held_kw
        least_kw, most_kw = room_kw(gauges, device.home, row, row + 1)
        rooms = (
            max(meter.voltage_least_kw, own_kw + least_kw),
            min(meter.voltage_most_kw, own_kw + most_kw),
            meter.loading_least_kw,
            meter.loading_most_kw,
        )
    else:
        rooms = rooms_kw(street, device)
    low_kw, high_kw = -device.discharge_kw, device.rated_kw
    return (
        min(max(rooms[0], low_kw), high_kw),
        min(max(rooms[1], low_kw), high_kw),
        min(max(rooms[2], low_kw), high_kw),
        min(max(rooms[3], low_kw), high_kw),
    )


@kernel
def _hour(step: int, steps_per_day: int) -> float:
    return (step - np.floor(step / steps_per_day) * steps_per_day) * 24 / steps_per_day


@kernel
def read(street: Street, index: int) -> Features:
    """The compiler drops whatever a caller does not use."""
    now, device = copy_of(street.now[0]), copy_of(street.devices[index])
    meter, home = copy_of(street.meters[index]), copy_of(street.homes[device.home])
    transformer, hours = copy_of(street.transformers[device.transformer]), now.step_hours
    here = device.plugged_in & (device.kind == CAR)
    steps_left = here * (device.due_step - now.step)
    laxity = steps_left - here * car.needed_steps(device, hours)
    voltage_pu, day = home.voltage_pu or 1.0, now.steps_per_day
    drawing_kw = device.power_kw + device.held_kw
    meter_kw, others_kw = transformer.meter_kw, transformer.meter_kw - drawing_kw
    base_kw, load_kw = transformer.base_kw, transformer.load_kw
    if meter.age_steps:  # an old reading is moved on by the forecast, and trusted less as it ages
        meter_kw, base_kw = meter.meter_kw, meter.base_kw
        load_kw = meter_kw - meter.own_kw + device.power_kw
        usual_kw = max(transformer.forecast_kw, meter.level_kw - device.rated_kw / 2)
        heard_kw = meter_kw - meter.own_kw + transformer.forecast_kw - meter.forecast_kw
        others_kw = usual_kw + (heard_kw - usual_kw) / meter.age_steps
    rooms, live = (
        _rooms_kw(street, device, meter, SAFE_LOADING * transformer.rating_kva, others_kw),
        (voltage_pu, 0.0),
    )
    if street.gauges.voltage_rows:
        live = own_voltage(street.gauges, device.home)
    stay_share = steps_left / max(meter.planned_steps, 1)
    must_charge = here & (laxity <= 0) if device.kind == CAR else device.hold_kw > 0
    indoor_c = heat_pump.indoor_c(device) if device.kind == HEAT_PUMP else 0.0
    return _Floats(
        kind_number=float(device.kind),
        plugged_in=1.0 * device.plugged_in,
        wants_energy=1.0 * car.wants_energy(device),
        soc=device.energy_kwh / device.capacity_kwh,
        need_kwh=need_kwh(device),
        battery_kwh=device.capacity_kwh,
        charger_kw=device.rated_kw,
        least_kw=device.least_kw,
        discharge_kw=device.discharge_kw,
        min_kw=device.min_kw,
        hold_kw=device.hold_kw,
        guarded=1.0 * (device.winner == GUARD),
        pauses=1.0 * now.pauses,
        max_kw=device.max_kw,
        setpoint_kw=device.setpoint_kw,
        power_kw=device.power_kw,
        hours_left=(steps_left - here * device.idle_steps) * hours,
        steps_left=steps_left,
        laxity_steps=laxity,
        spare_hours=laxity * hours,
        must_charge=1.0 * must_charge,
        arrival_share=device.arrival_share,
        hour=_hour(now.step + day // 2, day),
        hours_since_noon=_hour(now.step, day),
        step_hours=hours,
        price=now.price,
        price_score=now.price_score,
        export_price=now.export_price,
        has_tariff=1.0 * now.has_tariff,
        price_scale=now.price_scale,
        buy_price=meter.buy_price,
        sell_price=meter.sell_price,
        home_kw=home.load_kw - device.power_kw,
        indoor_c=indoor_c,
        outdoor_c=now.outdoor_c,
        phase=float(device.phase),
        voltage_pu=voltage_pu,
        live_voltage_pu=live[0],
        drop_pu_per_kw=live[1],
        cable_loading_percent=home.cable_percent,
        voltage_least_kw=rooms[0],
        voltage_most_kw=rooms[1],
        loading_least_kw=rooms[2],
        loading_most_kw=rooms[3],
        blocked_share=meter.blocked_share,
        rating_kva=transformer.rating_kva,
        peak_kw=transformer.peak_kw,
        base_load_kw=base_kw,
        transformer_load_kw=load_kw,
        voltage_margin_pu=voltage_pu - now.voltage_floor_pu,
        meter_kw=meter_kw,
        meter_age_steps=meter.age_steps,
        forecast_kw=transformer.forecast_kw,
        others_kw=others_kw,
        usual_cars_kw=meter.cars_kw,
        level_kw=meter.level_kw,
        need_share=meter.need_share,
        stay_share=stay_share,
        valley_share=meter.valley_share,
        drawing_kw=drawing_kw,
        queued_kw=device.queued_kw * (device.max_kw > 0),
        fill_level_kw=transformer.fill_kw,
    )


@kernel
def read_one(street: Street, index: int, position: int) -> float:
    return read(street, index)[position]
