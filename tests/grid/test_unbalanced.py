"""The compiled solver with single-phase homes."""

import numpy as np
import pandapower as pp
import pytest
from gridsim_adapters.power_grid_model import PowerGridModelSolver
from opendssdirect import dss
from pandas.testing import assert_frame_equal
from pytest import approx
from support import assert_same_results, ev9

import gridsim
from gridsim import InputError, RunError
from gridsim.grid.elements import copy_network, empty_network
from gridsim.grid.networks.loading import load_network
from gridsim.grid.solver import NotConvergedError
from gridsim.grid.solvers.audit import Auditor
from gridsim.grid.solvers.circuit import CompiledSolver

CABLE = "NAYY 4x50 SE"


@pytest.fixture
def assert_agrees(solve):
    """With power-grid-model, and with the audit."""

    def check(feeder):
        solvers, auditor = (CompiledSolver(feeder), PowerGridModelSolver(feeder)), Auditor(feeder)
        ours, theirs = solve(*solvers)
        for name, mine, reference in zip(ours._fields, ours, theirs, strict=True):
            margins = {"abs": 1e-6} if name.endswith("_pu") else {"rel": 1e-4, "abs": 2e-3}
            assert mine == approx(reference, **margins), name
        (metrics, tables), expected = (solver.measure(1) for solver in solvers)
        assert metrics == approx(expected[0], rel=1e-4) and metrics["max_unbalance_percent"] > 0.01
        assert_frame_equal(tables["phases"], expected[1]["phases"], rtol=1e-4, atol=2e-3)
        auditor.flow.load_kw[:], auditor.flow.load_kvar[:] = ours[:2]
        auditor.audit("noon", min_voltage_pu=theirs.min_voltage_pu[0])

    return check


@pytest.mark.parametrize(
    ("name", "homes", "phases"),
    [
        ("ieee_european_lv_asymmetric", 40, None),  # the other 15 loads stay, each on its phase
        ("cigre_network_lv", 9, "aab"),
        ("kerber_dorfnetz", 57, "abca"),
        ("synthetic_voltage_control_lv_network", 10, "abcc"),  # Yzn, with solar
        ("1-LV-semiurb4--2-sw", 30, "abc"),
    ],
)
def test_public_networks(name, homes, phases, scenario, place, assert_agrees):
    net = load_network(scenario, name)
    if name.startswith("1-"):  # pandapower's usual T circuit differs by 1.3e-6 pu at this core loss
        pp.set_user_pf_options(net, trafo_model="pi")
    assert_agrees(place(net, homes, phases=phases))


@pytest.mark.parametrize(("group", "shift"), [("Dyn", 150), ("YNyn", 180), (None, 0), ("Yzn", 330)])
def test_a_mesh_with_every_kind_of_element(group, shift, street, place, assert_agrees):
    street.trafo = street.trafo.assign(vector_group=group, shift_degree=shift, sn_mva=0.05)
    tap = {"side": "hv", "neutral": 0, "min": -2, "max": 2, "step_percent": 2.5, "pos": -1}
    street.trafo = street.trafo.assign(**{f"tap_{key}": value for key, value in tap.items()})
    street.trafo["tap_changer_type"] = "Ratio"
    street.bus.loc[supply := pp.create_bus(street, 20), "name"] = "substation"
    street.ext_grid["bus"] = supply
    pp.create_line(street, supply, 0, 30, "48-AL1/8-ST1A 20.0")
    zero = {"r0_ohm_per_km": 1.5, "x0_ohm_per_km": 0.4, "c0_nf_per_km": 9000, "parallel": 2}
    pp.create_line_from_parameters(street, 1, 5, 0.4, 0.6, 0.08, 300, 0.1, **zero)
    pp.create_switch(street, 7, pp.create_line(street, 1, 7, 0.1, CABLE), "l", closed=False)
    pp.create_shunt(street, 6, q_mvar=-0.002, p_mw=0.0005)
    pp.create_storage(street, 4, 0.002, 0.01)
    street.load.loc[5, ["p_mw", "const_z_p_percent", "const_i_p_percent"]] = 0.003, 60, 20
    pp.create_asymmetric_sgen(street, 3, p_b_mw=0.004, scaling=0.5)
    pp.create_asymmetric_load(street, 3, p_c_mw=0.002, q_c_mvar=0.001)
    feeder = place(street, 5, loads=list(range(5)), phases="abaca")
    feeder.home_phases[2] = -1
    assert_agrees(feeder)


