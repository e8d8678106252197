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
from gridsim.charging.environment import Environment
from gridsim.charging.features import Features, read, signals_of
from gridsim.charging.street import Street, apply_setpoint, switch_over
from gridsim.devices.device import NEVER, follow_setpoint
from gridsim.engine.binding import BoundKernels
from gridsim.engine.columns import Columns
from gridsim.engine.features import check_names, clip_features
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.rows import copy_of, put_back
from gridsim.errors import InputError, RunError

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

FEATURES = (
    *("wants_energy", "soc", "need_kwh", "hours_left", "spare_hours", "charger_kw"),
    *("hours_since_noon", "base_load_kw", "fill_level_kw", "peak_kw", "rating_kva"),
    *("voltage_pu", "price", "queued_kw"),
)
ALL_VALID = -1  # in place of the first device whose decision is not
LARGEST = float(np.finfo(float).max)
KILOWATTS, SHARES = 0, -1  # what decisions are, in place of a number of actions
TERMS = layout(actions=int, guard=bool)


@kernel
def first_unusable(decisions: Floats, actions: int) -> int:
    lowest, highest = (0.0, actions - 1.0) if actions > 0 else (-1.0, 1.0)
    if actions == KILOWATTS:
        lowest, highest = -LARGEST, LARGEST
    first = len(decisions)
    for index in range(len(decisions)):  # with no early end, it takes four at a time
        value = decisions[index]
        usable = (
            (lowest <= value) & (value <= highest) & ((actions <= 0) | (value == np.rint(value)))
        )
        first = min(first, len(decisions) if usable else index)
    return ALL_VALID if first == len(decisions) else first


@kernel
def observe(street: Street, bounds: Records, observations: Records) -> None:
    """`observations` has a field for each feature, and `bounds` their lowest and highest values."""
    low, high = copy_of(bounds[0]), copy_of(bounds[1])
    for index in range(len(observations)):
        clip_features(observations[index], read(street, index), low, high)


@kernel_methods
class Sight(NamedTuple):
    street: Street
    bounds: Records
    observations: Records

    def look(self) -> None:
        observe(self.street, self.bounds, self.observations)


@kernel_methods
class Batch(NamedTuple):
    """A street's decisions, one for each device."""

    street: Street
    queue: Ints
    terms: Records
    choices: Columns

    @property
    def decisions(self) -> Floats:
        return self.choices["value"]

    def play_decisions(self) -> None:
        """Of the four actions, some depend on earlier turns. Anything else is followed at once."""
        street, terms, now = self.street, copy_of(self.terms[0]), copy_of(self.street.now[0])
        if terms.actions > 2 or (terms.actions == 2 and now.pauses):
            for turn in range(now.queued):
                index = self.queue[turn]
                power_kw = setpoint_kw(read(street, index), int(self.choices[index].value))
                apply_setpoint(street, guarded(street.devices[index], power_kw, terms.guard), index)
            return
        for index in range(len(street.devices)):
            device, power_kw = copy_of(street.devices[index]), copy_of(self.choices[index]).value
            if terms.actions != KILOWATTS:
                power_kw *= device.rated_kw if power_kw > 0 else device.discharge_kw
            if device.rank != NEVER:
                power_kw = guarded(device, power_kw, terms.guard)
                device.taken_kw = follow_setpoint(device, power_kw, now.step_hours)
            put_back(street.devices[index], device)
        for index in range(len(street.devices)):
            switch_over(street, index)
        street.now[0].turns_taken = now.queued


def create_batch(environment: Environment, actions: int = KILOWATTS, guard: bool = False) -> Batch:
    street, terms = environment.street, np.array([(actions, guard)], TERMS)
    return Batch(
        street, environment.queue, terms, Columns({"value": np.zeros(len(street.devices))})
    )


def as_records(values: NDArray[np.float32], names: Sequence[str]) -> Records:
    """The same memory, with a field for each place on the last axis."""
    return values.view(layout(**dict.fromkeys(names, np.float32)))[..., 0]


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
