import numpy as np
import pytest
from pytest import approx
from support import ev9

from gridsim import RunError
from gridsim.grid.circuit import CompiledSolver
from gridsim.grid.feeder import build_feeder
from gridsim.grid.pandapower_solver import PandapowerSolver
from gridsim.grid.schema import FeederGrid


@pytest.mark.parametrize("homes", [9, 250])
def test_the_compiled_flow_matches_pandapower(homes):
    feeder, rng = build_feeder(ev9(), FeederGrid(), homes), np.random.default_rng(0)
    ours, theirs = CompiledSolver(feeder), PandapowerSolver(feeder)
    for _ in range(4):
        loads = rng.uniform(-1, 4, homes), rng.uniform(0, 1, homes)
        for solver in (ours, theirs):
            solver.flow.load_kw[:], solver.flow.load_kvar[:] = loads
            solver.solve(0)
        assert ours.flow.voltage_pu == approx(theirs.flow.voltage_pu, abs=1e-6)
        for mine, reference in zip(ours.flow, theirs.flow, strict=True):
            assert mine == approx(reference, rel=1e-4)
        supplied_kw = 1000 * theirs.net.res_ext_grid.p_mw.sum()
        assert loads[0].sum() + ours.flow.loss_kw[0] == approx(supplied_kw)


def test_the_audit_stops_on_a_wrong_voltage():
    with pytest.raises(RunError, match="disagrees"):
        PandapowerSolver(build_feeder(ev9(), FeederGrid(), 9)).audit("noon", 0.0, 0.99999)
