"""The keys that every scenario has. Each kind adds its own."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, SerializeAsAny, ValidationInfo

from gridsim.errors import Fault, suggest
from gridsim.registry import agent_classes
from gridsim.scenario.fields import Count, Section, Whole


class Method(Section):
    """A way of controlling the agents. Each type adds its own settings."""

    type: str
    """Which agent to use."""


def _settings_of_its_type(method: Any, info: ValidationInfo) -> Any:
    if not isinstance(method, dict) or "type" not in method:
        return method
    known = agent_classes(info.data["kind"])
    if str(method["type"]) not in known:
        raise ValueError(f"unknown type '{method['type']}'. {suggest(method['type'], known)}")
    return known[method["type"]].Settings.model_validate(method, context=info.context)


Methods = Annotated[
    dict[str, Annotated[SerializeAsAny[Method], BeforeValidator(_settings_of_its_type)]],
    Field(min_length=1, validate_default=True),
]


class Scenario(Section):
    """What to simulate, and the methods to compare on it."""

    format: Literal[1] = 1
    """The version of the scenario format."""
    kind: str
    """What is simulated."""
    seed: Whole = 1
    """Fixes every random choice."""
    runs: Count = 1
    """Independent repeats of each method."""
    engine: Literal["auto", "mesa", "compiled"] = "auto"
    """`auto` trains in the compiled loop and evaluates with Mesa agents. The numbers are the same
    under all three."""
    methods: Methods
    """Your labels, each with a `type` and its settings."""

    _file: Path | None = PrivateAttr(None)
    _lines: dict[str, int] = PrivateAttr(default_factory=dict)

    @property
    def name(self) -> str:
        """The scenario file's name, without its suffix."""
        return self._file.stem if self._file else self.kind

    def fault(self, key: str, message: str) -> Fault:
        """A mistake at a dotted key, placed in the scenario file."""
        return Fault(message, self._file, line_of(key, self._lines), key)


def line_of(key: str, lines: dict[str, int]) -> int | None:
    """The line of a dotted key, or of the nearest section that holds it."""
    while key and key not in lines:
        key = key.rpartition(".")[0]
    return lines.get(key)
