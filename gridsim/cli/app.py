"""The program that commands attach to, and the options that they share."""

import shlex
import sys
from pathlib import Path
from subprocess import list2cmdline
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridsim.errors import InputError, printable

if TYPE_CHECKING:
    from gridsim.scenario.base import Scenario

app = typer.Typer(
    help="Agent-based co-simulation for power systems. `gridsim SCENARIO` runs a scenario.",
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ScenarioPath = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario's YAML file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY.PATH=VALUE", help="Override a key. Repeatable."),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A file of your own agents. Repeatable."),
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Allow programs: .glm and .dss files, and grid.helics.")
]


def say(*lines: object, error: bool = False) -> None:
    """Print lines that may hold a user's text."""
    print(*map(printable, lines), sep="\n", file=sys.stderr if error else sys.stdout, flush=True)


def as_argument(path: Path) -> str:
    """A path as it is typed in a command. Windows' cmd takes no single quotes."""
    return (list2cmdline if sys.platform == "win32" else shlex.join)([str(path)])


def load_scenario(
    path: Path, overrides: list[str] | None, plugins: list[Path] | None, trust: bool
) -> "Scenario":
    from gridsim.scenario.loading import load

    return load(path, parse_overrides(overrides), plugins=plugins or (), trust=trust)


def parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    """The keys and values of the `--set` options."""
    from gridsim.scenario.yaml_text import parse_yaml

    values = {}
    for override in overrides or []:
        key, equals, value = override.partition("=")
        if not (key and equals):
            raise InputError(f"--set {override}: write key.path=value, such as runs=3.")
        try:
            values[key.strip()] = value if value == "," else parse_yaml(value)
        except InputError as error:
            raise InputError(f"--set {override}: {error.faults[0].message}") from None
    return values
