"""Four numbers that a kernel treats as one, so that each instruction works on all of them.

A rule that is written for floats and complex numbers compiles unchanged for lanes, if it chooses
by `where` and not by `if`. Each lane then gets the very bits that it would get alone.
"""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typeconv import Conversion
from numba.core.typing.templates import signature
from numba.extending import (
    make_attribute_wrapper,
    models,
    overload_method,
    register_jitable,
    register_model,
)
from numba.extending import type_callable as typed

LANES = 4
VECTOR, PLACE = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)


def lanes(*numbers: float) -> Any:
    return np.array(numbers)


def lanes_at(values: Any, start: int) -> Any:
    return values[start : start + LANES]


def split(numbers: Any) -> Any:
    return tuple(numbers)


def where(condition: Any, chosen: Any, other: Any) -> Any:
    """In lanes, a comparison gives 1 or 0 for each."""
    return (
        np.where(condition, chosen, other)
        if np.ndim(condition)
        else (other, chosen)[bool(condition)]
    )


@register_jitable(forceinline=True, _nrt=False)
def least(a: Any, b: Any) -> Any:
    """One instruction, where `min` also looks for NaN."""
    return where(a < b, a, b)


@register_jitable(forceinline=True, _nrt=False)
def most(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


def in_any(condition: Any) -> bool:
    return bool(np.any(condition))


class _Lanes(types.Type):
    def can_convert_from(self, typing: Any, other: Any) -> Any:
        """A single number stands for itself in every lane."""
        return Conversion.safe if _common(self, other) == self else None

    def unify(self, typing: Any, other: Any) -> Any:
        return _common(self, other)


class _Real(_Lanes):
    pass


class _Complex(_Lanes):
    pass


REAL, COMPLEX = _Real("lanes"), _Complex("complex lanes")
WIDENED = {np.dtype(kind): np.dtype([("lanes", kind, LANES)]) for kind in (float, complex)}
LANE_TYPES = dict(zip(WIDENED.values(), (REAL, COMPLEX), strict=True))

register_model(_Real)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(_Complex)(partial(models.StructModel, members=[("real", REAL), ("imag", REAL)]))
make_attribute_wrapper(_Complex, "real", "real")
make_attribute_wrapper(_Complex, "imag", "imag")


def _common(*kinds: Any) -> Any:
    """What arithmetic on these gives, if any of them is in lanes."""
    if any(isinstance(kind, _Lanes) for kind in kinds) and all(
        isinstance(kind, _Lanes | types.Number | types.Boolean) for kind in kinds
    ):
        return COMPLEX if any(isinstance(k, _Complex | types.Complex) for k in kinds) else REAL
    return None


def _define(function: Any, build: Any, result: Any, *given: Any) -> None:
    """`build` takes LLVM's builder and values. Single numbers are first put into lanes."""

    def typer(*kinds: Any) -> Any:
        return signature(result, *given) if _common(*kinds) == given[-1] else None

    by_count = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b)}  # Numba reads its parameters
    typed(function)(lambda _: by_count[len(given)])
    lower_builtin(function, *given)(lambda _, builder, __, values: build(builder, *values))


def _vector(builder: Any, *numbers: Any) -> Any:
    vector = VECTOR(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, PLACE(lane))
    return vector


def _numbers(builder: Any, vector: Any) -> Any:
    return cgutils.pack_array(
        builder, [builder.extract_element(vector, PLACE(n)) for n in range(LANES)]
    )


def _complex(builder: Any, real: Any, imag: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [real, imag])


def _by_part(instruction: Any, builder: Any, *values: Any) -> Any:
    pairs = zip(*(cgutils.unpack_tuple(builder, value, 2) for value in values), strict=True)
    return _complex(builder, *(instruction(builder, *pair) for pair in pairs))


def _product(builder: Any, *values: Any) -> Any:
    (a, b), (c, d) = (cgutils.unpack_tuple(builder, value, 2) for value in values)
    times = builder.fmul
    return _complex(
        builder, builder.fsub(times(a, c), times(b, d)), builder.fadd(times(a, d), times(b, c))
    )


