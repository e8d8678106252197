"""A day of case118 with ramps and binding line limits, beside PyPSA with HiGHS. In CPU time."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandapower as pp
import pandas as pd
import pypsa
from harness import ROOT, one_core, print_machine, print_table
from pandapower.converter.pypower import to_ppc
from pandapower.networks import case118

import gridsim
from gridsim.dispatch.case import DispatchCase
from gridsim.dispatch.optimum import memo

LINE_MW, RAMP_SHARE = 150, 0.2  # pandapower's case118 has no ratings or ramps of its own
SHAPE = pd.read_csv(ROOT / "data/basu10/demand.csv").demand_mw.to_numpy() / 2150


def rated_case118():
    """With linear costs, which suit HiGHS best."""
    net = case118()
    net.line["max_i_ka"] = LINE_MW / 3**0.5 / net.bus.vn_kv[net.line.from_bus].to_numpy()
    for table in (net.gen, net.ext_grid):
        table["ramp_up_mw"] = table["ramp_down_mw"] = RAMP_SHARE * table.max_p_mw
    net.poly_cost["cp2_eur_per_mw2"] = 0.0
    return net


def by_gridsim(net):
    """Times reading the file, shift factors, checking the demand, the optimum and its bound."""
    with TemporaryDirectory() as folder:
        pp.to_json(net, path := str(Path(folder, "case118.json")))
        keys = {"grid": {"network": path, "losses": "none"}}
        keys["demand"] = (SHAPE * net.load.p_mw.sum()).tolist()
        scenario = gridsim.load(ROOT / "scenarios/pjm5.yaml", keys)
        memo.solve_once.cache_clear()
        started = process_time()
        cost = DispatchCase(scenario).yardstick.optimum((1.0, 0.0)).cost
        return process_time() - started, cost


def by_pypsa(net):
    """Only `optimize` is timed. Also returns how many line-hours are at their limits."""
    network, branch = pypsa.Network(), to_ppc(net, init="flat")["branch"].real
    network.set_snapshots(range(len(SHAPE)))
    network.add("Bus", net.bus.index.astype(str))
    ends = branch[:, :2].astype(int).astype(str)
    names = [f"branch {row}" for row in range(len(branch))]
    reactance = branch[:, 3] * branch[:, 8] / net.sn_mva
    network.add("Line", names, bus0=ends[:, 0], bus1=ends[:, 1], x=reactance, s_nom=branch[:, 5])
    loads = pd.DataFrame(np.outer(SHAPE, net.load.p_mw)).add_prefix("load ")
    network.add("Load", loads.columns, bus=net.load.bus.astype(str).to_numpy(), p_set=loads)
    for cost in net.poly_cost.itertuples():
        unit = net[cost.et].loc[cost.element]
        network.add(
            "Generator",
            f"{cost.et} {cost.element}",
            bus=str(unit.bus),
            p_nom=unit.max_p_mw,
            marginal_cost=cost.cp1_eur_per_mw,
            ramp_limit_up=RAMP_SHARE,
            ramp_limit_down=RAMP_SHARE,
        )
    started = process_time()
    network.optimize(solver_options={"threads": 1, "output_flag": False})
    elapsed_s = process_time() - started
    binding = (network.lines_t.p0.abs() > 0.9999 * network.lines.s_nom).sum().sum()
    return elapsed_s, network.objective, int(binding)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    one_core()
    print_machine("pypsa", "highspy")
    warnings.simplefilter("ignore", FutureWarning)
    net = rated_case118()
    ours_s, cost = min(by_gridsim(net) for _ in range(5))
    theirs_s, their_cost, binding = min(by_pypsa(net) for _ in range(5))
    row = binding, f"{cost:,.0f}", f"{their_cost:,.0f}", ours_s, theirs_s, ours_s / theirs_s
    columns = ["Binding", "gridsim, $", "PyPSA, $", "gridsim, s", "PyPSA, s", "Ratio"]
    print_table("A day of case118", columns, [row])
