import numpy as np
import pandas as pd
import pytest
from gridsim_adapters.pettingzoo import ChargingEnv, ScalarReward
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec
from support import basu10, ev9, model_of

import gridsim
from gridsim.charging.features import Features
from gridsim.errors import InputError, RunError

BUILT_IN = [
    "uncontrolled",
    "timer",
    "probabilistic",
    "meter_rule",
    "dwl",
    "valley_filling",
    "optimum",
]
SPREAD = {"fleet.trip_kwh": {"mean": 10, "sd": 3}}


def play(env, policy, seed=0):
    """Each step's observations and rewards, as frames by agent."""
    observations, _ = env.reset(seed)
    steps = []
    while env.agents:
        seen = {a: dict(zip(env.features, row, strict=True)) for a, row in observations.items()}
        observations, rewards, _, truncated, _ = env.step({a: policy(seen[a]) for a in seen})
        steps.append((seen, rewards))
    assert all(truncated.values())
    return steps


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
def test_pettingzoos_own_checks():
    scenario = ev9(SPREAD, training_days=1)
    parallel_api_test(ChargingEnv(scenario), num_cycles=200)
    parallel_seed_test(lambda: ChargingEnv(scenario))
    api_test(parallel_to_aec(ScalarReward(ChargingEnv(scenario), {"user": 1})), num_cycles=100)


def test_always_charging_is_the_uncontrolled_method_in_the_same_run():
    scenario = ev9(SPREAD, methods={"uncontrolled": {"type": "uncontrolled"}})
    env = ChargingEnv(scenario, evaluation=True)
    pars = []
    for run in (0, 3):
        play(env, lambda seen: 1, seed=run)
        metrics, tables = env.measure()
        expected = model_of(scenario, run=run).evaluate()
        pd.testing.assert_frame_equal(tables["grid"], expected.tables["grid"], check_exact=True)
        pars.append(metrics["par"])
    assert pars[0] != pars[1]


def test_the_observation_is_enough_to_fill_the_valley():
    def fill(seen):
        load_kw = seen["base_load_kw"] + seen["queued_kw"] + seen["charger_kw"] / 2
        return load_kw <= seen["fill_level_kw"]

    scenario = ev9(methods={"valley": {"type": "valley_filling"}})
    env = ChargingEnv(scenario, evaluation=True)
    play(env, fill)
    metrics, _ = env.measure()
    assert metrics["unserved_kwh"] == 0
    assert metrics["par"] == pytest.approx(model_of(scenario).evaluate().metrics["par"], rel=0.05)


def test_an_arrival_is_observed_and_refusing_to_charge_is_paid_for():
    env = ChargingEnv(ev9(evaluation_days=1), evaluation=True, guard=False)
    steps = play(env, lambda seen: 0)
    (away, unpaid), (arrived, paid) = ([part["charger_4"] for part in steps[s]] for s in (23, 24))
    assert (away["wants_energy"], unpaid.tolist()) == (0, [0, 0, 0])
    expected = {"wants_energy": 1, "soc": 2 / 3, "need_kwh": 10, "hours_left": 14}
    expected |= {"spare_hours": 7, "hours_since_noon": 6, "rating_kva": 16, "queued_kw": 4 * 1.43}
    assert {name: arrived[name] for name in expected} == pytest.approx(expected)
    assert env.objectives == ("user", "transformer", "predicted_load")
    assert paid[0] == pytest.approx(-0.4)
    assert env.measure()[0]["unserved_kwh"] == pytest.approx(90)
    env.guard = True
    play(env, lambda seen: 0)
    assert env.measure()[0]["unserved_kwh"] == 0


def test_training_ends_where_evaluation_begins():
    scenario = ev9(training_days=2)
    training = play(ChargingEnv(scenario), lambda seen: 1)
    before = ev9(evaluation_days=4, training_days=0)
    evaluated = play(ChargingEnv(before, evaluation=True), lambda seen: 1)
    loads = [[seen["charger_0"]["base_load_kw"] for seen, _ in s] for s in (training, evaluated)]
    assert loads[0] == loads[1][: 2 * 96]


def test_the_scalar_reward_is_the_weighted_sum():
    scenario = ev9(training_days=1)
    vectors = play(ChargingEnv(scenario), lambda seen: 1)
    weights = {"predicted_load": 2, "transformer": 0.5}
    scalars = play(ScalarReward(ChargingEnv(scenario), weights), lambda seen: 1)
    expected = np.array([list(rewards.values()) for _, rewards in vectors]) @ [0, 0.5, 2]
    assert expected.any()
    np.testing.assert_allclose([list(rewards.values()) for _, rewards in scalars], expected)


