"""Devices that decide at once, on arrays: for a `Controller`, and for outside learners."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.charging import methods
from gridsim.charging.bounds import feature_bounds
from gridsim.charging.controllers.actions import ACTIONS, guarded, setpoint_kw
from gridsim.charging.features import Features, read, signals_of
from gridsim.charging.street import Street, apply_setpoint
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import copy_features, row_layout
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.errors import InputError, RunError

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

FEATURES = (
    *("wants_energy", "soc", "need_kwh", "hours_left", "spare_hours", "charger_kw"),
    *("hours_since_noon", "base_load_kw", "fill_level_kw", "peak_kw", "rating_kva"),
    *("voltage_pu", "price", "queued_kw"),
)
ALL_VALID = -1  # in place of the first device whose decision is not


KILOWATTS, SHARES = 0, -1  # what decisions are, in place of a number of actions
TERMS = layout(actions=int, guard=bool)


@kernel
def first_unusable(decisions: Floats, actions: int) -> int:
    for index, value in enumerate(decisions):
        if actions > 0:
            usable = 0 <= value < actions and value == int(value)
        else:
            usable = abs(value) <= 1 if actions == SHARES else np.isfinite(value)
        if not usable:
            return index
    return ALL_VALID


@kernel_methods
class Batch(NamedTuple):
    """What passes between a street and whatever decides for it, with a row for each device."""

    street: Street
    queue: Ints
    terms: Records
    observations: Records  # with a field for each feature
    bounds: Records  # their lowest values, and their highest
    decisions: Floats

    def observe(self) -> None:
        low, high = self.bounds[0], self.bounds[1]
        for index, row in enumerate(self.observations):
            copy_features(read(self.street, index), low, high, row)

    def play_decisions(self) -> None:
        terms = self.terms[0]
        for index in self.queue[: self.street.now[0].queued]:
            power_kw, device = self.decisions[index], self.street.devices[index]
            if terms.actions > 0:
                power_kw = setpoint_kw(read(self.street, index), int(power_kw))
            elif terms.actions == SHARES:
                power_kw *= device.rated_kw if power_kw > 0 else device.discharge_kw
            apply_setpoint(self.street, guarded(self.street, index, power_kw, terms.guard), index)


def create_batch(
    model: "ChargingModel",
    features: Sequence[str],
    bounds: NDArray[np.float32],
    actions: int,
    observations: NDArray[np.float32],
    decisions: Floats,
) -> Batch:
    """The batch shares the memory of the last two."""
    row, terms = row_layout(Features, features), np.zeros(1, TERMS)
    terms[0] = actions, getattr(model.method, "guard", False)
    rows, ends = observations.view(row)[:, 0], bounds.view(row)[:, 0]
    return Batch(model.street, model.environment.queue, terms, rows, ends, decisions)


class Controller(ABC):
    """A method that decides for all its devices at once. A subclass needs only `act`."""

    kind: ClassVar[str] = "charging"
    Settings: ClassVar[Any] = methods.Guarded
    features: Sequence[str] = FEATURES  # the columns of the observations
    devices: ClassVar[Sequence[str]] = ("car", "heat_pump", "own", "battery", "pv")  # it controls
    signals: Iterable[str] = ()  # to work out beside those of its features: see features.py
    # What `act` gives: powers; or as in the RL environments, actions or shares of the ratings.
    actions: ClassVar[Literal["kw", "discrete", "continuous"]] = "kw"
    learns = False  # whether it is given the training days, as it is if it defines `learn`

    def __init_subclass__(cls) -> None:
        cls.learns |= cls.learn is not Controller.learn

    def __init__(self, model: "ChargingModel") -> None:
        self.model, self.settings = model, model.method

    @classmethod
    def needs(cls, case: Any, label: str) -> tuple[set[str], Sequence[str]]:
        """The signals that a run of this method reads, and the kinds of device that it controls."""
        return {*signals_of(cls.features), *cls.signals}, cls.devices

    @abstractmethod
    def act(self, observations: NDArray[np.float32]) -> Any:
        """From a row for each device, a power in kW for each, or True and False for on and off.

        A device takes the nearest power that it can. One that has no turn ignores its setpoint.
        """

    def learn(self, observations: NDArray[np.float32]) -> None:  # noqa: B027
        """Called in training with the same features again, once the step's grid is solved."""

    def end_episode(self) -> None:  # noqa: B027
        """Called after each day of training."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables of its own, by name, to save with the results."""
        return {}


class BatchDriver:
    """Takes all of a step's turns for a `Controller`."""

    def __init__(self, model: "ChargingModel", controller: Controller) -> None:
        self.controller, devices = controller, len(model.street.devices)
        forms = {"kw": KILOWATTS, "discrete": len(ACTIONS), "continuous": SHARES}
        if controller.actions not in forms:
            raise InputError(f"A Controller's `actions` must be one of {', '.join(forms)}.")
        row_layout(Features, controller.features)
        self._actions = forms[controller.actions]
        self._seen = np.zeros((devices, len(controller.features)), np.float32)
        bounds = feature_bounds(model.case, controller.features)
        arrays = self._seen, np.zeros(devices)
        self._batch = create_batch(model, controller.features, bounds, self._actions, *arrays)
        self._kernels = BoundKernels(self._batch)

    def take_turns(self) -> None:
        batch, name = self._batch, type(self.controller).__name__
        self._kernels.observe()
        decided = np.asarray(self.controller.act(self._seen.copy()))
        if decided.shape != batch.decisions.shape or decided.dtype.kind not in "biuf":
            raise RunError(
                f"{name}.act() gave {decided.dtype} of shape {decided.shape}. It must give one "
                f"number for each of the {len(batch.decisions)} devices."
            )
        batch.decisions[:] = decided
        batch.terms["actions"] = actions = 2 if decided.dtype == bool else self._actions
        if (index := first_unusable(batch.decisions, actions)) != ALL_VALID:
            wanted = {KILOWATTS: "a finite power", SHARES: "a share from -1 to 1"}
            raise RunError(
                f"{name}.act() gave {decided[index]} for device {index}. "
                f"It must give {wanted.get(actions, 'an action from 0 to 3')}."
            )
        self._kernels.play_decisions()

    def settle(self) -> None:
        self._kernels.observe()
        self.controller.learn(self._seen.copy())
