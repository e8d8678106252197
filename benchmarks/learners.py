"""The dispatch learners: their quality over ten seeds, and their speed as the system grows."""

import numpy as np
import pandas as pd
from harness import ROOT, best_time_s, print_machine, print_table

import gridsim
from gridsim.dispatch.case import DispatchCase

BASU10 = ROOT / "scenarios/basu10.yaml"
UNITS = pd.read_csv(ROOT / "data/basu10/generators.csv")
DEMAND_MW = pd.read_csv(ROOT / "data/basu10/demand.csv").demand_mw
B_MATRIX = np.loadtxt(ROOT / "data/basu10/b_matrix.csv", delimiter=",")
METHODS = {
    "q_learning": {"type": "q_learning"},
    "tlq": {"type": "tlq"},
    "counterfactual 1:0": {"type": "counterfactual"},
    "counterfactual 1:2": {"type": "counterfactual", "weights": {"emissions": 2}},
    "counterfactual 1:10.5": {"type": "counterfactual", "weights": {"emissions": 10.5}},
    "counterfactual 1:0, slack only": {"type": "counterfactual", "partners": "slack"},
}


def quality() -> None:
    scenario = gridsim.load(BASU10, {"runs": 10, "grid.network": None, "methods": METHODS})
    rows = []
    for label, runs in gridsim.run(scenario).runs.groupby("method", observed=True):
        totals = (round(runs[name].mean()) for name in ("cost", "emissions"))
        rows.append([label, *totals, runs.gap_percent.mean(), int(runs.feasible.sum())])
    print_table("basu10, ten seeds", ["Method", "$", "lb", "Gap, %", "Feasible"], rows)


def steps_per_s(kind: str, copies: int, lossy: bool, engine: str, steps: float) -> float:
    """Agent-steps of training a second, on copies of the ten units."""
    units = pd.concat([UNITS] * copies, ignore_index=True)
    episodes = max(1, round(steps / (24 * (len(units) - 1))))
    keys = {
        "generators": units.assign(name="G" + (units.index + 1).astype(str)).to_dict("records"),
        "demand": (DEMAND_MW * copies).tolist(),
        "grid": {"b_matrix": np.kron(np.eye(copies), B_MATRIX).tolist()} if lossy else {},
        "engine": engine,
        "methods": {"m": {"type": kind, "episodes": episodes}},
    }
    case = DispatchCase(gridsim.load(BASU10, keys))
    time_s = best_time_s(lambda: case.model("m").train(), repeats=2)
    return episodes * 24 * (len(units) - 1) / time_s


def speed() -> None:
    rows = []
    for kind, steps in (("q_learning", 4.3e6), ("tlq", 2e6), ("counterfactual", 4e5)):
        for copies, lossy in ((1, True), (1, False), (10, False), (10, True)):
            compiled = steps_per_s(kind, copies, lossy, "auto", steps)
            mesa = steps_per_s(kind, copies, lossy, "mesa", 5e4)
            losses = "B-matrix" if lossy else "none"
            rows.append([kind, 10 * copies, losses, compiled / 1e6, mesa / 1e6, compiled / mesa])
    columns = ["Learner", "Units", "Losses", "Compiled", "Mesa", "Ratio"]
    print_table("Training, million agent-steps a second on one core", columns, rows)


if __name__ == "__main__":
    print_machine()
    quality()
    speed()
