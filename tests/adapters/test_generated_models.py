"""GridLAB-D and OpenDSS on models generated from a feeder, against pandapower."""

from contextlib import closing

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from gridsim_adapters.description import describe
from gridsim_adapters.gridlabd import GridlabdSolver
from gridsim_adapters.opendss import OpenDssSolver
from support import ev9, model_of

from gridsim.errors import InputError
from gridsim.grid.conformance import CHECKS
from gridsim.grid.distribution.building import add_homes
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solver import NotConvergedError
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver

SOLVERS = [GridlabdSolver, OpenDssSolver]
both = pytest.mark.parametrize("solver", SOLVERS)


def feeder_of(net):
    scenario = ev9()
    return add_homes(scenario, scenario.grid, net, 4)


def three_windings(vk_hv_percent=10):
    """With a core, a tap, phase shifts, and a switch that has an impedance."""
    net = generate_network(4)
    net.trafo["in_service"] = False
    middle, shed = pp.create_bus(net, 10), pp.create_bus(net, 0.4)
    tap = {"side": "hv", "pos": 1, "neutral": 0, "step_percent": 2, "changer_type": "Ratio"}
    pp.create_transformer3w_from_parameters(
        *(net, 0, middle, 1, 20, 10, 0.4, 0.06, 0.04, 0.02),
        *(vk_hv_percent, 4, 4.5, 1, 0.5, 0.6, 0.1, 0.5, 30, 150),
        name="works",
        **{f"tap_{key}": value for key, value in tap.items()},
    )
    pp.create_ward(net, middle, 0.01, 0.004, 0.002, 0.001)
    pp.create_switch(net, 4, shed, "b", z_ohm=0.01)
    pp.create_sgen(net, shed, 0.003)
    return net


def two_sources():
    """They meet through transformers with equal phase shifts, one of them lossless."""
    net = generate_network(4)
    net.trafo[["shift_degree", "vkr_percent"]] = 150.0, 0.0
    other = pp.create_bus(net, 10)
    pp.create_ext_grid(net, other, vm_pu=1.01, va_degree=0.5)
    pp.create_transformer(net, other, 5, "0.25 MVA 10/0.4 kV")
    return net


def twin_sources():
    """At the homes' own level, so that both are watched; and other load beside a home."""
    net = generate_network(4)
    net.ext_grid["bus"], net.trafo["in_service"] = 1, False
    pp.create_ext_grid(net, 1)
    pp.create_sgen(net, 3, 0.002)
    return net


@both
@pytest.mark.parametrize("check", CHECKS)
def test_conformance(solver, check):
    check(solver)


@pytest.mark.parametrize(
    "network", [three_windings, two_sources, twin_sources, pandapower.networks.case33bw]
)
def test_harder_networks_match_pandapower(network):
    feeder = feeder_of(network())
    flows = []
    for solver in (PandapowerSolver, *SOLVERS):
        solver.check(ev9(), feeder)
        with closing(solver(feeder)) as solving:
            solving.flow.load_kw[:], solving.flow.load_kvar[:] = [1, 4, -2, 3], 0.5
            solving.solve(0)
            flows.append(np.hstack(solving.flow[:-2]))
    np.testing.assert_allclose(flows[1:], [flows[0]] * 2, rtol=1e-5, atol=1e-5)


@both
def test_elements_that_cannot_be_written_are_named(solver):
    net = generate_network(4)
    pp.create_gen(net, 3, 0.001, name="turbine")
    pp.create_load(net, 0, 0.001, const_z_p_percent=50, name="kiln")
    with pytest.raises(InputError, match=r"gen 0 \('turbine'\); load 4 \('kiln'\), which depends"):
        solver.check(ev9(), feeder_of(net))


@both
def test_a_phase_shift_around_a_loop_is_refused(solver):
    net = generate_network(4)
    pp.create_transformer_from_parameters(net, 0, 1, 0.01, 20, 0.4, 1, 4, 0, 0, shift_degree=2)
    with pytest.raises(InputError, match="in a loop with a phase shift"):
        solver.check(ev9(), feeder_of(net))


def test_gridlabd_refuses_a_negative_winding():
    with pytest.raises(InputError, match=r"trafo3w 0 \('works'\), which has a negative impedance"):
        GridlabdSolver.check(ev9(), feeder_of(three_windings(vk_hv_percent=25)))


@both
def test_no_name_reaches_a_model(solver):
    net = generate_network(4)
    for table in ("bus", "line", "trafo", "load", "ext_grid"):
        net[table]["name"] = "x;}\n#system touch injected\nDOScmd touch injected"
    assert "injected" not in solver.write(describe(feeder_of(net)))


@both
def test_divergence_is_reported_in_its_own_step_and_time_may_go_back(solver):
    with closing(solver(feeder_of(generate_network(4)))) as solving:
        for time_s in (900, 1800, 2700):  # a steady load, which GridLAB-D does not iterate on
            solving.flow.load_kw[:] = 1
            solving.solve(time_s)
        solving.flow.load_kw[:] = 40
        with pytest.raises(NotConvergedError):
            solving.solve(3600)
        for time_s, kw in ((4500, 1), (0, 0.5)):
            solving.flow.load_kw[:] = kw
            solving.solve(time_s)
            assert solving.flow.transformer_kw[0] == pytest.approx(4 * kw, rel=0.01)


@pytest.mark.parametrize("name", ["gridlabd", "opendss"])
def test_a_missing_simulator_is_named_with_its_install_command(name, monkeypatch):
    monkeypatch.setattr("gridsim.grid.extras.find_spec", lambda module: None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{name}\]"'):
        model_of(ev9({"grid.solver": name}))
