import sys

import numpy as np
import pandapower as pp
import pytest
from gridsim_adapters.power_grid_model import PowerGridModelSolver
from pytest import approx
from support import ROOT, ev9

import gridsim
from gridsim import InputError
from gridsim.grid.conformance import CHECKS
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.elements import copy_network, empty_network
from gridsim.grid.solver import solver_class
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver


@pytest.mark.parametrize("check", CHECKS)
def test_it_conforms_and_refuses_none_of_the_suite(check, monkeypatch):
    monkeypatch.setattr(PowerGridModelSolver, "check", lambda scenario, feeder: None)
    check(PowerGridModelSolver)


def test_the_ieee_feeder_matches_pandapowers_three_phase_flow(scenario, solve):
    feeder = build_feeder(scenario, FeederGrid(network="ieee_european_lv_asymmetric"), 55)
    assert np.bincount(feeder.home_phases).tolist() == [21, 19, 15]
    feeder.net.trafo["mag0_percent"] = 1e6  # the two split leakage differently about this branch
    solver = PowerGridModelSolver(feeder)
    (flow,) = solve(solver)
    metrics, tables = solver.measure(1)

    net = copy_network(feeder.net)
    for bus, phase, kw, kvar in zip(feeder.home_buses, feeder.home_phases, *flow[:2], strict=True):
        power = {f"p_{'abc'[phase]}_mw": kw / 1000, f"q_{'abc'[phase]}_mvar": kvar / 1000}
        pp.create_asymmetric_load(net, bus, **power)
    pp.runpp_3ph(net, numba=False)
    at_homes = net.res_bus_3ph.loc[feeder.home_buses]
    expected_pu = at_homes[["vm_a_pu", "vm_b_pu", "vm_c_pu"]].values[range(55), feeder.home_phases]
    assert flow.voltage_pu == approx(expected_pu, abs=1e-5)
    assert metrics["max_unbalance_percent"] == approx(at_homes.unbalance_percent.max(), rel=0.01)
    assert flow.high_voltage_pu == approx(expected_pu, abs=1e-5)
    at_buses = net.res_bus_3ph.loc[[bus.label for bus in feeder.buses]].filter(regex="^vm_")
    assert flow.bus_voltage_pu == approx(at_buses.min(axis=1).values, abs=1e-5)
    assert flow.bus_high_voltage_pu == approx(at_buses.max(axis=1).values, abs=1e-5)
    lines = net.res_line_3ph.loc[[line.label for line in feeder.branches]]
    assert flow.branch_loading_percent == approx(lines.loading_percent.values, abs=0.01)
    transformer = net.res_trafo_3ph.iloc[0]
    expected_kw = [-1000 * transformer[f"p_{phase}_lv_mw"] for phase in "abc"]
    assert tables["phases"].transformer_kw.tolist() == approx(expected_kw, rel=1e-3)
    assert flow.loading_percent == approx([transformer.loading_percent], rel=1e-3)


def test_one_phase_worked_out_on_paper(place):
    """The loop is (2 Z1 + Z0) / 3 = 0.5 ohms, so 20 kW leaves 3/4 of 230.9 V."""
    net = empty_network()
    source, house = pp.create_buses(net, 2, 0.4)
    pp.create_ext_grid(net, source)
    pp.create_line_from_parameters(net, source, house, 1, 0.25, 1e-9, 0, 0.1)
    solver = PowerGridModelSolver(place(net, 1, buses=[1], phases="b"))
    assert "zero-sequence" in solver.notices[-1]
    solver.flow.load_kw[:] = 20
    solver.solve(0)
    assert [*solver.flow.voltage_pu, *solver.flow.high_voltage_pu] == approx([0.75] * 2)
    assert solver.flow.branch_loading_percent == approx([20_000 / (0.75 * 230.94)])  # of 100 A
    # The neutral's drop of 1/8 lifts the other two phases.
    assert solver.flow.bus_high_voltage_pu == approx([1, np.hypot(0.5 + 1 / 8, 0.75**0.5)])
    assert solver.measure(1)[1]["phases"].transformer_kw.values == approx([0, 80 / 3, 0], abs=1e-4)


