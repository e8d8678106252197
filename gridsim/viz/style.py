"""What all figures share: colours, sizes and matplotlib's settings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib

from gridsim.scenario.base import Scenario

# Okabe and Ito's colours, then Tol's. Both sets stay distinct under colour blindness.
PALETTE = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255")
ALARM, INK, MUTED, FAINT = "#D55E00", "#1F2933", "#616E7C", "#D9DEE4"
MARKERS, DASHES = "osD^v<>p", ("-", "--", "-.", ":")
LIMIT_LINE: dict[str, Any] = {"color": INK, "ls": ":", "lw": 1.2}
VIOLATION: dict[str, Any] = {"color": "#B00020", "marker": "x", "ls": "", "mew": 1.3}
BREAKS = "breaks a limit"

Size = tuple[float, float]  # inches
WIDE, HALF = (10.0, 3.5), (5.6, 3.1)  # a report's column, and half of the live page
SMALL_PT, NORMAL_PT = 9, 10

_SETTINGS: Any = {
    "text.parse_math": False,  # users' labels are text
    "text.usetex": False,
    "font.size": NORMAL_PT,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": NORMAL_PT,
    "axes.titley": 1.0,
    "axes.labelsize": NORMAL_PT,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "svg.hashsalt": "gridsim",  # with no date, the same results give the same file
    "pdf.fonttype": 42,
    "xtick.color": MUTED,
    "ytick.left": False,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], SMALL_PT),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
}
_drawing = threading.RLock()  # matplotlib's settings are global, and each tab draws in a thread


@contextmanager
def styled(settings: Any = ()) -> Iterator[None]:
    """Decorates whatever makes a figure, or saves one."""
    with _drawing, matplotlib.rc_context(_SETTINGS | dict(settings)):
        yield


@dataclass(frozen=True)
class Look:
    """How one method is drawn."""

    colour: str
    dashes: str = "-"
    marker: str = "o"


UNCONTROLLED, OPTIMUM = Look(ALARM, marker="P"), Look(INK, marker="*")


def method_looks(scenario: Scenario) -> dict[str, Look]:
    """The two references always look the same; other methods take the palette in order."""
    reserved, looks, taken = {"uncontrolled": UNCONTROLLED, "optimum": OPTIMUM}, {}, 0
    for label, method in scenario.methods.items():
        if method.type in reserved:
            looks[label] = reserved.pop(method.type)
        else:
            lap, place = divmod(taken, len(PALETTE))
            looks[label] = Look(
                PALETTE[place], DASHES[lap % len(DASHES)], MARKERS[(place - lap) % len(MARKERS)]
            )
            taken += 1
    return looks
