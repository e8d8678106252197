"""Many streets as one Gymnasium vector environment, stepped in one compiled call."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gridsim.charging import episode
from gridsim.charging.batch import ALL_VALID, FEATURES, first_unusable
from gridsim.charging.features import SIGNALS
from gridsim.errors import InputError, RunError, suggest
from gridsim.scenario.base import Scenario
from gridsim.scenario.limits import require_memory
from gridsim_adapters.streets import Rows, Run, Task, save, take_up

Step = tuple[Rows, Rows, NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class ChargingVectorEnv(VectorEnv[Rows, Any, Any]):
    """Observations are `[num_envs, agents, features]`, and actions `[num_envs, agents]`.

    `rewards` is `total` for one number a street, `agent` for one an agent, or `vector` for one for
    each agent and objective. The first two sum the objectives, times any `weights`.
    The other arguments are those of `ChargingEnv`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}

    def __init__(
        self,
        scenario: Scenario | str | Path,
        num_envs: int,
        power_flow: bool = True,
        *,
        evaluation: bool = False,
        objectives: Sequence[str] = (),
        weights: Mapping[str, float] | None = None,
        rewards: Literal["total", "agent", "vector"] = "total",
        features: Sequence[str] = FEATURES,
        guard: bool = True,
        continuous: bool = False,
        threads: int = 1,
    ) -> None:
        for name, count in (("num_envs", num_envs), ("threads", threads)):
            if not (isinstance(count, int | np.integer) and count > 0):
                raise InputError(f"{name} is {count!r}. Give a whole number above 0.")
        if rewards not in ("total", "agent", "vector") or (weights and rewards == "vector"):
            raise InputError("Give rewards as total or agent, or as vector with no weights.")
        objectives = objectives or list(weights or ())
        self.task = task = Task(scenario, evaluation, objectives, features, guard, continuous)
        self.num_envs, self.features, self.objectives = num_envs, task.features, task.objectives
        self.agents, self.power_flow, self.threads = task.names, power_flow, min(threads, num_envs)
        for name in set(weights or ()) - set(task.objectives):
            raise InputError(f"Unknown objective '{name}'. {suggest(name, task.objectives)}")
        chosen = weights or dict.fromkeys(task.objectives, 1.0)
        self._weights = np.array([chosen.get(n, 0.0) for n in task.objectives], np.float32)
        self._refuse_what_cannot_run()
        shape, self._form = (num_envs, len(task.names)), rewards
        self.single_observation_space = task.observation_space(shape[1])
        self.single_action_space = spaces.MultiDiscrete([max(task.actions, 1)] * shape[1])
        if continuous:
            self.single_action_space = spaces.Box(-1, 1, shape[1:], np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._observations = np.zeros((*shape, len(features)), np.float32)
        self._actions = np.zeros(shape)
        self._rewards = np.zeros((*shape, len(task.objectives)), np.float32)
        self._outcomes = np.zeros(num_envs, np.int64)
        self._runs: list[Run] = []
        self._pool: ThreadPoolExecutor | None = None

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Rows, dict[str, Any]]:
        """Street i plays the scenario's run `seed + i`. With no seed, the runs after the last."""
        if options:
            raise InputError(f"reset() takes no options, but got {options!r}. Change the scenario.")
        if seed is None:
            seed = max((run.number + 1 for run in self._runs), default=0)
        numbers = np.arange(self.num_envs) + seed if np.ndim(seed) == 0 else np.array(seed)
        if numbers.shape != (self.num_envs,) or numbers.dtype.kind != "i" or numbers.min() < 0:
            raise InputError("Give the seed as a whole number from 0 up, or one for each street.")
        super().reset(seed=int(numbers[0]))
        self._play(numbers.tolist())
        return self._observations.copy(), {}

    def step(self, actions: Any) -> Step:
        """A street whose episode has ended begins the next in place of a step, and earns 0."""
        if not self._runs:
            raise RunError("No episode is under way. Call reset() first.")
        self._take(actions)
        if not self._outcomes.any():
            self._advance(np.arange(self.num_envs), self._links, self._outcomes)
        else:  # an evaluation is a day longer if it needs one to warm up
            going, ended = np.flatnonzero(self._outcomes == 0), np.flatnonzero(self._outcomes)
            outcomes, first = self._outcomes[going], max(run.number for run in self._runs) + 1
            self._advance(going, self._links[going], outcomes)
            self._outcomes[going] = outcomes
            for later, street in enumerate(ended.tolist()):
                self._begin(street, first + later)
        rewards = self._rewards.copy() if self._form == "vector" else self._rewards @ self._weights
        return (
            self._observations.copy(),
            rewards.sum(axis=1) if self._form == "total" else rewards,
            np.zeros(self.num_envs, bool),
            self._outcomes == episode.ENDED,
            {},
        )

    def measure(self, street: int = 0) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """A street's row of runs.csv and its tables, just after its evaluation has ended."""
        if not (self.task.evaluation and self.power_flow and self._outcomes[street]):
            raise RunError("Only a finished evaluation with the power flow can be measured.")
        return self._runs[street].model.measure()

    def close_extras(self, **_: Any) -> None:
        for run in self._runs:
            run.model.close()
        if self._pool:
            self._pool.shutdown()
        self._runs, self._pool = [], None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runs": [save(run) for run in self._runs], "_pool": None}

    def __setstate__(self, members: dict[str, Any]) -> None:
        self.__dict__.update(members | {"_runs": []})
        if saved := members["_runs"]:
            outcomes = self._outcomes.copy()
            self._play([number for number, *_ in saved])
            for run, (_, *rest) in zip(self._runs, saved, strict=True):
                take_up(run, *rest)
            self._outcomes[:] = outcomes

    def _refuse_what_cannot_run(self) -> None:
        case, scenario = self.task.case, self.task.case.scenario
        if scenario.devices:
            message = "your own devices run in Python. Use ChargingEnv, or remove them."
            raise InputError(scenario.fault("devices", message))
        with case.model("outside") as model:
            if not model.solves_compiled:
                message = "a vector environment needs the compiled solver. Use ChargingEnv."
                raise InputError(scenario.fault("grid.solver", message))
        needs_flow = {"voltage", "voltage_limits"} & set(self.objectives)
        needs_flow |= {*SIGNALS["network"], *SIGNALS["cables"]} & set(self.features)
        if needs_flow and not self.power_flow:
            raise InputError(f"'{min(needs_flow)}' needs power_flow=True.")
        require_memory(
            self.num_envs * (case.run_bytes if self.task.evaluation else case.training_bytes),
            lambda message: scenario.fault("homes", message),
            f"{self.num_envs:,} streets",
            "Lower num_envs.",
        )

    def _take(self, actions: Any) -> None:
        given = np.asarray(actions)
        if given.shape != self._actions.shape or given.dtype.kind not in "biuf":
            raise InputError(f"Give actions as numbers, in the shape {self._actions.shape}.")
        self._actions[:] = given
        if (first := first_unusable(self._actions.ravel(), self.task.actions)) != ALL_VALID:
            street, agent = divmod(first, len(self.agents))
            where = f"{self.agents[agent]}'s action {given[street, agent]} in street {street}"
            raise InputError(f"{where} is not in {self.single_action_space}.")

    def _play(self, numbers: list[int]) -> None:
        self.close_extras()
        self._links = np.zeros((self.num_envs, 2), np.int64)
        for street, number in enumerate(numbers):
            self._begin(street, number)

    def _begin(self, street: int, number: int) -> None:
        for old in self._runs[street : street + 1]:
            old.model.close()
        arrays = self._observations[street], self._actions[street], self._rewards[street]
        self._runs[street : street + 1] = [run := Run(self.task, number, arrays, self.power_flow)]
        self._links[street], self._outcomes[street] = (
            run.kernels.link(episode.advance),
            episode.GOES_ON,
        )
        self._rewards[street] = 0.0

    def _advance(self, streets: NDArray[np.int64], links: Any, outcomes: Any) -> None:
        advance = episode.advance_all
        if self.threads == 1:
            advance(links, outcomes)
        else:
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1)
            edges = [len(links) * part // self.threads for part in range(self.threads + 1)]
            parts = [(links[a:b], outcomes[a:b]) for a, b in pairwise(edges)]
            others = [self._pool.submit(advance, *part) for part in parts[1:]]
            advance(*parts[0])
            for other in others:
                other.result()
        if outcomes.max(initial=0) == episode.DIVERGED:
            error = self._runs[streets[outcomes.argmax()]].model.diverged()
            self.close_extras()
            raise error
