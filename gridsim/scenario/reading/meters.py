"""From a meter's readings to each home's load in kW: units, running totals and exports."""

from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import some
from gridsim.scenario.reading.channels import BALANCES, GIVEN, TAKEN, find_channels
from gridsim.scenario.reading.labels import require_spacing
from gridsim.scenario.reading.layout import Layout
from gridsim.scenario.reading.names import says
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.timeline import HOUR
from gridsim.scenario.reading.units import factor_problem, is_energy, kilo, load_unit, unit_conflict
from gridsim.scenario.sources import TraceFile

_UNIT_FIX = "Set `unit` to W, kW or MW, or to Wh, kWh or MWh for energy in each step."
# What loggers write when they have no reading.
_NINES = (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999)
_CODES = {*_NINES, *(-nines for nines in _NINES), 2**16 - 1, 2**31 - 1, 2**32 - 1}
# The words by which one home's tariffs, phases, circuits, fuels and statistics differ.
_PART = (
    "day|night|off ?peak|peak|shoulder|(tariff?|rate|phase) ?[1-3abc]|[hn]t|high|low|normal"
    "|[etl][1-3]|1 8 [12]|general|controlled|usage|consumption|electricity|gas|heat(ing)?|water"
    "|battery|powerwall|grid|register|profile|min(imum)?|max(imum)?|avg|average|mean"
    "|forecast|actual|import(ed)?|consumed|net|self|gc|cl|gg|b[12]"
)
_MOST_NUMBERED_PARTS = 4  # more columns with numbers in their names are homes, such as L1 to L9


def convert_to_kw(layout: Layout, values: NDArray[np.float64], step: pd.Timedelta) -> str:
    """Turn the `values` of each of the layout's columns into kW, and return the file's unit."""
    sheet, asked = layout.sheet, layout.trace.unit
    given = load_unit(asked)
    if asked and not (given and asked.isalpha()):
        raise sheet.error(f"`unit` is '{asked}'. {_UNIT_FIX}")
    unit_rows = dict(layout.unit_rows)
    if (foreign := unit_rows.pop(None, None)) is not None:
        kinds = sheet.cells[layout.unit_column][foreign].unique()
        sheet.notices.append(f"Left out: rows whose {layout.unit_column} is {some(kinds)}.")
        values[:, foreign] = np.nan
    found: dict[str, None] = {}
    for column, readings in zip(layout.columns, values, strict=True):
        _blank_codes(sheet, column, readings)
        if problem := factor_problem(column):
            raise sheet.error(problem)
        own = load_unit(column)
        for unit, rows in (unit_rows if unit_rows and not own else {own or given: ...}).items():
            if not unit:
                raise sheet.error(f"the unit of {some(layout.columns)} is not given. {_UNIT_FIX}")
            if given not in (None, unit):
                raise sheet.error(unit_conflict(column, unit, given))
            readings[rows] *= kilo(unit) * (HOUR / step if is_energy(unit) else 1)
            found[unit] = None
    return ", ".join(found)


