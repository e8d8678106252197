"""Checks a table of generating units, and its matrix of losses, for the mistakes people make."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gridsim.dispatch.physics import MOST_ZONES
from gridsim.errors import some
from gridsim.scenario.reading.names import as_name, plain
from gridsim.scenario.reading.sheet import Problem, Sheet
from gridsim.scenario.reading.tables import check_table

REQUIRED = ["name", "p_min_mw", "p_max_mw", "a", "b", "c"]
# Each group is given whole or not at all. The value stands in for an absent one.
GROUPS = {
    ("d", "e"): 0.0,
    ("alpha", "beta", "gamma"): 0.0,
    ("eta", "delta"): 0.0,
    ("ramp_up_mw", "ramp_down_mw"): np.inf,
    ("initial_mw",): np.nan,
}
OPTIONAL = {name: absent for group, absent in GROUPS.items() for name in group}
# How papers head the same columns.
_NAMES = {"unit", "units", "unitno", "unitname", "gen", "generator", "no", "id"}
_GREEK = str.maketrans(dict(zip("αβγηδ", ["alpha", "beta", "gamma", "eta", "delta"], strict=True)))
_CURVES = (("a", "b", "c"), ("alpha", "beta", "gamma"))
_TOTAL = r"(?i)total|\b(sum|summe|all|system)\b|[Σ∑]"
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_ZONE = re.compile(rf"{_NUMBER}\s*(?:[-\u2013\u2212]|to)\s*{_NUMBER}")
# Real systems lose a few percent. A matrix in per unit on 100 MVA gives 100 times that.
_MOST_LOSS_SHARE = 0.3


def check_units(sheet: Sheet) -> tuple[pd.DataFrame, list[Problem]]:
    """The table of units, and everything that is wrong with it."""
    sheet.cells = sheet.cells.rename(columns=lambda header: header.translate(_GREEK))
    if "name" not in map(plain, sheet.cells) and plain(next(iter(sheet.cells), "")) in _NAMES:
        sheet.cells = sheet.cells.rename(columns={sheet.cells.columns[0]: "name"})
    headers = [
        h for h in sheet.cells if re.fullmatch(r"(prohibited(zones?)?|pozs?)(mw)?", plain(h))
    ]
    zones = [sheet.cells.pop(header) for header in headers if not header.startswith("#")]
    table, problems = check_table(sheet, REQUIRED, list(OPTIONAL), text=["name"])
    whole = table.reindex(columns=[*REQUIRED, *OPTIONAL])  # comparisons with NaN find nothing
    if zones and len(table):
        cells = pd.concat(zones, axis=1).map(lambda cell: as_name(cell) or "").agg(";".join, axis=1)
        table["prohibited_mw"] = cells.map(_read_zones)
        problems += _zone_problems(whole, table.prohibited_mw, cells)
    for group in GROUPS:
        if 0 < len(missing := [name for name in group if name not in table]) < len(group):
            message = f"the columns {', '.join(group)} go together. Add {', '.join(missing)}."
            problems.append((message, None))
    return table, [*problems, *_limit_problems(whole), *_curve_problems(whole, list(sheet.cells))]


def unit_notices(sheet: Sheet, table: pd.DataFrame) -> Iterator[str]:
    """What a sound table leaves unused, and what in it may be a mistake or may be meant."""
    unused = [header for header in sheet.cells if header not in table.attrs["headers"]]
    if ignored := [h for h in unused if not h.startswith("#") and sheet.sample(h)]:
        yield (
            f"These columns of the generator table are ignored: {', '.join(ignored)}. "
            "Start a column's name with # to mark it as a note."
        )
    if _ends_in_a_sum(table):
        yield f"{table['name'].iloc[-1]} is taken as a unit, though it is the sum of the others."
    for constant, linear, quadratic in _CURVES:
        if constant in table and _lacks_a_square(table, constant, linear, quadratic):
            yield f"The curves are taken as linear, with {constant} as the constant term."


def order_problems(matrix: pd.DataFrame, names: list[str]) -> Iterator[str]:
    """A label may be a unit's name or its beginning, in any case."""
    keys, order = list(map(plain, names)), list(range(len(names)))

    def unit(label: str) -> int:
        begun = [number for number, key in enumerate(keys) if key.startswith(label)]
        return keys.index(label) if label in keys else begun[0] if len(begun) == 1 else -1

    found = (
        [unit(plain(label)) for label in labels if isinstance(label, str)] for labels in matrix.axes
    )
    if any(sorted(units) == order != units for units in found):
        yield f"is labelled in another order than the units. Put it in theirs: {some(names)}."


def loss_problems(matrix: pd.DataFrame, table: pd.DataFrame) -> Iterator[str]:
    """Why this cannot be the B-matrix of these units, in 1/MW."""
    b_matrix, p_max_mw, names = matrix.to_numpy(), table.p_max_mw.to_numpy(), list(table["name"])
    units = len(names)
    if b_matrix.shape != (units, units):
        rows, columns = b_matrix.shape
        yield f"is {rows} by {columns}. Give {units} by {units}: a row and a column for each unit."
        return
    yield from order_problems(matrix, names)
    for i, j in np.argwhere(np.triu(~np.isclose(b_matrix, b_matrix.T, atol=0)))[:5]:
        yield (
            f"is not symmetric: row {i + 1}, column {j + 1} is {b_matrix[i, j]:g}, but row "
            f"{j + 1}, column {i + 1} is {b_matrix[j, i]:g}. Make them equal."
        )
    if (loss_mw := p_max_mw @ b_matrix @ p_max_mw) > _MOST_LOSS_SHARE * p_max_mw.sum():
        yield (
            f"would lose {loss_mw:,.0f} MW of the units' {p_max_mw.sum():,.0f} MW, so it is in per "
            "unit or lacks a factor. Give it in 1/MW: divide a per-unit matrix by its MVA base."
        )


