"""Chooses which of a network's generators each unit is."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from gridsim.errors import InputError, some, suggest
from gridsim.grid.elements import Network
from gridsim.scenario.reading.names import columns_named, plain

EXTERNAL = "ext_grid"


def _gather_generators(net: Network, wanted: Collection[str]) -> list[int]:
    """Give every generator a row of `net.gen`, and return those of the references.

    pandapower makes a controllable static generator of each MATPOWER generator that is not the
    first on its bus, or is on a PQ bus. The latter keep that row's index in the column `sgen`.
    Any other static generator counts if its name is `wanted`, and is marked as `fixed`.
    """
    references = list(net.gen.index[net.gen.in_service & net.gen.slack])
    grids = net.ext_grid[net.ext_grid.in_service]
    held_pu = pd.concat([net.gen[net.gen.in_service], grids]).groupby("bus").vm_pu.first()
    controllable = net.sgen.reindex(columns=["controllable"]).controllable.isin([True])
    named = _titles(net.sgen).map(plain).isin({*map(plain, wanted)} - {""})
    static = net.sgen[net.sgen.in_service & (controllable | named)]
    net.gen["sgen"], count = np.nan, len(net.gen)
    for label, row in static.iterrows():
        kept = row.filter(["name", "mpc_row", "min_q_mvar", "max_q_mvar"]).dropna()
        own = np.nan if row.bus in held_pu else label
        pp.create_gen(net, row.bus, 0.0, held_pu.get(row.bus, 1.0), sgen=own, **kept)
    net.sgen.loc[static.index, ["p_mw", "scaling"]] = 0.0, 1.0
    net.sgen.loc[static.index[static.bus.isin(held_pu.index)], "in_service"] = False
    for _, row in grids.iterrows():
        kept = row.filter(["mpc_row"])
        references.append(pp.create_gen(net, row.bus, 0.0, row.vm_pu, name=EXTERNAL, **kept))
    net.ext_grid["in_service"] = False
    net.gen["title"] = [*_titles(net.gen)[:count], *_titles(static), *_titles(grids)]
    net.gen["fixed"] = [*[False] * count, *~controllable[static.index], *[False] * len(grids)]
    return references


def _titles(table: pd.DataFrame) -> pd.Series:
    """The names that say more than an index does, and "" for the rest."""
    names = [name if isinstance(name, str) and not name.isdigit() else "" for name in table.name]
    return pd.Series(names, table.index, dtype=object)


def place_units(
    scenario: Any, net: Network, names: list[str], slack: int
) -> tuple[list[int], list[str]]:
    """Each unit's row of `net.gen`, and notices of any place that may not be the one meant."""
    is_own, asked = isinstance(scenario.generators, str), scenario.grid.generators
    wanted = [*(scenario.renewables if is_own else names), *map(str, asked.values())]
    references = _gather_generators(net, wanted)
    ordered = net.gen.sort_values("mpc_row", kind="stable") if "mpc_row" in net.gen else net.gen
    free = list(ordered.index[ordered.in_service])
    count, rows, notices = len(free), {}, list[str]()
    if is_own:
        rows = dict(zip(names, (row for row in free if not net.gen.fixed[row]), strict=False))
        free = [row for row in free if net.gen.fixed[row]]
    namesakes = _namesakes(net, free, [name for name in names if name not in {*rows, *asked}])
    net.gen["reserved"] = net.gen.index.isin(namesakes.values())
    rows |= _claim(scenario, net, names, free, references, notices)
    rows |= {name: row for name, row in namesakes.items() if row in free}
    free = [row for row in free if not (net.gen.fixed[row] or net.gen.reserved[row])]
    guessed = [name for name in names if name not in rows]
    if names[slack] not in rows and (spare := [row for row in references if row in free]):
        rows[names[slack]] = spare[0]
        free.remove(spare[0])
    waiting = [name for name in names if name not in rows]
    if waiting and len(waiting) != len(free):
        message = (
            f"it has {count} generators and external grids, for {len(names)} units. Say in "
            f"grid.generators which one each unit is, such as {{{waiting[0]}: bus 1}}."
        )
        raise InputError(scenario.fault("grid.network", message))
    rows |= zip(waiting, free, strict=False)
    if pairs := [f"{n} is {net.gen.title[rows[n]]}" for n in guessed if net.gen.title[rows[n]]]:
        notices.append(
            f"Units that have no generator's name take them in order: {some(pairs)}. "
            "grid.generators chooses other places."
        )
    return [rows[name] for name in names], notices


def _namesakes(net: Network, free: list[int], names: list[str]) -> dict[str, int]:
    """The free generators that have these units' names, one each."""
    titles = net.gen.title[free].drop_duplicates(keep=False)
    found = (
        pd.Series(columns_named(list(titles), names), names).dropna().drop_duplicates(keep=False)
    )
    return {name: titles.index[titles == title][0] for name, title in found.items()}


def _claim(
    scenario: Any,
    net: Network,
    names: list[str],
    free: list[int],
    references: list[int],
    notices: list[str],
) -> dict[str, int]:
    """The rows that `grid.generators` asks for, which leave `free`."""
    asked: Mapping[str, object] = scenario.grid.generators
    rows, faults = {}, []
    for name, place in asked.items():
        try:
            if name not in names:
                raise LookupError(f"no unit is called this. {suggest(name, names)}")
            rows[name] = _find(net, str(place), free, references, notices)
            free[:] = [row for row in free if row != rows[name]]
        except LookupError as error:
            faults.append(scenario.fault(f"grid.generators.{name}", str(error)))
    if faults:
        raise InputError(*faults)
    return rows


def _find(
    net: Network, place: str, free: list[int], references: list[int], notices: list[str]
) -> int:
    gen, buses = net.gen[net.gen.in_service], _titles(net.bus[net.bus.in_service])
    if match := re.fullmatch(r"bus\s*(\d+)", place):
        if (bus := int(match[1])) not in buses.index:
            raise LookupError(f"the network has no bus {bus} in service. Use an index of net.bus.")
        for other, title in (
            buses[buses.map(plain) == plain(place)].drop(bus, errors="ignore").items()
        ):
            notices.append(f"`{place}` is an index. The bus called '{title}' is `bus {other}`.")
        return _at_bus(net, bus, free)
    indexed = gen.index[(gen.index.astype(str) == place) & (gen.name != EXTERNAL)]
    named = gen.index[(gen.name.astype(str) == place) | (gen.title == place)]
    if not (found := [*indexed] or (references if place == EXTERNAL else [*named])):
        if (buses == place).sum() == 1:
            return _at_bus(net, buses.index[buses == place][0], free)
        known = [
            EXTERNAL,
            *map(str, gen.index[gen.name != EXTERNAL]),
            *filter(None, [*gen.title, *buses]),
        ]
        raise LookupError(f"the network has no generator '{place}'. {suggest(place, known)}")
    if unclaimed := [row for row in found if row in free]:
        return unclaimed[0]
    raise LookupError(f"another unit is already '{place}'. Use `bus N` to share a bus.")


def _at_bus(net: Network, bus: int, free: list[int]) -> int:
    """A free generator there that has no other unit's name, or else a new one."""
    here = net.gen[net.gen.in_service & (net.gen.bus == bus)]
    if unclaimed := [row for row in here.index[~here.reserved] if row in free]:
        return unclaimed[0]
    vm_pu = here.vm_pu.iloc[0] if len(here) else 1.0
    return pp.create_gen(net, bus, 0.0, vm_pu=vm_pu, title="", fixed=False, reserved=False)
