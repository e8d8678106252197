"""Finds the homes' loads and transformers in the user's own model, so that agents can see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import networkx as nx
import numpy as np
import pandapower as pp

from gridsim.errors import InputError, suggest
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.elements import Network, empty_network
from gridsim.grid.monitored import Element
from gridsim.scenario.base import Scenario
from gridsim_adapters.engines.records import (
    SQRT3,
    Branch,
    Meter,
    Outline,
    Reading,
    Voltmeter,
    Wiring,
)

STAND_IN_KV = 0.4
UNRATED = (
    "The model gives no rating for {count} of its lines, such as {name}, so they have no loading."
)


@dataclass(frozen=True)
class Site:
    """Transformers that feed the same wires, such as three single-phase ones, are one bank.

    Where no transformer supplies a home, its source is a bank.
    """

    banks: list[list[Branch]]
    suppliers: dict[str, int]  # each load's bank, in the homes' order
    loads: dict[str, Voltmeter]
    branches: list[Branch]  # every other one that has a rating
    buses: list[Voltmeter]
    notices: list[str]

    def __deepcopy__(self, memo: object) -> "Site":
        return self  # every run copies the stand-in, and nothing changes this

    def wiring(self, home_loads: list[str], ratings_kva: Sequence[float] = ()) -> Wiring:
        """Without the banks' `ratings_kva`, a source's loading is a percentage of 1 kVA."""
        meters: list[Meter] = []
        for number, group in enumerate([*self.banks, *([branch] for branch in self.branches)]):
            for branch in group:
                rated = branch.kind == "source" and ratings_kva
                scale = ratings_kva[number] / len(group) if rated else 1.0
                meters += (
                    meter._replace(number=number, rated_amps=scale * meter.rated_amps)
                    for meter in branch.meters
                )
        homes = [(load, self.loads[load]) for load in home_loads]
        return Wiring(homes, self.buses, meters, len(self.banks), len(self.branches))

    def stand_in(self, without_homes: Reading) -> Network:
        """What agents see: each bank's name, rating, loads and other load. No step solves it."""
        net, names = empty_network(), list(self.suppliers)
        titles = np.array([" + ".join(branch.name for branch in bank) for bank in self.banks])
        mva = np.array([sum(branch.rating_kva for branch in bank) for bank in self.banks]) / 1000
        sources = np.array([bank[0].kind == "source" for bank in self.banks])
        busbars = pp.create_buses(net, len(self.banks), STAND_IN_KV)
        for busbar, title in zip(busbars[sources], titles[sources], strict=True):
            pp.create_ext_grid(net, busbar, name=str(title))
        if not sources.all():
            pp.create_ext_grid(net, supply := pp.create_bus(net, vn_kv=20))
            pp.create_transformers_from_parameters(
                net,
                np.full((~sources).sum(), supply),
                busbars[~sources],
                sn_mva=mva[~sources],
                name=titles[~sources].tolist(),
                **{"vn_hv_kv": 20, "vn_lv_kv": STAND_IN_KV, "vk_percent": 1, "vkr_percent": 0.1},
                **{"pfe_kw": 0, "i0_percent": 0},
            )
        # A source with no rating is given one from what it carries, on its worst phase.
        other_mw = np.array(without_homes.transformer_kw) / 1000
        other_mva = sources * np.array(without_homes.loading_percent) / 1e5
        other_mvar = np.sqrt(np.maximum(other_mva**2 - other_mw**2, 0))
        pp.create_wards(net, busbars, other_mw, other_mvar, 0, 0)  # a load would be given a home
        houses = pp.create_buses(net, len(names), STAND_IN_KV, name=names)
        banks = np.array(list(self.suppliers.values()))
        max_i_ka = (mva / SQRT3 / STAND_IN_KV / np.bincount(banks))[banks]  # they rate a source
        pp.create_lines_from_parameters(net, busbars[banks], houses, 0.01, 0.6, 0.1, 0, max_i_ka)
        pp.create_loads(net, houses, p_mw=0, name=names)
        net["site"] = self
        net["monitored"] = (
            [Element("line" if b.kind == "line" else "transformer", b.name) for b in self.branches],
            [Element("bus", voltmeter.bus) for voltmeter in self.buses],
        )
        return net


def script_wiring(feeder: Feeder) -> Wiring:
    """For a feeder that was built on a stand-in."""
    loads = feeder.net.bus.name.loc[feeder.home_buses].tolist()
    return feeder.net["site"].wiring(loads, feeder.ratings_kva.tolist())


