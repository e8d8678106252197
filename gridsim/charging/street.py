"""The state that a turn touches: the clock, the devices, their meters and the transformers."""

from typing import NamedTuple

import numpy as np

from gridsim.devices.device import NEVER, PV, follow_setpoint
from gridsim.engine.columns import Columns
from gridsim.engine.kernels import Floats, Ints, Records, kernel, layout
from gridsim.grid.distribution.gauges import Gauges, add_load

# A device's `winner`: what made its decision.
NOBODY, GUARD, RANDOM, INERTIA, FIRST_POLICY = range(-1, 4)

HABIT_DAYS = 7

# The tariff and the weather in a step. `sun` is the share of their rating that panels give.
CONDITION_NAMES = ("price", "price_score", "export_price", "sun", "outdoor_c", "cop")
CONDITIONS = layout(**dict.fromkeys(CONDITION_NAMES, float))

ROOM_NAMES = ("voltage_least_kw", "voltage_most_kw", "loading_least_kw", "loading_most_kw")

NOW = layout(
    step=int,  # from the trace's first noon. Before it, every series starts again from its end
    steps_per_day=int,
    step_hours=float,
    kvar_per_kw=float,
    **dict.fromkeys(CONDITION_NAMES, float),
    price_scale=float,  # see worth.py
    queued=int,  # devices that have a turn in this step; -1 until the step is open
    turns_taken=int,
    voltage_floor_pu=float,
    voltage_ceiling_pu=float,
    by_laxity=bool,  # whether the cars with least time to spare go first; if not, turns go round
    pauses=bool,  # whether devices drop to their owners' needs until their turns
    with_cables=bool,  # whether the homes hear of their cables' loading
    with_levels=bool,  # whether the chargers work out their levels: see metering.py
    with_fill_level=bool,
    with_worth=bool,  # whether the stores work out what their energy is worth: see worth.py
    has_tariff=bool,
    has_par=bool,
    learning=bool,
)
TRANSFORMER = layout(
    rating_kva=float,
    added_kw=float,  # by `ChargingModel.add_load`
    base_kw=float,  # all but the devices
    fixed_kw=float,  # that, and the devices that take no turn
    meter_kw=float,  # all that is drawn at this moment, losses aside
    forecast_kw=float,  # of base_kw
    is_overloaded=bool,  # or any line is, in this step: see rewards.py
    congested_step=int,  # the last in which its network broke a limit
    congested_kw=float,  # its load then
    # What a central controller knows.
    load_kw=float,  # fixed_kw as last heard, and the devices that have had their turn in this step
    queued_kw=float,
    peak_kw=float,  # of load_kw, in the day's earlier steps
    fill_kw=float,  # see controllers/fill_level.py
    horizon=int,  # steps until the last of its waiting cars leaves
)
METER = layout(  # what one charger has heard and worked out: see metering.py
    age_steps=float,  # of its reading; 0 if it sees the meter live
    lost=bool,  # whether nothing reached it in this step
    read_step=int,
    **dict.fromkeys(["meter_kw", "base_kw", "forecast_kw", "own_kw"], float),  # in that step
    cars_kw=float,  # the running mean of the meter above the forecast, during its stays
    count=float,
    visit=int,  # that it has planned
    planned_until=int,
    planned_steps=float,
    **dict.fromkeys(["planned_kwh", "level_kw", "valley_kw", "room_kw"], float),
    **dict.fromkeys(["need_share", "valley_share"], float),
    **dict.fromkeys(["buy_price", "sell_price"], float),  # see worth.py
    **dict.fromkeys(["worth_level", "worth_drift"], int),
    **dict.fromkeys(ROOM_NAMES, float),  # as they were in `read_step`
    blocked_share=float,  # the running mean of the share of its power that had no room
    turns=int,
)
HABIT = layout(home_kw=np.float32, use_kwh=np.float32, days=np.float32)  # running means


class Street(NamedTuple):
    now: Records
    devices: Columns
    starts: Ints  # where each kind begins among the devices, and where the last ends
    meters: Columns  # by device
    habits: Records  # by device and step of the day
    transformers: Records
    # `load_kw` with its devices and `load_kvar` are the solver's inputs, and `voltage_pu` is its
    # output. `cable_percent` is the highest loading on the home's way to the supply.
    homes: Columns
    gauges: Gauges  # with no rows where the network is strong

    @property
    def load_kw(self) -> Floats:
        return self.homes["load_kw"]

    @property
    def load_kvar(self) -> Floats:
        return self.homes["load_kvar"]


@kernel
def apply_setpoint(street: Street, setpoint_kw: float, index: int) -> None:
    """Take a device's turn. Those that follow see its load."""
    device = street.devices[index]
    if device.rank != NEVER:
        device.taken_kw = follow_setpoint(device, setpoint_kw, street.now[0].step_hours)
        street.now[0].turns_taken += 1
        switch_over(street, index)


@kernel
def switch_over(street: Street, index: int) -> None:
    """From the power that a device held until its turn, to that which it has taken."""
    device = street.devices[index]
    if street.now[0].with_worth and device.takes_turn:
        _note_habit(street, index)
    if device.kind == PV and device.takes_turn:  # until now it gave all that it could
        add_load(street.gauges, device.home, -device.power_kw)
        draw(street, index, -device.power_kw)
    add_load(street.gauges, device.home, device.taken_kw - device.held_kw)
    street.homes[device.home].load_kw += device.taken_kw
    street.transformers[device.transformer].load_kw += device.taken_kw
    street.transformers[device.transformer].meter_kw += device.taken_kw - device.held_kw
    device.power_kw, device.rank, device.held_kw = device.power_kw + device.taken_kw, NEVER, 0.0


@kernel
def _note_habit(street: Street, index: int) -> None:
    device, now = street.devices[index], street.now[0]
    habit = street.habits[index, now.step % now.steps_per_day]
    habit.days = min(habit.days + 1, HABIT_DAYS)
    habit.home_kw += (
        street.homes[device.home].load_kw - device.power_kw - habit.home_kw
    ) / habit.days
    habit.use_kwh += (device.use_kwh - habit.use_kwh) / habit.days


@kernel
def draw(street: Street, index: int, power_kw: float) -> None:
    device = street.devices[index]
    device.power_kw += power_kw
    street.homes[device.home].load_kw += power_kw
    street.transformers[device.transformer].load_kw += power_kw
    street.transformers[device.transformer].meter_kw += power_kw
