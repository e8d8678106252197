"""Records that are stored by field, so that a loop over them can use vector instructions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Columns:
    """It is indexed like a NumPy array of records. A name gives that column, and a number gives
    that row, both live. Anything else gives a copy, as records.

    Kernels are compiled for the `fixed` values, and so drop the branches that cannot be taken.
    Those columns are read-only.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]], **fixed: float) -> None:
        if not all((arrays[name] == value).all() for name, value in fixed.items()):
            raise ValueError(f"These columns do not all have {fixed}.")
        self.arrays, self.fixed = dict(arrays), fixed
        for name in fixed:
            self.arrays[name] = arrays[name].view()
            self.arrays[name].flags.writeable = False
        self.dtype = np.dtype([(name, array.dtype) for name, array in arrays.items()], align=True)

    @classmethod
    def of(cls, records: Any) -> "Columns":
        count, fields = len(records), records.dtype.fields
        room = (count + 7) // 16 * 16 + 8  # an odd number of cache lines, or columns would collide
        memory = np.zeros(room * records.itemsize, np.uint8)
        columns = cls({n: np.ndarray(count, t, memory, at * room) for n, (t, at) in fields.items()})
        columns[:] = records
        return columns

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __iter__(self) -> Iterator["Cells"]:
        return (Cells(self.arrays, index) for index in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.arrays[key]
        return Cells(self.arrays, key) if isinstance(key, int | np.integer) else self.copy(key)

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(key, str):
            self.arrays[key][:] = values
        else:
            for name, array in self.arrays.items():
                _write(array, key, values[name])

    def copy(self, rows: Any = slice(None)) -> Any:
        dtype = np.dtype((np.record, self.dtype))  # whose fields are attributes, as in a kernel
        records = np.zeros(np.arange(len(self))[rows].shape, dtype)
        for name, array in self.arrays.items():
            records[name] = array[rows]
        return records


class Cells:
    """One row of `Columns`."""

    _arrays: dict[str, NDArray[Any]]
    _index: Any

    def __init__(self, arrays: dict[str, NDArray[Any]], index: Any) -> None:
        vars(self).update(_arrays=arrays, _index=index)

    def __getitem__(self, name: str) -> Any:
        return self._arrays[name][self._index]

    def __setitem__(self, name: str, value: Any) -> None:
        _write(self._arrays[name], self._index, value)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_arrays", ()):
            raise AttributeError(name)
        return self[name]

    __setattr__ = __setitem__


def _write(column: NDArray[Any], rows: Any, values: Any) -> None:
    if column.flags.writeable or np.any(column[rows] != values):  # NumPy refuses such a change
        column[rows] = values
