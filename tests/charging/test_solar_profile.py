"""A solar profile of the user's own, as meters and loggers export it."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gridsim
from gridsim.charging.case import ChargingCase

TIMES = pd.date_range("2026-06-01", periods=5 * 24, freq="h", name="time")
SUN = np.sin((TIMES.hour.to_numpy() - 6) * np.pi / 12).clip(min=0).round(6)


@pytest.fixture
def read(tmp_path):
    def case(values, key="pv: {kw: 4, profile: %s}", options=""):
        pd.DataFrame({"kW": 1.0}, TIMES).to_csv(tmp_path / "load.csv")
        pd.DataFrame({"reading": values}, TIMES).to_csv(tmp_path / "own.csv")
        (tmp_path / "s.yaml").write_text(
            "kind: charging\nbase_load: {file: load.csv, unit: kW}\nstep_minutes: 60\n"
            "training_days: 0\nevaluation_days: 2\nmethods: {m: {type: uncontrolled}}\n"
            + key
            % f"{{file: own.csv{options}}}"
        )
        return ChargingCase(gridsim.load(tmp_path / "s.yaml"))

    return case


def test_a_running_total_gives_the_output_that_it_sums(read):
    total_kwh = 8000 + np.append(0, 2 * SUN.cumsum()[:-1])
    sun = read(total_kwh, options=", cumulative: true").conditions["sun"]
    assert sun == approx(SUN[12 : 12 + len(sun)], abs=1e-6)
    with pytest.raises(gridsim.InputError, match="looks like a meter's running total"):
        read(total_kwh)


@pytest.mark.parametrize(
    ("key", "unit"), [("heat_pumps: {}\noutdoor_c: %s", ""), ("tariff: %s", ", unit: p/kWh")]
)
def test_other_series_refuse_to_be_running_totals(read, key, unit):
    with pytest.raises(gridsim.InputError, match="Remove `cumulative`"):
        read(SUN, key, f"{unit}, cumulative: true")


def test_the_reading_that_sets_the_scale_is_noticed(read):
    spiked = np.where(TIMES == "2026-06-02 03:00", 9.5, SUN)
    assert "highest reading, 9.5 at 2026-06-02 03:00, is" in " ".join(read(spiked).notices)
