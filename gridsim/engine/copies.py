"""Many copies of one state, each in one block of memory, for a kernel to step in turn."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from gridsim.engine.columns import Columns
from gridsim.engine.reference import Link, States, pack

LINE_BYTES = 64  # of the processor's cache


def arrays_of(state: Any) -> Iterator[NDArray[Any]]:
    if isinstance(state, np.ndarray):
        yield state
    elif isinstance(state, Columns):
        yield from state.arrays.values()
    elif isinstance(state, Link | tuple):
        for member in [state.state] if isinstance(state, Link) else state:
            yield from arrays_of(member)


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][:size]


def replaced(state: Any, old: NDArray[Any], new: NDArray[Any]) -> Any:
    return _replaced(state, lambda array: new if array is old else array, {})


def _own_arrays(state: Any, other: Any) -> list[NDArray[Any]]:
    """The memory that one state has for itself, and does not share with another like it."""
    shared = {id(_owner(array)) for array in arrays_of(other)}
    owners = {id(owner): owner for owner in map(_owner, arrays_of(state))}
    return [owner for key, owner in owners.items() if key not in shared]


class Copies(States):
    """Scattered over the heap, the same arrays take half as long again to step."""

    def __init__(self, state: Any, other: Any, count: int) -> None:
        """What `state` shares with `other`, its copies share too."""
        self._starts: dict[int, int] = {}
        self._head = size = 0 if numba.config.DISABLE_JIT else _lines(pack(state)[1].nbytes)
        self._own = _own_arrays(state, other)
        for array in sorted(self._own, key=lambda array: array.nbytes):
            self._starts[id(array)], size = size, size + _lines(array.nbytes)
        self.blocks = aligned_bytes(count * size).reshape(count, -1)
        self.memory = self.blocks[:, self._head :]  # by copy
        self.addresses = self.blocks.ctypes.data + size * np.arange(count)
        for array in self._own:
            self.rows(array)[0] = array
        self._fresh = self.memory[0].copy()
        for number, block in enumerate(self.blocks):
            self.append(_replaced(state, lambda a, n=number: self._view(a, n), {}))  # type: ignore[misc]
            if self._head:
                image = pack(self[-1])[1].view(np.uint8)
                block[: len(image)] = image

    def renew(self, number: int) -> None:
        """Give a copy the values that the state had."""
        self.memory[number] = self._fresh

    def rows(self, array: NDArray[Any]) -> NDArray[Any]:
        """What stands for one of the state's own arrays, in all the copies."""
        shape, strides = (len(self.blocks), *array.shape), (self.blocks.shape[1], *array.strides)
        return np.ndarray(shape, array.dtype, self.blocks, self.start(array), strides)

    def _view(self, array: NDArray[Any], number: int) -> NDArray[Any]:
        is_own = array.flags.writeable and id(_owner(array)) in self._starts
        return self.rows(array)[number] if is_own else array

    def start(self, array: NDArray[Any]) -> int:
        """Where one of the state's own arrays begins in a block, in bytes."""
        return self._starts[id(_owner(array))] + array.ctypes.data - _owner(array).ctypes.data


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return array.base if isinstance(array.base, np.ndarray) else array


def _lines(size_bytes: int) -> int:
    return size_bytes + -size_bytes % LINE_BYTES


def _replaced(value: Any, view: Callable[[Any], Any], done: dict[int, Any]) -> Any:
    if id(value) not in done:
        done[id(value)] = value
        if isinstance(value, np.ndarray):
            done[id(value)] = view(value)
        elif isinstance(value, Columns):
            done[id(value)] = copy(value)
            done[id(value)].arrays = {n: _replaced(a, view, done) for n, a in value.arrays.items()}
        elif isinstance(value, Link):
            done[id(value)] = Link(value.rule, _replaced(value.state, view, done))
        elif hasattr(value, "_fields"):
            done[id(value)] = value._make(_replaced(member, view, done) for member in value)
    return done[id(value)]
