"""The controllers that do not learn, the fill level, and the metrics, against worked values."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ev9, model_of

import gridsim
from gridsim.charging.optimum.on_off import schedule as optimum

NIGHT_RATE = [{"start": "08:00", "price": 0.3}, {"start": "23:00", "price": 0.1}]


def run(method, **keys):
    return gridsim.run(ev9(methods={"m": method}, engine="compiled", **keys), jobs=1)


def charging_hours(results):
    on = results.grid[:96].query("charging_kw > 0").time
    return f"{on.min():%H:%M}", f"{on.max():%H:%M}"


def write_series(path, column, values, start="2016-01-01 12:00"):
    times = pd.date_range(start, periods=len(values), freq="h", name="time")
    pd.DataFrame({column: values}, times).to_csv(path)
    return str(path)


def test_a_timer_waits_for_its_hours_unless_the_guard_steps_in():
    assert charging_hours(run({"type": "timer"})) == ("23:00", "05:45")
    late = run({"type": "timer", "start": "03:00"})
    assert charging_hours(late) == ("01:00", "07:45")
    assert (late.agents.policy == "guard").sum() == 9 * 2 * 8
    unguarded = run({"type": "timer", "start": "03:00", "guard": False})
    assert unguarded.runs.unserved_kwh[0] == approx(9 * 2 * (10 - 5 * 1.43))


def test_a_probabilistic_charger_keeps_its_odds():
    for method, share in [({"probability": 0.8}, 0.8), ({}, 0.5)]:
        grid = run({"type": "probabilistic", **method}, evaluation_days=10).grid
        evening_kw = grid.charging_kw[grid.time.dt.hour >= 18]
        assert evening_kw.mean() / (9 * 1.43) == approx(share, abs=0.03)


@pytest.mark.parametrize(
    ("fleet", "level_kw"),
    [
        ({"count": 9, "trip_kwh": 8}, (6 * 6 + 8 * 2 + 72) / 14),  # the whole night is level
        ({"count": 9, "trip_kwh": 2}, 2 + 18 / 8),  # only the valley fills
        ({"count": 1, "trip_kwh": 11}, 6 + (11 - 8) / 6),  # one charger cannot fill the valley
    ],
)
def test_the_fill_level(tmp_path, fleet, level_kw):
    day_kw = [6.0] * 12 + [2.0] * 12  # from noon
    keys = {"base_load": write_series(tmp_path / "load.csv", "home_kw", np.tile(day_kw, 6) / 9)}
    keys["fleet"] = fleet | {"charger_kw": 1}
    model = model_of(ev9(methods={"m": {"type": "valley_filling"}}, **keys))
    for _ in range(25):
        model.step()
    assert model.chargers[0].fill_level_kw == approx(level_kw, abs=0.01)


def test_valley_filling_comes_near_the_optimum():
    par = {
        m: run({"type": m}, evaluation_days=5).runs.par[0] for m in ("valley_filling", "optimum")
    }
    assert par["optimum"] < par["valley_filling"] < 1.1 * par["optimum"]


def test_runs_with_the_same_trips_share_one_plan(monkeypatch):
    plans, plan_charging = [], optimum.plan_charging
    monkeypatch.setattr(optimum, "plan_charging", lambda *a: plans.append(a) or plan_charging(*a))
    run({"type": "optimum"}, runs=3)
    assert len(plans) == 1


def test_metrics_of_uncontrolled_charging():
    results = run({"type": "uncontrolled"}, tariff=NIGHT_RATE)
    row, grid = results.runs.iloc[0], results.grid
    assert row.cost == approx(18 * (5 * 1.43 * 0.3 + (10 - 5 * 1.43) * 0.1))
    assert row.switches_per_car_day == 2
    assert row.overload_hours == (grid.loading_percent > 100).sum() / 4 > 0
    days = grid.groupby(grid.step // 96).transformer_kw
    assert row.par == approx((days.max() / days.mean()).mean())
    assert row.loss_of_life_hours == approx((2 ** ((grid.hot_spot_c - 98) / 6)).sum() / 4)


def test_several_transformers_add_up():
    results = run({"type": "valley_filling"}, homes=120, grid={}, fleet={})
    by_step = results.tables["transformers"].groupby("step")
    assert by_step.size().min() > 1
    assert by_step.transformer_kw.sum().tolist() == approx(results.grid.transformer_kw.tolist())
    assert (by_step.loading_percent.max() <= results.grid.loading_percent).all()


def test_a_tariff_of_other_dates_moves_by_whole_weeks(tmp_path):
    hours = np.arange(24 * 21)
    tariff = write_series(tmp_path / "p.csv", "price (EUR/MWh)", hours % 168, "2024-01-01")
    results = run({"type": "uncontrolled"}, tariff=tariff)
    time = results.grid.time.dt
    assert results.grid.price.tolist() == approx(((24 * time.dayofweek + time.hour) / 1e3).tolist())
    assert "weeks earlier" in results.notices[0]
    with pytest.raises(gridsim.InputError, match="does not cover"):
        run({"type": "uncontrolled"}, tariff=tariff, training_days=29)


def test_par_is_undefined_when_the_homes_export(tmp_path):
    base_load = write_series(tmp_path / "load.csv", "home_kw", np.tile([0.5, -2.0], 12 * 6))
    results = run({"type": "dwl"}, base_load=base_load)
    assert results.runs.par.isna().all()
    assert results.runs.unserved_kwh[0] == 0
    assert "par is undefined" in results.notices[-1]
