import numpy as np
import pandapower as pp
import pytest
from pydantic import ValidationError
from pytest import approx

from gridsim import InputError
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.elements import copy_network
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver


def add_transformer(net, high, low, kva):
    kv = net.bus.vn_kv
    return pp.create_transformer_from_parameters(
        net, high, low, kva / 1000, kv[high], kv[low], 1.5, 4, 0, 0
    )


def test_homes_replace_the_listed_loads_in_order(street, place):
    street.load["name"] = ["shop", "house 1", "house 2", "pump", "house 3", None]
    street.load["p_mw"] = 0.002
    feeder = place(street, 5, loads=[5, "house *"])
    assert feeder.home_buses.tolist() == [7, 3, 4, 6, 7]
    assert feeder.other_load_kw == approx([4], abs=0.05)
    assert "other loads stay at 4.0 kW" in feeder.notices[0]


def test_other_loads_and_generation_can_be_scaled(street, place):
    street.load["p_mw"] = 0.002
    pp.create_sgen(street, 2, 0.01, scaling=0.5)
    feeder = place(street, 1, loads=0, load_scaling=0.5, generation_scaling=0.2)
    assert feeder.other_load_kw == approx([5 - 1], abs=0.1)
    assert "static generators stay at 1.0 kW" in feeder.notices[1]


def test_a_network_of_one_bus_is_solved(street, place, solve):
    street.trafo["in_service"] = False
    solver = CompiledSolver(place(street, 2, buses=[0]))
    solve(solver, seed=1)
    (flow,) = solve(solver)
    assert flow.transformer_kw == approx([flow.load_kw.sum()])


def test_homes_at_buses_join_the_loads_there(street, place):
    street.load["p_mw"] = 0.001
    feeder = place(street, 3, buses=["home 6", 2], phases=["B", "c"])
    assert feeder.describe_homes().to_dict("list") == {
        "home": [0, 1, 2],
        "bus": [7, 2, 7],
        "transformer": ["trafo 0"] * 3,
        "phase": ["b", "c", "b"],
        "bus_name": ["home 6", "home 1", "home 6"],
        "distance_km": approx([street.line.length_km[:n].sum() for n in (6, 1, 6)]),
        "load_name": [""] * 3,
        "meter": [""] * 3,
    }
    assert feeder.net.load.p_mw.sum() == approx(0.006)
    assert "single-phase" in PandapowerSolver(feeder).notices[-1]


def test_one_trace_for_each_load_pairs_them_in_order(street, place):
    assert place(street, 6, traces=6).home_buses.tolist() == [2, 3, 4, 5, 6, 7]


def test_the_first_homes_are_spread_over_the_network(place):
    feeder = place(generate_network(500), 500)
    assert len(set(feeder.home_buses)) == 500
    assert np.bincount(feeder.home_transformers[:100]) == approx([20] * 5, abs=2)
    assert np.bincount(feeder.home_transformers).tolist() == [100] * 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"buses": [99]}, "grid.buses: the network has no bus 99. Its indices run from 0 to 7"),
        ({"buses": ["hom 3"]}, "no bus 'hom 3'. Did you mean 'home 3'"),
        ({"buses": [7]}, "bus 7 is out of service or cut off"),
        ({"loads": [5]}, "load 5 is out of service or cut off"),
        ({"loads": ["twin"]}, "more than one load is called 'twin'. Give an index: 0, 1"),
        ({"loads": [4711]}, "put it in quotes: '4711'"),
        ({"loads": [0, 1, 2]}, "3 places for 2 homes. Set homes: 3"),
        ({"rating_kva": 50}, "ratings of their own"),
    ],
)
def test_a_bad_place_is_named(keys, message, street, place):
    street.load["name"] = ["twin", "twin", "4711", None, None, None]
    pp.create_switch(street, 7, 5, "l", closed=False)
    with pytest.raises(InputError, match=message):
        place(street, 2, **keys)


@pytest.mark.parametrize(
    "keys", [{"loads": [1], "buses": [1]}, {"phases": "abd"}, {"buses": [True]}, {"loads": []}]
)
def test_keys_that_make_no_sense_are_refused(keys):
    with pytest.raises(ValidationError):
        FeederGrid(**keys)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("ext_grid", "in_service", False, "nothing supplies it"),
        ("trafo", "in_service", False, "no load in service and supplied"),
        ("load", "p_mw", 5.0, "no power flow solution"),
    ],
)
def test_an_unusable_network_is_refused(table, column, value, message, street, place):
    street[table][column] = value
    with pytest.raises(InputError, match=message):
        place(street, 2)


def test_parallel_transformers_share_their_homes_by_rating(street, place, solve):
    add_transformer(street, 0, 1, kva=22)
    feeder = place(street, 6)
    assert np.bincount(feeder.home_transformers).tolist() == [2, 4]
    (flow,) = solve(CompiledSolver(feeder))
    assert flow.transformer_kw[1] == approx(2 * flow.transformer_kw[0])


