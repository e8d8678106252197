"""A grid federate that solves a pandapower network. Copy it to begin one of your own.

python grid_federate.py BROKER NETWORK.json
"""

import json
import sys
from typing import Any

import helics as h
import numpy as np
import pandapower as pp

ANSWERS = (
    *("voltage_pu", "transformer_kw", "loading_percent"),  # these three are required
    *("loss_kw", "branch_loading_percent", "bus_voltage_pu"),
)
ONLY_LOADS_CHANGE = {"bus_pq": True, "trafo": False, "gen": False}


def solve(net: Any, layout: dict[str, Any], load_kw: Any, load_kvar: Any) -> dict[str, Any]:
    """`layout` lists the homes, transformers, branches and buses in the order of the vectors."""
    rows = [home["load"] for home in layout["homes"]]
    net.load.loc[rows, ["p_mw", "q_mvar"]] = np.column_stack([load_kw, load_kvar]) / 1000
    try:
        pp.runpp(net, numba=False, max_iteration=30, recycle=ONLY_LOADS_CHANGE)
    except pp.LoadflowNotConverged:
        return {"voltage_pu": [np.nan] * len(rows)}

    def result(element: dict[str, Any], column: str) -> float:
        return net[f"res_{element['table']}"].at[element["label"], column]

    def supply(transformer: dict[str, Any]) -> tuple[float, float]:
        if side := transformer["side"]:
            return -1000 * result(transformer, f"p_{side}_mw"), loading(transformer)
        kw, kvar = (1000 * result(transformer, column) for column in ("p_mw", "q_mvar"))  # a source
        source_pu = net[transformer["table"]].vm_pu[transformer["label"]]
        return kw, 100 * np.hypot(kw, kvar) / source_pu / transformer["rating_kva"]

    def loading(branch: dict[str, Any]) -> float:
        return result(branch, "loading_percent")

    supplied_kw, supply_percent = zip(*map(supply, layout["transformers"]), strict=True)
    tables = net.res_line, net.res_trafo, net.res_trafo3w, net.res_impedance
    return {
        "voltage_pu": net.res_bus.vm_pu[[home["bus"] for home in layout["homes"]]],
        "transformer_kw": supplied_kw,
        "loading_percent": supply_percent,
        "loss_kw": [1000 * sum(table.pl_mw.sum() for table in tables)],
        "branch_loading_percent": map(loading, layout["branches"]),
        "bus_voltage_pu": net.res_bus.vm_pu[[bus["label"] for bus in layout["buses"]]],
    }


def main(broker: str, network: str) -> None:
    net, info = pp.from_json(network), h.helicsCreateFederateInfo()
    h.helicsFederateInfoSetCoreTypeFromString(info, "zmq")
    h.helicsFederateInfoSetCoreInitString(info, f"--broker_address={broker} --useosport")
    federate = h.helicsCreateValueFederate("grid", info)
    given, load_kw, load_kvar = (
        h.helicsFederateRegisterSubscription(federate, f"gridsim/{key}")
        for key in ("layout", "load_kw", "load_kvar")
    )
    outputs = {
        key: h.helicsFederateRegisterGlobalTypePublication(federate, f"grid/{key}", "vector")
        for key in ANSWERS
    }
    h.helicsFederateEnterExecutingMode(federate)
    layout = json.loads(h.helicsInputGetString(given))

    # HELICS wakes this federate for each step's loads, and grants the end once gridsim has left.
    while h.helicsFederateRequestTime(federate, h.HELICS_TIME_MAXTIME) < h.HELICS_TIME_MAXTIME:
        loads = map(h.helicsInputGetVector, (load_kw, load_kvar))
        for key, values in solve(net, layout, *loads).items():
            h.helicsPublicationPublishVector(outputs[key], list(map(float, values)))
    h.helicsFederateDisconnect(federate)


if __name__ == "__main__":
    main(*sys.argv[1:])
