"""Streets with every kind of device: balances, bounds and bills, and values from paper."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ev9, model_of

import gridsim
from gridsim.devices.heat_pump import cop

NIGHT = [{"start": "00:00", "price": 0.1}, {"start": "06:00", "price": 0.3}]
FLAT = [{"start": "00:00", "price": 0.2}]
METHODS = ["uncontrolled", "timer", "meter_rule", "dwl", "volt_watt", "volt_var", "dimming"]


def evaluate(method="uncontrolled", **keys):
    method = {"type": method} if isinstance(method, str) else method
    keys = {"engine": "compiled", "methods": {"m": method}, "step_minutes": 30} | keys
    model = model_of(ev9(keys))
    model.train()
    return model, model.evaluate()


def by_step(outcome, column="power_kw"):
    return outcome.tables["agents"].pivot(index="step", columns="agent", values=column).to_numpy()


def mixed_street(seed):
    rng = np.random.default_rng(seed)
    trips = {"trip_kwh": {"mean": 8, "sd": 4}, "battery_kwh": 40, "placement": "random"}
    trips |= {"arrive": {"mean": "18:00", "sd_minutes": 120}, "efficiency": 0.9, "charger_kw": 7}
    prices = [{"start": f"{h}:00", "price": rng.uniform(-0.1, 0.5)} for h in (0, 5, 11, 16, 21)]
    return {
        "seed": seed,
        "grid": {"rating_kva": float(rng.uniform(25, 60))},
        "fleet": [
            trips | {"count": 3, "taper_soc": 0.8, "plug_in_share": 0.7},
            trips | {"count": 3, "min_kw": 1.38, "discharge_kw": 5, "days": "weekdays"},
        ],
        "pv": {"share": 0.6, "kw": {"min": 3, "max": 12}},
        "batteries": {"count": 3, "round_trip": 0.81},
        "heat_pumps": {"share": 0.4, "loss_w_per_k": {"min": 150, "max": 350}},
        "tariff": prices,
        "export_tariff": [{"start": "00:00", "price": rng.uniform(-0.02, 0.1)}],
        "communication": {"delay_minutes": 30, "loss": 0.1} if seed % 3 == 2 else {},
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_energy_balances_for_each_device_home_and_step(method, seed):
    keys = mixed_street(seed)
    model, outcome = evaluate(method, **keys)
    case, devices, tables = model.case, model.street.devices, outcome.tables
    power_kw, soc, kind = by_step(outcome), by_step(outcome, "soc"), tables["devices"].device
    gain_kwh = np.diff(soc, axis=0) * devices["capacity_kwh"]
    one_way_kwh = 0.5 * np.where(power_kw > 0, 0.9 * power_kw, power_kw / 0.9)[1:]
    assert gain_kwh[:, kind == "battery"] == approx(one_way_kwh[:, kind == "battery"])
    ends = case.time_of(np.array(case.evaluation_steps) + 1)
    for visit in tables["visits"].itertuples():
        inside = (visit.arrive < ends[:-1]) & (ends[1:] <= visit.depart)
        assert gain_kwh[inside, visit.agent] == approx(one_way_kwh[inside, visit.agent])
    stores = kind.isin(["car", "battery"])
    assert soc[:, stores].min() >= 0 and soc[:, stores].max() <= 1
    assert (soc[:, kind == "car"][power_kw[:, kind == "car"] < 0] >= 0.3 - 1e-12).all()
    assert (-devices["discharge_kw"] <= power_kw).all() and (
        power_kw <= devices["rated_kw"] + 1e-9
    ).all()

    pumps, outdoor_c = devices[kind == "heat_pump"], tables["grid"].outdoor_c.to_numpy()[1:, None]
    indoor_c, loss_kw_per_k = 19 + 4 * soc[:, kind == "heat_pump"], 0.5 / pumps["free_k"]
    heat_kw = cop(outdoor_c, 45) * power_kw[1:, kind == "heat_pump"] + 0.5
    lost_kw = loss_kw_per_k * ((indoor_c[1:] + indoor_c[:-1]) / 2 - outdoor_c)
    assert 8 * np.diff(indoor_c, axis=0) / 0.5 == approx(heat_kw - lost_kw, abs=2e-3)

    grid, homes = tables["grid"], tables["homes"]
    cable_loss_kw = grid.transformer_kw - grid.base_load_kw - power_kw.sum(axis=1)
    assert cable_loss_kw.between(0, grid.loss_kw).all()
    net_kw = case.homes.profiles_kw[case.first_evaluation_day :][:2].reshape(-1, 9).copy()
    np.add.at(net_kw.T, devices["home"], power_kw.T)
    paid = grid.price @ net_kw.clip(min=0) + keys["export_tariff"][0]["price"] * net_kw.clip(
        max=0
    ).sum(axis=0)
    wear = np.bincount(
        devices["home"], 0.04 * -power_kw.clip(max=0).sum(axis=0) * (kind != "pv"), 9
    )
    assert (homes.bill - homes.settlement).values == approx(0.5 * (paid + wear))
    assert outcome.metrics["bill"] == approx(homes.bill.sum())
    if method in ("uncontrolled", "timer", "meter_rule", "dwl"):
        assert outcome.metrics["unserved_kwh"] == approx(
            outcome.metrics["unservable_kwh"], abs=1e-6
        )


@pytest.mark.parametrize(
    ("method", "seed"),
    [("dwl", 0), ("dwl", 2), ("meter_rule", 1), ("volt_var", 1), ("volt_watt", 0)],
)
def test_both_engines_agree_on_a_mixed_street(method, seed):
    mesa, compiled = (
        evaluate(method, **mixed_street(seed), engine=e)[1] for e in ("mesa", "compiled")
    )
    for name, table in mesa.tables.items():
        pd.testing.assert_frame_equal(table, compiled.tables[name], check_exact=True, obj=name)


@gridsim.register("empties_at_the_end")
class EmptiesAtTheEnd(gridsim.Controller):
    """Fills up before the evaluation, and in its last hours gives out all that it can."""

    features = ("hold_kw", "max_kw", "min_kw")

    def act(self, observations):
        left = self.model.case.evaluation_steps.stop - self.model.street.now["step"][0]
        return observations[:, 2 if left <= self.settings.share * 8 else 1]


def test_no_method_gains_by_emptying_a_store_at_the_end():
    fleet = {"count": 2, "arrive": "10:00", "depart": "09:00", "charger_kw": 7, "trip_kwh": 0}
    keys = {"fleet": fleet | {"discharge_kw": 7, "wear_cost": 0}, "grid": {}, "tariff": FLAT}
    keeps, empties = (
        evaluate(m, **keys, export_tariff=FLAT)[1] for m in ("uncontrolled", "empties_at_the_end")
    )
    assert empties.tables["homes"].settlement.sum() > 1
    assert empties.metrics["bill"] == approx(keeps.metrics["bill"])


def test_a_thermostat_draws_what_the_house_loses():
    _, outcome = evaluate(fleet={"count": 0}, heat_pumps={"count": 1}, outdoor_c=5)
    assert cop(np.array(5.0), 45) == approx(6.81 - 4.84 + 1.008)
    assert by_step(outcome) == approx((0.24 * 14.5 - 0.5) / 2.978)
    assert outcome.metrics["discomfort_kelvin_hours"] == 0


def test_a_pump_that_is_too_small_is_counted_apart():
    _, outcome = evaluate(fleet=[], heat_pumps={"count": 1, "kw": 0.5}, outdoor_c=-5)
    metrics = outcome.metrics
    assert metrics["discomfort_kelvin_hours"] == approx(metrics["unservable_kelvin_hours"])
    assert metrics["discomfort_kelvin_hours"] > 100
    assert "unservable_kelvin_hours" in outcome.notices[0]


def test_without_the_guard_the_comfort_policy_keeps_houses_warm():
    keys = {"fleet": [], "heat_pumps": {}, "tariff": NIGHT, "grid": {"rating_kva": 50}}
    keys |= {"training_days": 10}
    cold, warm = (
        evaluate({"type": "dwl", "guard": False, "policies": policies}, **keys)[1].metrics
        for policies in (["bill"], ["bill", "comfort"])
    )
    assert warm["discomfort_kelvin_hours"] < 0.02 * cold["discomfort_kelvin_hours"]


def test_an_uncontrolled_battery_stores_its_homes_surplus_and_covers_its_load():
    model, outcome = evaluate(fleet=[], pv={"count": 2, "kw": 8}, batteries={"count": 2})
    power_kw, soc, homes = by_step(outcome), by_step(outcome, "soc"), model.street.devices["home"]
    assert homes[:2].tolist() == homes[2:].tolist()
    base_kw = model.case.homes.profiles_kw[model.case.first_evaluation_day :][:2].reshape(-1, 9)
    net_kw = base_kw[:, homes[:2]] + power_kw[:, :2] + power_kw[:, 2:]
    free = (soc[:, :2] > 1e-9) & (soc[:, :2] < 1 - 1e-9) & (abs(power_kw[:, :2]) < 5)
    assert free.sum() > 40 and net_kw[free] == approx(0)


def test_dwl_buys_at_a_negative_price():
    tariff = [{"start": "01:00", "price": -0.1}, {"start": "05:00", "price": 0.2}]
    keys = {"tariff": tariff, "fleet": {"charger_kw": 3.7}, "grid": {"rating_kva": 60}}
    timer = evaluate({"type": "timer", "start": "01:00", "end": "05:00"}, **keys)[1]
    dwl = evaluate("dwl", **keys, training_days=10)[1]
    assert timer.metrics["cost"] == approx(-18)
    assert dwl.metrics["cost"] < 0.9 * timer.metrics["cost"]


def test_dwl_curtails_solar_only_if_exports_cost_money():
    def curtailed_share(price):
        keys = {"export_tariff": [{"start": "00:00", "price": price}], "training_days": 10}
        outcome = evaluate("dwl", fleet=[], pv={"kw": 6}, tariff=FLAT, **keys)[1]
        return outcome.metrics["curtailed_kwh"], outcome.tables["homes"].export_kwh.sum()

    (kept_kwh, exported_kwh), (curtailed_kwh, left_kwh) = (
        curtailed_share(0.05),
        curtailed_share(-0.05),
    )
    assert kept_kwh == 0 and left_kwh == approx(0, abs=1e-9)
    assert curtailed_kwh == approx(exported_kwh) and exported_kwh > 10


def test_the_taper_slows_the_last_of_a_charge():
    fleet = {"count": 1, "charger_kw": 6, "trip_kwh": 6, "taper_soc": 0.8}
    power_kw = by_step(evaluate(fleet=fleet)[1])[12:17, 0]
    # 6 kW falls to nothing over 7.5 kWh, so what is left of those decays by exp(-0.8) an hour.
    left_kwh = np.maximum(7.5 * np.exp(-0.4 * np.arange(6)), 1.5)
    assert power_kw == approx(-2 * np.diff(left_kwh))


def test_a_depot_has_no_household_load_and_works_weekdays():
    fleet = {"count": 4, "at": "home 1", "arrive": "08:00", "depart": "17:00", "days": "weekdays"}
    keys = {"homes": 0, "grid": {"rating_kva": 20}, "evaluation_days": 7}
    outcome = evaluate(fleet=fleet | {"charger_kw": 3}, **keys)[1]
    assert sorted(set(outcome.tables["visits"].arrive.dt.weekday)) == [0, 1, 2, 3, 4]
    assert outcome.tables["grid"].base_load_kw.abs().max() < 1e-6
    assert outcome.metrics["charged_kwh"] == approx(4 * 5 * 10)


def test_a_car_at_home_stays_over_the_weekend_and_skipped_trips_add_up():
    visits = evaluate(fleet={"days": "weekdays"}, evaluation_days=14)[1].tables["visits"]
    stay_hours = (visits.depart - visits.arrive).dt.total_seconds() / 3600
    assert stay_hours.groupby(visits.arrive.dt.weekday).max().tolist() == [14, 14, 14, 14, 62]
    visits = evaluate(fleet={"plug_in_share": 0.5, "charger_kw": 2}, evaluation_days=14)[1].tables[
        "visits"
    ]
    assert set((30 * (1 - visits.arrive_soc)).round(6)) == {10, 20}


def test_a_random_delay_spreads_a_timers_start():
    method = {"type": "timer", "start": "23:00", "random_delay_minutes": 90}
    starts = (by_step(evaluate(method)[1]).reshape(2, 48, 9) > 0).argmax(axis=1)
    assert set(starts.ravel()) == {22, 23, 24, 25}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"pv": {"count": 10}}, "pv.count.*only 9 homes"),
        ({"pv": {"count": 1, "share": 0.5}}, "not both"),
        ({"fleet": {"min_kw": 3}}, "fleet.min_kw.*above charger_kw"),
        ({"fleet": {"min_soc": 0.5}}, "Add discharge_kw"),
        ({"fleet": [{"count": 1, "at": "nowhere"}]}, "fleet.0.at.*no bus 'nowhere'"),
        ({"heat_pumps": {"comfort_c": {"min": 24}}}, "max must be above min"),
        ({"export_tariff": FLAT}, "needs a `tariff`"),
        ({"outdoor_c": 3}, "needs `heat_pumps`"),
        ({"devices": {"kettle": {}}}, "devices.kettle.*register"),
    ],
)
def test_bad_devices_are_refused_by_cause(keys, words):
    with pytest.raises(gridsim.InputError, match=words):
        evaluate(**keys)


def test_a_profile_is_scaled_to_its_peak_and_must_cover_the_days(tmp_path):
    times = pd.date_range("2019-03-10", "2019-03-25", freq="30min", name="time")
    sun = pd.Series(-400.0 * (times.hour == 12), times, name="output")
    sun.to_csv(tmp_path / "sun.csv")
    keys = {"fleet": [], "pv": {"count": 1, "profile": str(tmp_path / "sun.csv")}}
    assert evaluate(**keys)[1].metrics["solar_kwh"] == approx(2 * 5)
    sun[:"2019-03-17"].to_csv(tmp_path / "sun.csv")
    with pytest.raises(gridsim.InputError, match=r"pv\.profile.*does not cover"):
        evaluate(**keys)


def test_saved_policies_of_every_kind_go_to_their_own_kind(tmp_path):
    keys = mixed_street(0) | {"engine": "compiled", "step_minutes": 30, "training_days": 6}
    saved = gridsim.run(ev9(keys), out=tmp_path / "out", jobs=1).tables["policies"]
    method = {"type": "dwl", "start_from": str(tmp_path / "out/policies.parquet")}
    fewer_cars = keys | {"fleet": keys["fleet"][1], "methods": {"m": method}}
    battery = next(c for c in model_of(ev9(fewer_cars)).chargers if c.device == "battery")
    rows = saved.query("device == 'battery' and policy == 'bill'")
    rows = rows[rows.agent == rows.agent.min()]
    learned = battery.q_values().loc["bill"].discharge[rows.state]
    assert learned.tolist() == rows.q_discharge.fillna(0).tolist() and learned.any()


def test_one_fleet_of_a_list_and_a_share_can_be_swept():
    sweep = {"fleet.1.count": [0, 2], "pv.share": [0.0, 1.0]}
    keys = {"fleet": [{"count": 1}, {"count": 1}], "pv": {"share": 0.5}, "engine": "compiled"}
    results = gridsim.run(ev9(keys, sweep=sweep, methods={"m": {"type": "timer"}}), jobs=1)
    assert results.tables["devices"].groupby(list(sweep)).size().tolist() == [1, 10, 3, 12]
