"""MATPOWER's generators, fitted losses and branch ratings, against paper and pandapower."""

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from pytest import approx
from support import model_of

import gridsim

BEST = {"best": {"type": "optimum"}}


def units(*rows):
    return [
        {"name": f"U{number}", "p_min_mw": 0, "p_max_mw": most_mw, "a": 0, "b": price, "c": 0}
        for number, (most_mw, price) in enumerate(rows)
    ]


def units_of(net):
    """The external grid, `net.gen` and the controllable rows of `net.sgen`, with their costs."""
    costs, found = net.poly_cost.set_index(["et", "element"]), []
    for table in ("ext_grid", "gen", "sgen"):
        for label, row in net[table].iterrows():
            a, b, c = costs.loc[table, label][["cp0_eur", "cp1_eur_per_mw", "cp2_eur_per_mw2"]]
            limits = {"p_min_mw": row.min_p_mw, "p_max_mw": row.max_p_mw}
            found.append({"name": f"{table}{label}", **limits, "a": a, "b": b, "c": c})
    return found


@pytest.fixture
def matpower(tmp_path):
    """A case of buses (type, MW), generators' buses, and branches (from, to, r, rating, tap)."""

    def write(buses, generators, branches):
        rows = {
            "bus": [
                f"{n} {kind} {mw} 0 0 0 1 1 0 110 1 1.1 0.9"
                for n, (kind, mw) in enumerate(buses, 1)
            ],
            "gen": [f"{bus} 30 0 999 -999 1 100 1 400 0" for bus in generators],
            "branch": ["{} {} {} 0.05 0 {} 0 0 {} 0 1".format(*branch) for branch in branches],
        }
        tables = "".join(f"mpc.{key} = [{'; '.join(lines)}];\n" for key, lines in rows.items())
        (tmp_path / "case.m").write_text(f"mpc.baseMVA = 100;\n{tables}")
        return {"network": str(tmp_path / "case.m")}

    return write


@pytest.mark.parametrize("kind", [2, 1], ids=["PV", "PQ"])
@pytest.mark.parametrize("places", [{}, {"U0": "bus 1", "U1": "bus 2", "U2": "bus 2"}])
def test_generators_that_share_a_bus_are_units(scenario_of, matpower, kind, places):
    grid = matpower([(3, 90), (kind, 0)], [1, 2, 2], [(1, 2, 0, 100, 0)]) | {"generators": places}
    keys = {"generators": units((100, 30), (40, 10), (40, 20)), "demand": [90], "grid": grid}
    run = gridsim.run(scenario_of(**keys, methods=BEST)).runs.iloc[0]
    assert run.feasible and run.max_loading_percent == approx(80, abs=0.1)
    assert run.max_voltage_pu == approx(1) and (run.min_voltage_pu < 0.9995) == (kind == 1)


@pytest.mark.parametrize("seed", range(4))
def test_units_follow_the_order_of_the_case(scenario_of, matpower, seed):
    """On a lossless star, each line carries what the generators at its end give."""
    random = np.random.default_rng(seed)
    at, most_mw = random.permutation([1, 2, 2, 3, 3, 4]), random.uniform(5, 20, 6)
    star = [(1, bus, 0, 100, 0) for bus in (2, 3, 4)]
    grid = matpower([(3, 90), (2, 0), (2, 0), (1, 0)], [1, *at], star)
    generators = units((400, 30), *((float(mw), 10) for mw in most_mw))
    results = gridsim.run(scenario_of(generators=generators, demand=[150], grid=grid, methods=BEST))
    branches = results.tables["branches"]
    assert branches["name"].tolist() == ["1-2", "1-3", "1-4"]
    assert branches.max_loading_percent.tolist() == approx(np.bincount(at, most_mw)[2:], abs=0.01)


def test_every_generator_of_the_reliability_test_system_is_a_unit(scenario_of):
    net = pandapower.networks.case24_ieee_rts()
    keys = {"generators": units_of(net), "slack": "ext_grid0", "demand": [2850], "methods": BEST}
    results = gridsim.run(scenario_of(**keys, grid={"network": "case24_ieee_rts"}))
    slack_mw, net.gen["p_mw"], net.sgen["p_mw"] = np.split(results.agents.power_mw.values, [1, 11])
    pp.runpp(net, numba=False)
    assert len(net.sgen) == 22 and results.runs.violation_mw[0] == 0
    assert net.res_ext_grid.p_mw.tolist() == approx(slack_mw, abs=1e-5)
    loading = [*net.res_line.loading_percent, *net.res_trafo.loading_percent]
    assert results.tables["branches"].max_loading_percent.tolist() == approx(loading, abs=1e-4)
    assert results.tables["buses"].max_voltage_pu.tolist() == approx(net.res_bus.vm_pu.tolist())


@pytest.mark.parametrize("demand_mw", [[6254.23], [6254.23, 6254.23], [6254.23, 6254.5]])
def test_a_flat_demand_costs_what_an_optimal_power_flow_does(scenario_of, demand_mw):
    """pandapower's `runopp` finds $41,872 an hour. It may also move the voltages."""
    keys = {"generators": units_of(pandapower.networks.case39()), "slack": "ext_grid0"}
    scenario = scenario_of(**keys, demand=demand_mw, grid={"network": "case39"}, methods=BEST)
    run = gridsim.run(scenario).runs.iloc[0]
    assert run.feasible and run.cost / len(demand_mw) == approx(41_872, rel=5e-4)


