"""Chooses each output's side of its prohibited zones, by a mixed-integer program that HiGHS solves.

An output is its least, plus straight pieces of its smooth curve. The piece that spans a zone is
taken whole or not at all. A descent then finds the best outputs on the chosen sides.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from gridsim.dispatch.optimum.descent import Prices, balance, descend, is_feasible
from gridsim.dispatch.optimum.problem import Problem
from gridsim.engine.kernels import Floats

ALL_PIECES, FEWEST_PIECES, MOST_PIECES = 4000, 12, 200  # in the program, and in one curve
OPTIONS = {"node_limit": 200, "mip_rel_gap": 1e-6}
ROUNDS = 3  # each takes the losses' tangent at the last one's schedule


def leave_zones(problem: Problem, power_mw: Floats, prices: Prices | None = None) -> Floats | None:
    """The best schedule that avoids the zones, ripple aside, from one that ignores them.

    Without prices, any such schedule will do.
    """
    if is_feasible(problem, power_mw):
        return power_mw
    units, found = problem.units.copy(), list[Floats]()
    units["d"] = 0
    problem = replace(problem, system=problem.system._replace(units=units))
    for _ in range(ROUNDS if problem.system.b_matrix.any() or problem.emission_cap else 1):
        if (sides_mw := _choose_sides(problem, power_mw, prices)) is None:
            break
        windows_mw = problem.limits_near_mw(sides_mw)
        if found and np.array_equal(windows_mw, problem.limits_near_mw(power_mw)):
            break
        power_mw = descend(problem, sides_mw)[0] if prices else balance(problem, sides_mw)
        found += [power_mw] * is_feasible(problem, power_mw)
    return min(found, key=lambda mw: problem.values(mw).sum(), default=None)


def _choose_sides(problem: Problem, power_mw: Floats, prices: Prices | None) -> Floats | None:
    hours, system, eye = len(power_mw), problem.system, sparse.eye_array(len(power_mw))
    count = np.clip(ALL_PIECES // power_mw.size, FEWEST_PIECES, MOST_PIECES) if prices else 1
    pieces = [_pieces(problem, index, count) for index in range(len(problem.units))]
    owners = np.repeat(np.arange(len(pieces)), [len(own) for own in pieces])
    starts_mw, ends_mw, is_zone = np.vstack(pieces).T
    least_mw, most_mw = (problem.units[limit][owners] for limit in ("p_min_mw", "p_max_mw"))

    def rises(weighed: Problem) -> Floats:
        each = replace(weighed, system=system._replace(units=problem.units[owners]))
        return np.diff(each.values(np.array([starts_mw, ends_mw])), axis=0)[0]

    # Columns: the share taken of each piece, hour by hour. Outputs are `floor_mw + outputs @ x`.
    widths_mw, floor_mw = ends_mw - starts_mw, np.tile(problem.units["p_min_mw"], (hours, 1))
    shape, zones = (len(pieces), len(owners)), np.flatnonzero(is_zone)
    output = sparse.csr_array((widths_mw, (owners, np.arange(len(owners)))), shape)
    outputs, taken = sparse.kron(eye, output, "csr"), sparse.eye_array(len(owners)).tocsr()[zones]
    (shortfall_mw, marginal), (ramps, ramp_mw) = problem.shortfall_mw(power_mw), problem.ramps
    delivery = sparse.block_diag([sparse.csr_array(row) for row in (1 - marginal)[:, None]])
    wanted_mw = shortfall_mw + delivery @ (power_mw - floor_mw).ravel()
    below = output[owners[zones]] - taken * (most_mw - starts_mw)[zones, None]
    above = output[owners[zones]] - taken * (ends_mw - least_mw)[zones, None]
    rows = [
        (outputs, *((limit - floor_mw).ravel() for limit in problem.limits_mw)),
        (delivery @ outputs, wanted_mw, wanted_mw),
        (ramps @ outputs, -np.inf, ramp_mw),
        (sparse.kron(eye, below), -np.inf, np.tile((starts_mw - least_mw)[zones], hours)),
        (sparse.kron(eye, above), 0, np.inf),
    ]
    if problem.emission_cap is not None:
        emitted = sparse.csr_array([np.tile(rises(problem.weighing(0, 1)), hours)])
        rows.append((emitted, -np.inf, problem.emission_cap - problem.emissions(floor_mw)))
    values = np.tile(rises(problem), (hours, 1))
    if prices:  # a unit's own losses curve away from their tangent
        away_mw = starts_mw + ends_mw - 2 * power_mw[:, owners]
        values += np.outer(prices.balance, system.b_matrix.diagonal()[owners] * widths_mw) * away_mw
    if system.limits:
        excess_mw = problem.shared_excess_mw(floor_mw)[:, 1:]
        branches = problem.branch_rows(known := np.isfinite(excess_mw))
        rows.append((branches @ outputs, -np.inf, -excess_mw[known]))
        moves, lost, limit_mw = problem.reserve_rows(floor_mw)
        rows.append((sparse.hstack([moves @ outputs, lost]), -np.inf, limit_mw))
    more = rows[-1][0].shape[1] - values.size  # the reserve's own columns
    matrices = [sparse.csr_array(matrix) for matrix, *_ in rows]
    for matrix in matrices:
        matrix.resize(matrix.shape[0], values.size + more)
    result = milp(
        np.pad(values.ravel(), (0, more)),
        integrality=np.pad(np.tile(is_zone, hours), (0, more)),
        bounds=(0, np.repeat([1, np.inf], [values.size, more])),
        constraints=[LinearConstraint(m, *row[1:]) for m, row in zip(matrices, rows, strict=True)],
        options=dict(OPTIONS),
    )
    if result.x is None:
        return None
    return floor_mw + (outputs @ result.x[: values.size]).reshape(hours, -1)


def _pieces(problem: Problem, index: int, count: int) -> Floats:
    """By piece: the outputs at which it starts and ends, and whether it spans a zone."""
    low_mw, high_mw = problem.units[["p_min_mw", "p_max_mw"]][index]
    zones_mw = problem.zones_mw(index).clip(low_mw, high_mw)
    points_mw = np.union1d(np.linspace(low_mw, high_mw, count + 1), zones_mw)
    for start_mw, end_mw in zones_mw:
        points_mw = points_mw[(points_mw <= start_mw) | (end_mw <= points_mw)]
    is_zone = np.isin(points_mw[:-1], zones_mw[np.diff(zones_mw)[:, 0] > 0, 0])
    return np.column_stack([points_mw[:-1], points_mw[1:], is_zone])
