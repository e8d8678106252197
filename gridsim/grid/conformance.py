"""The checks that every solver must pass. pandapower is the reference.

Run them with `check_solver(MySolver)`, or `python -m gridsim.grid.conformance NAME` for an
installed solver. Each of `CHECKS` takes the solver's class and raises `AssertionError`, so pytest
can be parametrised over them. A solver must solve the plain street; any other network it may
instead refuse, in `Solver.check`.
"""

import sys
from collections.abc import Callable
from contextlib import closing

import numpy as np
import pandapower as pp
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from gridsim.errors import InputError, RunError
from gridsim.grid.distribution.building import add_homes
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.elements import Network, copy_network
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solver import NotConvergedError, Solver, solver_class
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.scenario.base import Scenario

HOMES = 6
STEP_S = 900.0
TOLERANCES = {  # relative and absolute
    "transformer_kw": (0.005, 0.005),
    "voltage_pu": (0, 0.002),
    "min_voltage_pu": (0, 0.002),
    "loading_percent": (0.01, 0.1),
    "loss_kw": (0.05, 0.005),
    "branch_loading_percent": (0.01, 0.1),
    "bus_voltage_pu": (0, 0.002),
}


class _Bare(Scenario):
    grid: FeederGrid = FeederGrid()


_SCENARIO = _Bare.model_construct(kind="conformance", methods={})


def _street() -> Network:
    """Long enough that a mistake shows in the voltages."""
    net = generate_network(HOMES)
    net.line["length_km"] = 0.1
    return net


def _feeder(net: Network | None = None, homes: int = HOMES) -> Feeder:
    grid = FeederGrid(loads=list(range(homes)))
    return add_homes(_SCENARIO, grid, _street() if net is None else net, homes)


def _solve(solver: Solver, step: int, level_kw: float) -> None:
    """Unequal loads around this level, so that homes in the wrong order are noticed."""
    shares = np.linspace(0.2, 1.8, len(solver.flow.load_kw))
    solver.flow.load_kw[:], solver.flow.load_kvar[:] = (
        level_kw * shares,
        level_kw * shares[::-1] / 3,
    )
    solver.solve(step * STEP_S)


def _compare(solver: type[Solver], feeder: Feeder, levels_kw: tuple[float, ...]) -> None:
    reference = PandapowerSolver(feeder)
    with closing(solver(feeder)) as tested:
        flow = tested.flow  # the model keeps these arrays, so they must be written in place
        for step, level_kw in enumerate(levels_kw):
            _solve(tested, step, level_kw)
            _solve(reference, step, level_kw)
            for name, (relative, absolute) in TOLERANCES.items():
                ours, theirs = getattr(flow, name), getattr(reference.flow, name)
                if name in ("branch_loading_percent", "bus_voltage_pu") and np.isnan(ours).all():
                    continue  # the results then say that these are unknown
                assert_allclose(ours, theirs, relative, absolute, err_msg=f"{name}, step {step}")


def _compare_unless_refused(solver: type[Solver], net: Network, homes: int = HOMES) -> None:
    feeder = _feeder(net, homes)
    try:
        solver.check(_SCENARIO, feeder)
    except InputError:
        return
    _compare(solver, feeder, (0.5, 3.0))


def follows_each_step_without_lag(solver: type[Solver]) -> None:
    """Light load, overload, none and export, each seen in the step that applies it."""
    feeder = _feeder()
    solver.check(_SCENARIO, feeder)
    _compare(solver, feeder, (0.5, 4.0, 0.0, -2.0, 1.0, 1.0))


def measures_each_transformer(solver: type[Solver]) -> None:
    net = _street()
    busbar, house = pp.create_buses(net, 2, vn_kv=0.4)
    pp.create_transformer_from_parameters(net, 0, busbar, 0.025, 20, 0.4, 1.2, 4.5, 0, 0)
    pp.create_line(net, busbar, house, 0.2, "NAYY 4x50 SE")
    pp.create_load(net, house, 0.0)
    _compare_unless_refused(solver, net, HOMES + 1)


