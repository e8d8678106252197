"""The record that every device has, and the energy balance that all stores share.

In one step a store keeps a share of its energy, gives up `use_kwh`, and gains its power times its
efficiency: E' = kept E - use + efficiency P h. Discharging takes P h / discharge_efficiency.
"""

import numpy as np

from gridsim.engine.kernels import Record, Records, kernel, layout

FULL_WITHIN_KWH = 1e-9
NEVER = 2**62  # a step that does not come

# In the order of their turns: a battery sees what its home draws, and solar is curtailed last.
CAR, HEAT_PUMP, OWN, BATTERY, PV = range(5)
KINDS = ("car", "heat_pump", "own", "battery", "pv")

# What a plain car needs in every step comes first, so that it lies together in memory.
# Steps that enter into arithmetic are floats, which vector instructions need not convert.
DEVICE = layout(
    in_service=bool,
    plugged_in=bool,  # always, but for a car
    is_active=bool,  # whether it can draw or give anything in this step
    takes_turn=bool,  # whether it is also managed, and so is queued
    winner=np.int16,  # what made its decision
    kind=np.int8,
    phase=np.int8,  # 0, 1 or 2 for a, b or c; -1 for all three
    home=np.uint32,  # unsigned, which spares Numba a test for negative indices
    transformer=np.uint32,
    managed_from=int,  # the step; until then it is uncontrolled
    rank=float,  # in this step's order of turns, lowest first; NEVER if it has no turn to come
    # In this step. Power is the mean over the step, and positive is consumption.
    power_kw=float,
    handover_kw=float,  # see car.py
    max_kw=float,
    setpoint_kw=float,  # what its controller asked for
    hold_kw=float,  # the lowest power that keeps its owner's need within reach
    last_kw=float,  # what it drew in the last step
    held_kw=float,  # what it draws until its turn
    taken_kw=float,  # and from then on
    # Its store.
    energy_kwh=float,
    target_kwh=float,  # the most that it is filled to
    capacity_kwh=float,
    rated_kw=float,
    least_kw=float,  # it takes 0, or this and more; the rating if it is only on or off
    efficiency=float,
    # A car's visits: see car.py.
    event_step=int,  # its departure if it is plugged in, or else its next arrival or NEVER
    due_step=float,  # the departure that its driver stated
    idle_steps=float,  # from the stated minute up to `due_step`
    **dict.fromkeys(["arrive", "depart", "trip_kwh"], float),  # of this one, or while away its last
    queued_kw=float,  # see fill_level.py
    visit=np.int32,  # the current or next one
    first_visit=np.int32,  # they are the rows first_visit to end_visit, in time order
    end_visit=np.int32,
    arrival_share=float,  # of its stay, that it needed for charging when it arrived
    taper_kwh=float,
    # Stores that give out, or are drawn on.
    min_kw=float,  # in this step
    discharge_kw=float,
    discharge_efficiency=float,
    wear_cost=float,  # for each kWh given out
    kept=float,
    use_kwh=float,
    floor_kwh=float,  # it is not discharged below this, and a heater is to hold it
    usual_kwh=float,  # it starts with this, and a thermostat holds it
    # A house: see heat_pump.py.
    **dict.fromkeys(["min_c", "kwh_per_k", "free_k", "heating_share"], float),
)


def create_devices(kind: int, count: int) -> Records:
    """Lossless stores that are always there, and have yet to be given a size and a place."""
    devices = np.zeros(count, DEVICE)
    devices["kind"], devices["in_service"], devices["plugged_in"] = kind, True, kind != CAR
    devices["managed_from"], devices["event_step"], devices["taper_kwh"] = -NEVER, NEVER, np.inf
    for share in ("efficiency", "discharge_efficiency", "kept", "arrival_share"):
        devices[share] = 1.0
    return devices


@kernel
def need_kwh(device: Record) -> float:
    return device.target_kwh - device.energy_kwh


@kernel
def power_for(device: Record, energy_kwh: float, hours: float) -> float:
    """The power that would end this step with that much in the store."""
    gain_kwh = energy_kwh - (device.kept * device.energy_kwh - device.use_kwh)
    if gain_kwh < 0:
        return gain_kwh * device.discharge_efficiency / hours
    return gain_kwh / (device.efficiency * hours)


@kernel
def gained_kwh(device: Record, power_kw: float, hours: float) -> float:
    if power_kw < 0:
        return power_kw * hours / device.discharge_efficiency
    return power_kw * (device.efficiency * hours)


@kernel
def limit_power(device: Record, charge_kw: float, discharge_kw: float, hours: float) -> None:
    """Set this step's range of power: up to these, and within the store's bounds."""
    device.max_kw = min(charge_kw, max(power_for(device, device.target_kwh, hours), 0.0))
    if discharge_kw:
        device.min_kw = max(-discharge_kw, min(power_for(device, device.floor_kwh, hours), 0.0))


@kernel
def nearest_kw(device: Record, setpoint_kw: float) -> float:
    """The nearest power that the device can take. A store that is nearly full stops mid-step."""
    power_kw = min(max(setpoint_kw, device.min_kw), device.max_kw)
    if 0 < abs(power_kw) < device.least_kw:
        least_kw = min(device.least_kw, device.max_kw if power_kw > 0 else -device.min_kw)
        if abs(power_kw) < least_kw:
            return np.sign(power_kw) * least_kw if 2 * abs(power_kw) >= least_kw else 0.0
    return power_kw


@kernel
def hold_kw(device: Record, hours: float) -> float:
    """The least that keeps the store from falling below its floor. See car.py for a car's."""
    power_kw = power_for(device, device.floor_kwh, hours)
    if power_kw <= 0 or device.kind in (BATTERY, PV):
        return device.min_kw
    return min(max(power_kw, device.least_kw), device.max_kw)


@kernel
def follow_setpoint(device: Record, setpoint_kw: float, hours: float) -> float:
    """Take the nearest power that the device can for one step, and return it."""
    power_kw, device.setpoint_kw = nearest_kw(device, setpoint_kw) * device.in_service, setpoint_kw
    if device.kind != PV:
        idle_kwh = device.kept * device.energy_kwh - device.use_kwh
        device.energy_kwh = idle_kwh + gained_kwh(device, power_kw, hours)
        if power_kw:  # or rounding would take it past its bounds
            lowest_kwh = device.floor_kwh if power_kw < 0 else -np.inf
            device.energy_kwh = min(max(device.energy_kwh, lowest_kwh), device.target_kwh)
    return power_kw


@kernel
def uncontrolled_kw(device: Record, home_kw: float, hours: float) -> float:
    """What such a device does today. `home_kw` is its home's net load without it."""
    if device.kind == CAR:
        return device.rated_kw
    if device.kind == BATTERY:
        return -home_kw
    if device.kind == PV:
        return device.min_kw
    return max(power_for(device, device.usual_kwh, hours), 0.0)  # a thermostat
