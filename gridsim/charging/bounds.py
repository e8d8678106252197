"""The range of each feature in a scenario, for learners that scale their observations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import NDArray

from gridsim.charging.features import Features
from gridsim.charging.street import ROOM_NAMES

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

SPARE = 2.0  # times the sizes of the first run, as other runs draw other devices and trips
OWN_KW = (
    *("charger_kw", "least_kw", "discharge_kw", "min_kw", "hold_kw", "max_kw"),
    *("setpoint_kw", "power_kw", "drawing_kw", *ROOM_NAMES),
)


def feature_bounds(case: "ChargingCase", names: Sequence[str]) -> NDArray[np.float32]:
    """The lowest value of each, and the highest. They are wide, and an observation stays within."""
    (devices, visits), given = case.draw_devices(0), case.conditions
    sizes_kw = np.maximum(devices["rated_kw"], devices["discharge_kw"])
    by_place = [np.bincount(devices[key], sizes_kw, 1).max() for key in ("home", "transformer")]
    homes_kw = abs(case.inputs.base_kw).max() * max(1 + case.scenario.forecast_error, 1)
    stay_steps = (visits["depart"] + visits["early"] - visits["arrive"]).max(initial=1) + 2
    refill_steps = (devices["capacity_kwh"] / devices["rated_kw"]).max(initial=0) / case.step_hours
    steps = max(stay_steps, refill_steps, case.steps_per_day)
    sizes = {
        "kW": homes_kw + by_place[1],
        "kWh": devices["capacity_kwh"].max(initial=1),
        "h": steps * case.step_hours,
        "steps": steps,
        "per kWh": max(abs(given["price"]).max(), abs(given["export_price"]).max()) or 1.0,
        "home_kw": abs(case.homes.profiles_kw).max(initial=1) + by_place[0],
        **dict.fromkeys(OWN_KW, sizes_kw.max(initial=1)),
    }
    ranges = {key: (-SPARE * size, SPARE * size) for key, size in sizes.items()} | {
        **dict.fromkeys(["", "0 to 1"], (0, 1)),
        **dict.fromkeys(["hour", "hours_since_noon"], (0, 24)),
        **dict.fromkeys(["kind_number", "phase"], (-1, 4)),
        **dict.fromkeys(["voltage_margin_pu", "pu/kW"], (-1, 1)),
        "soc": (-1, 2) if case.device_count > case.car_count else (0, 1),
        "pu": (0.5, 1.5),
        "sd": (-(case.steps_per_day**0.5), case.steps_per_day**0.5),
        "°C": (-60, 60),
        "%": (0, 1000),
        "kVA": (0, SPARE * case.feeder.ratings_kva.max()),
    }
    units = {name: get_args(Features.__annotations__[name])[1] for name in names}
    return np.array(
        [ranges.get(name) or ranges[units[name]] for name in names], np.float32
    ).T.copy()
