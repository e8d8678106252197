"""What a planner takes the coming hours to hold, whether it knows them or forecasts them."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.charging.inputs.homes import Homes
from gridsim.charging.street import Street
from gridsim.devices.device import CAR, NEVER
from gridsim.engine.kernels import Floats, Ints, Records, layout

# A time in which a device can be used, in steps. It must end with at least `end_kwh`.
STAY = layout(device=int, arrive=float, depart=float, start_kwh=float, end_kwh=float)


class Outlook(NamedTuple):
    """Time comes in blocks of one step or more. Values are means over a block."""

    edges: Ints  # the step at which each block begins, and then that at which the last one ends
    step_hours: float
    fixed_kw: Floats  # by block and home: all that the planner does not control
    load_kvar: Floats  # likewise
    other_kw: Floats  # by block: the network's own loads, less its generation
    network_steps: Ints  # by block: the step at which the network's own series are taken
    conditions: dict[str, Floats]  # by block: the tariff and the weather
    devices: Records
    stays: Records  # a device's are in time order
    use_kwh: Floats | None = None  # by block and device: what owners take from stores in each step

    @property
    def steps(self) -> Ints:
        return np.diff(self.edges)

    @property
    def hours(self) -> Floats:
        return self.steps.astype(float) * self.step_hours

    @property
    def days(self) -> Ints:
        return self.edges[:-1] // round(24 / self.step_hours)


def block_edges(first: int, fine_until: int, end: int, block_steps: int) -> Ints:
    """Single steps, and then longer blocks, which keep to the clock."""
    steps = np.arange(first, end + 1)
    return steps[(steps <= fine_until) | (steps % block_steps == 0) | (steps == end)]


def block_means(by_step: Any, edges: Ints) -> Floats:
    return (np.add.reduceat(by_step, edges[:-1] - edges[0]).T / np.diff(edges)).T


def block_conditions(by_step: Records, edges: Ints) -> dict[str, Floats]:
    return {name: block_means(by_step[name], edges) for name in by_step.dtype.names}


def steps_in(hours: float, steps_per_day: int) -> int:
    """The most steps that last no longer and divide a day, or else one."""
    most = max(int(hours * steps_per_day / 24 + 1e-9), 1)
    return max(steps for steps in range(1, most + 1) if steps_per_day % steps == 0)


def base_loads_kw(homes: Homes, steps: Ints, count: int) -> Floats:
    """`home_loads` at many steps: by step and home, of which there are `count` with the depots."""
    day, slot = np.divmod(steps, homes.profiles_kw.shape[1])
    load_kw = homes.profiles_kw[homes.source_days[day], slot[:, None]].reshape(len(steps), -1)
    return np.pad(load_kw[:, : homes.households], ((0, 0), (0, count - homes.households)))


def is_managed(devices: Records) -> Any:
    return (devices["managed_from"] < NEVER) & devices["in_service"]


def is_on_off(devices: Records) -> Any:
    """Which are cars that charge at full power or not at all."""
    return (devices["kind"] == CAR) & (devices["least_kw"] >= devices["rated_kw"])


def lasting_stays(street: Street, chosen: Any) -> Records:
    """Those of the chosen devices that never leave, as they are now."""
    rows = np.flatnonzero(chosen & (street.devices["kind"] != CAR))
    stays = np.zeros(len(rows), STAY)
    stays["device"], stays["start_kwh"] = rows, street.devices["energy_kwh"][rows]
    stays["arrive"], stays["depart"], stays["end_kwh"] = street.now["step"], np.inf, -np.inf
    return stays
