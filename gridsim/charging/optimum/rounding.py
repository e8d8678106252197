"""Rounds off what a linear program cannot say: a least power, and never both of a pair at once.

Each function narrows a program to settle choices that a solution has split, and says if it did.
"""

import numpy as np

from gridsim.charging.optimum.formulation import Formulation, Pairs
from gridsim.charging.optimum.program import Program
from gridsim.devices.device import CAR
from gridsim.engine.kernels import Bools, Floats

WITHIN = 1e-6  # kW


def round_pairs(program: Program, problem: Formulation, values: Floats) -> bool:
    """A home imports or exports, and a battery charges or discharges.

    A home is then given one of its two prices either way, which can only overstate its bill.
    """
    (imports, exports), costs = problem.trades, problem.program.cost
    decided = program.cost[imports] + program.cost[exports] == 0
    split, buys = _choose(problem.program, problem.trades, values, ~decided)
    net_kw = values[imports] - values[exports]
    buys = np.where(split, buys, net_kw > 0)
    price = np.where(buys, costs[imports], -costs[exports])
    changed = split | (decided & (abs(net_kw) > WITHIN) & (price != program.cost[imports]))
    program.cost[imports[changed]], program.cost[exports[changed]] = price[changed], -price[changed]
    if changed.any():
        return True
    drawn, given = problem.directions
    stays = ~np.isin(drawn, problem.stores.drawn[problem.stores.kind == CAR])
    split, charges = _choose(problem.program, problem.directions, values, stays)
    program.upper[np.where(charges, given, drawn)[split]] = 0
    return bool(split.any())


def round_cars(program: Program, problem: Formulation, values: Floats) -> bool:
    """In each visit, settle the first step whose power the car cannot take, and those before it.

    The later steps are left to make up for it.
    """
    stores, padded = problem.stores, np.append(values, 0.0)
    single = (problem.outlook.steps == 1)[stores.block]
    free = np.append(program.lower < program.upper, False)
    cells = np.flatnonzero(
        (stores.kind == CAR) & single & (free[stores.drawn] | free[stores.given])
    )
    power_kw, reached_kwh = (by_cell[cells] for by_cell in _nearest_kw(problem, padded))
    least_kw = stores.of("least_kw")[cells]
    sides = [
        (stores.drawn[cells], power_kw.clip(min=0)),
        (stores.given[cells], -power_kw.clip(max=0)),
    ]
    split = np.any([abs(padded[columns] - kw) > WITHIN for columns, kw in sides], axis=0)
    first = np.full(len(problem.outlook.stays), len(stores.stay))
    np.minimum.at(first, stores.stay[cells[split]], cells[split])
    first = first[stores.stay[cells]]
    for columns, kw in sides:
        settled = (cells <= first) & (first < len(stores.stay)) & (columns >= 0)
        stops = settled & (kw < least_kw - WITHIN)
        program.lower[columns[settled]] = np.minimum(kw, least_kw)[settled]
        program.upper[columns[stops]] = kw[stops]
        ends = stops & (kw > WITHIN)  # so little can be taken only from this same energy
        energy = stores.energy[cells[ends]]
        program.lower[energy] = program.upper[energy] = reached_kwh[ends]
    return bool(split.any())


def _nearest_kw(problem: Formulation, values: Floats) -> tuple[Floats, Floats]:
    """By cell: what a car could take instead and still be filled in time, and its energy then."""
    stores, energy_kwh = problem.stores, values[problem.stores.energy]
    before_kwh = np.where(stores.is_first, stores.stays["start_kwh"], np.roll(energy_kwh, 1))

    def power_for(kwh: Floats) -> Floats:
        return (kwh - before_kwh) / np.where(kwh > before_kwh, stores.gain, stores.loss)

    high_kw = power_for(stores.most_kwh(before_kwh)).clip(min=0)
    low_kw = power_for(stores.of("floor_kwh")).clip(-stores.most_given_kw, 0)
    on_kw, off_kw = (np.minimum(stores.of("least_kw"), kw) for kw in (high_kw, -low_kw))
    power_kw = power_for(energy_kwh).clip(low_kw, high_kw)
    least_kw = np.where(power_kw > 0, on_kw, -off_kw)
    rounded_kw = least_kw * (2 * abs(power_kw) >= abs(least_kw))
    power_kw = np.where(abs(power_kw) < abs(least_kw), rounded_kw, power_kw)
    needed_kw = power_for(stores.least_kwh)
    needed_kw = np.where(needed_kw > WITHIN, needed_kw.clip(on_kw, high_kw), needed_kw)
    needed_kw[(-off_kw + WITHIN < needed_kw) & (needed_kw <= WITHIN)] = 0
    power_kw = np.maximum(power_kw, needed_kw)
    return power_kw, before_kwh + power_kw * np.where(power_kw > 0, stores.gain, stores.loss)


def _choose(program: Program, pairs: Pairs, values: Floats, chosen: Bools) -> tuple[Bools, Bools]:
    """Which of the chosen pairs use both columns, and whether each is to use its first.

    Sum-up rounding (Sager 2005) has them take turns in the proportion of their use.
    """
    split = chosen & (values[pairs.first] > WITHIN) & (values[pairs.second] > WITHIN)
    first, second = (values[c] / program.upper[c].clip(min=WITHIN) for c in pairs)
    shares = split * first / (first + second).clip(min=WITHIN)
    return split, np.diff(np.floor(shares.cumsum() + 0.5), prepend=0) > 0
