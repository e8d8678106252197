"""Short versions of the shipped scenarios, and comparisons that many tests need."""

from pathlib import Path

import pandas as pd

import gridsim
from gridsim.experiments.tables import label_types
from gridsim.registry import case_class

ROOT = Path(__file__).parents[1]


def ev9(overrides=None, **keys):
    """Nine cars for three days of training and two of evaluation, under DWL with transfer."""
    short = {"runs": 1, "training_days": 3, "evaluation_days": 2}
    methods = {"methods": {"dwl": {"type": "dwl", "transfer": "q+w"}}}
    return gridsim.load(ROOT / "scenarios/ev9.yaml", short | methods | keys | (overrides or {}))


def mixed_street(**keys):
    """The same homes with a tariff, and with solar, batteries and heat pumps."""
    devices = {name: {"count": 2} for name in ("pv", "batteries", "heat_pumps")}
    return ev9(**devices | {"tariff": [{"start": "00:00", "price": 0.3}]} | keys)


def basu10(overrides=None, **keys):
    """Ten units with no network, and 30 episodes of Q-learning."""
    short = {"runs": 1, "grid.network": None}
    methods = {"methods": {"q": {"type": "q_learning", "episodes": 30}}}
    return gridsim.load(ROOT / "scenarios/basu10.yaml", short | methods | keys | (overrides or {}))


def made_up(scenario, **columns):
    """Results with these columns, whose rows go by sweep point, then method, then run."""
    results = gridsim.Results(scenario, {}, [], {})
    labels = [
        {"method": method, **point, "run": run}
        for point in results.points
        for method in scenario.methods
        for run in range(scenario.runs)
    ]
    results.tables = {
        "runs": pd.DataFrame(labels)
        .astype(label_types(scenario.methods, results.sweep))
        .assign(**columns)
    }
    return results


def model_of(scenario, label=None, run=0):
    """An untrained model of this method, or of the first."""
    case = case_class(scenario.kind)(scenario)
    return case.model(label or next(iter(scenario.methods)), run)


def assert_same_results(first, second):
    """Every table is identical to the last bit, apart from timings."""
    assert first.tables.keys() == second.tables.keys()
    for name in first.tables:
        left, right = (r.tables[name].filter(regex="(?<!_s)$") for r in (first, second))
        pd.testing.assert_frame_equal(left, right, check_exact=True, obj=name)
