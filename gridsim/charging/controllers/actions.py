"""The four things that a learner or a simple rule can tell any device to do."""

import numpy as np

from gridsim.charging.features import Features
from gridsim.charging.street import GUARD, Street
from gridsim.devices.device import NEVER, nearest_kw
from gridsim.engine.kernels import Record, Records, kernel

WAIT, CHARGE, MATCH, DISCHARGE = range(4)
ACTIONS = ("wait", "charge", "match", "discharge")


def count_actions(devices: Records) -> int:
    """Two will do if every device that takes part is only ever on or off."""
    devices = devices[devices["managed_from"] < NEVER]
    on_or_off = (devices["least_kw"] >= devices["rated_kw"]) & (devices["discharge_kw"] == 0)
    return 2 if np.all(on_or_off) else len(ACTIONS)


@kernel
def setpoint_kw(seen: Features, action: int) -> float:
    """MATCH brings the home's net load as near to zero as the owner's need allows.

    A device that pauses for the network charges and discharges only as fast as there is room for.
    """
    if action == WAIT:
        return 0.0
    if action == MATCH:
        return nearest_kw(seen, max(-seen.home_kw, seen.hold_kw))
    if action == CHARGE:
        power_kw, room_kw = seen.charger_kw, min(seen.voltage_most_kw, seen.loading_most_kw)
    else:
        power_kw = min(seen.hold_kw, 0.0)
        room_kw = max(seen.voltage_least_kw, seen.loading_least_kw)
    fits = seen.pauses and 0 < room_kw / power_kw < 1 and abs(room_kw) >= seen.least_kw
    return room_kw if fits else power_kw


@kernel
def guarded(device: Record, power_kw: float, guard: bool) -> float:
    """The guard overrules a setpoint that would leave a car short, or a house cold."""
    if guard and power_kw < device.hold_kw and max(power_kw, device.min_kw) < device.hold_kw:
        device.winner = GUARD
        return device.hold_kw
    return power_kw


@kernel
def switched(street: Street, index: int, on: bool, guard: bool) -> float:
    return guarded(street.devices[index], street.devices[index].rated_kw * on, guard)
