"""How a device carries out an action, and what holds it back if its readings are late."""

from gridsim.charging.controllers.actions import CHARGE, MATCH, WAIT, guarded, setpoint_kw, switched
from gridsim.charging.controllers.objectives import above_level
from gridsim.charging.features import Features, read
from gridsim.charging.metering import MEMORY_DAYS
from gridsim.charging.street import INERTIA, Street
from gridsim.devices.device import CAR
from gridsim.engine.kernels import kernel

# Of switching on late readings: starts for each stay, the loop's gain, and stops in each step.
STARTS, FEEDBACK, STOPS = 0.7, 0.5, 0.06
OTHERS_START = 0.3  # the share of other devices that start in one step
RISING_SHARE = 0.5  # of the homes, that are supposed to raise their power in the same step
BY_DEVICE, BY_STEP = (5**0.5 - 1) / 2, 2**0.5 - 1  # multiples of these spread evenly, modulo 1


@kernel
def carry_out(street: Street, index: int, action: int, on_meter: bool, guard: bool) -> float:
    """The setpoint for an action that was chosen on the device's own readings."""
    meter = street.meters[index]
    if action <= CHARGE and not (street.now[0].pauses or meter.age_steps):  # the usual case
        return switched(street, index, action == CHARGE, guard)
    seen = read(street, index)
    if seen.pauses and seen.max_kw > 0:
        fitting_kw = min(seen.voltage_most_kw, seen.loading_most_kw, seen.max_kw)
        fitting_kw *= fitting_kw >= min(seen.least_kw, seen.max_kw)
        meter.turns = min(meter.turns + 1, MEMORY_DAYS * street.now[0].steps_per_day // 2)
        meter.blocked_share += (1 - fitting_kw / seen.max_kw - meter.blocked_share) / meter.turns
    power_kw = setpoint_kw(seen, action)
    if on_meter and seen.meter_age_steps and _is_held_back(street, index, seen, action, power_kw):
        street.devices[index].winner = INERTIA
        action = MATCH if seen.kind_number != CAR else WAIT if power_kw > 0 else CHARGE
        power_kw = setpoint_kw(seen, action)
    if seen.meter_age_steps and seen.pauses and street.gauges.voltage_rows:
        power_kw = _within_share(street, index, power_kw)
    return guarded(street.devices[index], power_kw, guard)


@kernel
def _chance(street: Street, index: int) -> float:
    """From 0 to 1, in a staggered order, so that few devices switch together by accident."""
    return (index * BY_DEVICE + street.now[0].step * BY_STEP) % 1


@kernel
def _within_share(street: Street, index: int, power_kw: float) -> float:
    """All the homes see the same room in an old reading, so each adds only its share of that.

    A device that cannot start on so little starts in that share of the steps.
    """
    device, meter = street.devices[index], street.meters[index]
    last_kw, homes = max(device.last_kw, 0.0), street.gauges.voltage_rows
    room_kw = max(min(meter.voltage_most_kw, meter.loading_most_kw) - meter.own_kw, 0.0)
    share_kw = room_kw / (RISING_SHARE * homes * meter.age_steps)
    if power_kw <= last_kw + share_kw:
        return power_kw
    device.winner = INERTIA
    if last_kw + share_kw >= device.least_kw:
        return last_kw + share_kw
    return device.least_kw * (last_kw > 0 or _chance(street, index) < share_kw / device.least_kw)


@kernel
def _is_held_back(street: Street, index: int, seen: Features, action: int, power_kw: float) -> bool:
    """On an old reading, only a share of the devices that would switch do so, or all would herd.

    A car's share is that which closes half of the gap to the level, and needs no count of the cars.
    """
    on, last_kw = power_kw > 0, street.devices[index].last_kw
    chance = _chance(street, index)
    if seen.kind_number != CAR:
        starts = action == CHARGE and last_kw <= max(setpoint_kw(seen, MATCH), 0.0)
        return starts and chance >= OTHERS_START
    no_room = seen.pauses and min(seen.voltage_most_kw, seen.loading_most_kw) < last_kw
    if on == (last_kw > 0) or (seen.must_charge if on else no_room):
        return False
    if on:
        needed = seen.steps_left - seen.laxity_steps
        share = (STARTS + FEEDBACK * max(-above_level(seen), 0.0) * needed) / seen.laxity_steps
    else:
        share = STOPS * (4 * seen.step_hours) + FEEDBACK * max(above_level(seen), 0.0)
    return not chance < share
