"""What is kept of each evaluated step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.charging.street import Inputs, Street
from gridsim.compiled import Floats, Ints, Records, kernel, layout
from gridsim.grid.solver import Flow

GRID = layout(
    **dict.fromkeys(["base_load_kw", "charging_kw", "transformer_kw", "loss_kw"], float),
    **dict.fromkeys(["min_voltage_pu", "loading_percent", "unserved_kwh"], float),
)
TRANSFORMER = layout(transformer_kw=float, loading_percent=float)


class History(NamedTuple):
    first_step: int
    power_kw: Floats  # by step and car
    soc: Floats  # by step and car, at the step's end
    winner: NDArray[np.int8]  # by step and car
    switches: Ints  # by step: chargers that went on or off
    grid: Records  # by step; unserved_kwh is the day's so far
    transformers: Records  # by step and transformer


def create_history(first_step: int, steps: int, cars: int, transformers: int) -> History:
    return History(
        first_step,
        np.zeros((steps, cars)),
        np.zeros((steps, cars)),
        np.zeros((steps, cars), np.int8),
        np.zeros(steps, np.int64),
        np.zeros(steps, GRID),
        np.zeros((steps, transformers), TRANSFORMER),
    )


@kernel
def record(history: History, street: Street, inputs: Inputs, flow: Flow) -> None:
    step = street.now[0].step
    row, charging_kw, switches = step - history.first_step, 0.0, 0
    for index, car in enumerate(street.cars):
        history.power_kw[row, index], history.winner[row, index] = car.power_kw, car.winner
        history.soc[row, index] = car.energy_kwh / car.battery_kwh
        charging_kw += car.power_kw
        switches += (car.power_kw > 0) != (history.power_kw[max(row - 1, 0), index] > 0)
    grid, history.switches[row] = history.grid[row], switches
    grid.base_load_kw, grid.charging_kw = inputs.base_kw[step].sum(), charging_kw
    grid.transformer_kw, grid.loss_kw = flow.transformer_kw.sum(), flow.loss_kw[0]
    grid.min_voltage_pu = flow.min_voltage_pu[0]
    grid.loading_percent, grid.unserved_kwh = 0.0, street.today[0].unserved_kwh
    for index, transformer in enumerate(history.transformers[row]):
        transformer.transformer_kw = flow.transformer_kw[index]
        transformer.loading_percent = flow.loading_percent[index]
        grid.loading_percent = max(grid.loading_percent, transformer.loading_percent)
