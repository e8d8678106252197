"""What the page shows of a model of any kind."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from gridsim.engine.simulation import Simulation
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart, message
from gridsim.viz.figures.learning import learning_curves, moving_average
from gridsim.viz.style import HALF, Size, method_looks
from gridsim.viz.wording import Titles, disturbed_at, episode_name, objectives

FULL, LARGE = (2 * HALF[0], 0.85 * HALF[1]), (2 * HALF[0], 1.3 * HALF[1])
NOW = "Now"
PRESS = "Press Step or ▶ to begin."


class Choice(NamedTuple):
    """What the user has asked to see."""

    tab: int = 0
    agent: str = "0"  # as typed
    moment: str = NOW


class Panel(NamedTuple):
    """A figure or table to be. `draw` holds copies of its data, so the model can move on."""

    title: str
    draw: Callable[[], Chart | pd.DataFrame]
    version: object = None  # if given, the figure is drawn again only when this changes
    wide: bool = False


def waiting(title: str, text: str, wide: bool = False) -> Panel:
    return Panel(title, partial(message, text, (FULL if wide else HALF)), text, wide)


class View:
    """Shows the episode's totals and the learning curve. A subclass adds its kind's figures."""

    tabs: tuple[str, ...] = ("Model",)
    parameters: dict[str, str] = {}  # the scenario's keys that the page offers, and their titles
    moments_offered = [NOW]  # on a tab called Network

    def __init__(self, model: Simulation, label: str, redraw: Callable[[], None]) -> None:
        self.redraw = redraw  # for news that does not come from a step
        self.model: Any = model
        self.case, self.label = model.case, label
        self.agent_count = len(model.agents) - len(model.own_agents)  # for a tab called Agents
        self.kind = self.case.scenario.kind
        self.looks, self.titles = method_looks(self.case.scenario), Titles(self.kind)

    @staticmethod
    def prepare(scenario: Scenario) -> Scenario:
        """The scenario with anything that the view needs added."""
        return scenario

    def begin(self) -> None:
        """Training or evaluation has just started, or the model has skipped some episodes."""

    def record(self) -> None:
        """The model has just taken a step."""

    def close(self) -> None:
        """Release what the view holds."""

    def readings(self) -> dict[str, str]:
        """The latest step in a few numbers, by title."""
        totals = self.model.totals
        return {self.titles[name]: f"{totals[name][0]:,.6g}" for name in totals.dtype.names}

    def panels(self, tab: str, choice: Choice) -> Iterator[Panel]:
        yield self.learning_panel(LARGE)

    def learning_panel(self, size: Size = FULL) -> Panel:
        title, episode = "Learning curve", episode_name(self.kind)
        if not self.model.episodes_trained:
            learns = self.model.training_episodes > 0
            text = f"No {episode} of training yet." if learns else "This method does not learn."
            return waiting(title, text, wide=True)
        curve = self.model.learning_curve()
        columns = objectives(self.kind, curve.columns)
        titles, smoothed = self.titles.of(curve, columns), moving_average(curve, columns)
        marks = [at for at in disturbed_at(self.case.scenario) if at < len(curve)]
        draw = partial(
            learning_curves, {self.label: smoothed}, titles, self.looks, episode, size, marks
        )
        return Panel(title, draw, len(curve), wide=True)
