"""`Controller`: a method in Python that decides for all its devices at once, on arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.charging import methods
from gridsim.charging.batch import (
    ALL_VALID,
    KILOWATTS,
    SHARES,
    Sight,
    as_records,
    create_batch,
    first_unusable,
)
from gridsim.charging.bounds import feature_bounds
from gridsim.charging.controllers.actions import ACTIONS
from gridsim.charging.features import Features, signals_of
from gridsim.engine.binding import BoundKernels
from gridsim.engine.features import check_names
from gridsim.errors import InputError, RunError

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

FEATURES = (
    *("wants_energy", "soc", "need_kwh", "hours_left", "spare_hours", "charger_kw"),
    *("hours_since_noon", "base_load_kw", "fill_level_kw", "peak_kw", "rating_kva"),
    *("voltage_pu", "price", "queued_kw"),
)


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
        check_names(Features, controller.features)
        self._actions = forms[controller.actions]
        self._seen = np.zeros((devices, len(controller.features)), np.float32)
        bounds = feature_bounds(model.case, controller.features)
        rows = (as_records(values, controller.features) for values in (bounds, self._seen))
        self._sight = BoundKernels(Sight(model.street, *rows))
        self._batch = create_batch(
            model.environment, self._actions, getattr(model.method, "guard", False)
        )
        self._kernels = BoundKernels(self._batch)

    def take_turns(self) -> None:
        batch, name = self._batch, type(self.controller).__name__
        self._sight.look()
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
        self._sight.look()
        self.controller.learn(self._seen.copy())
