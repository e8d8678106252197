"""Generators that choose their output each hour, on the Mesa model of a dispatch scenario."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium import spaces
from numpy.typing import NDArray

from gridsim.compiled import BoundKernels, Floats, Ints, kernel
from gridsim.dispatch import plant, q_learning
from gridsim.dispatch.agents import Generator
from gridsim.dispatch.case import DispatchCase
from gridsim.dispatch.levels import LEVELS, TOP, allowed_levels, level_mw
from gridsim.dispatch.rewards import REWARDS
from gridsim.dispatch.schema import QLearning, RewardWeights
from gridsim.errors import InputError, suggest
from gridsim.scenario.base import Scenario
from gridsim_adapters.pettingzoo.base import ByAgent, GridEnv, Rows, with_one_method


class _Obedient(Generator):
    """Gives the output that an outside learner chose."""

    chosen_mw = 0.0

    def decide(self) -> float:
        return self.chosen_mw

    def reward(self) -> float:
        return 0.0


class _Table(NamedTuple):
    """What passes between the plant and the learners. Arrays have a row for each agent."""

    settled: q_learning.Learners  # on a plant that stays in the hour just played
    units: Ints
    actions: Floats
    rewards: Rows
    masks: NDArray[np.int8]


@kernel
def _levels_to_mw(table: _Table) -> None:
    units = table.settled.plant.system.units
    for agent, unit in enumerate(table.units):
        table.actions[agent] = level_mw(units[unit], int(table.actions[agent]))


@kernel
def _pay(table: _Table) -> None:
    """For each objective, the reward of a Q-learner that weighs it alone."""
    for agent, unit in enumerate(table.units):
        weights = table.settled.agents[unit]
        for objective in range(table.rewards.shape[1]):
            weights.cost = objective == q_learning.COST
            weights.emissions = objective == q_learning.EMISSIONS
            weights.penalty = objective == q_learning.PENALTY
            table.rewards[agent, objective] = q_learning.reward(table.settled, unit)


@kernel
def _mask_levels(table: _Table) -> None:
    state = table.settled.plant
    for agent, unit in enumerate(table.units):
        low, high = allowed_levels(state.system.units[unit], state.previous_mw[unit])
        for level in range(LEVELS):
            table.masks[agent, level] = low <= level < high


class DispatchEnv(GridEnv):
    """An episode is the scenario's demand. The agents are the units, apart from the slack.

    An action is a percentage of the unit's range, or if `continuous` its output in MW. `reward`
    is `global`, `local` or `difference`.
    """

    metadata = {"name": "gridsim_dispatch_v0", "render_modes": []}
    features = ("hour", "demand_mw", "previous_mw", "least_mw", "most_mw", "slack_previous_mw")
    ends_in_a_final_state = True

    def __init__(
        self,
        scenario: Scenario | str | Path,
        *,
        evaluation: bool = False,
        reward: str = "global",
        continuous: bool = False,
    ) -> None:
        if reward not in REWARDS:
            raise InputError(f"Unknown reward '{reward}'. {suggest(reward, REWARDS)}")
        method = QLearning(type="q_learning", reward=reward, weights=RewardWeights())
        settings = with_one_method(scenario, "dispatch", method).model_copy(update={"gap": False})
        self.case, self.continuous = DispatchCase(settings), continuous
        units = list(zip(self.case.names, self.case.system.units, strict=True))
        del units[self.case.system.slack]
        actions = [_range_mw(unit) if continuous else spaces.Discrete(LEVELS) for _, unit in units]
        super().__init__([name for name, _ in units], q_learning.OBJECTIVES, actions, evaluation)

    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        metrics, tables = super().measure()
        del metrics["objective"]  # the learner's weights are not known here
        return metrics, tables

    def _begin(self, seed: int | None) -> None:
        """Nothing is random. A seed only starts the count of episodes, for disturbances, again."""
        if seed is not None or self._model is None:
            self._create_model()
        self._model.step_in_episode = 0
        self._model.start(learning=not self.evaluation)
        self._begin_day()
        self._observe(hour=0)

    def _create_model(self) -> None:
        self.close()
        self._model = model = self.case.model("q_learning")
        model.generators = [_Obedient(model, generator.index) for generator in model.generators]
        self._begin_day = BoundKernels(model.plant)[plant.begin_day]
        units = np.array([generator.index for generator in model.generators], np.int64)
        behind = {"now": model.plant.now.copy(), "previous_mw": model.plant.previous_mw.copy()}
        self._settled = model.plant._replace(**behind)
        actions, masks = np.zeros(len(units)), np.zeros((len(units), LEVELS), np.int8)
        learners = model.state._replace(plant=self._settled)
        self._table = _Table(learners, units, actions, self._rewards, masks)
        self._rules = BoundKernels(self._table)

    def _advance(self, actions: Floats) -> bool:
        model, hour = self._model, self._model.step_in_episode
        valid = (
            np.isfinite(actions) if self.continuous else actions == np.clip(actions.round(), 0, TOP)
        )
        if not valid.all():
            raise self._bad_action(actions, int(valid.argmin()))
        self._table.actions[:] = actions
        if not self.continuous:
            self._rules[_levels_to_mw]()
        for generator, power_mw in zip(model.generators, self._table.actions.tolist(), strict=True):
            generator.chosen_mw = power_mw
        model.step()
        self._settled.now[:], self._settled.now["hour"] = model.plant.now, hour
        self._rules[_pay]()
        self._observe(hour + 1)
        return model.step_in_episode == 0

    def _observe(self, hour: int) -> None:
        state = self._model.plant
        self._settled.previous_mw[:] = state.previous_mw
        demand_mw = state.demand_mw[min(hour, len(state.demand_mw) - 1)]
        previous_mw = np.where(np.isnan(state.previous_mw), 0.0, state.previous_mw).tolist()
        self._observations[:] = [
            (hour, demand_mw, previous_mw[g.index], *g.allowed_mw, previous_mw[state.system.slack])
            for g in self._model.generators
        ]

    def _infos(self) -> ByAgent:
        """Masks of the levels within each unit's ramp limits."""
        if self.continuous:
            return super()._infos()
        self._rules[_mask_levels]()
        masks = self._table.masks.copy()
        return {n: {"action_mask": m} for n, m in zip(self.possible_agents, masks, strict=True)}


def _range_mw(unit: Any) -> spaces.Box:
    return spaces.Box(unit["p_min_mw"], unit["p_max_mw"], (1,), np.float64)
