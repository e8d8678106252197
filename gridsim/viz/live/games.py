"""The live figures of the two games."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gridsim.games.deep_sea import DEPTHS, TREASURES
from gridsim.viz.figures.games import attendance, dives
from gridsim.viz.live.view import FULL, Panel, View


class BarView(View):
    parameters = {"agents": "Agents", "nights": "Nights", "capacity": "Capacity"}

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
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

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        paths, size = {self.label: np.array(self.path)}, (FULL[0], 1.4 * FULL[1])
        yield Panel(
            "The dive", partial(dives, paths, TREASURES, DEPTHS, self.looks, size), wide=True
        )
        yield self.learning_panel()
