"""Rewards, updates and action choice of the Q-learning generators, against sums done on paper."""

import numpy as np
import pytest
from pytest import approx
from support import ROOT, assert_same_results, basu10, model_of

import gridsim
from gridsim.dispatch.controllers.levels import allowed_levels, level_mw, nearest_level
from gridsim.learning.lexicographic import rank_by
from gridsim.learning.q import best_value, nearby

WEIGHTS = {"cost": 1, "emissions": 2, "penalty": 1e-6}


def rewards_of_a_day(scenario_of, pair, **settings):
    """A gives 60 then 90 MW against 100 and 185, so S gives 40 then 95: 5 MW over its ramp."""
    method = {"type": "q_learning", "episodes": 1, "weights": WEIGHTS} | settings
    model = model_of(scenario_of(generators=pair, demand=[100, 185], methods={"q": method}))
    agent, rewards = model.generators[0], []
    agent.decide = lambda: (60, 90)[agent.hour]
    agent.learn = rewards.append
    model.train()
    return rewards


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"reward": "local"}, -(185 + 2 * 270)),
        ({"reward": "global"}, -(1135 + 2 * 365 + 6)),
        # Had A stayed at 60 MW, S would give 125: 35 MW over its ramp.
        ({}, (1375 + 2 * 305 + 36) - (1135 + 2 * 365 + 6)),
        ({"slack_counterfactual": "objectives"}, (1375 + 2 * 305) - (1135 + 2 * 365 + 6)),
        ({"slack_counterfactual": "penalty"}, (1075 + 2 * 275 + 36) - (1135 + 2 * 365 + 6)),
        ({"reward": "local", "scalarisation": "hypervolume"}, -185 * 270),
        ({"reward": "global", "scalarisation": "hypervolume"}, -1135 * 365 * 7),
        (
            {"scalarisation": "hypervolume", "slack_counterfactual": "penalty"},
            1075 * 275 * 37 - 1135 * 365 * 7,
        ),
    ],
)
def test_rewards(scenario_of, pair, settings, expected):
    assert rewards_of_a_day(scenario_of, pair, **settings)[1] == approx(expected)


def test_the_first_hours_difference_is_against_mid_range(scenario_of, pair):
    assert rewards_of_a_day(scenario_of, pair)[0] == approx((605 + 2 * 200) - (525 + 2 * 220))


def test_the_update_looks_ahead_only_within_the_ramp_window(scenario_of, pair):
    method = {"type": "q_learning", "episodes": 1, "alpha": 0.5, "gamma": 0.75}
    model = model_of(scenario_of(generators=pair, demand=[100, 100], methods={"q": method}))
    agent = model.generators[0]
    agent.decide, agent.reward = lambda: 20.0, lambda: -4.0
    agent.q[1, 70], agent.q[1, 71] = 8, 100
    model.train()
    assert (agent.q[0, 20], agent.q[1, 20]) == (0.5 * (-4 + 0.75 * 8), -2)


def test_the_thesis_state_is_the_demands_change_and_the_last_output(scenario_of, pair):
    method = {"type": "q_learning", "episodes": 1, "state": "demand_change_and_output"}
    model = model_of(scenario_of(generators=pair, demand=[100, 110, 120], methods={"q": method}))
    agent = model.generators[0]
    agent.decide, agent.reward = lambda: 30.0, lambda: -1.0
    model.train()
    assert np.argwhere(agent.q).tolist() == [[50, 30], [101 + 30, 30]]
    assert agent.q[131, 30] == approx(-0.19)


def test_allowed_levels_are_exactly_those_within_the_ramps():
    random = np.random.default_rng(0)
    for unit in model_of(basu10()).case.system.units:
        outputs_mw = np.linspace(unit["p_min_mw"], unit["p_max_mw"], 101)
        for previous_mw in [*outputs_mw[::10], *random.uniform(*outputs_mw[[0, -1]], 10)]:
            within = np.flatnonzero(abs(outputs_mw - previous_mw) <= unit["ramp_up_mw"] + 1e-9)
            assert allowed_levels(unit, previous_mw) == (within[0], within[-1] + 1)
        assert [nearest_level(unit, level_mw(unit, n)) for n in range(101)] == [*range(101)]


@pytest.mark.parametrize("ramp_mw", [0, 0.2])
def test_an_agent_keeps_to_a_ramp_that_reaches_no_level(scenario_of, pair, ramp_mw):
    pair[0]["initial_mw"] = 60
    pair[1] |= {"initial_mw": 40.5, "ramp_up_mw": ramp_mw, "ramp_down_mw": ramp_mw}
    methods = {"q": {"type": "q_learning", "episodes": 5}}
    results = gridsim.run(scenario_of(generators=pair, demand=[100], methods=methods, gap=False))
    assert results.agents.power_mw[1] == approx(40.5 + ramp_mw) and results.runs.feasible[0]


