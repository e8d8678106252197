"""HTML that the report and the live page share. Whatever is put in it stays text."""

import re
from collections.abc import Collection
from typing import Any

import jinja2
import pandas as pd

from gridsim.experiments.breaches import MARK
from gridsim.viz.wording import counted

WORDS = ("Source", "Metric", "Where", "When", "Binds first")  # columns that are never numbers


def column_kinds(cells: pd.DataFrame, words: Collection[str] = ()) -> list[str]:
    """Only a number is split at its ± and marked for its *; the user's words may have either."""
    kinds = dict.fromkeys([*WORDS, *words], "text")
    kinds |= dict.fromkeys(["Method", "Against"], "method")
    return [kinds.get(title, "number") for title in cells]


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("gridsim.viz", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(counted=counted, split_at_code=re.compile(r"`([^`]+)`").split)
templates.globals.update(column_kinds=column_kinds, MARK=MARK)


def part(name: str, *arguments: Any) -> str:
    """One of the macros in parts.html."""
    return str(getattr(templates.get_template("parts.html").module, name)(*arguments))
