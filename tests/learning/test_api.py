"""DWL and PTL on problems with no electricity in them."""

import re

import numpy as np
import pytest
from support import ROOT

import gridsim


def test_the_documented_example_learns_to_spare_its_neighbour():
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/learning.md").read_text("utf-8"), re.DOTALL
    )
    names = {}
    exec(code, names)
    assert names["nights_woken"](cooperation=1) == 0
    assert names["nights_woken"](cooperation=0) > 30


def teach(agents, agent, rng, decisions, fine=False):
    """The right action is 1 in the upper half of the states. A wrong one costs most."""
    for _ in range(decisions):
        state = rng.integers(40)
        states = {"coarse": state // 10, "fine": state} if fine else {"coarse": state // 10}
        cost = 1.0 + (agents.act(agent, states) != (state >= 20))
        agents.reward(agent, {name: -cost * (1 + 2 * (name == "fine")) for name in states})
        agents.end_step()


@pytest.mark.parametrize(("loss", "is_taught"), [(0, True), (1, False)])
def test_a_newcomer_asks_and_is_told(loss, is_taught):
    agents, rng = (
        gridsim.DwlAgents(2, {"coarse": 4}, 2, loss=loss, cooperation=0),
        np.random.default_rng(0),
    )
    teach(agents, 0, rng, 300)
    agents.renew(1)
    teach(agents, 1, rng, 1)
    teach(agents, 0, rng, 5)
    q = agents.values(1).loc["coarse"]
    assert ((q[1] - q[0]).tolist() == pytest.approx([-1, -1, 1, 1])) == is_taught


def test_one_policy_is_translated_into_another():
    def right(map_policies):
        agents = gridsim.DwlAgents(1, {"coarse": 4, "fine": 40}, 2, map_policies=map_policies)
        teach(agents, 0, np.random.default_rng(0), 120, fine=True)
        q = agents.values(0).loc["fine"]
        return np.isclose(q[1] - q[0], np.repeat([-3, 3], 20)).mean()

    assert right(True) > 0.8 > 0.7 > right(False)


def test_misuse_is_explained():
    with pytest.raises(gridsim.InputError, match="alpha"):
        gridsim.DwlAgents(2, {"a": 2}, 2, alpha=7)
    with pytest.raises(gridsim.InputError, match="below 2"):
        gridsim.DwlAgents(2, {"a": 2}, 2, neighbours=[(0, 2)])
    agents = gridsim.DwlAgents(2, {"a": 2}, 2)
    for call, message in (
        (lambda: agents.act(2, {"a": 0}), "no agent 2"),
        (lambda: agents.act(0, {"a": 2}), "a state below"),
        (lambda: agents.reward(0, {"a": 0}), "Call act"),
        (lambda: [agents.act(0, {"a": 0}), agents.reward(0, {"a": np.nan})], "finite reward"),
        (agents.end_step, "no reward"),
    ):
        with pytest.raises(gridsim.InputError, match=message):
            call()


def test_a_newcomer_greets_those_who_send_to_it():
    agents = gridsim.DwlAgents(3, {"coarse": 4}, 2, neighbour_count=1, cooperation=0)
    rng = np.random.default_rng(0)
    teach(agents, 0, rng, 300)
    agents.renew(1)
    for agent in (0, 1) + (0,) * 5:
        teach(agents, agent, rng, 1)
    assert agents.values(1)[[0, 1]].all(axis=None)
