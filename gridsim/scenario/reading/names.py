"""Names of columns, homes and units, in the forms in which they are shown and matched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from unicodedata import normalize

_QUANTITY = "[km]|[km]?wh?|h|(kilo|mega)?watts?|hours?|in|p|active|power|energy|output"


def as_name(cell: object) -> str | None:
    """A cell as the name of a unit, home or station. A spreadsheet's 7.0 is 7."""
    if isinstance(cell, float):
        return None if isnan(cell) else f"{cell:.15g}"
    return None if cell is None else " ".join(normalize("NFC", str(cell)).split()) or None


def plain(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def spaced(name: object) -> str:
    """A name as words in lower case: `stationID` is `station id`, and `UTCStart` is `utc start`."""
    breaks = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|[\W_]+"
    return re.sub(breaks, " ", str(name)).casefold().strip()


def says(name: object, words: str) -> str | None:
    """The first of these words, which are a regular expression, that a name has."""
    found = re.search(rf"(?<![^\W\d])({words})(?![^\W\d])", spaced(name))
    return found[0] if found else None


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts house_2 before house_10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name), name


def spelt_alike(cells: Iterable[object]) -> list[str | None]:
    """Names, each as it was first written: `north` and `North.` are the same place."""
    first: dict[str, str] = {}
    return [
        name and first.setdefault(normalize("NFKC", name).casefold().removesuffix("."), name)
        for name in map(as_name, cells)
    ]


def columns_named(columns: Sequence[str], names: Iterable[str]) -> list[str | None]:
    """The column that each name heads, if any. The closest spelling wins: `1.12` is not `11.2`."""
    forms = [(name, column) for column in columns for name in _names_in(column)]
    by_words, by_letters = ({key(name): own for name, own in forms} for key in (spaced, plain))
    names = list(names)
    closest = [by_words.get(spaced(name)) for name in names]
    taken = set(closest)
    loose = (by_letters.get(plain(name)) for name in names)
    return [a or (None if b in taken else b) for a, b in zip(closest, loose, strict=True)]


def _names_in(header: str) -> Iterator[str]:
    """A header without the words of its quantity, as in `farm power (kW)`, and then with them."""
    words = spaced(header).split()
    if words and re.fullmatch(_QUANTITY, words[-1]):
        yield from _names_in(" ".join(words[:-1]))
    if words:
        yield header
