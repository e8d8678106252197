"""Reads a trace as it was recorded: at its own step, and with its gaps."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import gather, suggest
from gridsim.scenario.reading.channels import GIVEN, TAKEN
from gridsim.scenario.reading.columns import is_identifier, time_columns
from gridsim.scenario.reading.formats import read_sheet
from gridsim.scenario.reading.labels import read_labels
from gridsim.scenario.reading.layout import Layout
from gridsim.scenario.reading.meters import convert_to_kw, flows_kw, net_load_kw, require_homes
from gridsim.scenario.reading.names import plain
from gridsim.scenario.reading.numerals import is_blank
from gridsim.scenario.reading.reshape import reshape
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.timeline import DAY, build_timeline
from gridsim.scenario.reading.units import rate_unit, unit_conflict
from gridsim.scenario.sources import DatedFile, TraceFile


@dataclass
class Recording:
    """Readings on evenly spaced steps of elapsed time. Load is in kW, and gaps are NaN."""

    readings: pd.DataFrame  # indexed by each step's start on the local clock
    step: pd.Timedelta
    unit: str | None  # as the file has it
    notices: list[str]
    flows: dict[str, pd.DataFrame]  # such as imported and exported, of which load is made

    @property
    def has_exports(self) -> bool:
        """Whether export or generation is recorded beside load."""
        return self.has_load and not self.flows.keys().isdisjoint(GIVEN)

    @property
    def has_load(self) -> bool:
        return not self.flows.keys().isdisjoint(TAKEN)


def open_sheet(source: DatedFile, role: str | None = None) -> Sheet:
    options = source.model_dump(include={"sheet", "encoding", "decimal"})
    sheet = read_sheet(source.file, role=role, **options)
    reshape(sheet, source)
    return sheet


def read_recording(sheet: Sheet, trace: TraceFile, load: bool) -> Recording:
    """The load of each home, or else a price or an intensity."""
    if sheet.cells.empty:
        raise sheet.error("has no readings. Give a table with a time and a number in each row.")
    time = [sheet.find(name, "time") for name in trace.time or []] or time_columns(sheet)
    stamps, step, at_end = read_labels(sheet, time, trace)
    layout = Layout(sheet, trace, time, stamps, load)
    column, is_numbered = layout.home_column, all(re.search(r"\d", n) for n in layout.home_names)
    if step >= DAY and column and is_numbered and not (trace.home or is_identifier(column)):
        raise sheet.error(
            f"{column} tells apart the rows of each day. If it holds times of day, write them like "
            "18:00. If it names series, set `home` to it."
        )
    sheet.settle_decimal(layout.columns)
    values = np.array(gather(*(partial(_numbers, sheet, column) for column in layout.columns)))
    unit = convert_to_kw(layout, values, step) if load else _rate_unit(layout)
    filled, width = ~np.isnan(np.fmax.reduce(values)), len(values) * len(layout.home_names)
    series = np.where(filled, layout.homes * (layout.channels.max() + 1) + layout.channels, -1)
    zone = trace.zone(in_utc=stamps.offsets is not None and not stamps.offsets.asi8.any())
    timeline = build_timeline(sheet, stamps, step, at_end, zone, series, width)
    flows = layout.arrange(timeline, values, filled)
    flows = flows_kw(sheet, trace, unit, step, flows) if load and unit else flows
    readings = net_load_kw(trace, flows)
    if trace.columns:
        readings = _listed(layout, trace.columns, readings)
    elif load and trace.add_up is None:
        require_homes(sheet, readings)
    if layout.home_column:
        flows = {flow: kw[list(readings)] for flow, kw in flows.items()}
    return Recording(readings, step, unit, list(dict.fromkeys(sheet.notices)), flows)


def _numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    values, cells = sheet.numbers(column), sheet.cells[column].array
    wrong = np.isnan(values) & ~cells.isna()
    wrong[wrong] = [not is_blank(cell) for cell in cells[wrong]]
    sheet.refuse_cells(column, wrong, "Give a number, or leave the cell empty for a gap.")
    return values


def _rate_unit(layout: Layout) -> str | None:
    asked, column = layout.trace.unit, layout.columns[0]
    found, given = rate_unit(column), rate_unit(asked)
    if asked and not given:
        raise layout.sheet.error(f"`unit` is '{asked}'. Give one such as EUR/MWh or g/kWh.")
    if found and given and found[-3:] != given[-3:]:
        raise layout.sheet.error(unit_conflict(column, found, given))
    return given or found


def _listed(layout: Layout, asked: list[str], readings: pd.DataFrame) -> pd.DataFrame:
    """The columns or homes that `columns` lists, in its order."""
    known = {plain(name): name for name in [*layout.columns, *readings]}
    for name in asked:
        if plain(name) not in known:
            fix = suggest(name, [*layout.sheet.cells, *readings])
            raise layout.sheet.error(f"`columns`: no column or home is called '{name}'. {fix}")
    listed = [name if name in readings else known[plain(name)] for name in asked]
    listed = [name for name in listed if name in readings]
    return readings[listed] if listed else readings
