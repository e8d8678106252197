"""What the charging environments share: a scenario as a task to learn, and one episode of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import gridsim
from gridsim.charging import environment, episode
from gridsim.charging.batch import SHARES, Batch, Controller, create_batch
from gridsim.charging.bounds import feature_bounds
from gridsim.charging.case import ChargingCase
from gridsim.charging.controllers.actions import count_actions
from gridsim.charging.controllers.team import (
    built_in_policies,
    car_policies,
    default_policies,
    policy_class,
)
from gridsim.charging.features import Features
from gridsim.charging.methods import Guarded
from gridsim.charging.model import ChargingModel
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import row_layout
from gridsim.engine.kernels import Floats, as_python
from gridsim.errors import InputError, suggest
from gridsim.scenario.base import Scenario

Rows = NDArray[np.float32]

_step = as_python(environment.step)


class Task:
    """A scenario, with what its learners observe, how they act and what they are paid."""

    def __init__(
        self,
        scenario: Scenario | str | Path,
        evaluation: bool,
        objectives: Sequence[str],
        features: Sequence[str],
        guard: bool,
        continuous: bool,
    ) -> None:
        given: Any = scenario if isinstance(scenario, Scenario) else gridsim.load(scenario)
        if given.kind != "charging":
            raise InputError(given.fault("kind", "this environment needs a charging scenario."))
        if not (evaluation or given.training_days):
            message = "there are none to play. Add some, or pass evaluation=True."
            raise InputError(given.fault("training_days", message))
        row_layout(Features, features)
        methods = {"outside": Guarded(type="uncontrolled", guard=guard)}
        self.case = case = ChargingCase(given.model_copy(update={"methods": methods}))
        if not case.device_count:
            raise InputError(given.fault("fleet", "there is no device to control. Add some."))
        self.evaluation, self.features = evaluation, tuple(features)
        actions = count_actions(case.draw_devices(0)[0])
        self.actions = SHARES if continuous else actions
        cars_alone = actions == 2 and case.device_count == case.car_count
        self.objectives = tuple(
            objectives or (car_policies(given) if cars_alone else default_policies(case))
        )
        self.codes = np.array([_objective_code(name) for name in self.objectives])
        self.bounds = feature_bounds(case, self.features)
        self.names = [
            f"{'charger' if g.name == 'car' else g.name}_{row}"
            for g in case.groups
            for row in g.rows
        ]

    def signals(self) -> set[str]:
        """Those that the rewards read."""
        policies = [policy_class(name) for name in self.objectives if name != "cost"]
        return {getattr(policy, "signal", None) or "meter" for policy in policies}

    def observation_space(self, *shape: int) -> spaces.Box:
        low, high = (np.broadcast_to(b, (*shape, len(b))).copy() for b in self.bounds)
        return spaces.Box(low, high, dtype=np.float32)


class Run:
    """One episode, on arrays that belong to the environment."""

    def __init__(
        self,
        task: Task,
        number: int,
        arrays: tuple[Rows, Floats, Rows],
        power_flow: bool = True,
    ) -> None:
        """`arrays` are the observations, the actions and the rewards."""
        members = {"features": task.features, "signals": task.signals(), "act": None}
        case, self.number = task.case, number
        self.model = model = ChargingModel(
            case, "outside", number, type("Outside", (Controller,), members)
        )
        model.start(learning=not task.evaluation)
        last, progress = case.first_evaluation_day, np.zeros(1, episode.PROGRESS)
        days = (
            model.played_days
            if task.evaluation
            else range(last - case.scenario.training_days, last)
        )
        progress[0] = days.start * case.steps_per_day, days.stop * case.steps_per_day, power_flow
        batch = create_batch(model, task.features, task.bounds, task.actions, *arrays[:2])
        self.batch, self.progress = BoundKernels(batch), progress[0]
        observing, playing = map(self.batch.link, (Batch.observe, Batch.play_decisions))
        self.kernels = BoundKernels(
            episode.Episode(
                model.environment, observing, playing, model.linked, progress, task.codes, arrays[2]
            )
        )
        self._look_ahead()

    def advance(self) -> bool:
        """Play the actions. True after the last step."""
        if self.model.solves_compiled and not self.model.devices:
            outcome = self.kernels[episode.advance]()
        else:
            outcome = self._look_ahead() if _step(self.model.physics, self) else episode.DIVERGED
        if outcome == episode.DIVERGED:
            raise self.model.diverged()
        return outcome == episode.ENDED

    def arrays(self) -> list[NDArray[Any]]:
        """All that changes in an episode, so that a copy can take it up."""
        return list(
            _arrays((self.kernels.state, self.batch.state, getattr(self.model.ac, "state", None)))
        )

    def _look_ahead(self) -> int:
        now, progress = self.model.street.now, self.progress
        if self.model.devices and progress["next_step"] < progress["end_step"]:
            before, now["step"] = now["step"].copy(), progress["next_step"]
            self.model.own_agents.do("step")
            now["step"] = before
        return self.kernels.look_ahead()

    # As the driver of `environment.step`, for another solver or for devices of the user's.

    def handle_events(self) -> None:
        """They came before the observation."""

    def take_turns(self, queued: int) -> None:
        self.batch.play_decisions()

    def solve_grid(self) -> bool:
        return self.model.solve_grid()

    def settle(self) -> None:
        self.kernels.settle()


def save(run: Run) -> tuple[int, list[NDArray[Any]], list[Any]]:
    """A run, as plain data."""
    own = [
        {k: v for k, v in vars(d).items() if k not in ("model", "_store")}
        for d in run.model.devices
    ]
    return run.number, run.arrays(), own


def take_up(run: Run, arrays: list[NDArray[Any]], own: list[Any]) -> None:
    for array, saved in zip(run.arrays(), arrays, strict=True):
        array[...] = saved
    for device, members in zip(run.model.devices, own, strict=True):
        device.__dict__.update(members)


def _arrays(state: Any) -> Iterator[NDArray[Any]]:
    if isinstance(state, np.ndarray) and state.flags.writeable:
        yield state
    elif isinstance(state, tuple):
        for name, member in zip(getattr(state, "_fields", state), state, strict=True):
            yield from (
                ()
                if isinstance(name, str) and name in ("inputs", "series", "linked")
                else _arrays(member)
            )


def _objective_code(name: str) -> int:
    policies: Any = {policy: policy_class(policy) for policy in built_in_policies()}
    codes = {policy: cls.objective for policy, cls in policies.items()} | {"cost": episode.COST}
    if name not in codes:
        raise InputError(f"Unknown objective '{name}'. {suggest(name, codes)}")
    return codes[name]
