"""The vector environment against the single one, and both under the usual tools."""

import copy
import pickle
import time

import gymnasium
import numpy as np
import pandapower as pp
import pytest
import supersuit
from gridsim_adapters.pettingzoo import ChargingEnv, ScalarReward
from gridsim_adapters.vector import ChargingVectorEnv
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test
from support import ev9, model_of

import gridsim
from gridsim.charging.controllers.objectives import reward_of
from gridsim.charging.controllers.team import built_in_policies, policy_class
from gridsim.charging.rewards import OVERLOAD_COST, Rewards
from gridsim.grid.networks.generated import generate_network

HOMES = {
    "fleet": {"count": 3, "min_kw": 1, "discharge_kw": 3, "trip_kwh": {"mean": 8, "sd": 2}},
    "pv": {"count": 2},
    "batteries": {"count": 1},
    "heat_pumps": {"count": 1},
    "tariff": [{"start": "00:00", "price": 0.1}, {"start": "06:00", "price": 0.3}],
}
IRREGULAR = {  # each run has its own number of visits, and loses its own readings
    "fleet": {"count": 9, "plug_in_share": 0.6, "arrive": {"mean": "18:00", "sd_minutes": 200}},
    "communication": {"loss": 0.4},
}


def street(**keys):
    return ev9({"step_minutes": 60, "training_days": 2} | keys)


@pytest.mark.parametrize(
    ("keys", "continuous", "threads"),
    [({}, False, 1), (HOMES, False, 2), (HOMES, True, 1), (IRREGULAR, False, 1)],
)
def test_each_street_of_a_batch_equals_the_single_environment(keys, continuous, threads):
    scenario = street(**keys)
    batch = ChargingVectorEnv(scenario, 8, rewards="vector", continuous=continuous, threads=threads)
    single = ChargingEnv(scenario, continuous=continuous)
    batch.action_space.seed(0)
    seen = batch.reset(seed=4)[0]
    for run in (6, 14):
        assert np.array_equal(seen[2], list(single.reset(seed=run)[0].values()))
        while single.agents:
            actions = batch.action_space.sample()
            seen, rewards, _, truncated, _ = batch.step(actions)
            own = single.step(dict(zip(batch.agents, actions[2], strict=True)))
            assert (
                np.array_equal(seen[2], list(own[0].values())) and seen in batch.observation_space
            )
            assert np.array_equal(rewards[2], list(own[1].values()))
            assert truncated[2] == all(own[3].values())
        seen, rewards, _, truncated, _ = batch.step(actions)
        assert not (rewards.any() or truncated.any())
    batch.close()


@pytest.mark.parametrize(
    "grid",
    [{}, {"network": "1-LV-rural1--2-sw"}, {"network": "kerber_landnetz_freileitung_1"}],
)
def test_power_flows_that_are_solved_four_at_once_are_those_solved_alone(grid):
    """The streets' loads differ widely, so that their flows settle after different passes."""
    scenario = street(grid=grid, homes=13, fleet={"count": 9, "charger_kw": 7})
    batch, alone = (ChargingVectorEnv(scenario, n, guard=False) for n in (4, 1))
    actions = np.random.default_rng(0).random((24, 4, 9)) < np.array([[0], [0.1], [0.5], [1]])

    def flows(env, seed, actions):
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
            yield [np.concatenate(e.linked.environment.flow) for e in env._episodes]

    together = np.array(list(flows(batch, 0, actions)))
    assert len(batch._kernels[0].state.abreast.inputs) and batch._kernels[0].state.abreast.step[0]
    for number in range(4):
        own = np.array(list(flows(alone, number, actions[:, number, None])))
        np.testing.assert_array_equal(together[:, number], own[:, 0])


@pytest.mark.parametrize("threads", [2, 3, 11])
def test_threads_give_the_steps_of_one_whether_they_watch_or_sleep(threads):
    """With more threads than cores, the leader also gives up watching."""
    one, many = (ChargingVectorEnv(street(), 11, threads=count) for count in (1, threads))
    actions = np.random.default_rng(0).integers(2, size=(120, 11, 9))

    def play(env):
        yield env.reset()[0]
        for step, action in enumerate(actions):
            time.sleep(0.005 * (step % 20 == 0))
            yield from (result.copy() for result in env.step(action)[:4])
        env.close()

    for alone, shared in zip(list(play(one)), list(play(many)), strict=True):
        np.testing.assert_array_equal(alone, shared)


def test_the_cost_rewards_add_up_to_what_the_cars_paid():
    scenario = street(tariff=HOMES["tariff"])
    env = ChargingVectorEnv(scenario, 1, evaluation=True, weights={"cost": 2})
    env.reset()
    total = sum(env.step(np.ones((1, 9), int))[1][0] for _ in range(48))
    assert total == pytest.approx(-2 * env.measure()[0]["cost"], rel=1e-5)


def test_without_the_power_flow_only_the_voltage_differs():
    with_flow, without = (ChargingVectorEnv(street(), 2, flow) for flow in (True, False))
    with_flow.reset(), without.reset()
    for _ in range(12):
        seen, lossless = (env.step(np.ones((2, 9)))[0] for env in (with_flow, without))
    voltage = np.array(without.features) == "voltage_pu"
    assert np.array_equal(seen[..., ~voltage], lossless[..., ~voltage])
    assert (lossless[..., voltage] == 1).all() and (seen[..., voltage] < 1).all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_the_same_moment(duplicate):
    batch, single = ChargingVectorEnv(street(**HOMES), 2), ChargingEnv(street(**HOMES))
    for env, actions in ((batch, np.ones((2, 7))), (single, dict.fromkeys(batch.agents, 1))):
        env.reset(seed=1)
        for _ in range(9):
            env.step(actions)
        twin = duplicate(env)
        theirs = [twin.step(actions)[:2] for _ in range(20)]
        np.testing.assert_equal([env.step(actions)[:2] for _ in range(20)], theirs)


