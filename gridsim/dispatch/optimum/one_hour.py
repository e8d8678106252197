"""Branch and bound for a single hour, by HiGHS, on piecewise-linear curves below the true ones."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from gridsim.compiled import Floats
from gridsim.dispatch.optimum.bound import Curves, least_sum
from gridsim.dispatch.optimum.problem import Problem

# The share of the objective given up to straightening the curves, and again to HiGHS's own gap.
PRECISION = 2e-5
MAX_NODES = 20_000  # not a time limit, so that the answer is the same on every machine


def branch_and_bound(
    problem: Problem, power_mw: Floats, constant: float, curves: list[Curves]
) -> tuple[Floats, float]:
    """Improve on a feasible hour, with its losses linearised. The bound holds if it has none."""
    value = problem.values(power_mw).sum()
    allowance = value - least_sum(constant, curves)
    error = PRECISION * abs(value) / len(curves)
    pieces = [
        (index, *piece) for index, c in enumerate(curves) for piece in _pieces(c, allowance, error)
    ]
    units, starts_mw, spans_mw, starts, rises = np.array(pieces).T
    count = len(pieces)
    # Columns: whether a unit is on this piece or a later one, then how far along this piece it is.
    # Branching on the first kind halves a unit's range.
    owner = sparse.csr_array((np.ones(count), (units.astype(int), np.arange(count))))
    on_piece = sparse.eye_array(count) - sparse.diags_array(1.0 * (np.diff(units) == 0), offsets=1)
    outputs = sparse.hstack([(owner * starts_mw) @ on_piece, owner * spans_mw], "csr")
    delivery = 1 - problem.shortfall_mw(power_mw)[1]
    delivered_mw = (delivery * power_mw).sum()
    first_pieces = np.diff(units, prepend=-1) != 0
    result = milp(
        np.concatenate([starts @ on_piece, rises]),
        integrality=np.repeat([1, 0], count),
        bounds=(np.append(first_pieces, np.zeros(count)), 1),
        constraints=[
            LinearConstraint(sparse.hstack([-on_piece, sparse.eye_array(count)]), ub=0),
            LinearConstraint(delivery @ outputs, delivered_mw, delivered_mw),
            LinearConstraint(_twins(problem) @ outputs, lb=0),
        ],
        options={"mip_rel_gap": PRECISION * abs(value) / allowance, "node_limit": MAX_NODES},
    )
    if result.x is None:
        return power_mw, -np.inf
    return (outputs @ result.x)[None], least_sum(constant, curves) + result.mip_dual_bound


def _twins(problem: Problem) -> sparse.csr_array:
    """Rows that take each unit's output from that of the last one just like it.

    Holding twins in order spares HiGHS their permutations.
    """
    units, last = len(problem.units), dict[bytes, int]()
    rows = np.zeros((units, units))
    for index, unit in enumerate(problem.units):
        if (key := unit.tobytes() + problem.system.b0[index].tobytes()) in last:
            rows[index, [last[key], index]] = 1, -1
        last[key] = index
    return sparse.csr_array(rows * (not problem.system.b_matrix.any()))


def _pieces(curve: Curves, allowance: float, error: float) -> Iterator[tuple[float, ...]]:
    """Straight pieces under a curve, measured from its least value, to within `error`.

    Outputs that alone add more than `allowance` cannot beat the schedule in hand, and are left out.
    """
    allowed = np.isfinite(curve.values[0])
    power_mw, values = curve.power_mw[allowed], curve.values[0, allowed] - curve.values.min()
    spans = [(0, len(values) - 1)]
    while spans:
        first, last = spans.pop()
        mw, heights = power_mw[first : last + 1], values[first : last + 1]
        if heights.min() > allowance:
            continue
        gaps = heights - np.interp(mw, mw[[0, -1]], heights[[0, -1]])
        if np.ptp(gaps) <= error:
            yield mw[0], mw[-1] - mw[0], heights[0] + gaps.min(), heights[-1] - heights[0]
        else:
            middle = first + int(abs(gaps).argmax())
            spans += [(middle, last), (first, middle)]
