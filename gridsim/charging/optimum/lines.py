"""The network's limits as rows of a linear program: straight lines, which the AC flow moves."""

import numpy as np

from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.limits import Network
from gridsim.charging.optimum.program import Program, keys
from gridsim.engine.kernels import Floats, Ints

ALIKE = 0.95  # limits whose slopes have a higher cosine are watched one at a time
EXCESS_COST = 3e4  # for each kWh too many, at the home that matters most
TIERS = ((3, 1), (10, 2), (30, 4), (np.inf, 8))  # further percent of excess, and its cost's factor
FORESEEN_WITHIN = 2.0  # percent: an excess that cannot be avoided is not worked out more finely
RESERVE_PERCENT, RESERVE_FACTOR = 3.0, 0.05  # the room that forecasts need, and its cost's factor
UNFILLED = 0.5  # of a least power: the room that is left over, on average


class Lines:
    """The limits that plans have broken so far, as `slopes @ load_kw <= room` in each block."""

    def __init__(self, network: Network, reserve_from: int | None) -> None:
        """From block `reserve_from` on, a plan leaves some room if it can."""
        self.network, self._reserve_from = network, reserve_from
        self.limits, self.signs = np.zeros((2, 0), np.int64)
        self.slopes = np.zeros((0, network.homes))
        self.room = self.excess = np.zeros((0, 0))  # by block, and by line or by limit
        self.allowed: Floats = self.excess  # the same, in blocks that knowingly crossed a line

    def check(
        self, problem: Formulation, load_kw: Floats, margin: float, tighten: bool = False
    ) -> tuple[float, float]:
        """Lay the lines through the AC flow at these loads, a margin inside each limit.

        Returns the most by which a limit is broken beyond what the lines had foreseen, and the
        most that they had overstated a binding one.
        """
        outlook, network = problem.outlook, self.network
        points = list(zip(load_kw, outlook.load_kvar, outlook.network_steps.tolist(), strict=True))
        self.excess = excess = np.array([network.excess(*point) for point in points])
        known, old_room, self.allowed = len(self.limits), self.room, np.zeros(excess.shape)
        if not known and excess.max() <= 0:
            return 0.0, 0.0
        near = (excess.max(axis=1) > 0) | (excess[:, self.limits] > -50).any(axis=1)
        signs = np.zeros(excess.shape, np.int64)
        for block in np.flatnonzero(near):
            signs[block] = network.directions(*points[block], excess[block])
        self._watch(excess, signs)
        actual = excess[:, self.limits]
        actual = np.where(signs[:, self.limits] == -self.signs, -200 - actual, actual)
        drawn = load_kw @ self.slopes.T
        self.room = drawn - actual - margin
        if old_room.shape != (len(points), known):
            return np.inf, np.inf
        expected = drawn[:, :known] - old_room  # beyond the margin
        if tighten:
            self.room[:, :known] = np.minimum(self.room[:, :known], old_room)
        unseen = np.inf if len(self.limits) > known else 0.0
        error = actual[:, :known] + margin - expected
        knowingly = (expected - margin > 1e-6).any(axis=1, keepdims=True)
        self.allowed = excess.clip(min=0) * knowingly
        foreseen = np.where(expected > 1e-6, expected + FORESEEN_WITHIN, 0)
        surprise = (actual[:, :known] - foreseen).max(initial=unseen)
        return surprise, -error[expected > -1e-6].min(initial=0.0)

    def constrain(self, program: Program, problem: Formulation) -> None:
        """Add the rows that could bind. Each may be broken, at a price that rises in tiers."""
        outlook, blocks, reserve = problem.outlook, problem.blocks, self._reserve(problem)
        for line, slopes in enumerate(self.slopes):
            largest = abs(slopes).max()
            factors = problem.signs * slopes[problem.homes] / largest
            room_kw = (self.room[:, line] - reserve[:, line] - outlook.fixed_kw @ slopes) / largest
            reach_kw = factors.clip(min=0) * problem.program.upper[problem.columns]
            binds = np.bincount(blocks, reach_kw, len(room_kw)) > room_kw
            names = 2 * self.limits[line] + (self.signs[line] < 0), outlook.edges[:-1][binds]
            rows = program.add_rows(keys("limit", *names), upper=room_kw[binds])
            used = binds[blocks] & (factors != 0)
            row = rows[(binds.cumsum() - 1)[blocks[used]]]
            program.add_terms(row, problem.columns[used], factors[used])
            spare = [(reserve[binds, line], RESERVE_FACTOR)] * (self._reserve_from is not None)
            for percent, factor in (*spare, *TIERS):
                cost = factor * EXCESS_COST * outlook.hours[binds]
                beyond = program.add_columns(keys(f"x{factor}", *names), 0, percent / largest, cost)
                program.add_terms(rows, beyond, -1)

    def _reserve(self, problem: Formulation) -> Floats:
        """By block and line: room for the forecasts' errors, and for chargers that do not fit."""
        stores, reserve = problem.stores, np.zeros((len(problem.outlook.steps), len(self.limits)))
        if self._reserve_from is not None:
            effects = stores.of("least_kw")[:, None] * abs(self.slopes.T[stores.home])
            np.maximum.at(reserve, stores.block, UNFILLED * effects)
            reserve += RESERVE_PERCENT
            reserve[: self._reserve_from] = 0
        return reserve

    def _watch(self, excess: Floats, signs: Ints) -> None:
        """Add lines for the worst broken limits, but for those that a worse one is like."""
        for sign in (1, -1):
            worst = np.where(signs == sign, excess, 0).max(axis=0)
            chosen = np.zeros((0, self.network.homes))
            for limit in np.argsort(-worst, kind="stable")[: (worst > 0).sum()]:
                slopes = sign * self.network.slopes(limit)
                if not slopes.any() or (chosen @ slopes > ALIKE * np.linalg.norm(slopes)).any():
                    continue
                chosen = np.vstack([chosen, slopes / np.linalg.norm(slopes)])
                if not ((self.limits == limit) & (self.signs == sign)).any():
                    self.limits, self.signs = (
                        np.append(self.limits, limit),
                        np.append(self.signs, sign),
                    )
                    self.slopes = np.vstack([self.slopes, slopes])
