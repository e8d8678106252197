import numpy as np
import pandapower as pp
import pytest
from pytest import approx
from support import assert_same_results, ev9

import gridsim
from gridsim import RunError
from gridsim.grid.elements import copy_network, empty_network
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.networks.loading import load_network
from gridsim.grid.solver import NotConvergedError
from gridsim.grid.solvers.audit import Auditor
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver

CABLE = "NAYY 4x50 SE"
PUBLIC = [
    "case33bw",
    "cigre_network_lv",
    "cigre_network_mv",
    "dickert_lv_network",
    "ieee_european_lv_asymmetric",
    "kerber_dorfnetz",
    "kerber_landnetz_freileitung_1",
    "kerber_landnetz_kabel_2",
    "simple_mv_open_ring_net",
    "synthetic_voltage_control_lv_network",
    "1-LV-semiurb4--2-sw",
]


@pytest.fixture
def assert_matches_pandapower(solve):
    """Against the solver, and against a plain `runpp` that shares no code with gridsim."""

    def check(feeder):
        compiled = CompiledSolver(feeder)
        assert type(compiled) is CompiledSolver
        ours, theirs = solve(compiled, PandapowerSolver(feeder))
        for mine, reference in zip(ours, theirs, strict=True):
            assert mine == approx(reference, rel=1e-5, abs=1e-4, nan_ok=True)
        net = copy_network(feeder.net)
        net.load.loc[feeder.home_loads, ["p_mw", "q_mvar"]] = np.column_stack(ours[:2]) / 1000
        pp.runpp(net, numba=False, tolerance_mva=1e-10)
        assert ours.voltage_pu == approx(net.res_bus.vm_pu[feeder.home_buses].values, abs=1e-7)
        assert ours.min_voltage_pu[0] == approx(net.res_bus.vm_pu.min(), abs=1e-7)
        percent = [net[f"res_{b.table}"].loading_percent[b.label] for b in feeder.branches]
        known = np.isfinite(percent)
        assert ours.branch_loading_percent[known] == approx(np.array(percent)[known], abs=1e-3)
        assert ours.loss_kw[0] == approx(-1000 * net.res_bus.p_mw.sum(), rel=1e-5, abs=1e-3)
        return ours

    return check


@pytest.mark.parametrize("name", PUBLIC)
def test_public_networks(name, scenario, place, assert_matches_pandapower):
    net = load_network(scenario, name)
    homes = 1 + (len(net.load) + len(net.asymmetric_load)) // 2
    assert_matches_pandapower(place(net, homes, phases="balanced"))


def test_a_line_worked_out_on_paper(place):
    """40 kW through 0.75 ohms from 400 V: V (400 - V) = 30,000, so V = 300 V."""
    net = empty_network()
    source, house = pp.create_buses(net, 2, 0.4)
    pp.create_ext_grid(net, source)
    pp.create_line_from_parameters(net, source, house, 1, 0.75, 1e-9, 0, 0.1)
    solver = CompiledSolver(place(net, 1, buses=[1]))
    solver.flow.load_kw[:] = 40
    solver.solve(0)
    assert solver.flow.voltage_pu == approx([0.75])
    assert solver.flow.loss_kw == approx([40 / 3])
    assert solver.flow.transformer_kw == approx([160 / 3])
    assert solver.flow.loading_percent == approx([100 * (40e3 / 300 / 3**0.5) / 100])


@pytest.mark.parametrize("seed", range(4))
def test_random_meshes_with_switches_and_outages(seed, place, assert_matches_pandapower):
    net, rng = generate_network(130), np.random.default_rng(seed)
    houses = net.load.bus.to_numpy()
    starts, ends = rng.choice(houses, (2, 12), replace=False)
    pp.create_lines(net, starts[:8], ends[:8], 0.05, CABLE)
    pp.create_switches(net, starts[8:], ends[8:], "b", z_ohm=[0, 0, 0.01, 0.02])
    opened = net.line.sample(4, random_state=seed)
    pp.create_switches(net, opened.to_bus.values, opened.index, "l", closed=False)
    net.line.loc[rng.choice(net.line.index, 3), "in_service"] = False
    net.bus.loc[rng.choice(houses, 2), "in_service"] = False
    net.load["p_mw"] = rng.choice([0, 0.001], len(houses))
    pp.create_shunts(net, rng.choice(houses, 3), q_mvar=-0.002, p_mw=0.0005)
    pp.create_ward(net, houses[3], 0.001, 0.001, 0.001, 0)
    pp.create_storage(net, houses[4], 0.002, 0.01)
    pp.create_impedance(net, houses[1], houses[70], 0.01, 0.01, 0.1, rtf_pu=0.02)
    assert_matches_pandapower(place(net, 40))


