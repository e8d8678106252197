"""gridsim's cost-emission front for the ten-unit system, beside pymoo's NSGA-II."""

from time import perf_counter

import moocore
import numpy as np
from harness import ROOT, best_time_s, print_machine, print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import gridsim
from gridsim.dispatch.inputs.data import read_demand_mw, read_system
from gridsim.dispatch.optimum import pareto_front

POPULATION, GENERATIONS = 100, 2000


class Dispatch(Problem):
    """Vectorised over the population. A gene is a share of a unit's ramp window, so only the
    slack, the first unit, can break a limit."""

    def __init__(self, system, demand_mw):
        self.units, self.b, self.demand_mw = system.units, system.b_matrix, demand_mw
        genes = len(demand_mw) * (len(self.units) - 1)
        super().__init__(n_var=genes, n_obj=2, n_ieq_constr=1, xl=0.0, xu=1.0)

    def _evaluate(self, x, out, *args, **kwargs):
        u, b, free = self.units, self.b, self.units[1:]
        shares = x.reshape(len(x), len(self.demand_mw), -1)
        others, low, high = np.empty_like(shares), free["p_min_mw"], free["p_max_mw"]
        for hour in range(len(self.demand_mw)):
            now = others[:, hour] = low + shares[:, hour] * (high - low)
            low = np.maximum(free["p_min_mw"], now - free["ramp_down_mw"])
            high = np.minimum(free["p_max_mw"], now + free["ramp_up_mw"])
        linear = 2 * others @ b[0, 1:] - 1
        constant = self.demand_mw + ((others @ b[1:, 1:] - 1) * others).sum(axis=2)
        slack = (-linear - np.sqrt(linear**2 - 4 * b[0, 0] * constant)) / (2 * b[0, 0])
        p = np.concatenate([slack[..., None], others], axis=2)
        ripple = abs(u["d"] * np.sin(u["e"] * (u["p_min_mw"] - p)))
        cost = u["a"] + (u["b"] + u["c"] * p) * p + ripple
        emissions = (
            u["alpha"] + (u["beta"] + u["gamma"] * p) * p + u["eta"] * np.exp(u["delta"] * p)
        )
        out["F"] = np.column_stack([cost.sum(axis=(1, 2)), emissions.sum(axis=(1, 2))])
        limits = np.maximum(slack - u[0]["p_max_mw"], u[0]["p_min_mw"] - slack)
        ramps = np.maximum(
            np.diff(slack) - u[0]["ramp_up_mw"], -np.diff(slack) - u[0]["ramp_down_mw"]
        )
        out["G"] = np.maximum(np.hstack([limits, ramps]), 0).sum(axis=1)


def main():
    print_machine("pymoo", "clarabel")
    scenario = gridsim.load(ROOT / "scenarios/basu10.yaml")
    data = read_system(scenario)[1], read_demand_mw(scenario).to_numpy()
    front = pareto_front(*data)
    ours, our_s = (
        np.column_stack([front.cost, front.emissions]),
        best_time_s(lambda: pareto_front(*data)),
    )
    started = perf_counter()
    theirs = minimize(Dispatch(*data), NSGA2(POPULATION), ("n_gen", GENERATIONS), seed=1).F
    their_s = perf_counter() - started
    corner = 1.01 * np.vstack([ours, theirs]).max(axis=0)
    rows = [
        (
            name,
            len(f),
            *(round(least) for least in f.min(axis=0)),
            moocore.hypervolume(f, ref=corner) / 1e9,
            s,
        )
        for name, f, s in (("gridsim", ours, our_s), ("NSGA-II", theirs, their_s))
    ]
    columns = [
        "Front",
        "Points",
        "Least cost, $",
        "Least emissions, lb",
        "Hypervolume, 1e9",
        "Time, s",
    ]
    print_table(f"NSGA-II has {POPULATION} members and {GENERATIONS:,} generations", columns, rows)
    beaten = (ours[:, None] < theirs).all(axis=2).any(axis=0).sum()
    print(
        f"gridsim dominates {beaten} of {len(theirs)} points, {their_s / our_s:.1f} times sooner."
    )


if __name__ == "__main__":
    main()
