"""Plays a run's days on a copy of its street, so that a plan meets the devices' own physics."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging import environment
from gridsim.charging.assembly import create_environment
from gridsim.charging.batch import create_batch
from gridsim.devices.device import NEVER
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Floats, as_python
from gridsim.grid.solver import Flow

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel


class Rehearsal:
    """A driver of `environment.step` that solves no grid, and records only the devices' power."""

    def __init__(self, model: "ChargingModel", kinds: Sequence[str]) -> None:
        case, self._days = model.case, model.played_days
        flow = Flow(*map(np.copy, model.environment.flow))
        self.environment = create_environment(
            case, model.run, flow, model.method.share, kinds, case.gauges_for(set())
        )
        self.street = self.environment.street
        self.street.now["learning"], self.street.now["step"] = True, NEVER
        self._steps_per_day = case.steps_per_day
        self._batch = create_batch(self.environment)
        self._physics, self._turns = BoundKernels(self.environment), BoundKernels(self._batch)
        self._decide: Callable[[], Floats] = self._batch.decisions.copy

    def play(self, decide: Callable[[], Floats] | None = None) -> tuple[Floats, Floats]:
        """The setpoints and the power, by step and device. `decide` is called in every step."""
        self._decide, devices, rows = decide or self._decide, self.street.devices, []
        for day in self._days:
            self._physics.begin_day(day)
            for _ in range(self._steps_per_day):
                as_python(environment.step)(self._physics, self)
                rows.append((self._batch.decisions.copy(), devices["power_kw"].copy()))
        setpoints_kw, power_kw = map(np.array, zip(*rows, strict=True))
        return setpoints_kw, power_kw

    def handle_events(self) -> None:
        self._physics.come_and_go()

    def take_turns(self, queued: int) -> None:
        self._batch.decisions[:] = self._decide()
        self._turns.play_decisions()

    def solve_grid(self) -> bool:
        return True

    def settle(self) -> None:
        pass
