"""Training on some days and being judged on others; the actor, and the shared layer."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, assert_same_results, basu10, model_of

import gridsim

UNSEEN_MW = pd.read_csv(ROOT / "data/basu10/unseen_days.csv").demand_mw[:48].tolist()


def unseen(methods, **keys):
    keys = {"demand": UNSEEN_MW, "methods": methods} | keys
    return gridsim.load(ROOT / "scenarios/basu10_unseen.yaml", keys)


def test_each_day_is_judged_against_its_own_optimum():
    methods = {"a": {"type": "actor", "episodes": 8000}, "c": {"type": "counterfactual"}}
    results = gridsim.run(scenario := unseen(methods))
    days = results.tables["days"]
    assert list(days)[2:] == ["day", "cost", "emissions", "violation_mw", "feasible", "gap_percent"]
    assert days.feasible.all() and (days.gap_percent < [1, 1, 0.2, 0.2]).all()
    assert results.runs.cost.tolist() == approx(days.cost.to_numpy().reshape(2, 2).sum(axis=1))
    assert results.grid.demand_mw.tolist() == 2 * UNSEEN_MW
    alone = gridsim.run(basu10(demand=UNSEEN_MW[24:], methods={"o": {"type": "optimum"}}))
    assert days.gap_percent[1] == approx(100 * (days.cost[1] / alone.runs.cost[0] - 1), abs=1e-5)
    units, power_mw = model_of(scenario).case.system.units, results.agents.power_mw.to_numpy()
    assert (abs(np.diff(power_mw.reshape(4, 24, 10), axis=1)) <= units["ramp_up_mw"] + 1e-6).all()


def test_training_owes_nothing_to_the_evaluated_days():
    methods, policies = {"a": {"type": "actor", "episodes": 200}}, []
    for demand_mw in (UNSEEN_MW, [1500] * 48):
        model = model_of(unseen(methods, demand=demand_mw, forecast_error=0.01))
        model.train()
        policies.append(model.controller.policy)
    assert np.array_equal(*policies) and model.learning_curve().cost.nunique() == 200


def test_both_engines_play_the_same_days():
    methods = {"a": {"type": "actor", "episodes": 20}}
    keys = {"forecast_error": 0.01, "gap": False}
    runs = (gridsim.run(unseen(methods, engine=e, **keys)) for e in ("mesa", "compiled"))
    assert_same_results(*runs)


def test_a_plan_on_a_wrong_forecast_is_kept_feasible():
    methods = {"c": {"type": "counterfactual", "episodes": 200}}
    exact, wrong = (
        gridsim.run(unseen(methods, forecast_error=error, gap=False)).runs for error in (0, 0.01)
    )
    assert wrong.feasible[0] and exact.cost[0] < wrong.cost[0] < 1.02 * exact.cost[0]


@pytest.mark.parametrize("weights", [{"cost": 1}, {"cost": 0, "emissions": 1}, "balanced"])
def test_q_learning_ends_feasible_at_any_weights(weights):
    methods = {"q": {"type": "q_learning", "weights": weights}}
    runs = gridsim.run(basu10(methods=methods, runs=2, gap=False)).runs
    assert runs.feasible.all()


def test_the_layer_readies_the_ramps_for_a_rise(scenario_of):
    """The cheap unit would sit at 100 MW, where the pair could add only 20 of the coming 40."""
    common = {"p_min_mw": 0, "p_max_mw": 100, "a": 0, "c": 0, "ramp_down_mw": 99}
    units = [
        {"name": "S", "b": 50, "ramp_up_mw": 20, **common},
        {"name": "A", "b": 1, "ramp_up_mw": 30, **common},
    ]
    for shared_layer, first_mw in ((True, 80), (False, 100)):
        methods = {"q": {"type": "q_learning", "shared_layer": shared_layer}}
        model = model_of(
            scenario_of(generators=units, demand=[110, 150], methods=methods, gap=False)
        )
        model.generators[0].decide = lambda own=model.generators[0]: own.most_mw
        assert model.evaluate().metrics["feasible"] == shared_layer
        assert model.environment.power_mw[0, 1] == approx(first_mw, abs=0.5)


def test_the_layer_takes_units_across_their_zones(scenario_of):
    """Only A above its zone and B below its own give 100 MW, and the agents ask for the reverse."""
    common = {"p_min_mw": 0, "a": 0, "b": 1, "c": 0}
    units = [
        {"name": "S", "p_max_mw": 5, "prohibited_mw": "", **common},
        {"name": "A", "p_max_mw": 100, "prohibited_mw": "5-90", **common},
        {"name": "B", "p_max_mw": 60, "prohibited_mw": "5-50", **common},
    ]
    methods = {"a": {"type": "actor", "shared_layer": True}}
    model = model_of(scenario_of(generators=units, demand=[100], methods=methods, gap=False))
    for generator, power_mw in zip(model.generators, (0, 55), strict=True):
        generator.decide = lambda mw=power_mw: mw
    assert model.evaluate().metrics["feasible"]
    assert model.environment.power_mw[0, 1:] == approx([90, 5], abs=0.5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"demand": UNSEEN_MW[:30]}, "demand: has 30 hours"),
        ({"demand": [*UNSEEN_MW[:30], 9000, *UNSEEN_MW[31:]]}, "hour 7 of day 2 cannot be met"),
        ({"training_demand": None, "forecast_error": 0.1}, "Add training_demand"),
        ({"methods.o.front": True}, "is for one schedule"),
        ({"disturbances": [{"episode": 1, "demand": UNSEEN_MW}]}, "Use demand_scale"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(gridsim.InputError, match=message):
        model_of(unseen({"o": {"type": "optimum"}}, **keys))


def test_actors_that_are_not_replayed_are_paid_the_same(scenario_of):
    """With straight costs and a slack that takes up everything, each MW saves the slack's 30."""
    units = [
        {"name": f"G{b}", "p_min_mw": 0, "p_max_mw": 50, "a": 0, "b": b, "c": 0} for b in range(25)
    ]
    units[0] |= {"p_max_mw": 2000, "b": 30}
    methods = {"a": {"type": "actor", "episodes": 3}}
    model = model_of(scenario_of(generators=units, demand=[1600], methods=methods, gap=False))
    model.train()
    agents = model.controller.agents[1:]
    tried_mw = model.environment.power_mw[0, 1:] - agents["greedy_mw"]
    assert tried_mw.all() and agents["reward"] == approx((30 - np.arange(1, 25)) * tried_mw)
