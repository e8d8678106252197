"""The network's limits for a planner: straight lines, which the AC flow checks and moves.

A limit's excess is in percent of a rating. For a voltage, 0.001 pu counts as one percent.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.program import Program, keys
from gridsim.engine.kernels import Floats, Ints
from gridsim.grid.distribution.sensitivities import quickest_solver, sensitivities
from gridsim.grid.solver import NotConvergedError

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

PERCENT_PER_PU = 1000.0
PROBE_KW = 0.01  # added to every home, to see which way a flow runs
NEGLIGIBLE = 2e-3  # of a limit's largest slope
ALIKE = 0.95  # limits whose slopes have a higher cosine are watched one at a time
EXCESS_COST = 3e4  # for each kWh too many, at the home that matters most
TIERS = ((3, 1), (10, 2), (30, 4), (np.inf, 8))  # further percent of excess, and its cost's factor
FORESEEN_WITHIN = 2.0  # percent: an excess that cannot be avoided is not worked out more finely
RESERVE_PERCENT, RESERVE_FACTOR = 3.0, 0.05  # the room that forecasts need, and its cost's factor
UNFILLED = 0.5  # of a least power: the room that is left over, on average
LOSSES = 0.05  # what losses and a low voltage are taken to add to a current, with no flow to go by
SHARES = 0.8 ** np.arange(30)  # of the loads, tried in turn where they are too much


class Network:
    """The limits are each home's lowest voltage, its highest, and each phase of each branch."""

    notices: tuple[str, ...] = ()

    def __init__(self, case: "ChargingCase") -> None:
        self._case, self.homes = case, len(case.feeder.home_loads)
        self._solver = quickest_solver(case.feeder, case.solver_class)
        self._unrated = [row for row, t in enumerate(case.feeder.transformers) if t.assumed]
        self._step_s, self._all_steps = 3600 * case.step_hours, len(case.conditions)

    def close(self) -> None:
        self._solver.close()

    def excess(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        """By limit. If the flow has no solution, that of smaller loads is drawn out to these."""
        for share in SHARES:
            try:
                found = self._solve(share * load_kw, share * load_kvar, step)
            except NotConvergedError:
                continue
            return found if share == 1 else (found + 100) / share - 100
        return self._solve(0 * load_kw, 0 * load_kvar, step)

    def directions(self, load_kw: Floats, load_kvar: Floats, step: int, excess: Floats) -> Ints:
        """By limit: 1 where `slopes` holds as it is, and -1 where the flow runs the other way."""
        signs = np.where(self.excess(load_kw + PROBE_KW, load_kvar, step) < excess, -1, 1)
        signs[: 2 * self.homes] = 1
        return signs

    @cached_property
    def slopes(self) -> Floats:
        """By limit and home, for each kW: at equal loads that nearly reach the first limit."""
        case, idle = self._case, np.zeros(self.homes)
        step = case.evaluation_steps.start - 1  # so that no forecaster learns of later ones
        allowed = self.excess(idle, idle, step).clip(min=0)
        load_kw = idle + 4 * case.feeder.ratings_kva.sum() / self.homes
        for share in SHARES:
            if (self.excess(share * load_kw, idle, step) <= allowed).all():
                break
        time_s = self._step_s * (step % self._all_steps)
        lines = sensitivities(case.feeder, case.solver_class, share * load_kw, idle, time_s)
        loadings = np.zeros((*self._solver.phase_loadings().shape, self.homes))
        per_kw = lines.loading_percent_per_kw
        forward = np.where(per_kw.sum(axis=1, keepdims=True) < 0, -per_kw, per_kw)
        loadings[lines.elements, lines.phases] = forward
        voltages = PERCENT_PER_PU * np.vstack([-lines.low_pu_per_kw, lines.high_pu_per_kw])
        slopes = np.vstack([voltages, loadings.reshape(-1, self.homes)])
        return slopes * (abs(slopes) > NEGLIGIBLE * abs(slopes).max(axis=1, keepdims=True))

    def _solve(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        flow, band = self._solver.flow, self._case.feeder.grid.voltage_pu
        flow.load_kw[:], flow.load_kvar[:] = load_kw, load_kvar
        self._solver.solve(self._step_s * (step % self._all_steps))
        percent = self._solver.phase_loadings()
        percent[self._unrated] = 0
        low_pu, high_pu = flow.voltage_pu, np.fmax(flow.voltage_pu, flow.high_voltage_pu)
        parts = (band.min - low_pu) * PERCENT_PER_PU, (high_pu - band.max) * PERCENT_PER_PU
        return np.fmax(np.concatenate([*parts, percent.ravel() - 100]), -100)


class Supplies(Network):
    """A user's script cannot be tried out ahead of time, so only its transformers are kept."""

    notices = ("On a grid.script, the plan keeps to the transformers' ratings and no other limit.",)

    def __init__(self, case: "ChargingCase") -> None:
        feeder, self.homes = case.feeder, len(case.feeder.home_loads)
        rated = np.array([not transformer.assumed for transformer in feeder.transformers])
        fed = feeder.home_transformers == np.arange(len(rated))[:, None]
        percent_per_kw = 100 * rated / feeder.ratings_kva
        self._other_percent = feeder.other_load_kw * percent_per_kw
        self.slopes = np.vstack(
            [np.zeros((2 * self.homes, self.homes)), fed * percent_per_kw[:, None]]
        )

    def close(self) -> None:
        pass

    def _solve(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        percent = self.slopes @ (load_kw + 1j * load_kvar)
        percent[2 * self.homes :] += self._other_percent
        return abs(percent) * (1 + LOSSES) - 100


def open_network(case: "ChargingCase") -> Network:
    return Supplies(case) if case.scenario.grid.script else Network(case)


class Lines:
    """The limits that plans have broken so far, as `slopes @ load_kw <= room` in each block."""

    def __init__(self, network: Network, reserve_from: int | None) -> None:
        """From block `reserve_from` on, a plan leaves some room if it can."""
        self.network, self._reserve_from = network, reserve_from
        self.limits, self.signs = np.zeros((2, 0), np.int64)
        self.slopes = np.zeros((0, network.homes))
        self.room = self.excess = np.zeros((0, 0))  # by block, and by line or by limit
        self.allowed: Floats = np.zeros(
            (0, 0)
        )  # the excess, in blocks that had knowingly crossed a line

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
                slopes = sign * self.network.slopes[limit]
                if not slopes.any() or (chosen @ slopes > ALIKE * np.linalg.norm(slopes)).any():
                    continue
                chosen = np.vstack([chosen, slopes / np.linalg.norm(slopes)])
                if not ((self.limits == limit) & (self.signs == sign)).any():
                    self.limits, self.signs = (
                        np.append(self.limits, limit),
                        np.append(self.signs, sign),
                    )
                    self.slopes = np.vstack([self.slopes, slopes])
