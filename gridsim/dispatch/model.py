"""The Mesa model of a dispatch day: one step is an hour, and one episode is the whole demand."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.compiled import BoundKernels, Records
from gridsim.dispatch import loop
from gridsim.dispatch.agents import Generator
from gridsim.dispatch.plant import create_plant
from gridsim.dispatch.q_learning import create_learners
from gridsim.simulation import Simulation

if TYPE_CHECKING:
    from gridsim.dispatch.case import DispatchCase


class DispatchModel(Simulation):
    case: "DispatchCase"

    def __init__(self, case: "DispatchCase", label: str, run: int = 0) -> None:
        super().__init__(case, label, run)
        self.plant = create_plant(case.system, case.demand_mw)
        learners = create_learners(self.method, self.plant, case.seeds(run, "agents"))
        self.world = loop.World(self.plant, learners)
        self.rules = BoundKernels(self.world)
        self.totals = self.plant.totals
        self.steps_per_episode = len(case.demand_mw)
        self.training_episodes = getattr(self.method, "episodes", 0)
        self.evaluation_episodes = 1
        self.generators: list[Generator] = [
            self.agent_class(self, unit)
            for unit in range(len(case.names))
            if unit != case.system.slack
        ]

    def begin_phase(self, learning: bool) -> None:
        self.plant.now["learning"] = learning

    def begin_episode(self, episode: int) -> None:
        self.rules[loop.begin_day]()

    def control(self) -> None:
        for generator in self.generators:
            generator.step()
        self.rules[loop.settle]()
        if self.learning:
            for generator in self.generators:
                generator.learn(generator.reward())
        self.rules[loop.end_hour]()

    def run_compiled(self, first_episode: int, totals: Records) -> None:
        loop.play(self.world, totals)

    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        plant, names = self.plant, self.case.names
        hours = np.arange(self.steps_per_episode)
        metrics = dict(zip(self.totals.dtype.names, self.totals[0].tolist(), strict=True))
        metrics["loss_mwh"] = plant.loss_mw.sum()
        agents = pd.DataFrame(
            {
                "step": np.repeat(hours, len(names)),
                "agent": pd.Categorical(names * len(hours), names),
                "power_mw": plant.power_mw.ravel(),
            }
        )
        grid = pd.DataFrame({"step": hours, "demand_mw": plant.demand_mw, "loss_mw": plant.loss_mw})
        if self.case.transmission:
            grid = grid.join(self.case.transmission.solve(plant.power_mw, plant.demand_mw))
            if unsolved := [str(hour + 1) for hour in hours[grid.ac_loss_mw.isna()]]:
                self.notices.append(
                    f"The network has no AC solution in hour {', '.join(unsolved)}."
                )
            metrics["ac_loss_mwh"] = grid.ac_loss_mw.sum(skipna=False)
            for part in ("line", "transformer"):
                loading = f"{part}_loading_percent"
                metrics[f"max_{loading}"] = grid[loading].max(skipna=False)
        return metrics, {"agents": agents, "grid": grid}
