"""Loads users' code, so that the agents, policies and rewards it registers can be named."""

import sys
from collections.abc import Iterable
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb, walk_tb

from gridsim.errors import Fault, InputError, gather, summarise

ENTRY_POINT_GROUP = "gridsim.plugins"


def load_plugins(paths: Iterable[Path]) -> None:
    """Load the installed plug-ins, and then these files."""
    load_installed()
    gather(*(partial(load_plugin, path) for path in paths))


def load_plugin(path: Path) -> None:
    """Run a file as the module `gridsim_plugin_<its name>`. It may import the files beside it."""
    name = f"gridsim_plugin_{path.stem.replace('.', '_')}"
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    if not (path.is_file() and path.suffix.lower() == ".py" and spec):
        problem = "is not a .py file" if path.exists() else "there is no such file"
        raise InputError(Fault(f"{problem}. Give a plug-in's path.", path))
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # From the source: cached bytecode would miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(_load_fault(error, path)) from error


@cache
def load_installed() -> tuple[Fault, ...]:
    """Import each installed plug-in once. A broken one is reported only if a scenario fails."""
    faults = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            problem = f"the installed plug-in '{entry.name}' ({entry.value}) failed to load"
            faults.append(Fault(f"{problem}: {summarise(error)}. Repair or uninstall it."))
    return tuple(faults)


def blame(error: BaseException) -> str | None:
    """The line of a plug-in at which a run failed, as a message, if it failed in one."""
    installed = tuple(f"{entry.module}." for entry in entry_points(group=ENTRY_POINT_GROUP))
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if f"{frame.f_globals.get('__name__')}.".startswith(("gridsim_plugin_", *installed)):
            message = f"the plug-in failed in {frame.f_code.co_qualname}: {summarise(error)}"
            return str(Fault(message, Path(frame.f_code.co_filename), line))
    return None


def _load_fault(error: BaseException, path: Path) -> Fault:
    lines = [
        frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    if isinstance(error, SyntaxError) and not lines:
        return Fault(f"the plug-in is not valid Python: {error.msg}.", path, error.lineno)
    message = f"the plug-in failed while loading: {summarise(error)}"
    return Fault(message, path, lines[-1] if lines else None)
