"""Zones, reserve, renewables and ratings, against exhaustive search, paper and pandapower."""

from itertools import product

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from pytest import approx
from support import ROOT, assert_same_results, model_of

import gridsim

BEST = {"best": {"type": "optimum"}}
BOTH = BEST | {"c": {"type": "counterfactual", "episodes": 500}}


def unit(name, most_mw, b, c=0.0, **columns):
    return {"name": name, "p_min_mw": 0, "p_max_mw": most_mw, "a": 0, "b": b, "c": c, **columns}


def outputs_mw(results, label):
    rows = results.agents[results.agents.method == label]
    return rows.power_mw.to_numpy().reshape(rows.step.nunique(), -1)


@pytest.mark.parametrize("seed", range(8))
def test_the_optimum_with_zones_is_that_of_an_exhaustive_search(scenario_of, seed):
    """Every pair of half-MW schedules of three units, over two hours that their ramps link."""
    random, ramp_mw = np.random.default_rng(seed), 8
    b, c, starts = random.uniform(9, 11, 3), random.uniform(0.1, 0.2, 3), random.integers(6, 13, 3)
    ripple, demand_mw = 8.0 * (seed % 2), random.integers(30, 42, 2).tolist()
    common = {"ramp_up_mw": ramp_mw, "ramp_down_mw": ramp_mw, "d": ripple, "e": np.pi / 5}
    units = [
        unit(f"U{n}", 25, b[n], c[n], prohibited_mw=f"{start}-{start + 6}; 20-22", **common)
        for n, start in enumerate(starts)
    ]
    hours = []
    for mw in demand_mw:
        p = np.array([(x, y, mw - x - y) for x, y in product(np.arange(0, 25.5, 0.5), repeat=2)])
        barred = (p < 0) | (p > 25) | ((starts < p) & (p < starts + 6)) | ((p > 20) & (p < 22))
        p = p[~barred.any(axis=1)]
        hours.append((p, (b * p + c * p**2 + abs(ripple * np.sin(np.pi / 5 * p))).sum(axis=1)))
    (first, first_cost), (second, second_cost) = hours
    linked = (abs(first[:, None] - second) <= ramp_mw).all(axis=2)
    least = np.add.outer(first_cost, second_cost)[linked].min()
    results = gridsim.run(scenario_of(generators=units, demand=demand_mw, methods=BEST))
    run, p = results.runs.iloc[0], outputs_mw(results, "best")
    assert run.feasible and not ((starts + 1e-6 < p) & (p < starts + 6 - 1e-6)).any()
    assert run.bound <= run.cost + 1e-6 and least - 0.05 < run.cost < least + 1e-3


def test_every_method_keeps_out_of_a_zone(scenario_of):
    """Equal marginal costs would put A at 50 MW. 45 costs $0.50 more, and 60 costs $2."""
    units = [unit("S", 200, 10, 0.01), unit("A", 100, 10, 0.01, prohibited_mw="45-60")]
    units[0]["prohibited_mw"] = ""
    methods = BOTH | {"q": {"type": "q_learning", "episodes": 3000}}
    results = gridsim.run(scenario_of(generators=units, demand=[100], methods=methods))
    assert results.runs.feasible.all()
    assert results.runs.cost.tolist() == approx([1050.5] * 3, abs=0.25)


def test_an_output_in_a_zone_is_a_violation(scenario_of):
    units = [unit("S", 200, 10), unit("A", 100, 1, prohibited_mw="40-60")]
    model = model_of(scenario_of(generators=units, demand=[100], methods=BEST))
    assert model.generators[0].prohibited_mw == [(40, 60)]
    for power_mw, violation_mw in ((40, 0), (47, 7), (58, 2), (60, 0)):
        model.generators[0].decide = lambda mw=power_mw: mw
        assert model.evaluate().metrics["violation_mw"] == violation_mw


