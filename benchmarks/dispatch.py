"""Dispatch training on both paths, and the optimum, from 5 to 100 units, on one core."""

from functools import partial

import numpy as np
import pandas as pd
from harness import ROOT, best_time_s, print_machine, print_table

import gridsim
from gridsim.dispatch.data import read_demand_mw, read_system
from gridsim.dispatch.optimum import optimise


def scenario(units, **keys):
    """A shipped system, or lossless copies of the ten units with the demand scaled to match."""
    keys |= {"runs": 3, "gap": False}
    if units <= 10:
        return gridsim.load(ROOT / f"scenarios/basu{units}.yaml", keys | {"grid.network": None})
    copies, data = units // 10, ROOT / "data/basu10"
    table = pd.concat([pd.read_csv(data / "generators.csv")] * copies)
    table["name"] = [f"G{unit + 1}" for unit in range(units)]
    demand_mw = copies * pd.read_csv(data / "demand.csv").demand_mw
    keys |= {"generators": table.to_dict("records"), "demand": demand_mw.tolist(), "grid": {}}
    return gridsim.load(ROOT / "scenarios/basu10.yaml", keys)


def training(units, engine, **method):
    """The best of three runs: agent-steps/s, and seconds."""
    runs = gridsim.run(scenario(units, engine=engine, methods={"timed": method}), jobs=1).runs
    return float(np.max(runs.train_agent_steps / runs.train_s)), float(runs.train_s.min())


def main():
    print_machine()
    rows = []
    for units in (5, 10, 100):
        compiled, _ = training(units, "compiled", type="q_learning", episodes=20_000)
        mesa, _ = training(units, "mesa", type="q_learning", episodes=5_000 // units)
        _, counterfactual_s = training(units, "compiled", type="counterfactual")
        data = read_system(scenario(units))[1], read_demand_mw(scenario(units))
        optimum_s = best_time_s(partial(optimise, *data, 1, 0), 2)
        rows.append((units, compiled, mesa, compiled / mesa, counterfactual_s, optimum_s))
    columns = ["Units", "Compiled", "Mesa", "Ratio", "counterfactual, s", "optimum, s"]
    print_table("Q-learning in agent-steps/s, and one run of the other methods", columns, rows)


if __name__ == "__main__":
    main()
