import pickle
from copy import deepcopy

import numpy as np
import pytest
import supersuit
from gridsim_adapters.pettingzoo import DispatchEnv, ScalarReward
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec
from support import ROOT, basu10, model_of

import gridsim
from gridsim.errors import InputError

LIMITS = {"p_min_mw": 0, "a": 0, "c": 0, "alpha": 0, "gamma": 0}
RAMPS = {"ramp_up_mw": 20, "ramp_down_mw": 20}
TWO_UNITS = {
    "generators": [
        {"name": "big", "p_max_mw": 200, "b": 30, "beta": 1, **LIMITS, **dict.fromkeys(RAMPS, 200)},
        {"name": "small", "p_max_mw": 100, "b": 10, "beta": 4, **LIMITS, **RAMPS},
    ],
    "demand": [100, 120],
    "grid": {},
    "slack": "big",
}


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
@pytest.mark.parametrize("continuous", [False, True])
def test_pettingzoos_own_checks(continuous):
    def create():
        return DispatchEnv(basu10(), continuous=continuous, reward="difference")

    parallel_api_test(create())
    parallel_seed_test(create)
    api_test(parallel_to_aec(ScalarReward(create(), {"cost": 1})), num_cycles=30)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("local", [-600, -240, 0]),
        ("global", [-600 - 1800, -240 - 60, 0]),
        ("difference", [20 * (30 - 10), 20 * (1 - 4), 0]),  # 20 MW moved from big to small
    ],
)
def test_rewards_worked_out_on_paper(reward, expected):
    env = DispatchEnv(basu10(TWO_UNITS), reward=reward)
    observations, infos = env.reset()
    assert observations["small"].tolist() == [0, 100, 0, 0, 100, 0]
    assert infos["small"]["action_mask"].all()
    observations, _, terminated, _, infos = env.step({"small": 40})
    assert observations["small"].tolist() == [1, 120, 40, 20, 60, 60]
    assert np.flatnonzero(infos["small"]["action_mask"]).tolist() == list(range(20, 61))
    assert not terminated["small"]
    _, rewards, terminated, *_ = env.step({"small": 60})
    assert rewards["small"] == pytest.approx(expected)
    assert terminated["small"] and not env.agents


def test_a_broken_ramp_is_penalised_and_a_reset_forgets_it():
    env = DispatchEnv(basu10(TWO_UNITS), evaluation=True)
    env.reset()
    env.step({"small": 90})
    env.reset()
    env.step({"small": 10})
    assert env.step({"small": 35})[1]["small"][2] < -5e6
    assert env.measure()[0]["violation_mw"] == pytest.approx(5)


def test_playing_a_methods_schedule_gives_its_results():
    outcome = model_of(basu10()).evaluate()
    schedule = outcome.tables["agents"].pivot(index="step", columns="agent", values="power_mw")
    env = DispatchEnv(basu10(), evaluation=True, continuous=True)
    env.reset()
    paid = [env.step(dict(hour))[1]["G2"] for _, hour in schedule.iterrows()]
    expected = [outcome.metrics[name] for name in env.objectives]
    assert [env.measure()[0][name] for name in env.objectives] == expected
    assert -np.sum(paid, axis=0) == pytest.approx(expected, rel=1e-5)


def test_disturbances_come_at_their_episode():
    env = DispatchEnv(basu10(TWO_UNITS, disturbances=[{"episode": 1, "demand_scale": 1.5}]))
    second_hours_mw = []
    for seed in (0, None, None, 0):
        env.reset(seed)
        second_hours_mw.append(env.step({"small": 50})[0]["small"][1])
        env.step({"small": 50})
    assert second_hours_mw == [120, 180, 180, 120]


@pytest.mark.parametrize(
    ("action", "continuous"),
    [(-1, False), (101, False), (0.5, False), (np.nan, False), (np.nan, True), (1e200, True)],
)
def test_an_action_outside_its_space_is_refused(action, continuous):
    env = DispatchEnv(basu10(TWO_UNITS), continuous=continuous)
    env.reset()
    with pytest.raises(InputError, match="small's action"):
        env.step({"small": action})