def test_on_a_ring_each_home_sees_its_nearest_transformer(street, place):
    far_end = pp.create_bus(street, 0.4)
    pp.create_line(street, 7, far_end, 0.1, "NAYY 4x50 SE")
    add_transformer(street, 0, far_end, kva=50)
    assert place(street, 6, traces=6).home_transformers.tolist() == [0, 0, 0, 1, 1, 1]


def test_cables_in_parallel_bring_a_transformer_nearer(street, place):
    """Three cables of 900 m are as one of 300 m."""
    far_end = pp.create_bus(street, 0.4)
    pp.create_lines(street, [7, 7, far_end], [far_end, far_end, 7], 0.9, "NAYY 4x50 SE")
    add_transformer(street, 0, far_end, kva=50)
    assert place(street, 6, traces=6).home_transformers.tolist() == [0, 0, 0, 0, 1, 1]


def test_matpowers_mark_for_no_limit_is_no_rating(street, place):
    street.trafo[["sn_mva", "vk_percent", "vkr_percent"]] *= 9900 / street.trafo.sn_mva[0]
    assert place(street, 6, rating_kva=30).ratings_kva == approx([30])


def test_a_source_is_rated_by_the_lines_that_leave_its_busbar(street, place):
    street.ext_grid["bus"], street.trafo["in_service"] = pp.create_bus(street, 0.4), False
    pp.create_switch(street, 1, street.ext_grid.bus[0], "b")
    assert place(street, 6).ratings_kva == approx([3**0.5 * 400 * street.line.max_i_ka[0]])


def test_generators_and_storage_that_stay_are_noticed(street, place):
    street.ext_grid["in_service"] = False
    pp.create_gens(street, [0, 7], [0.5, 0.002], slack=[True, False])
    pp.create_storage(street, 5, 0.003, 0.01, scaling=0.5)
    assert place(street, 6).notices == (
        "The network's voltage-controlled generators stay at 2.0 kW, day and night.",
        "The network's storage units stay at 1.5 kW, day and night.",
    )


def test_transformers_in_series_are_not_counted_twice(street, place):
    grid_bus = pp.create_bus(street, 110)
    street.ext_grid["bus"] = grid_bus
    upper = add_transformer(street, grid_bus, 0, kva=1000)
    pp.create_load(street, 0, 0.3)
    below = place(copy_network(street), 7)
    assert [t.label for t in below.transformers] == [0]
    assert 0 not in below.home_buses
    assert [t.label for t in place(street, 2, buses=[0, 7]).transformers] == [upper]


@pytest.mark.parametrize(
    ("limit_ka", "given_kva", "expected_kva"),
    [(0.1, None, 3**0.5 * 40), (0.1, 30, 30), (99999, None, 11), (9900 / 0.4 / 3**0.5, None, 11)],
)
def test_a_feeder_without_a_transformer_is_rated(limit_ka, given_kva, expected_kva, street, place):
    street.ext_grid["bus"], street.trafo["in_service"] = 1, False
    street.line["max_i_ka"] = limit_ka
    feeder = place(street, 6, rating_kva=given_kva)
    assert feeder.ratings_kva == approx([expected_kva])
    assert any("Set grid.rating_kva" in n for n in feeder.notices) == (limit_ka > 1)


def test_a_feeder_is_never_stale_or_shared(scenario, street, tmp_path):
    grid = FeederGrid(network=tmp_path / "street.json")
    for kva in (20, 30):
        street.trafo["sn_mva"] = kva / 1000
        pp.to_json(street, str(grid.network))
        feeder = build_feeder(scenario, grid, 6)
        feeder.net.line["length_km"] = 9.0
        feeder = build_feeder(scenario, grid, 6)
        assert feeder.ratings_kva == approx([kva])
        assert feeder.net.line.length_km.max() == 0.1


@pytest.mark.parametrize(("sn_mva", "given_kva"), [(0.025, None), (9900, 20)])
def test_agents_know_the_rating_by_which_a_derated_transformer_is_judged(
    sn_mva, given_kva, street, place
):
    street.trafo[["sn_mva", "vk_percent", "vkr_percent"]] *= sn_mva / street.trafo.sn_mva[0]
    street.trafo[["df", "pfe_kw", "i0_percent"]] = 0.8, 0.0, 0.0
    feeder = place(street, 6, rating_kva=given_kva)
    assert feeder.ratings_kva == approx([20])
    solver = CompiledSolver(feeder)
    solver.flow.load_kw[:] = 0.1
    solver.solve(0)
    assert solver.flow.loading_percent == approx([100 * 0.6 / 20], rel=0.01)
