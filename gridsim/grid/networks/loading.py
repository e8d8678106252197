"""Loads networks: pandapower's by name, SimBench's by code, and the user's from a file."""

import inspect
import random
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from itertools import product
from json import JSONDecodeError
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_cache_path

from gridsim.errors import Fault, InputError, suggest
from gridsim.grid.elements import Network
from gridsim.grid.extras import require_extra
from gridsim.grid.networks.inspection import check_tables
from gridsim.grid.networks.matpower import read_matpower
from gridsim.grid.networks.pandapower_json import read_pandapower_json
from gridsim.grid.networks.simbench_profiles import is_code
from gridsim.scenario.base import Scenario

_READERS = {".json": read_pandapower_json, ".m": read_matpower, ".mat": read_matpower}

# Saved options that change the physics. Those that only choose a numerical method are dropped.
_PHYSICAL_OPTIONS = {
    *("calculate_voltage_angles", "consider_line_temperature", "distributed_slack", "tdpf"),
    *("enforce_p_lims", "enforce_q_lims", "neglect_open_switch_branches", "switch_rx_ratio"),
    *("trafo_model", "trafo3w_losses", "voltage_depend_loads"),
}


_latest: dict[tuple[object, ...], Network] = {}


def network_key(source: str | Path) -> tuple[object, ...]:
    """It changes if the network does."""
    contents = source.read_bytes() if isinstance(source, Path) and source.is_file() else b""
    return source, sha256(contents).digest()


def shared_network(scenario: Scenario, source: str | Path) -> Network:
    """The network at `grid.network`, loaded once for all its readers. They must not change it."""
    if (net := _latest.get(key := network_key(source))) is None:
        _latest.clear()
        _latest[key] = net = load_network(scenario, source)
    return net


def load_network(scenario: Scenario, source: str | Path) -> Network:
    """A new copy of the network at the scenario's `grid.network`."""
    if isinstance(source, Path):
        if not source.is_file():
            raise InputError(scenario.fault("grid.network", f"there is no file {source}."))
        return read_network(source)
    if is_code(source):
        return _from_simbench(scenario, source)
    known = named_networks()
    if (name := source.removeprefix("create_")) not in known:
        message = f"unknown network '{source}'. {suggest(name, known)}"
        raise InputError(scenario.fault("grid.network", message))
    # Kerber's networks draw their cables from Python's global generator.
    state = random.getstate()
    random.seed(0)
    try:
        return _apply_taps(known[name]())
    finally:
        random.setstate(state)


def read_network(path: Path) -> Network:
    """A pandapower JSON file or a MATPOWER case. Neither can run code or reach other files."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        message = (
            "give a pandapower .json file or a MATPOWER .m or .mat case. "
            "pandapower.to_json converts its other formats; a .glm or .dss goes in grid.script."
        )
        raise InputError(Fault(message, path))
    try:
        net = reader(path)
        check_tables(net)
        _apply_taps(net)
        options = net.user_pf_options
        net.user_pf_options = {key: options[key] for key in options if key in _PHYSICAL_OPTIONS}
    except Exception as error:  # the converters meet a damaged file with every kind of error
        reason = str(error) if isinstance(error, ValueError | OSError) else repr(error)
        if isinstance(error, JSONDecodeError):
            reason = f"it is not valid JSON ({error})"
        message = f"cannot be read as a network: {reason}"
        raise InputError(Fault(message + "." * (message[-1] not in ".?"), path)) from None
    return net


def _apply_taps(net: Network) -> Network:
    """pandapower ignores a tap position unless the changer has a type, which SimBench omits."""
    for table, tap in product((net.trafo, net.trafo3w), ("tap", "tap2")):
        keys = [f"{tap}_{key}" for key in ("pos", "neutral", "step_percent", "step_degree")]
        position, neutral, percent, degrees = table.reindex(columns=keys).astype(float).to_numpy().T
        moved = abs(position - neutral) * np.fmax(abs(percent), abs(degrees)) > 0
        kind = table.reindex(columns=[f"{tap}_changer_type"]).iloc[:, 0]
        if (untyped := moved & (kind.isna() | kind.isin(["", "nan", "None"]))).any():
            implied = np.where(abs(percent) > 0, "Ratio", "Ideal")
            table[f"{tap}_changer_type"] = kind.astype(object).mask(untyped, implied)
    return net


@cache
def named_networks() -> dict[str, Callable[[], Network]]:
    """pandapower's networks that need no arguments, by name without any `create_`."""
    import pandapower.networks

    return {
        name.removeprefix("create_"): function
        for name, function in inspect.getmembers(pandapower.networks, inspect.isfunction)
        if function.__module__.startswith("pandapower.networks.")
        and all(
            parameter.default is not parameter.empty or parameter.kind is parameter.VAR_KEYWORD
            for parameter in inspect.signature(function).parameters.values()
        )
    }


def _from_simbench(scenario: Scenario, code: str) -> Network:
    """SimBench takes ten seconds to extract a network, so each is kept in the cache folder."""
    require_extra(scenario, "grid.network", module="simbench", extra="simbench")
    import pandapower as pp
    import simbench

    if code not in (known := simbench.collect_all_simbench_codes()):
        message = f"unknown SimBench code '{code}'. {suggest(code, known)}"
        raise InputError(scenario.fault("grid.network", message))
    folder = user_cache_path("gridsim") / f"simbench-{simbench.__version__}-{pp.__version__}"
    with suppress(InputError):  # it is absent or damaged
        return read_network(folder / f"{code}.json")
    net = simbench.get_simbench_net(code)
    del net["profiles"]  # a year of them, which simbench_profiles.py reads faster
    with TemporaryDirectory() as scratch:
        pp.to_json(net, str(extracted := Path(scratch, f"{code}.json")))
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(extracted, folder)
        return read_network(extracted)
