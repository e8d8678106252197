"""Decentralised chargers: what they know, what reaches them, and how well they then do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, ev9, model_of

import gridsim
from gridsim.registry import agent_classes

RELEASED_POLICIES = str(Path(__file__).parent / "format1/policies.parquet")
RELEASED = [1.8483398528952049, 554.5143734640311]  # what the run that saved them gave


def evaluate(method, **keys):
    with model_of(ev9(methods={"m": method}, engine="compiled", **keys)) as model:
        model.train()
        return model.evaluate()


def power_kw(outcome):
    return outcome.tables["agents"].pivot(index="step", columns="agent", values="power_kw")


@pytest.fixture
def watch(monkeypatch):
    """The features that a charger sees at each of its turns, while all charge from arrival."""

    def run(names, car=0, **keys):
        class Watcher(gridsim.Charger):
            def decide(self):
                if self.index == car:
                    seen.append({name: getattr(self, name) for name in ("time", *names)})
                return True

        seen = []
        monkeypatch.setitem(agent_classes("charging"), "watcher", Watcher)
        grid = evaluate({"type": "watcher"}, **keys).tables["grid"].set_index("time")
        return pd.DataFrame(seen).set_index("time"), grid.base_load_kw + grid.charging_kw

    return run


@pytest.mark.parametrize(
    ("name", "delay_minutes", "most_par"),
    [("ev9", 0, 1.52), ("ev9", 15, 1.78), ("ev90", 0, 1.35), ("ev90", 15, 1.67)],
)
def test_one_set_of_defaults_flattens_the_load_on_fresh_and_late_readings(
    name, delay_minutes, most_par
):
    keys = {"runs": 3, "engine": "compiled", "methods": {"m": {"type": "dwl"}}}
    keys["communication.delay_minutes"] = delay_minutes
    results = gridsim.run(gridsim.load(ROOT / f"scenarios/{name}.yaml", keys), jobs=1)
    assert results.runs.par.mean() < most_par
    assert results.runs.unserved_kwh.max() == 0
    shares = results.agents.policy.value_counts(normalize=True)
    assert shares[["user", "transformer", "predicted_load"]].min() > 0.03


@pytest.mark.parametrize(("method", "most"), [("dwl", 1.7), ("meter_rule", 1.25)])
def test_cars_catch_up_in_time_on_a_night_that_is_heavier_than_any_before(method, most, tmp_path):
    """If they kept to their level until the guard started them, these would be 2.3 and 1.4."""
    times = pd.date_range("2026-01-01 12:00", periods=12 * 96, freq="15min", name="time")
    homes = {f"home_{n}_kw": np.where(times < times[-96], 1, 1.25) for n in range(40)}
    pd.DataFrame(homes, times).to_csv(tmp_path / "homes.csv")
    keys = {"base_load": str(tmp_path / "homes.csv"), "homes": 40, "grid": {"rating_kva": 630}}
    keys |= {"fleet": {"count": 40, "charger_kw": 7.4}, "training_days": 11, "evaluation_days": 1}
    own, central = (evaluate({"type": m}, **keys).metrics for m in (method, "valley_filling"))
    assert own["peak_kw"] < most * central["peak_kw"]
    assert own["unserved_kwh"] == 0


@pytest.mark.parametrize("homes", [3, 400])
@pytest.mark.parametrize("communication", [{"delay_minutes": 45}, {"loss": 1}])
def test_no_fleet_herds_on_bad_links(homes, communication):
    keys = {"homes": homes, "grid": {}, "fleet": {"charger_kw": 3.7}, "evaluation_days": 6}
    keys |= {"communication": communication, "training_days": 9}
    par = {m: evaluate({"type": m}, **keys).metrics["par"] for m in ("dwl", "uncontrolled")}
    assert par["dwl"] < 0.7 * par["uncontrolled"]


@pytest.mark.parametrize("change", ["need", "deadline"])
@pytest.mark.parametrize("method", [{"type": "dwl", "cooperation": 1}, {"type": "meter_rule"}])
def test_another_car_matters_only_through_the_meter_and_messages(method, change):
    def decisions(changed, loss):
        scenario = ev9(methods={"m": method}, engine="compiled", communication={"loss": loss})
        model = model_of(scenario)
        car, visits = model.street.devices[8], model.environment.visits
        own = visits[car["first_visit"] : car["end_visit"]]
        own["trip_kwh"] -= 6 * changed * (change == "need")
        for field in ("depart", "depart_step"):
            own[field] -= 20 * changed * (change == "deadline")
        model.train()
        return power_kw(model.evaluate()).drop(columns=8)

    assert decisions(False, loss=1).equals(decisions(True, loss=1))
    assert not decisions(False, loss=0).equals(decisions(True, loss=0))


def test_a_late_reading_is_the_load_of_an_earlier_step(watch):
    seen, load_kw = watch(["meter_kw", "meter_age_steps"], communication={"delay_minutes": 20})
    assert seen.meter_kw.tolist() == approx(load_kw.shift(2)[seen.index].tolist())
    assert set(seen.meter_age_steps) == {2}


def test_a_live_reading_holds_the_cars_that_have_yet_to_decide(watch):
    seen, load_kw = watch(["meter_kw"])
    steady = seen.index[seen.index.hour == 20]
    assert seen.meter_kw[steady].tolist() == approx(load_kw[steady].tolist())


def test_a_lost_reading_leaves_the_last_one(watch):
    keys = {"communication": {"delay_minutes": 15, "loss": 0.4}, "evaluation_days": 20}
    seen, load_kw = watch(["meter_kw", "meter_age_steps"], **keys)
    assert (seen.meter_age_steps > 1).mean() == approx(0.4, abs=0.06)
    read_at = seen.index - pd.to_timedelta(15 * seen.meter_age_steps, "min")
    assert seen.meter_kw.tolist() == approx(load_kw[read_at].tolist())


def test_the_level_fills_the_forecast_valley_with_what_the_meter_has_shown(watch, tmp_path):
    times = pd.date_range("2024-01-01 12:00", periods=24 * 12, freq="h", name="time")
    day_kw = np.array([6.0] * 12 + [2.0] * 12) / 9
    pd.DataFrame({"kw": np.resize(day_kw, len(times))}, times).to_csv(tmp_path / "load.csv")
    keys = {"base_load": str(tmp_path / "load.csv"), "evaluation_days": 8}
    keys["fleet"] = {"charger_kw": 1, "trip_kwh": 8}
    seen, _ = watch(["level_kw", "forecast_kw"], **keys)
    assert seen.level_kw.iloc[-1] == approx((6 * 6 + 8 * 2 + 72) / 14, rel=0.06)
    assert set(seen.forecast_kw.round(6)) == {6, 2}
    assert set(watch(["forecast_kw"], forecast_error=0.5, **keys)[0].forecast_kw.round(6)) == {9, 3}


@pytest.mark.parametrize("kind", ["timer", "valley_filling", "meter_rule", "dwl", "optimum"])
def test_chargers_that_take_no_part_are_uncontrolled(kind):
    uncontrolled = power_kw(evaluate({"type": "uncontrolled"}))
    some, none = (evaluate({"type": kind, "share": share}) for share in (0.35, 0))
    assert (power_kw(some) == uncontrolled).all().sum() == 6
    assert power_kw(none).equals(uncontrolled)
    assert some.metrics["unserved_kwh"] == 0
    if kind == "optimum":
        assert some.tables["bounds"].peak_kw.mean() == approx(some.metrics["lossless_peak_kw"])


def test_a_plug_in_keeps_a_share_key_of_its_own(monkeypatch):
    class Own(gridsim.Charger):
        class Settings(gridsim.Charger.Settings):
            share: float = 0.5

        def decide(self):
            return False

    monkeypatch.setitem(agent_classes("charging"), "own", Own)
    assert evaluate({"type": "own"}).metrics["charged_kwh"] == 0


def test_drivers_leave_early_and_only_the_optimum_knows(watch):
    keys = {"fleet.leaves_early": {"sd_minutes": 60}, "evaluation_days": 20}
    late = evaluate({"type": "probabilistic", "probability": 0}, **keys)
    visits = late.tables["visits"]
    early_hours = (visits.depart.dt.normalize() - visits.depart) / pd.Timedelta(hours=1) + 8
    assert early_hours.min() >= 0 and early_hours.mean() == approx((2 / np.pi) ** 0.5, abs=0.1)
    assert visits.unserved_kwh[::20].tolist() == approx(
        (1.43 * early_hours)[::20].tolist(), abs=0.02
    )
    assert evaluate({"type": "optimum"}, **keys).metrics["unserved_kwh"] == 0
    assert set(watch(["hours_left"], **keys)[0].at_time("18:00").hours_left) == {14}


def test_a_newcomer_is_taught_by_its_neighbours():
    def agreement(transfer, seed):
        method = {"type": "dwl", "transfer": transfer, "newcomers": {"training_days": 1}}
        model = model_of(ev9(methods={"m": method}, training_days=15, engine="compiled", seed=seed))
        model.train(14)
        assert not model.chargers[8].q_values().any(axis=None)
        model.train()
        q = [(lambda q: np.sign(q.charge - q.wait))(c.q_values()) for c in model.chargers[7:]]
        return (q[0] == q[1])[q[0] != 0].mean()

    taught, alone = ([agreement(kind, seed) for seed in range(8)] for kind in ("q+w", "none"))
    assert min(taught) > 0.9
    assert np.mean(alone) == approx(0.5, abs=0.15)  # little better than chance


def test_cooperation_keeps_a_neighbours_voltage_up():
    scenario = gridsim.load(ROOT / "scenarios/studies/ev_cooperation.yaml", {"runs": 2})
    hours = (
        gridsim.run(scenario, jobs=1).runs.groupby("method", observed=True).violation_hours.mean()
    )
    assert hours["cooperating"] < 0.7 * hours["own_voltage"] < 0.5 * hours["deaf"]
    assert hours["all_meters"] == 0


def test_saved_policies_bring_their_signal_and_level(tmp_path):
    first = gridsim.run(ev9(training_days=9, evaluation_days=15), out=tmp_path / "out", jobs=1)
    method = {"type": "dwl", "start_from": str(tmp_path / "out/policies.parquet")}
    again = evaluate(method, training_days=0, evaluation_days=15)
    assert again.metrics["par"] == approx(first.runs.par[0])
    with pytest.raises(gridsim.InputError, match="holds policies for `signal: meter`"):
        evaluate(method | {"signal": "fill_level"})


def test_policies_of_format_1_act_as_they_did_on_the_fill_level():
    method = {"type": "dwl", "start_from": RELEASED_POLICIES}
    outcome = evaluate(method, training_days=0, fleet={"count": 2})
    assert [outcome.metrics[name] for name in ("par", "mean_delta_w")] == approx(RELEASED)
    assert set(outcome.tables["policies"].signal) == {"fill_level"}


def test_saved_policies_return_to_their_own_chargers_and_states(tmp_path):
    method = {"type": "dwl", "share": 0.5, "cooperation": 0.1}
    first = gridsim.run(ev9(methods={"m": method}), out=tmp_path / "out", jobs=1).tables["policies"]
    method["start_from"] = str(tmp_path / "out/policies.parquet")
    again = evaluate(method, training_days=0).tables["policies"]
    assert again[["agent", "neighbour", "q_wait"]].equals(first[["agent", "neighbour", "q_wait"]])
    first[:1].assign(policy="user", state=0, q_wait=-50.0).to_parquet(method["start_from"])
    finer = evaluate(method | {"resolution": 2}, training_days=0).tables["policies"]
    assert set(finer.state) == {0}


def test_an_evaluation_leaves_the_running_mean_as_training_left_it():
    model = model_of(ev9(methods={"m": {"type": "meter_rule"}}, engine="compiled"))
    model.train()
    assert power_kw(model.evaluate()).equals(power_kw(model.evaluate()))
