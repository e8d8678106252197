import json

import numpy as np
import pandas as pd
import pytest

from gridsim import InputError
from gridsim.charging.inputs.logs import LogFile, read_log
from gridsim.cli.inspection import inspect_file

EXPECTED = [
    ["A", pd.Timestamp("2024-06-13 18:00"), pd.Timestamp("2024-06-14 07:30"), 10.5],
    ["B", pd.Timestamp("2024-06-13 19:00"), pd.Timestamp("2024-06-13 21:00"), 4.0],
]
CLEAN = """station,plug_in,plug_out,energy_kwh
A,2024-06-13 18:00,2024-06-14 07:30,10.5
B,2024-06-13 19:00,2024-06-13 21:00,4
"""
SESSIONS = [
    {
        "connectionTime": f"Fri, 14 Jun 2024 {start}:00 GMT",
        "disconnectTime": f"Fri, 14 Jun 2024 {end}:00 GMT",
        "doneChargingTime": None,
        "kWhDelivered": kwh,
        "spaceID": "CA-1",
        "stationID": station,
        "timezone": "America/Los_Angeles",
        "userInputs": [{"kWhRequested": 50}],
    }
    for station, start, end, kwh in [("A", "01:00", "14:30", 10.5), ("B", "02:00", "04:00", 4)]
]
LAYOUTS = {
    "clean.csv": CLEAN,
    "split.csv": "ChargingEvent;CPID;StartDate;StartTime;EndDate;EndTime;Energy (Wh)\n"
    "2;B;13/06/2024;19:00;13/06/2024;21:00;4000\n1;A;13/06/2024;18:00;14/06/2024;07:30;10500\n",
    "one_date.csv": "Car,Date,Arrival,Departure,kWh\nA,13 Jun 2024,18:00,07:30,10.5\n"
    "B,13 Jun 2024,7:00 PM,9:00 PM,4\n",
    "other_energies.csv": "Car,Connection start,Connection end,Connected time,"
    "Energy requested (kWh),Energy cost,kWh\nA,2024-06-13 18:00,2024-06-14 07:30,13:30,30,2,10.5\n"
    "B,2024-06-13 19:00,2024-06-13 21:00,02:00,30,1,4\n",
    "bare.json": json.dumps(SESSIONS),
    "wrapped.json": json.dumps({"_meta": {}, "_items": SESSIONS}),
}


def read(tmp_path, text, name="log.csv", **keys):
    (tmp_path / name).write_text(text, "utf-8")
    return read_log(LogFile(file=tmp_path / name, **keys))


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_charges(tmp_path, name):
    assert read(tmp_path, LAYOUTS[name], name).iloc[:, :4].to_numpy().tolist() == EXPECTED
    facts = inspect_file(tmp_path / name)
    assert [facts[key] for key in ("charges", "stations", "energy_kwh")] == [2, 2, 14.5]


def test_unusable_rows_are_counted_and_named(tmp_path):
    rows = [
        "A,2024-06-15 18:00,,3",
        "A,2024-06-16 18:00,2024-06-16 17:00,3",
        "A,2024-06-17 18:00,2024-06-17 19:00,n/a",
        CLEAN.splitlines()[1],
    ]
    charges = read(tmp_path, CLEAN + "\n".join(rows))
    assert (charges.iloc[:, :4].to_numpy().tolist(), charges.attrs["unusable"]) == (EXPECTED, 4)
    reasons = {notice[-2]: notice for notice in charges.attrs["notices"]}
    for line, words in zip("4567", ["plug-out time", "not after", "energy", "repeat"], strict=True):
        assert words in reasons[line]


def with_columns(header, first, second):
    return "".join(map("{},{}\n".format, CLEAN.splitlines(), [header, first, second]))


@pytest.mark.parametrize(
    "columns",
    [
        ("max_power_kw", 7, 4),
        ("Power (W)", 7000, 4000),
        ("Mean power (kW),Peak power (kW)", "5,7", "3,4"),
        ("Charging Time (hh:mm:ss)", "1:30:00", "01:00:00"),
        ("Charge duration", "1:30", "1:00"),
        ("chargeTimeHrs", 1.5, 1),
        ("Charging time (min)", 90, 60),
        ("charging_time_s", 5400, 3600),
        ("doneChargingTime", "2024-06-13 19:30", "2024-06-13 20:00"),
        (
            "Charge start,Charge end",
            "2024-06-14 01:00,2024-06-14 02:30",
            "2024-06-13 19:30,2024-06-13 20:30",
        ),
        ("kW,Charging time (h)", "7,3", ",1"),
    ],
    ids=lambda columns: columns[0],
)
def test_the_power_is_stated_or_follows_from_the_charging_time(tmp_path, columns):
    assert list(read(tmp_path, with_columns(*columns)).power_kw) == pytest.approx([7, 4])


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (("MaxPower", 7, 4), "does not say kW"),
        (("ChargeTime", 1.5, 1), "does not say h"),
        (("Charging time (h)", 13.5, 2), "repeats the stay"),
        (("Average kW", 0.78, 2), "mean over each stay"),
    ],
)
def test_a_column_that_shows_no_power_is_named(tmp_path, columns, words):
    charges = read(tmp_path, with_columns(*columns))
    assert charges.power_kw.isna().all()
    assert words in charges.attrs["notices"][0]


