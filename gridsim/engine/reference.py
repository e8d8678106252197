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

from gridsim.engine.columns import Columns
from gridsim.engine.lanes import LANE_TYPES
from gridsim.engine.rows import Fixed, Row, Table

WORD_BYTES = 8
NUMBERS = {int: types.int64, Fixed: types.int64, float: types.float64, bool: types.boolean}


class Reference(types.Type):
    """The Numba type of a state's address. A field has a place, a type and any fixed value."""

    def __init__(self, instance_class: Any, fields: tuple[tuple[int, Any, Any], ...]) -> None:
        self.instance_class = instance_class
        self.fields = dict(zip(instance_class._fields, fields, strict=True))
        digest = sha256(repr((instance_class, fields)).encode()).hexdigest()
        super().__init__(f"{instance_class.__name__}_{digest[:16]}")


class Link:
    """A kernel with its one argument, for `call`. It is compiled apart, once for all callers."""

    def __init__(self, rule: Any, state: Any) -> None:
        self.rule, self.state = rule, state


class States(list[Any]):
    """States of one type, which a kernel can index."""

    addresses: Any  # of their images


LINK = types.Opaque("link")  # its address, where there are the code's and the way to the state

# Finding the types of a state afresh takes as long as a month of a small street.
_reference = cache(Reference)
_array_types: dict[Any, Any] = {}


def type_of(value: Any) -> Any:
    if type(value) in NUMBERS:
        return NUMBERS[type(value)]
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    dtype = value.dtype
    key = (dtype, repr(dtype.metadata), value.ndim, value.flags.num)
    if key not in _array_types:
        has_rows = dtype.names and not any(dtype[name].shape for name in dtype.names)
        row = Row(dtype, dtype.metadata) if has_rows else LANE_TYPES.get(dtype)
        _array_types[key] = numba.typeof(value).copy(dtype=row)
    return _array_types[key]


@cache
def _table(dtype: Any, fixed: Any) -> Table:
    return Table(Row(dtype, fixed))


@cache
def _code_address(rule: Any, kind: Reference) -> int:
    rule.callable.compile((kind,))
    code = rule.callable.overloads[kind,]
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)


def _constant(state: Any, name: str) -> Any:
    """A `Fixed` number; or the shape of each row, for an array that the state lists as `sized`."""
    if isinstance(value := getattr(state, name), Fixed):
        return int(value)
    return value.shape[1:] if name in getattr(state, "sized", ()) else None


def pack(state: Any) -> tuple[Any, Any]:
    """The state's type, and its image in memory. Arrays are not copied, so keep them alive."""
    words: list[int] = []
    links: list[tuple[int, Link]] = []
    packed: dict[int, tuple[Reference, int]] = {}

    def add(value: Any) -> Any:
        start = len(words)
        if hasattr(value, "_fields"):
            fields = [
                (len(words) - start, add(getattr(value, name)), _constant(value, name))
                for name in value._fields
            ]
            packed[id(value)] = _reference(value.__class__, tuple(fields)), start
            return packed[id(value)][0]
        if isinstance(value, Link):
            links.append((start, value))
            words.extend((0, 0))
            return LINK
        if isinstance(value, Columns):
            words.extend((len(value), *(array.ctypes.data for array in value.arrays.values())))
            return _table(value.dtype, tuple(value.fixed.items()))
        if isinstance(value, States):
            return add(value.addresses).copy(dtype=pack(value[0])[0])
        if isinstance(value, np.ndarray):  # as Numba's ArrayModel has it, with no owner
            sizes = (value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
            words.extend((0, 0, *sizes))
        else:
            own = np.array(0 if value is None else value).tobytes().ljust(WORD_BYTES, b"\0")
            words.extend(memoryview(own).cast("q"))
        return type_of(value)

    kind = add(state)
    for place, link in links:
        if link.state is not None:
            if id(link.state) not in packed:
                add(link.state)
            own_kind, start = packed[id(link.state)]
            words[place : place + 2] = _code_address(link.rule, own_kind), start - place
    return kind, np.array(words, np.int64)


register_model(Reference)(models.OpaqueModel)


@unbox(Reference)
def _from_address(_: Reference, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, state: Reference, name: str) -> Any:
        return state.fields[name][1] if name in state.fields else None


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, state: Reference, address: Any, name: str) -> Any:
    place, kind, constant = state.fields[name]
    if isinstance(constant, int):
        return context.get_constant(kind, constant)
    address = builder.gep(address, [ir.IntType(64)(place * WORD_BYTES)], inbounds=True)
    if isinstance(kind, Reference | Table) or kind == LINK:
        return address
    value = builder.load(builder.bitcast(address, context.get_data_type(kind).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    model = context.data_model_manager[kind]
    for axis, size in enumerate(constant or (), 1):
        shape = model.get_field_position("shape")
        value = builder.insert_value(value, ir.IntType(64)(size), [shape, axis])
    return model.from_data(builder, value)


def call(link: Link) -> int:
    return link.rule(link.state)


@overload(call, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _compile_call(link: Any) -> Any:
    return lambda link: _call_native(link)


@intrinsic
def _call_native(_: Any, link: Any) -> Any:
    """Numba writes a result of up to a word through a pointer, so one signature serves for all."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        words = builder.bitcast(arguments[0], word.as_pointer())
        code, distance = (builder.load(builder.gep(words, [word(n)])) for n in (0, 1))
        kind = context.call_conv.get_function_type(types.int64, [types.voidptr])
        function = builder.inttoptr(code, kind.as_pointer())
        state = builder.bitcast(builder.gep(words, [distance]), kind.args[-1])
        return context.call_conv.call_function(
            builder, function, types.int64, [types.voidptr], [state]
        )[1]

    return types.int64(link), generate
