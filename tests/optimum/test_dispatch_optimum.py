"""The dispatch optimum against published optima, exhaustive search and values on paper."""

import numpy as np
import pytest
from pytest import approx
from support import basu10

from gridsim.dispatch.inputs.data import read_demand_mw, read_system
from gridsim.dispatch.optimum import UnattainableError, find_unmet_hour, optimise, pareto_front
from gridsim.dispatch.optimum.descent import descend
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.physics import UNIT, System

BASU10 = read_system(basu10())[1], read_demand_mw(basu10()).to_numpy()


def system_of(b_matrix=None, b0=None, b00=0.0, **columns):
    count = len(columns["p_max_mw"])
    units = np.zeros(count, UNIT)
    units["ramp_up_mw"], units["ramp_down_mw"], units["initial_mw"] = np.inf, np.inf, np.nan
    for name, values in columns.items():
        units[name] = values
    b_matrix = np.zeros((count, count)) if b_matrix is None else b_matrix
    return System(units, 0, b_matrix, np.zeros(count) if b0 is None else b0, b00)


def cost_of(units, p):
    u = units.view(np.recarray)
    return (u.a + u.b * p + u.c * p**2 + abs(u.d * np.sin(u.e * (u.p_min_mw - p)))).sum(axis=-1)


def assert_feasible(system, demand_mw, p):
    u = system.units.view(np.recarray)
    loss_mw = np.einsum("hi,ij,hj->h", p, system.b_matrix, p) + p @ system.b0 + system.b00
    assert p.sum(axis=1) == approx(demand_mw + loss_mw, abs=1e-6)
    assert ((u.p_min_mw <= p) & (p <= u.p_max_mw)).all()
    rise_mw = np.nan_to_num(np.diff(p, axis=0, prepend=[u.initial_mw]))
    assert ((rise_mw <= u.ramp_up_mw + 1e-6) & (-rise_mw <= u.ramp_down_mw + 1e-6)).all()


def test_equal_marginal_costs():
    system = system_of(p_max_mw=[100, 100], b=[2, 3], c=[0.01, 0.02])
    best = optimise(system, np.array([110.0]), 1, 0)
    assert best.power_mw[0] == approx([90, 20], abs=0.01)
    assert (best.cost, best.bound) == approx((329, 329), abs=1e-3)


def test_the_three_unit_valve_point_system_of_walters_and_sheble():
    system = system_of(
        p_min_mw=[100, 100, 50],
        p_max_mw=[600, 400, 200],
        a=[561, 310, 78],
        b=[7.92, 7.85, 7.97],
        c=[0.001562, 0.00194, 0.00482],
        d=[300, 200, 150],
        e=[0.0315, 0.042, 0.063],
    )
    best = optimise(system, np.array([850.0]), 1, 0)
    assert best.cost == approx(8234.07, abs=0.01)
    assert best.gap_percent < 0.01


def test_concave_curves_are_searched_beyond_the_nearest_optimum():
    """The second unit runs flat out. The third gives the other 20 MW, and then 50."""
    system = system_of(p_max_mw=[100] * 3, b=[5, 5.2, 4.6], c=[-0.01, -0.02, -0.005])
    assert optimise(system, np.array([120.0, 150]), 1, 0).cost == approx(2 * 320 + 90 + 217.5)


def test_no_demand_leaves_no_gap():
    assert optimise(system_of(p_max_mw=[100, 70], b=[1, 2]), np.zeros(2), 1, 0).gap_percent == 0


def thirteen_units(copies=1, scatter=0.0):
    """The valve-point system of Sinha, Chakrabarti and Chattopadhyay (2003)."""
    rows = [
        (0, 680, 550, 8.1, 0.00028, 300, 0.035),
        (0, 360, 309, 8.1, 0.00056, 200, 0.042),
        (0, 360, 307, 8.1, 0.00056, 200, 0.042),
        *[(60, 180, 240, 7.74, 0.00324, 150, 0.063)] * 6,
        *[(low_mw, 120, 126, 8.6, 0.00284, 100, 0.084) for low_mw in (40, 40, 55, 55)],
    ] * copies
    columns = np.transpose(rows) * np.random.default_rng(0).normal(1, scatter, (7, len(rows)))
    return system_of(**dict(zip(["p_min_mw", "p_max_mw", *"abcde"], columns, strict=True)))


@pytest.mark.parametrize(("demand_mw", "published"), [(1800.0, 17_963.83), (2520.0, 24_169.92)])
def test_the_thirteen_unit_valve_point_system(demand_mw, published):
    best = optimise(thirteen_units(), np.array([demand_mw]), 1, 0)
    assert best.cost == approx(published, abs=0.01)
    assert 0 < best.gap_percent < 0.01


def test_many_units_that_are_nearly_alike_get_a_tight_bound():
    system, demand_mw = thirteen_units(3, 0.002), np.array([5400.0])
    best = optimise(system, demand_mw, 1, 0)
    assert_feasible(system, demand_mw, best.power_mw)
    assert 0 < best.gap_percent < 0.01


