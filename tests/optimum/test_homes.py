"""`optimum` and `mpc` over all devices: against a separate program, the bounds and the network."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from least_bill import Home
from pytest import approx
from support import ev9, made_up, model_of

import gridsim
from gridsim.charging.optimum.limits import open_network
from gridsim.devices.own import DEVICE_KIND
from gridsim.experiments.statistics import gap_percent
from gridsim.registry import registered

CHEAPEST = {"type": "optimum", "objective": "cost"}
NIGHT_RATE = [{"start": "00:00", "price": 0.1}, {"start": "05:00", "price": 0.3}]


def evaluate(method, **keys):
    keys = {"methods": {"m": method}, "step_minutes": 60, "training_days": 0} | keys
    with model_of(ev9(**keys)) as model:
        model.train()
        return model.evaluate()


def write(path, **columns):
    table = pd.DataFrame(columns)
    table.index = pd.date_range("2024-01-01 12:00", periods=len(table), freq="h", name="time")
    table.to_csv(path)
    return str(path)


def hourly_rates(prices):
    return [{"start": f"{(12 + h) % 24}:00", "price": float(p)} for h, p in enumerate(prices)]


def mixed_street(seed):
    """Stays that span noon or are too short, prices below zero, and exports that pay more."""
    rng = np.random.default_rng(seed)
    arrive = int(rng.integers(24))
    car = {"count": 2, "charger_kw": {"min": 3, "max": 7}, "battery_kwh": 40, "efficiency": 0.9}
    car |= {"trip_kwh": {"min": 0, "max": 20}, "arrive": {"mean": f"{arrive}:10", "sd_minutes": 90}}
    car["depart"] = {"mean": f"{(arrive + rng.integers(4, 20)) % 24}:00", "sd_minutes": 90}
    kinds = [{}, {"taper_soc": 0.7}, {"min_kw": 1.4, "taper_soc": 0.8}, {"discharge_kw": 5}]
    kinds.append({"min_kw": 1.4, "discharge_kw": 5})
    return {
        "seed": seed,
        "homes": 4,
        "grid": {"rating_kva": 200},
        "fleet": [car | kinds[kind] for kind in rng.choice(len(kinds), 2)],
        **{kind: {"share": 0.5} for kind in ("pv", "batteries", "heat_pumps")},
        "tariff": hourly_rates(rng.uniform(-0.05 if seed % 2 else 0.1, 0.4, 24)),
        "export_tariff": [{"start": "00:00", "price": 0.04}],
    }


def spur(path, km, homes=8):
    net = pp.create_empty_network()
    supply, *buses = pp.create_buses(net, homes + 2, [20] + [0.4] * (homes + 1))
    pp.create_ext_grid(net, supply)
    pp.create_transformer(net, supply, buses[0], "0.4 MVA 20/0.4 kV")
    pp.create_lines(net, buses[:-1], buses[1:], km / homes, "NAYY 4x50 SE")
    pp.create_loads(net, buses[1:], 0.0)
    pp.to_json(net, path := str(path / "spur.json"))
    return {"homes": homes, "grid": {"network": path}, "tariff": NIGHT_RATE}


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 6])  # 5 holds too, but is slow
def test_the_least_bill_is_that_of_a_separate_program(seed, tmp_path):
    rng, least_kw, out_kw = np.random.default_rng(seed), (0, 1.4, 6)[seed % 3], 6 * (seed % 2)
    price, sold = rng.uniform(-0.1 if seed > 3 else 0.15, 0.5, 24), rng.uniform(0, 0.15, 24)
    load_kw, sun = rng.uniform(0.2, 2, (2, 24)), rng.random(24) * (abs(np.arange(24) - 12) > 6)
    fleet = {"count": 1, "charger_kw": 6, "min_kw": least_kw, "efficiency": 0.9, "trip_kwh": 13}
    metrics = evaluate(
        CHEAPEST,
        base_load=write(tmp_path / "load.csv", a_kw=load_kw[0], b_kw=load_kw[1]),
        fleet=fleet | ({"discharge_kw": out_kw} if out_kw else {}),
        pv={"kw": 4, "profile": write(tmp_path / "sun.csv", sun_kw=sun)},
        batteries={"round_trip": 0.81},
        heat_pumps={"count": 1, "placement": "in_order"},
        tariff=hourly_rates(price),
        export_tariff=hourly_rates(sold),
        **{"homes": 2, "grid": {"rating_kva": 200}, "evaluation_days": 1, "outdoor_c": 2},
    ).metrics
    homes = [Home(kw) for kw in load_kw]
    for home in homes:
        home.solar(4 * sun / sun.max())
        home.store(range(24), 0, 0, 10, 5, 5, 0.9, 0.04)
    homes[0].fill(homes[0].store(range(6, 20), 17, 9, 30, 6, out_kw, 0.9, 0.04, least_kw), 30)
    homes[0].house(2, price.max())
    least = sum(home.least_bill(price, sold) for home in homes)
    assert metrics["bill"] == approx(least, rel=1e-3)
    assert metrics["bill_bound"] <= least + 1e-6
    assert metrics["bill_bound"] == approx(least, abs=1e-5) or seed > 3 or least_kw


@pytest.mark.parametrize("seed", [0, 2, 3, 5])  # 1 holds too, but takes HiGHS seconds
def test_the_planners_serve_everyone_and_no_method_beats_a_bound(seed):
    share = {"share": 0.6 if seed > 1 else 1}
    methods = {
        (kind, objective): {"type": kind, "objective": objective} | share
        for kind in ("optimum", "mpc")
        for objective in ("cost", "peak")
    } | {(kind, ""): {"type": kind} | share for kind in ("uncontrolled", "meter_rule")}
    runs = pd.DataFrame(
        {k: evaluate(m, **mixed_street(seed)).metrics for k, m in methods.items()}
    ).T
    cheapest, flattest = runs.loc["optimum", "cost"], runs.loc["optimum", "peak"]
    assert runs.unserved_kwh.tolist() == approx([runs.unserved_kwh.iloc[-2]] * 6, abs=1e-6)
    assert runs.discomfort_kelvin_hours.tolist() == approx([0] * len(runs), abs=1e-6)
    assert cheapest.bill_bound - 1e-6 <= runs.bill.min() == approx(cheapest.bill, rel=0.02)
    assert flattest.peak_bound_kw - 1e-6 <= runs.lossless_peak_kw.min()
    assert flattest.lossless_peak_kw < runs.lossless_peak_kw["uncontrolled", ""]


def test_planning_day_by_day_costs_next_to_nothing(monkeypatch):
    keys = mixed_street(0) | {"evaluation_days": 5, "fleet": {"count": 2, "min_kw": 0}}
    monkeypatch.setattr("gridsim.charging.optimum.foresight.AT_ONCE", 0)
    metrics = evaluate(CHEAPEST, **keys).metrics
    assert metrics["bill_bound"] - 1e-6 <= metrics["bill"] < 1.001 * metrics["bill_bound"]


def test_a_battery_levels_the_load_as_worked_out_on_paper(tmp_path):
    """One hour of 4 kW in a day of 1 kW: a lossless battery spreads the 3 kWh over 12 hours."""
    load = write(tmp_path / "load.csv", home_kw=1 + 3.0 * (np.arange(24) == 11))
    keys = {"homes": 1, "grid": {"rating_kva": 50}, "fleet": {"count": 0}, "evaluation_days": 1}
    outcome = evaluate({"type": "optimum"}, base_load=load, batteries={"round_trip": 1}, **keys)
    assert outcome.metrics["lossless_peak_kw"] == approx(1.25)
    assert outcome.metrics["peak_bound_kw"] == approx(1.25, rel=1e-3)


@pytest.mark.parametrize("charger", [{}, {"min_kw": 1.4}])
@pytest.mark.parametrize("kind", ["optimum", "mpc"])
@pytest.mark.parametrize("objective", ["peak", "cost"])
def test_far_cars_take_turns_on_a_long_spur(kind, objective, charger, tmp_path):
    keys = spur(tmp_path, 2.9) | {
        "fleet": {"count": 8, "charger_kw": 3.7, "trip_kwh": 12} | charger
    }
    assert evaluate({"type": "valley_filling"}, **keys).metrics["violation_hours"] > 0
    outcome = evaluate({"type": kind, "objective": objective}, **keys)
    assert (outcome.metrics["violation_hours"], outcome.metrics["unserved_kwh"]) == (0, 0)
    assert not any("limits" in notice for notice in outcome.notices)


@pytest.mark.parametrize("kind", ["optimum", "mpc"])
def test_far_cars_that_hardly_fit_beside_each_other_are_all_served(kind, tmp_path):
    fleet = {"count": 8, "charger_kw": 7.4, "trip_kwh": {"min": 6, "max": 18}}
    fleet |= {"arrive": {"mean": "18:00", "sd_minutes": 60}}
    keys = spur(tmp_path, 2.6) | {"fleet": fleet, "step_minutes": 15, "tariff": None}
    metrics = evaluate({"type": kind}, **keys).metrics
    assert (metrics["violation_hours"], metrics["unserved_kwh"]) == (0, 0)


def test_mpc_sees_that_like_cars_all_leave_within_one_block():
    fleet = {"count": 20, "charger_kw": 3.7, "trip_kwh": 10, "depart": "07:20"}
    keys = {"homes": 20, "grid": {"rating_kva": 200}, "fleet": fleet, "step_minutes": 15}
    mpc, valley = (
        evaluate({"type": kind}, evaluation_days=4, **keys).metrics["par"]
        for kind in ("mpc", "valley_filling")
    )
    assert mpc < 1.03 * valley


@pytest.mark.parametrize("kind", ["optimum", "mpc"])
def test_solar_is_curtailed_only_as_far_as_the_voltage_needs(kind, tmp_path):
    keys = spur(tmp_path, 1.5) | {"fleet": {"count": 0}, "pv": {"kw": 40}}
    keys["export_tariff"] = [{"start": "00:00", "price": 0.05}]
    free = evaluate({"type": "uncontrolled"}, **keys).tables["grid"]
    outcome = evaluate({"type": kind, "objective": "cost"}, **keys)
    grid, high = outcome.tables["grid"], free.max_voltage_pu > 1.1
    assert high.any() and grid.max_voltage_pu[high].between(1.095, 1.1).all()
    assert grid.pv_kw[~high].tolist() == approx(free.pv_kw[~high].tolist(), rel=0.01)


@pytest.mark.parametrize("kind", ["optimum", "mpc"])
def test_where_no_plan_keeps_the_limits_cars_are_served_and_the_excess_is_spread(kind):
    keys = {"fleet": {"count": 9, "charger_kw": 7, "min_kw": 0, "trip_kwh": 22}}
    outcome = evaluate({"type": kind, "objective": "cost"}, tariff=NIGHT_RATE, **keys)
    flattest = evaluate({"type": "optimum"}, **keys).metrics["max_loading_percent"]
    assert outcome.metrics["unserved_kwh"] == 0
    assert 100 < flattest <= outcome.metrics["max_loading_percent"] < 150
    assert any("network's limits" in notice for notice in outcome.notices)


def test_out_of_time_the_plan_is_rough_but_sound():
    outcome = evaluate(CHEAPEST | {"time_limit_s": 1e-9}, **mixed_street(0))
    assert outcome.metrics["unserved_kwh"] == approx(outcome.metrics["unservable_kwh"])
    assert (
        outcome.metrics["bill"]
        < evaluate({"type": "uncontrolled"}, **mixed_street(0)).metrics["bill"]
    )
    assert np.isnan(outcome.metrics["bill_bound"])
    assert any("time_limit_s" in notice for notice in outcome.notices)


def test_a_users_device_is_planned_by_mpc_and_left_alone_by_the_optimum(monkeypatch):
    class Tank(gridsim.Device):
        kw, capacity_kwh = 2, 8

        def use_kw(self):
            return 2.0 * (self.hour in (7, 19))

    monkeypatch.setitem(registered(DEVICE_KIND), "tank", Tank)
    keys = {"devices": {"tank": {"count": 2}}, "fleet": {"count": 0}, "tariff": NIGHT_RATE}
    free, best, mpc = (
        evaluate(method, evaluation_days=4, **keys)
        for method in ({"type": "uncontrolled"}, CHEAPEST, CHEAPEST | {"type": "mpc"})
    )
    assert best.metrics["bill"] == free.metrics["bill"] > mpc.metrics["bill"]
    assert mpc.metrics["shortfall_kwh_hours"] == 0
    assert "bill_bound" not in best.metrics and any("your own" in n for n in best.notices)


@pytest.mark.parametrize("objective", ["cost", "peak"])
def test_mpc_decides_the_same_whatever_the_future_holds(objective):
    """From one step on, the loads, prices, weather and trips all change."""
    method, now = {"type": "mpc", "objective": objective}, 30

    def power_kw(change):
        keys = mixed_street(1) | {"fleet.0.leaves_early": {"sd_minutes": 60}, "step_minutes": 60}
        model = model_of(ev9(methods={"m": method}, **keys | {"grid": {"rating_kva": 20}}))
        inputs, visits = model.case.inputs, model.environment.visits
        step = model.case.evaluation_steps.start + now
        if change:
            inputs.homes.profiles_kw.reshape(-1, inputs.homes.profiles_kw.shape[2])[step:] *= 2
            inputs.base_kw[step:] *= 2
            inputs.forecast_kw[step + 24 :] *= 2
            for name in inputs.conditions.dtype.names:
                inputs.conditions[name][step:] *= 0.8
                inputs.expected[name][step + 24 :] *= 0.8
            visits["trip_kwh"][visits["arrive"] >= step] /= 2
            later = visits["depart"] > np.maximum(visits["arrive"], step) + 3
            for name, steps in (("depart", -2), ("depart_step", -2), ("early", 2)):
                visits[name][later & (visits["early"] > 0)] += steps
        return model.evaluate().tables["agents"].pivot(index="step", columns="agent").power_kw

    first, second = power_kw(False), power_kw(True)
    assert first[:now].to_numpy() == approx(second[:now].to_numpy(), abs=1e-9)
    assert not first[now:].equals(second[now:])


def test_a_bill_needs_a_tariff():
    with pytest.raises(gridsim.InputError, match="needs a `tariff`"):
        evaluate(CHEAPEST)


def test_the_gap_follows_the_optimums_objective():
    def gap(objective, par):
        methods = {"a": {"type": "uncontrolled"}, "best": CHEAPEST | {"objective": objective}}
        columns = {"par": par, "bill": [15, 10], "lossless_peak_kw": [12, 10], "peak_kw": [9, 1]}
        return gap_percent(made_up(ev9(methods=methods, tariff=NIGHT_RATE), **columns))[0]

    assert [gap("cost", [2, 1]), gap("peak", [2, 1]), gap("peak", np.nan)] == [50, 100, 20]


def test_the_slopes_of_several_transformers_predict_the_flow():
    network = open_network(model_of(ev9(homes=203, grid={"phases": "abc"})).case)
    load_kw, idle = np.full(203, 1.5), np.zeros(203)
    for home in (5, 70, 202):
        change = network.excess(load_kw + 0.1 * (np.arange(203) == home), idle, 0)
        change -= (before := network.excess(load_kw, idle, 0))
        told = before > -99  # an excess stops at -100
        assert network.slopes(homes=home)[told] == approx(10 * change[told], rel=0.05, abs=0.05)
