"""Schedules on a transmission network, against pandapower used directly."""

import pandapower as pp
import pandapower.networks
import pytest
from pytest import approx
from support import model_of

import gridsim

UNITS = [
    {"name": name, "p_min_mw": 20, "p_max_mw": most_mw, "a": 0, "b": price, "c": 0.01}
    for name, most_mw, price in [("X", 250, 30), ("Y", 200, 10), ("Z", 150, 12)]
]
BEST = {"best": {"type": "optimum"}}


def case9_imbalance_mw(power_mw, demand_mw):
    """What the external grid gives beyond the first output, when the generators give the rest."""
    net = pandapower.networks.case9()
    net.load["scaling"], net.gen["p_mw"] = demand_mw / net.load.p_mw.sum(), power_mw[1:]
    pp.runpp(net, numba=False)
    return net.res_ext_grid.p_mw[0] - power_mw[0]


def test_ac_losses_govern_the_balance_and_leave_the_slack_within_its_limits(scenario_of):
    methods = BEST | {"c": {"type": "counterfactual", "episodes": 200}}
    keys = {"demand": [200, 330], "grid": {"network": "case9"}, "engine": "compiled"}
    results = gridsim.run(scenario_of(generators=UNITS, methods=methods, **keys))
    schedules = results.agents.power_mw.to_numpy().reshape(-1, 3)
    for power_mw, hour in zip(schedules, results.grid.itertuples(), strict=True):
        assert case9_imbalance_mw(power_mw, hour.demand_mw) == approx(0, abs=1e-5)
        assert power_mw.sum() == approx(hour.demand_mw + hour.loss_mw)
        assert 20 <= power_mw[0] < 21
    assert results.runs.feasible.all() and results.runs.gap_percent.abs().max() < 0.05


@pytest.mark.parametrize(
    ("places", "order"),
    [
        ({}, [0, 1, 2]),
        ({"Y": 1}, [0, 2, 1]),
        ({"Z": "ext_grid", "X": "bus 1", "Y": 1}, [2, 0, 1]),
    ],
)
def test_units_sit_where_the_scenario_says(scenario_of, places, order):
    grid = {"network": "case9", "losses": "b_matrix", "generators": places}
    results = gridsim.run(scenario_of(generators=UNITS, demand=[300], grid=grid, methods=BEST))
    power_mw = results.agents.power_mw.to_numpy().copy()
    power_mw[0] = results.grid.ac_slack_mw[0]
    assert case9_imbalance_mw(power_mw[order], 300) == approx(0, abs=1e-5)
    assert results.grid.loss_mw[0] == approx(0) and results.grid.ac_loss_mw[0] > 1


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"network": "case14"}, "5 generators and external grids, for 3 units"),
        ({"generators": {"Y": 7}}, "generators.Y: the network has no generator '7'"),
        ({"generators": {"Y": 0, "Z": 0}}, "already"),
        ({"generators": {"y": 0}}, "mean 'Y'"),
        ({"generators": {"Y": "bus 99"}}, "no bus 99"),
    ],
)
def test_refusals(scenario_of, grid, message):
    with pytest.raises(gridsim.InputError, match=message):
        model_of(scenario_of(generators=UNITS, demand=[300], grid={"network": "case9"} | grid))