def test_it_keeps_what_the_converter_would_lose(scenario, street, place, solve):
    street.trafo = street.trafo.assign(
        tap_side="hv", tap_neutral=0, tap_pos=2, tap_min=-2, tap_max=2, tap_step_percent=2.5
    )  # with no tap_changer_type, pandapower ignores the tap
    street.trafo["vector_group"] = "Dyn"
    street.bus.loc[7, "in_service"] = False
    street.load.loc[5, "p_mw"] = 0.01
    pp.create_storage(street, 5, 0.004, 0.01, scaling=0.5)
    pp.create_gen(street, 5, 0.004, in_service=False)
    feeder = place(street, 5)
    PowerGridModelSolver.check(scenario, feeder)
    ours, theirs = solve(PowerGridModelSolver(feeder), PandapowerSolver(feeder))
    assert np.hstack(ours[:-2]) == approx(np.hstack(theirs[:-2]), rel=1e-4)


def test_a_switch_keeps_its_impedance_and_three_windings_need_no_vector_group(
    scenario, street, place, solve
):
    middle, shed = pp.create_buses(street, 2, [10, 0.4])
    street.trafo["in_service"] = False
    pp.create_transformer3w_from_parameters(
        street, 0, middle, 1, 20, 10, 0.4, 0.2, 0.1, 0.1, 6, 6, 6, 1, 1, 1, 0, 0, 0, 150
    )
    pp.create_switch(street, 7, shed, "b", z_ohm=0.5)
    dead = pp.create_bus(street, 0.4, in_service=False)
    pp.create_transformer(street, 0, dead, "0.25 MVA 20/0.4 kV")
    feeder = place(street, 2, buses=[int(shed), 7])
    PowerGridModelSolver.check(scenario, feeder)
    ours, theirs = solve(PowerGridModelSolver(feeder), PandapowerSolver(feeder))
    assert np.hstack(ours[:-2]) == approx(np.hstack(theirs[:-2]), rel=1e-4)


def test_an_element_that_it_lacks_is_refused(scenario, street, place):
    pp.create_gen(street, 7, 0.002)
    with pytest.raises(InputError, match="elements of type gen"):
        PowerGridModelSolver.check(scenario, place(street, 1))


@pytest.mark.parametrize(
    ("other_mw", "message"), [(0.002, "differs from pandapower by"), (0, "the homes' voltage drop")]
)
def test_a_network_that_converts_wrongly_is_refused(other_mw, message, scenario, street, place):
    """It knows nothing of a line's temperature."""
    street.load["p_mw"] = other_mw
    street.line[["temperature_degree_celsius", "alpha"]] = 80.0, 0.004
    pp.set_user_pf_options(street, consider_line_temperature=True)
    with pytest.raises(InputError, match=message):
        PowerGridModelSolver.check(scenario, place(street, 1))


def test_its_extra_is_named_when_missing(scenario, monkeypatch):
    monkeypatch.delitem(sys.modules, "gridsim_adapters.power_grid_model")
    monkeypatch.setitem(sys.modules, "power_grid_model", None)
    with pytest.raises(InputError, match=r'pip install "\.\[power-grid-model\]"'):
        solver_class(scenario, "power_grid_model")


@pytest.mark.parametrize("solver", ["pandapower", "power_grid_model"])
def test_ev9_agrees_with_the_compiled_solver_at_every_step(solver):
    short = {"methods": {"all": {"type": "uncontrolled"}}, "evaluation_days": 1, "step_minutes": 30}
    ours, theirs = (
        gridsim.run(ev9({"grid.solver": s}, **short)).grid for s in ("compiled", solver)
    )
    assert theirs.transformer_kw.values == approx(ours.transformer_kw.values, rel=1e-5)
    assert theirs.min_voltage_pu.values == approx(ours.min_voltage_pu.values, abs=1e-6)


def test_the_shipped_scenario_reports_each_phase():
    short = {"runs": 1, "evaluation_days": 1, "methods": {"all": {"type": "uncontrolled"}}}
    results, peer = (
        gridsim.run(gridsim.load(ROOT / "scenarios/ieee_lv.yaml", short | solver))
        for solver in ({}, {"grid.solver": "power_grid_model"})
    )
    for column in ("min_voltage_pu", "max_voltage_pu"):
        ours, theirs = (each.tables["phases"][column].values for each in (results, peer))
        assert ours == approx(theirs, abs=1e-6)
    by_step = results.tables["phases"].groupby("step")
    assert by_step.transformer_kw.sum().values == approx(results.grid.transformer_kw.values)
    assert by_step.min_voltage_pu.min().values == approx(results.grid.min_voltage_pu.values)
    assert results.runs.max_unbalance_percent[0] > 0.1
