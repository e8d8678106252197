"""Traces saved in the ways that people and utilities save them, against the clean values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenario.clean import (
    CLEAN,
    HALF_HOUR,
    KW,
    LONG,
    TIMES,
    TOTALS,
    assert_clean,
    dated,
    facts_of,
    named,
    read,
)

from gridsim import InputError
from gridsim.cli.inspection import inspect_file
from gridsim.scenario.reading.units import load_unit
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import read_signal


def day_rows(labels):
    days = pd.DataFrame(KW.T.reshape(4, 48), columns=labels)
    return days.assign(customer=[7, 7, 8, 8], date=["12/01/2024", "13/01/2024"] * 2, unit="kW")


TEXT = CLEAN.to_csv(index=False)
CLOSING = TIMES.strftime("%Y-%m-%d ") + (TIMES + HALF_HOUR).strftime("%H:%M")
LAYOUTS = {
    "title rows": "Usage report\nAccount,12345\nFrom,2024-01-12\n\n" + TEXT,
    "totals": TEXT + ",,\nTotal,150.1,140.2\n",
    "footnote": TEXT + "\nReadings may be estimated\n",
    "units row": TEXT.replace("time,a_kw,b_kw", "time,a,b\n,kW,kW"),
    "two downloads that overlap": CLEAN[:60].to_csv(index=False) + CLEAN[40:].to_csv(index=False),
    "row numbers": CLEAN.to_csv(),
    "other quantities": CLEAN.assign(total_kw=KW.sum(1), cost=0.2, meter_id=771, note="ok"),
    "shuffled": CLEAN.sample(frac=1, random_state=1),
    "watts": CLEAN[["time"]].assign(**{"A (W)": KW[:, 0] * 1000, "B [MW]": KW[:, 1] / 1000}),
    "energy": CLEAN[["time"]].assign(a_kwh=KW[:, 0] / 2, b_wh=KW[:, 1] * 500),
    "month first": dated("%m/%d/%Y %I:%M %p"),
    "short years": dated("%d/%m/%y %H:%M"),
    "month names": dated("%a, %d %b %Y %H:%M"),
    "midnight without a time": dated("%d.%m.%Y %H:%M").to_csv(index=False).replace(" 00:00", ""),
    "offsets": dated("%Y-%m-%dT%H:%M:%S-05:00"),
    "serial numbers": CLEAN.assign(time=45303 + np.arange(96) / 48),
    "unix time": CLEAN.assign(time=TIMES.asi8 // 10**9),
    "drift": CLEAN.assign(time=TIMES + pd.to_timedelta(np.arange(96) % 5 - 2, "s")),
    "date, start and end": dated("%Y-%m-%d")
    .rename(columns={"time": "DATE"})
    .assign(**{"START TIME": TIMES.strftime("%H:%M"), "END TIME": TIMES.strftime("%H:29")}),
    "start and end": CLEAN.rename(columns={"time": "from"}).assign(to=TIMES + HALF_HOUR),
    "end labels": CLEAN.assign(time=TIMES + HALF_HOUR),
    "24:00": dated("%Y-%m-%d %H:%M", TIMES + HALF_HOUR).replace(
        {"2024-01-13 00:00": "2024-01-12 24:00", "2024-01-14 00:00": "2024-01-13 24:00"}
    ),
    "dotted times": dated("%d.%m.%Y %H.%M"),
    "numbered periods": dated("%Y-%m-%d").assign(period=np.arange(96) % 48 + 1),
    "date in parts": CLEAN.drop(columns="time").assign(
        year=2024, month=1, day=TIMES.day, period=np.arange(96) % 48
    ),
    "long": LONG,
    "long and backwards": LONG.assign(meter=np.repeat(["m2", "m10"], 96))[::-1],
    "long by time": LONG.sort_values("time", kind="stable"),
    "long with numbered homes": LONG.assign(meter=np.repeat([11, 12], 96)),
    "long with a unit column": pd.concat(
        [LONG.assign(unit="kW"), LONG.assign(unit="kvar", kw=9)]
    ).rename(columns={"kw": "value"}),
    "a row for each day": day_rows(TIMES[:48].strftime("%H:%M")),
    "a row for each day, by ends": day_rows(TIMES[1:49].strftime("%H:%M")),
    "a row for each day, by periods": day_rows(range(1, 49)),
    "a row for each day, by named periods": day_rows([f"HH{n:02}" for n in range(1, 49)]),
    "00:00 closes its day": CLEAN.assign(time=CLOSING),
    "00:00 closes its day, newest first": CLEAN.assign(time=CLOSING)[::-1],
    "each step's last minute": CLEAN.assign(time=TIMES + pd.Timedelta(minutes=29)),
    "ranges without spaces": CLEAN.assign(
        time=TIMES.strftime("%d.%m.%Y %H:%M-") + (TIMES + HALF_HOUR).strftime("%H:%M")
    ),
    "a start, and the clock at the end": CLEAN.rename(columns={"time": "start"}).assign(
        end=(TIMES + HALF_HOUR).strftime("%H:%M")
    ),
    "a column of durations": CLEAN.assign(length="00:30:00"),
    "one word for each end": CLEAN.rename(columns={"time": "STARTTIME"}).assign(
        ENDTIME=TIMES + HALF_HOUR
    ),
    "clocks as 18.30": dated("%d/%m/%Y").assign(Tid=TIMES.strftime("%H.%M")),
    "clocks as 1830": CLEAN.rename(columns={"time": "date"}).assign(
        date=TIMES.strftime("%Y%m%d"), time=TIMES.strftime("%H%M")
    ),
    "clocks as 18.5": dated("%d/%m/%Y").assign(hour=np.arange(96) % 48 / 2),
    "clocks as shares of a day": dated("%d/%m/%Y").assign(Zeit=np.arange(96) % 48 / 48),
    "digits alone": dated("%Y%m%d%H%M"),
    "basic ISO": dated("%Y%m%dT%H%M%S"),
    "long with long serial numbers": LONG.assign(
        meter=np.repeat([f"{10**22}{n}" for n in "12"], 96)
    ),
    "French clocks": dated("%d/%m/%Y").assign(heure=TIMES.strftime("%Hh%M")),
    "time in parts": CLEAN.drop(columns="time").assign(
        Year=2024, Month=1, Day=TIMES.day, Hour=TIMES.hour, Minute=TIMES.minute
    ),
    "a total, named last": CLEAN.assign(street_total_kw=KW.sum(1)),
    "short rows, and a note on two lines": TEXT.replace("b_kw", "b_kw,note").replace(
        "\n2024-01-13 00:00", ',"meter\nchanged, again"\n2024-01-13 00:00'
    ),
    "a space before each quote": CLEAN.to_csv(index=False, quoting=1).replace(",", ", "),
    "a header on two lines": "Usage\n\n" + TEXT.replace("a_kw", '"a\n(kW)"'),
    "padded cells": TEXT.replace(",", " , "),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clean_values(save, layout):
    assert_clean(read(save(LAYOUTS[layout])))


@pytest.mark.parametrize(
    "order",
    [np.r_[47:-1:-1], np.r_[1, 0, 2:48], np.r_[47, :47], np.random.default_rng(1).permutation(48)],
)
def test_the_columns_of_a_day_may_be_in_any_order(save, order):
    def shuffled(headers):
        return save(day_rows(headers).iloc[:, [*order, 48, 49, 50]])

    starts, ends = TIMES[:48].strftime("%H:%M"), TIMES[1:49].strftime("%H:%M")
    assert_clean(read(shuffled(range(1, 49))))
    assert_clean(read(shuffled([*ends[:-1], "24:00"])))
    for labels, headers in {"start": starts, "end": ends}.items():
        if headers[order].equals(starts):
            continue  # nothing shows that these ends were moved
        path = shuffled(headers)
        with pytest.raises(InputError, match=r"not in order.*`labels`"):
            read(path)
        assert_clean(read(path, labels=labels))
        assert inspect_file(path, {"labels": labels})["start"] == "2024-01-12T00:00:00"


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    marks=st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", ","), (",", ","), ("|", ".")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Zähler €\n\n", "# Exported: 2024-02-01\n"]),
    pattern=st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"]),
    order=st.sampled_from([1, -1]),
    quoting=st.sampled_from([0, 1]),
)
def test_any_mix_of_dialects_gives_the_clean_values(
    tmp_path_factory, marks, encoding, newline, title, pattern, order, quoting
):
    table = dated(pattern)[::order].rename(columns={"a_kw": "Süd (kW)"})
    text = title + table.to_csv(index=False, sep=marks[0], decimal=marks[1], quoting=quoting)
    path = tmp_path_factory.getbasetemp() / "mix.csv"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    frame = read(path)
    assert_clean(frame)
    assert frame.columns[0] == "Süd (kW)"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(at=st.integers(0, 400), cut=st.integers(0, 40), junk=st.text(',;"\n\0 .:-e0a9', max_size=6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, at, cut, junk):
    path, text = tmp_path_factory.getbasetemp() / "damaged.csv", TEXT[:391]
    path.write_text(text[:at] + junk + text[at + cut :])
    try:
        assert np.isfinite(read(path).to_numpy()).all()
    except InputError as error:
        assert "damaged.csv" in str(error)


def test_workbooks_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Our street"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Load", index=False, startrow=3, startcol=1)
    assert_clean(read(tmp_path / "a.xlsx"))
    split = CLEAN.assign(time=TIMES.time, date=TIMES.date)
    split.to_excel(tmp_path / "b.xlsx", index=False)
    assert_clean(read(tmp_path / "b.xlsx"))
    CLEAN.set_index("time").tz_localize("Asia/Tokyo").to_parquet(tmp_path / "a.parquet")
    assert_clean(read(tmp_path / "a.parquet"))
    LONG.astype({"meter": "category"}).to_parquet(tmp_path / "b.parquet")
    assert_clean(read(tmp_path / "b.parquet"))


WATTS = "time;a_w\n2024-01-12 00:00;1.250\n2024-01-12 00:30;950\n"
EXPORTS = "time,kind,kw\n" + "".join(
    f"2024-01-12 00:{minute},Import,3\n2024-01-12 00:{minute},Export,1\n" for minute in ("00", "30")
)


@pytest.mark.parametrize(
    ("content", "key", "value", "first_kw"),
    [
        (TEXT.replace("_kw", ""), "unit", "kWh", 2 * KW[0, 0]),
        (dated("%d/%m/%Y %H:%M")[:48], "dates", "day_first", KW[0, 0]),
        (CLEAN.set_index("time").T.to_csv(), "unit", "kW", KW[0, 0]),
        (WATTS, "decimal", ",", 1.25),
        (CLEAN.assign(other=1.5), "columns", ["B kW"], KW[0, 1]),
        (CLEAN.rename(columns={"a_kw": "a_kwh"}), "columns", "b_kw", KW[0, 1]),
        (CLEAN.assign(created=TIMES + HALF_HOUR), "time", "time", KW[0, 0]),
        (EXPORTS, "exports", "subtract", 2),
        (EXPORTS, "exports", "ignore", 3),
        (CLEAN.set_axis(["time", "import_kw", "export_kw"], axis=1), "exports", "ignore", KW[0, 0]),
        (TOTALS, "cumulative", True, 2),
        (CLEAN.drop(5), "gaps", "zero", KW[0, 0]),
        (named("Consumed (kW)", "Returned (kW)"), "exports", "subtract", KW[0, 0] - KW[0, 1]),
        (named("1-1:1.29.0 kW", "1-1:2.29.0 kW"), "exports", "ignore", KW[0, 0]),
        (named("Day kW", "Night kW"), "add_up", True, KW[0].sum()),
        (named("L1 (kW)", "L2 (kW)"), "add_up", False, KW[0, 0]),
        (named("Electricity (kW)", "Gas (kW)"), "columns", "Electricity (kW)", KW[0, 0]),
        (named("Min kW", "Mean kW"), "columns", "Mean kW", KW[0, 1]),
        (CLEAN.assign(feeder_kw=KW.sum(1)), "columns", ["a_kw", "b_kw"], KW[0, 0]),
        (CLEAN.assign(a_kw=[-999, *KW[1:, 0]]), "gaps", "zero", 0),
        (CLEAN.assign(a_kw=[99999, *KW[1:, 0]]), "gaps", "interpolate", KW[1, 0]),
        (TOTALS[:9].assign(meter_kwh=8000 + np.arange(9)), "cumulative", True, 2),
        (TOTALS.assign(meter_kwh=np.arange(96) % 48), "cumulative", False, 0),
    ],
)
def test_an_open_question_names_the_key_that_settles_it(save, content, key, value, first_kw):
    with pytest.raises(InputError, match=f"`{key}`"):
        read(save(content))
    assert read(save(content), **{key: value}).iloc[0, 0] == pytest.approx(first_kw)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TEXT.replace("00:00:00,1.58", "00:00:00,about 2"), "csv:2: a_kw is 'about 2'"),
        (TEXT.replace("00:00:00,1.58", "00:00:00,inf"), "csv:2: a_kw is 'inf'"),
        (TEXT.replace("2024-01-12 00:00", "2024-13-12 00:00"), "csv:2: time is '2024-13-12"),
        (TEXT.replace("2024-01-12 00:00:00", "start"), "csv:2: time is 'start'"),
        (TEXT + "2024-01-12 00:00:00,9,9\n", "csv:2: line 98 has the same time"),
        (TEXT + "2024-01-12 00:10:00,9,9\n", "csv:98: this row's time falls between"),
        (pd.concat([CLEAN] * 2).to_csv(index=False) + "2024-01-14,1,2,3\n", "csv:194: the row has"),
        (pd.concat([CLEAN[:60], CLEAN[60::2]]), "60 minutes apart from 2024-01-13 06:00"),
        (named("a_kwh", "b_kwh").assign(b_kwh=[1, None] * 48), "b_kwh are 60 minutes apart"),
        (
            dated("%Y-%m-%d")[["time", "a_kw"]].assign(slot=[f"S{n % 48}" for n in range(96)]),
            "times of day",
        ),
        (CLEAN.assign(b_kw=None), "b_kw has no readings"),
        ("", "has no readings"),
        (named("a (0.1 kWh)", "b (kWh)"), "scales its unit"),
        (named("a (kWh/day)", "b (kWh/day)"), "scales its unit"),
        (CLEAN.assign(a_kw=-KW[:, 0], b_kw=-KW[:, 1]), "consumption as positive"),
        ("date,kwh\n2024-01-12,9\n2024-01-13,8\n", "at most one reading a day"),
        (TEXT.replace("2024-01-13 00:00:00", "0001-01-01 00:00:00"), "csv:50: time is '"),
        (
            CLEAN.assign(note=["ok"] * 50 + ["?!"] * 46).to_csv(index=False).replace("?!", '"a', 1),
            "quote",
        ),
    ],
)
def test_a_mistake_is_placed(save, content, words):
    with pytest.raises(InputError, match=words):
        read(save(content))


def test_a_unit_that_contradicts_the_header_is_refused(save):
    with pytest.raises(InputError, match="a_kw is in kW, but `unit` is kWh"):
        read(save(CLEAN), unit="kWh")


def test_what_is_no_home_is_not_read_as_one_when_the_unit_is_given(save):
    assert_clean(read(save(named("a", "b").to_csv(index_label="Unnamed: 0")), unit="kW"))
    with pytest.raises(InputError, match="column 3 has numbers but no header"):
        read(save("time,load\n2024-01-12 00:00,1,25\n2024-01-12 00:30,0,75\n"), unit="kW")


def test_a_unit_in_a_name_is_not_that_of_the_readings(save):
    table = LONG.rename(columns={"kw": "use"}).assign(street="12 W Main St")
    with pytest.raises(InputError, match="the unit of use is not given"):
        read(save(table))


def test_running_totals_keep_their_energy_over_gaps_and_exports(save):
    totals = named("import_kwh", "export_kwh")
    totals.iloc[:, 1:] = [5000, 700] + np.cumsum(KW, axis=0) / 2
    totals.iloc[10:14, 1] = totals.iloc[40, 2] = np.nan
    keys = {"cumulative": True, "exports": "subtract"}
    with pytest.raises(InputError, match="`cumulative`"):
        read(save(totals), exports="subtract", gaps="interpolate")
    with pytest.raises(InputError, match="5 from 2024-01-12 04:30, 2 from 2024-01-12 19:30"):
        read(save(totals), **keys)
    net_kw = read(save(totals), gaps="interpolate", **keys).iloc[:, 0]
    assert net_kw.sum() == pytest.approx((KW[1:, 0] - KW[1:, 1]).sum())
    assert net_kw.abs().max() < 3


def test_a_running_total_that_export_turns_back(save):
    path = save(TOTALS.assign(meter_kwh=9000 + np.cumsum(KW[:, 0] - 1.5) / 2))
    with pytest.raises(InputError, match="`cumulative`"):
        read(path)
    net_kw = read(path, cumulative=True, exports="subtract").iloc[:, 0]
    np.testing.assert_allclose(net_kw, KW[1:, 0] - 1.5, atol=1e-8)


def test_spellings_of_units():
    spellings = {
        "kWh": ["KWH/hh", "Usage (k Wh)", "kW·h", "kilowatt hours", "kWhDelivered", "kWh flat W"],
        "kW": ["house_1_kw", "powerKW", "kWh/h", "kw_h1"],
        None: ["EUR/MWh", "price per kWh", "kvarh", "when", "kWp"],
    }
    for unit, texts in spellings.items():
        assert [load_unit(text) for text in texts] == [unit] * len(texts)


def test_each_way_of_filling_a_gap(save):
    path = save(CLEAN.drop(50))
    fills = {"zero": [0, 0], "interpolate": (KW[49] + KW[51]) / 2, "previous_day": KW[2]}
    for gaps, expected in fills.items():
        frame = read(path, gaps=gaps)
        np.testing.assert_allclose(frame.iloc[50], expected)
        assert "1 from 2024-01-13 01:00" in frame.attrs["notices"][0]


@pytest.mark.parametrize("step_minutes", [5, 15, 20, 45, 60, 720])
def test_resampling_keeps_energy(save, step_minutes):
    frame = read(save(CLEAN), step_minutes)
    np.testing.assert_allclose(frame.sum() * step_minutes, KW.sum(axis=0) * 30)
    assert frame.iloc[0, 0] == pytest.approx(KW[:, 0].repeat(30)[:step_minutes].mean())


def test_a_trial_export_with_repeats_and_a_stray_null(save):
    rows = ["23:00:00.0000000, 0.5 ", "23:12:27.0000000,Null", "23:30:00.0000000, 0.25 "]
    rows = [f"2013-02-01 {row}" for row in rows] + ["2013-02-02 00:00:00.0000000, 1 "] * 2
    rows += ["2013-02-02 00:30:00.0000000, 0 ", "2013-02-02 01:30:00.0000000, 0.25 "]
    text = "\n".join(["id,tariff,DateTime,KWH/hh (per half hour) ", *(f"M1,Std,{r}" for r in rows)])
    names = "steps", "missing_steps", "step_minutes", "energy_kwh", "peak_kw"
    assert facts_of(save(text), *names) == [6, 1, 30, 2.0, 2.0]


def test_steps_with_a_start_an_end_and_a_charge_are_no_charging_log(save):
    table = pd.DataFrame({"kWh": 0.5, "Charge (p)": 9, "Start": TIMES, "End": TIMES + HALF_HOUR})
    assert facts_of(save(table), "kind", "energy_kwh") == ["load", 48]


@pytest.mark.parametrize("form", ["{:02} - {:02}", "{}-{}", "{:02}\xa0\u2013\xa0{:02}"])
@pytest.mark.parametrize("midnight", [0, 24])
def test_ranges_of_hours_are_times(save, form, midnight):
    hours = [form.format(h, (h + 1) % 24 or midnight) for h in range(24)]
    days = np.repeat(["2023-06-05", "2023-06-06", "2023-06-07"], 24)
    table = pd.DataFrame({"Date": days, "Hours": hours * 3, "EUR/MWh": np.arange(72) * 10})
    prices = read_signal(TraceFile(file=save(table)), 60)
    assert prices.index.equals(pd.date_range("2023-06-05", periods=72, freq="h"))
    np.testing.assert_allclose(prices, np.arange(72) / 100)


@pytest.mark.parametrize("hours", [5, 72])
def test_hourly_energy_in_quarter_hour_rows_is_not_taken_for_gaps(save, hours):
    starts = pd.date_range("2023-06-05", periods=4 * hours, freq="15min")
    table = pd.DataFrame({"Start": starts, "Usage": 1, "Units": "kWh"})
    table.loc[starts.minute > 0, ["Usage", "Units"]] = None
    with pytest.raises(InputError, match=r"60 minutes apart.*remove the empty rows"):
        read(save(table), gaps="interpolate")
    assert facts_of(save(table.dropna()), "steps", "peak_kw") == [hours, 1]


def test_regions_may_be_numbered_beside_a_date_in_parts(save):
    rows = [f"2023,6,{day},{hour},100.5,200.5\n" for day in (5, 6, 7) for hour in range(1, 25)]
    facts = inspect_file(save("Year,Month,Day,Period,1,2\n" + "".join(rows)), {"unit": "MW"})
    assert (facts["columns"], facts["steps"], facts["energy_kwh"]) == (["1", "2"], 72, 21_672_000)


def test_a_german_export_with_empty_trailing_fields(save):
    rows = "".join(f"{time:%d.%m.%Y %H:%M};0,125;;\n" for time in TIMES + HALF_HOUR)
    path = save("Zeitpunkt;Verbrauch (kWh);Ersatzwert;\n" + rows, encoding="utf-8-sig")
    assert facts_of(path, "start", "energy_kwh", "peak_kw") == ["2024-01-12T00:00:00", 12, 0.25]


def test_a_unit_may_be_in_full_width_brackets(save):
    times = pd.date_range("2023-06-05", periods=48, freq="h")
    table = pd.DataFrame({"time": times, "Price\uff08JPY/kWh\uff09": 12.5})
    assert read_signal(TraceFile(file=save(table)), 60).attrs["unit"] == "JPY/kWh"
