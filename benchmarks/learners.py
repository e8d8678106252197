"""The dispatch learners: their quality over ten seeds."""

from harness import ROOT, print_machine, print_table

import gridsim

BASU10 = ROOT / "scenarios/basu10.yaml"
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


if __name__ == "__main__":
    print_machine()
    quality()
