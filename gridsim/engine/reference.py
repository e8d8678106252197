"""A NamedTuple of arrays, which kernels pass to each other as one address.

Numba itself passes every array of a tuple as seven or more arguments, which makes a deep rule
several times slower to compile, and unpacks each one on every call from Python.
"""

from functools import cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, intrinsic, models, overload, register_model, unbox

WORD_BYTES = 8


class Reference(types.Type):
    """The Numba type of a state's address. `fields` has the type and offset of each field."""

    def __init__(self, instance_class: Any, fields: tuple[tuple[Any, int], ...]) -> None:
        self.instance_class = instance_class
        self.fields = dict(zip(instance_class._fields, fields, strict=True))
        digest = sha256(repr((instance_class, fields)).encode()).hexdigest()
        super().__init__(f"{instance_class.__name__}_{digest[:16]}")


# Finding the types of a state afresh takes as long as a month of a small street.
_reference = cache(Reference)
_array_types: dict[Any, Any] = {}


def type_of(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    key = (value.dtype, value.ndim, value.flags.num)
    return _array_types.get(key) or _array_types.setdefault(key, numba.typeof(value))


def pack(state: Any) -> tuple[Any, bytes]:
    """The state's type, and its image in memory. Arrays are not copied, so keep them alive."""
    if hasattr(state, "_fields"):
        fields, image = [], b""
        for kind, own in map(pack, state):
            fields.append((kind, len(image)))
            image += own
        return _reference(state.__class__, tuple(fields)), image
    kind = type_of(state)
    if isinstance(state, np.ndarray):  # as Numba's ArrayModel has it, with no owner
        state = (0, 0, state.size, state.itemsize, state.ctypes.data, *state.shape, *state.strides)
    return kind, np.array(0 if state is None else state).tobytes().ljust(WORD_BYTES, b"\0")


register_model(Reference)(models.OpaqueModel)


@unbox(Reference)
def _from_address(_: Reference, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, state: Reference, name: str) -> Any:
        return state.fields[name][0] if name in state.fields else None


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, state: Reference, address: Any, name: str) -> Any:
    kind, offset = state.fields[name]
    address = builder.gep(address, [ir.IntType(64)(offset)], inbounds=True)
    if isinstance(kind, Reference):
        return address
    value = builder.load(builder.bitcast(address, context.get_data_type(kind).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return context.data_model_manager[kind].from_data(builder, value)


def call(link: Any) -> int:
    """Run a kernel that `BoundKernels.link` has compiled apart, and give its result."""
    return link()


@overload(call, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _compile_call(link: Any) -> Any:
    return lambda link: _call_native(link[0], link[1])


@intrinsic
def _call_native(_: Any, entry: Any, address: Any) -> Any:
    """Numba writes a result of up to a word through a pointer, so one signature serves for all."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = context.call_conv.get_function_type(types.int64, [types.voidptr])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        state = builder.inttoptr(arguments[1], kind.args[-1])
        return context.call_conv.call_function(
            builder, function, types.int64, [types.voidptr], [state]
        )[1]

    return types.int64(entry, address), generate