def test_reserve_and_curtailment_on_paper(scenario_of):
    """S can add 20 MW, so A must hold 30. Wind is curtailed when the others are at their least."""
    ramps = {"ramp_up_mw": 20, "ramp_down_mw": 200}
    units = [unit("S", 200, 30, **ramps), unit("A", 100, 10, **ramps | {"ramp_up_mw": 100})]
    units[0]["p_min_mw"] = 10
    keys = {"demand": [150, 60], "reserve_mw": 50, "renewables": {"wind": [30, 80]}}
    results = gridsim.run(scenario_of(generators=units, methods=BOTH, **keys))
    assert results.runs.feasible.all()
    assert outputs_mw(results, "best").ravel() == approx([50, 70, 30, 10, 0, 50], abs=1e-3)
    assert outputs_mw(results, "c") == approx(outputs_mw(results, "best"), abs=0.2)
    hours = results.grid[results.grid.method == "best"]
    assert hours.marginal_price.tolist() == approx([30, 0], abs=1e-3)
    assert hours.reserve_mw.tolist() == approx([50, 120], abs=1e-3)
    assert hours.curtailed_mw.tolist() == approx([0, 30], abs=1e-3)
    assert results.runs.bound[0] == approx(2500, abs=0.01)


def test_valve_points_leave_no_marginal_price(scenario_of):
    units = [unit("S", 200, 10, d=20, e=0.1), unit("A", 100, 9, d=20, e=0.1)]
    results = gridsim.run(scenario_of(generators=units, demand=[150], methods=BEST))
    assert results.grid.marginal_price.isna().all()


@pytest.mark.parametrize(
    ("keys", "zones", "message"),
    [
        ({"demand": [50, 180], "reserve_mw": 30}, "", "hour 2 .* hold 30.0 MW of spinning reserve"),
        ({"demand": [5, 50]}, "10-95", "hour 2 .* prohibited zone"),
        ({"demand": [230], "renewables": {"sun": [20]}}, "", "at most 220.0 MW"),
        ({"demand": [5]}, "10 to", "Write zones like 30-40"),
        ({"demand": [5]}, "10-30; 20-40", "no overlap"),
        ({"demand": [5]}, "90-110", "between 0 and 100"),
        ({"demand": [5, 5, 5], "renewables": {"sun": [1, 2]}}, "", "sun: has 2 hours"),
        ({"demand": [5], "renewables": {"A": [1]}}, "", "a unit has this name"),
        ({"demand": [5], "renewables": {"w": [1]}, "grid": {"network": "case9"}}, "", "a place"),
        ({}, "", "demand: is missing"),
        ({"generators": "from_network"}, "", "Add grid.network"),
    ],
)
def test_refusals_name_the_cause(scenario_of, keys, zones, message):
    units = [unit(name, 100, 10, prohibited_mw=zones) for name in "SA"]
    with pytest.raises(gridsim.InputError, match=message):
        model_of(scenario_of(**{"generators": units} | keys))


@pytest.fixture
def own_case(scenario_of, saved):
    def load(net, grid=(), **keys):
        grid = {"network": saved(net), **dict(grid)}
        return scenario_of(generators="from_network", grid=grid, **{"methods": BOTH} | keys)

    return load


def heavy_case30():
    net = pandapower.networks.case30()
    net.load[["p_mw", "q_mvar"]] *= 1.3
    return net


def derated_case39():
    net = pandapower.networks.case39()
    net.line["max_loading_percent"] = net.trafo["max_loading_percent"] = 80.0
    return net


@pytest.mark.parametrize("create", [heavy_case30, derated_case39, pandapower.networks.case5])
def test_dc_limits_cost_what_pandapowers_optimal_power_flow_does(own_case, create):
    runs = gridsim.run(own_case(net := create(), {"losses": "none"})).runs
    pp.rundcopp(net)
    assert runs.cost[0] == approx(net.res_cost, rel=1e-5) and runs.bound_gap_percent[0] < 1e-3
    assert runs.feasible.all() and runs.gap_percent[1] < 0.5
    assert runs.max_loading_percent[0] == approx(100, abs=0.01)


def test_the_marginal_price_is_the_loads_mean_of_the_nodal_prices(own_case):
    net = pandapower.networks.case5()
    grid = gridsim.run(own_case(net, {"losses": "none"}, methods=BEST)).grid
    pp.rundcopp(net)
    nodal = np.average(net.res_bus.lam_p[net.load.bus], weights=net.load.p_mw)
    assert grid.marginal_price[0] == approx(nodal, rel=1e-4)


def test_no_rating_is_exceeded_in_pandapowers_ac_flow(own_case):
    results = gridsim.run(own_case(net := derated_case39()))
    assert results.runs.feasible.all() and 0 <= results.runs.gap_percent[1] < 0.5
    for label in BOTH:
        net.gen["p_mw"] = outputs_mw(results, label)[0, :-1]
        pp.runpp(net, numba=False)
        assert 79.8 < max(*net.res_line.loading_percent, *net.res_trafo.loading_percent) <= 80


