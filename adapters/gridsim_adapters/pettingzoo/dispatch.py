"""Generators that choose their output each hour, on the Mesa model of a dispatch scenario."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium import spaces
from numpy.typing import NDArray

from gridsim.dispatch.case import DispatchCase
from gridsim.dispatch.constraints import TOLERANCE_MW, zone_depth_mw
from gridsim.dispatch.controllers import q_learning
from gridsim.dispatch.controllers.levels import LEVELS, allowed_levels, level_mw
from gridsim.dispatch.controllers.rewards import COST, EMISSIONS, OBJECTIVES, PENALTY, REWARDS
from gridsim.dispatch.features import Features, read
from gridsim.dispatch.model import DispatchModel
from gridsim.dispatch.schema import QLearning, RewardWeights
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import positions
from gridsim.engine.kernels import Floats, Ints, kernel_methods
from gridsim.errors import InputError, suggest
from gridsim.scenario.base import Scenario
from gridsim_adapters.pettingzoo.base import ALL_VALID, ByAgent, GridEnv, Rows, with_one_method

MOST_MW = 1e9  # anything beyond it is a learner's overflow
MOST_DEVIATIONS = 6  # of the forecast's error, within the observations' bounds
PROGRESS = (
    *("learning", "running", "episodes_trained", "episodes_evaluated", "step_in_episode"),
    *("days", "_curve", "_episode_begun", "_stage"),
)


@kernel_methods
class _Learners(NamedTuple):
    """What passes between the units and the learners, with a row for each."""

    built_in: q_learning.Learners  # who lend their rewards
    continuous: bool
    units: Ints
    features: Ints
    lowest: Rows  # by feature
    highest: Rows
    actions: Floats
    rewards: Rows
    observations: Rows
    masks: NDArray[np.int8]

    def first_invalid(self) -> int:
        for agent, action in enumerate(self.actions):
            is_level = 0 <= action < LEVELS and action % 1 == 0
            if not (abs(action) < MOST_MW if self.continuous else is_level):
                return agent
        return ALL_VALID

    def set_outputs(self) -> None:
        environment = self.built_in.environment
        for agent, index in enumerate(self.units):
            action, unit = self.actions[agent], environment.system.units[index]
            power_mw = action if self.continuous else level_mw(unit, int(action))
            environment.power_mw[environment.now[0].hour, index] = power_mw

    def settle(self) -> None:
        """For each objective, pay the reward of a Q-learner that weighs it alone."""
        for agent, unit in enumerate(self.units):
            weights = self.built_in.agents[unit]
            for objective in range(self.rewards.shape[1]):
                weights.cost = objective == COST
                weights.emissions = objective == EMISSIONS
                weights.penalty = objective == PENALTY
                self.rewards[agent, objective] = self.built_in.reward(unit)

    def observe(self) -> None:
        """With masks of the levels within each unit's ramp limits, and outside its zones."""
        environment = self.built_in.environment
        for agent, index in enumerate(self.units):
            seen = read(environment, index)
            for place, position in enumerate(self.features):
                value = max(seen[position], self.lowest[place])
                self.observations[agent, place] = min(value, self.highest[place])
            unit, mask, count = environment.system.units[index], self.masks[agent], 0
            low, high = allowed_levels(unit, environment.previous_mw[index])
            for level in range(LEVELS):
                mask[level] = low <= level < high
            for level in range(low, high if unit.zone_count else 0):
                mask[level] = zone_depth_mw(unit, level_mw(unit, level)) <= TOLERANCE_MW
                count += mask[level]
            mask[low] |= count == 0  # there must be some action


class _Model(DispatchModel):
    """Keeps the clock and settles each hour, with outside learners in place of its generators."""

    learners: BoundKernels

    def set_outputs(self) -> None:
        self.learners.set_outputs()

    def settle(self) -> None:
        self.learners.settle()


