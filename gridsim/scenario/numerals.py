"""Reads numbers as spreadsheets write them, with either decimal mark and with thousands marks."""

import re
from collections.abc import Iterable
from unicodedata import normalize

BLANKS = ["", "-", "--", "?", "na", "n/a", "n/e", "#n/a", "nan", "null", "none"]

_GROUPING = {".": ", '\u2019", ",": ". '\u2019"}
_GRAMMARS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{groups}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for mark, groups in _GROUPING.items()
}


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return str(cell).strip().lower() in BLANKS


def to_number(cell: object, decimal: str) -> float | None:
    """The cell's value under this decimal mark, or None if it is not a number."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell) if abs(cell) < 1e308 else None
    text = normalize("NFKC", str(cell)).replace("\u2212", "-").strip()
    if not _GRAMMARS[decimal].fullmatch(text):
        return None
    return to_number(float(re.sub(f"[{_GROUPING[decimal]}]", "", text).replace(",", ".")), ".")


def is_number(cell: object) -> bool:
    return any(to_number(cell, mark) is not None for mark in ".,")


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that more of these cells need in order to be numbers, if either."""
    lead = sum(
        (to_number(cell, ".") is not None) - (to_number(cell, ",") is not None) for cell in cells
    )
    return "." if lead > 0 else "," if lead < 0 else None


def is_ambiguous(cell: object) -> bool:
    """Whether the cell's value depends on the decimal mark, as that of 1.036 does."""
    point, comma = to_number(cell, "."), to_number(cell, ",")
    return point != comma and None not in (point, comma)
