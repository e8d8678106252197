"""What an axis shows: the range of its numbers, clock times, or users' labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from gridsim.experiments.breaches import MARK

LOG_BEYOND = 30  # values that span more than this factor get a logarithmic axis


def number(value: float, position: float | None = None) -> str:
    """A tick's label, such as 2,500 or 2.5 M, which needs no factor in the axis's corner."""
    if 1e6 <= abs(value) < 1e12:
        return EngFormatter().format_eng(value)
    return f"{round(value, 10):z,.10g}".replace("-", "\N{MINUS SIGN}")


def clock_ticks(axes: Axes, most: int = 10) -> None:
    """Clock times, with the date at each midnight. Times have no zone, which is taken for UTC."""
    locator, formats = AutoDateLocator(UTC, 3, most), ["%d %b"] * 3 + ["%H:%M"] * 3
    labels = ConciseDateFormatter(locator, UTC, formats, show_offset=False)
    axes.xaxis.set(major_locator=locator, major_formatter=labels)


def step_edges(starts: Any) -> np.ndarray:
    """Where equal steps of time begin and end, as matplotlib's dates."""
    days = date2num(starts)
    return np.append(days, 2 * days[-1] - days[-2])


def name_rows(axes: Axes, names: Sequence[object]) -> None:
    axes.set_yticks(range(len(names)), short_labels(names, 28))


def short_labels(labels: Iterable[object], letters: int) -> list[str]:
    """Each on one line of at most this many letters, keeping the part that tells it apart.

    Any that are still alike get their number in front.
    """

    def cut(text: str) -> str:
        half = letters // 2
        return text if len(text) <= letters else f"{text[: half - 1]}…{text[-half:]}"

    texts = ["".join(c if c.isprintable() else " " for c in str(label)) for label in labels]
    shown = []
    for text in texts:
        twins = [other for other in set(texts) if cut(other) == cut(text)]
        shown.append(cut(_differences(text, twins) if len(twins) > 1 else text))
    counts = Counter(shown)
    return [text if counts[text] == 1 else f"{n}: {text}" for n, text in enumerate(shown, 1)]


def _differences(text: str, twins: list[str]) -> str:
    """The words that not all the twins have in that place, each with the word before it."""
    words, *others = (re.findall(r"[^\W_]+[\W_]*|[\W_]+", own) for own in (text, *twins))
    differs = [any(own[n : n + 1] != [word] for own in others) for n, word in enumerate(words)]
    kept = (word if any(differs[n : n + 2]) else "…" for n, word in enumerate(words))
    return re.sub("…+", "…", "".join(kept)) + MARK * (text.endswith(MARK) and not differs[-1])


def fit_range(axis: Any, values: Any, log_beyond: float = np.inf) -> None:
    """Show no negative range for what is never negative, and no magnified rounding error.

    Positive values that span more than the factor `log_beyond` get a logarithmic axis.
    """
    values, name = np.asarray(values, float), axis.axis_name
    if not len(values := values[np.isfinite(values)]):
        return
    low, high = values.min(), values.max()
    bottom, top = getattr(axis.axes, f"get_{name}lim")()
    if low > 1e-6 and high > log_beyond * low:
        room, steps = (high / low) ** 0.06, (1, 2, 5) if name == "y" and high < 300 * low else (1,)
        bottom, top = low / room, high * room
        axis.axes.set(**{f"{name}scale": "log"})
        locator = LogLocator(subs=steps, numticks=4 if name == "x" else None)
        axis.set(major_locator=locator, major_formatter=number, minor_locator=NullLocator())
    elif max(-low, high) < 1e-6:
        bottom, top = -0.04, 1
    elif high - low < 1e-7 * abs(high):
        bottom, top = low - 0.05 * abs(low), high + 0.05 * abs(high)
    elif low > -1e-6 and bottom < 0:
        bottom = -0.04 * top
    axis.axes.set(**{f"{name}lim": (bottom, top)})
