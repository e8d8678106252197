"""Schedules on a transmission network, against pandapower used directly."""

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from pytest import approx
from support import model_of

import gridsim
from gridsim.grid.elements import copy_network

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
        assert 20 - 1e-6 <= power_mw[0] < 21
    best, learner = results.runs.gap_percent  # the learner pays for its margin on the slack
    assert results.runs.feasible.all() and best == 0 < learner < 0.1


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


@pytest.fixture(scope="module")
def case9():
    return pandapower.networks.case9()


@pytest.fixture
def case_on(scenario_of, case9, saved):
    """The case of the three units on a copy of case9, once a function has changed that."""

    def build(change):
        change(net := copy_network(case9))
        grid = {"network": saved(net), "losses": "b_matrix", "limits": "report"}
        return model_of(scenario_of(generators=UNITS, demand=[300], grid=grid)).case

    return build


def add_other_consumers(net):
    pp.create_storage(net, 4, 30, 100)
    pp.create_ward(net, 6, 20, 5, 0, 0)
    pp.create_load(net, pp.create_bus(net, 345), 50)  # on an island


def add_transformers(net):
    middle, low = pp.create_bus(net, 110), pp.create_bus(net, 20)
    pp.create_transformer_from_parameters(net, 4, middle, 90, 340, 110, 0.3, 12, 0, 0, parallel=2)
    pp.create_transformer3w(net, middle, low, pp.create_bus(net, 10), "63/25/38 MVA 110/20/10 kV")
    pp.create_load(net, low, 20, 3)
    net.line.loc[2, "in_service"] = False


def make_loads_follow_the_voltage(net):
    net.load["const_z_p_percent"] = 50.0


@pytest.mark.parametrize(
    ("change", "pandapower_hours"),
    [(add_other_consumers, 1), (add_transformers, 1), (make_loads_follow_the_voltage, 4)],
)
def test_each_hour_is_pandapowers_own(case_on, change, pandapower_hours):
    """The last has no solution."""
    flows = case_on(change).transmission
    for demand_mw in (100, 250, 400, 9000):
        power_mw = np.array([0, 0.3, 0.2]) * demand_mw
        expected = flows.network.solve_hour(power_mw, demand_mw)
        ours = np.hstack(flows.solve_hour(power_mw, demand_mw))
        assert ours == approx(np.hstack(expected), abs=1e-5, nan_ok=True)
    assert flows._remembered.cache_info().misses == pandapower_hours


def test_only_what_the_branches_lose_counts_as_loss(case_on):
    network = case_on(add_other_consumers).transmission.network
    flow = network.solve_hour(np.array([0, 100.0, 80]), 300)
    assert flow.ac_loss_mw == approx(network.net.res_line.pl_mw.sum(), abs=1e-5)


def test_losses_are_fitted_to_a_demand_that_falls_to_nothing(scenario_of):
    units = [unit | {"p_min_mw": 0} for unit in UNITS]
    case = model_of(scenario_of(generators=units, demand=[0, 300], grid={"network": "case9"})).case
    assert 0 < case.loss_error_mw < 1


def test_a_unit_on_an_island_is_refused(case_on):
    with pytest.raises(gridsim.InputError, match="nothing connects Z to the slack, X"):
        case_on(lambda net: net.line.drop(3, inplace=True))


def test_the_audit_stops_a_wrong_flow(case_on):
    flows, day = case_on(lambda net: None).transmission, (np.full((2, 3), 80.0), [250, 300])
    flows.audit(*day, worst_hour=1)
    flows._newton.loadings.data[0] *= 1.01
    with pytest.raises(gridsim.RunError, match=r"pandapower disagrees .* hour 2"):
        flows.audit(*day, worst_hour=1)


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