def test_a_line_that_reactive_power_nearly_fills_costs_what_runopp_finds(own_case):
    """At 141% neither program finds a schedule. Both hold the generators' voltages."""
    net = heavy_case30()
    net.line["max_loading_percent"] = 141.0
    with pytest.raises(gridsim.InputError, match="overloading the line 'line 9'"):
        model_of(own_case(net))
    net.line["max_loading_percent"] = 142.0
    methods = BEST | {"c": {"type": "counterfactual"}}
    runs = gridsim.run(own_case(net, methods=methods)).runs
    net.bus[["min_vm_pu", "max_vm_pu"]] = 0.5, 1.5
    net.bus.loc[net.gen.bus, ["min_vm_pu", "max_vm_pu"]] = 1 - 1e-6, 1 + 1e-6
    net.gen[["min_q_mvar", "max_q_mvar"]] = net.ext_grid[["min_q_mvar", "max_q_mvar"]] = -1e4, 1e4
    pp.runopp(net, init="pf", numba=False)
    assert runs.cost[0] == approx(net.res_cost, rel=5e-4)
    assert runs.feasible.all() and runs.gap_percent[1] < 1


def test_both_engines_agree_while_the_sun_comes_and_goes(scenario_of):
    """The compiled loop keeps prices and scores from hour to hour, and the Mesa path does not."""
    units = [unit(name, 100, b, 0.01, alpha=0, beta=1, gamma=0) for name, b in (("S", 9), ("A", 8))]
    methods = {kind: {"type": kind, "episodes": 600} for kind in ("tlq", "q_learning")}
    keys = {"demand": [90, 120, 100, 80], "renewables": {"sun": [0, 40, 0, 20]}, "gap": False}
    assert_same_results(
        *(
            gridsim.run(scenario_of(generators=units, methods=methods, engine=engine, **keys))
            for engine in ("mesa", "compiled")
        )
    )


def test_limits_that_are_only_reported_leave_an_overload(own_case):
    scenario = own_case(derated_case39(), {"losses": "none", "limits": "report"}, methods=BEST)
    run = gridsim.run(scenario).runs.iloc[0]
    assert run.cost == approx(41_263.94, abs=0.01) and not run.feasible


@pytest.mark.parametrize("losses", ["none", "ac"])
def test_demand_that_the_network_cannot_carry_is_refused(own_case, losses):
    with pytest.raises(gridsim.InputError, match=r"hour 2 .* overloading the line"):
        model_of(own_case(pandapower.networks.case5(), {"losses": losses}, demand=[900, 1480]))


CASE = """mpc.baseMVA = 100;
mpc.bus = [1 2 0 0 0 0 1 1 0 110 1 1.1 0.9; 2 3 100 0 0 0 1 1 0 110 1 1.1 0.9];
mpc.gen = [1 0 0 99 -99 1 100 0 500 0; 1 0 0 99 -99 1 100 1 90 0; 2 0 0 99 -99 1 100 1 200 5];
mpc.branch = [1 2 0 0.05 0 60 0 0 0 0 1];
mpc.gencost = [2 0 0 2 1 0 0 0; 2 0 0 2 10 7 0 0; {}];
"""


def test_a_matpower_case_brings_its_costs_and_takes_a_wind_farm(scenario_of, tmp_path):
    """The line carries 60 MW: 25 of wind, and 35 from the cheap unit. One unit is switched off."""
    (path := tmp_path / "case.m").write_text(CASE.format("2 0 0 3 0.1 20 0 0"))
    grid = {"network": str(path), "losses": "none", "generators": {"wind": "bus 1"}}
    keys = {"generators": "from_network", "grid": grid, "renewables": {"wind": 25}}
    results = gridsim.run(scenario_of(**keys, methods=BEST))
    assert results.agents.power_mw.tolist() == approx([35, 40, 25], abs=1e-3)
    assert results.runs.cost[0] == approx(7 + 350 + 800 + 160, abs=0.01)
    path.write_text(CASE.format("1 0 0 2 0 0 200 4000"))
    with pytest.raises(gridsim.InputError, match="at bus 2 have no cost that is a polynomial"):
        model_of(scenario_of(**keys))


def test_the_shipped_case_is_congested():
    runs = gridsim.run(gridsim.load(ROOT / "scenarios/pjm5.yaml")).runs
    assert runs.feasible.all() and runs.gap_percent.max() < 1
    assert runs.max_loading_percent.min() > 99.5
