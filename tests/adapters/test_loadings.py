"""Every outside solver gives pandapower's loading of each branch and voltage at each bus."""

from contextlib import closing

import numpy as np
import pandapower as pp
import pandapower.networks as pn
import pytest
from gridsim_adapters.gridlabd import GridlabdSolver
from gridsim_adapters.opendss import OpenDssSolver
from gridsim_adapters.power_grid_model import PowerGridModelSolver
from support import ev9

from gridsim.grid.distribution.building import add_homes
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver

HOMES = 4


def cigre_lv():
    return pn.create_cigre_network_lv()


def cigre_mv():
    """Its open switches leave cables that carry only their charging current."""
    return pn.create_cigre_network_mv(with_der="pv_wind")


def cigre_mv_meshed():
    net = cigre_mv()
    net.switch["closed"] = True
    return net


def derated_ring():
    net = pn.simple_mv_open_ring_net()
    net.switch["closed"] = True
    net.line["parallel"], net.line["df"] = [2, 1, 3, 1, 1, 2], [0.8, 1, 0.5, 0.9, 1, 1]
    net.line["length_km"] *= 5
    return net


def awkward_street():
    """Lines side by side, bypassed, unrated and out of service, and a transformer with no home."""
    net = generate_network(HOMES)
    pp.create_line(net, 3, 2, 0.2, "NAYY 4x50 SE")
    pp.create_switch(net, 4, 5, "b")
    net.line.loc[3, "c_nf_per_km"] = 1e6
    pp.create_line_from_parameters(net, 1, 4, 0.3, 0.6, 0.1, 0, 99999)
    pp.create_line(net, 1, 5, 0.1, "NAYY 4x50 SE", in_service=False)
    works = pp.create_bus(net, 0.4)
    pp.create_transformer(net, 0, works, "0.25 MVA 20/0.4 kV", parallel=2, df=0.9)
    pp.create_sgen(net, works, 0.3)
    return net


@pytest.fixture(
    scope="module", params=[cigre_lv, cigre_mv, cigre_mv_meshed, derated_ring, awkward_street]
)
def feeder(request):
    scenario = ev9()
    return add_homes(scenario, scenario.grid, request.param(), HOMES)


def flow_of(solver, feeder):
    with closing(solver(feeder)) as solving:
        rng = np.random.default_rng(0)
        solving.flow.load_kw[:] = rng.uniform(-3, 6, HOMES)
        solving.flow.load_kvar[:] = rng.uniform(0, 1, HOMES)
        solving.solve(0)
        return solving.flow


@pytest.mark.parametrize("solver", [PowerGridModelSolver, OpenDssSolver, GridlabdSolver])
def test_loadings_and_voltages_agree_with_pandapower(solver, feeder):
    ours, theirs = flow_of(solver, feeder), flow_of(PandapowerSolver, feeder)
    assert np.isfinite(np.hstack(ours)).all()
    assert theirs.branch_loading_percent.max() > 2
    assert ours.branch_loading_percent == pytest.approx(theirs.branch_loading_percent, abs=0.01)
    for name in ("voltage_pu", "bus_voltage_pu"):
        for own in (name, name.replace("voltage", "high_voltage")):
            assert getattr(ours, own) == pytest.approx(getattr(theirs, name), abs=1e-5)