def test_options_are_refused_and_not_ignored():
    env = DispatchEnv(basu10())
    env.reset(options={})
    with pytest.raises(InputError, match=r"takes no options, but got \{'demand'"):
        env.reset(options={"demand": [1]})


def test_observations_are_the_generators_properties():
    env = DispatchEnv(basu10())
    observations, _ = env.reset()
    while env.agents:
        for generator, row in zip(env._model.generators, observations.values(), strict=True):
            properties = [getattr(generator, name) or 0 for name in env.features]
            assert row.tolist() == np.float32(properties).tolist()
        observations, *_ = env.step(dict.fromkeys(env.agents, 60))


def test_unseen_days_come_in_turn_with_their_forecast_and_zones_are_masked(tmp_path):
    (path := tmp_path / "days.yaml").write_text("kind: dispatch")
    common = {"p_min_mw": 0, "p_max_mw": 100, "a": 0, "b": 1, "c": 0}
    units = [{"name": "S", **common}, {"name": "A", "prohibited_mw": "30-40", **common}]
    keys = {"generators": units, "demand": list(range(50, 98)), "training_demand": [99] * 24}
    env = DispatchEnv(gridsim.load(path, keys), evaluation=True)
    for first_mw in (50, 74):
        observations, infos = env.reset()
        seen = dict(zip(env.features, observations["A"], strict=True))
        assert (seen["demand_mw"], seen["forecast_mw"]) == (first_mw, first_mw + 1)
        assert np.flatnonzero(infos["A"]["action_mask"] == 0).tolist() == list(range(31, 40))
        while env.agents:
            env.step({"A": 35 if first_mw == 50 else 40})
    assert env.measure()[1]["days"].violation_mw.tolist() == [24 * 5, 0]


def play(env, hours, seed=0):
    """Random levels, over the ends of days. Returns all that the agents were given."""
    random, given = np.random.default_rng(seed), []
    for _ in range(hours):
        if not env.agents:
            given.append(env.reset())
        given.append(env.step({name: random.integers(101) for name in env.agents}))
    return given


@pytest.mark.parametrize("copy", [deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("evaluation", [False, True])
def test_a_copy_on_a_network_plays_on_alone_from_where_it_was_made(copy, evaluation):
    keys = {"grid.losses": "ac", "disturbances": [{"episode": 2, "demand_scale": 0.9}]}
    env = copy(DispatchEnv(gridsim.load(ROOT / "scenarios/pjm5.yaml", keys), evaluation=evaluation))
    play(env, 30)
    twin = copy(env)
    np.testing.assert_equal(play(twin, 42, seed=1), play(env, 42, seed=1))
    if evaluation:
        np.testing.assert_equal(twin.measure()[0], env.measure()[0])


@pytest.mark.parametrize("level", [0, 100])
def test_the_bounds_hold_the_most_extreme_actions_unclipped(level):
    env = DispatchEnv(basu10())
    env.reset()
    space = env.observation_space("G2")
    while env.agents:
        seen = env.step(dict.fromkeys(env.agents, level))[0]
        assert space.is_bounded() and env.state() in env.state_space
        assert space.low[-1] < seen["G2"][-1] < space.high[-1]  # the slack's output


@pytest.mark.parametrize("continuous", [False, True])
def test_supersuit_normalises_and_vectorises(continuous):
    env = DispatchEnv(ROOT / "scenarios/pjm5.yaml", continuous=continuous)
    env = supersuit.normalize_obs_v0(ScalarReward(env, {"cost": 1}))
    env = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.pad_action_space_v0(env))
    batch = supersuit.concat_vec_envs_v1(env, 2)
    batch.reset(seed=0)
    for hour in range(1, 31):
        actions = np.array([batch.action_space.sample() for _ in range(4)] * 2)
        seen, rewards, ended, *_ = batch.step(actions)
        assert seen.shape == (8, 6) and 0 <= seen.min() <= seen.max() <= 1
        assert (rewards[:4] == rewards[4:]).all() and ended.all() == (hour == 24)
