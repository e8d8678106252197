"""Reads charging logs: a table of plug-ins, or sessions from ACN-Data as JSON."""

import json
import re
from dataclasses import replace
from heapq import heappop, heappush
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from gridsim.charging.inputs.log_checks import CHECKS
from gridsim.errors import InputError, gather, some
from gridsim.scenario.limits import DATA_FILE_BYTES, require_file
from gridsim.scenario.reading import columns as roles
from gridsim.scenario.reading.names import says, spaced, spelt_alike
from gridsim.scenario.reading.recording import open_sheet
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.timeline import HOUR, MINUTE
from gridsim.scenario.reading.times import UTC_NOTICE, has_clocks, read_times
from gridsim.scenario.reading.units import factor_problem, is_energy, kilo, load_unit, unit_conflict
from gridsim.scenario.sources import DatedFile, Names, or_its_path
from gridsim.scenario.text import read_text

# What each column may be called, best first.
_HEADERS = {
    "plug_in": [r"(plug\w* ?in|\bconnect|arriv)(?!.*(\bend|stop))", r"start|begin|\bfrom\b"],
    "plug_out": [
        r"plug\w* ?out|connect.*(\bend|stop)|unplug|disconnect|depart",
        r"\bend|stop|finish|\bto\b",
    ],
    "energy": [r"deliver", r"energy|consum", r"(\b|[km] ?)wh\b"],
    "station": [
        r"^(station|charger|evse|charge ?point|cp) ?(id|name|number)?$",
        r"^(car|vehicle|ev|home|house|user|connector) ?(id|name|number)?$",
    ],
    "port": [r"^(port|connector|socket|outlet) ?(id|number|no)?$"],
    "power": [r"(max|peak).*(power|\b[km]? ?w\b)", r"^(?!.*\bmin).*(power|\b[km]? ?w\b)"],
    "charging_time": [
        r"^(?!.*(start|begin|end|stop|done)).*charg(e|ing) (time|duration|hours|min)"
    ],
    "began": [r"charg(e|ing) (start|begin)|start (of )?charg"],
    "done": [r"charg(e|ing) (end|stop|done|complete|finish)|(done|end|stop) (of )?charg"],
}
_NOT_DELIVERED = re.compile(
    r"capacity|battery(?!.*(add|deliver))|request|target|meter (start|stop|end)"
)
_HOURS_IN = {"h|hrs?|hours?": 1, "min(ute)?s?": 1 / 60, "s|sec(ond)?s?": 1 / 3600}
_SHORTEST_HOURS = 1 / 6  # the rounding of its times would swamp the power of a shorter charge
_LOG_WORDS = r"(session|station|charger|charging|evse|vehicle)\w*"


class LogFile(DatedFile):
    """Recorded charges, in a table or in ACN-Data's JSON. A path stands for `{file: path}`."""

    plug_in: Names | None = None
    """The column of plug-in times, or the columns of their date and time of day."""
    plug_out: Names | None = None
    """The same for plug-out times."""
    energy: str | None = None
    """The column of energy delivered."""
    unit: Literal["Wh", "kWh", "MWh"] | None = None
    """Its unit, if the header does not give it."""
    station: str | None = None
    """The column that names the charger or the car. Without one, overlapping charges go to as
    few stations as can hold them."""


ChargingLog = Annotated[LogFile, or_its_path(LogFile)]


def read_log(log: LogFile) -> pd.DataFrame:
    """Usable charges in time order: `station`, `plug_in`, `plug_out`, `energy_kwh` and `power_kw`.

    Times are on the local clock, and a power that the log does not show is NaN. `attrs` holds
    `notices`, and `unusable`, a count of the other rows.
    """
    return read_charges(open_log(log), log)


