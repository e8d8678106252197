"""Devices that decide at once, on arrays: for a `Controller`, and for outside learners."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.charging.controllers.actions import guarded, setpoint_kw
from gridsim.charging.environment import Environment
from gridsim.charging.features import read
from gridsim.charging.street import Street, apply_setpoint, switch_over
from gridsim.devices.device import NEVER, follow_setpoint
from gridsim.engine.columns import Columns
from gridsim.engine.features import clip_features
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.rows import copy_of, put_back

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
        if not now.queued or terms.actions > 2 or (terms.actions == 2 and now.pauses):
            for turn in range(now.queued):
                index = self.queue[turn]
                power_kw = setpoint_kw(read(street, index), int(self.choices[index].value))
                apply_setpoint(street, guarded(street.devices[index], power_kw, terms.guard), index)
            return
        for index in range(len(street.devices)):
            device, power_kw = copy_of(street.devices[index]), copy_of(self.choices[index]).value
            if terms.actions != KILOWATTS:  # a share of its rating, as off and on are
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