def honours_branches_in_parallel(solver: type[Solver]) -> None:
    net = _street()
    pp.create_transformer_from_parameters(net, 0, 1, 0.025, 20, 0.4, 1.2, 4.5, 0.05, 0.3)
    pp.create_line(net, 3, 2, 0.2, "NAYY 4x50 SE")
    pp.create_switch(net, 5, 6, "b")  # across a line
    _compare_unless_refused(solver, net)


def keeps_other_loads_and_generation(solver: type[Solver]) -> None:
    net = _street()
    pp.create_load(net, 4, 0.006, 0.002, scaling=0.5)
    pp.create_load(net, 5, 0.05, in_service=False)
    pp.create_sgen(net, 7, 0.005)
    _compare_unless_refused(solver, net)


def honours_taps_and_source_voltage(solver: type[Solver]) -> None:
    net = _street()
    tap = {"side": "hv", "neutral": 0, "min": -2, "max": 2, "step_percent": 2.5, "pos": -1}
    net.trafo = net.trafo.assign(
        **{f"tap_{k}": v for k, v in tap.items()}, tap_changer_type="Ratio"
    )
    net.ext_grid["vm_pu"] = 1.02
    _compare_unless_refused(solver, net)


def honours_meshes_switches_and_outages(solver: type[Solver]) -> None:
    net = _street()
    pp.create_line(net, 1, 5, 0.2, "NAYY 4x50 SE")
    pp.create_line(net, 1, 6, 0.1, "NAYY 4x50 SE", in_service=False)
    pp.create_switch(net, 7, pp.create_line(net, 1, 7, 0.1, "NAYY 4x50 SE"), "l", closed=False)
    pp.create_switch(net, 7, pp.create_bus(net, 0.4), "b", closed=False)
    _compare_unless_refused(solver, net)


def honours_shunts(solver: type[Solver]) -> None:
    net = _street()
    pp.create_shunt(net, 7, q_mvar=-0.005, p_mw=0.001)
    _compare_unless_refused(solver, net)


def reports_a_step_with_no_solution(solver: type[Solver]) -> None:
    with closing(solver(_feeder())) as tested:
        _solve(tested, 0, 1.0)
        try:
            _solve(tested, 1, 500.0)
        except (NotConvergedError, RunError):
            return
    raise AssertionError("3 MW through an 11 kVA transformer must raise NotConvergedError")


def keeps_runs_apart(solver: type[Solver]) -> None:
    """Solvers share their feeder, so none may change it, its loads, or another solver."""
    feeder = _feeder()
    before = copy_network(feeder.net)
    with closing(solver(feeder)) as first, closing(solver(feeder)) as second:
        _solve(first, 0, 1.0)
        expected = [array.copy() for array in first.flow]
        _solve(second, 0, 3.0)
        first.solve(STEP_S)
        assert_array_equal(first.flow.load_kw, expected[0], "a solver must not change the loads")
        assert_allclose(np.hstack(first.flow), np.hstack(expected), rtol=1e-3, atol=1e-3)
        first.close()  # and once more on leaving
    for table in ("bus", "line", "trafo", "load", "res_bus"):
        assert_frame_equal(feeder.net[table], before[table], obj=f"feeder.net.{table}")


CHECKS: tuple[Callable[[type[Solver]], None], ...] = (
    follows_each_step_without_lag,
    measures_each_transformer,
    honours_branches_in_parallel,
    keeps_other_loads_and_generation,
    honours_taps_and_source_voltage,
    honours_meshes_switches_and_outages,
    honours_shunts,
    reports_a_step_with_no_solution,
    keeps_runs_apart,
)


def check_solver(solver: type[Solver]) -> None:
    """Run every check, and raise one `AssertionError` that lists those that fail."""
    failures = []
    for check in CHECKS:
        try:
            check(solver)
        except AssertionError as error:
            failures.append(f"{check.__name__}: {error}")
    if failures:
        raise AssertionError("\n\n".join(failures))


if __name__ == "__main__":
    try:
        for name in sys.argv[1:] or ["compiled"]:
            check_solver(solver_class(_SCENARIO, name))
            print(f"{name} passes all {len(CHECKS)} checks.")
    except (AssertionError, InputError) as failure:
        sys.exit(str(failure))
