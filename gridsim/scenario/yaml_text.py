"""Turns YAML into plain data, within limits, and finds the line of each key."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode, YAMLError, events

from gridsim.errors import Fault, InputError
from gridsim.scenario.limits import YAML_DEPTH, YAML_VALUES

# What people type that YAML does not allow, by the character at which the parser stops.
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "`": "Remove the ``` lines around the scenario.",
    "\\": "Write a path with forward slashes, or in single quotes.",
    "\xa0": "The line has a no-break space. Type it again as an ordinary one.",
}


def yaml() -> YAML:
    """A reader and writer of YAML 1.2 that builds nothing but plain data."""
    return YAML(typ="safe", pure=True)


def parse_yaml(source: bytes | str, path: Path | None = None) -> Any:
    """Plain data from YAML."""
    data, _, repeats = parse_with_lines(source, path)
    if repeats:
        raise InputError(*repeats)
    return data


def parse_with_lines(
    source: bytes | str, path: Path | None
) -> tuple[Any, dict[str, int], list[Fault]]:
    """The data, the line of each dotted key, and a fault for each key that is given twice."""
    with _explaining(source, path):
        _check_size(source, path)
        reader = yaml()
        reader.allow_duplicate_keys = True
        root = reader.compose(source)
        lines: dict[str, int] = {}
        repeats = []
        for key, line, earlier in _keys(root):
            if earlier:
                message = f"this key is also on line {earlier}. Keep one."
                repeats.append(Fault(message, path, line, key))
            lines.setdefault(key, line)
        return root and reader.constructor.construct_document(root), lines, repeats


@contextmanager
def _explaining(source: bytes | str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except (YAMLError, ValueError, TypeError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        lines = source.splitlines() if isinstance(source, str) else []
        near = "".join(lines[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        usual = "Check the indents, brackets and quotes, and the space after each colon."
        hint = next((hint for sign, hint in _HINTS.items() if sign in near), usual)
        message = f"not valid YAML: {problem}. {hint}"
        raise InputError(Fault(message, path, mark and mark.line + 1)) from None


def _check_size(source: bytes | str, path: Path | None) -> None:
    """Measure the document from the parser's events, before anything is built from it."""
    anchored: dict[str, tuple[float, int]] = {}  # the values and the depth under each anchor
    opened: list[list[Any]] = []  # each open collection's anchor, first value and deepest level
    values: float = 0
    for event in yaml().parse(source):
        depth = len(opened)
        if isinstance(event, events.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
            values, depth = values + size, depth + height
        elif isinstance(event, events.CollectionStartEvent):
            anchored[event.anchor] = (float("inf"), 0)  # an alias inside it would never end
            opened.append([event.anchor, values, depth + 1])
            values, depth = values + 1, depth + 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, first, depth = opened.pop()
            anchored[anchor] = (values - first, depth - len(opened))
        elif isinstance(event, events.ScalarEvent):
            values += 1
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if depth > YAML_DEPTH:
            message = f"is nested more than {YAML_DEPTH} levels deep, the limit. Flatten it."
        elif values > YAML_VALUES:
            message = f"its aliases expand past the limit of {YAML_VALUES:,} values. Use fewer."
        else:
            continue
        raise InputError(Fault(message, path, event.start_mark.line + 1))


def _keys(node: Node, prefix: str = "") -> Iterator[tuple[str, int, int | None]]:
    """Each dotted key, its line, and the line on which its mapping has it already."""
    children = []
    if isinstance(node, MappingNode):
        children = [(k.value, k, value) for k, value in node.value if isinstance(k, ScalarNode)]
    elif isinstance(node, SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    seen: dict[object, int] = {}
    for name, start, child in children:
        yield f"{prefix}{name}", start.start_mark.line + 1, seen.get(name)
        seen[name] = start.start_mark.line + 1
        yield from _keys(child, f"{prefix}{name}.")
