"""How rules are compiled and cached.

A kernel cannot allocate or raise: validate and build arrays in Python. Keep each constant that a
kernel reads in a module that imports this one, because only those modules key the cache.
With `NUMBA_DISABLE_JIT=1` the kernels run as plain Python, for a debugger or a coverage tool.
"""

import hashlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import caching, codegen, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model
from numpy.typing import NDArray
from platformdirs import user_cache_path

from gridsim.engine.reference import Reference

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = Any  # a structured array; kernels read its fields as attributes
Record: TypeAlias = Any  # one row of such an array

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


def _cache_folder() -> str:
    """A folder for these sources alone: Numba misses a change to a rule in another file."""
    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"from gridsim.engine.kernels import" in source or path.parent.name == "engine":
            digest.update(source)
    return str(CACHE_ROOT / digest.hexdigest()[:16])


CACHE_ROOT = Path(numba.config.CACHE_DIR or user_cache_path("gridsim"))
_CACHE_FOLDER = _cache_folder()

# With AVX-512, LLVM would reach strided values by instructions that are slower than plain ones.
if numba.config.CPU_FEATURES is None and "+avx512f" in (_host := codegen.get_host_cpu_features()):
    numba.config.CPU_FEATURES = f"{_host},+prefer-no-gather,+prefer-no-scatter"


class _CheckedCode(caching.CompileResultCacheImpl):
    """Machine code under zlib's checksum, because damaged code would crash the process."""

    _locator_classes = [caching.UserProvidedCacheLocator]  # any other folder could be stale

    def reduce(self, compiled: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(compiled)), level=1)

    def rebuild(self, context: Any, packed: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(packed)))


class _Cache(caching.FunctionCache):
    """What cannot be loaded is compiled again, and what cannot be saved is still used."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import and set up its whole compiler."""
        try:
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _SourceOnly(codegen.JITCodeLibrary):
    """LLVM code that is only ever inlined, so that it is not optimised or assembled on its own."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _InliningCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _SourceOnly(self.state.targetctx.codegen(), "inlined")
        return super().define_pipelines()


# Reference counting is off, as it slows these loops about tenfold.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INLINED = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _InliningCompiler}
_jit = partial(numba.njit, **_OPTIONS)


class _Callee(numba.types.Dispatcher):
    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        """Numba would compile a rule again for each constant that it is called with."""
        return super().get_call_type(
            context, tuple(map(numba.types.unliteral, arguments)), keywords
        )


register_model(_Callee)(models.OpaqueModel)


class _Kernel:
    """One function, compiled for callers in Python, and again for other kernels to inline.

    The second form needs no code to unpack Python objects, which is slow to compile.
    """

    frees_threads = False

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        if numba.config.DISABLE_JIT:  # compiled arithmetic does not warn
            self.callable = np.errstate(all="ignore")(function)
        else:
            self._inlined = _jit(function, **_INLINED)
            self._numba_type_ = _Callee(self._inlined)

    def __call__(self, *arguments: Any) -> Any:
        return self.callable(*arguments)

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else partial(self, instance)

    @cached_property
    def callable(self) -> Any:
        rule = _jit(self.function, nogil=self.frees_threads)
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
        try:
            rule._cache = _Cache(self.function)
        except RuntimeError:  # the folder cannot be written
            return rule
        finally:
            numba.config.CACHE_DIR = users_folder
        compile_now = rule.compile
        lock = Path(rule.stats.cache_path, f"{rule.__module__}.{rule.__name__}.lock")

        def compile_or_load(signature: Any) -> Any:
            """One process compiles while the others wait, and then they load its work."""
            if signature in rule.overloads:
                return rule.overloads[signature].entry_point
            with global_compiler_lock, ExitStack() as held:
                with suppress(OSError):
                    held.enter_context(FileLock(lock))
                return compile_now(signature)

        rule.compile = compile_or_load
        return rule


def kernel(function: Function) -> Function:
    """Make a rule that is compiled on first use."""
    return cast(Function, _Kernel(function))


def parallel_kernel(function: Function) -> Function:
    """The same, for a long call during which other threads may run."""
    rule = _Kernel(function)
    rule.frees_threads = True
    return cast(Function, rule)


def kernel_methods(cls: Class) -> Class:
    """Make kernels of a NamedTuple's methods, which other kernels can then call as methods.

    A rule that only calls its argument's methods thus runs compiled on such a tuple, and through
    `as_python` on any object, such as a Mesa agent.
    """
    for name, function in list(vars(cls).items()):
        if inspect.isfunction(function) and not name.startswith("_"):
            setattr(cls, name, rule := kernel(function))
            lower_builtin(rule, numba.types.VarArg(numba.types.Any))(partial(_call_method, rule))
    return cls


def _call_method(rule: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_function(rule._numba_type_, signature)(builder, arguments)


@cache
def _method_type(rule: Any, owner: Any) -> Any:
    def generic(template: Any, arguments: Any, keywords: Any) -> Any:
        called = rule._numba_type_.get_call_type(template.context, (owner, *arguments), keywords)
        return called.as_method()

    template = type(rule.__name__, (AbstractTemplate,), {"key": rule, "generic": generic})
    return numba.types.BoundFunction(template, owner)


@infer_getattr
class _Methods(AttributeTemplate):
    key = numba.types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        rule = getattr(owner.instance_class, name, None)
        return _method_type(rule, owner) if isinstance(rule, _Kernel) else None


@infer_getattr
class _MethodsByAddress(_Methods):
    key = Reference


def as_python(rule: Callable[..., Any]) -> Callable[..., Any]:
    """The kernel's own source, not compiled."""
    return cast(Any, rule).function


def layout(**fields: type) -> np.dtype[np.void]:
    """The layout of a record, as in `layout(power_kw=float, plugged_in=bool)`."""
    dtype = np.dtype(list(fields.items()), align=True)
    # In plain Python only an `np.record` has its fields as attributes, and it is slower to index.
    return np.dtype((np.record, dtype)) if numba.config.DISABLE_JIT else dtype