class DispatchEnv(GridEnv):
    """An episode is a day of demand. The agents are the units, apart from the slack.

    An action is a percentage of the unit's range, or if `continuous` its output in MW. `reward`
    is `global`, `local` or `difference`.
    """

    metadata = {"name": "gridsim_dispatch_v0", "render_modes": []}
    features: tuple[str, ...] = (
        "hour",
        "demand_mw",
        "previous_mw",
        "least_mw",
        "most_mw",
        "slack_previous_mw",
    )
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
        method = QLearning(
            type="q_learning",
            reward=reward,
            weights=RewardWeights(),
            shared_layer=False,
            slack_counterfactual="objectives",
        )
        settings = with_one_method(scenario, "dispatch", method).model_copy(update={"gap": False})
        self.case, self.continuous = DispatchCase(settings), continuous
        if self.case.judges_days:
            self.features += ("forecast_mw",)
        if settings.renewables:
            self.features += ("renewable_mw",)
        units = list(zip(self.case.names, self.case.system.units, strict=True))
        del units[self.case.system.slack]
        actions = [_range_mw(unit) if continuous else spaces.Discrete(LEVELS) for _, unit in units]
        super().__init__([name for name, _ in units], OBJECTIVES, actions, evaluation)
        ranges = _feature_ranges(self.case)
        self._bounds = low, high = np.array([ranges[f] for f in self.features], np.float32).T.copy()
        self.observation_spaces = {name: spaces.Box(low, high) for name in self.possible_agents}
        self.state_space = spaces.Box(np.tile(low, len(units)), np.tile(high, len(units)))
        self._masks, self._run = np.zeros((len(units), LEVELS), np.int8), 0

    def __getstate__(self) -> dict[str, Any]:
        """A model's clock cannot be pickled, so a copy puts its progress into a new model."""
        model = self._model
        played = model and (model.environment, {name: getattr(model, name) for name in PROGRESS})
        return vars(self) | {"_model": played}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        if self._model:
            environment, progress = self._model
            self._create_model()
            _fill(self._model.environment, environment)
            for name, value in progress.items():
                setattr(self._model, name, value)

    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        metrics, tables = super().measure()
        del metrics["objective"]  # the learner's weights are not known here
        return metrics, tables

    def _begin(self, seed: int | None) -> None:
        """A seed starts the count of episodes again, and sets the draws of days and forecasts."""
        if seed is not None or self._model is None:
            self.close()
            self._run = seed or 0
            self._create_model()
        self._model.abandon_episode()
        self._model.environment.now["hour"] = 0
        if not (self.evaluation and self._model.learning is False and self._model.running):
            self._model.start(learning=not self.evaluation)
        self._model.choose_day()
        self._model.sight.open_hour()
        self._model.learners.observe()

    def _create_model(self) -> None:
        self._model = model = _Model(self.case, "q_learning", self._run)
        units = np.array([generator.index for generator in model.generators], np.int64)
        arrays: Any = *self._bounds, self._actions, self._rewards, self._observations, self._masks
        seen = positions(Features, self.features)
        model.learners = BoundKernels(
            _Learners(model.controller, self.continuous, units, seen, *arrays)
        )

    def _advance(self) -> bool:
        self._require_valid(self._model.learners.first_invalid())
        self._model.step()
        self._model.learners.observe()
        return self._model.step_in_episode == 0

    def _infos(self) -> ByAgent:
        if self.continuous:
            return super()._infos()
        masks = zip(self.possible_agents, self._masks.copy(), strict=False)
        return {name: {"action_mask": mask} for name, mask in masks}


def _feature_ranges(case: DispatchCase) -> dict[str, tuple[float, float]]:
    """The same for all agents, and wide enough for any actions within their spaces.

    Losses can at most double what the slack must give (`physics.balancing_mw`).
    """
    units = np.array([conditions.system.units for conditions in case.conditions])
    least_mw, most_mw = units["p_min_mw"].min(axis=0).clip(max=0), units["p_max_mw"].max(axis=0)
    demand_mw = max(conditions.days_mw.max() for conditions in case.conditions)
    error_mw = MOST_DEVIATIONS * case.scenario.forecast_error * demand_mw
    output_mw = least_mw.min(), most_mw.max()
    ranges = dict.fromkeys(["previous_mw", "least_mw", "most_mw"], output_mw) | {
        "hour": (0, case.conditions[0].days_mw.shape[1] - 1),
        "demand_mw": (0, demand_mw),
        "forecast_mw": (min(demand_mw - error_mw, 0), demand_mw + error_mw),
        "renewable_mw": (0, most_mw[units["renewable"][0]].sum()),
        "slack_previous_mw": (-most_mw.sum(), 2 * (demand_mw - least_mw.sum())),
    }
    return {name: (low, max(high, low + 1)) for name, (low, high) in ranges.items()}


def _fill(target: Any, source: Any) -> None:
    """Copy the arrays of nested tuples in place, since kernels are bound to them."""
    if isinstance(target, np.ndarray):
        target[...] = source
    elif isinstance(target, tuple):
        for parts in zip(target, source, strict=True):
            _fill(*parts)


def _range_mw(unit: Any) -> spaces.Box:
    return spaces.Box(unit["p_min_mw"], unit["p_max_mw"], (1,), np.float64)
