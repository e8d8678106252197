"""The program that commands attach to, and the options that they share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridsim.errors import InputError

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
    bool, typer.Option("--trust", help="Allow .glm and .dss files, which are programs.")
]


def load_scenario(
    path: Path, overrides: list[str] | None, plugins: list[Path] | None, trust: bool
) -> "Scenario":
    from gridsim.scenario.loading import load, parse_yaml

    values = {}
    for override in overrides or []:
        key, equals, value = override.partition("=")
        if not (key and equals):
            raise InputError(f"--set {override}: write key.path=value, such as runs=3.")
        values[key.strip()] = parse_yaml(value)
    return load(path, values, plugins=plugins or (), trust=trust)
