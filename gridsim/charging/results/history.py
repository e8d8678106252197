"""What is kept of each evaluated step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.charging.street import Street
from gridsim.devices.device import BATTERY, CAR, FULL_WITHIN_KWH, HEAT_PUMP, OWN, PV, gained_kwh
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, layout
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.extremes import FULL_LOAD_PERCENT, HIGH, LOW, create_extremes, track
from gridsim.grid.solver import Flow

KIND_COLUMNS = ("charging_kw", "heat_pump_kw", "own_kw", "battery_kw", "pv_kw")
SAMPLED_STEPS, WORST_STEPS = 2, 3  # for the audit

GRID = layout(
    **dict.fromkeys(["base_load_kw", *KIND_COLUMNS, "transformer_kw", "loss_kw"], float),
    **dict.fromkeys(["min_voltage_pu", "max_voltage_pu", "loading_percent"], float),
    violation=bool,
)
TRANSFORMER = layout(transformer_kw=float, loading_percent=float)
HOME_BOOK = layout(import_kwh=float, export_kwh=float, energy_cost=float)
DEVICE_BOOK = layout(
    was_drawing=bool,
    **dict.fromkeys(["opening_kwh", "drawn_kwh", "given_kwh", "curtailed_kwh"], float),
    outside_kwh_hours=float,  # time and depth beyond the store's bounds
    unservable_kwh_hours=float,  # the same, of the nearest that any method could have come
    fullest_kwh=float,  # what it would hold if it were always filled, and if it never were
    emptiest_kwh=float,
)


class History(NamedTuple):
    first_step: int
    power_kw: Floats  # by step and device; with no rows if the scenario's `detail` drops them
    soc: Floats  # by step and device, at the step's end
    winner: NDArray[np.int8]  # by step and device
    switches: Ints  # by step: chargers that went on or off
    grid: Records  # by step
    transformers: Records  # by step and transformer
    loadings: Records  # extremes of `feeder.transformers`, and then of `feeder.branches`
    voltages: Records  # extremes, low and high, of the homes and then of `feeder.buses`
    rated: Floats  # by transformer: 1, or NaN if its rating is only assumed
    voltage_range_pu: tuple[float, float]
    homes: Records  # sums, if there is a tariff
    devices: Records  # sums
    audited_rows: Ints  # the steps of highest loading, lowest and highest voltage, and samples
    audited_loads: Floats  # in each of them, kW and kvar by home


def create_history(
    evaluated: range, devices: int, by_device: bool, feeder: Feeder, rngs: list[np.random.Generator]
) -> History:
    steps, transformers, homes = len(evaluated), len(feeder.transformers), len(feeder.home_loads)
    kept = steps > 0  # in training nothing is, and the arrays then take no room
    homes, places = kept * homes, kept * (homes + len(feeder.buses))
    samples = (rng.integers(max(steps, 1), size=SAMPLED_STEPS) for rng in rngs)
    return History(
        evaluated.start,
        np.zeros((steps * by_device, devices)),
        np.zeros((steps * by_device, devices)),
        np.zeros((steps * by_device, devices), np.int8),
        np.zeros(steps, np.int64),
        np.zeros(steps, GRID),
        np.zeros((steps, transformers), TRANSFORMER),
        create_extremes(kept * (transformers + len(feeder.branches))),
        create_extremes(2 * places).reshape(2, places),
        np.array([np.nan if t.assumed else 1.0 for t in feeder.transformers]),
        (feeder.grid.voltage_pu.min, feeder.grid.voltage_pu.max),
        np.zeros(homes, HOME_BOOK),
        np.zeros(devices, DEVICE_BOOK),
        np.r_[np.zeros(WORST_STEPS, np.int64), *samples],
        np.zeros((WORST_STEPS + SAMPLED_STEPS * len(rngs), 2, homes)),
    )


@kernel
def open_books(history: History, street: Street) -> None:
    """Note what each store holds, if the evaluation begins now."""
    if street.now[0].step == history.first_step:
        for index, book in enumerate(history.devices):
            book.opening_kwh = street.devices[index].energy_kwh
            book.fullest_kwh = book.emptiest_kwh = book.opening_kwh


@kernel
def record(history: History, street: Street, flow: Flow) -> None:
    now = street.now[0]
    row = now.step - history.first_step
    if row < 0:  # the warm-up day
        return
    grid = history.grid[row]
    grid.charging_kw, grid.heat_pump_kw, grid.own_kw, grid.battery_kw, grid.pv_kw = (
        _record_kind(history, street, CAR, row),
        _record_kind(history, street, HEAT_PUMP, row),
        _record_kind(history, street, OWN, row),
        _record_kind(history, street, BATTERY, row),
        _record_kind(history, street, PV, row),
    )
    for home in range(len(history.homes) * now.has_tariff):
        book, net_kwh = history.homes[home], street.homes[home].load_kw * now.step_hours
        book.import_kwh += max(net_kwh, 0.0)
        book.export_kwh += max(-net_kwh, 0.0)
        book.energy_cost += net_kwh * (now.price if net_kwh > 0 else now.export_price)
    grid.base_load_kw = 0.0
    grid.transformer_kw, grid.loss_kw = flow.transformer_kw.sum(), flow.loss_kw[0]
    for index, transformer in enumerate(history.transformers[row]):
        grid.base_load_kw += street.transformers[index].base_kw
        transformer.transformer_kw = flow.transformer_kw[index]
        transformer.loading_percent = flow.loading_percent[index] * history.rated[index]
    _check_limits(history, flow, row)
    _keep_for_audit(history, flow, row)


@kernel
def _record_kind(history: History, street: Street, kind: int, row: int) -> float:
    """Returns the power of all the devices of this kind."""
    total_kw, switches, hours = 0.0, 0, street.now[0].step_hours
    for index in range(street.starts[kind], street.starts[kind + 1]):
        device, book = street.devices[index], history.devices[index]
        if len(history.power_kw):
            history.power_kw[row, index], history.winner[row, index] = (
                device.power_kw,
                device.winner,
            )
            history.soc[row, index] = (
                np.nan if kind == PV else device.energy_kwh / device.capacity_kwh
            )
        total_kw += device.power_kw
        switches += row > 0 and (device.power_kw != 0) != book.was_drawing
        book.was_drawing = device.power_kw != 0
        book.drawn_kwh += max(device.power_kw, 0.0) * hours
        book.given_kwh += max(-device.power_kw, 0.0) * hours
        if kind == PV:
            book.curtailed_kwh += (device.power_kw - device.min_kw) * hours
        elif kind in (HEAT_PUMP, OWN):
            _record_comfort(device, book, hours)
    if kind == CAR:
        history.switches[row] = switches
    return total_kw


@kernel
def _record_comfort(device: Record, book: Record, hours: float) -> None:
    """No house is cooler than one heated only to its need, or warmer than one kept full."""
    full_kwh, most_kwh = device.target_kwh, gained_kwh(device, device.rated_kw, hours)
    idle_kwh = device.kept * book.fullest_kwh - device.use_kwh
    book.fullest_kwh = max(min(idle_kwh + most_kwh, full_kwh), idle_kwh)
    idle_kwh = device.kept * book.emptiest_kwh - device.use_kwh
    book.emptiest_kwh = max(min(idle_kwh + most_kwh, 0.0), idle_kwh)
    outside_kwh = max(-device.energy_kwh, device.energy_kwh - full_kwh)
    book.outside_kwh_hours += outside_kwh * hours * (outside_kwh > FULL_WITHIN_KWH)
    book.unservable_kwh_hours += max(-book.fullest_kwh, book.emptiest_kwh - full_kwh, 0.0) * hours


@kernel
def _keep_for_audit(history: History, flow: Flow, row: int) -> None:
    grid, rows = history.grid, history.audited_rows
    rows[0] = row if grid[row].loading_percent > grid[rows[0]].loading_percent else rows[0]
    rows[1] = row if grid[row].min_voltage_pu < grid[rows[1]].min_voltage_pu else rows[1]
    rows[2] = row if grid[row].max_voltage_pu > grid[rows[2]].max_voltage_pu else rows[2]
    for place in range(len(rows)):
        for home in range(len(flow.load_kw) * (rows[place] == row)):
            history.audited_loads[place, 0, home] = flow.load_kw[home]
            history.audited_loads[place, 1, home] = flow.load_kvar[home]


@kernel
def _check_limits(history: History, flow: Flow, row: int) -> None:
    grid, (floor_pu, ceiling_pu) = history.grid[row], history.voltage_range_pu
    others = history.loadings[len(flow.loading_percent) :]
    grid.loading_percent = max(
        track(
            history.loadings,
            history.transformers[row]["loading_percent"],
            HIGH,
            FULL_LOAD_PERCENT,
            row,
        ),
        track(others, flow.branch_loading_percent, HIGH, FULL_LOAD_PERCENT, row),
    )
    low, high, homes = history.voltages[0], history.voltages[1], len(flow.voltage_pu)
    balanced = np.isnan(flow.high_voltage_pu[0])
    home_high_pu = flow.voltage_pu if balanced else flow.high_voltage_pu
    bus_high_pu = flow.bus_voltage_pu if balanced else flow.bus_high_voltage_pu
    lowest_pu = track(low[homes:], flow.bus_voltage_pu, LOW, -np.inf, row)
    grid.max_voltage_pu = highest_pu = track(high[homes:], bus_high_pu, HIGH, np.inf, row)
    grid.min_voltage_pu = flow.min_voltage_pu[0]
    if not (balanced and floor_pu <= lowest_pu <= highest_pu <= ceiling_pu):  # or no home can fail
        lowest_pu = track(low, flow.voltage_pu, LOW, floor_pu, row)
        highest_pu = track(high, home_high_pu, HIGH, ceiling_pu, row)
        grid.max_voltage_pu = max(grid.max_voltage_pu, highest_pu)
    overloaded = grid.loading_percent > FULL_LOAD_PERCENT
    grid.violation = overloaded or lowest_pu < floor_pu or highest_pu > ceiling_pu
