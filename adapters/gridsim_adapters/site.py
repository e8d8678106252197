"""Finds the homes' loads and transformers in the user's own model, so that agents can see them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import networkx as nx
import numpy as np
import pandapower as pp

from gridsim.errors import InputError, suggest
from gridsim.grid.elements import Network, empty_network
from gridsim.grid.feeder import Feeder
from gridsim.scenario.base import Scenario
from gridsim_adapters.engines.base import Outline, Transformer, Wiring

NAMES_SUGGESTED = 30


@dataclass(frozen=True)
class Site:
    """Transformers that feed the same wires, such as three single-phase ones, are one bank."""

    banks: list[dict[str, Transformer]]
    suppliers: dict[str, int]  # each load's bank, in the homes' order

    @property
    def wiring(self) -> Wiring:
        meters = [
            meter._replace(number=number)
            for number, bank in enumerate(self.banks)
            for transformer in bank.values()
            for meter in transformer.meters
        ]
        return Wiring(list(self.suppliers), meters)

    def stand_in(self, other_kw: list[float]) -> Network:
        """What agents see: each bank's name, rating, loads and other load. No step solves it."""
        net, names = empty_network(), list(self.suppliers)
        supply = pp.create_bus(net, vn_kv=20)
        pp.create_ext_grid(net, supply)
        busbars = pp.create_buses(net, len(self.banks), vn_kv=0.4)
        pp.create_transformers_from_parameters(
            net,
            np.full(len(busbars), supply),
            busbars,
            sn_mva=[sum(t.rating_kva for t in bank.values()) / 1000 for bank in self.banks],
            name=[" + ".join(bank) for bank in self.banks],
            **{"vn_hv_kv": 20, "vn_lv_kv": 0.4, "vk_percent": 1, "vkr_percent": 0.1},
            **{"pfe_kw": 0, "i0_percent": 0},
        )
        other_mw = np.array(other_kw) / 1000
        pp.create_wards(net, busbars, other_mw, 0, 0, 0)  # a load would be given a home
        houses = pp.create_buses(net, len(names), vn_kv=0.4, name=names)
        pp.create_lines(net, busbars[list(self.suppliers.values())], houses, 0.01, "NAYY 4x50 SE")
        pp.create_loads(net, houses, p_mw=0, name=names)
        net["meters"] = self.wiring.meters
        return net


def script_wiring(feeder: Feeder) -> Wiring:
    """For a feeder that was built on a stand-in."""
    return Wiring(feeder.net.bus.name.loc[feeder.home_buses].tolist(), feeder.net["meters"])


def find_site(scenario: Any, outline: Outline) -> Site:
    """The loads and transformers that `grid.script` names."""
    script = scenario.grid.script
    loads = _select(scenario, "loads", script.loads, list(outline.loads))
    watched = list(outline.transformers)
    if script.transformers:
        watched = _select(scenario, "transformers", script.transformers, watched)
    zones = _zones(outline, watched)
    banks: dict[int, list[str]] = {zones[outline.loads[load]]: [] for load in loads}
    for name in watched:
        if (zone := zones[outline.transformers[name].low_bus]) in banks:
            banks[zone].append(name)
        elif script.transformers:
            raise _fault(scenario, "transformers", f"'{name}' supplies no home. Leave it out.")
    for load in loads:
        if not banks[zones[outline.loads[load]]]:
            problem = f"'{load}' is behind no watched transformer. Leave it out, or add its own."
            raise _fault(scenario, "loads", problem)
    _refuse_nesting(scenario, outline, [name for bank in banks.values() for name in bank])
    numbers = {zone: number for number, zone in enumerate(banks)}
    suppliers = {load: numbers[zones[outline.loads[load]]] for load in loads}
    return Site([{n: outline.transformers[n] for n in bank} for bank in banks.values()], suppliers)


def _select(scenario: Scenario, key: str, patterns: list[str], known: list[str]) -> list[str]:
    """Names in the order of their patterns. Case matters only if it tells two names apart."""
    exact, chosen = set(known), dict[str, None]()
    for pattern in patterns:
        names = [pattern] if pattern in exact else []
        names = names or [name for name in known if fnmatchcase(name.lower(), pattern.lower())]
        if not names:
            hint = suggest(pattern, known) if known else "It has none at all."
            if len(known) > NAMES_SUGGESTED and hint.startswith("Use"):
                hint = f"Its {key} have names such as '{known[0]}'."
            raise _fault(scenario, key, f"the model has no {key[:-1]} '{pattern}'. {hint}")
        if repeated := [name for name in names if name in chosen]:
            raise _fault(scenario, key, f"'{repeated[0]}' is named twice. Name it once.")
        chosen |= dict.fromkeys(names)
    return list(chosen)


def _zones(outline: Outline, watched: list[str]) -> dict[str, int]:
    """Numbers each bus by the part of the network that it is in, once `watched` are cut out."""
    graph, cut = nx.Graph(outline.links), set(watched)
    graph.add_nodes_from(outline.loads.values())
    for name, transformer in outline.transformers.items():
        graph.add_nodes_from([transformer.high_bus, transformer.low_bus])
        if name not in cut:
            graph.add_edge(transformer.high_bus, transformer.low_bus)
    return {bus: zone for zone, buses in enumerate(nx.connected_components(graph)) for bus in buses}


def _refuse_nesting(scenario: Scenario, outline: Outline, watched: list[str]) -> None:
    zones = _zones(outline, watched)
    fed_by = {zones[outline.transformers[name].low_bus]: name for name in watched}
    for name in watched:
        if upstream := fed_by.get(zones[outline.transformers[name].high_bus]):
            problem = (
                f"'{name}' is behind '{upstream}', so its power would count twice. "
                f"List the transformers to watch, such as [{upstream}]."
            )
            raise _fault(scenario, "transformers", problem)


def _fault(scenario: Scenario, key: str, message: str) -> InputError:
    return InputError(scenario.fault(f"grid.script.{key}", message))
