"""Many streets as one Gymnasium vector environment, stepped in one compiled call."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gridsim.charging.assembly import redraw, room_for_visits
from gridsim.charging.batch import ALL_VALID, as_records, first_unusable
from gridsim.charging.controller import FEATURES
from gridsim.charging.episode import ALONE, DIVERGED, ENDED, Streets, advance_all
from gridsim.charging.features import SIGNALS
from gridsim.charging.model import ChargingModel
from gridsim.engine.binding import BoundKernels
from gridsim.engine.copies import Copies, replaced
from gridsim.engine.rounds import LEADER, create_counters
from gridsim.errors import InputError, RunError, suggest
from gridsim.grid.solvers.abreast import create_abreast
from gridsim.scenario.base import Scenario
from gridsim.scenario.limits import require_memory
from gridsim_adapters.streets import Rows, Run, Task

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
        self.task = task = Task(
            scenario, evaluation, objectives, features, guard, continuous, power_flow
        )
        self.num_envs, self.features, self.objectives = num_envs, task.features, task.objectives
        self.agents, self.power_flow, self.threads = task.names, power_flow, min(threads, num_envs)
        for name in set(weights or ()) - set(task.objectives):
            raise InputError(f"Unknown objective '{name}'. {suggest(name, task.objectives)}")
        chosen = weights or dict.fromkeys(task.objectives, 1.0)
        self._weights = np.array([chosen.get(n, 0.0) for n in task.objectives], np.float32)
        self._all_weights = np.tile(self._weights, len(self.agents))
        self._refuse_what_cannot_run()
        shape, self._form = (num_envs, len(task.names)), rewards
        self.single_observation_space = task.observation_space(shape[1])
        self.single_action_space = spaces.MultiDiscrete([max(task.actions, 1)] * shape[1])
        if continuous:
            self.single_action_space = spaces.Box(-1, 1, shape[1:], np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._numbers: list[int] = []  # of the runs that the streets play
        self._ended: list[int] = []  # streets
        self._outcomes = np.zeros(num_envs, np.int64)
        self._pool: Any = None
        self._create_streets()

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Rows, dict[str, Any]]:
        """Street i plays the scenario's run `seed + i`. With no seed, the runs after the last."""
        if options:
            raise InputError(f"reset() takes no options, but got {options!r}. Change the scenario.")
        if seed is None:
            seed = max(self._numbers, default=-1) + 1
        numbers = np.arange(self.num_envs) + seed if np.ndim(seed) == 0 else np.array(seed)
        if numbers.shape != (self.num_envs,) or numbers.dtype.kind != "i" or numbers.min() < 0:
            raise InputError("Give the seed as a whole number from 0 up, or one for each street.")
        super().reset(seed=int(numbers[0]))
        self._numbers = numbers.tolist()
        for street, number in enumerate(self._numbers):
            self._begin(street, number)
        return self._advance(), {}

    def step(self, actions: Any) -> Step:
        """A street whose episode has ended begins the next in place of a step, and earns 0."""
        if not self._numbers:
            raise RunError("No episode is under way. Call reset() first.")
        self._take(actions)
        for street in self._ended:
            self._begin(street, max(self._numbers) + 1)
        observations = self._advance()
        if self._form == "total":
            rewards = np.einsum("sr,r", self._rewards.reshape(self.num_envs, -1), self._all_weights)
        elif self._form == "agent":
            rewards = sum(self._rewards[..., n] * weight for n, weight in enumerate(self._weights))
        else:
            rewards = self._rewards.copy()
        return observations, rewards, np.zeros(self.num_envs, bool), self._outcomes == ENDED, {}

    def measure(self, street: int = 0) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """A street's row of runs.csv and its tables, just after its evaluation has ended."""
        if not (self.task.evaluation and self.power_flow and self._outcomes[street] == ENDED):
            raise RunError("Only a finished evaluation with the power flow can be measured.")
        with self._model(street) as model:
            return model.measure()

    def close_extras(self, **_: Any) -> None:
        if self._pool:
            self._pool.shutdown()
        self._numbers, self._pool = [], None

    def __getstate__(self) -> dict[str, Any]:
        own = dict.fromkeys(["_kernels", "_actions", "_rewards", "_pool"])
        return vars(self) | own | {"_episodes": self._episodes.memory}

    def __setstate__(self, members: dict[str, Any]) -> None:
        self.__dict__.update(members)
        self._create_streets()
        self._episodes.memory[:] = members["_episodes"]

    def _refuse_what_cannot_run(self) -> None:
        case, scenario = self.task.case, self.task.case.scenario
        if scenario.devices:
            message = "your own devices run in Python. Use ChargingEnv, or remove them."
            raise InputError(scenario.fault("devices", message))
        with case.model("outside") as model:
            if not model.solves_compiled:
                message = "a vector environment needs the compiled solver. Use ChargingEnv."
                reasons = model.solver.notices if scenario.grid.solver == "compiled" else []
                raise InputError(scenario.fault("grid.solver", " ".join([message, *reasons])))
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
        if given.dtype.kind != "f" and given.min() >= 0 and given.max() < self.task.actions:
            return
        if (first := first_unusable(self._actions.ravel(), self.task.actions)) != ALL_VALID:
            street, agent = divmod(first, len(self.agents))
            where = f"{self.agents[agent]}'s action {given[street, agent]} in street {street}"
            raise InputError(f"{where} is not in {self.single_action_space}.")

    def _create_streets(self) -> None:
        run, other = (Run(self.task, 0) for _ in range(2))
        visits = run.model.environment.visits
        roomy = replaced(run.episode, visits, room_for_visits(self.task.case))
        self._episodes = Copies(roomy, other.episode, self.num_envs)
        self._actions = np.zeros((self.num_envs, len(self.agents)))
        self._rewards, self._round = self._episodes.rows(run.rewards), 0
        bounds = as_records(self.task.bounds, self.features)
        self._row = bounds.dtype
        ac, counters = run.episode.linked.solving.state, create_counters(self.threads)
        shared = self._episodes, bounds, self._actions, self._outcomes, counters
        self._kernels = [  # by thread
            BoundKernels(Streets(*shared, create_abreast(self._episodes, ac, self.power_flow)))
            for _ in range(self.threads)
        ]
        run.model.close()
        other.model.close()

    def _begin(self, street: int, number: int) -> None:
        self._episodes.renew(street)
        episode, self._numbers[street] = self._episodes[street], number
        days = redraw(episode.linked.environment, self.task.case, number)
        episode.progress[0] = *self.task.steps(days), self.power_flow, ALONE

    def _model(self, street: int) -> ChargingModel:
        run = Run(self.task, self._numbers[street])
        run.take_up(self._episodes[street])
        return run.model

    def _advance(self) -> Rows:
        """Step every street, and give what it then sees."""
        seen = np.empty((*self._actions.shape, len(self.features)), np.float32)
        rows = np.ndarray(seen.shape[:2], self._row, seen)
        self._round += 1
        own, *parts = (kernels[advance_all] for kernels in self._kernels)
        if parts:
            self._pool = self._pool or ThreadPoolExecutor(len(parts))
        others = [self._pool.submit(part, rows, n, self._round) for n, part in enumerate(parts, 1)]
        if not own(rows, LEADER, self._round):
            for other in others:
                other.result()
        self._ended = self._outcomes.nonzero()[0].tolist()
        if self._ended and self._outcomes.max() == DIVERGED:
            with self._model(int(self._outcomes.argmax())) as model:
                self.close_extras()
                raise model.diverged()
        return seen
