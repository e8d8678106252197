"""Reads a dispatch scenario's units, losses and demand."""

import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.dispatch.inputs.demand_table import check_demand, keep_demand_column
from gridsim.dispatch.inputs.unit_table import (
    OPTIONAL,
    check_units,
    loss_problems,
    order_problems,
    unit_notices,
)
from gridsim.dispatch.physics import COLUMNS, UNIT, System
from gridsim.errors import Fault, InputError, gather, some, suggest
from gridsim.scenario.reading.columns import date_columns
from gridsim.scenario.reading.recording import open_sheet, read_recording
from gridsim.scenario.reading.sheet import Problem, Sheet
from gridsim.scenario.reading.tables import check_matrix, open_table
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import as_load_kw

if TYPE_CHECKING:
    from gridsim.dispatch.schema import DispatchScenario


def read_system(
    scenario: "DispatchScenario", net: Any = None
) -> tuple[list[str], System, list[str]]:
    """The units' names, the system that they make, and notices about their table.

    `net` is the network, if the units are its own.
    """
    (table, notices), losses, b0 = gather(
        lambda: _read_units(scenario, net),
        lambda: _read_matrix(scenario, "grid.b_matrix", scenario.grid.b_matrix),
        lambda: _read_matrix(scenario, "grid.b0", scenario.grid.b0),
    )
    units, names, grid = np.zeros(len(table), UNIT), list(table["name"]), scenario.grid
    for column in COLUMNS:
        units[column] = table[column] if column in table else OPTIONAL[column]
    for unit, zones in zip(units, table.get("prohibited_mw", ()), strict=False):
        unit["zone_count"], unit["zones_mw"][: len(zones)] = len(zones), np.reshape(zones, (-1, 2))
    faults = [
        _fault(scenario, "grid.b_matrix", grid.b_matrix, message)
        for message in ([] if losses is None else loss_problems(losses, table))
    ]
    if b0 is not None and b0.shape not in ((1, len(units)), (len(units), 1)):
        message = f"has {b0.size} values. Give {len(units)}, one for each unit, in a row or column."
        faults.append(_fault(scenario, "grid.b0", grid.b0, message))
    elif b0 is not None:
        faults += [_fault(scenario, "grid.b0", grid.b0, why) for why in order_problems(b0, names)]
    if scenario.slack is not None and scenario.slack not in names:
        message = f"no unit is called '{scenario.slack}'. {suggest(scenario.slack, names)}"
        faults.append(scenario.fault("slack", message))
    if faults:
        raise InputError(*faults)
    default = int(np.argmax(table.get("slack", units["p_max_mw"] - units["p_min_mw"])))
    slack = default if scenario.slack is None else names.index(scenario.slack)
    b_matrix = np.zeros((len(units), len(units))) if losses is None else losses.to_numpy().copy()
    linear = np.zeros(len(units)) if b0 is None else b0.to_numpy().flatten()
    return names, System(units, slack, b_matrix, linear, grid.b00), notices


def read_demand_mw(
    scenario: "DispatchScenario",
    key: str = "demand",
    source: TraceFile | Path | list[float] | None = None,
) -> pd.Series:
    """MW by hour or by time, from a list, a table of hours or a dated trace at this key."""
    source = scenario.demand if source is None else source
    if source is None:
        raise InputError(scenario.fault(key, "is missing. Give the MW in each hour, or a file."))
    if isinstance(source, list):
        sheet = open_table(key, [{"demand_mw": mw} for mw in source])
    else:
        trace = source if isinstance(source, TraceFile) else TraceFile(file=source)
        source, sheet = trace.file, open_sheet(trace, role=key.rpartition(".")[2])
        if trace.time or date_columns(sheet):
            return _dated_demand_mw(scenario, key, trace, sheet)
        if trace.columns or trace.unit:
            keep_demand_column(sheet, trace)
    demand_mw, problems = check_demand(sheet)
    if "demand" not in key:
        problems = [(re.sub(r"\bdemand(_mw)?\b", "power_mw", why), row) for why, row in problems]
    _refuse(scenario, key, source, problems)
    return demand_mw


def _fault(
    scenario: "DispatchScenario", key: str, source: object, message: str, row: int | None = None
) -> Fault:
    """A mistake in a table, on its line of a file or at its place in the scenario's list."""
    if isinstance(source, Path):
        return Fault(message, source, row, key)
    return scenario.fault(key if row is None else f"{key}.{row}", message)


def _refuse(scenario: "DispatchScenario", key: str, source: object, found: list[Problem]) -> None:
    if found:
        raise InputError(*(_fault(scenario, key, source, *problem) for problem in found))


def _read_units(scenario: "DispatchScenario", net: Any) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(scenario.generators, str):
        from gridsim.grid.transmission.generators import read_generators  # pandapower is slow

        return read_generators(scenario, net), []
    table, problems = check_units(sheet := open_table("generators", scenario.generators))
    _refuse(scenario, "generators", scenario.generators, problems)
    return table, list(unit_notices(sheet, table))


def _read_matrix(
    scenario: "DispatchScenario", key: str, source: Path | list[Any] | None
) -> pd.DataFrame | None:
    if source is None:
        return None
    matrix, problems = check_matrix(open_table(key, source))
    _refuse(scenario, key, source, problems)
    return matrix


def _dated_demand_mw(
    scenario: "DispatchScenario", key: str, trace: TraceFile, sheet: Sheet
) -> pd.Series:
    load_kw = as_load_kw(trace, read_recording(sheet, trace, load=True), step_minutes=60)
    if load_kw.shape[1] > 1 and not trace.columns:
        message = f"has several loads: {some(load_kw)}. List those to add up in `columns`."
        _refuse(scenario, key, trace.file, [(message, None)])
    for notice in load_kw.attrs["notices"]:
        logging.getLogger("gridsim").warning(notice)
    return load_kw.sum(axis=1) / 1000
