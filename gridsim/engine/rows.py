"""How kernels read and write the records of a bound state.

Numba must suppose that writing one field changes any other, which keeps a loop from using vector
instructions. Here the compiler is told that fields lie apart, and which of them never change.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model, type_callable

from gridsim.engine.lanes import LANE_TYPES

WORD = ir.IntType(64)


class Fixed(int):
    """A whole number in a state, which kernels are compiled for."""


def fixed(records: Any, **values: float) -> Any:
    """The same records, for kernels that are compiled for these values. Nothing may change them."""
    if not all((records[name] == value).all() for name, value in values.items()):
        raise ValueError(f"These records do not all have {values}.")
    return records.view(np.dtype(records.dtype, metadata=values))


def copy_of(row: Any) -> Any:
    """A record's values in the processor's registers. A rule may branch as it likes on such a
    copy, and its loop still takes several records at once. `put_back` keeps any changes."""
    return row


def put_back(row: Any, copy: Any) -> None:
    pass


def prefetch(array: Any) -> None:
    """Begin to bring the start of this array into the processor's cache."""


class Row(types.Record):
    """A record whose fields lie together."""

    def __init__(self, dtype: np.dtype[np.void], values: Any) -> None:
        record = numba.from_dtype(dtype)
        fields = [
            (name, field._asdict() | {"alignment": dtype[name].alignment})
            for name, field in record.fields.items()
        ]
        super().__init__(fields, record.size, record.aligned)
        for name, field in self.fields.items():
            self.fields[name] = field._replace(type=LANE_TYPES.get(dtype[name], field.type))
        self.values = dict(values or {})
        self.name = f"{self.name} with {self.values}"

    def address(self, context: Any, builder: Any, start: Any, name: str) -> Any:
        kind = context.get_data_type(self.typeof(name))
        return cgutils.get_record_member(builder, start, self.offset(name), kind)

    def can_convert_to(self, typingctx: Any, other: Any) -> None:
        """It never passes for another record. Nor does one for this, as it states no alignments."""

    @property
    def row(self) -> "Row":
        return self


class Table(types.Type):
    """The address of `Columns` in an image: their length, and then where each begins."""

    def __init__(self, row: Row) -> None:
        self.row = row
        super().__init__(f"Table of {row.name}")


class TableRow(types.Type):
    """A table, and an index."""

    def __init__(self, row: Row) -> None:
        self.row = row
        super().__init__(f"Row of {row.name}")

    def address(self, context: Any, builder: Any, place: Any, name: str) -> Any:
        table, index = cgutils.unpack_tuple(builder, place, 2)
        column = _word(builder, table, 1 + list(self.row.fields).index(name))
        kind = context.get_data_type(self.row.typeof(name)).as_pointer()
        return builder.gep(builder.inttoptr(column, kind), [index], inbounds=True)


register_model(Row)(models.RecordModel)
register_model(Table)(models.OpaqueModel)


@register_model(TableRow)
class _TableRowModel(models.StructModel):
    def __init__(self, manager: Any, kind: TableRow) -> None:
        super().__init__(manager, kind, [("table", types.voidptr), ("index", types.int64)])


def _word(builder: Any, image: Any, place: int) -> Any:
    word = builder.load(builder.gep(builder.bitcast(image, WORD.as_pointer()), [WORD(place)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _call_llvm(builder: Any, name: str, *arguments: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _set_apart(access: Any, row: Row, name: str) -> Any:
    """By LLVM's type-based alias analysis: no two fields overlap."""
    module, title = access.module, f"{name} among {' '.join(row.fields)}"
    field = module.add_metadata([title, module.add_metadata(["gridsim"]), WORD(0)])
    access.set_metadata("tbaa", module.add_metadata([field, field, WORD(0)]))
    return access


@infer_getattr
class _Fields(AttributeTemplate):
    key = TableRow

    def generic_resolve(self, kind: TableRow, name: str) -> Any:
        return kind.row.typeof(name) if name in kind.row.fields else None


@lower_getattr_generic(Row)
@lower_getattr_generic(TableRow)
def _read(context: Any, builder: Any, kind: Any, place: Any, name: str) -> Any:
    field = kind.row.typeof(name)
    if name in kind.row.values:
        return context.get_constant(field, kind.row.values[name])
    value = _set_apart(builder.load(kind.address(context, builder, place, name)), kind.row, name)
    return context.data_model_manager[field].from_data(builder, value)


@lower_setattr_generic(Row)
@lower_setattr_generic(TableRow)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (place, value) = signature.args, arguments
    if name not in kind.row.values:
        field = kind.row.typeof(name)
        value = context.cast(builder, value, given, field)
        value = context.data_model_manager[field].as_data(builder, value)
        store = builder.store(value, kind.address(context, builder, place, name))
        _set_apart(store, kind.row, name)


def _copy_fields(context: Any, builder: Any, kinds: Any, places: Any) -> None:
    """To the first from the second."""
    for name in kinds[0].row.fields:
        if name not in kinds[0].row.values:
            target, source = (
                k.address(context, builder, p, name) for k, p in zip(kinds, places, strict=True)
            )
            value = _set_apart(builder.load(source), kinds[0].row, name)
            _set_apart(builder.store(value, target), kinds[0].row, name)


type_callable(len)(lambda _: lambda table: types.intp if isinstance(table, Table) else None)
type_callable(operator.getitem)(
    lambda _: lambda table, index: TableRow(table.row) if isinstance(table, Table) else None
)
type_callable(copy_of)(lambda _: lambda kind: kind.row)
type_callable(put_back)(lambda _: lambda kind, copy: types.none)


@lower_builtin(len, Table)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _word(builder, arguments[0], 0)


@lower_builtin(operator.getitem, Table, types.Integer)
def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, _word(builder, arguments[0], 0))
    return cgutils.make_anonymous_struct(builder, [arguments[0], index])


@lower_builtin(copy_of, types.Any)
def _copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = signature.return_type
    copy = cgutils.alloca_once(builder, context.get_data_type(row))
    copy.align = 8
    _copy_fields(context, builder, (row, *signature.args), (copy, *arguments))
    # This keeps the loads here. Moved into a branch, they could not be made for a whole vector.
    _call_llvm(builder, "llvm.sideeffect")
    return copy


@lower_builtin(put_back, types.Any, types.Any)
def _put_back(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _copy_fields(context, builder, signature.args, arguments)
    return context.get_dummy_value()


type_callable(prefetch)(lambda _: lambda array: types.none)


@lower_builtin(prefetch, types.Array)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    to_read = map(ir.IntType(32), (0, 3, 1))  # into every level of the cache
    _call_llvm(builder, "llvm.prefetch.p0", builder.bitcast(data, cgutils.voidptr_t), *to_read)
    return context.get_dummy_value()
