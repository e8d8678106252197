"""The keys that say how to read a data file. Each settles something that a file may leave open."""

import codecs
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PrivateAttr, Tag

from gridsim.errors import Fault, InputError, suggest
from gridsim.scenario.fields import File, Number, Section, list_or_file


@cache  # listing the zones reads hundreds of files, and a sweep checks each point
def _known_zone(name: str) -> str:
    if name not in (zones := available_timezones()):
        raise ValueError(f"unknown time zone '{name}'. {suggest(name, sorted(zones))}")
    return name


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("unknown encoding. Give a name such as cp1250") from None


def _as_list(value: Any) -> Any:
    return [str(name) for name in (value if isinstance(value, list) else [value])]


def _from_path(value: Any) -> Any:
    if not isinstance(value, str | Path | dict | Section):
        raise ValueError("give a file's path, or a mapping with `file`")
    return {"file": value} if isinstance(value, str | Path) else value


def _from_number(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


def or_its_path(section: type[Section]) -> BeforeValidator:
    """Lets a path stand for `{file: path}`."""
    return BeforeValidator(_from_path, json_schema_input_type=Path | section)


Names = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str | int]),
]
DateOrder = Literal["day_first", "month_first", "year_first"]


class DatedFile(Section):
    """A table with times in it."""

    file: File
    """A CSV, TSV, Excel, Parquet or NEM12 file."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """Such as `cp1250`. UTF-8, UTF-16 and Windows-1252 are recognised."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if no number shows it."""
    dates: DateOrder | None = None
    """How to read 01/02/03, if no date shows it."""
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The local clock, such as `Europe/Dublin`. Times in UTC or with an offset are moved to it.
    For a file in UTC, it is by default that of the scenario's other files."""

    _shared_zone: str | None = PrivateAttr(None)  # set by the scenario

    def zone(self, in_utc: bool) -> str | None:
        """The clock to move its times to, if any."""
        return self.timezone or (self._shared_zone if in_utc else None)

    def error(self, message: str) -> InputError:
        return InputError(Fault(message, self.file))


class TraceFile(DatedFile):
    """A time series in a file. A path alone stands for `{file: path}`."""

    unit: str | None = None
    """The readings' unit, if the file does not give it. For load: W, kW or MW, or Wh, kWh or MWh
    in each step. For a price or an intensity, such as `EUR/MWh` or `g/kWh`."""
    time: Names | None = None
    """The column of times, or the columns of the date and of the time of day."""
    labels: Literal["start", "end"] | None = None
    """Which end of its step a time marks."""
    columns: Names | None = None
    """The columns of readings to use. In a long table, also the homes to use."""
    home: str | None = None
    """In a long table, the column that names each row's home."""
    add_up: Annotated[bool, Field(strict=True)] | None = None
    """Whether the columns are parts of one load, such as tariffs or phases, and not homes."""
    exports: Literal["subtract", "ignore"] | None = None
    """What to do with exported or generated energy."""
    cumulative: Annotated[bool, Field(strict=True)] | None = None
    """Whether the readings are a meter's running total."""
    gaps: Literal["refuse", "interpolate", "previous_day", "zero"] = "refuse"
    """How to fill steps without a reading."""


Trace = Annotated[TraceFile, or_its_path(TraceFile)]
_TraceOrList = Annotated[
    Annotated[Trace, Tag("<file>")] | Annotated[list[Number], Tag("<list>")],
    Discriminator(list_or_file),
]
Series = Annotated[
    _TraceOrList,
    BeforeValidator(_from_number, json_schema_input_type=Path | TraceFile | float | list[float]),
]
