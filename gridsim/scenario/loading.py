"""Reads a scenario file into a checked `Scenario`, and writes one back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError

from gridsim.errors import Fault, InputError, suggest
from gridsim.plugins import load_plugin
from gridsim.registry import KINDS, case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.origin import Origin


def load(
    path: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Sequence[str | Path] = (),
    trust: bool = False,
    need_files: bool = True,
) -> Scenario:
    """Read and check a scenario. `overrides` maps dotted keys to values that replace the file's."""
    path = Path(path)
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(Fault(f"{error.strerror}. Give a scenario's path.", path)) from None
    data = parse_yaml(source, path)
    if not isinstance(data, dict):
        raise InputError(Fault("a scenario is a mapping with keys such as 'kind'.", path))
    lines = dict(_key_lines(_yaml().compose(source)))
    origin = Origin(path.absolute(), lines, tuple(Path(p).resolve() for p in plugins), trust)
    for plugin in origin.plugins:
        load_plugin(plugin)
    scenario = _validate(data, overrides or {}, origin)
    missing = [
        scenario.fault(key, f"there is no file {file}. Paths are relative to the scenario file.")
        for key, file in scenario.files()
        if need_files and not file.is_file()
    ]
    if missing:
        raise InputError(*missing)
    return scenario


def revise(scenario: Scenario, overrides: Mapping[str, Any]) -> Scenario:
    """A checked copy of a scenario with these dotted keys replaced."""
    data = scenario.model_dump(mode="json", exclude_unset=True)
    data["methods"] = {
        label: method.model_dump(mode="json", exclude_unset=True)
        for label, method in scenario.methods.items()
    }
    return _validate(data, overrides, scenario.origin)


def dump(scenario: Scenario, relocate: Callable[[Path], str | Path] = str) -> str:
    """The scenario as YAML with every default filled in. `relocate` rewrites its paths."""
    yaml, text = _yaml(), StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(scenario.model_dump(mode="json", context={"relocate": relocate}), text)
    return text.getvalue()


def parse_yaml(source: bytes | str, path: Path | None = None) -> Any:
    """Plain data from YAML 1.2."""
    try:
        return _yaml().load(source)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            Fault(f"not valid YAML: {problem}", path, mark and mark.line + 1)
        ) from None


def _yaml() -> YAML:
    return YAML(typ="safe", pure=True)


def _key_lines(node: Node, prefix: str = "") -> Iterator[tuple[str, int]]:
    children = []
    if isinstance(node, MappingNode):
        children = [(key.value, key, value) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    for name, start, child in children:
        yield f"{prefix}{name}", start.start_mark.line + 1
        yield from _key_lines(child, f"{prefix}{name}.")


def _with_key(data: Any, path: list[str], value: Any) -> Any:
    """A copy, not an edit: YAML aliases may share one mapping among several keys."""
    if not path:
        return value
    section = data if isinstance(data, dict) else {}
    return section | {path[0]: _with_key(section.get(path[0]), path[1:], value)}


def _validate(data: dict[str, Any], overrides: Mapping[str, Any], origin: Origin) -> Scenario:
    for key, value in overrides.items():
        data = _with_key(data, key.split("."), value)
    kind = str(data.get("kind", ""))
    if kind not in KINDS:
        problem = f"unknown kind '{kind}'" if kind else "this key is required"
        raise InputError(origin.fault("kind", f"{problem}. {suggest(kind, KINDS)}"))
    try:
        context = {"folder": origin.file.parent if origin.file else Path()}
        scenario = case_class(kind).scenario_class.model_validate(data, context=context)
    except ValidationError as error:
        raise InputError(*(origin.fault(*_explain(detail)) for detail in error.errors())) from None
    scenario._origin = origin
    return scenario


def _explain(detail: Any) -> tuple[str, str]:
    key = ".".join(str(part) for part in detail["loc"] if not str(part).startswith("<"))
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if detail["type"] == "missing":
        return key, "this key is required. Add it."
    if detail["type"] == "extra_forbidden" or isinstance(detail["input"], dict | list):
        return key, message
    return key, f"{message} (got {detail['input']!r})."
