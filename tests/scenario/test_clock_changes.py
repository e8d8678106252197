"""Traces in UTC, and across the changes to and from summer time."""

import numpy as np
import pandas as pd
import pytest
from scenario.clean import CLEAN, HALF_HOUR, KW, TIMES, facts_of, read

from gridsim import InputError
from gridsim.cli.inspection import inspect_file
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import read_signal


@pytest.mark.parametrize(
    "times",
    [
        {"timestampUTC": TIMES},
        {"Time (GMT)": TIMES},
        {"Date": TIMES.date, "Time (UTC)": TIMES.time},
        {"Date": TIMES.date, "Time": TIMES.strftime("%H:%MZ")},
    ],
)
def test_times_said_to_be_in_utc_move_to_the_local_clock(save, times):
    frame = read(save(pd.DataFrame(times | {"kw": KW[:, 0]})), timezone="Europe/Paris")
    assert frame.kw["2024-01-12 01:00"] == KW[0, 0]


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("saturday", "periods"), [("2023-03-25", 46), ("2023-10-28", 50)])
def test_settlement_periods_run_straight_through_a_clock_change(save, saturday, periods, across):
    days = pd.date_range(saturday, periods=3).repeat([48, periods, 48])
    table = pd.DataFrame({"date": days, "kw": np.resize(KW[:, 0], len(days))})
    table["settlement period"] = table.groupby("date").cumcount() + 1
    wide = table.pivot(index="date", columns="settlement period", values="kw").reset_index()
    load_kw = read(save(wide if across else table), unit="kW").iloc[:, 0]
    assert (len(load_kw), load_kw.sum()) == (144, pytest.approx(table.kw.sum()))
    assert list(load_kw[-80:]) == list(table.kw[-80:])


@pytest.mark.parametrize("written", ["start", "end", "end, old clock", "newest first", "utc"])
@pytest.mark.parametrize(
    ("zone", "saturday"),
    [
        ("Europe/Dublin", "2023-03-25"),
        ("Europe/Dublin", "2023-10-28"),  # whose winter time counts as the shifted one
        ("Europe/Vienna", "2023-10-28"),
        ("America/Chicago", "2023-11-04"),
        ("Australia/Sydney", "2023-09-30"),
    ],
)
def test_clock_changes_keep_energy_and_the_local_clock(save, zone, saturday, written):
    edges = pd.date_range(saturday, pd.Timestamp(saturday) + 96 * HALF_HOUR, freq="30min", tz=zone)
    starts, kw = edges[:-1].tz_localize(None), np.resize(KW[:, 0], len(edges) - 1)
    labels = {"end": edges[1:].tz_localize(None), "end, old clock": starts + HALF_HOUR}
    table = pd.DataFrame({"time": labels.get(written, starts), "kw": kw})
    keys = {"timezone": zone} if written == "utc" else {}
    if written == "utc":
        table["time"] = edges[:-1].tz_convert("UTC")
    path = save(table[::-1] if written == "newest first" else table)
    facts, frame = inspect_file(path, keys), read(path, **keys)
    assert (facts["steps"], facts["missing_steps"]) == (len(kw), 0)
    assert "clock change" in facts["notices"][-1]
    assert (len(frame), frame.kw.sum()) == (96, pytest.approx(kw.sum()))
    assert [*frame.kw[:44], *frame.kw[-36:]] == [*kw[:44], *kw[-36:]]
    assert frame.equals(read(path, timezone=zone))


def test_a_column_for_each_time_keeps_the_repeated_hour(save):
    times = pd.date_range("2023-10-28", periods=49, freq="h", tz="Europe/Paris").tz_localize(None)
    table = pd.DataFrame(KW[:49].T, ["a", "b"], times)
    np.testing.assert_allclose(read(save(table.to_csv()), 60, unit="kW").sum(), KW[:49].sum(axis=0))


def test_a_missing_hour_on_another_night_is_a_gap(save):
    times = pd.date_range("2023-03-18", periods=96, freq=HALF_HOUR)
    assert inspect_file(save(CLEAN.assign(time=times).drop([52, 53])))["missing_steps"] == 2


def test_a_timezone_that_the_times_belie_is_refused(save):
    path = save(CLEAN.assign(time=pd.date_range("2023-03-25", periods=96, freq=HALF_HOUR)))
    with pytest.raises(InputError, match="clocks skip in Europe/London"):
        read(path, timezone="Europe/London")


def test_a_network_operators_export_newest_first_over_a_clock_change(save):
    rows = [
        f"10012345678,4411,{kw},Active Import Interval (kW),31-03-2024 {time}"
        for kw, time in [("4.0", "02:30"), ("3.0", "02:00"), ("2.0", "00:30"), ("1.0", "00:00")]
    ]
    header = "MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time"
    found = facts_of(save("\n".join([header, *rows])), "start", "missing_steps", "energy_kwh")
    assert found == ["2024-03-30T23:30:00", 0, 5.0]


def test_market_prices_keep_their_clock_times_over_a_repeated_hour(save):
    rows = [
        f'"29.10.2023 0{hour}:00 - 29.10.2023 0{hour + 1}:00","{price}","EUR"'
        for hour, price in [(1, "10.5"), (2, "20.5"), (2, "-30.5"), (3, "40.5")]
    ]
    path = save("\n".join(['"MTU (CET/CEST)","Price [EUR/MWh]","Currency","BZN|AT"', *rows]))
    assert facts_of(path, "steps", "mean", "lowest") == [4, 10.25, -30.5]
    prices = read_signal(TraceFile(file=path), 30)
    np.testing.assert_allclose(prices, np.repeat([0.0105, 0.0205, 0.0405], 2))
    assert prices.attrs["unit"] == "EUR/kWh"


def test_market_prices_with_an_empty_row_for_the_skipped_hour(save):
    rows = [
        f"31/03/2024 0{hour}:00 (CET) - 31/03/2024 0{hour + 1}:00 (CEST),{price}"
        for hour, price in enumerate(["1", "2", "", "3"])
    ]
    path = save("\n".join(["MTU,Price (EUR/MWh)", *rows]))
    assert facts_of(path, "steps", "missing_steps", "mean") == [3, 0, 2]
