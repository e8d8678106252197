"""The errors that a caller can catch: bad input, and a run that failed."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

# Control characters but tab and newline, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """The text with its control characters spelt out, so that a terminal does not obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log = logging.getLogger("gridsim")
log.addFilter(_make_printable)


@dataclass(frozen=True)
class Fault:
    """One mistake in the input. `message` says what is wrong and how to fix it."""

    message: str
    file: Path | None = None
    line: int | None = None
    key: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return ": ".join(part for part in (place, self.key, self.message) if part)


class GridsimError(Exception):
    """Base of every error that gridsim raises on purpose."""

    def __str__(self) -> str:
        return printable("\n".join(map(str, self.args)))


class InputError(GridsimError):
    """A scenario, data file or option is wrong. The command line exits with status 2."""

    def __init__(self, *faults: Fault | str) -> None:
        self.faults = [Fault(f) if isinstance(f, str) else f for f in faults]
        super().__init__(*self.faults)


class RunError(GridsimError):
    """A simulation could not finish. The command line exits with status 1."""


def summarise(error: BaseException) -> str:
    """An error that gridsim did not raise on purpose, in a line."""
    if isinstance(error, MemoryError):
        fix = "Use fewer --jobs, a smaller scenario or a lower `detail`."
        return f"the memory ran out. {fix} {error}".strip()
    return f"{type(error).__name__}: {error}"


def suggest(name: object, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or else the list."""
    names = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    return f"Use one of: {some(names.values(), 30)}." if names else "There are none."


def gather(*readers: Callable[[], Any]) -> list[Any]:
    """Call each reader and return their results, or raise the faults of all of them at once."""
    results, faults = [], []
    for read in readers:
        try:
            results.append(read())
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*dict.fromkeys(faults))
    return results


def some(items: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    """The first few items as text, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest
