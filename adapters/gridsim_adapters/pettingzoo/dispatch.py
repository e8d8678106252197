"""Generators that choose their output each hour, on the Mesa model of a dispatch scenario."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from gridsim.compiled import BoundKernels, Floats, kernel
from gridsim.dispatch import plant, q_learning
from gridsim.dispatch.agents import Generator
from gridsim.dispatch.case import DispatchCase
from gridsim.dispatch.levels import LEVELS, TOP, allowed_levels, level_mw
from gridsim.dispatch.rewards import REWARDS
from gridsim.dispatch.schema import QLearning, RewardWeights
from gridsim.errors import InputError, suggest
from gridsim.scenario.base import Scenario
from gridsim_adapters.pettingzoo.base import ByAgent, GridEnv, with_one_method


class _Obedient(Generator):
    """Gives the output that an outside learner chose."""

    chosen_mw = 0.0

    def decide(self) -> float:
        return self.chosen_mw

    def reward(self) -> float:
        return 0.0


@kernel
def _reward_for(learners: q_learning.Learners, unit: int, objective: int) -> float:
    """A Q-learner's reward, if it weighed this objective alone."""
    agent = learners.agents[unit]
    agent.cost = objective == q_learning.COST
    agent.emissions = objective == q_learning.EMISSIONS
    agent.penalty = objective == q_learning.PENALTY
    return q_learning.reward(learners, unit)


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
        # The model moves on to the next hour. Rewards are read from a plant that stays behind.
        behind = {"now": model.plant.now.copy(), "previous_mw": model.plant.previous_mw.copy()}
        self._settled = model.plant._replace(**behind)
        self._reward_for = BoundKernels(model.state._replace(plant=self._settled))[_reward_for]

    def _advance(self, actions: Floats) -> bool:
        model, hour = self._model, self._model.step_in_episode
        valid = (
            np.isfinite(actions) if self.continuous else actions == np.clip(actions.round(), 0, TOP)
        )
        if not valid.all():
            raise self._bad_action(actions, int(valid.argmin()))
        for generator, action in zip(model.generators, actions.tolist(), strict=True):
            generator.chosen_mw = (
                action if self.continuous else level_mw(generator.unit, int(action))
            )
        self._settled.previous_mw[:] = model.plant.previous_mw
        model.step()
        self._settled.now[:], self._settled.now["hour"] = model.plant.now, hour
        objectives = range(len(self.objectives))
        self._rewards[:] = [
            [self._reward_for(generator.index, objective) for objective in objectives]
            for generator in model.generators
        ]
        self._observe(hour + 1)
        return model.step_in_episode == 0

    def _observe(self, hour: int) -> None:
        state = self._model.plant
        demand_mw = state.demand_mw[min(hour, len(state.demand_mw) - 1)]
        previous_mw = np.nan_to_num(state.previous_mw).tolist()
        self._observations[:] = [
            (hour, demand_mw, previous_mw[g.index], *g.allowed_mw, previous_mw[state.system.slack])
            for g in self._model.generators
        ]

    def _infos(self) -> ByAgent:
        """Masks of the levels within each unit's ramp limits."""
        if self.continuous:
            return super()._infos()
        masks = np.zeros((len(self.possible_agents), LEVELS), np.int8)
        for mask, generator in zip(masks, self._model.generators, strict=True):
            previous_mw = self._model.plant.previous_mw[generator.index]
            mask[slice(*allowed_levels(generator.unit, previous_mw))] = 1
        return {n: {"action_mask": m} for n, m in zip(self.possible_agents, masks, strict=True)}


def _range_mw(unit: Any) -> spaces.Box:
    return spaces.Box(unit["p_min_mw"], unit["p_max_mw"], (1,), np.float64)