def open_log(log: LogFile) -> Sheet:
    if log.file.suffix.lower() != ".json":
        return open_sheet(log)
    require_file(log.file, DATA_FILE_BYTES // 4, "Keep only the dates that you need.")
    try:
        records = json.loads(read_text(log.file, log.encoding)[0])
    except (ValueError, RecursionError) as error:
        message = f"is not valid JSON: {error}. If a download was cut short, fetch it again."
        raise log.error(message) from None
    records = records.get("_items") if isinstance(records, dict) else records
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise log.error("is not a charging log. Give a list of sessions, bare or under `_items`.")
    flat = [{k: v for k, v in r.items() if not isinstance(v, list | dict)} for r in records]
    return Sheet(log.file, pd.DataFrame(flat, pd.RangeIndex(1, len(flat) + 1)), decimal=log.decimal)


def is_log(sheet: Sheet, log: LogFile) -> bool:
    """Whether a table's rows are charges of any length, not the steps of a trace."""
    dates = roles.date_columns(sheet)
    if any(says(column, r"(plug|connect|arriv)\w*") for column in dates):
        return True
    try:
        times = _local_times(replace(sheet, notices=[]), log)
    except InputError:  # a log may have dates that only a key can settle
        timed = len(dates) > 1 or _candidates("plug_in", dates)
        return bool(timed) and any(says(column, _LOG_WORDS) for column in sheet.cells)
    lengths = times.stay.dropna()
    pause = times.plug_in.drop_duplicates().sort_values().diff().median() - lengths.median()
    return bool((lengths == lengths.median()).mean() < 0.9 or pause > MINUTE)


def read_charges(sheet: Sheet, log: LogFile) -> pd.DataFrame:
    if sheet.cells.empty:
        raise sheet.error("has no charges. Give a plug-in, a plug-out and an energy in each row.")
    times, energy_kwh = gather(lambda: _local_times(sheet, log), lambda: _energy_kwh(sheet, log))
    charges = times[["plug_in", "plug_out", "stay"]].assign(station="", port="")
    charges["energy_kwh"], charges["power_kw"] = energy_kwh, _power_kw(sheet, times, energy_kwh)
    station = [sheet.find(log.station, "station")] if log.station else None
    if station := station or _candidates("station", list(sheet.cells)):
        charges["station"] = spelt_alike(sheet.names(station[0]))
    if port := _candidates("port", list(sheet.cells)):
        charges["port"] = list(map(str, spelt_alike(sheet.names(port[0]))))
    charges = charges.sort_values("plug_in", kind="stable")
    place = "record" if log.file.suffix.lower() == ".json" else "line"
    for problem, check in CHECKS.items():
        if len(lines := charges.index[check(charges)].sort_values()):
            sheet.notices.append(f"Left out {len(lines):,} with {problem}: {place} {some(lines)}.")
        if (charges := charges.drop(lines)).empty:
            raise sheet.error(f"has no usable charge. {' '.join(sheet.notices)}")
    if not station:
        charges["station"] = _fewest_stations(charges)
        count = charges.station.nunique()
        sheet.notices.append(f"No column names a station, so the charges share {count:,}.")
    elif port and (charges.plug_in < charges.groupby("station").plug_out.shift()).any():
        sheet.notices.append(
            f"Stations serve several cars at once, so each {port[0]} is a station."
        )
        charges["station"] += "/" + charges.port
    charges = charges[["station", "plug_in", "plug_out", "energy_kwh", "power_kw"]]
    charges.attrs["notices"] = [f"{log.file.name}: {notice}" for notice in sheet.notices]
    charges.attrs["unusable"] = len(times) - len(charges)
    return charges.reset_index(drop=True)


def _candidates(key: str, columns: list[str]) -> list[str]:
    matches = ([c for c in columns if re.search(p, spaced(c))] for p in _HEADERS[key])
    return next(filter(None, matches), [])


def _only(sheet: Sheet, key: str, found: list[str]) -> str:
    if len(found) != 1:
        problem = f"{some(found)} could each be" if found else f"none of {some(sheet.cells, 12)} is"
        raise sheet.error(f"{problem} the column of {key}. Set `{key}` to its name.")
    return found[0]


def _time_columns(sheet: Sheet, given: list[str] | None, key: str) -> list[str]:
    if given:
        return list(dict.fromkeys(sheet.find(name, key) for name in given))
    dates = roles.date_columns(sheet)
    clocks = _candidates(key, [c for c in roles.clock_columns(sheet) if c not in dates])
    found = _candidates(key, dates) or (dates if clocks else [])
    date = _only(sheet, key, found)
    return [date] if has_clocks(sheet, date) else [date, *clocks[:1]]


def _energy_kwh(sheet: Sheet, log: LogFile) -> pd.Series:
    columns = [
        column
        for column in sheet.cells
        if (is_energy(unit) if (unit := load_unit(column)) else not roles.is_other_quantity(column))
        and not _NOT_DELIVERED.search(spaced(column))
    ]
    found = [sheet.find(log.energy, "energy")] if log.energy else None
    column = _only(sheet, "energy", found or _candidates("energy", columns))
    unit = load_unit(column) or log.unit
    if not (unit and is_energy(unit)):
        raise sheet.error(f"{column} has no unit of energy. Set `unit` to Wh, kWh or MWh.")
    if log.unit not in (None, unit):
        raise sheet.error(unit_conflict(column, unit, log.unit))
    if problem := factor_problem(column):
        raise sheet.error(problem)
    sheet.settle_decimal([column])
    return pd.Series(sheet.numbers(column) * kilo(unit), sheet.cells.index).round(9)


def _power_kw(sheet: Sheet, times: pd.DataFrame, energy_kwh: pd.Series) -> pd.Series:
    """The power of each charge, as the log states it or else over the time that it took."""
    stay_hours = times.stay / HOUR
    hours = _charging_hours(sheet, times).clip(upper=stay_hours)
    if ((stay_hours - hours).dropna() < 2 / 60).mean() > 0.95:
        sheet.notices.append("The charging time only repeats the stay, so it shows no power.")
        hours *= np.nan
    power_kw = energy_kwh / hours.where(hours >= _SHORTEST_HOURS)
    columns = [c for c in sheet.cells if sheet.holds_numbers(c) and not roles.is_identifier(c)]
    for column in _candidates("power", columns)[:1]:
        if not (unit := load_unit(column)) or is_energy(unit):
            sheet.notices.append(f"{column} is not used, as its header does not say kW or W.")
            continue
        sheet.settle_decimal([column])
        stated_kw = sheet.numbers(column) * kilo(unit)
        is_mean = np.isclose(stated_kw, energy_kwh / stay_hours, 0.02, 0.05).mean() > 0.95
        if is_mean and says(column, "avg|average|mean"):
            sheet.notices.append(f"{column} is the mean over each stay, so it is not used.")
        else:
            power_kw = power_kw.mask(stated_kw > 0, stated_kw)
    return power_kw.where(power_kw > 0)


def _charging_hours(sheet: Sheet, times: pd.DataFrame) -> pd.Series:
    dates = roles.date_columns(sheet)
    for column in _candidates("charging_time", [c for c in sheet.cells if c not in dates])[:1]:
        if not sheet.holds_numbers(column):
            texts = sheet.cells[column].astype(str).replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
            return pd.to_timedelta(texts, errors="coerce") / HOUR
        if factors := [hours for unit, hours in _HOURS_IN.items() if says(column, unit)]:
            sheet.settle_decimal([column])
            return pd.Series(sheet.numbers(column) * factors[0], times.index)
        sheet.notices.append(f"{column} is not used, as its header does not say h, min or s.")
    if "done" not in times:
        return pd.Series(np.nan, times.index)
    return (times.done - times.get("began", times.plug_in)) / HOUR


def _local_times(sheet: Sheet, log: LogFile) -> pd.DataFrame:
    """The times of each row. They are read as one column, so that they share a date order."""
    plug_in, plug_out = gather(
        lambda: _time_columns(sheet, log.plug_in, "plug_in"),
        lambda: _time_columns(sheet, log.plug_out, "plug_out"),
    )
    if len(plug_in) != len(plug_out):
        raise sheet.error("`plug_in` and `plug_out` name different numbers of columns. Match them.")
    named = {"plug_in": plug_in, "plug_out": plug_out}
    others = [
        c for c in roles.date_columns(sheet) if c not in plug_in + plug_out and not plug_in[1:]
    ]
    named |= {key: found[:1] for key in ("began", "done") if (found := _candidates(key, others))}
    parts = [sheet.cells[columns].set_axis(plug_in, axis=1) for columns in named.values()]
    both = Sheet(sheet.path, pd.concat(parts), decimal=sheet.decimal, notices=sheet.notices)
    codes, times, offsets = read_times(both, plug_in, log.dates)
    in_utc = offsets is not None and not offsets.dropna().asi8.any()
    if offsets is not None and (zone := log.timezone or _own_zone(sheet) or log.zone(in_utc)):
        try:
            times = (times - offsets).tz_localize("UTC").tz_convert(zone).tz_localize(None)
        except KeyError:
            raise sheet.error(f"its time zone, '{zone}', is unknown. Set `timezone`.") from None
        sheet.notices.append(f"Times are moved to the local clock of {zone}.")
    elif in_utc:
        sheet.notices.append(UTC_NOTICE)
    table = pd.DataFrame(
        times.to_numpy()[codes].reshape(len(named), -1).T, sheet.cells.index, named
    )
    if plug_in[0] == plug_out[0]:  # one date for both, so an earlier end is on the next day
        table["plug_out"] += (table.plug_out < table.plug_in) * np.timedelta64(1, "D")
    return table.assign(stay=table.plug_out - table.plug_in)


def _own_zone(sheet: Sheet) -> str | None:
    zones = sheet.cells["timezone"].dropna().unique() if "timezone" in sheet.cells else []
    if len(zones) > 1:
        raise sheet.error(
            f"has several time zones: {some(zones)}. Set `timezone` to the local one."
        )
    return str(zones[0]) if len(zones) else None


def _fewest_stations(charges: pd.DataFrame) -> list[str]:
    """Each charge takes the free station of the lowest number."""
    busy: list[tuple[pd.Timestamp, int]] = []  # until when, and which
    free: list[int] = []
    stations = []
    for plug_in, plug_out in zip(charges.plug_in, charges.plug_out, strict=True):
        while busy and busy[0][0] <= plug_in:
            heappush(free, heappop(busy)[1])
        station = heappop(free) if free else len(busy) + 1
        heappush(busy, (plug_out, station))
        stations.append(str(station))
    return stations
