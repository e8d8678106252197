"""Loads users' Python files, so that the agents they register can be named in scenarios."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from gridsim.errors import Fault, InputError


def load_plugin(path: Path) -> None:
    """Run a plug-in file as the module `gridsim_plugin_<its name>`."""
    spec = spec_from_file_location(f"gridsim_plugin_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(Fault("is not a Python file. Give a plug-in's path.", path))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
