import numpy as np
import pytest

from gridsim.grid.distribution.building import add_homes
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.networks.generated import generate_network
from gridsim.scenario.base import Scenario


@pytest.fixture
def scenario():
    """Enough of one to report faults."""
    return Scenario.model_construct(kind="charging", methods={})


@pytest.fixture
def street():
    """Bus 0 is the supply, 1 the busbar, and 2 to 7 have loads 0 to 5."""
    net = generate_network(6)
    net.line["length_km"] = 0.1
    return net


@pytest.fixture
def place(scenario):
    def build(net, homes, traces=None, **keys):
        meters = traces and tuple(f"meter {number}" for number in range(traces))
        return add_homes(scenario, FeederGrid(**keys), net, homes, meters)

    return build


@pytest.fixture
def solve():
    """Solve the same seeded loads with each solver, and return their flows."""

    def run(*solvers, seed=0):
        homes, rng = len(solvers[0].flow.load_kw), np.random.default_rng(seed)
        loads = rng.uniform(-1, 4, homes), rng.uniform(0, 1, homes)
        for solver in solvers:
            solver.flow.load_kw[:], solver.flow.load_kvar[:] = loads
            solver.solve(0)
        return [solver.flow for solver in solvers]

    return run
