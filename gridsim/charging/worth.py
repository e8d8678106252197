"""What a kWh in a store is worth, as its device works that out for itself.

It knows its own store, its home's usual load at each time of day, and the public forecasts of the
tariff and the weather. Suppose that it draws whenever power costs less than some worth, and gives
out whenever power is dearer. If that overfills the store in the coming day, the worth is too high,
and if it runs the store dry, too low. Between them lies the store's shadow price.
"""

from typing import Any

import numpy as np

from gridsim.charging.inputs.conditions import foresee
from gridsim.charging.inputs.homes import Inputs
from gridsim.charging.street import Street
from gridsim.devices.device import CAR, HEAT_PUMP, OWN, PV
from gridsim.devices.heat_pump import heat_loss_kwh
from gridsim.engine.kernels import Ints, Records, kernel
from gridsim.engine.lanes import LANES, in_any, lanes, least, most, split
from gridsim.engine.rows import copy_of

LEVELS = 2048  # of the worth, from the lowest that it could be to the highest
JUMP = 32  # levels: the next step does not repeat so large a change
# It expects to get its full power only for a margin over the price, as others will want theirs.
# The worth thus rises as the cheap hours run out. The margin is this share of the prices' range.
MARGIN = 0.1
TIE = 0.002  # of the prices' scale: no trade is made for less


@kernel
def value_stores(street: Street, inputs: Inputs, queue: Ints, prospect: Records) -> None:
    """Set `buy_price` and `sell_price` on the meter of each device that has a turn."""
    now, lowest, highest, cheapest = street.now[0], np.inf, -np.inf, np.inf
    foresee(inputs, now.step, prospect)
    now.price_scale = 0.0
    for ahead in prospect:
        ahead.price = ahead.price if now.has_tariff else 1.0
        lowest, cheapest = min(lowest, ahead.price, ahead.export_price), min(cheapest, ahead.price)
        highest = max(highest, ahead.price, ahead.export_price)
        now.price_scale += abs(ahead.price) / len(prospect)
    now.price_scale = now.price_scale or (highest - lowest) or 1.0
    tie = TIE * now.price_scale
    for index in queue:
        device, meter = street.devices[index], street.meters[index]
        if device.kind == PV:  # it would rather give than not
            meter.buy_price = meter.sell_price = -tie
            continue
        # Under a flat tariff a car has no margin, and so no preference about when it charges.
        margin = max(MARGIN * (highest - (cheapest if device.kind == CAR else lowest)), tie / 2)
        low = min(lowest, (lowest - device.wear_cost) * device.discharge_efficiency) - margin
        low, high = low / device.efficiency, (highest + 2 * margin + 2 * tie) / device.efficiency
        # Try four levels at once: from where the last steps point, then outwards, then inwards.
        below, above, stride, width = 0, LEVELS, 1, (high - low) / LEVELS
        first = meter.worth_level + meter.worth_drift - LANES // 2
        while above - below > 1:
            worths = low + (first + stride * lanes(0.0, 1.0, 2.0, 3.0)) * width
            fitting = LANES - int(sum(split(_overfills(street, index, prospect, worths, margin))))
            edge = first + stride * fitting
            below = max(below, edge - stride) if fitting else below
            above = max(min(above, edge), 1) if fitting < LANES else above
            stride = min(stride * (LANES + 1), (above - below + LANES) // (LANES + 1))
            first = below + stride if fitting else above - LANES * stride
        meter.worth_drift = (above - meter.worth_level) * (abs(above - meter.worth_level) < JUMP)
        meter.worth_level, worth = above, low + (above - 0.5) * width
        # A house loses what it stores, so it is not heated early for the sake of the margin.
        meter.buy_price = worth * device.efficiency - margin * (device.kind == HEAT_PUMP)
        meter.sell_price = worth / device.discharge_efficiency + device.wear_cost
        if abs(meter.buy_price - prospect[0].price) < tie:
            meter.buy_price = prospect[0].price - tie * (device.kind != CAR)


@kernel
def _overfills(street: Street, index: int, prospect: Records, worth: Any, margin: float) -> Any:
    """For each worth in these lanes, 1 or 0."""
    device, now, habits = copy_of(street.devices[index]), street.now[0], street.habits[index]
    energy_kwh, floor_kwh = device.energy_kwh, min(device.floor_kwh, device.energy_kwh)
    steps, end_kwh, slot = len(prospect), device.energy_kwh, now.step % now.steps_per_day
    if device.kind == CAR:  # only the whole steps of its stay are counted on
        left = max(int(device.due_step) - (device.idle_steps > 0) - now.step, 1)
        steps = min(steps, left)
        end_kwh += (device.target_kwh - end_kwh) * steps / left
    present_kw, per_margin = street.homes[device.home].load_kw - device.power_kw, 1 / margin
    efficiency, use_kwh, growth = device.efficiency, device.use_kwh, 1 / device.kept
    per_out, over, going = 1 / device.discharge_efficiency, 0 * worth, 0 * worth + 1
    for ahead in range(steps):
        then, habit = prospect[ahead], habits[np.uint32(slot)]
        slot = slot + 1 if slot + 1 < len(habits) else 0
        home_kw = habit.home_kw if ahead and habit.days else present_kw
        if device.kind == HEAT_PUMP:
            efficiency, use_kwh = (
                then.cop * device.heating_share,
                heat_loss_kwh(device, then.outdoor_c),
            )
        elif device.kind == OWN and ahead and habit.days:
            use_kwh = habit.use_kwh
        buy, sell = worth * efficiency, worth * per_out + device.wear_cost
        solar_kw = least(most(-home_kw, 0.0), device.rated_kw)
        in_kw = (device.rated_kw - solar_kw) * _share((buy - then.price) * per_margin)
        if home_kw < 0:
            in_kw += solar_kw * _share((buy - then.export_price) * per_margin)
        own_kw, out_kw = least(most(home_kw, 0.0), device.discharge_kw), 0.0
        if device.discharge_kw:
            out_kw = own_kw * _share((then.price - sell) * per_margin)
            out_kw += (device.discharge_kw - own_kw) * _share(
                (then.export_price - sell) * per_margin
            )
        gain_kwh = (in_kw * efficiency - out_kw * per_out) * now.step_hours
        energy_kwh, worth = device.kept * energy_kwh - use_kwh + gain_kwh, worth * growth
        full = energy_kwh > device.target_kwh
        over, going = over + going * full, going * (1 - most(full, energy_kwh < floor_kwh))
        if not in_any(going):
            break
    return over + going * (1 - (energy_kwh < end_kwh))


@kernel
def _share(value: Any) -> Any:
    return least(most(value, 0.0), 1.0)
