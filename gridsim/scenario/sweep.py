"""Expands a scenario's `sweep` into one checked scenario for each combination of values."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, product
from math import prod
from typing import Any, TypeAlias

from gridsim.errors import Fault, InputError, suggest
from gridsim.scenario.base import RecordedMethod, Scenario
from gridsim.scenario.loading import revise

MAX_POINTS = 10_000
UNSWEEPABLE = ("format", "kind", "runs", "detail", "sweep", "limits", "published")

Place: TypeAlias = tuple[str, ...]  # a dotted key's parts; a method's label may hold dots


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]  # by swept key, as the result tables show them
    scenario: Scenario  # with those values set; it keeps `sweep`, so a kind can size for them all


def points(scenario: Scenario) -> list[Point]:
    """Every combination, with the last key varying fastest. Without a sweep there is one."""
    if any(isinstance(method, RecordedMethod) for method in scenario.methods.values()):
        scenario = revise(scenario, {})
    if not scenario.sweep:
        return [Point({}, scenario)]
    _check(scenario)
    found, faults = [], dict[Fault, None]()
    shown = product(*shown_sweep(scenario).values())
    for labels, values in zip(shown, product(*scenario.sweep.values()), strict=True):
        try:
            point = _at(scenario, dict(zip(scenario.sweep, values, strict=True)))
            found.append(Point(dict(zip(scenario.sweep, labels, strict=True)), point))
        except InputError as error:
            faults |= dict.fromkeys(_in_sweep(scenario, fault) for fault in error.faults)
    if faults:
        raise InputError(*faults)
    return found


def shown_sweep(scenario: Scenario) -> dict[str, list[Any]]:
    """Each swept key's values, as the result tables show them."""
    return {key: _shown(values) for key, values in scenario.sweep.items()}


