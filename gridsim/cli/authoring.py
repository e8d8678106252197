"""Commands for writing scenarios."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gridsim.cli.app import (
    Overrides,
    Plugins,
    ScenarioPath,
    Trust,
    app,
    as_argument,
    load_scenario,
    parse_overrides,
    say,
)
from gridsim.errors import some


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="A shipped scenario, such as ev9 or basu10.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: ./NAME.")] = None,
) -> None:
    """Copy a shipped scenario and its data, to edit."""
    from gridsim.scenario.shipped import copy_scenario

    path = copy_scenario(name, folder or Path(Path(name).stem))
    say(f"Wrote {path}. Run it with: gridsim {as_argument(path)}")


@app.command()
def check(
    path: ScenarioPath, overrides: Overrides = None, plugins: Plugins = None, trust: Trust = False
) -> None:
    """Report every problem in a scenario and its data, without running it."""
    from gridsim.cli.checking import checked_study, describe

    study = checked_study(lambda: load_scenario(path, overrides, plugins, trust))
    say(*describe(study), f"{path}: no problems found.")


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A trace, a log or a table.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    keys: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as unit=kWh. Repeatable."),
    ] = None,
) -> None:
    """Show how a data file is read."""
    from gridsim.cli.inspection import inspect_file

    facts = inspect_file(path, parse_overrides(keys))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    notices = facts.pop("notices")
    for name, value in facts.items():
        say(f"{name:<15}{some(value) or 'none' if isinstance(value, list) else value}")
    for notice in notices:
        say(f"Note: {notice}")


@app.command()
def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of scenarios, for an editor."""
    from gridsim.plugins import load_plugins
    from gridsim.scenario.json_schema import scenario_schema

    load_plugins(plugins or ())
    print(json.dumps(scenario_schema(plugins=True), indent=1))