def flows_kw(
    sheet: Sheet, trace: TraceFile, unit: str, step: pd.Timedelta, flows: dict[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Each flow's mean power by step and home, without those that are reactive or all zero."""
    taken = {flow: flows[flow] for flow in TAKEN if flow in flows}
    given = {flow: flows[flow] for flow in GIVEN if flow in flows and flows[flow].any(axis=None)}
    if flows.pop("reactive", None) is not None:
        sheet.notices.append("Left out: the reactive channels, whose names start with K or Q.")
    if not taken and len(flows) != 1:
        raise sheet.error("has no channel of load. Add one, or choose a column with `columns`.")
    if not taken:  # such as a profile of solar power
        taken, given = flows, {}
    paired = taken | given if trace.exports == "subtract" else taken
    if len({readings.shape for readings in paired.values()}) > 1:
        fix = "List one of each for every home in `columns`."
        raise sheet.error(f"its {' and '.join(paired)} columns cannot be paired. {fix}")
    for flow, readings in taken.items():
        if is_energy(unit) and not trace.cumulative:
            for home in readings.columns[readings.isna().any()]:
                fix = "If each covers that time, remove the empty rows. If not, give them in kW."
                times = readings.index[readings[home].notna()]
                require_spacing(sheet, f"the readings of {home}", times, step, fix)
        may_fall = trace.exports == "subtract" and not given
        taken[flow] = by_step(sheet, trace, unit, readings, may_fall)
    for flow, readings in given.items() if trace.exports != "ignore" else ():
        kw = by_step(sheet, trace, unit, readings.abs())
        # Many files have a row of export only while there is some, but a running total goes on.
        taken[flow] = kw.mask(kw.isna() & (kw.isna().all() | (not trace.cumulative)), 0.0)
    return taken


def net_load_kw(trace: TraceFile, flows: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """What each home takes and, if `exports` says so, less what it gives."""
    pairs = [pair for pair in [*BALANCES, *product(TAKEN, GIVEN)] if {*pair} <= {*flows}]
    if pairs and trace.exports == "subtract":
        return flows[pairs[0][0]] - flows[pairs[0][1]].to_numpy()
    return next(iter(flows.values()))


def require_homes(sheet: Sheet, load_kw: pd.DataFrame) -> None:
    """Refuse columns that may not be a home each: parts of one load, or a sum of the others."""
    names = list(load_kw)
    is_street = sum(any(map(str.isdigit, name)) for name in names) > _MOST_NUMBERED_PARTS
    if len({channel.flow for channel in find_channels(names)}) > 1:
        raise sheet.error(
            f"{some(names)} seem to hold generation or export as well as homes. List the homes in "
            "`columns`, or set `add_up` to false if they all are."
        )
    if not is_street and len({says(name, _PART) for name in names} - {None}) > 1:
        raise sheet.error(
            f"{some(names)} may be parts of one load, and not homes. Set `add_up` to true or "
            "false, or choose among them with `columns`."
        )
    sample = load_kw.iloc[:: len(load_kw) // 200 + 1].dropna().to_numpy()
    if len(names) > 2 and len(sample) > 10:
        largest = int(sample.sum(axis=0).argmax())
        total_kw, parts_kw = sample[:, largest], np.delete(sample, largest, axis=1)
        is_sum = np.allclose(parts_kw.sum(axis=1), total_kw, rtol=0.01, atol=0.002)
        if is_sum and np.linalg.matrix_rank(parts_kw, rtol=0.01) > 1:  # not copies of one shape
            fix = "List the columns to read in `columns`."
            raise sheet.error(f"{names[largest]} is the sum of the other columns. {fix}")


def _blank_codes(sheet: Sheet, column: str, readings: NDArray[np.float64]) -> None:
    """A code such as -999, ten times further out than any true reading, is a gap."""
    for code in {np.fmin.reduce(readings), np.fmax.reduce(readings)} & _CODES:
        others = readings[(readings != code) & ~np.isnan(readings)]
        if len(others) and (others / code).max() < 0.1:
            readings[readings == code] = np.nan
            sheet.notices.append(f"In {column}, {code:.10g} is read as a code for no reading.")


def by_step(
    sheet: Sheet, trace: TraceFile, unit: str, readings: pd.DataFrame, may_fall: bool = False
) -> pd.DataFrame:
    """The readings themselves or, if they are a meter's running total, its rise in each step."""
    if trace.cumulative is None and is_energy(unit):
        for name, column in zip(readings, readings.to_numpy().T, strict=True):
            if _is_running_total(column[~np.isnan(column)]):
                message = f"{name} looks like a meter's running total."
                raise sheet.error(f"{message} Set `cumulative` to true, or to false if it is not.")
    if not trace.cumulative:
        return readings
    if not is_energy(unit):
        raise sheet.error(f"a running total cannot be in {unit}. Remove `cumulative`.")
    if not may_fall and (falls := (readings.ffill().diff() < 0).any(axis=1)).any():
        raise sheet.error(
            f"the running total falls at {falls.idxmax():%Y-%m-%d %H:%M}. Keep the readings on "
            "one side of it or, if export turns this meter back, set `exports` to subtract."
        )
    if trace.gaps == "interpolate" and readings.isna().any(axis=None):
        readings = readings.interpolate(limit_area="inside")
        sheet.notices.append("The rise of the running total over each gap is spread evenly.")
    return readings.diff().shift(-1).iloc[:-1]


def _is_running_total(readings: NDArray[np.float64]) -> bool:
    """It nearly always rises or, if export turns it back, is far larger than its changes."""
    changes = np.diff(readings)
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    if rises >= 24 + 5 * falls:
        return True
    return bool(rises > len(changes) / 4 and readings.min() > 500 * np.abs(changes).mean())
