"""Chargers that decide at the same time, on the street and solver of a charging scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from gridsim.charging import environment
from gridsim.charging.case import ChargingCase
from gridsim.charging.controllers.actions import switched
from gridsim.charging.controllers.objectives import TRANSFORMER, VOLTAGE, reward
from gridsim.charging.controllers.policies import BuiltInPolicy
from gridsim.charging.controllers.team import car_policies
from gridsim.charging.features import Features, read
from gridsim.charging.methods import Guarded
from gridsim.charging.street import Street, apply_setpoint
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import positions
from gridsim.engine.kernels import Floats, Ints, as_python, kernel_methods
from gridsim.errors import InputError, suggest
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.solver import Flow
from gridsim.registry import registered
from gridsim.scenario.base import Scenario
from gridsim_adapters.pettingzoo.base import ALL_VALID, GridEnv, Rows, with_one_method

FEATURES = (
    *("wants_energy", "soc", "need_kwh", "hours_left", "spare_hours", "charger_kw"),
    *("hours_since_noon", "base_load_kw", "fill_level_kw", "peak_kw", "rating_kva"),
    *("voltage_pu", "price", "queued_kw"),
)
OVERLOAD_COST = 1000.0  # more than a steadier load is worth to a charger in a month

_step = as_python(environment.step)


@kernel_methods
class _Learners(NamedTuple):
    """What passes between the street and the learners, with a row for each."""

    street: Street
    flow: Flow
    rated: Floats  # by transformer: 1, or NaN if its rating is only assumed
    queue: Ints
    features: Ints
    objectives: Ints
    actions: Floats
    rewards: Rows
    observations: Rows

    def first_invalid(self) -> int:
        for index, action in enumerate(self.actions):
            if action != 0 and action != 1:
                return index
        return ALL_VALID

    def play_actions(self, queued: int, guard: bool) -> None:
        """Each reward is judged by the true load, however late the readings are."""
        for index in self.queue[:queued]:
            setpoint_kw = switched(self.street, index, self.actions[index] == 1, guard)
            apply_setpoint(self.street, setpoint_kw, index)
        self.rewards[:] = 0.0
        for index in self.queue[:queued]:
            meter = self.street.meters[index]
            age_steps, meter.age_steps = meter.age_steps, 0
            for place, objective in enumerate(self.objectives):
                self.rewards[index, place] = reward(read(self.street, index), objective, True)
            meter.age_steps = age_steps

    def settle(self) -> None:
        """Once the grid is solved. An overloaded line counts against every charger that drew."""
        lines = 0
        for percent in self.flow.branch_loading_percent:
            lines += percent > FULL_LOAD_PERCENT
        for index in self.queue[: self.street.now[0].queued]:
            device = self.street.devices[index]
            percent = self.flow.loading_percent[device.transformer] * self.rated[device.transformer]
            for place, objective in enumerate(self.objectives):
                if objective == VOLTAGE:
                    self.rewards[index, place] = reward(read(self.street, index), VOLTAGE, True)
                elif objective == TRANSFORMER and (percent > FULL_LOAD_PERCENT or lines):
                    self.rewards[index, place] -= OVERLOAD_COST * (device.power_kw > 0)

    def observe(self) -> None:
        for index in range(len(self.observations)):
            seen = read(self.street, index)
            for place, position in enumerate(self.features):
                self.observations[index, place] = seen[position]


class ChargingEnv(GridEnv):
    """An episode is the scenario's training days, or its evaluation days. Action 1 charges.

    `objectives` names built-in DWL policies, whose rewards are paid. With `guard`, a car that has
    no time to spare charges whatever its action. `features` chooses what is observed.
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
    ) -> None:
        settings = with_one_method(scenario, "charging", Guarded(type="valley_filling"))
        if not (evaluation or settings.training_days):
            message = "there are none to play. Add some, or pass evaluation=True."
            raise InputError(settings.fault("training_days", message))
        objectives = objectives or car_policies(settings)
        self._codes = np.array([_objective_code(name) for name in objectives])
        self.features, self._positions = tuple(features), positions(Features, features)
        self.case, self.guard = ChargingCase(settings), guard
        self._run = -1
        names = [f"charger_{car}" for car in range(self.case.car_count)]
        super().__init__(names, objectives, [spaces.Discrete(2) for _ in names], evaluation)

    def _begin(self, seed: int | None) -> None:
        """Play the scenario's run number `seed`, or else the one after the last."""
        self._run = self._run + 1 if seed is None else seed
        self.close()
        self._model = model = self.case.model("valley_filling", self._run)
        model.street.now["with_levels"] = True
        model.start(learning=not self.evaluation)
        last = self.case.first_evaluation_day
        days = (
            model.played_days
            if self.evaluation
            else range(last - self.case.scenario.training_days, last)
        )
        self._steps = iter(
            range(days.start * self.case.steps_per_day, days.stop * self.case.steps_per_day)
        )
        arrays = self._positions, self._codes, self._actions, self._rewards, self._observations
        self._learners = BoundKernels(
            _Learners(
                model.street,
                model.solver.flow,
                model.environment.history.rated,
                model.environment.queue,
                *arrays,
            )
        )
        self._open_next_step()

    def _advance(self) -> bool:
        self._require_valid(self._learners.first_invalid())
        _step(self._model.physics, self)
        return not self._open_next_step()

    def _open_next_step(self) -> bool:
        """Learners observe before they act, so a step is opened ahead of `environment.step`."""
        physics, step = self._model.physics, next(self._steps, None)
        if step is not None:
            if step % self.case.steps_per_day == 0:
                physics.begin_day(step // self.case.steps_per_day)
            physics.come_and_go()
            physics.open_step()
        self._learners.observe()
        return step is not None

    # This environment as the driver of `environment.step`.

    def handle_events(self) -> None:
        """They came before the observation."""

    def take_turns(self, queued: int) -> None:
        self._learners.play_actions(queued, self.guard)

    def solve_grid(self) -> bool:
        if not self._model.solve_grid():
            raise self._model.diverged()
        return True

    def settle(self) -> None:
        self._learners.settle()


def _objective_code(name: str) -> int:
    policies = registered(BuiltInPolicy.kind).items()
    codes = {n: cls.objective for n, cls in policies if cls.__module__ == BuiltInPolicy.__module__}
    if name not in codes:
        raise InputError(f"Unknown objective '{name}'. {suggest(name, codes)}")
    return codes[name]
