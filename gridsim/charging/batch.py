"""Devices that decide at once, on arrays: for a `Controller`, and for outside learners."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.charging import methods
from gridsim.charging.controllers.actions import ACTIONS, guarded, setpoint_kw
from gridsim.charging.features import Features, read
from gridsim.charging.street import Street, apply_setpoint
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import positions
from gridsim.engine.kernels import Floats, Ints, kernel_methods
from gridsim.errors import RunError

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

FEATURES = (
    *("wants_energy", "soc", "need_kwh", "hours_left", "spare_hours", "charger_kw"),
    *("hours_since_noon", "base_load_kw", "fill_level_kw", "peak_kw", "rating_kva"),
    *("voltage_pu", "price", "queued_kw"),
)
ALL_VALID = -1  # in place of the first device whose decision is not


@kernel_methods
class Batch(NamedTuple):
    """What passes between a street and whatever decides for it, with a row for each device."""

    street: Street
    queue: Ints
    features: Ints  # positions in `Features`
    observations: NDArray[np.float32]
    decisions: Floats  # in kW, or else the numbers of actions

    def observe(self) -> None:
        for index in range(len(self.observations)):
            seen = read(self.street, index)
            for place, position in enumerate(self.features):
                self.observations[index, place] = seen[position]

    def first_unusable(self, actions: int) -> int:
        """`actions` is how many there are, or 0 if the decisions are in kW."""
        for index, value in enumerate(self.decisions):
            if not (0 <= value < actions and value % 1 == 0 if actions else np.isfinite(value)):
                return index
        return ALL_VALID

    def play_decisions(self, queued: int, actions: int, guard: bool) -> None:
        for index in self.queue[:queued]:
            power_kw = self.decisions[index]
            if actions:
                power_kw = setpoint_kw(read(self.street, index), int(power_kw))
            apply_setpoint(self.street, guarded(self.street, index, power_kw, guard), index)


def create_batch(model: "ChargingModel", features: Sequence[str]) -> Batch:
    devices, places = len(model.street.devices), positions(Features, features)
    observations = np.zeros((devices, len(places)), np.float32)
    return Batch(model.street, model.environment.queue, places, observations, np.zeros(devices))


class Controller(ABC):
    """A method that decides for all its devices at once. A subclass needs only `act`."""

    kind: ClassVar[str] = "charging"
    Settings: ClassVar[Any] = methods.Guarded
    features: Sequence[str] = FEATURES  # the columns of the observations
    devices: ClassVar[Sequence[str]] = ("car", "heat_pump", "own", "battery", "pv")  # it controls
    discrete = False  # whether `act` gives 0 to wait, 1 to charge, 2 to match or 3 to discharge
    learns = False  # whether it is given the training days

    def __init__(self, model: "ChargingModel") -> None:
        self.model, self.settings = model, model.method

    @abstractmethod
    def act(self, observations: NDArray[np.float32]) -> Any:
        """From a row for each device, a power in kW for each, or True and False for on and off.

        A device takes the nearest power that it can. One that has no turn ignores its setpoint.
        """


class BatchDriver:
    """Takes all of a step's turns for a `Controller`."""

    def __init__(self, model: "ChargingModel", controller: Controller) -> None:
        self.controller, self._guard = controller, getattr(model.method, "guard", False)
        self._batch = create_batch(model, controller.features)
        self._kernels = BoundKernels(self._batch)

    def take_turns(self, queued: int) -> None:
        batch, name = self._batch, type(self.controller).__name__
        self._kernels.observe()
        decided = np.asarray(self.controller.act(batch.observations.copy()))
        if decided.shape != batch.decisions.shape or decided.dtype.kind not in "biuf":
            raise RunError(
                f"{name}.act() gave {decided.dtype} of shape {decided.shape}. It must give one "
                f"number for each of the {len(batch.decisions)} devices."
            )
        batch.decisions[:] = decided
        actions = len(ACTIONS) * (self.controller.discrete or decided.dtype == bool)
        if (index := self._kernels.first_unusable(actions)) != ALL_VALID:
            wanted = "an action from 0 to 3" if actions else "a finite power"
            raise RunError(f"{name}.act() gave {decided[index]} for device {index}: give {wanted}.")
        self._kernels.play_decisions(queued, actions, self._guard)
