"""Says how a data file is read, without a scenario: the work of `gridsim inspect`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from gridsim.charging.inputs.logs import LogFile, is_log, open_log, read_charges
from gridsim.dispatch.inputs.demand_table import check_demand
from gridsim.dispatch.inputs.unit_table import check_units
from gridsim.errors import Fault, InputError
from gridsim.scenario.loading import explain
from gridsim.scenario.reading.columns import date_columns
from gridsim.scenario.reading.names import plain
from gridsim.scenario.reading.recording import Recording, open_sheet, read_recording
from gridsim.scenario.reading.resampling import find_gaps
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.tables import check_matrix, open_table
from gridsim.scenario.reading.timeline import HOUR, MINUTE
from gridsim.scenario.reading.units import load_unit, rate_unit
from gridsim.scenario.sources import DatedFile, TraceFile
from gridsim.scenario.traces import EXPORTS_FIX

Facts = dict[str, Any]
Source = TypeVar("Source", bound=DatedFile)


def inspect_file(path: Path, keys: Mapping[str, Any] | None = None) -> Facts:
    """What a file holds. `keys` are those that a scenario would give beside `file`."""
    keys = dict(keys or {})
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(Fault("is a scenario, not a data file. Use `gridsim check`.", path))
    if _is_network(path):
        return _network(path)
    has_log_keys = _known_to(LogFile, keys).keys() - TraceFile.model_fields.keys()
    if has_log_keys or path.suffix.lower() == ".json":
        log = _source(LogFile, path, keys)
        return _log(open_log(log), log)
    sheet = open_sheet(_source(TraceFile, path, _known_to(TraceFile, keys)))
    if sheet.cells.empty:
        raise sheet.error("has no rows of data. Give a header, and rows under it.")
    if is_log(sheet, _source(LogFile, path, _known_to(DatedFile, keys))):
        return _log(sheet, _source(LogFile, path, keys))
    trace = _source(TraceFile, path, keys)
    if not (trace.time or date_columns(sheet)):
        return _undated(sheet if trace.sheet else open_table("", path))
    names = [trace.unit] if trace.unit else trace.columns or list(sheet.cells)
    if any(map(rate_unit, names)) and not any(map(load_unit, names)):
        return _signal(read_recording(sheet, trace, load=False))
    return _load(read_recording(sheet, trace, load=True), trace)


def _known_to(section: type[DatedFile], keys: Facts) -> Facts:
    return {key: value for key, value in keys.items() if key in section.model_fields}


def _source(section: type[Source], path: Path, keys: Facts) -> Source:
    try:
        return section.model_validate(keys | {"file": path})
    except ValidationError as error:
        problems = map(explain, error.errors())
        raise InputError(
            *(Fault(message, key=f"--set {key}") for key, message in problems)
        ) from None


def _span(recording: Recording) -> Facts:
    readings, minutes = recording.readings, recording.step / MINUTE
    return {
        "columns": list(readings),
        "unit": recording.unit,
        "start": readings.index[0].isoformat(),
        "end": (readings.index[-1] + recording.step).isoformat(),
        "step_minutes": int(minutes) if minutes.is_integer() else minutes,
        "steps": len(readings),
        "missing_steps": int(readings.isna().any(axis=1).sum()),
        "readings": int(readings.count().sum()),
        "gaps": find_gaps(recording),
    }


def _load(recording: Recording, trace: TraceFile) -> Facts:
    total_kw, hours = recording.readings.sum(axis=1, min_count=1), recording.step / HOUR
    flows = recording.flows if len(recording.flows) > 1 else {}
    if recording.has_exports and not trace.exports:
        recording.notices.append(f"A run needs a choice about export or generation. {EXPORTS_FIX}")
    return {
        "kind": "load",
        **_span(recording),
        "energy_kwh": round(total_kw.sum() * hours, 6),
        **{f"{flow}_kwh": round(kw.sum().sum() * hours, 6) for flow, kw in flows.items()},
        "peak_kw": round(total_kw.max(), 6),
        "peak_time": total_kw.idxmax().isoformat(),
        "notices": recording.notices,
    }


def _signal(recording: Recording) -> Facts:
    values = recording.readings.stack()
    figures = {"mean": round(values.mean(), 6), "lowest": values.min(), "highest": values.max()}
    return {"kind": "signal", **_span(recording), **figures, "notices": recording.notices}


def _log(sheet: Sheet, log: LogFile) -> Facts:
    charges = read_charges(sheet, log)
    return {
        "kind": "charging log",
        "charges": len(charges),
        "unusable_rows": charges.attrs["unusable"],
        "stations": charges.station.nunique(),
        "energy_kwh": round(charges.energy_kwh.sum(), 6),
        "first_plug_in": charges.plug_in.min().isoformat(),
        "last_plug_out": charges.plug_out.max().isoformat(),
        "notices": sheet.notices,
    }


def _undated(sheet: Sheet) -> Facts:
    headers = " ".join(map(plain, sheet.cells))
    facts: Facts
    if "pmin" in headers or "pmax" in headers:
        table, problems = check_units(sheet)
        facts = {"kind": "generators", "units": len(table), "columns": list(table)}
        facts |= {name: table[name].sum() for name in ("p_min_mw", "p_max_mw") if name in table}
    elif "demand" in headers or "MW" in map(load_unit, sheet.cells):
        demand_mw, problems = check_demand(sheet)
        facts = {"kind": "demand", "hours": len(demand_mw), "energy_mwh": demand_mw.sum()}
        facts["peak_mw"] = demand_mw.to_numpy(float).max(initial=0)
    elif abs(sheet.cells.shape[0] - sheet.cells.shape[1]) <= 1:
        matrix, problems = check_matrix(sheet)
        facts = {"kind": "matrix", "shape": list(matrix.shape), "sum": matrix.to_numpy().sum()}
    else:
        raise sheet.error(
            "has no column of dates, like 2024-01-31 18:00, and is not a table of generators or "
            "demand, or a square matrix. If it is a trace, write its times in that way."
        )
    sheet.refuse(problems)
    return facts | {"notices": sheet.notices}


def _is_network(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return path.suffix.lower() in (".m", ".mat")
    with path.open("rb") as file:
        start = file.read(2000)
    return b"pandapower" in start or b'"bus"' in start


def _network(path: Path) -> Facts:
    from gridsim.grid.networks.inspection import summarise
    from gridsim.grid.networks.loading import read_network

    return {"kind": "network", **summarise(read_network(path)), "notices": []}
