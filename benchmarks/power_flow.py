"""The compiled power flow beside power-grid-model's batch methods and pandapower.

All solve the same steps of household load, with cars charging at night, to the same tolerance on
one thread. power-grid-model gets its quickest path: a batch with columnar updates that returns
voltage magnitudes alone, where gridsim also reads every branch. Its linear methods are left out, as
they meet no tolerance. In the unbalanced flows the homes take the three phases in turn.
"""

from functools import partial

import numpy as np
import pandas as pd
from gridsim_adapters.power_grid_model_input import convert
from harness import ROOT, best_time_s, print_machine, print_table
from power_grid_model import ComponentType, DatasetType, PowerGridModel, initialize_array

import gridsim
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Floats, kernel
from gridsim.grid.distribution.building import add_homes, build_feeder
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.networks.loading import load_network
from gridsim.grid.pandapower_internals import BusBranchModel
from gridsim.grid.solver import Solver
from gridsim.grid.solvers.audit import Auditor
from gridsim.grid.solvers.circuit import (
    TOLERANCE_PU,
    AcState,
    CompiledSolver,
    solve_ac,
    start_afresh,
)
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.scenario.base import Scenario

STEPS = 960
FEEDERS = {
    "lv9": (ROOT / "data/feeders/lv9.json", 9),
    "Kerber suburb": ("kerber_vorstadtnetz_kabel_1", 146),
    "IEEE European LV": ("ieee_european_lv_asymmetric", 55),
    "generated": (None, 1000),
}
PUBLIC = (
    *("case33bw", "cigre_network_lv", "cigre_network_mv", "dickert_lv_network"),
    *("ieee_european_lv_asymmetric", "kerber_dorfnetz", "kerber_landnetz_freileitung_1"),
    *("kerber_landnetz_kabel_2", "lv_schutterwald", "mv_oberrhein", "simple_mv_open_ring_net"),
    *("synthetic_voltage_control_lv_network", "1-LV-semiurb4--2-sw", "1-MV-urban--0-sw"),
    *("example_simple", "case14", "case30"),  # with generators that hold a voltage
)


@kernel
def solve_steps(ac: AcState, kw: Floats, kvar: Floats, voltage_pu: Floats, flat: bool) -> None:
    """As the compiled loop calls it. With `flat`, no step starts from the last one's solution."""
    for step in range(len(kw)):
        for home in range(kw.shape[1]):
            ac.flow.load_kw[home], ac.flow.load_kvar[home] = kw[step, home], kvar[step, home]
        if flat:
            start_afresh(ac)
        solve_ac(ac)
        for home in range(kw.shape[1]):
            voltage_pu[step, home] = ac.flow.voltage_pu[home]


