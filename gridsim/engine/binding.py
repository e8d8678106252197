"""Cheap calls to kernels from Python, which is what makes the Mesa path fast."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from types import MethodType
from typing import Any

import numba

from gridsim.engine.reference import pack, type_of


class _Address(int):
    keeps_alive: Any


class BoundKernels(dict[Any, Callable[..., Any]]):
    """Kernels with their first argument fixed, which must be a NamedTuple.

    `bound[rule](i)` is `rule(state, i)`, and `bound.method(i)` is `state.method(i)`. The state is
    unpacked once. A call is cheapest if the other parameters are `int`, `float` or `bool`.
    """

    def __init__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def __reduce__(self) -> Any:
        return BoundKernels, (self.state,)

    @cached_property
    def address(self) -> Any:
        self._type, image = pack(self.state)
        address = _Address(image.ctypes.data)
        address.keeps_alive = self.state, image
        return address

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, bound := self[getattr(type(self.state), name)])
        return bound

    def __missing__(self, rule: Any) -> Callable[..., Any]:
        if numba.config.DISABLE_JIT:
            return partial(rule, self.state)
        address = self.address
        _, *others = (p.annotation for p in inspect.signature(rule.function).parameters.values())
        if all(other in (int, float, bool) for other in others):
            entry = rule.callable.compile((self._type, *(type_of(o()) for o in others)))
        else:
            entry = partial(_call, rule.callable, self._type, {})
        self[rule] = bound = MethodType(entry, address)  # which is quicker than a partial
        return bound


def _call(
    rule: Any, state_type: Any, entries: dict[Any, Any], address: int, *arguments: Any
) -> Any:
    """Numba makes each type only once, and hashing one takes far longer than this call."""
    if (kinds := tuple(map(id, map(type_of, arguments)))) not in entries:
        entries[kinds] = rule.compile((state_type, *map(type_of, arguments)))
    return entries[kinds](address, *arguments)
