"""Cheap calls to kernels from Python, which is what makes the Mesa path fast."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numba
import numpy as np

from gridsim.engine.reference import pack, type_of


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
        self._image = np.frombuffer(image, np.int64)
        return self._image.ctypes.data

    def link(self, rule: Any) -> Any:
        """A rule with no further arguments, for `call`. Its callers then need not compile it."""
        bound = self[rule]
        if numba.config.DISABLE_JIT:
            return bound
        code = rule.callable.overloads[self._type,]
        return code.library.get_pointer_to_function(code.fndesc.llvm_func_name), self.address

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
            entry = partial(_call, rule.callable, self._type)
        self[rule] = bound = partial(entry, address)
        vars(bound)["keeps_alive"] = self.state, self._image
        return bound


def _call(rule: Any, state_type: Any, address: int, *arguments: Any) -> Any:
    return rule.compile((state_type, *map(type_of, arguments)))(address, *arguments)