def test_a_mid_range_start_limits_the_first_hour():
    def first_outputs_mw(start):
        method = {"type": "q_learning", "reward": "local", "episodes": 5000, "start": start}
        agents = gridsim.run(basu10(methods={"q": method}, gap=False)).agents
        return agents[agents.agent == "G2"].power_mw.iloc[0]

    assert first_outputs_mw("free") < 302.5 - 80 <= first_outputs_mw("mid_range")


def superior(first, second):
    """Algorithm 1 of the thesis."""
    if first[0] != second[0]:
        return first[0] > second[0]
    return len(first) == 1 or superior(first[1:], second[1:])


def test_ranking_agrees_with_the_thesis_algorithm():
    random = np.random.default_rng(1)
    for _ in range(200):
        values = random.integers(0, 5, (3, random.integers(1, 12))).astype(float)
        thresholds, scores = [*random.uniform(0, 5, 2), np.inf], np.zeros(values.shape[1])
        leading = -np.inf
        for objective, threshold in zip(values, thresholds, strict=True):
            leading = rank_by(objective, threshold, scores, leading)
        clipped = np.minimum(values.T, thresholds)
        expected = [all(superior(one, other) for other in clipped) for one in clipped]
        assert (scores == leading).tolist() == expected
        assert best_value(values[0]) == values[0].max()


def test_nearby_exploration_stays_in_reach():
    streams = np.ones(1, np.uint64)
    assert {nearby(6, 2, 5, 20, streams, 0) for _ in range(200)} == {5, 6, 7, 8}
    assert {nearby(6, 2, 0, 7, streams, 0) for _ in range(200)} == {4, 5, 6}


@pytest.mark.parametrize(("threshold", "chosen_mw"), [(1000, 60), (700, 40)])
def test_a_threshold_shrinks_by_what_the_team_has_spent(scenario_of, pair, threshold, chosen_mw):
    """The first hour costs 605. Of two outputs for the second, the cleaner costs 300 more."""
    method = {"type": "tlq", "order": ["cost", "emissions"], "thresholds": {"cost": threshold}}
    model = model_of(scenario_of(generators=pair, demand=[100, 100], methods={"t": method}))
    table = model.controller.ranking.vector_q[:, 1]
    table[:] = -1e9
    table[0, :, 50], table[1, :, 40], table[1, :, 60] = 0, (-50, -9), (-350, -1)
    agents = model.evaluate().tables["agents"]
    assert agents[agents.agent == "A"].power_mw.tolist() == approx([50, chosen_mw])


def test_by_default_no_violation_is_good_enough(scenario_of, pair):
    """At 90 MW the agent leaves the slack 1 MW short of its minimum, and saves the most fuel."""
    pair[0]["p_min_mw"] = 11
    method = {"type": "tlq", "episodes": 1, "weights": {"cost": 1}}
    model = model_of(scenario_of(generators=pair, demand=[100], methods={"t": method}, gap=False))
    model.controller.ranking.vector_q[0, 1, 0, 90], model.generators[0].q[0, 89:91] = -2e6, (1, 2)
    assert model.generators[0].decide() == approx(89)


def test_ties_go_to_the_difference_table_or_to_chance(scenario_of, pair):
    def choices(reward):
        methods = {"t": {"type": "tlq", "reward": reward}}
        model = model_of(scenario_of(generators=pair, demand=[100], methods=methods, gap=False))
        model.generators[0].q[0, 33] = 1
        return {round(model.generators[0].decide()) for _ in range(20)}

    assert choices("difference") == {33}
    assert len(choices("global")) > 10


@pytest.mark.parametrize(
    "method",
    [
        {"type": "q_learning"},
        {"type": "tlq"},
        {"type": "tlq", "reward": "global"},
        {"type": "tlq", "order": ["cost", "penalty"], "tie_gamma": 0.5, "alpha": 0.5},
    ],
)
def test_remembered_searches_and_hours_change_nothing(method):
    """Only the compiled loop relies on them. These agents learn for long enough to settle."""
    methods = {"m": method | {"episodes": 1500}}
    keys = {"demand": [1036, 1110, 1110], "methods": methods, "gap": False}
    assert_same_results(*(gridsim.run(basu10(engine=e, **keys)) for e in ("mesa", "compiled")))


@pytest.mark.parametrize("study", ["hayes_chapter4_sine", "hayes_chapter5"])
def test_the_thesis_learners_are_the_same_in_both_engines(study):
    path = ROOT / f"scenarios/studies/{study}.yaml"
    short = {f"methods.{label}.episodes": 6 for label in gridsim.load(path).methods}
    short |= {"runs": 1, "gap": False, "disturbances": [{"episode": 3, "demand_scale": 0.9}]}
    runs = (gridsim.run(gridsim.load(path, short | {"engine": e})) for e in ("mesa", "compiled"))
    assert_same_results(*runs)


def test_the_defaults_reach_mannions_figures():
    runs = gridsim.run(basu10(runs=5, gap=False, methods={"q": {"type": "q_learning"}})).runs
    assert runs.cost.mean() < 2_664_100
    assert runs.emissions.mean() < 332_550
    assert runs.violation_mw.median() == 0