def nightly():
    starts = pd.date_range("2024-06-01 18:00", periods=20).repeat(2)
    ends = starts + pd.Timedelta(hours=13)
    log = {"station": ["A", "B"] * 20, "plug_in": starts, "plug_out": ends}
    return pd.DataFrame(log).assign(kwh=10.0, max_kw=7.4)


@pytest.mark.parametrize(
    ("columns", "slip"),
    [
        (["plug_out"], pd.DateOffset(years=1)),
        (["plug_in"], pd.DateOffset(years=-1)),
        (["plug_in", "plug_out"], pd.DateOffset(years=1)),
        (["plug_in", "plug_out"], pd.DateOffset(years=-10)),
        (["plug_out"], pd.DateOffset(months=1)),
        (["plug_out"], pd.DateOffset(days=2)),
        (["plug_out"], pd.DateOffset(hours=-12, minutes=-57)),
        (["kwh"], 9990),
        (["max_kw"], 66.6),
    ],
)
def test_an_impossible_row_is_named_and_the_others_are_as_without_it(tmp_path, columns, slip):
    for row in np.random.default_rng(1).choice(38, 3):
        log = nightly()
        for column in columns:
            log.loc[row, column] += slip
        charges = read(tmp_path, log.to_csv(index=False))
        assert charges.equals(read(tmp_path, log.drop(row).to_csv(index=False)))
        assert [notice.split(": ")[-1] for notice in charges.attrs["notices"]] == [
            f"line {row + 2}."
        ]


def test_a_holiday_and_a_rapid_charger_are_possible(tmp_path):
    log = nightly().drop(columns="max_kw").drop(range(2, 30, 2))
    log.loc[0, "plug_out"] += pd.Timedelta(days=14)
    log.loc[log.station == "B", "plug_out"] = log.plug_in + pd.Timedelta(minutes=5)
    assert read(tmp_path, log.to_csv(index=False)).attrs["unusable"] == 0


def test_a_log_in_other_words_is_not_taken_for_a_trace(save):
    rows = [f"{n},2023-06-0{n} 18:00,2023-06-0{n} 22:00,{n},7\n" for n in (4, 5, 6)]
    text = "id,created,ended,kwhTotal,stationId\n" + "".join(rows)
    with pytest.raises(InputError, match="`plug_in`"):
        inspect_file(save(text))
    for facts in [
        inspect_file(save(text), {"plug_in": "created"}),
        inspect_file(save(text.replace("created", "started"))),
    ]:
        assert (facts["charges"], facts["energy_kwh"]) == (3, 15)


def test_an_energy_with_a_factor_is_refused(tmp_path):
    with pytest.raises(InputError, match="scales its unit"):
        read(tmp_path, CLEAN.replace("energy_kwh", "Energy (0.1 kWh)"))


def test_a_header_that_says_utc_moves_the_times(tmp_path):
    text = CLEAN.replace("plug_in,plug_out", "UTCTransactionStart,UTCTransactionStop")
    assert read(tmp_path, text, timezone="Europe/Amsterdam").plug_in[0].hour == 20


def test_a_station_with_two_ports_is_two(tmp_path):
    text = CLEAN.replace("station", "station,port").replace("A,", "A,1,").replace("B,", "A,2,")
    assert list(read(tmp_path, text).station) == ["A/1", "A/2"]


def test_without_stations_overlapping_charges_are_kept_apart(tmp_path):
    text = "".join(line.partition(",")[2] + "\n" for line in CLEAN.splitlines())
    charges = read(tmp_path, text + "2024-06-13 22:00,2024-06-13 23:00,1\n")
    assert list(charges.station) == ["1", "2", "2"]


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        (CLEAN.replace("energy_kwh", "energy"), "unit", "kWh"),
        (CLEAN.replace("plug_out", "left"), "plug_out", "left"),
        (
            CLEAN.replace("2024-06-13", "01/06/2024").replace("2024-06-14", "02/06/2024"),
            "dates",
            "day_first",
        ),
    ],
)
def test_an_open_question_names_the_key_that_settles_it(tmp_path, text, key, value):
    with pytest.raises(InputError, match=f"`{key}`"):
        read(tmp_path, text)
    charges = read(tmp_path, text, **{key: value})
    assert list((charges.plug_out - charges.plug_in).dt.total_seconds()) == [48600, 7200]


@pytest.mark.parametrize(
    "text", ["", "[1, 2]", "{}", "[{}]", json.dumps(SESSIONS)[:-9], "[" * 5000], ids=len
)
def test_json_that_is_no_log_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"log\.json"):
        read(tmp_path, text, "log.json")


@pytest.mark.parametrize("name", ["a", "A.", "\uff21"])
def test_a_station_that_is_typed_another_way_is_not_a_new_one(tmp_path, name):
    charges = read(tmp_path, f"{CLEAN}{name},2024-06-15 18:00,2024-06-15 20:00,3\n")
    assert charges.station.tolist() == ["A", "B", "A"]
