"""A linear program for HiGHS, put together from arrays of columns and rows."""

from copy import copy
from dataclasses import dataclass
from time import process_time
from typing import Any, NamedTuple, Self
from zlib import crc32

import highspy
import numpy as np

from gridsim.engine.kernels import Floats, Ints

Term = tuple[Any, Any, Any]  # rows, columns and coefficients, which broadcast together

LOWER, BASIC, UPPER = range(3)
STATUSES = np.array([highspy.HighsBasisStatus(code) for code in (LOWER, BASIC, UPPER)], object)
MIP_GAP, MAX_NODES = 1e-4, 200  # nodes, and not seconds, so that every machine stops alike


class Solution(NamedTuple):
    values: Floats  # by column
    duals: Floats  # by row
    objective: float
    keys: Ints  # sorted, of the columns and rows
    statuses: Ints  # of each key, in the simplex basis


@dataclass
class Budget:
    """The time that HiGHS has left, over any number of programs."""

    left_s: float = np.inf


def keys(name: str, owner: Any, step: Any) -> Ints:
    """What columns or rows stand for, so that one program can start from another's basis."""
    return np.asarray((crc32(name.encode()) << 31) + (np.asarray(owner, np.int64) << 24) + step)


class Program:
    """Minimises `cost @ x + constant`."""

    def __init__(self) -> None:
        self.cost, self.lower, self.upper = np.zeros((3, 0))
        self.row_lower, self.row_upper = np.zeros((2, 0))
        self.column_keys, self.row_keys, self.binaries = np.zeros((3, 0), np.int64)
        self.constant = 0.0
        self._terms: list[Any] = []

    def copy(self) -> Self:
        other = copy(self)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def add_columns(self, keys: Ints, lower: Any = 0, upper: Any = np.inf, cost: Any = 0) -> Ints:
        """Returns their positions."""
        first, self.column_keys = len(self.cost), np.append(self.column_keys, keys)
        self.lower, self.upper, self.cost = (
            np.append(old, new + np.zeros(len(keys)))
            for old, new in ((self.lower, lower), (self.upper, upper), (self.cost, cost))
        )
        return np.arange(first, len(self.cost))

    def add_binaries(self, keys: Ints) -> Ints:
        columns = self.add_columns(keys, upper=1)
        self.binaries = np.append(self.binaries, columns)
        return columns

    def add_rows(
        self, keys: Ints, *sums: tuple[Ints, Any], lower: Any = -np.inf, upper: Any = np.inf
    ) -> Ints:
        """Each of `sums` has a column and a coefficient for every row. Returns their positions."""
        rows = len(self.row_keys) + np.arange(len(keys))
        self.row_keys = np.append(self.row_keys, keys)
        self.row_lower = np.append(self.row_lower, lower + np.zeros(len(keys)))
        self.row_upper = np.append(self.row_upper, upper + np.zeros(len(keys)))
        for columns, coefficients in sums:
            self.add_terms(rows, columns, coefficients)
        return rows

    def add_terms(self, rows: Ints, columns: Ints, coefficients: Any) -> None:
        """No row may be given a column twice."""
        self._terms.append((rows, columns, coefficients + np.zeros(len(rows))))

    def solve(self, budget: Budget, start: Solution | None = None) -> Solution | None:
        """None if no solution is found in time. One with binaries may not be the best."""
        highs: Any = highspy.Highs()
        options = {"output_flag": False, "time_limit": max(budget.left_s, 0.0)}
        options |= {"mip_rel_gap": MIP_GAP, "mip_max_nodes": MAX_NODES}
        options |= {"simplex_dual_edge_weight_strategy": 1}  # Devex, which is quick to start
        for name, value in options.items():
            highs.setOptionValue(name, value)
        if not len(self.cost):
            return Solution(self.cost, self.row_lower * 0, self.constant, *np.zeros((2, 1), int))
        self._pass_to(highs)
        all_keys, mixed = np.append(self.column_keys, self.row_keys), len(self.binaries) > 0
        if start and not mixed:
            highs.setBasis(self._basis(start, all_keys))
        started = process_time()
        highs.run()
        budget.left_s -= process_time() - started
        found = highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
        if not (found if mixed else highs.getModelStatus() == highspy.HighsModelStatus.kOptimal):
            return None
        solution = highs.getSolution()
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        statuses = np.where(np.append(values >= self.upper, duals < 0), UPPER, LOWER)
        if len(duals) and not mixed:
            basic = highs.getBasicVariables()[1]
            statuses[np.where(basic < 0, len(values) - 1 - basic, basic)] = BASIC
        order, objective = np.argsort(all_keys), self.cost @ values + self.constant
        return Solution(values, duals, objective, all_keys[order], statuses[order])

    def _pass_to(self, highs: Any) -> None:
        rows, columns, values = (np.concatenate(part) for part in zip(*self._terms, strict=True))
        order = np.argsort(columns, kind="stable")
        starts = np.searchsorted(columns[order], np.arange(len(self.cost)))
        integrality = np.bincount(self.binaries, minlength=len(self.cost))
        highs.passModel(
            *(len(self.cost), len(self.row_keys), len(values)),
            *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), self.constant),
            *(self.cost, self.lower, self.upper, self.row_lower, self.row_upper),
            *(starts, rows[order], values[order], integrality),
        )

    def _basis(self, start: Solution, all_keys: Ints) -> Any:
        """What both programs have keeps its status. HiGHS mends the rest."""
        places = np.searchsorted(start.keys, all_keys).clip(max=len(start.keys) - 1)
        fresh = np.repeat([LOWER, BASIC], [len(self.cost), len(self.row_keys)])
        statuses = STATUSES[np.where(start.keys[places] == all_keys, start.statuses[places], fresh)]
        basis = highspy.HighsBasis()
        basis.col_status = statuses[: len(self.cost)].tolist()
        basis.row_status = statuses[len(self.cost) :].tolist()
        return basis
