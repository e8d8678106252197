"""Hosting capacity, on made-up runs whose answers are worked out by hand."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from support import ev9, made_up

import gridsim
from gridsim.experiments import comparison, hosting
from gridsim.grid.networks.generated import generate_network

RULE = {"rule": {"type": "uncontrolled"}}
LIMITS = {"max_loading_percent": {"max": 100}, "min_voltage_pu": {"min": 0.9}}


def with_table(results, name, *rows):
    """Every run gets these rows."""
    labels = results.runs[["method", *results.swept, "run"]]
    results.tables[name] = labels.merge(pd.DataFrame(rows), how="cross")
    return results


@pytest.fixture
def five_placements():
    """The sweep is listed out of order. A row below is one value, and a column one run."""
    results = made_up(
        ev9(runs=5, methods=RULE, sweep={"fleet.count": [3, 9, 6]}, limits=LIMITS),
        max_loading_percent=np.ravel(
            [[101, 90, 90, 90, 90], [99, 99, 130, 102, 99], [99, 101, 95, 95, 99]]
        ),
        min_voltage_pu=np.ravel([[0.95] * 5, [0.95, 0.95, 0.89, 0.85, 0.9], [0.95] * 5]),
        unserved_kwh=np.repeat([1.0, 7, 2], 5),
    )
    cable = {"kind": "line", "name": "spur", "max_loading_percent": 101}
    with_table(results, "branches", cable | {"name": "main", "max_loading_percent": 50}, cable)
    buses = ({"name": "farm", "min_voltage_pu": 0.85}, {"name": "shop", "min_voltage_pu": 0.95})
    return with_table(results, "buses", *buses)


def test_each_run_holds_until_it_first_fails(five_placements):
    table = five_placements.hosting.fillna({"capacity": -1, "fails_at": -1, "unserved_kwh": -1})
    assert table[["capacity", "fails_at", "element", "unserved_kwh"]].to_numpy().tolist() == [
        [-1, 3, "spur", -1],
        [3, 6, "spur", 1],  # it holds again at 9, which does not count
        [6, 9, "spur", 2],  # the loading passes 100% a seventh of the way, before the voltage
        [6, 9, "farm", 2],  # the voltage passes 0.9 pu half way, before the loading
        [9, -1, None, 7],
    ]


def test_the_table_gives_the_spread_and_what_binds(five_placements):
    _, (_, table, _) = comparison.summary_tables(five_placements, tests=False)
    assert table.iloc[0].tolist() == [
        *("rule", "none", "3", "none", "6", "≥ 9", "≥ 9"),
        *("line 'spur'", "3 of 5", "3.0"),
    ]


def test_the_longest_violation_binds_and_a_failed_run_counts():
    sweep = {"fleet.count": [1, 2], "step_minutes": [30, 60]}
    limits = {"violation_hours": {"max": 0}, "unserved_kwh": {"max": 0}}
    results = made_up(
        ev9(runs=2, methods=RULE, sweep=sweep, limits=limits),
        violation_hours=[0, 0, 0, 0, 3, 0, 0, 0],
        unserved_kwh=[0, 0, 0, 0, 0, 4, 0, 0],
    )
    results.tables["runs"] = results.runs[:-1]
    cable = {"kind": "line", "element": "spur", "hours": 1}
    with_table(results, "violations", cable, {"kind": "low_voltage", "element": "farm", "hours": 3})
    table = results.hosting.set_index(["step_minutes", "run"])
    assert table.capacity.tolist() == [1, 1, 2, 1]
    assert table.limit.fillna("").tolist() == ["violation_hours", "unserved_kwh", "", "failed"]
    assert table.element.tolist() == ["farm", None, None, None]
    assert hosting.summary(results).never_fails.tolist() == [0, 1]


@pytest.mark.parametrize(
    "keys", [{"sweep": {"fleet.count": [1]}}, {"sweep": {"training_days": [1]}, "limits": LIMITS}]
)
def test_other_studies_have_no_hosting_capacity(keys):
    results = made_up(ev9(methods=RULE, **keys), par=1.0)
    assert results.hosting.empty and comparison.hosting_table(results).empty


def test_the_capacity_for_solar_is_the_number_of_homes_before_the_far_one(tmp_path):
    """One home hangs on a long spur, and only its own panels can lift a voltage past the limit."""
    net = generate_network(4, 100)
    net.line.loc[3, "length_km"] = 3.0
    pp.to_json(net, str(tmp_path / "spur.json"))
    hours = pd.date_range("2016", "2017", freq="h", name="time")
    pd.DataFrame({"sun": 1.0}, hours).to_csv(tmp_path / "sun.csv")
    pv = {"kw": 5, "profile": tmp_path / "sun.csv"}  # 5 kW through 1.9 ohm is a rise of 0.06 pu
    grid = {"network": tmp_path / "spur.json", "loads": [0, 1, 2, 3], "voltage_pu": {"max": 1.03}}
    scenario = ev9(
        {"fleet": {"count": 0}, "pv": pv, "step_minutes": 60, "evaluation_days": 1},
        **{"runs": 4, "homes": 4, "grid": grid, "methods": RULE},
        sweep={"pv.share": [0.25, 0.5, 0.75, 1.0]},
        limits={"violation_hours": {"max": 0}},
    )
    results = gridsim.run(scenario, jobs=1)
    devices = results.tables["devices"]
    first_share = devices[devices.home == 3].groupby("run")["pv.share"].min()
    table = results.hosting
    assert table.fails_at.tolist() == first_share.tolist() and first_share.nunique() > 1
    assert (set(table.kind), set(table.element)) == ({"high_voltage"}, {"home 4"})
    assert table.curtailed_kwh.max() == 0


def test_a_saved_study_has_the_table(five_placements, tmp_path, monkeypatch):
    monkeypatch.setattr("gridsim.viz.report.render_report", lambda results: "")
    five_placements.write(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/hosting.csv").element[3] == "farm"
