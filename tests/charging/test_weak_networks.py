"""Devices on feeders that run out of voltage, cable or one phase, and the operators' rules."""

from itertools import pairwise

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pytest import approx
from support import ev9, model_of

import gridsim
from gridsim.charging.case import ChargingCase
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver


def spur(folder, km, max_i_ka=0.2):
    """Nine homes along one cable, behind a large transformer."""
    net = pp.create_empty_network(sn_mva=0.1)
    buses = [pp.create_bus(net, kv) for kv in (20, *[0.4] * 10)]
    pp.create_ext_grid(net, buses[0])
    pp.create_transformer(net, buses[0], buses[1], "0.4 MVA 20/0.4 kV")
    for near, far in pairwise(buses[1:]):
        pp.create_line_from_parameters(net, near, far, km / 9, 0.64, 0.3, 0, max_i_ka)
        pp.create_load(net, far, 0)
    pp.to_json(net, str(folder / "spur.json"))
    return {"network": str(folder / "spur.json")}


def evaluate(method, grid, **keys):
    keys = {"fleet": {"charger_kw": 7.4, "trip_kwh": 15}, "training_days": 8} | keys
    methods = {"m": {"type": method} if isinstance(method, str) else method}
    model = model_of(ev9(keys, grid=grid, methods=methods, engine="compiled"))
    model.train()
    return model.evaluate()


@pytest.mark.parametrize("method", ["dwl", "meter_rule"])
@pytest.mark.parametrize(
    ("km", "max_i_ka", "more"),
    [(1.6, 0.2, {}), (0.2, 0.035, {}), (0.1, 0.1, {"phases": "aab"})],
    ids=["voltage", "cable", "phase"],
)
def test_learners_keep_limits_that_uncontrolled_cars_break(tmp_path, method, km, max_i_ka, more):
    grid = spur(tmp_path, km, max_i_ka) | more
    fleet = {"charger_kw": 3.7 if km > 1 else 7.4, "trip_kwh": 12}
    assert evaluate("uncontrolled", grid, fleet=fleet).metrics["violation_hours"] > 3
    metrics = evaluate(method, grid, fleet=fleet).metrics
    assert metrics["violation_hours"] == metrics["unserved_kwh"] == 0


def test_solar_is_curtailed_only_as_far_as_the_voltage_needs(tmp_path):
    keys = {"grid": spur(tmp_path, 1.6), "fleet": [], "pv": {"kw": 25}}
    free, dwl, volt_watt = (
        evaluate(m, **keys).metrics for m in ("uncontrolled", "dwl", "volt_watt")
    )
    assert free["max_voltage_pu"] > 1.11
    assert 1.09 < dwl["max_voltage_pu"] < 1.1
    assert 0 < dwl["curtailed_kwh"] < volt_watt["curtailed_kwh"]
    var = evaluate("volt_var", **keys).metrics
    assert var["max_voltage_pu"] < free["max_voltage_pu"] - 0.02 and var["curtailed_kwh"] == 0


def test_volt_watt_settles_on_its_curve(tmp_path):
    fleet = {"count": 1, "at": 10, "charger_kw": 22, "min_kw": 0, "trip_kwh": 29}
    tables = evaluate("volt_watt", spur(tmp_path, 1), fleet=fleet, homes=0).tables
    step = tables["grid"].iloc[26]
    assert step.charging_kw == approx(22 * (step.min_voltage_pu - 0.9) / 0.04, rel=0.01)
    assert 5 < step.charging_kw < 20


def test_dimming_follows_a_broken_limit_for_its_minutes(tmp_path):
    method = {"type": "dimming", "kw": 2, "minutes": 30}
    fleet = {"charger_kw": 7, "min_kw": 1.38}
    power_kw = evaluate(method, spur(tmp_path, 0.2, 0.06), fleet=fleet).tables["grid"].charging_kw
    assert power_kw[24:30].tolist() == approx([63, 18, 18, 63, 18, 18])


@gridsim.register("watches_the_network")
class Watcher(gridsim.Charger):
    def decide(self):
        return self.max_kw <= self.voltage_most_kw or self.must_charge

    def end_turn(self):
        flow = self.model.solver.flow
        self.model.seen.append((self.home, self.live_voltage_pu, *(a.copy() for a in flow[:2])))


