"""Branch and bound on the choices that rounding.py only rounds, for small problems."""

import numpy as np
import scipy  # it loads scipy.sparse, which is slow, on first use

from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.program import Budget, Program
from gridsim.engine.kernels import Floats

# Beyond these, HiGHS takes long and gains little. A part is a home, or all that a limit links.
MAX_BINARIES_A_PART, MAX_BINARIES = 500, 3_000


def search(program: Program, problem: Formulation, rounded: Floats, budget: Budget) -> Floats:
    """Improve each independent part of a rounded solution of this program."""
    values, count = rounded.copy(), len(rounded)
    _add_binaries(program := program.copy(), problem)
    if len(program.integers) > MAX_BINARIES:
        return values
    rows, columns, _ = program.terms()
    nodes = len(program.cost) + len(program.row_keys)
    links = scipy.sparse.coo_array((rows >= 0, (columns, len(program.cost) + rows)), (nodes, nodes))
    parts = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    for part, binaries in zip(*np.unique(parts[program.integers], return_counts=True), strict=True):
        own, own_rows = np.split(parts == part, [len(program.cost)])
        if binaries <= MAX_BINARIES_A_PART and (found := program.part(own, own_rows).solve(budget)):
            own = own[:count]
            if found.objective < program.cost[:count][own] @ rounded[own]:
                values[own] = found.values[: own.sum()]
    return values


def _add_binaries(program: Program, problem: Formulation) -> None:
    """A store may take less than its least power only to fill up, or to empty."""
    stores, names, upper = problem.stores, program.column_keys, program.upper
    drawn, given = problem.directions
    tempted = problem.waste_pays | np.isin(drawn, stores.drawn[stores.of("least_kw") > 0])
    for first, second in (problem.trades, (drawn[tempted], given[tempted])):
        side = program.add_integers(names[first])
        program.add_rows(names[first], (first, 1), (side, -upper[first]), upper=0)
        program.add_rows(names[first], (second, 1), (side, upper[second]), upper=upper[second])
    for columns, most_kw, sign, end_kwh in (
        (stores.drawn, stores.most_kw, 1, stores.of("target_kwh")),
        (stores.given, stores.most_given_kw, -1, stores.of("floor_kwh")),
    ):
        least_kw = np.minimum(stores.of("least_kw"), most_kw)
        cells = (least_kw > 0) & (program.lower[columns] < upper[columns])
        power, least_kw, energy = columns[cells], least_kw[cells], stores.energy[cells]
        on, stops = program.add_integers(names[power]), program.add_integers(names[power])
        program.add_rows(names[power], (power, 1), (on, -upper[power]), upper=0)
        program.add_rows(names[power], (power, 1), (on, -least_kw), (stops, least_kw), lower=0)
        far_kwh = (program.lower if sign > 0 else upper)[energy]
        span_kwh = sign * (end_kwh[cells] - far_kwh)
        program.add_rows(names[power], (energy, sign), (stops, -span_kwh), lower=sign * far_kwh)
