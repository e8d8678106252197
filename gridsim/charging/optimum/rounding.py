"""What a linear program cannot say: a least power, and never both of a pair at once."""

import numpy as np

from gridsim.charging.optimum.formulation import Formulation, Pairs
from gridsim.charging.optimum.program import Program
from gridsim.devices.car import TAPERED
from gridsim.engine.kernels import Bools, Floats

WITHIN = 1e-6  # kW or kWh


def least_kw(problem: Formulation, most_kw: Floats) -> Floats:
    """By cell. A store may take less only to fill up or to empty, or where its taper says so."""
    stores = problem.stores
    tapers = stores.of("target_kwh") > stores.of("taper_kwh")
    on_off = stores.of("least_kw") >= stores.of("rated_kw")
    least = np.minimum(stores.of("least_kw"), most_kw * np.where(tapers & on_off, TAPERED, 1))
    return least * (problem.outlook.steps[stores.block] == 1)


def round_off(
    program: Program, problem: Formulation, values: Floats, pairs_only: bool = False
) -> bool:
    """Decide each choice that this solution has split. Returns whether there was any."""
    stores, padded = problem.stores, np.append(values, 0.0)
    imports, exports = problem.trades
    undecided = program.cost[imports] + program.cost[exports] < 0
    imports, exports = trades = Pairs(imports[undecided], exports[undecided])
    split, first = _choose(problem.program, trades, values)
    # One price then holds either way, which can only overstate the bill.
    price = np.where(first, program.cost[imports[split]], -program.cost[exports[split]])
    program.cost[imports[split]], program.cost[exports[split]], found = price, -price, split.any()
    split, first = _choose(problem.program, problem.directions, values)
    drawn, given = (columns[split] for columns in problem.directions)
    shut = np.where(first, given, drawn)
    program.lower[shut] = program.upper[shut] = 0
    found, energy_kwh = found or split.any(), padded[stores.energy]
    if pairs_only:
        return bool(found)
    for columns, most_kw, stops in (
        (stores.drawn, stores.most_kw, energy_kwh > stores.of("target_kwh") - WITHIN),
        (stores.given, stores.most_given_kw, energy_kwh < stores.of("floor_kwh") + WITHIN),
    ):
        least, power_kw = least_kw(problem, most_kw), padded[columns]
        low = (power_kw > WITHIN) & (power_kw < least - WITHIN) & ~stops & ~np.isin(columns, shut)
        low &= np.append(program.lower < program.upper, False)[columns]
        on = _sum_up(power_kw[low] / least[low])
        program.lower[columns[low][on]], program.upper[columns[low][~on]] = least[low][on], 0
        found |= low.any()
    return bool(found)


def add_binaries(program: Program, problem: Formulation) -> None:
    """State the same choices exactly, for the columns that are not fixed."""
    stores, names, upper = problem.stores, program.column_keys, program.upper
    for first, second in (problem.trades, problem.directions):
        side = program.add_binaries(names[first])
        program.add_rows(names[first], (first, 1), (side, -upper[first]), upper=0)
        program.add_rows(names[first], (second, 1), (side, upper[second]), upper=upper[second])
    for columns, most_kw, sign, end_kwh in (
        (stores.drawn, stores.most_kw, 1, stores.of("target_kwh")),
        (stores.given, stores.most_given_kw, -1, stores.of("floor_kwh")),
    ):
        least = least_kw(problem, most_kw)
        cells = (least > 0) & (program.lower[columns] < upper[columns])
        power, least, energy = columns[cells], least[cells], stores.energy[cells]
        on, stops = program.add_binaries(names[power]), program.add_binaries(names[power])
        program.add_rows(names[power], (power, 1), (on, -upper[power]), upper=0)
        program.add_rows(names[power], (power, 1), (on, -least), (stops, least), lower=0)
        far_kwh = (program.lower if sign > 0 else upper)[energy]
        span_kwh = sign * (end_kwh[cells] - far_kwh)
        program.add_rows(names[power], (energy, sign), (stops, -span_kwh), lower=sign * far_kwh)


def _choose(program: Program, pairs: Pairs, values: Floats) -> tuple[Bools, Bools]:
    """The pairs of which both are used, and for each of those whether the first is to be."""
    split = (values[pairs.first] > WITHIN) & (values[pairs.second] > WITHIN)
    first, second = (values[c[split]] / program.upper[c[split]] for c in pairs)
    return split, _sum_up(first / (first + second))


def _sum_up(shares: Floats) -> Bools:
    """Sum-up rounding (Sager 2005), which keeps the running total within a half."""
    return np.diff(np.floor(shares.cumsum() + 0.5), prepend=0) > 0
