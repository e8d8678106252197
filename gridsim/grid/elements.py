"""Small operations on the tables of a pandapower network.

pandapower takes seconds to import, so in this package only the functions that call it import it.
"""

from collections.abc import Collection
from copy import copy, deepcopy
from functools import cache
from typing import Any, TypeAlias

import pandas as pd

from gridsim.grid.pandapower_internals import RESULT_PREFIXES

Network: TypeAlias = Any  # a pandapowerNet

# Tables that have an `in_service` column but take no part in a power flow of their own.
_NOT_ELEMENTS = {"bus", "controller", "output_writer", "protection"}


def copy_network(net: Network) -> Network:
    """A copy with its own tables and solution. It is several times quicker than `deepcopy`."""
    twin = copy(net)
    for key, value in net.items():
        if isinstance(value, pd.DataFrame):
            # pandapower replaces an empty table of results, and never fills it.
            shared = key.startswith(RESULT_PREFIXES) and not len(value)
            twin[key] = value if shared else value.copy()
        elif key == "std_types":
            twin[key] = {element: dict(types) for element, types in value.items()}
        else:
            twin[key] = deepcopy(value)
    return twin


@cache
def _template() -> Network:
    import pandapower as pp

    return pp.create_empty_network()


def empty_network(**settings: Any) -> Network:
    """As `pandapower.create_empty_network`, which takes a tenth of a second on every call."""
    net = copy_network(_template())
    net.update(settings)
    return net


def bus_graph(net: Network, multi: bool = True) -> Any:
    """The buses and what joins them, as a NetworkX graph."""
    from pandapower.topology import create_nxgraph

    return create_nxgraph(net, multi=multi)


def elements_beyond(net: Network, known: Collection[str]) -> list[str]:
    """The element tables, other than these, that have a row in service."""
    return [
        name
        for name, table in net.items()
        if isinstance(table, pd.DataFrame)
        and len(table)
        and name not in {*known, *_NOT_ELEMENTS}
        and "in_service" in table
        and table.in_service.any()
    ]


def depends_on_voltage(net: Network) -> pd.Series:
    """Which loads are in service and draw a constant current or have a constant impedance."""
    return net.load.filter(regex="^const_").fillna(0).any(axis=1) & net.load.in_service


def name_of(net: Network, table: str, label: int) -> str:
    """An element's own name, or else its table and index."""
    name = net[table].at[label, "name"]
    return f"{table} {label}" if pd.isna(name) or name == "" else str(name)