@pytest.fixture
def triangle(matpower):
    sides = [(*ends, 0.005, 400, 0) for ends in ((1, 2), (1, 3), (2, 3))]
    return matpower([(3, 105), (2, 0), (2, 105)], [1, 2, 3], sides)


def test_a_slack_may_sit_on_its_minimum(scenario_of, triangle):
    keys = {"generators": units((400, 40), (200, 10), (200, 20)), "demand": [210], "grid": triangle}
    results = gridsim.run(scenario_of(**keys, methods=BEST | {"c": {"type": "counterfactual"}}))
    assert results.runs.feasible.all() and results.runs.cost[0] == approx(2220.13, abs=0.005)
    assert results.agents.power_mw[:3].tolist() == approx([0, 200, 11.0066], abs=1e-4)
    assert 0 <= results.runs.gap_percent[1] < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_takes_the_slack_to_its_limit_and_no_further(scenario_of, triangle, seed):
    random, price = np.random.default_rng(seed), 40 if seed % 2 else 1
    generators = units((150, price), (200, 10), (200, 20))
    demand_mw = (random.uniform(220, 340) + random.uniform(-1, 1, 3) * 10 ** (seed - 2)).tolist()
    keys = {"generators": generators, "slack": "U0", "demand": demand_mw, "grid": triangle}
    results = gridsim.run(scenario_of(**keys, methods=BEST))
    assert results.runs.feasible[0]
    assert results.grid.ac_slack_mw.tolist() == approx([0 if seed % 2 else 150] * 3, abs=1e-3)


def test_an_emission_cap_holds_on_the_network(scenario_of, triangle):
    curves = zip(units((400, 40), (200, 10), (200, 20)), (1, 3, 2), strict=True)
    generators = [unit | {"alpha": 0, "beta": beta, "gamma": 0.001} for unit, beta in curves]
    methods = {"capped": {"type": "optimum", "emission_cap": 400}}
    scenario = scenario_of(generators=generators, demand=[210], grid=triangle, methods=methods)
    run = gridsim.run(scenario).runs.iloc[0]
    assert run.feasible and 399.9 < run.emissions <= 400


@pytest.mark.parametrize("losses", ["ac", "b_matrix"])
@pytest.mark.parametrize(("tap", "kind"), [(0, "line"), (1.000001, "transformer")])
def test_an_overload_is_not_feasible_and_is_named(scenario_of, matpower, losses, tap, kind):
    branches = [(1, 2, 0, 50, tap), (2, 3, 0, 0, 0), (3, 4, 0, 9900, 0), (4, 5, 0, 0, 1.000001)]
    grid = matpower([(3, 90), *[(1, 0)] * 3, (2, 0)], [1, 5], branches)
    grid |= {"losses": losses, "limits": "report"}
    keys = {"generators": units((200, 30), (100, 10)), "demand": [40, 55, 60, 45], "grid": grid}
    results = gridsim.run(scenario_of(**keys, methods=BEST))
    run, (violation,) = results.runs.iloc[0], results.tables["violations"].itertuples()
    assert (run.feasible, run.violation_mw, run.overload_hours) == (False, 0, 2)
    assert (violation.kind, violation.element) == (kind, "1-2")
    assert (violation.first_time, violation.hours, violation.worst) == approx((1, 2, 120), abs=0.3)
    assert results.tables["branches"].max_loading_time.tolist() == [2]  # the rest have no rating
    assert run.filter(regex="max_(line|transformer)").dropna().tolist() == [violation.worst]
    assert f"{kind} '1-2', at 120.2% in hour 3" in results.notices[0]


def test_an_hour_with_no_solution_is_not_feasible(scenario_of, matpower):
    grid = matpower([(3, 0), (1, 90)], [1], [(1, 2, 0, 0, 0)]) | {"losses": "b_matrix"}
    for demand_mw in ([5000], [5000, 10]):
        keys = {"generators": units((9000, 30)), "demand": demand_mw, "grid": grid}
        results = gridsim.run(scenario_of(**keys, methods=BEST))
        assert not results.runs.feasible[0] and "no AC solution in hour 1." in results.notices[0]


def test_a_rated_branch_that_became_an_impedance_is_loaded(scenario_of, saved):
    net = pp.create_empty_network()
    high, low, far = (pp.create_bus(net, kv) for kv in (220, 110, 20))
    pp.create_ext_grid(net, high)
    pp.create_impedance(net, high, low, 0, 0.001, sn_mva=50, name="tie")
    pp.create_impedance(net, low, far, 0, 0.001, sn_mva=99999)
    pp.create_load(net, far, 1)
    grid = {"network": saved(net), "limits": "report"}
    scenario = scenario_of(generators=units((99, 1)), demand=[60], grid=grid)
    branches = model_of(scenario).evaluate().tables["branches"]
    assert branches[["kind", "name"]].values.tolist() == [["transformer", "tie"]]
    assert branches.max_loading_percent[0] == approx(120, abs=0.01)
