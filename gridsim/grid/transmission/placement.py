"""Chooses which of a network's generators each unit is."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from gridsim.errors import InputError, suggest
from gridsim.grid.elements import Network

EXTERNAL = "ext_grid"


def _gather_generators(net: Network) -> list[int]:
    """Give every generator a row of `net.gen`, and return those of the references.

    pandapower makes a controllable static generator of each MATPOWER generator that is not the
    first on its bus, or is on a PQ bus. The latter keep that row's index in the column `sgen`.
    """
    references = list(net.gen.index[net.gen.in_service & net.gen.slack])
    grids = net.ext_grid[net.ext_grid.in_service]
    held_pu = pd.concat([net.gen[net.gen.in_service], grids]).groupby("bus").vm_pu.first()
    controllable = net.sgen.reindex(columns=["controllable"]).controllable.isin([True])
    static = net.sgen[net.sgen.in_service & controllable]
    net.gen["sgen"] = np.nan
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
    return references


def place_units(scenario: Any, net: Network, names: list[str], slack: int) -> list[int]:
    """Each unit's row of `net.gen`."""
    references = _gather_generators(net)
    ordered = net.gen.sort_values("mpc_row", kind="stable") if "mpc_row" in net.gen else net.gen
    free = list(ordered.index[ordered.in_service])
    count, rows = len(free), {}
    if isinstance(scenario.generators, str):  # the units are the network's own
        rows, free = dict(zip(names, free, strict=False)), []
    rows |= _claim(scenario, net, names, free, references)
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
    return [rows[name] for name in names]


def _claim(
    scenario: Any, net: Network, names: list[str], free: list[int], references: list[int]
) -> dict[str, int]:
    """The rows that `grid.generators` asks for, which leave `free`."""
    asked: Mapping[str, object] = scenario.grid.generators
    rows, faults = {}, []
    for name, place in asked.items():
        try:
            if name not in names:
                raise LookupError(f"no unit is called this. {suggest(name, names)}")
            rows[name] = _find(net, str(place), free, references)
            free[:] = [row for row in free if row != rows[name]]
        except LookupError as error:
            faults.append(scenario.fault(f"grid.generators.{name}", str(error)))
    if faults:
        raise InputError(*faults)
    return rows


def _find(net: Network, place: str, free: list[int], references: list[int]) -> int:
    gen = net.gen[net.gen.in_service]
    if match := re.fullmatch(r"bus\s*(\d+)", place):
        if (bus := int(match[1])) not in net.bus.index[net.bus.in_service]:
            raise LookupError(f"the network has no bus {bus} in service. Use an index of net.bus.")
        here = gen[gen.bus == bus]
        if unclaimed := [row for row in here.index if row in free]:
            return unclaimed[0]
        return pp.create_gen(net, bus, 0.0, vm_pu=here.vm_pu.iloc[0] if len(here) else 1.0)
    indexed = gen.index[(gen.index.astype(str) == place) & (gen.name != EXTERNAL)]
    named = references if place == EXTERNAL else gen.index[gen.name.astype(str) == place]
    if not (found := [*indexed] or [*named]):
        known = [EXTERNAL, *map(str, gen.index[gen.name != EXTERNAL]), *map(str, gen.name.dropna())]
        raise LookupError(f"the network has no generator '{place}'. {suggest(place, known)}")
    if unclaimed := [row for row in found if row in free]:
        return unclaimed[0]
    raise LookupError(f"another unit is already '{place}'. Use `bus N` to share a bus.")
