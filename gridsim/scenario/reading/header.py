"""Finds the table among a file's first rows: below the titles, and under its column names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gridsim.scenario.reading.numerals import is_blank, is_number
from gridsim.scenario.reading.stamps import is_clock, is_date

HEAD_ROWS, HEAD_COLUMNS = 100, 320  # what is looked at to find the table

_UNIT = re.compile(
    r"-?|[(\[].*[)\]]|[kmg]?(w|wh|va|varh?)|h|%|utc|\D*[/$€£].*|.*yy.*|hh:mm.*|[x\u00d7*]? ?10\^.*",
    re.I,
)


def find_header(rows: Sequence[Sequence[Any]]) -> tuple[list[str], int]:
    """The columns' names, blank where they have none, and the index of the first row of data."""
    width = max(map(len, rows), default=0)
    texts = [[str(cell).strip() for cell in row] + [""] * (width - len(row)) for row in rows]
    kinds = [[_kind(cell) for cell in row[:HEAD_COLUMNS]] for row in texts]
    filled = [row for row in kinds if any(row)]
    usual = {
        column: kind
        for column, cells in enumerate(zip(*filled[len(filled) // 2 :], strict=True))
        if (kind := _usual_kind(cells))
    }
    if not usual:  # no row of data: the fullest row is the header
        header = max(range(len(texts)), key=lambda row: sum(map(bool, texts[row])), default=0)
        return (texts[header] if texts else []), header + 1
    dates = [column for column, kind in usual.items() if kind == "date"]

    def is_data(row: int) -> bool:
        found = [kinds[row][column] == kind for column, kind in usual.items() if kinds[row][column]]
        return all(found) and len(found) > len(usual) / 2 and all(kinds[row][c] for c in dates[:1])

    def is_header(row: int) -> bool:
        if _is_units(texts[row]) or sum(bool(texts[row][c]) for c in usual) <= len(usual) / 2:
            return False
        is_dated = {"year", "month", "day"} <= {text.lower() for text in texts[row]}
        if is_dated or (dates and kinds[row][dates[0]] != "date"):  # numbers may be names here
            return all(kinds[row][c] != "number" or texts[row][c].isdigit() for c in usual)
        return all(kinds[row][column] != kind for column, kind in usual.items())

    first = next(filter(is_data, range(len(texts))), len(texts) - 1)
    header = next(filter(is_header, reversed(range(first))), -1)
    names, start = (texts[header], header + 1) if header >= 0 else ([""] * width, 0)
    # Without a header, the rows above the first number or date are titles.
    while header < 0 and start < first and not any(kinds[start][c] == usual[c] for c in usual):
        start += 1
    above = start if header >= 0 else start - 1
    if 0 <= above < first and width > 1 and _is_units(texts[above]):
        units = [unit.strip("-()[]") for unit in texts[above]]
        names = [f"{n} ({u})".strip() if u else n for n, u in zip(names, units, strict=True)]
        start = above + 1
    return names, start


def _kind(cell: str) -> str:
    if is_blank(cell):
        return ""
    if is_number(cell):
        return "number"
    return "date" if is_date(cell) else "clock" if is_clock(cell) else "text"


def _usual_kind(kinds: Sequence[str]) -> str | None:
    counts = Counter(filter(None, kinds))
    kind = max(["number", "date", "clock"], key=counts.__getitem__)
    return kind if counts[kind] and 2 * counts[kind] >= len(kinds) else None


def _is_units(row: Sequence[str]) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row) and _kind(row[0]) != "date"
