"""The keys that every scenario has. Each kind adds its own."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, SerializeAsAny, ValidationInfo

from gridsim.errors import Fault, suggest
from gridsim.registry import agent_classes
from gridsim.scenario.fields import Count, Section, Whole
from gridsim.scenario.origin import Origin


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
    Field(min_length=1),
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

    _origin: Origin = PrivateAttr(Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def name(self) -> str:
        """The scenario file's name, without its suffix."""
        return self.origin.file.stem if self.origin.file else self.kind

    def fault(self, key: str, message: str) -> Fault:
        """A mistake at a dotted key, placed in the scenario file."""
        return self.origin.fault(key, message)
