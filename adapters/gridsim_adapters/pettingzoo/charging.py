"""Devices that decide at the same time, on the street and solver of a charging scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from gridsim.charging.batch import first_unusable
from gridsim.charging.controller import FEATURES
from gridsim.scenario.base import Scenario
from gridsim_adapters.pettingzoo.base import GridEnv
from gridsim_adapters.streets import Run, Task


class ChargingEnv(GridEnv):
    """An episode is the scenario's training days, or its evaluation days. Action 1 charges.

    `objectives` names built-in DWL policies, whose rewards are paid, or `cost`. With `guard`, a car
    that has no time to spare charges whatever its action. `features` chooses what is observed.
    With `continuous`, an action is a share of the device's rating, from -1 to 1.
    """

    metadata = {"name": "gridsim_charging_v0", "render_modes": []}
    ends_in_a_final_state = False

    def __init__(
        self,
        scenario: Scenario | str | Path,
        *,
        evaluation: bool = False,
        objectives: Sequence[str] = (),
        features: Sequence[str] = FEATURES,
        guard: bool = True,
        continuous: bool = False,
    ) -> None:
        self.task = task = Task(scenario, evaluation, objectives, features, guard, continuous)
        self.case, self.features, self.guard = task.case, task.features, guard
        self._run: Any = None
        actions = [
            spaces.Box(-1, 1, (1,), np.float32) if continuous else spaces.Discrete(task.actions)
            for _ in task.names
        ]
        super().__init__(task.names, task.objectives, actions, evaluation)
        self.observation_spaces = {name: task.observation_space() for name in task.names}
        self.state_space = spaces.Box(*np.tile(task.bounds, len(task.names)))

    def _begin(self, seed: int | None) -> None:
        """Play the scenario's run number `seed`, or else the one after the last."""
        following = self._run.number + 1 if self._run else 0
        self.close()
        self._take(Run(self.task, following if seed is None else seed))
        self._run.batch.terms["guard"] = self.guard
        self._run.begin()

    def _take(self, run: Run) -> None:
        self._run, self._model = run, run.model
        self._observations, self._actions, self._rewards = (
            run.observations,
            run.actions,
            run.rewards,
        )

    def _advance(self) -> bool:
        self._require_valid(first_unusable(self._actions, self.task.actions))
        return self._run.advance()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def __setstate__(self, members: dict[str, Any]) -> None:
        self.__dict__.update(members)
        if self._run:
            self._take(self._run)