def _compare(relation: str, builder: Any, a: Any, b: Any) -> Any:
    holds = builder.fcmp_ordered(relation, a, b)
    return builder.select(holds, VECTOR([1.0] * LANES), VECTOR([0.0] * LANES))


def _holds(builder: Any, condition: Any) -> Any:
    if condition.type != VECTOR:
        return condition
    return builder.fcmp_ordered("!=", condition, VECTOR([0.0] * LANES))


def _root(builder: Any, value: Any) -> Any:
    kind, name = ir.FunctionType(VECTOR, [VECTOR]), f"llvm.sqrt.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


for _name in ("add", "sub", "mul"):
    _instruction = getattr(ir.IRBuilder, f"f{_name}")
    _of_complex = _product if _name == "mul" else partial(_by_part, _instruction)
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_operator, _instruction, REAL, REAL, REAL)
        _define(_operator, _of_complex, COMPLEX, COMPLEX, COMPLEX)
_define(operator.truediv, ir.IRBuilder.fdiv, REAL, REAL, REAL)
_define(operator.lt, partial(_compare, "<"), REAL, REAL, REAL)
_define(operator.gt, partial(_compare, ">"), REAL, REAL, REAL)
_define(np.sqrt, _root, REAL, REAL)
_define(complex, _complex, COMPLEX, REAL, REAL)
_define(split, _numbers, types.UniTuple(types.float64, LANES), REAL)
overload_method(_Complex, "conjugate", inline="always")(
    lambda z: lambda z: complex(z.real, -0.0 - z.imag)
)


@lower_cast(types.Boolean, _Lanes)
@lower_cast(types.Number, _Lanes)
@lower_cast(_Real, _Complex)
def _widen(context: Any, builder: Any, given: Any, kind: Any, value: Any) -> Any:
    if given == REAL:
        return _complex(builder, value, VECTOR([0.0] * LANES))
    if not isinstance(given, types.Complex):
        value, given = context.cast(builder, value, given, types.float64), types.float64
    parts = cgutils.unpack_tuple(builder, context.cast(builder, value, given, types.complex128), 2)
    real, imag = (_vector(builder, *[part] * LANES) for part in parts)
    return real if kind == REAL else _complex(builder, real, imag)


typed(lanes)(lambda _: lambda a, b, c, d: signature(REAL, *[types.float64] * LANES))
lower_builtin(lanes, types.VarArg(types.float64))(lambda _, b, __, values: _vector(b, *values))


typed(lanes_at)(lambda _: lambda values, start: signature(REAL, values, types.intp))


@lower_builtin(lanes_at, types.Array(types.float64, 1, "C"), types.intp)
def _lanes_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        last = builder.add(values[1], values[1].type(LANES - 1))
        cgutils.do_boundscheck(context, builder, last, array.nitems)
    start = builder.bitcast(builder.gep(array.data, [values[1]]), VECTOR.as_pointer())
    return builder.load(start, align=8)


@typed(where)
def _type_where(typing: Any) -> Any:
    return lambda c, a, b: signature(
        kind := _common(c, a, b) or typing.unify_types(a, b), c, kind, kind
    )


@lower_builtin(where, types.Any, types.Any, types.Any)
def _where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def choose(builder: Any, chosen: Any, other: Any) -> Any:
        return builder.select(_holds(builder, values[0]), chosen, other)

    by_part = signature.return_type == COMPLEX
    return _by_part(choose, builder, *values[1:]) if by_part else choose(builder, *values[1:])


typed(in_any)(lambda _: lambda condition: types.boolean)


@lower_builtin(in_any, types.Any)
def _in_any(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    holds = _holds(builder, values[0])
    bits = builder.bitcast(holds, ir.IntType(getattr(holds.type, "count", 1)))
    return builder.icmp_unsigned("!=", bits, bits.type(0))