def as_text(value: Any) -> str:
    """A value much as a scenario writes it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def describe(values: dict[str, Any]) -> str:
    """A point in words, such as `fleet.count=9, training_days=3`."""
    return ", ".join(f"{key}={as_text(value)}" for key, value in values.items())


def keep_methods(scenario: Scenario, labels: Sequence[str]) -> Scenario:
    """The scenario with only these methods, and only the swept keys and figures that apply."""
    for label in labels:
        if label not in scenario.methods:
            message = f"no method is called '{label}'. {suggest(label, scenario.methods)}"
            raise InputError(scenario.fault("methods", message))
    _check(scenario)
    methods = {label: method for label, method in scenario.methods.items() if label in labels}
    kept = scenario.model_copy(update={"methods": methods})
    sweep = {
        key: values
        for key, values in scenario.sweep.items()
        if any(place[0] != "methods" or place[1] in labels for place in _places(scenario, key))
    }
    published = [entry for entry in scenario.published if entry.method in (None, *labels)]
    return kept.model_copy(update={"sweep": sweep, "published": published})


def overruled(scenario: Scenario, overrides: Mapping[str, Any]) -> list[Fault]:
    """The overrides that the sweep would undo. One that names a swept key pins it instead."""
    faults = []
    for swept, (key, value) in product(scenario.sweep, overrides.items()):
        for place in _places(scenario, swept):
            path = ".".join(place)
            inside = f"{key}.".startswith(f"{path}.")
            around = path.startswith(f"{key}.") and (
                reduce(_child, path.removeprefix(f"{key}.").split("."), value) is not None
            )
            if key != swept and (inside or (around and "sweep" not in overrides)):
                message = f"the sweep sets this too. Use --set 'sweep.{swept}=[...]' instead."
                faults.append(scenario.fault(key, message))
    return list(dict.fromkeys(faults))


def with_absolute_paths(scenario: Scenario, its_points: Sequence[Point]) -> Scenario:
    """The scenario with the files in its sweep resolved, so that it can be saved anywhere."""

    def resolved(key: str, value: Any, point: Point) -> Any:
        prefix = ".".join(_places(scenario, key)[0])
        for file_key, file in point.scenario.files():
            if f"{file_key}.".startswith(f"{prefix}."):
                inner = file_key.removeprefix(prefix).split(".")[1:]
                value = _with_path(value, inner, str(file))
        return value

    sweep = {}
    for key, values in scenario.sweep.items():
        having = {point.values[key]: point for point in its_points}.values()  # one for each value
        sweep[key] = [resolved(key, *pair) for pair in zip(values, having, strict=True)]
    return scenario.model_copy(update={"sweep": sweep})


def _shown(values: Sequence[Any]) -> list[Any]:
    """The values themselves if all are numbers or all are true or false, and otherwise text."""
    types = set(map(type, values))
    return list(values) if types <= {int, float} or types == {bool} else list(map(as_text, values))


def _with_path(value: Any, place: Sequence[str], path: str) -> Any:
    """Text may stand for a section with one file, so the place can end early."""
    if not place or not isinstance(value, dict | list):
        return path
    name, inner = place[0], _with_path(_child(value, place[0]), place[1:], path)
    if isinstance(value, dict):
        return value | {name: inner}
    return [inner if str(index) == name else item for index, item in enumerate(value)]


def _check(scenario: Scenario) -> None:
    faults = []
    for key, values in scenario.sweep.items():
        shown, parts = _shown(values), key.split(".")
        if parts[0] in UNSWEEPABLE or key == "methods":
            faults.append((key, "this key cannot be swept. Remove it from the sweep."))
        elif not _places(scenario, key):
            faults.append((key, _no_method_has(scenario, parts)))
        if len(set(shown)) < len(shown):
            faults.append((key, "a value is repeated. List each once."))
    for first, second in combinations(scenario.sweep, 2):
        pairs = product(_places(scenario, first), _places(scenario, second))
        if any(a[: len(b)] == b[: len(a)] for a, b in pairs):
            faults.append((second, f"'{first}' sets this key too. Keep one of them."))
    if faults:
        raise InputError(*(scenario.fault(f"sweep.{key}", message) for key, message in faults))
    if (count := prod(map(len, scenario.sweep.values()))) > MAX_POINTS:
        message = f"{count:,} combinations are over the limit of {MAX_POINTS:,}. List fewer values."
        raise InputError(scenario.fault("sweep", message))


def _no_method_has(scenario: Scenario, parts: list[str]) -> str:
    if parts[1] != "*":
        return f"no method is called '{parts[1]}'. {suggest(parts[1], scenario.methods)}"
    known = [key for method in scenario.methods.values() for key in type(method).model_fields]
    name = ".".join(parts[2:])
    return f"no method has the key '{name}'. {suggest(name, known)}"


def _places(scenario: Scenario, key: str) -> list[Place]:
    """Everywhere that a swept key sets."""
    section, *parts = key.split(".")
    if section != "methods" or not parts:
        return [(section, *parts)]
    if parts[0] == "*":
        having = [label for label, m in scenario.methods.items() if _has(m, parts[1:])]
        return [(section, label, *parts[1:]) for label in having if parts[1:]]
    splits = [(".".join(parts[:end]), parts[end:]) for end in range(len(parts), 0, -1)]
    return [(section, label, *rest) for label, rest in splits if label in scenario.methods][:1]


def _has(section: Any, place: Sequence[str]) -> bool:
    fields = getattr(type(section), "model_fields", None)
    if not place or fields is None:
        return True
    return place[0] in fields and _has(getattr(section, place[0]), place[1:])


def _at(scenario: Scenario, values: dict[str, Any]) -> Scenario:
    changes = {place: value for key, value in values.items() for place in _places(scenario, key)}
    point = revise(scenario, changes)
    if missing := point.missing_files():
        raise InputError(*missing)
    return point


def _child(data: Any, name: str) -> Any:
    if isinstance(data, list):
        return {str(index): item for index, item in enumerate(data)}.get(name)
    return data.get(name) if isinstance(data, dict) else None


def _in_sweep(scenario: Scenario, fault: Fault) -> Fault:
    """Move a fault to the line of the sweep that caused it."""
    for key in scenario.sweep:
        for place in _places(scenario, key):
            swept, faulty = f"{'.'.join(place)}.", f"{fault.key}."
            if faulty.startswith(swept) or swept.startswith(faulty):
                return scenario.fault(f"sweep.{key}", fault.message)
    return replace(fault, message=f"{fault.message} The sweep's values lead to this.")
