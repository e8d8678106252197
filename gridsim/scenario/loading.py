"""Reads a scenario file into a checked `Scenario`, and writes one back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from gridsim.errors import Fault, InputError, suggest
from gridsim.plugins import load_installed, load_plugins
from gridsim.registry import KINDS, case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.limits import SCENARIO_BYTES, require_file
from gridsim.scenario.origin import Origin
from gridsim.scenario.text import read_text
from gridsim.scenario.yaml_text import parse_with_lines, yaml

_ABSENT = object()
_EXPECTED = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "path_type": "should be a file's path",
    "string_type": "should be text. Put it in quotes",
}


class ScenarioError(InputError):
    """Mistakes in a scenario file. `rest` is the scenario without them, if that is valid."""

    rest: Scenario | None = None


def load(
    path: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Sequence[str | Path] = (),
    trust: bool = False,
) -> Scenario:
    """Read and check a scenario. `overrides` maps dotted keys to values that replace the file's."""
    path, overrides = Path(path), _plain(overrides or {})
    require_file(path, SCENARIO_BYTES, "Move long tables into files of their own.")
    data, lines, faults = parse_with_lines(read_text(path)[0], path)
    if not isinstance(data, dict):
        message = "is not a scenario, which has keys such as `kind`. Start one with `gridsim init`."
        raise InputError(Fault(message, path))
    lines = {key: line for key, line in lines.items() if key not in overrides}
    origin = Origin(path.absolute(), lines, tuple(Path(p).resolve() for p in plugins), trust)
    load_plugins(origin.plugins)
    scenario: Scenario | None
    try:
        scenario = _validate(data, overrides, origin)
    except ScenarioError as error:
        scenario, faults = error.rest, [*faults, *error.faults, *load_installed()]
    faults += scenario.missing_files() if scenario else []
    if faults or scenario is None:
        raise _failure(faults, scenario)
    return _pinned(scenario, overrides)


def revise(scenario: Scenario, overrides: Mapping[Any, Any]) -> Scenario:
    """A checked copy of a scenario with these keys replaced: dotted, or tuples of parts."""
    data = scenario.model_dump(mode="json", exclude_unset=True)
    data["methods"] = {
        label: method.model_dump(mode="json", exclude_unset=True) | {"type": method.type}
        for label, method in scenario.methods.items()
    }
    return _validate(data, _plain(overrides), scenario.origin)


def dump(scenario: Scenario, relocate: Callable[[Path], str | Path] = str) -> str:
    """The scenario as YAML with every default filled in. `relocate` rewrites its paths."""
    writer, text = yaml(), StringIO()
    writer.width = SCENARIO_BYTES  # a long key that is folded over two lines is not valid YAML
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(scenario.model_dump(mode="json", context={"relocate": relocate}), text)
    return text.getvalue()


def _plain(overrides: Mapping[Any, Any]) -> dict[Any, Any]:
    """The overrides as YAML would give them: no NumPy values, ranges or paths."""

    def unwrap(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return list(value) if isinstance(value, Iterable) else repr(value)

    return {key: to_jsonable_python(value, fallback=unwrap) for key, value in overrides.items()}


def _pinned(scenario: Scenario, overrides: Mapping[str, Any]) -> Scenario:
    """An override of a swept key fixes it. One that the sweep would overrule is refused."""
    from gridsim.scenario.sweep import overruled  # which imports this module

    pinned: dict[str, list[Any]] = {}
    for key, value in overrides.items():
        if key in scenario.sweep:
            pinned[key] = [value]
        elif key == "sweep":  # a list replaces an earlier value, as it does the file's
            pinned.clear()
        elif key.startswith("sweep."):
            pinned.pop(key.removeprefix("sweep."), None)
    if pinned:
        scenario = revise(scenario, {"sweep": scenario.sweep | pinned})
    if faults := overruled(scenario, overrides):
        raise InputError(*faults)
    return scenario


def _failure(faults: list[Fault], rest: Scenario | None) -> ScenarioError:
    error = ScenarioError(*sorted(faults, key=lambda fault: fault.line or 10**9))
    error.rest = rest
    return error


def _with_key(data: Any, path: Sequence[Any], value: Any) -> Any:
    """A copy, not an edit: YAML aliases may share one mapping among several keys."""
    if not path:
        return value
    name, *rest = path
    if isinstance(data, list) and str(name).isdecimal() and int(name) < len(data):
        items = [_with_key(x, rest, value) if i == int(name) else x for i, x in enumerate(data)]
        return _ABSENT if any(item is _ABSENT for item in items) else items
    # A path alone stands for {file: path}, so `base_load.unit` adds to it.
    is_path = isinstance(data, str) and re.search(r"\.[a-zA-Z]+$", data)
    section = data if isinstance(data, dict) else {"file": data} if is_path else {}
    section = section | {name: _with_key(section.get(name), rest, value)}
    return {key: item for key, item in section.items() if item is not _ABSENT}


def _validate(data: dict[str, Any], overrides: Mapping[Any, Any], origin: Origin) -> Scenario:
    for key, value in overrides.items():
        data = _with_key(data, key.split(".") if isinstance(key, str) else key, value)
    kind = str(data.get("kind") or "")
    if kind not in KINDS:
        problem = f"unknown kind '{kind}'" if kind else "this key is required"
        near = next((key for key in data if key != "kind" and "kind" in str(key).lower()), None)
        fix = f"Write {near!r} as 'kind'." if near and not kind else suggest(kind, KINDS)
        raise ScenarioError(origin.fault("kind", f"{problem}. {fix}"))
    context = {"folder": origin.file.parent if origin.file else Path()}
    faults: list[Fault] = []
    # Each further pass leaves out the keys at fault, so that `check` can go on to the data.
    for _ in range(4):
        try:
            scenario = case_class(kind).scenario_class.model_validate(data, context=context)
        except ValidationError as error:
            faults = faults or [origin.fault(*explain(detail)) for detail in error.errors()]
            for detail in error.errors()[:100]:
                place = _place(detail)[: -1 if detail["type"] == "missing" else None]
                data = _with_key(data, place, _ABSENT) if place else data
            continue
        scenario._origin = origin
        if faults:
            raise _failure(faults, scenario)
        return scenario
    raise _failure(faults, None)


def _place(detail: Any) -> list[Any]:
    return [part for part in detail["loc"] if not str(part).startswith(("<", "[key]"))]


def explain(detail: Any) -> tuple[str, str]:
    """The dotted key of one of pydantic's errors, and the error in our words."""
    key, kind, value = ".".join(map(str, _place(detail))), detail["type"], detail["input"]
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "should")
    message = _EXPECTED.get(kind, message).removesuffix(".")
    if kind == "missing":
        return key, "this key is required. Add it."
    if key == "format" and isinstance(value, int) and value > 1:
        return key, f"format {value} is from a later gridsim. Upgrade to read it."
    if message.endswith("?"):
        return key, message
    if kind == "extra_forbidden" or isinstance(value, dict | list):
        return key, f"{message}."
    if value is None:
        return key, f"has no value, but {message}." if "should" in message else f"{message}."
    if kind in ("int_type", "float_type") and re.fullmatch(r"[-+]?[\d.,_ ]+.{0,8}", str(value)):
        message += ", without quotes, commas or a unit" * isinstance(value, str)
    return key, f"{message} (got {repr(value)[:80]})."
