"""How many training days Parallel Transfer Learning saves, on ev9.yaml's evaluation days.

A method has learned once its mean `par` is within 3% of DWL's after 29 days, and stays there.
With `--tune`, it compares DWL's own settings instead, on earlier days and other seeds.
"""

import sys
from itertools import product

import pandas as pd
from harness import ROOT, print_table

import gridsim

DAYS = [1, 2, 3, 4, 5, 6, 9, 19, 29]
WITHIN = 1.03
TUNING = {"seed": 100, "evaluation_start": "2016-02-02", "evaluation_days": 17}
ALTERNATIVES = {
    "alpha": [0.02, 0.5],
    "gamma": [0.4],
    "epsilon": [0.05, 0.5],
    "cooperation": [0.0, 1.0],
    "resolution": [2],
}


def mean_par(methods: dict[str, dict], **keys: object) -> pd.DataFrame:
    """By training days and method."""
    methods = {label: {"type": "dwl", **settings} for label, settings in methods.items()}
    keys |= {"methods": methods, "sweep": {"training_days": DAYS}}
    scenario = gridsim.load(
        ROOT / "scenarios/ev9.yaml", keys | {"engine": "compiled", "detail": "none"}
    )
    runs = gridsim.run(scenario).runs
    assert runs["unserved_kwh"].max() == 0
    return runs.pivot_table("par", "training_days", "method", observed=True)


def days_needed(par: pd.Series, final_par: float) -> float:
    stays = (par <= WITHIN * final_par)[::-1].cummin()
    return stays[stays].index.min()


def report(title: str, par: pd.DataFrame) -> None:
    """The first column is the reference."""
    needed = par.apply(days_needed, final_par=par.iloc[-1, 0])
    shown = [1, 2, 3, 5, 9, 29]
    rows = [
        [label, *(f"{par.at[day, label]:.3f}" for day in shown), days, needed.iloc[0] / days]
        for label, days in needed.items()
    ]
    print_table(title, ["method", *(f"day {day}" for day in shown), "days needed", "gain"], rows)


def compare_transfer() -> None:
    schemes = {name: {"transfer": name} for name in ("none", "q", "w", "q+w")}
    report("Defaults", mean_par(schemes))
    pair = {name: schemes[name] for name in ("none", "q+w")}
    report("Hourly steps: a quarter of the experience a day", mean_par(pair, step_minutes=60))
    mixed = gridsim.load(ROOT / "scenarios/ev90.yaml").fleet.model_dump(mode="json") | {"count": 9}
    report("Nine of ev90.yaml's mixed cars", mean_par(pair, fleet=mixed))
    finer = {name: settings | {"resolution": 4} for name, settings in schemes.items()}
    report("Four times the states", mean_par(finer))
    rules = product(
        ["greatest_change", "most_visited", "converged"], ["blend", "if_unknown", "consistent"]
    )
    variants = {f"{s}, {m}": {"select": s, "merge": m, "resolution": 4} for s, m in rules}
    report("Each rule, with those states", mean_par({"none": finer["none"]} | variants))


def tune() -> None:
    methods = {"defaults": {"transfer": "none"}}
    for key, values in ALTERNATIVES.items():
        methods |= {f"{key} {value}": {"transfer": "none", key: value} for value in values}
    report("DWL alone, on the tuning days", mean_par(methods, **TUNING))


if __name__ == "__main__":
    tune() if "--tune" in sys.argv else compare_transfer()
