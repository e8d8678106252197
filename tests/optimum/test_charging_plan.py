"""The charging optimum against exhaustive search."""

from itertools import combinations, product

import numpy as np
import pytest
from pytest import approx

from gridsim.charging.optimum.on_off.planning import plan_charging
from gridsim.charging.optimum.on_off.sessions import SESSION
from gridsim.charging.optimum.program import Budget


def drawn_kw(session, steps_on, steps):
    """What a charger draws when switched on at these one-hour steps."""
    power_kw, left_kwh = np.zeros(steps), session["grid_kwh"]
    for step in steps_on:
        share = min(session["depart"], step + 1) - max(session["arrive"], step)
        power_kw[step] = min(share * session["charger_kw"], left_kwh)
        left_kwh -= power_kw[step]
    return power_kw


def every_way(session, steps):
    window = range(int(session["arrive"]), int(np.ceil(session["depart"])))
    choices = (on for count in range(len(window) + 1) for on in combinations(window, count))
    ways = np.unique([drawn_kw(session, steps_on, steps) for steps_on in choices], axis=0)
    return ways[ways.sum(axis=1) > ways.sum(axis=1).max() - 1e-9]


@pytest.mark.parametrize(
    ("whole_steps", "like_cars"), [(True, 1), (True, 2), (True, 3), (False, 1)]
)
@pytest.mark.parametrize("days", [1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_the_plan_is_the_best_and_the_bound_holds(seed, days, whole_steps, like_cars):
    rng, steps = np.random.default_rng(seed), 8
    base_kw, sessions = rng.uniform(-1, 5, steps), np.zeros(3, SESSION)
    sessions["car"], sessions["charger_kw"] = range(3), rng.choice([1.5, 3.7], 3)
    sessions["arrive"], sessions["depart"] = rng.integers(0, 4, 3), rng.integers(5, 9, 3)
    sessions["grid_kwh"] = rng.uniform(0, 8, 3)
    sessions["depart"] -= rng.random(3)
    if not whole_steps:
        sessions["arrive"] += rng.random(3)
    sessions[:like_cars] = sessions[0]
    sessions["car"] = range(3)
    ways = [every_way(session, steps) for session in sessions]
    loads_kw = np.array([base_kw + sum(choice) for choice in product(*ways)])
    peaks_kw = loads_kw.reshape(len(loads_kw), days, -1).max(axis=2)

    plan = plan_charging(base_kw[:, None], sessions, 1.0, steps // days, Budget())
    for session, own_kw, allowed in zip(sessions, plan.power_kw, ways, strict=True):
        assert own_kw == approx(drawn_kw(session, np.flatnonzero(own_kw), steps))
        assert any(np.allclose(own_kw, way) for way in allowed)
    planned_kw = (base_kw + plan.power_kw.sum(axis=0)).reshape(days, -1).max(axis=1)
    assert planned_kw.mean() <= peaks_kw.mean(axis=1).min() * 1.0051 or not whole_steps
    assert (plan.bound_kw <= peaks_kw.min(axis=0) + 1e-6).all()
    for linked, total_kw in plan.proofs:
        assert total_kw <= peaks_kw[:, linked].sum(axis=1).min() + 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_a_hidden_level_packing_of_too_many_cars_for_highs_is_nearly_found(seed):
    rng, steps, sessions = np.random.default_rng(seed), 48, np.zeros(20, SESSION)
    sessions["car"], sessions["depart"] = range(20), steps
    sessions["charger_kw"] = rng.choice([2.3, 3.7, 7.4], 20)
    sessions["grid_kwh"] = sessions["charger_kw"] * (busy := rng.integers(2, 12, 20))
    base_kw = 50 - sessions["charger_kw"] @ rng.permuted(np.arange(steps) < busy[:, None], axis=1)
    plan = plan_charging(base_kw[:, None], sessions, 1.0, steps, Budget())
    assert np.count_nonzero(plan.power_kw, axis=1).tolist() == busy.tolist()
    assert plan.bound_kw[0] == approx(50) and (base_kw + plan.power_kw.sum(axis=0)).max() < 51


def test_the_rest_of_the_day_is_flat():
    sessions = np.array([(car, 0, 1, 5, 1.0, 2.0) for car in range(3)], SESSION)
    plan = plan_charging(np.array([[9.0, 2, 0, 1, 3]]).T, sessions, 1.0, 5, Budget())
    assert plan.power_kw.sum(axis=0).tolist() == [0, 1, 3, 2, 0]


def test_no_transformer_takes_a_higher_peak_to_flatten_the_sum():
    sessions = np.array([(0, 0, 0, 2, 1.0, 1.0)], SESSION)
    plan = plan_charging(np.array([[3.0, 0], [1, 9]]), sessions, 1.0, 2, Budget())
    assert plan.power_kw.tolist() == [[0, 1]]
    assert plan.bound_kw.tolist() == [10]


def test_one_of_many_transformers_is_pressed_only_above_its_safe_load():
    rng, sessions = np.random.default_rng(0), np.zeros(32, SESSION)
    sessions["car"], sessions["transformer"], sessions["depart"] = range(32), np.arange(32) % 4, 12
    sessions["charger_kw"], sessions["grid_kwh"] = (
        rng.choice([2.3, 7.4], 32),
        rng.uniform(5, 20, 32),
    )
    base_kw, fed, peaks_kw = rng.uniform(0, 8, (12, 4)), np.eye(4)[sessions["transformer"]], []
    for safe_kw in (-np.inf, np.array([0, 99, 99, 99])):
        plan = plan_charging(base_kw, sessions, 1.0, 12, Budget(0), safe_kw)
        assert plan.power_kw.sum(axis=1) == approx(sessions["grid_kwh"])
        peaks_kw.append((base_kw + plan.power_kw.T @ fed).max(axis=0))
    assert peaks_kw[1][0] <= peaks_kw[0][0] + 1e-6 and peaks_kw[1].sum() > peaks_kw[0].sum()
