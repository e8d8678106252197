"""The transformers that supply the homes, and their ratings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.grid.distribution.placement import spread_order
from gridsim.grid.distribution.topology import Indices, Terminal, Topology
from gridsim.grid.elements import Network, name_of
from gridsim.grid.loading import line_rating_ka, ratings
from gridsim.grid.networks.generated import KVA_PER_HOME

UNRATED_MVA = 9899.0  # for a branch with no limit, MATPOWER has 9900 MVA and pandapower 99999


class Transformer(NamedTuple):
    """What supplies some of the homes. On a feeder with no transformer, it is the source itself."""

    table: str  # trafo or trafo3w; ext_grid or gen for a source
    label: int  # its row in that table
    side: str  # the winding that faces the homes: lv, mv or hv; empty for a source
    name: str
    rating_kva: float
    assumed: bool = False  # if so the rating only guides the agents, and results give no loading

    def supplied_kw(self, net: Network) -> float:
        """The active power that it sends towards the homes, in a solved network."""
        results = net[f"res_{self.table}"]
        if self.side:
            return -1000 * results.at[self.label, f"p_{self.side}_mw"]
        return 1000 * results.at[self.label, "p_mw"]

    def rated_amps(self, net: Network) -> dict[str, float]:
        """By side. A source has one, at its bus."""
        if self.side:
            row = net[self.table].index.get_loc(self.label)
            return {rated.side: float(rated.amps[row]) for rated in ratings(net, self.table)}
        kv = net.bus.vn_kv[net[self.table].bus[self.label]]
        return {"": float(self.rating_kva / kv / 3**0.5)}


def find_supplies(
    topology: Topology,
    home_buses: Indices,
    other_buses: Indices,
    given_kva: float | None,
    notices: list[str],
) -> tuple[tuple[Transformer, ...], Indices, NDArray[np.float64]]:
    """The homes' transformers on a solved network, and each home's position among them.

    Last comes the share of a load at each of `other_buses` that each transformer carries.
    """
    terminals, busbars, busbar_of = topology.supplies(positions := topology.positions(home_buses))
    busbar_of_home, busbar_of_other = (
        busbar_of[positions],
        busbar_of[topology.positions(other_buses)],
    )
    carried = np.zeros((len(other_buses), len(terminals)))
    transformers: dict[int, Transformer] = {}
    home_transformers = np.zeros(len(home_buses), np.int64)
    for busbar, group in enumerate(busbars):
        served = np.flatnonzero(busbar_of_home == busbar)
        for index in group:
            transformers[index] = _rate(topology, terminals[index], len(served), given_kva, notices)
        # Transformers in parallel share their homes in proportion to their ratings.
        shares = np.cumsum([transformers[index].rating_kva for index in group])
        turns = (spread_order(len(served)) + 0.5) / max(len(served), 1) * shares[-1]
        home_transformers[served] = np.array(group)[np.searchsorted(shares, turns)]
        carried[np.ix_(busbar_of_other == busbar, group)] = np.diff(shares, prepend=0) / shares[-1]
    named = _with_distinct_names([transformers[i] for i in sorted(transformers)])
    return named, home_transformers, carried


def _rated_kva(topology: Topology, terminal: Terminal) -> float | None:
    """The rating that the network gives a winding, or the lines that leave a source's busbar."""
    net = topology.net
    if terminal.table == "trafo3w":
        return 1000 * net.trafo3w.at[terminal.label, f"sn_{terminal.side}_mva"]
    if terminal.table == "trafo":
        mva, parallel, df = net.trafo.loc[terminal.label, ["sn_mva", "parallel", "df"]]
        return 1000 * (mva * parallel * df) if 0 < mva * parallel < UNRATED_MVA else None
    busbar, line = net.bus.index[topology.busbars == topology.busbars[terminal.bus]], net.line
    first = line[line.in_service & (line.from_bus.isin(busbar) != line.to_bus.isin(busbar))]
    mva = 3**0.5 * net.bus.vn_kv.iloc[terminal.bus] * line_rating_ka(first).sum(skipna=False)
    return 1000 * mva if 0 < mva < UNRATED_MVA else None


def _rate(
    topology: Topology, terminal: Terminal, homes: int, given_kva: float | None, notices: list[str]
) -> Transformer:
    net, (table, label, side, _) = topology.net, terminal
    unrated = Transformer(table, int(label), side, name_of(net, table, label), np.nan)
    own_kva = _rated_kva(topology, terminal)
    rating_kva = (own_kva or given_kva) if side else (given_kva or own_kva)
    if rating_kva is None:
        rating_kva = np.ceil(_carried_kva(net, terminal) + KVA_PER_HOME * max(homes, 1))
        notices.append(
            f"The network gives no rating for {unrated.name}, so {rating_kva:,.0f} kVA is assumed "
            "for the agents, and its loading is not reported. Set grid.rating_kva."
        )
        unrated = unrated._replace(assumed=True)
    if side and not own_kva:
        _rerate(net, label, rating_kva / 1000)
    return unrated._replace(rating_kva=float(rating_kva))


def _carried_kva(net: Network, terminal: Terminal) -> float:
    results, side = net[f"res_{terminal.table}"].loc[terminal.label], terminal.side
    columns = [f"p_{side}_mw", f"q_{side}_mvar"] if side else ["p_mw", "q_mvar"]
    return 1000 * np.hypot(*results[columns]) / net.res_bus.vm_pu.iloc[terminal.bus]


def _rerate(net: Network, label: int, rating_mva: float) -> None:
    """Give a transformer a rating, and keep its impedance in ohms."""
    trafo = net.trafo
    factor = rating_mva / trafo.loc[label, ["sn_mva", "parallel", "df"]].prod()
    scaled = trafo.filter(regex="^(sn_mva|vkr?0?_percent)$").columns
    net.trafo = trafo = trafo.astype(dict.fromkeys([*scaled, "i0_percent"], float))
    trafo.loc[label, scaled] *= factor
    trafo.at[label, "i0_percent"] /= factor


def _with_distinct_names(transformers: list[Transformer]) -> tuple[Transformer, ...]:
    shared = pd.Index([transformer.name for transformer in transformers]).duplicated(keep=False)
    return tuple(
        t._replace(name=f"{t.name} ({f'{t.table} {t.label} {t.side}'.strip()})") if again else t
        for t, again in zip(transformers, shared, strict=True)
    )