def test_three_windings_and_an_unearthed_tertiary(street, place, assert_agrees):
    middle, street.trafo["in_service"] = pp.create_bus(street, 10), False
    pp.create_transformer3w_from_parameters(
        street, 0, middle, 1, 20, 10, 0.4, 0.2, 0.1, 0.1, 6, 6, 6, 1, 1, 1, 0, 0, 150, 0
    )
    feeder = place(street, 6, phases="aab")
    assert feeder.sequences.unearthed.sum() == 1
    assert_agrees(feeder)


def test_homes_fed_straight_from_the_source(street, place, assert_agrees):
    street.ext_grid["bus"], street.trafo["in_service"] = 1, False
    assert_agrees(place(street, 3, buses=[1, 7, 4], phases="cab"))


def test_the_ieee_feeder_in_opendss(scenario, place, solve):
    """Written from pandapower's tables in OpenDSS's own terms, with a real delta winding."""
    feeder = place(load_network(scenario, "ieee_european_lv_asymmetric"), 55)
    (flow,) = solve(CompiledSolver(feeder))
    script = [
        "Set DefaultBaseFrequency=50",
        "New Circuit.ieee bus1=n0 basekv=11 pu=1.05 r1=0 x1=1e-9 r0=0 x0=1e-9",
        "New Transformer.t buses=[n0 n1] conns=[delta wye] kvs=[11 0.416] kvas=[800 800]"
        " xhl=4 %loadloss=0.4 ppm_antifloat=0",
    ]
    for line in feeder.net.line.itertuples():
        script.append(
            f"New Line.l{line.Index} bus1=n{line.from_bus} bus2=n{line.to_bus} c1=0 c0=0"
            f" r1={line.r_ohm_per_km} x1={line.x_ohm_per_km} r0={line.r0_ohm_per_km}"
            f" x0={line.x0_ohm_per_km} length={line.length_km}"
        )
    nodes = [f"n{b}.{p + 1}" for b, p in zip(feeder.home_buses, feeder.home_phases, strict=True)]
    for home, (node, kw, kvar) in enumerate(zip(nodes, *flow[:2], strict=True)):
        script.append(
            f"New Load.h{home} phases=1 bus1={node} kv=0.24 kw={kw} kvar={kvar} vminpu=0 vmaxpu=2"
        )
    engine = dss.NewContext()
    engine.Text.Commands("\n".join([*script, "Set Tolerance=1e-9 MaxIterations=99", "Solve"]))
    volts = dict(zip(engine.Circuit.AllNodeNames(), engine.Circuit.AllBusVMag(), strict=True))
    assert flow.voltage_pu == approx([volts[node] * 3**0.5 / 416 for node in nodes], abs=1e-6)
    assert flow.loss_kw[0] == approx(engine.Circuit.Losses()[0] / 1000, rel=1e-4)


def test_a_transformers_own_zero_sequence_data_as_in_pandapower(street, place, solve):
    street.trafo = street.trafo.assign(vector_group="Dyn", shift_degree=150, sn_mva=0.05)
    street.trafo = street.trafo.assign(vk0_percent=2.5, vkr0_percent=2.0, mag0_percent=1e9)
    street.trafo = street.trafo.assign(mag0_rx=0.0, si0_hv_partial=0.5)
    street.line = street.line.assign(r0_ohm_per_km=2.0, x0_ohm_per_km=0.5, c0_nf_per_km=100.0)
    street.ext_grid = street.ext_grid.assign(s_sc_max_mva=1e6, rx_max=0.1, x0x_max=1, r0x0_max=0.1)
    feeder = place(street, 6, phases="aab")
    (flow,) = solve(CompiledSolver(feeder))
    net = copy_network(feeder.net)
    for bus, phase, kw, kvar in zip(feeder.home_buses, "aabaab", *flow[:2], strict=True):
        power = {f"p_{phase}_mw": kw / 1000, f"q_{phase}_mvar": kvar / 1000}
        pp.create_asymmetric_load(net, bus, **power)
    pp.runpp_3ph(net, numba=False)
    lowest_pu = net.res_bus_3ph.filter(regex="^vm_").min(axis=1)
    assert flow.bus_voltage_pu == approx(lowest_pu.values, abs=1e-6)


