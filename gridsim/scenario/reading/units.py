"""Finds the unit that a header or a cell names."""

import re
from unicodedata import normalize

_KILO = {"W": 1e-3, "kW": 1.0, "MW": 1e3, "GW": 1e6}
_NAMES = {name.lower(): name for power in _KILO for name in (power, f"{power}h")}
_LOAD_UNIT = re.compile(
    r"""(?P<per>(?:/|per)[ _]?)?
    (?: (?<![a-z]) (?:(?P<prefix>kilo|mega|giga|[kmg])[ _]?)? w(?:atts?)?  # kW, k W, kilowatts
      | (?-i:(?P<tail>[kKM])W) )                                           # powerKW
    (?P<hours> h | [-_ *·.]?(?:hours?|hrs?) | [- *·.]h(?!\d) )? (?P<hourly>/h)?
    (?: (?![a-z]) | (?-i:(?<=[Ww]h)(?=[A-Z])) )                            # kWhDelivered""",
    re.IGNORECASE | re.VERBOSE,
)
_FACTOR = re.compile(
    r"[(\[] ?('?000s?|0[.,]0*1|10+) ?[kmg]?w|([ (\[]x|[\u00d7*]) ?10+\b|10\^|thousand"
    r"|wh? ?(/|per) ?(d|day|a|y|yr|year|month|m2|m²)(?![a-z])",
    re.IGNORECASE,
)
_RATE = re.compile(r"([^\s(\[_]+)[ _]?(?:/|(?<![a-z])per(?![a-z]))[ _]?([km]wh)(?![a-z])", re.I)


def load_unit(text: object) -> str | None:
    """The unit of power or energy in a text such as `house_1_kw` or `Usage (kWh)`."""
    matches = list(_LOAD_UNIT.finditer(str(text)))
    matches.sort(key=lambda match: len(match[0]) > 1)  # a lone W may be part of a name
    if not matches or (match := matches[-1])["per"]:
        return None
    prefix = (match["prefix"] or match["tail"] or "")[:1].lower()
    return _NAMES[f"{prefix}w{'h' if match['hours'] and not match['hourly'] else ''}"]


def rate_unit(text: object) -> str | None:
    """The unit of a price or an intensity, in a text such as `Price [EUR/MWh]`."""
    match = _RATE.search(normalize("NFKC", str(text)))
    return f"{match[1]}/{_NAMES[match[2].lower()]}" if match else None


def is_energy(unit: str) -> bool:
    return unit.endswith("h")


def kilo(unit: str) -> float:
    """One of this unit, in kW or in kWh."""
    return _KILO[unit.removesuffix("h")]


def factor_problem(header: str) -> str | None:
    """Why a header such as `Load (100 MW)` or `kWh/day` is not in the unit that it names."""
    if not _FACTOR.search(header):
        return None
    return f"'{header}' scales its unit. Convert the numbers to a plain one, such as kW or kWh."


def unit_conflict(column: str, found: str, given: str | None) -> str:
    return f"{column} is in {found}, but `unit` is {given}. Remove `unit`, or correct the file."
