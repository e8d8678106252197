"""Moves units between valve points, or across a concave curve, which a descent cannot do.

One move takes two units and trades output between them in every hour at once, by dynamic
programming over a few candidate trades an hour. Noise on the candidates' values fades to nothing.
"""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch.constraints import (
    make_trade,
    ramp_excess_mw,
    violation_after_mw,
    zone_depth_mw,
)
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.physics import System, marginal_loss, offsetting_mw, weighted
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, layout
from gridsim.engine.random import Streams, choice, uniform

SLOP_MW = 1e-5  # the descent that follows removes it
MAX_ANCHORS = 48
# The noise runs between these multiples of the mean height of the humps.
FIRST_NOISE, LAST_NOISE = 1.0, 0.02

TRADE = layout(first_mw=float, second_mw=float, total=float, previous=int)


class _Search(NamedTuple):
    system: System
    cost_weight: float
    emission_weight: float
    low_mw: Floats
    high_mw: Floats
    anchors_mw: Floats  # by unit: its valve points, and one ramp from each; NaN pads a row
    power_mw: Floats
    best_mw: Floats
    excess_mw: Floats  # by hour and shared limit
    marginal: Floats  # scratch: marginal losses, by unit
    trades: Records  # by hour
    counts: Ints  # of trades, by hour
    streams: Streams


def anneal(problem: Problem, power_mw: Floats, moves: int, seed: int) -> Floats:
    """The best schedule met on the way from this feasible one."""
    units, hours = problem.units, len(power_mw)
    anchors_mw = np.full((len(units), MAX_ANCHORS), np.nan)
    for index, unit in enumerate(units):
        up, down = unit["ramp_up_mw"], unit["ramp_down_mw"]
        offsets = [0, *({up, -up, down, -down} if hours > 1 else ())]
        points = np.add.outer(offsets, problem.valve_points_mw(index)).ravel()
        points = points[(points >= unit["p_min_mw"]) & (points <= unit["p_max_mw"])][:MAX_ANCHORS]
        anchors_mw[index, : len(points)] = points
    search = _Search(
        problem.system,
        float(problem.cost_weight),
        float(problem.emission_weight),
        *problem.limits_mw,
        anchors_mw,
        power_mw.copy(),
        power_mw.copy(),
        problem.shared_excess_mw(power_mw) - SLOP_MW,
        np.zeros(len(units)),
        np.zeros((hours, 2 * MAX_ANCHORS + 16), TRADE),
        np.zeros(hours, np.int64),
        np.array([seed], np.uint64),
    )
    _anneal(search, problem.humps.mean() * np.geomspace(FIRST_NOISE, LAST_NOISE, moves))
    return search.best_mw


@kernel
def _value(search: _Search, index: int, power_mw: float) -> float:
    unit = search.system.units[index]
    return weighted(unit, power_mw, search.cost_weight, search.emission_weight)


@kernel
def _list_trades(search: _Search, hour: int, leader: int, follower: int, swapped: bool) -> None:
    """Add the trades in which the leader takes a promising output and the follower balances."""
    system, power_mw, unit = search.system, search.power_mw[hour], search.system.units[leader]
    anchors_mw, last = search.anchors_mw[leader], len(search.counts) - 1
    before_mw = search.power_mw[max(hour - 1, 0), leader]
    after_mw = search.power_mw[min(hour + 1, last), leader]
    others_mw = (
        before_mw + unit.ramp_up_mw,
        before_mw - unit.ramp_down_mw,
        after_mw - unit.ramp_up_mw,
        after_mw + unit.ramp_down_mw,
        unit.p_min_mw + uniform(search.streams, 0) * (unit.p_max_mw - unit.p_min_mw),
    )
    count = search.counts[hour]
    for place in range(-len(others_mw), MAX_ANCHORS):
        lead_mw = others_mw[-1 - place] if place < 0 else anchors_mw[place]
        if np.isnan(lead_mw):
            break
        change_mw = lead_mw - power_mw[leader]
        offset_mw, unmet_mw = offsetting_mw(
            system, search.marginal, leader, change_mw, follower, 0.0
        )
        follow_mw = power_mw[follower] + offset_mw
        # With no branch, since which trades fit cannot be foreseen.
        fits = (abs(change_mw) > SLOP_MW) & (unmet_mw == 0)
        fits &= _may_give(search, hour, leader, lead_mw) & _may_give(
            search, hour, follower, follow_mw
        )
        trade, made = search.trades[hour, count], (leader, lead_mw, follower, follow_mw)
        trade.first_mw, trade.second_mw = (follow_mw, lead_mw) if swapped else (lead_mw, follow_mw)
        count += fits and not violation_after_mw(
            system.limits, system.units, hour, power_mw, made, search.excess_mw[hour]
        )
    search.counts[hour] = count


