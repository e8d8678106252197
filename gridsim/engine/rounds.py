"""Threads that work in rounds, and wait for one another without falling asleep.

To wake a thread takes as long as to step a hundred streets. So a thread first watches a counter for
a fraction of a millisecond, and leaves only a longer wait to the operating system.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable

from gridsim.engine.copies import LINE_BYTES
from gridsim.engine.kernels import Ints, kernel

LOOKS = 0 if numba.config.DISABLE_JIT else 1_000_000  # plain Python runs one thread at a time
LEADER = 0


def create_counters(threads: int) -> Ints:
    """Each in a cache line of its own: the leader's rounds begun, and the others' rounds done."""
    return np.zeros((threads, LINE_BYTES // 8), np.int64)


@kernel
def begin_round(counters: Ints, thread: int, number: int) -> None:
    if thread == LEADER:
        _publish(counters[LEADER], number)


@kernel
def end_round(counters: Ints, thread: int, number: int) -> bool:
    """The leader waits for the others' work, and they for its next round. False if it gave up."""
    if thread != LEADER:
        _publish(counters[thread], number)
        return _reaches(counters[LEADER], number + 1)
    for other in range(LEADER + 1, len(counters)):  # noqa: SIM110  (a kernel has no `all`)
        if not _reaches(counters[other], number):
            return False
    return True


@kernel
def _reaches(counter: Ints, number: int) -> bool:
    looks = 0
    while _look(counter) < number and looks < LOOKS:
        looks += 1
    return _look(counter) >= number


def _publish(counter: Ints, number: int) -> None:
    """A thread that sees this number also sees all that was written before it."""
    counter[0] = number


def _look(counter: Ints) -> int:
    return counter[0]


type_callable(_publish)(lambda _: lambda counter, number: types.none)
type_callable(_look)(lambda _: lambda counter: types.int64)


@lower_builtin(_publish, types.Array, types.int64)
def _release(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = context.make_array(signature.args[0])(context, builder, values[0]).data
    builder.atomic_rmw("xchg", address, values[1], "release")
    return context.get_dummy_value()


@lower_builtin(_look, types.Array)
def _acquire(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.load_atomic(address, "acquire", align=8)
