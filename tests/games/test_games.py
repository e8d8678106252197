from itertools import product

import numpy as np
import pytest
from pytest import approx
from support import ROOT, assert_same_results, model_of

import gridsim
from gridsim.games.bar import best_utility

FRONT = [(1, 1), (2, 3), (3, 5), (5, 7), (8, 8), (16, 9), (24, 13), (50, 14), (74, 17), (124, 19)]


def study(name, **keys):
    return gridsim.load(ROOT / f"scenarios/studies/{name}.yaml", keys)


def enjoyment(crowd, capacity=6):
    return crowd * np.exp(-crowd / capacity)


def test_the_bar_orders_the_rewards_with_and_without_decay():
    runs = gridsim.run(study("bar", runs=10)).runs
    for _, rows in runs.groupby("methods.*.decay"):
        means = rows.groupby("method", observed=True).utility.mean()
        assert means["D"] > means["G"] > means["L"]


def test_the_best_week():
    assert best_utility(enjoyment(np.arange(169)), 7) == approx(13.2437, abs=1e-4)
    for agents, capacity in product(range(1, 16), (1.0, 1.7, 3.0)):
        weeks = [week for week in product(range(agents + 1), repeat=3) if sum(week) == agents]
        best = enjoyment(np.array(weeks), capacity).sum(axis=1).max()
        assert best_utility(enjoyment(np.arange(agents + 1), capacity), 3) == approx(best)


@pytest.mark.parametrize(
    ("label", "expected"),
    [("L", enjoyment(3)), ("G", enjoyment(3) + enjoyment(1)), ("D", enjoyment(3) - enjoyment(2))],
)
def test_the_bars_rewards(label, expected):
    model = model_of(study("bar", agents=4), label)
    for patron, night in zip(model.players, [2, 2, 5, 2], strict=True):
        patron.decide = lambda night=night: night
    model.train(1)
    assert model.state.q[0] == approx(0.1 * expected * np.eye(7)[2])


def test_each_threshold_finds_its_treasure_and_weights_only_the_ends():
    runs = gridsim.run(study("deep_sea_treasure", runs=1)).runs
    assert list(zip(runs.treasure, runs.steps, strict=True)) == [*FRONT, FRONT[-1], FRONT[0]]


@pytest.mark.parametrize(("name", "method"), [("bar", "q_learning"), ("deep_sea_treasure", "tlq")])
def test_both_engines_agree(name, method):
    keys = {"runs": 1, "sweep": {}, "methods": {"m": {"type": method, "episodes": 20}}}
    assert_same_results(*(gridsim.run(study(name, engine=e, **keys)) for e in ("auto", "mesa")))
