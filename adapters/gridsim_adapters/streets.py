"""What the charging environments share: a scenario as a task to learn, and one episode of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

import gridsim
from gridsim.charging import environment
from gridsim.charging.batch import SHARES, Batch, Sight, as_records, create_batch
from gridsim.charging.bounds import feature_bounds
from gridsim.charging.case import ChargingCase
from gridsim.charging.controller import Controller
from gridsim.charging.controllers.actions import count_actions
from gridsim.charging.controllers.team import (
    car_policies,
    default_policies,
    policy_class,
)
from gridsim.charging.episode import ALONE, DIVERGED, ENDED, PROGRESS, Episode
from gridsim.charging.features import Features
from gridsim.charging.methods import Guarded
from gridsim.charging.model import ChargingModel
from gridsim.charging.rewards import Payroll, Rewards
from gridsim.engine.binding import BoundKernels
from gridsim.engine.copies import arrays_of
from gridsim.engine.features import check_names
from gridsim.engine.kernels import as_python
from gridsim.engine.reference import Link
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
        power_flow: bool = True,
    ) -> None:
        given: Any = scenario if isinstance(scenario, Scenario) else gridsim.load(scenario)
        if given.kind != "charging":
            raise InputError(given.fault("kind", "this environment needs a charging scenario."))
        if not (evaluation or given.training_days):
            message = "there are none to play. Add some, or pass evaluation=True."
            raise InputError(given.fault("training_days", message))
        if isinstance(objectives, str | Mapping):
            raise InputError("Give objectives as a list of names. `weights` takes their weights.")
        check_names(Features, features)
        methods = {"outside": Guarded(type="uncontrolled", guard=guard)}
        self.case = case = ChargingCase(given.model_copy(update={"methods": methods}))
        if not case.device_count:
            raise InputError(given.fault("fleet", "there is no device to control. Add some."))
        self.evaluation, self.features, self.power_flow = evaluation, tuple(features), power_flow
        actions = count_actions(case.draw_devices(0)[0])
        self.actions = SHARES if continuous else actions
        cars_alone = actions == 2 and case.device_count == case.car_count
        self.objectives = tuple(
            objectives
            or (
                car_policies(given)
                if cars_alone
                else default_policies(case, power_flow and case.is_weak)
            )
        )
        for name in set(self.objectives) - set(Rewards._fields):
            raise InputError(f"Unknown objective '{name}'. {suggest(name, Rewards._fields)}")
        if len(set(self.objectives)) < len(self.objectives):
            raise InputError("Name each objective once.")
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

    def steps(self, evaluated_days: range) -> tuple[int, int]:
        """The first of an episode, and its end."""
        last, day = self.case.first_evaluation_day, self.case.steps_per_day
        days = (
            evaluated_days
            if self.evaluation
            else range(last - self.case.scenario.training_days, last)
        )
        return days.start * day, days.stop * day

    def observation_space(self, *shape: int) -> spaces.Box:
        low, high = (np.broadcast_to(b, (*shape, len(b))).copy() for b in self.bounds)
        return spaces.Box(low, high, dtype=np.float32)


class Run:
    """One episode, with the actions and the rewards of its present step."""

    def __init__(self, task: Task, number: int) -> None:
        members = {"features": task.features, "signals": task.signals(), "act": None}
        self.task, self.number, devices = task, number, len(task.names)
        self.model = model = ChargingModel(
            task.case, "outside", number, type("Outside", (Controller,), members)
        )
        model.start(learning=not task.evaluation)
        self.rewards = np.zeros((devices, len(task.objectives)), np.float32)
        self.observations = np.zeros((devices, len(task.features)), np.float32)
        self.progress = np.array(
            [(*task.steps(model.played_days), task.power_flow, ALONE)], PROGRESS
        )
        self.batch = create_batch(model.environment, task.actions, model.method.guard)
        self.actions = self.batch.decisions
        paid, rated = as_records(self.rewards, task.objectives), model.environment.history.rated
        first = task.steps(task.case.calendar.evaluation_days)[0]
        self.episode = Episode(
            model.linked,
            self.progress,
            self.actions,
            Link(Batch.play_decisions, self.batch),
            Link(Payroll.pay, Payroll(model.street, model.environment.flow, rated, paid, first)),
        )
        self._kernels = BoundKernels(self.episode)
        seen = (as_records(values, task.features) for values in (task.bounds, self.observations))
        self._sight = BoundKernels(Sight(model.street, *seen))

    def begin(self) -> None:
        self._look_ahead()
        self._sight.look()

    def advance(self) -> bool:
        """Play the actions. True after the last step."""
        if self.model.solves_compiled and not self.model.devices:
            outcome = self._kernels.advance()
        else:
            outcome = self._look_ahead() if _step(self.model.physics, self) else DIVERGED
        if outcome == DIVERGED:
            raise self.model.diverged()
        self._sight.look()
        return outcome == ENDED

    def take_up(self, episode: Episode) -> None:
        """Go on from where a copy of this run's episode is. The copy may have spare rows."""
        for own, theirs in zip(_changing(self.episode), _changing(episode), strict=True):
            own[...] = theirs[: len(own)]

    def __reduce__(self) -> Any:
        """The arrays are plain data, and the rest is built again."""
        own = [
            {k: v for k, v in vars(d).items() if k not in ("model", "_store")}
            for d in self.model.devices
        ]
        return Run, (self.task, self.number), (_changing(self.episode), own)

    def __setstate__(self, saved: tuple[list[NDArray[Any]], list[Any]]) -> None:
        for array, values in zip(_changing(self.episode), saved[0], strict=True):
            array[...] = values
        for device, members in zip(self.model.devices, saved[1], strict=True):
            device.__dict__.update(members)
        self._sight.look()

    def _look_ahead(self) -> int:
        now, progress = self.model.street.now, self.progress[0]
        if self.model.devices and progress["next_step"] < progress["end_step"]:
            before, now["step"] = now["step"].copy(), progress["next_step"]
            self.model.own_agents.do("step")
            now["step"] = before
        return self._kernels.look_ahead()

    # As the driver of `environment.step`, for another solver or for devices of the user's.

    def handle_events(self) -> None:
        """They came before the observation."""

    def take_turns(self, queued: int) -> None:
        self._kernels.take_turns(queued)

    def solve_grid(self) -> bool:
        return self.model.solve_grid()

    def settle(self) -> None:
        self._kernels.settle()


def _changing(episode: Episode) -> list[NDArray[Any]]:
    linked = episode.linked
    inputs = linked.environment.inputs, getattr(linked.solving.state, "series", None)
    given = set(map(id, arrays_of(inputs)))
    found = {id(array): array for array in arrays_of(episode) if id(array) not in given}
    return [array for array in found.values() if array.flags.writeable]
