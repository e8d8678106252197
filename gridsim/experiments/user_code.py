"""Finds the user's own code behind a scenario, which a fresh worker would not have."""

import inspect
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from modulefinder import ModuleFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from gridsim.registry import REGISTERED
from gridsim.scenario.base import Scenario

OUR_PACKAGES = ("gridsim", "gridsim_adapters")
SCRIPT_NAME = re.compile(
    r'"([^"\n]+\.(?:glm|dss))"|(?<![\w./\\-])([\w./\\-]+\.(?:glm|dss))\b', re.I
)
CLIENT = ("gridsim.cli", "gridsim.experiments", "gridsim.viz")  # no run depends on these


def is_users(module_name: str) -> bool:
    """Whether a module is a script, a notebook or a loose file, and not an installed package."""
    if module_name == "__main__":
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file or _is_ours(module_name):
        return False
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    return not any(Path(file).is_relative_to(folder) for folder in installed)


def plugin_files(scenario: Scenario) -> list[Path]:
    """The scenario's plug-ins, and the files beside them that they import."""
    files = []
    for plugin in scenario.origin.plugins:
        finder = ModuleFinder([str(plugin.parent)], excludes=OUR_PACKAGES)
        with suppress(AttributeError):  # it trips on a folder that has no __init__.py
            finder.run_script(str(plugin))
        files += [Path(f) for module in finder.modules.values() if (f := vars(module)["__file__"])]
    return list(dict.fromkeys([*scenario.origin.plugins, *files]))


def included_scripts(files: Iterable[Path]) -> list[Path]:
    """The simulator scripts that those among these files mention, directly or through others."""
    scripts = [file for file in files if file.suffix.lower() in (".glm", ".dss")]
    given = len(scripts)
    for script in scripts:  # the list grows
        for names in SCRIPT_NAME.findall(script.read_text("utf-8", "replace")):
            path = (script.parent / "".join(names).replace("\\", "/")).resolve()
            if path not in scripts and os.path.isfile(path):  # noqa: PTH113 - any text may match
                scripts.append(path)
    return scripts[given:]


def registered(scenario: Scenario) -> dict[tuple[str, str], Any]:
    """What is registered, by group and name, under the names that the scenario mentions."""
    text = scenario.model_dump_json(include={"methods", "devices", "sweep"})
    return {
        (group, name): item
        for group, items in REGISTERED.items()
        for name, item in items.items()
        if json.dumps(name, ensure_ascii=False) in text
    }


def loose_modules(item: Any, code_files: Collection[Path]) -> set[ModuleType]:
    """The user's modules behind a registered class or function, apart from these files."""
    modules = {sys.modules[name] for name in _module_names(item) if is_users(name)}
    return {m for m in modules if Path(getattr(m, "__file__", None) or "") not in code_files}


def runs_foreign_code(scenario: Scenario) -> bool:
    """Whether runs may call an agent, policy, reward or solver that is not gridsim's."""
    homes = [getattr(item, "__module__", "") for item in registered(scenario).values()]
    homes += [entry.module for entry in entry_points(group="gridsim.solvers")]
    return bool(scenario.origin.plugins) or any(not _is_ours(home) for home in homes)


def find_patch(scenario: Scenario) -> str | None:
    """A function of gridsim's that the user has replaced, other than from a plug-in."""
    plugins = set(map(str, scenario.origin.plugins))
    for name, value in _our_attributes():
        function: Any = value.fget if isinstance(value, property) else value
        if _is_users_function(function) and function.__code__.co_filename not in plugins:
            return name
    return None


def _module_names(item: Any) -> list[str]:
    return [getattr(part, "__module__", "") for part in getattr(item, "__mro__", [item])]


def _is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in OUR_PACKAGES


def _our_attributes() -> Iterator[tuple[str, Any]]:
    for module_name, module in list(sys.modules.items()):
        if _is_ours(module_name) and not module_name.startswith(CLIENT):
            for name, value in list(vars(module).items()):
                yield f"{module_name}.{name}", value
                if isinstance(value, type) and value.__module__ == module_name:
                    yield from ((f"{name}.{key}", item) for key, item in list(vars(value).items()))


def _is_users_function(value: Any) -> bool:
    return inspect.isfunction(value) and is_users(value.__globals__.get("__name__", ""))