def find_site(scenario: Any, outline: Outline) -> Site:
    """The loads and transformers that `grid.script` names."""
    script = scenario.grid.script
    loads = _select(scenario, "loads", script.loads, list(outline.loads))
    closed = [branch for branch in outline.branches if branch.closed]
    transformers = {branch.name: branch for branch in closed if branch.kind == "transformer"}
    candidates, sources = list(transformers.values()), [b for b in closed if b.kind == "source"]
    if script.transformers:
        names = _select(scenario, "transformers", script.transformers, list(transformers))
        candidates, sources = [transformers[name] for name in names], []
    while True:
        banks = _banks(outline, loads, candidates, sources)
        watched = list(dict.fromkeys(branch for bank in banks.values() for branch in bank))
        if script.transformers or not (nested := _nested(outline, watched)):
            break
        # These count towards the one above them, so that no power is measured twice.
        candidates = [branch for branch in candidates if branch not in nested]
    if script.transformers:
        _refuse_wrong_choice(scenario, outline, candidates, watched)
    for load, bank in banks.items():
        if not bank:
            problem = f"'{load}' is behind no watched transformer. Leave it out, or add its own."
            if not script.transformers:
                problem = f"nothing supplies '{load}'. Connect it, or leave it out."
            raise _fault(scenario, "loads", problem)

    # A feeder lists its sources before its transformers.
    distinct = sorted(dict.fromkeys(banks.values()), key=lambda bank: bank[0].kind != "source")
    numbers = {bank: number for number, bank in enumerate(distinct)}
    live, apart = {voltmeter.bus for voltmeter in outline.buses}, set(watched)
    others = [b for b in outline.branches if b not in apart and live.intersection(b.buses)]
    unrated = [branch.name for branch in others if branch.kind == "line" and not branch.meters]
    return Site(
        [[_rated(outline, branch) for branch in bank] for bank in distinct],
        {load: numbers[bank] for load, bank in banks.items()},
        {load: outline.loads[load] for load in loads},
        [branch for branch in others if branch.rating_kva],
        outline.buses,
        [UNRATED.format(count=len(unrated), name=unrated[0])] if unrated else [],
    )


def _select(scenario: Scenario, key: str, patterns: list[str], known: list[str]) -> list[str]:
    """Names in the order of their patterns. Case matters only if it tells two names apart."""
    exact, chosen = set(known), dict[str, None]()
    for pattern in patterns:
        names = [pattern] if pattern in exact else []
        names = names or [name for name in known if fnmatchcase(name.lower(), pattern.lower())]
        if not names:
            hint = suggest(pattern, known)
            raise _fault(scenario, key, f"the model has no {key[:-1]} '{pattern}'. {hint}")
        if repeated := [name for name in names if name in chosen]:
            raise _fault(scenario, key, f"'{repeated[0]}' is named twice. Name it once.")
        chosen |= dict.fromkeys(names)
    return list(chosen)


def _zones(outline: Outline, cut: list[Branch]) -> dict[str, int]:
    """Numbers each bus by the part of the network that it is in, once these are cut out."""
    graph, apart = nx.Graph(outline.joints), set(cut)
    graph.add_nodes_from(load.bus for load in outline.loads.values())
    graph.add_nodes_from(bus for branch in outline.branches for bus in branch.buses)
    graph.add_edges_from(b.buses for b in outline.branches if b.closed and b not in apart)
    return {bus: zone for zone, buses in enumerate(nx.connected_components(graph)) for bus in buses}


def _banks(
    outline: Outline, loads: list[str], transformers: list[Branch], sources: list[Branch]
) -> dict[str, tuple[Branch, ...]]:
    """For each load, the nearest of these transformers upstream, or else of these sources."""
    zones, feeding = _zones(outline, transformers), defaultdict[int, list[Branch]](list)
    for branch in transformers:
        feeding[zones[branch.buses[1]]].append(branch)
    for branch in [source for source in sources if zones[source.buses[1]] not in feeding]:
        feeding[zones[branch.buses[1]]].append(branch)
    return {load: tuple(feeding[zones[outline.loads[load].bus]]) for load in loads}


def _nested(outline: Outline, watched: list[Branch]) -> dict[Branch, Branch]:
    """Each watched transformer that is behind something else that is watched, and that other."""
    zones = _zones(outline, watched)
    fed_by = {zones[branch.buses[1]]: branch for branch in watched}
    return {
        branch: fed_by[zones[branch.buses[0]]]
        for branch in watched
        if branch.kind != "source" and zones[branch.buses[0]] in fed_by
    }


def _rated(outline: Outline, branch: Branch) -> Branch:
    """A source has the rating of the branches that leave it, if they all have one."""
    if branch.kind != "source":
        return branch
    bus = branch.buses[0]
    busbar = {bus}.union(*(joint for joint in outline.joints if bus in joint))
    first = [b for b in outline.branches if b.closed and b.kind != "source"]
    ratings_kva = [b.rating_kva for b in first if busbar.intersection(b.buses)]
    return branch._replace(rating_kva=sum(ratings_kva) * all(ratings_kva))


def _refuse_wrong_choice(
    scenario: Scenario, outline: Outline, chosen: list[Branch], watched: list[Branch]
) -> None:
    for branch, upstream in _nested(outline, chosen).items():
        problem = f"'{branch.name}' is behind '{upstream.name}', so its power would count twice."
        raise _fault(scenario, "transformers", f"{problem} Leave one of them out.")
    for branch in chosen:
        if branch not in watched:
            problem = f"'{branch.name}' supplies no home. Leave it out."
            raise _fault(scenario, "transformers", problem)


def _fault(scenario: Scenario, key: str, message: str) -> InputError:
    return InputError(scenario.fault(f"grid.script.{key}", message))