def _read_zones(cell: str) -> list[tuple[float, ...]] | None:
    """None unless the whole cell is understood."""
    if _ZONE.sub("", cell).strip(";, ") not in ("", "-"):
        return None
    return sorted(tuple(float(mw.replace(",", ".")) for mw in z) for z in _ZONE.findall(cell))


def _zone_problems(table: pd.DataFrame, zones: pd.Series, cells: pd.Series) -> Iterator[Problem]:
    for row, own in zones.items():
        said, unit = f"prohibited_mw is '{cells[row]}'", table.loc[row]
        if own is None:
            yield f"{said}. Write zones like 30-40; 55-65, or leave it blank.", row
        elif len(own) > MOST_ZONES:
            yield f"{said}, which is more than {MOST_ZONES} zones. Join some.", row
        elif own and (np.diff([unit.p_min_mw, *np.ravel(own), unit.p_max_mw]) < 0).any():
            limits = f"{unit.p_min_mw:g} and {unit.p_max_mw:g} MW"
            yield f"{said}. Give zones from low to high, between {limits}, with no overlap.", row
        elif any(start < unit.initial_mw < end for start, end in own):
            yield f"initial_mw, {unit.initial_mw:g}, is in a prohibited zone. Correct one.", row


def _limit_problems(table: pd.DataFrame) -> Iterator[Problem]:
    for row, name in table["name"][table["name"].duplicated()].dropna().items():
        yield f"the name '{name}' is used twice. Rename one unit.", row
    for row, unit in table[table.p_min_mw > table.p_max_mw].iterrows():
        limits = f"p_min_mw, {unit.p_min_mw:g}, is above p_max_mw, {unit.p_max_mw:g}"
        yield f"{limits}. Correct one of them.", row
    for column in ["p_min_mw", "ramp_up_mw", "ramp_down_mw", "initial_mw"]:
        for row, value in table[column][table[column] < 0].items():
            yield f"{column} is {value:g}. Give zero or more.", row
    for row, unit in table[table.initial_mw > table.p_max_mw].iterrows():
        yield f"initial_mw, {unit.initial_mw:g}, is above p_max_mw. Correct one of them.", row
    if _ends_in_a_sum(table) and re.search(_TOTAL, str(table["name"].iloc[-1])):
        yield "this row is the sum of those above it. Remove it.", table.index[-1]


def _ends_in_a_sum(table: pd.DataFrame) -> bool:
    sums = table[["p_min_mw", "p_max_mw", "b"]].astype(float)
    return len(table) > 2 and np.allclose(sums.iloc[:-1].sum(), sums.iloc[-1])


def _lacks_a_square(table: pd.DataFrame, constant: str, linear: str, quadratic: str) -> bool:
    """Whether every curve is linear, with a constant as small as a quadratic coefficient."""
    c0, c1, c2 = table[constant], table[linear].abs(), table[quadratic]
    return bool(((c0 > 0) & (c0 < 0.5) & (c0 * table.p_max_mw < 20 * c1) & (c2 == 0)).all())


def _curve_problems(table: pd.DataFrame, headers: list[str]) -> Iterator[Problem]:
    for row, delta in table.delta[table.delta * table.p_max_mw > 100].items():
        fix = "If it is for output in per unit, divide it by the MVA base."
        yield f"delta is {delta:g}, so exp(delta P) is enormous with P in MW. {fix}", row
    large = table.p_max_mw > 10  # a smaller unit's coefficients may be of any size
    if (rows := large & (table.e > 1) & (table.d > 0) & (table.d < 1)).any():
        yield _swap(table, rows, "d", "e", "the valve-point term is |d sin(e (p_min_mw - P))|")
    for constant, linear, quadratic in _CURVES:
        curve = f"the curve is {constant} + {linear} P + {quadratic} P^2"
        c0, c1, c2 = table[constant], table[linear].abs(), table[quadratic]
        could_be_quadratic = (c0 > 0) & (c0 * table.p_max_mw < 20 * c1)
        too_steep = (c2 * table.p_max_mw > 100 * c1) | (large & (c0 < 0.5) & (c2 >= 1))
        no_constant = c0.nunique() > 2 and _lacks_a_square(table, constant, linear, quadratic)
        per_mw2 = any(re.match(rf"{constant}\W.*MW\W*[2²]", header, re.I) for header in headers)
        if (rows := could_be_quadratic & too_steep | no_constant | per_mw2).any():
            yield _swap(table, rows, constant, quadratic, curve)
        elif len(table) and (rows := large & (c1 > 0) & (c2 > 10 * c1)).all():
            yield _swap(table, rows, linear, quadratic, curve)


def _swap(table: pd.DataFrame, rows: pd.Series, first: str, second: str, formula: str) -> Problem:
    row = rows.idxmax()
    return (
        f"{first} is {table[first][row]:g} and {second} is {table[second][row]:g}, which looks "
        f"reversed (units: {some(table['name'][rows])}). Here {formula}, so swap the columns "
        f"{first} and {second}.",
        row,
    )
