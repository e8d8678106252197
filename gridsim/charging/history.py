"""What is kept of each evaluated step."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.street import Street
from gridsim.compiled import Floats, Records, kernel, layout
from gridsim.grid.solver import Flow

GRID = layout(
    **dict.fromkeys(["base_load_kw", "transformer_kw", "loss_kw"], float),
    **dict.fromkeys(["min_voltage_pu", "loading_percent", "unserved_kwh"], float),
)


class History(NamedTuple):
    first_step: int
    power_kw: Floats  # by step and car
    soc: Floats  # by step and car, at the step's end
    grid: Records  # by step; unserved_kwh is the day's so far


def create_history(first_step: int, steps: int, cars: int) -> History:
    return History(
        first_step, np.zeros((steps, cars)), np.zeros((steps, cars)), np.zeros(steps, GRID)
    )


@kernel
def record(history: History, street: Street, flow: Flow) -> None:
    step = street.now[0].step
    row = step - history.first_step
    for index, car in enumerate(street.cars):
        history.power_kw[row, index] = car.power_kw
        history.soc[row, index] = car.energy_kwh / car.battery_kwh
    grid = history.grid[row]
    grid.base_load_kw, grid.transformer_kw = street.base_kw[step].sum(), flow.transformer_kw.sum()
    grid.loss_kw, grid.min_voltage_pu = flow.loss_kw[0], flow.min_voltage_pu[0]
    grid.loading_percent, grid.unserved_kwh = 0.0, street.today[0].unserved_kwh
    for percent in flow.loading_percent:
        grid.loading_percent = max(grid.loading_percent, percent)
