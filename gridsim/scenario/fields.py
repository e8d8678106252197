"""The building blocks of a scenario's schema."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    SerializationInfo,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError, ValidationError

from gridsim.errors import suggest


class Section(BaseModel):
    """A mapping in a scenario. The docstring under each key is its reference entry."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, data: Any, validate: Any) -> Any:
        try:
            return validate(data)
        except ValidationError as error:
            details: list[Any] = []
            for detail in error.errors():
                message = detail["msg"]
                if detail["type"] == "extra_forbidden" and len(detail["loc"]) == 1:
                    message = f"unknown key. {suggest(detail['loc'][0], cls.model_fields)}"
                kind = PydanticCustomError(detail["type"], "{text}", {"text": message})
                details.append({"type": kind, "loc": detail["loc"], "input": detail["input"]})
            raise ValidationError.from_exception_data(error.title, details) from None

    def files(self) -> Iterator[tuple[str, Path]]:
        """Every file that this section names, with its dotted key."""
        return parts(self, Path)


def parts(value: Any, kind: type, key: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Everything of this kind within a section, with its dotted key."""
    if isinstance(value, kind):
        yield ".".join(map(str, key)), value
    elif isinstance(value, Section | dict | list):
        for name, item in enumerate(value) if isinstance(value, list) else dict(value).items():
            yield from parts(item, kind, (*key, name))


def _resolve(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()


def _relocate(path: Path, info: SerializationInfo) -> str:
    return str((info.context or {}).get("relocate", str)(path))


def _minutes_after_midnight(text: object) -> int:
    if match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(text)):
        return 60 * int(match[1]) + int(match[2])
    raise ValueError("give a time of day on the 24-hour clock, such as 18:00")


def list_or_file(value: object) -> str:
    return "<list>" if isinstance(value, list) else "<file>"


def _name_or_file(value: object) -> str:
    is_name = isinstance(value, str) and not re.search(r"\.[a-zA-Z0-9]+$|[/\\]", value)
    return "<name>" if is_name else "<file>"


Row = TypeVar("Row")

# Tags in angle brackets name a union's branches, and are left out of error messages.
File = Annotated[Path, AfterValidator(_resolve), PlainSerializer(_relocate)]
Table = Annotated[
    Annotated[File, Tag("<file>")] | Annotated[list[Row], Tag("<list>")],
    Discriminator(list_or_file),
]
NameOrFile = Annotated[
    Annotated[File, Tag("<file>")] | Annotated[str, Tag("<name>")], Discriminator(_name_or_file)
]
ClockMinutes = Annotated[
    int,
    BeforeValidator(_minutes_after_midnight),
    PlainSerializer(lambda minutes: f"{minutes // 60:02}:{minutes % 60:02}"),
    WithJsonSchema({"type": "string", "title": "time of day", "pattern": r"^\d?\d:\d\d(:00)?$"}),
]

# Strict, so that `true` is not read as 1.
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Count = Annotated[int, Field(strict=True, ge=1)]