def test_the_scalar_reward_keeps_what_a_subclass_adds():
    class Bonus(ChargingEnv):
        def step(self, actions):
            observations, rewards, *rest = super().step(actions)
            return observations, {agent: reward + 1 for agent, reward in rewards.items()}, *rest

    env = ScalarReward(Bonus(ev9(training_days=1)), {"user": 2, "transformer": 0.5})
    env.reset()
    assert env.step(dict.fromkeys(env.agents, 0))[1]["charger_0"] == 2.5  # no car is home at noon


def test_misuse_is_explained():
    with pytest.raises(InputError, match="needs a charging scenario"):
        ChargingEnv(basu10())
    with pytest.raises(InputError, match="Did you mean 'user'"):
        ChargingEnv(ev9(), objectives=["users"])
    env = ChargingEnv(ev9())
    with pytest.raises(InputError, match="Did you mean 'transformer'"):
        ScalarReward(env, {"transformers": 1})
    with pytest.raises(RunError, match="Call reset"):
        env.step({})
    env.reset()
    off = dict.fromkeys(env.agents, 0)
    with pytest.raises(InputError, match="'charger_0' has no action"):
        env.step({})
    for action in (0.5, 2, float("nan")):
        with pytest.raises(InputError, match=r"charger_3's action .* is not in Discrete\(2\)"):
            env.step(off | {"charger_3": action})
    with pytest.raises(RunError, match="finished episode"):
        env.measure()


def test_observations_are_the_chargers_properties():
    scenario = ev9(SPREAD, tariff=[{"start": "08:00", "price": 2}, {"start": "23:00", "price": 1}])
    env, rng = ChargingEnv(scenario, features=Features._fields), np.random.default_rng(0)
    observations, _ = env.reset()
    chargers = [gridsim.Charger.__new__(gridsim.Charger) for _ in observations]
    for index, charger in enumerate(chargers):  # an environment needs no Mesa agents of its own
        charger.index, charger.sight = index, env._model.sight
    for _ in range(100):
        for charger, row in zip(chargers, observations.values(), strict=True):
            assert row.tolist() == [np.float32(getattr(charger, name)) for name in env.features]
        observations, *_ = env.step({agent: rng.integers(2) for agent in env.agents})
    with pytest.raises(InputError, match="Did you mean 'soc'"):
        ChargingEnv(scenario, features=["socs"])


@pytest.mark.parametrize("keys", [{}, {"fleet.charger_kw": 11, "grid": {"rating_kva": 40}}])
def test_no_method_that_overloads_earns_more_than_one_that_does_not(keys):
    methods = {name: {"type": name} for name in BUILT_IN}
    methods["always_wait"] = {"type": "probabilistic", "probability": 0}
    scenario = ev9(keys, methods=methods, engine="compiled", evaluation_days=4)
    results, env = gridsim.run(scenario, jobs=1), ChargingEnv(scenario, evaluation=True)
    earned = {True: [], False: []}
    for run in results.runs.itertuples():
        on = iter(results.agents.power_kw[results.agents.method == run.method] > 0)
        steps = play(env, lambda seen, on=on: next(on))
        assert env.measure()[0]["par"] == pytest.approx(run.par)
        earned[run.overload_hours > 0].append(np.sum([[*paid.values()] for _, paid in steps]))
    assert max(earned[True]) < min(earned[False])


def test_leaving_cars_short_earns_less_than_anything_that_serves_them():
    env = ChargingEnv(ev9(grid={"rating_kva": 100}), evaluation=True, guard=False)
    never, always = (
        np.sum([[*paid.values()] for _, paid in play(env, lambda seen, on=on: on)]) for on in (0, 1)
    )
    assert never < always < 0


def test_an_evaluations_rewards_leave_out_its_warm_up():
    keys = {"fleet.arrive": "09:00", "fleet.depart": "17:00", "evaluation_days": 2}
    env = ChargingEnv(
        ev9(**keys, tariff=[{"start": "00:00", "price": 0.2}]), evaluation=True, objectives=["cost"]
    )
    env.reset(seed=0)
    paid = []
    while env.agents:
        paid.append(sum(env.step(dict.fromkeys(env.agents, 1))[1].values()))
    assert len(paid) == 3 * 96
    assert -np.sum(paid) == pytest.approx(env.measure()[0]["cost"], rel=1e-5)


def test_weights_given_as_objectives_are_refused():
    with pytest.raises(InputError, match="list of names"):
        ChargingEnv(ev9(), objectives={"user": 2})
