"""A feeder's voltages and loadings as linear functions of its homes' loads."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import scipy  # it loads scipy.sparse, which is slow, on first use

from gridsim.engine.kernels import Floats, Ints
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.placement import BALANCED
from gridsim.grid.loading import branch_ends
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows, has_matrices
from gridsim.grid.solver import Solver
from gridsim.grid.solvers.circuit import CompiledSolver

PROBE_KW = 0.1


class Sensitivities(NamedTuple):
    """Values at `load_kw`, and their slopes. A slope has a column for each home that draws more.

    So the lowest voltages at other loads are near `low_pu + low_pu_per_kw @ (kw - load_kw)`.
    A loading is the size of a current, which is convex in the loads: far from `load_kw` the line
    understates it, and it says nothing of a flow that has turned round.
    """

    load_kw: Floats  # by home
    low_pu: Floats  # by home: on its own phase, or on the lowest of its three
    low_pu_per_kw: Floats
    high_pu: Floats  # likewise, on the highest
    high_pu_per_kw: Floats
    loading_percent: Floats  # by row: one for each rated element, or for each of its phases
    loading_percent_per_kw: Floats
    elements: Ints  # by row: its position in `(*feeder.transformers, *feeder.branches)`
    phases: Ints  # by row: 0, 1 or 2, or -1 if it stands for all three


def sensitivities(
    feeder: Feeder,
    solver_class: type[Solver],
    load_kw: Floats,
    load_kvar: Floats,
    time_s: float = 0.0,
    per_kvar: bool = False,
    probes: Sequence[Ints] | None = None,
) -> Sensitivities:
    """Forward differences of the AC flow, with the network's own series as they are at `time_s`.

    The compiled solver stands in for `solver_class` wherever it solves the same network. Raises
    `NotConvergedError` if these loads have no solution. With `per_kvar`, the slopes are for that.
    With `probes`, they have a column for each of those sets of homes and sites of series.
    """
    with closing(quickest_solver(feeder, solver_class)) as solver:
        flow, homes = solver.flow, len(load_kw)

        def read() -> Floats:
            solver.whole.solve(time_s)
            high_pu = np.fmax(flow.voltage_pu, flow.high_voltage_pu)
            return np.concatenate([flow.voltage_pu, high_pu, solver.phase_loadings().ravel()])

        flow.load_kw[:], flow.load_kvar[:] = load_kw, load_kvar
        solver.solve(time_s)  # which sets the sites' loads
        values, by_phase = read(), solver.phase_loadings()
        chosen: Any = range(homes) if probes is None else probes
        slopes = np.zeros((len(chosen), len(values)))
        probed = solver.whole.flow.load_kvar if per_kvar else solver.whole.flow.load_kw
        given = probed.copy()
        for column, home in enumerate(chosen):
            probed[home] += PROBE_KW
            slopes[column] = (read() - values) / PROBE_KW
            probed[home] = given[home]
    rated = np.isfinite(by_phase)
    rated[[index for index, supply in enumerate(feeder.transformers) if supply.assumed]] = False
    low, high, rows = slice(homes), slice(homes, 2 * homes), 2 * homes + np.flatnonzero(rated)
    elements, phases = np.nonzero(rated)
    return Sensitivities(
        np.array(load_kw, float),
        *(values[low], slopes.T[low]),
        *(values[high], slopes.T[high]),
        *(values[rows], slopes.T[rows]),
        elements,
        phases if by_phase.shape[1] == 3 else np.full_like(phases, BALANCED),
    )


class Probe:
    """Solves trial loads of the homes, beside the network's own series. `flow` has only homes."""

    def __init__(self, solver: Solver) -> None:
        self.whole, self.flow = solver, solver.flow.of_homes(solver.feeder.series.homes)
        self.solve = solver.solve_with_series
        self.phase_loadings, self.close = solver.phase_loadings, solver.close


def quickest_solver(feeder: Feeder, solver_class: type[Solver]) -> Probe:
    """Only a solver of three phases is ever its own stand-in, so no federation is formed twice."""
    feeder = feeder.for_solver if solver_class.three_phase else feeder.for_solver.balanced
    return Probe((solver_class if CompiledSolver.refusal(feeder) else CompiledSolver)(feeder))


def find_districts(feeder: Feeder) -> Ints:
    """A number for each transformer and then each branch. Districts meet only at ideal sources.

    All is one district if a source is itself rated, or any load lies outside its transformer's.
    """
    net, rated = feeder.net, (*feeder.transformers, *feeder.branches)
    if not has_matrices(net):
        return np.zeros(len(rated), np.int64)
    model, districts = BusBranchModel(net), np.full(len(rated), -1)
    links = model.branch_buses[~np.isin(model.branch_buses, model.slack).any(axis=1)].T
    graph = scipy.sparse.coo_array((np.ones(links.shape[1]), links), model.admittance.shape)
    by_bus = 1 + scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    by_bus[model.slack], ends = 0, branch_ends(net, model, rated)[0]
    np.maximum.at(districts, ends["branch"], by_bus[model.branch_buses[ends["row"]]].max(axis=1))
    by_load = by_bus[bus_rows(net, feeder.home_buses)]
    return districts * (by_load == districts[feeder.home_transformers]).all()