def home_loads(homes: int) -> tuple[Floats, Floats]:
    trace_kw = pd.read_csv(ROOT / "data/households/households9.csv", index_col=0).to_numpy()
    days = [trace_kw[96 * (h // 9 % 60) :][:STEPS, h % 9] for h in range(homes)]
    base_kw, hour = np.column_stack(days), np.arange(STEPS)[:, None] / 4
    start_hour = np.random.default_rng(0).normal(18, 1.5, homes)
    return base_kw + 1.43 * ((hour - start_hour) % 24 < 7), base_kw / 3


def peer_batch(feeder: Feeder, kw: Floats, kvar: Floats) -> partial:
    components = convert(feeder).components
    assert ComponentType.sym_load not in components, "every load must be a home"
    if feeder.is_unbalanced:
        kind, shares = ComponentType.asym_load, feeder.phase_shares
        kw, kvar = kw[..., None] * shares, kvar[..., None] * shares
    else:
        kind, homes = ComponentType.sym_load, components.pop(ComponentType.asym_load)
        components[kind] = initialize_array(DatasetType.input, kind, len(homes))
        for field in ("id", "node", "status", "type"):
            components[kind][field] = homes[field]
    return partial(
        PowerGridModel(components).calculate_power_flow,
        symmetric=not feeder.is_unbalanced,
        update_data={kind: {"p_specified": 1e3 * kw, "q_specified": 1e3 * kvar}},
        error_tolerance=TOLERANCE_PU,
        threading=-1,
        output_component_types={ComponentType.node: ["u_pu"]},
    )


def step_by_step(solver: Solver, kw: Floats, kvar: Floats) -> None:
    for solver.flow.load_kw[:], solver.flow.load_kvar[:] in zip(kw, kvar, strict=True):
        solver.solve(0)


def compare(name: str, feeder: Feeder) -> list[object]:
    kw, kvar = home_loads(len(feeder.home_loads))
    solver, voltage_pu, batch = (
        CompiledSolver(feeder),
        np.zeros_like(kw),
        peer_batch(feeder, kw, kvar),
    )
    solve = BoundKernels(solver.state)[solve_steps]
    ours_s, flat_s = (
        best_time_s(partial(solve, kw, kvar, voltage_pu, flat), 9) / STEPS for flat in (False, True)
    )
    python_s = best_time_s(partial(step_by_step, solver, kw, kvar), 9) / STEPS
    peer_s, method = min(
        (best_time_s(partial(batch, calculation_method=method), 5) / STEPS, method)
        for method in ("iterative_current", "newton_raphson")
    )
    nodes = feeder.net.bus.index.get_indexer(feeder.home_buses)
    theirs_pu = batch()[ComponentType.node]["u_pu"][:, nodes]
    if feeder.is_unbalanced:
        theirs_pu, pandapower_s = theirs_pu[:, np.arange(len(nodes)), feeder.home_phases], np.nan
    else:
        reference = PandapowerSolver(feeder)
        pandapower_s = best_time_s(partial(step_by_step, reference, kw[:10], kvar[:10])) / 10
    gap_pu = np.abs(theirs_pu - voltage_pu).max()
    times_us = [1e6 * time_s for time_s in (ours_s, flat_s, python_s, peer_s, pandapower_s)]
    ratios = [peer_s / ours_s, peer_s / flat_s]
    return [name, len(feeder.net.bus), *times_us, method, *ratios, f"{gap_pu:.0e}"]


def fixed_costs(scenario: Scenario, homes: int) -> list[object]:
    def set_up() -> Solver:
        return CompiledSolver(add_homes(scenario, FeederGrid(), generate_network(homes), homes))

    def audit() -> None:
        auditor = Auditor(solver.feeder)
        for step in range(72, 76):
            step_by_step(solver, kw[[step]], kvar[[step]])
            auditor.flow.load_kw[:], auditor.flow.load_kvar[:] = kw[step], kvar[step]
            auditor.audit("", transformer_kw=solver.flow.transformer_kw.sum())

    solver, (kw, kvar) = set_up(), home_loads(homes)
    return [homes, 1000 * best_time_s(set_up), 1000 * best_time_s(audit)]


def agreement(scenario: Scenario, name: str) -> list[object]:
    """With homes in place of two thirds of the loads, at the lightest and heaviest steps."""
    net = load_network(scenario, name)
    homes = max(1, 2 * (len(net.load) + len(net.asymmetric_load)) // 3)
    feeder = add_homes(scenario, FeederGrid(phases="balanced"), net, homes)
    kw, kvar = home_loads(homes)
    ours, theirs, gap_pu = CompiledSolver(feeder), PandapowerSolver(feeder), 0.0
    assert isinstance(ours, CompiledSolver)
    for step in (kw.sum(axis=1).argmin(), kw.sum(axis=1).argmax()):
        for solver in (ours, theirs):
            step_by_step(solver, kw[[step]], kvar[[step]])
        every_bus = BusBranchModel(theirs.net).voltage[feeder.circuit.pandapower_buses]
        gap_pu = max(gap_pu, np.abs(ours.state.voltage - every_bus).max())
    return [name, len(net.bus), len(feeder.transformers), f"{gap_pu:.0e}"]


def main() -> None:
    print_machine("power-grid-model")
    scenario = gridsim.load(ROOT / "scenarios/ev9.yaml")
    times = ["compiled", "from flat", "from Python", "power-grid-model", "pandapower"]
    columns = ["Feeder", "Buses", *times, "Its best method", "Ratio", "Ratio, flat", "Gap, pu"]
    for title, phases in (("balanced", "balanced"), ("unbalanced", "abc")):
        rows = [
            compare(name, build_feeder(scenario, FeederGrid(network=network, phases=phases), homes))
            for name, (network, homes) in FEEDERS.items()
        ]
        print_table(f"Microseconds for one {title} power flow", columns, rows)

    rows = [fixed_costs(scenario, homes) for homes in (9, 100, 1000, 10000)]
    columns = ["Homes", "Building and factorising the feeder", "pandapower's audit of four steps"]
    print_table("Milliseconds of fixed cost", columns, rows)

    rows = [agreement(scenario, name) for name in PUBLIC]
    columns = ["Network", "Buses", "Transformers", "Largest gap at any bus, pu"]
    print_table("The compiled solver against pandapower", columns, rows)


if __name__ == "__main__":
    main()
