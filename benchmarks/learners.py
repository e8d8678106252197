"""The dispatch learners: their quality on Basu's ten units, and on random systems."""

import numpy as np
from harness import ROOT, print_machine, print_table
from systems import random_scenario, varied_days

import gridsim

BASU10 = ROOT / "scenarios/basu10.yaml"
METHODS = {
    "q_learning": {"type": "q_learning"},
    "q_learning 1:0": {"type": "q_learning", "weights": {"cost": 1}},
    "q_learning, no layer": {"type": "q_learning", "shared_layer": False},
    "q_learning, no layer, objectives": {
        "type": "q_learning",
        "shared_layer": False,
        "slack_counterfactual": "objectives",
    },
    "tlq": {"type": "tlq"},
    "counterfactual 1:0": {"type": "counterfactual"},
    "counterfactual 1:2": {"type": "counterfactual", "weights": {"emissions": 2}},
    "counterfactual 1:10.5": {"type": "counterfactual", "weights": {"emissions": 10.5}},
    "counterfactual 1:0, slack only": {"type": "counterfactual", "partners": "slack"},
}
RANDOM_SYSTEMS = [(3, 24, 0.3), (8, 24, 0.3), (8, 24, 0.05), (30, 24, 0.1), (100, 1, 0.3)]


def quality() -> None:
    scenario = gridsim.load(BASU10, {"runs": 10, "grid.network": None, "methods": METHODS})
    rows = []
    for label, runs in gridsim.run(scenario).runs.groupby("method", observed=True):
        totals = (round(runs[name].mean()) for name in ("cost", "emissions"))
        rows.append([label, *totals, runs.gap_percent.mean(), int(runs.feasible.sum())])
    print_table("basu10, ten seeds", ["Method", "$", "lb", "Gap, %", "Feasible"], rows)


def on_random_systems() -> None:
    methods = {kind: {"type": kind} for kind in ("counterfactual", "q_learning", "tlq")}
    methods["q_learning"] = METHODS["q_learning, no layer, objectives"]
    rows = []
    for units, hours, ramp in RANDOM_SYSTEMS:
        scenario = random_scenario(units, hours, draw=7, ramp=ramp, methods=methods, runs=2)
        by_method = gridsim.run(scenario).runs.groupby("method", observed=True)
        cells = (f"{r.gap_percent.mean():.2f} ({r.feasible.sum()})" for _, r in by_method)
        rows.append([units, hours, round(100 * ramp), *cells])
    title = "Random systems: the mean gap in %, and how many of two runs are feasible"
    print_table(title, ["Units", "Hours", "Ramp, % of range", *methods], rows)


def on_unseen_days() -> None:
    path = ROOT / "scenarios/basu10_unseen.yaml"
    scenarios = {"Ten units": gridsim.load(path)}
    scenarios["1% forecast error"] = gridsim.load(path, {"forecast_error": 0.01})
    for units, ramp, zones in ((6, 0.3, 0), (15, 0.15, 0), (6, 0.3, 2)):
        scenario = random_scenario(units, 24, draw=11, ramp=ramp, zones=zones, runs=1)
        past, unseen = (
            varied_days(np.array(scenario.demand), *days) for days in ((200, 1), (10, 2))
        )
        keys = {"training_demand": past.tolist(), "demand": unseen.tolist()}
        keys["methods"] = scenarios["Ten units"].methods
        scenarios[f"{units} random units" + ", with zones" * bool(zones)] = scenario.model_copy(
            update=keys
        )
    rows = []
    for name, scenario in scenarios.items():
        runs = gridsim.run(scenario, jobs=1).runs
        cells = (f"{r.gap_percent:.2f} ({r.feasible_days_percent:.0f})" for r in runs.itertuples())
        rows.append([name, *cells, runs.train_s[0]])
    title = "Unseen days: the gap in %, and the share of days that are feasible"
    print_table(title, ["System", *runs.method, "actor's training, s"], rows)


if __name__ == "__main__":
    print_machine()
    quality()
    on_random_systems()
    on_unseen_days()