def test_a_three_winding_transformer_beside_one_out_of_service(place, assert_matches_pandapower):
    net = empty_network()
    high, middle, low = pp.create_buses(net, 3, [110, 20, 10], index=[30, 20, 10])
    pp.create_ext_grid(net, high)
    pp.create_transformer(net, high, middle, "25 MVA 110/20 kV", in_service=False)
    pp.create_transformer3w(net, high, middle, low, "63/25/38 MVA 110/20/10 kV", tap_pos=2)
    pp.create_load(net, middle, 8, 2)
    feeder = place(net, 3, buses=[10, 20])
    assert [(t.side, t.rating_kva) for t in feeder.transformers] == [("lv", 38e3), ("mv", 25e3)]
    flow = assert_matches_pandapower(feeder)
    assert flow.transformer_kw == approx([flow.load_kw[[0, 2]].sum(), 8000 + flow.load_kw[1]])


def test_a_transformer_with_one_winding_idle_has_a_loading(street, place, solve):
    middle, street.trafo["in_service"] = pp.create_bus(street, 10, in_service=False), False
    pp.create_transformer3w_from_parameters(
        street, 0, middle, 1, 20, 10, 0.4, 0.2, 0.1, 0.1, 6, 6, 6, 1, 1, 1, 0, 0
    )
    feeder = place(street, 6)
    ours, theirs = solve(CompiledSolver(feeder), PandapowerSolver(feeder))
    assert theirs.loading_percent == approx(ours.loading_percent, rel=1e-5)
    assert ours.loading_percent == approx(ours.transformer_kw, rel=0.2)  # of 100 kVA


def test_a_home_at_the_source_is_counted(street, place, assert_matches_pandapower):
    flow = assert_matches_pandapower(place(street, 2, buses=[0, 7]))
    assert flow.transformer_kw == approx([flow.load_kw.sum() + flow.loss_kw[0]])


def test_generators_hold_their_voltages(street, place, assert_matches_pandapower):
    street.line["x_ohm_per_km"] = 0.3
    pp.create_gens(street, [4, 7], [0.002, 0.004], vm_pu=[0.995, 1.0])
    flow = assert_matches_pandapower(place(street, 6, traces=6))
    assert flow.voltage_pu[[2, 5]] == approx([0.995, 1.0], abs=1e-7)


def test_a_generator_holds_its_voltage_through_a_heavy_overload(street, place):
    """Undamped, its corrections overshoot at this load."""
    street.trafo["sn_mva"] = 0.05
    pp.create_gen(street, 7, 0.004)
    solvers = [
        solver(place(copy_network(street), 6)) for solver in (CompiledSolver, PandapowerSolver)
    ]
    for solver in solvers:
        solver.flow.load_kw[:], solver.flow.load_kvar[:] = 6.5, 1.3
        solver.solve(0)
    assert type(solvers[0]) is CompiledSolver and solvers[0].flow.loading_percent[0] > 180
    assert np.hstack(solvers[0].flow) == approx(np.hstack(solvers[1].flow), rel=1e-5, nan_ok=True)


def test_both_engines_agree_on_a_feeder_with_a_generator(street, tmp_path):
    street.line["x_ohm_per_km"] = 0.3
    pp.create_gen(street, 7, 0.001)
    pp.to_json(street, str(path := tmp_path / "street.json"))
    keys = {"grid.network": path, "homes": 6, "fleet.count": 6, "training_days": 1}
    assert_same_results(*(gridsim.run(ev9(keys, engine=e)) for e in ("mesa", "compiled")))


def test_generators_that_do_not_settle_go_to_pandapower(scenario, place):
    solver = CompiledSolver(place(load_network(scenario, "case39"), 3))
    assert type(solver) is PandapowerSolver and "weakly tied" in solver.notices[-1]


