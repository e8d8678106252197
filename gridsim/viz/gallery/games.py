"""The figures of the two games' runs."""

from collections.abc import Iterator
from functools import partial

from gridsim.games.deep_sea import DEPTHS, TREASURES
from gridsim.viz.figures.games import attendance, dives, treasure_front
from gridsim.viz.gallery.common import Exhibit, Gallery


class BarGallery(Gallery):
    def details(self) -> Iterator[Exhibit]:
        if weeks := self.first_runs("grid", ["attendance"]):
            crowds = {label: rows.attendance.to_numpy() for label, rows in weeks.items()}
            yield Exhibit(
                "attendance",
                f"Attendance{self.at_setting}",
                "The evaluated week of each method's first run.",
                partial(attendance, crowds, self.setting_of("capacity"), self.looks),
            )


class DeepSeaGallery(Gallery):
    def details(self) -> Iterator[Exhibit]:
        yield Exhibit(
            "pareto",
            "Treasure against time",
            "Each mark is one run. The rings are the shortest ways to the treasures.",
            partial(treasure_front, self.named_runs({}), TREASURES, DEPTHS, self.looks),
        )
        if moves := self.first_runs("agents", ["row", "column"]):
            paths = {label: rows[["row", "column"]].to_numpy() for label, rows in moves.items()}
            yield Exhibit(
                "dives",
                f"The dives{self.at_setting}",
                "The evaluated dive of each method's first run.",
                partial(dives, paths, TREASURES, DEPTHS, self.looks),
            )