def test_a_descent_from_just_beside_a_valve_point_stays_there():
    system = system_of(p_max_mw=[200, 200], b=[1, 2], d=[200, 0], e=np.pi / 80)
    start_mw = np.array([[80 - 5e-4, 50 + 5e-4]])
    power_mw, _ = descend(Problem(system, np.array([130.0]), 1, 0), start_mw)
    assert power_mw[0] == approx([80, 50], abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_no_schedule_on_a_fine_grid_does_better(seed):
    """Two free units and a fixed one over three hours, with ramps, initial outputs and losses."""
    rng = np.random.default_rng(seed)
    b_matrix = rng.uniform(-1, 2, (3, 3)) * 1e-4 * (seed % 2)  # not always positive definite
    system = system_of(
        b_matrix + b_matrix.T,
        rng.uniform(-0.01, 0.01, 3),
        0.5,
        p_min_mw=[20, 10, 30],
        p_max_mw=[200, 150, 30],
        ramp_up_mw=[50, 30, 0],
        ramp_down_mw=[40, 35, 0],
        initial_mw=[100, 70, 30],
        b=rng.uniform(2, 4, 3),
        c=rng.uniform(0, 0.01, 3),
        d=rng.uniform(0, 200, 3),
        e=rng.uniform(0.03, 0.1, 3),
    )
    demand_mw = 200 + rng.uniform(-40, 40, 3).cumsum()
    before, totals = np.array([[100.0, 70, 30]]), np.zeros(1)
    for hour_mw in demand_mw:
        p = np.column_stack([np.zeros(561), np.linspace(10, 150, 561), np.full(561, 30)])
        for _ in range(20):
            loss_mw = np.einsum("ki,ij,kj->k", p, system.b_matrix, p) + p @ system.b0 + 0.5
            p[:, 0] = hour_mw + loss_mw - p[:, 1:].sum(axis=1)
        p = p[(p[:, 0] >= 20) & (p[:, 0] <= 200)]
        rise_mw = p[:, None] - before
        allowed = ((rise_mw <= [50, 30, 0]) & (-rise_mw <= [40, 35, 0])).all(axis=2)
        totals = np.where(allowed, totals, np.inf).min(axis=1) + cost_of(system.units, p)
        before = p

    best = optimise(system, demand_mw, 1, 0)
    assert_feasible(system, demand_mw, best.power_mw)
    assert best.cost == approx(cost_of(system.units, best.power_mw).sum())
    assert best.bound < best.cost + 1e-9 < totals.min() * 1.0001


def test_basu10_reaches_the_reference_figures():
    cheapest, cleanest = optimise(*BASU10, 1, 0), optimise(*BASU10, 0, 1)
    assert 2_429_116 < cheapest.bound < cheapest.cost <= 2_463_500
    assert 291_810 < cleanest.bound <= cleanest.emissions <= 291_817
    for best in (cheapest, cleanest):
        assert_feasible(*BASU10, best.power_mw)


def test_an_emission_cap_binds_or_is_refused():
    capped = optimise(*BASU10, 1, 0, 300_000)
    assert 299_900 < capped.emissions <= 300_000
    assert capped.gap_percent < 0.5
    with pytest.raises(UnattainableError, match="291,816"):
        optimise(*BASU10, 1, 0, 290_000)


def test_the_front_beats_the_published_points():
    front = pareto_front(*BASU10, 9)
    assert (np.diff(front.cost) > 0).all() and (np.diff(front.emissions) < 0).all()
    assert ((front.cost < 2_522_600) & (front.emissions < 309_940)).any()
    assert 0 < front.best_compromise < len(front.cost) - 1
    for power_mw in front.power_mw:
        assert_feasible(*BASU10, power_mw)


@pytest.mark.parametrize(
    ("demand_mw", "hour", "reason"),
    [([50, 60, 201], 3, "at most 200"), ([19], 1, "at least 20"), ([50, 80, 111, 300], 3, "ramp")],
)
def test_unmeetable_demand_is_found(demand_mw, hour, reason):
    system = system_of(p_min_mw=[10, 10], p_max_mw=[100, 100], ramp_up_mw=[10, 20])
    assert find_unmet_hour(system, np.array([50.0, 80, 110])) is None
    found = find_unmet_hour(system, np.array(demand_mw, float))
    assert found[0] == hour and reason in found[1]


@pytest.mark.parametrize(("peak_mw", "hour"), [(179.0, None), (181.0, 161)])
def test_a_peak_that_takes_days_to_prepare_for(peak_mw, hour):
    """The slow unit cannot exceed the flat 79.5 MW, so the two can reach 180 MW and no more."""
    system = system_of(p_max_mw=[100, 100], ramp_up_mw=[0.5, 100], initial_mw=[0, 79.5])
    demand_mw = np.array([79.5] * 160 + [peak_mw] + [79.5] * 30)
    found = find_unmet_hour(system, demand_mw)
    assert (found and found[0]) == hour
