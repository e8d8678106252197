"""The live figures of the two games."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gridsim.games.deep_sea import DEPTHS, TREASURES
from gridsim.viz.figures.games import attendance, dives
from gridsim.viz.live.view import FULL, LARGE, Choice, Panel, View


class BarView(View):
    parameters = {"agents": "Agents", "nights": "Nights", "capacity": "Capacity"}

    def panels(self, tab: str, choice: Choice) -> Iterator[Panel]:
        crowds = {self.label: self.model.state.attendance.copy()}
        draw = partial(attendance, crowds, self.case.scenario.capacity, self.looks, FULL)
        yield Panel("The last week's attendance", draw, wide=True)
        yield self.learning_panel()


class DeepSeaView(View):
    def begin(self) -> None:
        self.path: list[tuple[int, int]] = []

    def record(self) -> None:
        """A submarine rests from finding its treasure to the dive's end, so that is skipped."""
        self.path = list(self.model.path)
        while self.model.step_in_episode and self.model.totals["treasure"][0]:
            self.model.step()

    def panels(self, tab: str, choice: Choice) -> Iterator[Panel]:
        draw = partial(
            dives, {self.label: np.array(self.path)}, TREASURES, DEPTHS, self.looks, LARGE
        )
        yield Panel("The dive", draw, wide=True)
        yield self.learning_panel()
