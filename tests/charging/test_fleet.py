"""Fleets: their draws, their physics, and logs in their place."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ev9, model_of

import gridsim
from gridsim.scenario.loading import dump

MIXED = {
    "count": 9,
    "charger_kw": {"values": [2.3, 3.7], "shares": [1, 2]},
    "battery_kwh": [30, 60],
    "efficiency": {"min": 0.85, "max": 0.95},
    "trip_kwh": {"mean": 8, "sd": 3},
    "arrive": {"mean": "18:00", "sd_minutes": 90},
    "depart": {"earliest": "06:00", "latest": "09:00"},
}
LOG = """station,plug_in,plug_out,energy_kwh,max_kw
a,2016-03-18 13:00,2016-03-18 16:00,6,2.3
b,2016-03-18 20:00,2016-03-19 06:00,45,4.5
a,2016-03-19 09:00,2016-03-19 15:00,6,2.8
a,2016-03-19 14:00,2016-03-19 18:00,3,2.8
b,2016-03-20 09:00,2016-03-20 11:00,4,4.5
"""


def evaluate(method="uncontrolled", overrides=None, **keys):
    model = model_of(ev9(overrides, methods={"m": {"type": method}}, engine="compiled", **keys))
    model.train()
    return model.evaluate()


def logged(tmp_path, text=LOG, **keys):
    (tmp_path / "log.csv").write_text(text)
    return {"log": str(tmp_path / "log.csv"), **keys}


def test_draws_follow_their_distributions():
    scenario = ev9(fleet=MIXED | {"count": 200}, homes=200, grid={})
    model = model_of(scenario)
    cars, visits = model.street.devices, model.environment.visits
    assert (cars["rated_kw"] == 3.7).mean() == approx(2 / 3, abs=0.08)
    assert cars["capacity_kwh"][:4].tolist() == [30, 60, 30, 60]
    assert 0.85 <= cars["efficiency"].min() < 0.86 < 0.94 < cars["efficiency"].max() <= 0.95
    assert (visits["trip_kwh"].mean(), visits["trip_kwh"].std()) == approx((8, 3), abs=0.1)
    arrive_hours = visits["arrive"] % 96 / 4 + 12
    assert (arrive_hours.mean(), arrive_hours.std()) == approx((18, 1.5), abs=0.04)
    assert set(np.floor(visits["depart"]) % 96 / 4 - 12) == set(np.arange(6, 9, 0.25))


def test_a_seed_gives_the_same_trips_at_any_step_length_and_fleet_size():
    fine = model_of(ev9(fleet=MIXED, step_minutes=5)).environment.visits
    coarse = model_of(ev9(fleet=MIXED | {"count": 4}, step_minutes=60)).environment.visits
    fine = fine[: len(coarse)]
    assert fine["trip_kwh"].tolist() == coarse["trip_kwh"].tolist()
    for edge in ("arrive", "depart"):
        assert fine[edge] / 12 == approx(coarse[edge])


def test_methods_share_trips_and_runs_do_not():
    case = model_of(ev9(fleet=MIXED, methods={m: {"type": m} for m in ("timer", "dwl")})).case
    timer, dwl, again = (
        case.model(*m).environment.visits for m in [("timer",), ("dwl",), ("dwl", 1)]
    )
    assert timer.tolist() == dwl.tolist() != again.tolist()


@pytest.mark.parametrize(("mean_kwh", "cut"), [(10, False), (40, True)])
def test_a_trip_beyond_the_battery_gets_a_notice(mean_kwh, cut):
    fleet = {"charger_kw": 3.7, "trip_kwh": {"mean": mean_kwh, "sd": 2}}
    results = gridsim.run(ev9(fleet=fleet, methods={"m": {"type": "timer"}}), jobs=1)
    assert any("arrive empty" in notice for notice in results.notices) == cut


def test_a_generated_transformer_takes_the_given_rating():
    assert evaluate(grid={"rating_kva": 57}).metrics["rating_kva"] == approx(57)


def test_a_load_with_no_power_flow_is_named():
    with pytest.raises(gridsim.RunError, match=r"18:00, with 4\d\d kW on 16 kVA"):
        evaluate(fleet={"charger_kw": 50, "trip_kwh": 20})


def test_efficiency_and_target_set_the_energy_drawn():
    metrics = evaluate(fleet={"efficiency": 0.8, "target_soc": 0.9, "count": 2}).metrics
    assert metrics["charged_kwh"] == approx(2 * 2 * 10 / 0.8)
    assert metrics["depart_soc_percent"] == approx(90)
    assert metrics["arrive_soc_percent"] == approx(90 - 100 / 3)


@pytest.mark.parametrize("method", ["uncontrolled", "dwl", "optimum"])
def test_a_trip_that_no_charger_could_serve_is_reported(method):
    outcome = evaluate(method, fleet={"count": 1, "charger_kw": 0.5})  # 7 of 10 kWh a night
    assert outcome.tables["visits"].unservable_kwh.tolist() == approx([3, 3])
    assert outcome.metrics["unserved_kwh"] == outcome.metrics["worst_driver_unserved_kwh"] == 6
    assert "no method could serve" in outcome.notices[0]


@pytest.mark.parametrize("method", ["uncontrolled", "dwl", "optimum"])
def test_a_log_is_the_fleet(tmp_path, method):
    outcome = evaluate(method, fleet=logged(tmp_path, efficiency=0.9))
    assert outcome.metrics["charged_kwh"] == approx(6 + 45 + 6 + 3 + 4)
    assert outcome.metrics["unserved_kwh"] == 0
    cars = outcome.tables["cars"][["station", "charger_kw", "battery_kwh"]]
    assert cars.to_numpy().tolist() == [["a", 2.8, 30], ["b", 4.5, 40.5]]
    assert any("1 charges overlap" in notice for notice in outcome.notices)


def test_a_charge_shorter_than_a_step_still_loads_the_grid(tmp_path):
    text = LOG + "b,2016-03-19 10:04,2016-03-19 10:13,0.5,4.5\n"
    grid = evaluate(fleet=logged(tmp_path, text)).tables["grid"].set_index("time")
    assert grid.charging_kw["2016-03-19 10:00"] == approx(2.8 + 2)


def test_a_log_of_other_dates_moves_by_whole_weeks(tmp_path):
    outcome = evaluate(fleet=logged(tmp_path, LOG.replace("2016", "2022")))  # the same weekdays
    assert outcome.tables["visits"].arrive.max() == pd.Timestamp("2016-03-20 09:00")
    assert "313 weeks earlier" in outcome.notices[0]


def nightly_log(first, days, power=",7.4"):
    starts = pd.date_range(f"{first} 18:00", periods=days)
    rows = [f"{s},{t},{t + pd.Timedelta(hours=13)},10{power}\n" for t in starts for s in "abc"]
    return "station,plug_in,plug_out,kwh" + ",max_kw" * bool(power) + "\n" + "".join(rows)


def test_cars_charge_at_the_logged_power_however_long_they_stay(tmp_path):
    outcome = evaluate(fleet=logged(tmp_path, nightly_log("2016-03-10", 11)))
    assert outcome.tables["grid"].charging_kw.max() == approx(3 * 7.4)


def test_a_station_without_a_power_is_rated_like_the_others_or_as_it_needs(tmp_path):
    rows = "d,2016-03-19 18:00,2016-03-20 07:00,10,\ne,2016-03-19 18:00,2016-03-19 19:00,45,\n"
    case = model_of(ev9(fleet=logged(tmp_path, nightly_log("2016-03-10", 11) + rows))).case
    assert case.groups[0].log.charger_kw == [7.4, 7.4, 7.4, 7.4, 45]
    assert any("d (7.4 kW), e (45 kW)" in notice for notice in case.notices)


def test_a_log_without_power_asks_for_it_and_names_its_impossible_row(tmp_path):
    text = nightly_log("2016-03-10", 11, "") + "a,2016-03-19 07:30,2016-03-19 07:33,24\n"
    with pytest.raises(
        gridsim.InputError, match=r"(?s)fleet.charger_kw.*impossible power: line 35"
    ):
        model_of(ev9(fleet=logged(tmp_path, text)))
    metrics = evaluate(fleet=logged(tmp_path, text, charger_kw=7.4)).metrics
    assert (metrics["charged_kwh"], metrics["unserved_kwh"]) == approx((2 * 3 * 10, 0))


@pytest.mark.parametrize("first", ["2016-01-02", "2016-02-22", "2016-03-19", "2019-07-04"])
def test_a_log_gives_the_same_energy_however_it_overlaps_the_evaluation(tmp_path, first):
    fleet = logged(tmp_path, nightly_log(first, 17))
    assert evaluate(fleet=fleet, evaluation_days=10).metrics["charged_kwh"] == approx(10 * 3 * 10)


@pytest.mark.parametrize(
    "text",
    [
        nightly_log("2016-03-12", 8),
        nightly_log("2016-02-20", 20) + nightly_log("2016-03-19", 20).partition("\n")[2],
    ],
    ids=["short", "with a hole"],
)
def test_a_log_that_leaves_evaluation_days_empty_is_refused(tmp_path, text):
    with pytest.raises(gridsim.InputError, match="of the 10 evaluation days in a row"):
        model_of(ev9(fleet=logged(tmp_path, text), evaluation_days=10))


def test_a_logged_shortfall_does_not_pass_to_the_next_car(tmp_path):
    visits = evaluate(fleet=logged(tmp_path, charger_kw=2)).tables["visits"]
    assert visits[visits.agent == 1].unserved_kwh.tolist() == approx([25, 0])


@pytest.mark.parametrize(
    ("fleet", "message"),
    [
        ({"trip_kwh": {"mean": 5}}, "give mean and sd"),
        ({"trip_kwh": {"min": 5, "max": 2}}, "in that order"),
        ({"charger_kw": {"values": [1, 2], "shares": [1]}}, "one share for each"),
        ({"arrive": {"mean": "18:00"}}, "sd_minutes"),
        ({"efficiency": 90}, "fleet.efficiency"),
        ({"battery_kwh": [30, 8]}, "more than the battery"),
        ({"count": 10}, "only 9 homes"),
    ],
)
def test_a_wrong_fleet_is_refused(fleet, message):
    with pytest.raises(gridsim.InputError, match=message):
        model_of(ev9(fleet=fleet))


def test_a_log_refuses_keys_that_it_would_ignore(tmp_path):
    with pytest.raises(gridsim.InputError, match="the log gives the trips"):
        model_of(ev9(fleet=logged(tmp_path, trip_kwh=4)))


def test_a_fleet_too_large_for_memory_is_refused_at_once():
    with pytest.raises(gridsim.InputError, match="of memory"):
        model_of(ev9(fleet={"count": 10**9}, homes=10**9))


def test_a_saved_scenario_has_the_same_fleet_and_tariff(tmp_path):
    scenario = ev9(fleet=MIXED, tariff=[{"start": "23:00", "price": 0.1}])
    (tmp_path / "saved.yaml").write_text(dump(scenario))
    assert gridsim.load(tmp_path / "saved.yaml").model_dump() == scenario.model_dump()


def test_a_sweep_over_the_fleet_keeps_the_homes_and_the_feeder():
    keys = {"homes": None, "grid": {}, "sweep": {"fleet.count": [3, 20]}, "engine": "compiled"}
    results = gridsim.run(ev9(methods={"u": {"type": "uncontrolled"}}, **keys), jobs=1)
    few, many = (rows.base_load_kw.tolist() for _, rows in results.grid.groupby("fleet.count"))
    assert few == many
    assert results.runs.rating_kva.nunique() == 1
