"""The keys that every scenario has. Each kind adds its own."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from gridsim.errors import Fault, InputError, suggest
from gridsim.registry import agent_classes
from gridsim.scenario.fields import Count, Number, Section, Whole, parts
from gridsim.scenario.origin import Origin
from gridsim.scenario.sources import DatedFile


class Method(Section):
    """A way of controlling the agents. Each type adds its own settings."""

    type: str
    """Which agent to use."""


class RecordedMethod(Method):
    """A method in saved results whose plug-in is not loaded. Its settings are kept unchecked."""

    model_config = ConfigDict(extra="allow")


def _settings_of_its_type(method: Any, info: ValidationInfo) -> Any:
    if not isinstance(method, dict) or "type" not in method:
        return method
    known, recorded = agent_classes(info.data["kind"]), (info.context or {}).get("recorded")
    try:
        if str(method["type"]) not in known:
            raise ValueError(f"unknown type '{method['type']}'. {suggest(method['type'], known)}")
        return known[method["type"]].Settings.model_validate(method, context=info.context)
    except (ValueError, ValidationError):
        if recorded:
            return RecordedMethod.model_validate(method)
        raise


Methods = Annotated[
    dict[str, Annotated[SerializeAsAny[Method], BeforeValidator(_settings_of_its_type)]],
    Field(min_length=1),
]


def _dotted(sweep: Any) -> Any:
    """Read `{fleet: {count: [3, 6]}}` as `{fleet.count: [3, 6]}`, and drop keys set to null."""
    if not isinstance(sweep, dict):
        return {} if sweep is None else sweep
    flat: dict[str, Any] = {}
    for key, values in sweep.items():
        if isinstance(values, dict) and values:
            nested = {f"{key}.{name}": inner for name, inner in values.items()}
            flat = _dotted(flat | nested)
        else:
            flat[key] = values
    return {key: values for key, values in flat.items() if values is not None}


class Published(Section):
    """Figures from the literature, to show beside the results."""

    source: str
    """Where they were printed, such as `Table 4.1`."""
    method: str | None = None
    """The label of the method that they correspond to, if any."""
    where: dict[str, Any] = {}
    """The value of each swept key at which they apply."""
    values: Annotated[dict[str, Number], Field(min_length=1)]
    """The figures, by their column of runs.csv."""


class Limit(Section):
    """The range in which a result is acceptable."""

    min: Number | None = None
    """The lowest acceptable value."""
    max: Number | None = None
    """The highest acceptable value."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both, such as {max: 100}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them.")
        return self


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
    """`auto` trains in the compiled loop and evaluates with Mesa agents, except that a learner's
    later runs stay in the loop. The numbers are the same under all three."""
    detail: Literal["full", "first_run", "grid", "none"] = "full"
    """Which per-step rows are kept: all, those of run 0, all but the agents', or none."""
    methods: Methods
    """Your labels, each with a `type` and its settings."""
    sweep: Annotated[
        dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_dotted)
    ] = {}
    """Dotted keys, each with a list of values. Every combination is run with every method.
    `methods.*.alpha` sets every method that has the key."""
    limits: dict[str, Limit] = {}
    """Acceptable ranges, by column of runs.csv. A run outside one is marked, and a sweep reports
    how far each method stays within them."""
    published: list[Published] = []
    """Figures from the literature, to show beside the results."""

    _origin: Origin = PrivateAttr(Origin())
    _name: str | None = PrivateAttr(None)  # of saved results, whose file is always scenario.yaml

    @model_validator(mode="after")
    def _share_the_local_clock(self) -> Self:
        files = [file for _, file in parts(self, DatedFile)]
        zones = {file.timezone for file in files} - {None, "UTC"}
        for file in files:
            file._shared_zone = next(iter(zones)) if len(zones) == 1 else None
        return self

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def name(self) -> str:
        """The scenario file's name, without its suffix."""
        return self._name or (self.origin.file.stem if self.origin.file else self.kind)

    def fault(self, key: str, message: str) -> Fault:
        """A mistake at a dotted key, placed in the scenario file."""
        return self.origin.fault(key, message)

    def require_trust(self, key: str, risk: str) -> None:
        if not self.origin.trusted:
            fix = "If you trust it, add --trust, or trust=True in gridsim.load."
            raise InputError(self.fault(key, f"{risk}. {fix}"))

    def missing_files(self) -> list[Fault]:
        message = "there is no file {}. Paths are relative to the scenario file."
        return [self.fault(k, message.format(f)) for k, f in self.files() if not f.is_file()]

    def swept_values(self, key: str) -> list[Any]:
        """The values that the sweep gives a dotted key, itself or through a section above it."""
        found = []
        for swept, values in self.sweep.items():
            if f"{key}.".startswith(f"{swept}."):
                for name in key.removeprefix(swept).split(".")[1:]:
                    values = [v[name] for v in values if isinstance(v, dict) and name in v]
                found += values
        return found