@pytest.mark.parametrize("link", [{"loss": 0.2}, {"delay_minutes": 15}])
def test_cars_that_can_vary_their_power_keep_the_voltage_on_poor_readings(tmp_path, link):
    fleet = {"charger_kw": 7.4, "min_kw": 1.38, "trip_kwh": 12}
    metrics = evaluate("dwl", spur(tmp_path, 1.6), fleet=fleet, communication=link).metrics
    assert metrics["violation_hours"] == metrics["unserved_kwh"] == 0


def test_a_live_voltage_is_near_pandapowers_and_cables_are_read(tmp_path):
    methods = {"m": {"type": "watches_the_network"}}
    model = model_of(ev9(grid=spur(tmp_path, 1.6), fleet={"charger_kw": 3.7}, methods=methods))
    model.seen, judge = [], PandapowerSolver(model.case.feeder)
    for _ in range(30):
        model.step()
    for home, live_pu, judge.flow.load_kw[:], judge.flow.load_kvar[:] in model.seen[17::9]:
        judge.solve(0)
        assert live_pu == approx(judge.flow.voltage_pu[home], abs=0.002) and live_pu < 0.98
    worst = np.nanmax(model.solver.flow.branch_loading_percent)
    assert [charger.cable_loading_percent for charger in model.chargers] == approx([worst] * 9)


def test_a_strong_network_has_no_gauges_and_the_papers_policies():
    model = model_of(ev9())
    assert model.local_policies == ["user", "transformer", "predicted_load"]
    assert model.street.gauges.live.size == 0


def test_an_on_off_charger_rounds_volt_watt_on_both_engines(tmp_path):
    keys = {"grid": spur(tmp_path, 1.2), "fleet.charger_kw": 7.4, "evaluation_days": 1}
    scenarios = (
        ev9(keys, engine=e, methods={"m": {"type": "volt_watt"}}) for e in ("mesa", "compiled")
    )
    mesa, compiled = (model_of(scenario).evaluate().tables["agents"] for scenario in scenarios)
    assert mesa.equals(compiled) and set(mesa.query("step == 24").power_kw) == {0, 7.4}


def test_like_cars_on_a_weak_network_do_not_pile_up_before_they_leave(tmp_path):
    grid, fleet = spur(tmp_path, 1.0), {"charger_kw": 7.4, "trip_kwh": 12}
    dwl, central = (evaluate(m, grid, fleet=fleet) for m in ("dwl", "valley_filling"))
    assert "voltage_limits" in set(dwl.tables["policies"].policy)
    assert dwl.metrics["par"] < 1.3 * central.metrics["par"]


def test_a_network_without_gauges_has_a_notice_if_a_method_would_use_them(monkeypatch):
    def is_noted(method):
        notices = ChargingCase(ev9(methods={"m": {"type": method}})).notices
        return any("no gauges" in notice for notice in notices)

    assert not is_noted("dwl")
    monkeypatch.setattr("gridsim.grid.distribution.gauges.MOST_HOMES", 8)
    assert is_noted("dwl") and not is_noted("uncontrolled")


def workshop(folder, km):
    """The spur, with a load at its far end that is on in every other hour."""
    grid = spur(folder, km)
    net = pp.from_json(grid["network"])
    pp.create_load(net, 10, 0.012, 0.004, name="workshop")
    pp.to_json(net, grid["network"])
    times = pd.date_range("2016-01-01", "2016-04-01", freq="h", name="time")
    pd.DataFrame({"factor": 1 - times.hour % 2}, times).to_csv(path := folder / "shifts.csv")
    return grid | {"profiles": [{"loads": "workshop", "scaling": str(path)}]}


def test_a_live_voltage_shows_the_networks_own_series_in_the_same_step(tmp_path):
    methods = {"m": {"type": "watches_the_network"}}
    grid = workshop(tmp_path, 0.5) | {"voltage_pu": {"min": 0.95, "max": 1.05}}
    model = model_of(ev9(grid=grid, methods=methods))
    model.seen, voltages_pu = [], []
    for _ in range(36):
        model.step()
        if model.seen:
            home, live_pu, *_ = model.seen[-1]  # the last turn, after which no load changes
            voltages_pu.append(model.solver.flow.voltage_pu[home])
            assert live_pu == approx(voltages_pu[-1], abs=0.003)
    assert abs(np.diff(voltages_pu)).max() > 0.025


def test_cars_make_room_for_the_networks_own_series(tmp_path):
    fleet = {"charger_kw": 7.4, "trip_kwh": 15}
    metrics = evaluate("meter_rule", workshop(tmp_path, 1.0), fleet=fleet).metrics
    assert metrics["violation_hours"] == metrics["unserved_kwh"] == 0
