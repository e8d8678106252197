"""How rules are compiled, cached, and called cheaply from Mesa agents.

A kernel cannot allocate or raise: validate and build arrays in Python. Keep each constant that a
kernel reads in a module that imports this one, because only those modules key the cache.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray
from platformdirs import user_cache_path

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = Any  # a structured array; kernels read its fields as attributes
Record: TypeAlias = Any  # one row of such an array

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """A folder for these sources alone: Numba misses a change to a rule in another file."""
    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        if b"from gridsim.compiled import" in (source := path.read_bytes()):
            digest.update(source)
    root = Path(numba.config.CACHE_DIR or user_cache_path("gridsim"))
    return str(root / digest.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()


def _compiling_in_turn(rule: Any) -> Any:
    """Let one process compile a rule while the others wait, and then load it from the cache."""
    compile_now = rule.compile
    lock = FileLock(Path(rule.stats.cache_path, f"{rule.__module__}.{rule.__name__}.lock"))

    def compile_or_load(signature: Any) -> Any:
        with global_compiler_lock, lock:
            return compile_now(signature)

    rule.compile = compile_or_load
    return rule


def kernel(function: Function) -> Function:
    """Compile a rule. Reference counting is off, as it slows these loops about tenfold."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compile_rule = numba.njit(
            cache=True, error_model="numpy", forceinline=True, no_cfunc_wrapper=True, _nrt=False
        )
        return cast(Function, _compiling_in_turn(compile_rule(function)))
    finally:
        numba.config.CACHE_DIR = users_folder


def layout(**fields: type) -> np.dtype[np.void]:
    """The layout of a record, as in `layout(power_kw=float, plugged_in=bool)`."""
    return np.dtype(list(fields.items()), align=True)


class BoundKernels(dict[Any, Callable[..., Any]]):
    """Kernels with their first argument fixed: `bound[rule](i)` is `rule(state, i)`.

    Numba types the state once, not on every call, which makes a call ten times cheaper. The other
    parameters must be annotated `int`, `float` or `bool`.
    """

    def __init__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def __missing__(self, rule: Any) -> Callable[..., Any]:
        _, *scalars = (t for name, t in rule.py_func.__annotations__.items() if name != "return")
        signature = (numba.typeof(self.state), *(numba.typeof(scalar()) for scalar in scalars))
        self[rule] = partial(rule.compile(signature), self.state)
        return self[rule]
