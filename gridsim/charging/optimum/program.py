"""A linear program for HiGHS, put together from arrays of columns and rows."""

from copy import copy
from dataclasses import dataclass
from time import process_time
from typing import Any, NamedTuple, Self
from zlib import crc32

import highspy
import numpy as np

from gridsim.engine.kernels import Bools, Floats, Ints

LOWER, BASIC, UPPER = range(3)
STATUSES = np.array([highspy.HighsBasisStatus(code) for code in (LOWER, BASIC, UPPER)], object)
MIP_GAP = 1e-4
OPTIONS = {
    "output_flag": False,
    "mip_rel_gap": MIP_GAP,
    "mip_max_nodes": 200,  # and not seconds, so that every machine stops alike
    "simplex_dual_edge_weight_strategy": 1,  # Devex, which is quick to start from a given basis
}


class Solution(NamedTuple):
    values: Floats  # by column
    duals: Floats  # by row
    objective: float
    keys: Ints  # of the columns and rows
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

    def __init__(self, **options: Any) -> None:
        self.options = OPTIONS | options
        self.cost, self.lower, self.upper = np.zeros((3, 0))
        self.row_lower, self.row_upper = np.zeros((2, 0))
        self.column_keys, self.row_keys, self.integers = np.zeros((3, 0), np.int64)
        self.constant = 0.0
        self._terms: list[Any] = []
        self._highs: Any = None

    def copy(self) -> Self:
        """Of one that has not been solved."""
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

    def add_integers(self, keys: Ints, upper: Any = 1) -> Ints:
        columns = self.add_columns(keys, upper=upper)
        self.integers = np.append(self.integers, columns)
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

    def terms(self) -> tuple[Ints, Ints, Floats]:
        """The rows, columns and coefficients of the matrix."""
        rows, columns, values = map(np.concatenate, zip(*self._terms, strict=True))
        return rows, columns, values

    def part(self, columns: Bools, rows: Bools) -> "Program":
        """These alone. No term may link them with the rest."""
        part, new_rows, new_columns = Program(), rows.cumsum() - 1, columns.cumsum() - 1
        values = self.lower[columns], self.upper[columns], self.cost[columns]
        part.add_columns(self.column_keys[columns], *values)
        part.add_rows(self.row_keys[rows], lower=self.row_lower[rows], upper=self.row_upper[rows])
        row, column, value = self.terms()
        part.add_terms(new_rows[row[rows[row]]], new_columns[column[rows[row]]], value[rows[row]])
        part.integers = new_columns[self.integers[columns[self.integers]]]
        return part

    def solve(
        self, budget: Budget, start: Solution | None = None, interior: bool = False
    ) -> Solution | None:
        """None if no solution is found in time. One with integers may not be the best.

        With `interior`, an interior-point method takes the place of the simplex and its start.
        """
        if not len(self.cost):
            return Solution(self.cost, self.row_lower * 0, self.constant, *np.zeros((2, 1), int))
        self._highs = highs = highspy.Highs()
        for name, value in self.options.items():
            highs.setOptionValue(name, value)
        self._pass_to(highs)
        if interior:
            highs.setOptionValue("solver", "ipm")
        elif start:
            highs.setBasis(self._basis(start))
        solution = self._run(budget)
        if not solution and start and budget.left_s > 0:  # HiGHS may fail from a poor basis
            return self.solve(budget)
        return solution

    def solve_again(self, budget: Budget) -> Solution | None:
        """Far quicker, if only the columns' bounds and costs have changed since `solve`."""
        self._highs.setOptionValue("solver", "simplex")
        changed = np.flatnonzero((self._passed != [self.cost, self.lower, self.upper]).any(axis=0))
        self._highs.changeColsCost(len(changed), changed, self.cost[changed])
        self._highs.changeColsBounds(
            len(changed), changed, self.lower[changed], self.upper[changed]
        )
        return self._run(budget)

    def dual_bound(self) -> float:
        """What `solve` has proven of a program with integers: no solution costs less."""
        infeasible = self._highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible
        return np.inf if infeasible else self._highs.getInfo().mip_dual_bound

    def _run(self, budget: Budget) -> Solution | None:
        highs, mixed = self._highs, len(self.integers) > 0
        self._passed = np.array([self.cost, self.lower, self.upper])
        highs.setOptionValue("time_limit", highs.getRunTime() + max(budget.left_s, 0.0))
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
        all_keys = np.append(self.column_keys, self.row_keys)
        return Solution(values, duals, self.cost @ values + self.constant, all_keys, statuses)

    def _pass_to(self, highs: Any) -> None:
        rows, columns, values = self.terms()
        order = np.argsort(columns, kind="stable")
        starts = np.searchsorted(columns[order], np.arange(len(self.cost)))
        integrality = np.bincount(self.integers, minlength=len(self.cost))
        highs.passModel(
            *(len(self.cost), len(self.row_keys), len(values)),
            *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), self.constant),
            *(self.cost, self.lower, self.upper, self.row_lower, self.row_upper),
            *(starts, rows[order], values[order], integrality),
        )

    def _basis(self, start: Solution) -> Any:
        """What both programs have keeps its status. HiGHS mends the rest."""
        all_keys, order = np.append(self.column_keys, self.row_keys), np.argsort(start.keys)
        places = order[np.searchsorted(start.keys[order], all_keys).clip(max=len(order) - 1)]
        fresh = np.repeat([LOWER, BASIC], [len(self.cost), len(self.row_keys)])
        statuses = STATUSES[np.where(start.keys[places] == all_keys, start.statuses[places], fresh)]
        basis = highspy.HighsBasis()
        basis.col_status = statuses[: len(self.cost)].tolist()
        basis.row_status = statuses[len(self.cost) :].tolist()
        return basis