def test_a_generator_beside_a_watched_source_is_not_counted_as_its_supply(street, place, solve):
    pp.create_gen(street, 0, 0.004)
    (flow,) = solve(CompiledSolver(place(street, 2, buses=[0, 7])))
    assert flow.transformer_kw == approx([flow.load_kw.sum() + flow.loss_kw[0] - 4])


def test_loads_follow_the_voltage_but_a_home_beside_one_does_not(street, place, solve):
    """At its bus's voltage V, the first load draws 4 V² kW and the second 1 + 2 V."""
    pp.create_load(street, 7, 0.004, const_z_p_percent=100)
    pp.create_load(street, 4, 0.003, 0.001, const_i_p_percent=200 / 3, const_z_q_percent=50)
    feeder = place(street, 2, buses=[7, 4])
    compiled = CompiledSolver(feeder)
    assert type(compiled) is CompiledSolver
    ours, theirs = solve(compiled, PandapowerSolver(feeder))
    assert np.hstack(ours) == approx(np.hstack(theirs), rel=1e-5, nan_ok=True)
    far_pu, near_pu = ours.voltage_pu
    copper_kw = 0.015 * 11 * (ours.loading_percent[0] / 100) ** 2  # the transformer's own loss
    drawn_kw = ours.transformer_kw[0] + copper_kw - ours.loss_kw[0]
    assert drawn_kw == approx(ours.load_kw.sum() + 4 * far_pu**2 + 1 + 2 * near_pu, rel=1e-5)


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (lambda net: pp.create_xward(net, 7, 0.001, 0, 0, 0, 0.5, 1, 1), "xward"),
        (lambda net: pp.create_svc(net, 7, 10, -100, 1, 140, controllable=False), "svc"),
        (lambda net: pp.create_dcline(net, 1, 7, 0.001, 1, 0, 1, 1), "dcline"),
    ],
)
def test_what_it_cannot_represent_goes_to_pandapower(add, reason, street, place, solve):
    street.line["x_ohm_per_km"] = 0.6  # so that reactive power can hold a voltage
    add(street)
    solver = CompiledSolver(place(street, 6, loads=list(range(6))))
    assert type(solver) is PandapowerSolver
    assert reason in solver.notices[-1]
    solve(solver, seed=1)
    (flow,) = solve(solver)
    pp.runpp(solver.net, numba=False, max_iteration=30)
    assert flow.min_voltage_pu == approx([solver.net.res_bus.vm_pu.min()], abs=1e-6)


@pytest.mark.parametrize("solver_class", [CompiledSolver, PandapowerSolver])
def test_a_solver_recovers_after_diverging(solver_class, street, place, solve):
    solver = solver_class(place(street, 6))
    expected = solve(solver)[0].voltage_pu.copy()
    solver.flow.load_kw[:] = 1e4
    with pytest.raises(NotConvergedError):
        solver.solve(0)
    assert solve(solver)[0].voltage_pu == approx(expected)


def test_pandapower_sees_an_outage_in_mid_run(street, place, solve):
    spare = pp.create_line(street, 1, 7, 0.1, CABLE)
    solver = PandapowerSolver(place(street, 6))
    meshed_pu = solve(solver)[0].min_voltage_pu[0]
    solver.net.line.loc[spare, "in_service"] = False
    assert solve(solver)[0].min_voltage_pu[0] < meshed_pu - 1e-3


def test_the_audit_stops_on_a_wrong_record_or_a_wrong_circuit(street, place, solve):
    feeder = place(street, 6)

    def audit(error_kw=0.0, error_pu=0.0):
        auditor = Auditor(feeder)
        (flow,) = solve(CompiledSolver(feeder))
        auditor.flow.load_kw[:], auditor.flow.load_kvar[:] = flow[:2]
        auditor.audit(
            "noon",
            transformer_kw=flow.transformer_kw[0] + error_kw,
            min_voltage_pu=flow.min_voltage_pu[0] + error_pu,
        )

    audit()
    for errors in ({"error_kw": 0.01}, {"error_pu": 2e-6}, {"error_pu": np.nan}):
        with pytest.raises(RunError, match="disagrees with the solver at noon"):
            audit(**errors)
    feeder.circuit.inverse_pivots[0] *= 1.001
    with pytest.raises(RunError, match="disagrees"):
        audit()
