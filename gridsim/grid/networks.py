"""Loads pandapower networks, by name or from a file."""

import json
from pathlib import Path
from typing import Any

import pandapower as pp
import pandapower.networks

from gridsim.errors import Fault, InputError, suggest
from gridsim.grid.elements import Network
from gridsim.scenario.base import Scenario

_PLAIN_DATA = {("pandapower.auxiliary", "pandapowerNet"), ("pandas.core.frame", "DataFrame")}


def load_network(scenario: Scenario, source: str | Path) -> Network:
    """The network at the scenario's `grid.network`."""
    if isinstance(source, Path):
        return _read_json(source)
    known = [name for name in dir(pandapower.networks) if name.startswith("case")]
    if source not in known:
        message = f"unknown network '{source}'. {suggest(source, known)}"
        raise InputError(scenario.fault("grid.network", message))
    return getattr(pandapower.networks, source)()


def _read_json(path: Path) -> Network:
    def vet(item: dict[str, Any]) -> dict[str, Any]:
        """pandapower imports any module, and reads any path, that a file names."""
        if "_module" in item:
            if (item["_module"], item.get("_class")) not in _PLAIN_DATA:
                raise ValueError(f"it holds a {item['_module']} object, which is not plain data")
            if isinstance(item.get("_object"), str):
                json.loads(item["_object"], object_hook=vet)
        return item

    try:
        text = path.read_text("utf-8-sig")
        json.loads(text, object_hook=vet)
        return pp.from_json_string(text, convert=True)
    except ValueError as error:
        raise InputError(Fault(f"cannot be read as a pandapower network: {error}", path)) from None
