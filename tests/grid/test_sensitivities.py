import numpy as np
import pandapower as pp
import pytest
from pytest import approx

from gridsim.grid.distribution.gauges import create_gauges
from gridsim.grid.distribution.paths import find_paths, read_cables
from gridsim.grid.distribution.sensitivities import find_districts, sensitivities
from gridsim.grid.elements import empty_network
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.grid.solvers.reference import ReferenceSolver

CABLE = "NAYY 4x50 SE"


def test_slopes_worked_out_on_paper(place):
    """V (400 - V) = 0.75 P gives 300 V at 40 kW, and dV/dP = -0.75 / 200 V for each W."""
    net = empty_network()
    source, house = pp.create_buses(net, 2, 0.4)
    pp.create_ext_grid(net, source)
    pp.create_line_from_parameters(net, source, house, 1, 0.75, 1e-9, 0, 0.1)
    found = sensitivities(place(net, 1, buses=[1]), CompiledSolver, np.array([40.0]), np.zeros(1))
    assert [*found.low_pu, *found.high_pu] == approx([0.75, 0.75])
    assert found.low_pu_per_kw[0] == approx([-3.75 / 400], rel=0.01)
    assert found.loading_percent_per_kw[:, 0] == approx([3.75 / 0.75 / 3**0.5] * 2, rel=0.01)
    assert (found.elements.tolist(), found.phases.tolist()) == ([0, 1], [-1, -1])


def test_they_predict_a_nearby_unbalanced_flow(street, place):
    feeder, kw = place(street, 6, traces=6, phases="abc"), np.full(6, 1.5)
    found, truth = sensitivities(feeder, CompiledSolver, kw, kw / 3), ReferenceSolver(feeder)
    change_kw = np.array([0, 0.1, 0, 0.2, 0.4, -0.2])
    truth.flow.load_kw[:], truth.flow.load_kvar[:] = kw + change_kw, kw / 3
    truth.solve(0)
    assert found.low_pu + found.low_pu_per_kw @ change_kw == approx(truth.flow.voltage_pu, abs=2e-4)
    by_phase = (found.loading_percent + found.loading_percent_per_kw @ change_kw).reshape(-1, 3)
    assert by_phase.max(axis=1) == approx(truth.phase_loadings()[:, 0], rel=0.005)
    assert found.phases.tolist() == [0, 1, 2] * 7
    assert found.high_pu_per_kw[4, 3] > 0  # the neutral's drop lifts the next phase
    assert set(sensitivities(feeder, PandapowerSolver, kw, kw / 3).phases) == {-1}


def test_each_home_has_the_cables_on_its_shortest_way(street, place):
    pp.create_line(street, 1, 7, 0.15, CABLE)  # line 6 closes a ring
    pp.create_line(street, 1, 2, 0.3, CABLE)  # and line 7 is the longer of a pair
    street.line.loc[1, "max_i_ka"] = 99999
    feeder = place(street, 4, buses=[4, 6, 1, 2])
    paths, labels = find_paths(feeder), np.array([branch.label for branch in feeder.branches])
    overloaded = np.zeros((len(labels), 4))
    for by_branch, by_home in zip(np.eye(len(labels)), overloaded, strict=True):
        read_cables(paths, by_branch, by_home)
    assert [sorted(labels[way > 0]) for way in overloaded.T] == [[0, 2], [5, 6], [], [0]]
    percent, by_line = np.ones(4), np.array([30, 99, 50, 99, 99, np.nan, 20, 99])
    read_cables(paths, by_line[labels], percent)
    assert percent.tolist() == [50, 20, 0, 30]


@pytest.mark.parametrize("shared_line", [False, True])
def test_transformers_that_are_probed_together_get_their_own_slopes(place, shared_line):
    net = generate_network(203)
    if shared_line:  # two transformers then feel each other, and the third is apart
        net.trafo.loc[1:, "hv_bus"] = bus = pp.create_bus(net, 20)
        pp.create_line_from_parameters(net, 0, bus, 10, 1.0, 0.4, 0, 0.01)
    feeder, extremes_kw = place(net, 203, traces=203), np.outer([0, 1.0], np.ones(203))
    assert len(set(find_districts(feeder))) == 3 - shared_line
    gauges = create_gauges(feeder, CompiledSolver, extremes_kw)
    alone = sensitivities(feeder, CompiledSolver, extremes_kw[1], np.zeros(203))
    for home in (0, 67, 100, 202):
        sources = gauges.sources[feeder.home_transformers[home]]
        homes, elements = (part[part >= 0] for part in np.split(sources, [gauges.voltage_rows]))
        slopes = np.r_[
            alone.low_pu_per_kw[homes, home], alone.loading_percent_per_kw[elements, home]
        ]
        assert gauges.slopes[home, sources >= 0] == approx(slopes, rel=0.01, abs=1e-6)