@kernel
def _may_give(search: _Search, hour: int, index: int, power_mw: float) -> bool:
    within = (search.low_mw[hour, index] <= power_mw) & (power_mw <= search.high_mw[hour, index])
    return within & (zone_depth_mw(search.system.units[index], power_mw) <= SLOP_MW)


@kernel
def _can_follow(units: Records, first: int, second: int, earlier: Record, trade: Record) -> bool:
    first_mw = ramp_excess_mw(units[first], trade.first_mw - earlier.first_mw)
    second_mw = ramp_excess_mw(units[second], trade.second_mw - earlier.second_mw)
    return max(first_mw, second_mw) <= SLOP_MW


@kernel
def _move(search: _Search, first: int, second: int, noise: float) -> float:
    """Make the best run of trades between two units, and return the objective's change."""
    units, power_mw, best = search.system.units, search.power_mw, 0
    for hour, trades in enumerate(search.trades):
        trades[0].first_mw, trades[0].second_mw = power_mw[hour, first], power_mw[hour, second]
        search.counts[hour] = 1
        for index in (first, second):
            search.marginal[index] = marginal_loss(search.system, power_mw[hour], index, True)
        _list_trades(search, hour, first, second, False)
        _list_trades(search, hour, second, first, True)
        earlier, listed = search.trades[max(hour - 1, 0)], trades[: search.counts[hour]]
        for trade in listed:
            total, previous = (earlier[best].total if hour else 0.0), best
            if hour and not _can_follow(units, first, second, earlier[best], trade):
                total = np.inf
                for place in range(search.counts[hour - 1]):
                    reachable = _can_follow(units, first, second, earlier[place], trade)
                    if reachable & (earlier[place].total < total):
                        total, previous = earlier[place].total, place
            trade.total, trade.previous = total, previous
        best, least = 0, np.inf
        for place, trade in enumerate(listed):
            if trade.total < np.inf:
                trade.total += _value(search, first, trade.first_mw)
                trade.total += _value(search, second, trade.second_mw)
                trade.total += noise * np.log(uniform(search.streams, 0) + 1e-300)
            if trade.total < least:
                best, least = place, trade.total
    place, change = best, 0.0
    for hour in range(len(power_mw) - 1, -1, -1):
        trade = search.trades[hour, place]
        if place:
            for index, mw in ((first, trade.first_mw), (second, trade.second_mw)):
                change += _value(search, index, mw) - _value(search, index, power_mw[hour, index])
            made = first, trade.first_mw, second, trade.second_mw
            excess_mw = search.excess_mw[hour]
            make_trade(search.system.limits, units, hour, power_mw[hour], made, excess_mw)
        place = trade.previous
    return change


@kernel
def _anneal(search: _Search, noises: Floats) -> None:
    hours, units = search.power_mw.shape
    value, best = 0.0, np.inf
    for move, noise in enumerate(noises):
        first = move % units
        second = (first + 1 + choice(search.streams, 0, units - 1)) % units
        value += _move(search, first, second, noise)
        if value < best:
            best = value
            for hour in range(hours):
                for index in range(units):
                    search.best_mw[hour, index] = search.power_mw[hour, index]
