"""A tariff or a log that is on another clock than the base load, or from another year."""

import pandas as pd
import pytest

import gridsim
from gridsim.charging.case import ChargingCase


@pytest.fixture
def read(tmp_path):
    """Prices are the hour's place in its year, and each day's charge holds that of its day."""

    def case(year, suffix="", zone=None, tariff="prices.csv"):
        times = pd.date_range("2026-07-01", periods=6 * 24, freq="h", name="time")
        pd.DataFrame({"kW": 1.0}, times).to_csv(tmp_path / "load.csv")
        hours = pd.date_range(f"{year}-01-01", f"{year}-12-31 23:00", freq="h")
        prices = [f"{time:%FT%R}{suffix},{number}" for number, time in enumerate(hours)]
        (tmp_path / "prices.csv").write_text("\n".join(["time,EUR/kWh", *prices]))
        stays = [
            f"{t:%FT%R}{suffix},{t:%F}T20:00{suffix},{t.dayofyear / 100}" for t in hours[16::24]
        ]
        (tmp_path / "log.csv").write_text("\n".join(["plug in,plug out,kWh", *stays]))
        (tmp_path / "s.yaml").write_text(
            f"kind: charging\nbase_load: {{file: load.csv, timezone: {zone or 'null'}}}\n"
            f"step_minutes: 60\ntraining_days: 2\nevaluation_days: 2\ntariff: {tariff}\n"
            "fleet: {log: log.csv, charger_kw: 7}\nmethods: {m: {type: uncontrolled}}\n"
        )
        case = ChargingCase(gridsim.load(tmp_path / "s.yaml"))
        step, trips = case.evaluation_steps.start, case.groups[0].log.trips
        assert case.time_of(step) == pd.Timestamp("2026-07-04 12:00")
        first = (trips.arrive >= 60 * step).argmax()
        priced = hours[int(case.conditions["price"][step])]
        return priced, round(100 * trips.kwh[first]), 12 + trips.arrive[first] / 60 - step

    return case


def test_files_in_utc_take_the_base_loads_clock(read):
    assert read(2026, "Z", "Europe/Berlin") == (pd.Timestamp("2026-07-04 10:00"), 185, 18)
    kept = read(2026, "Z", "Europe/Berlin", "{file: prices.csv, timezone: UTC}")
    assert kept == (pd.Timestamp("2026-07-04 12:00"), 185, 18)
    assert read(2026, "Z") == (pd.Timestamp("2026-07-04 12:00"), 185, 16)
    assert read(2026, "", "Europe/Berlin") == (pd.Timestamp("2026-07-04 12:00"), 185, 16)


@pytest.mark.parametrize("saturday", ["2025-07-05", "2019-07-06", "2028-07-01"])
def test_another_year_keeps_its_season_and_its_weekday(read, saturday):
    noon = pd.Timestamp(f"{saturday} 12:00")
    assert read(noon.year) == (noon, noon.dayofyear, 16)