@pytest.mark.parametrize(
    ("data", "zero_ohm"),
    [
        ({"vector_group": "Dyn", "shift_degree": 30, "rn_ohm": 0.1}, 0.16 + 3 * 0.1),
        ({"vector_group": "Yyn", "mag0_percent": 500, "mag0_rx": 1e9}, 6 * 0.16),
    ],
)
def test_a_transformer_worked_out_on_paper(data, zero_ohm, place):
    """Its 0.16 ohms are all resistance. The load takes 20 A, through (2 Z1 + Z0) / 3."""
    net = empty_network()
    source, house = pp.create_buses(net, 2, [20, 0.4])
    pp.create_ext_grid(net, source)
    pp.create_transformer_from_parameters(net, source, house, 0.04, 20, 0.4, 4, 4 + 1e-12, 0, 0)
    net.trafo = net.trafo.assign(**data)
    solver = CompiledSolver(place(net, 1, buses=[1], phases="c"))
    volts = 400 / 3**0.5 - 20 * (2 * 0.16 + zero_ohm) / 3
    solver.flow.load_kw[:] = 20 * volts / 1000
    solver.solve(0)
    assert solver.flow.voltage_pu == approx([volts * 3**0.5 / 400])
    assert solver.flow.loading_percent == approx([100 * 20 / (100 / 3**0.5)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda net: pp.create_gen(net, 7, 0.001), "voltage-controlled generators"),
        (lambda net: pp.create_impedance(net, 1, 7, 0.1, 0.1, 0.1), "impedance"),
        (lambda net: pp.create_asymmetric_load(net, 7, 0.001, type="delta"), "in delta"),
        (lambda net: net.trafo.insert(0, "vector_group", "Yyn"), "no earthed neutral"),
        (lambda net: net.trafo.insert(0, "vector_group", "Dd0"), "no earthed neutral"),
    ],
)
def test_what_it_cannot_represent_is_refused(change, cause, scenario, street, place):
    change(street)
    feeder = place(street, 2, loads=[0, 1], phases="ab")
    with pytest.raises(InputError, match=f"{cause}.*grid.phases to balanced"):
        CompiledSolver.check(scenario, feeder)
    CompiledSolver.check(scenario, feeder.balanced)


def test_it_recovers_after_diverging(street, place, solve):
    solver = CompiledSolver(place(street, 6, phases="abc"))
    expected = solve(solver)[0].voltage_pu.copy()
    solver.flow.load_kw[:] = 1e4
    with pytest.raises(NotConvergedError):
        solver.solve(0)
    assert solve(solver)[0].voltage_pu == approx(expected)


def test_the_audit_stops_on_a_wrong_circuit(street, place):
    feeder = place(street, 6, phases="abc")
    feeder.circuit.inverse_pivots[feeder.circuit.terminals] *= 1.01  # in the zero sequence
    auditor = Auditor(feeder)
    auditor.flow.load_kw[:] = np.arange(6)
    with pytest.raises(RunError, match="disagrees"):
        auditor.audit("noon")


def test_both_engines_agree_and_report_each_phase():
    keys = {"grid.phases": "abc", "evaluation_days": 1, "runs": 1}
    keys["methods"] = {"all": {"type": "uncontrolled"}}
    mesa, compiled = (gridsim.run(ev9(keys, engine=e), jobs=1) for e in ("mesa", "compiled"))
    assert_same_results(mesa, compiled)
    by_step = compiled.tables["phases"].groupby("step")
    assert by_step.transformer_kw.sum().values == approx(compiled.grid.transformer_kw.values)
    assert any("zero-sequence" in notice for notice in compiled.notices)