class OneStreet(gymnasium.Env):
    """Gymnasium's checker takes no vector environment."""

    def __init__(self, batch):
        self.batch = batch
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.batch.reset(seed=seed)[0][0], {}

    def step(self, action):
        seen, reward, ended, truncated, info = self.batch.step(action[None])
        return seen[0], float(reward[0]), bool(ended[0]), bool(truncated[0]), info


def test_the_usual_checks_and_wrappers_pass():
    check_env(OneStreet(ChargingVectorEnv(street(**HOMES), 1)), skip_render_check=True)
    parallel_api_test(ChargingEnv(street(**HOMES), continuous=True), 60)
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(ChargingVectorEnv(street(), 2))
    env = gymnasium.wrappers.vector.NormalizeObservation(env)
    env.reset(seed=0)
    infos = [env.step(env.action_space.sample())[4] for _ in range(48)]
    assert infos[-1]["episode"]["l"].tolist() == [48, 48]
    env = supersuit.normalize_obs_v0(ScalarReward(ChargingEnv(street()), {"user": 1}))
    env = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2)
    env.reset(seed=0)
    seen = [env.step(np.ones(18, int))[0] for _ in range(60)]
    assert np.min(seen) >= 0 and np.max(seen) <= 1


def policy(observations):
    return (1000 * observations.sum(axis=-1) % 4).astype(int)


@gridsim.register("trained_elsewhere")
class TrainedElsewhere(gridsim.Controller):
    actions = "discrete"

    def act(self, observations):
        return policy(observations)


def test_a_controller_sees_and_does_what_it_did_in_the_environment():
    scenario = street(**HOMES, methods={"m": {"type": "trained_elsewhere"}})
    env = ChargingVectorEnv(scenario, 1, evaluation=True)
    seen, ended = env.reset(seed=0)[0], [False]
    while not ended[0]:
        seen, _, _, ended, _ = env.step(policy(seen))
    assert env.measure()[1]["agents"].equals(model_of(scenario).evaluate().tables["agents"])


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        (np.ones(9), "shape"),
        (np.full((2, 9), 2), "charger_0's action 2"),
        (np.full((2, 9), np.nan), "nan"),
    ],
)
def test_bad_actions_are_refused(actions, words):
    env = ChargingVectorEnv(street(), 2)
    env.reset()
    with pytest.raises(gridsim.InputError, match=words):
        env.step(actions)


def test_a_weak_street_is_paid_nothing_for_voltages_that_are_not_solved():
    scenario = street(**HOMES, grid={"voltage_pu": {"min": 0.999}})
    assert "voltage_limits" in ChargingVectorEnv(scenario, 1).objectives
    assert "voltage_limits" not in ChargingVectorEnv(scenario, 1, False).objectives


def test_a_feature_of_the_network_is_refused_without_the_power_flow():
    with pytest.raises(gridsim.InputError, match="'live_voltage_pu' needs power_flow=True"):
        ChargingVectorEnv(street(), 1, False, features=["soc", "live_voltage_pu"])


def test_a_network_that_pandapower_must_solve_is_refused_with_the_reason(tmp_path):
    net = generate_network(9)
    pp.create_svc(net, 1, 1, -10, 1, 145)
    net.svc["controllable"] = False
    pp.to_json(net, str(tmp_path / "net.json"))
    with pytest.raises(gridsim.InputError, match=r"cannot represent .*svc"):
        ChargingVectorEnv(street(grid={"network": str(tmp_path / "net.json")}), 1)


def test_every_built_in_policy_is_an_objective_with_the_same_reward():
    assert {*built_in_policies(), "cost"} == set(Rewards._fields)
    names = [name for name in Rewards._fields if name != "cost"]
    env = ChargingEnv(street(**HOMES), objectives=names)
    env.reset(seed=0)
    run, codes, paid = env._run, [policy_class(name).objective for name in names], 0
    for actions in np.random.default_rng(0).integers(4, size=(24, len(env.agents))):
        run.actions[:] = actions
        run.take_turns(0), run.solve_grid(), run.settle()
        for index in np.flatnonzero(run.model.street.devices["takes_turn"]).tolist():
            theirs = [run.model.sight[reward_of](index, code, True) for code in codes]
            assert run.rewards[index] % OVERLOAD_COST == pytest.approx(
                np.float32(theirs) % OVERLOAD_COST, abs=1e-3
            )
            paid += np.count_nonzero(theirs)
        run.model.physics.close_step(), run.begin()
    assert paid > 50


def test_a_street_that_collapses_ends_the_batch_with_its_time():
    env = ChargingVectorEnv(
        street(**{"fleet.charger_kw": 900, "fleet.battery_kwh": 9000, "fleet.trip_kwh": 5000}), 4
    )
    env.reset()
    with pytest.raises(gridsim.RunError, match=r"did not converge at .* 18:00"):
        for _ in range(24):
            env.step(np.eye(4, 9, -2))
    with pytest.raises(gridsim.RunError, match="Call reset"):
        env.step(np.ones((4, 9)))
    assert (env.reset()[0] == env.reset(seed=[0, 1, 2, 3])[0]).all()
    assert np.isfinite(env.step(np.ones((4, 9)))[0]).all()
