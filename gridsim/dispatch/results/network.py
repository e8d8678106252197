"""Solves an evaluated schedule on the network, and reports its loadings and voltages."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.errors import some
from gridsim.grid import extremes
from gridsim.grid.extremes import FULL_LOAD_PERCENT, HIGH, LOW, create_extremes, track
from gridsim.grid.maps import map_layout, map_table

if TYPE_CHECKING:
    from gridsim.engine.kernels import Floats
    from gridsim.grid.transmission.hourly import HourlyFlows
    from gridsim.grid.transmission.lossless import DcFlows
    from gridsim.grid.transmission.network import HourFlow, Transmission

_HOURLY = ["ac_slack_mw", "ac_loss_mw", "line_loading_percent", "transformer_loading_percent"]


def hourly_table(network: "Transmission", hours: Sequence["HourFlow"]) -> pd.DataFrame:
    """A row for each hour. It is `sound` if it has a solution, and that overloads nothing."""
    is_line = np.array([branch.kind == "line" for branch in network.branches], bool)
    rows = np.full((len(hours), len(_HOURLY)), np.nan)
    for row, flow in zip(rows, hours, strict=True):
        if flow.solved:
            kinds = (flow.loading_percent[chosen] for chosen in (is_line, ~is_line))
            row[:] = *flow[:2], *(np.fmax.reduce(percent, initial=np.nan) for percent in kinds)
    sound = ~np.isnan(rows[:, 0]) & ~(rows[:, 2:] > FULL_LOAD_PERCENT).any(axis=1)
    return pd.DataFrame(rows, columns=_HOURLY).assign(sound=sound)


def measure_network(
    flows: "HourlyFlows | DcFlows", power_mw: "Floats", demand_mw: "Floats", mapped: bool
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], list[str]]:
    """Metrics, tables and notices. Each notice is a reason why the schedule is not feasible."""
    network, hours = flows.network, list(map(flows.solve_hour, power_mw, demand_mw))
    sizes = len(network.branches), len(network.buses), len(network.buses)
    loading, low, high = map(create_extremes, sizes)
    for step, flow in enumerate(hours):
        track(loading, flow.loading_percent, HIGH, FULL_LOAD_PERCENT, step)
        track(low, flow.voltage_pu, LOW, -np.inf, step)
        track(high, flow.voltage_pu, HIGH, np.inf, step)
    grid = hourly_table(network, hours)
    worst_percent = np.fmax(grid.line_loading_percent, grid.transformer_loading_percent)
    worst_hour = int(np.nan_to_num(worst_percent).argmax())
    flows.audit(power_mw, demand_mw, worst_hour)

    report = extremes.Report(time_of=np.asarray, step_hours=1.0)
    branches = report.branches(network.branches, loading)
    buses = report.buses(network.buses, low, high)
    violations = report.violations(network.branches, loading, HIGH)
    metrics = extremes.loading_metrics(branches) | {
        "overload_hours": float((worst_percent > FULL_LOAD_PERCENT).sum()),
        "min_voltage_pu": buses.min_voltage_pu.min(),
        "max_voltage_pu": buses.max_voltage_pu.max(),
    }
    notices = []
    if len(violations):
        worst = branches.loc[branches.max_loading_percent.idxmax()]
        notices.append(
            f"The schedule overloads {len(violations)} of the network's branches, so it is not "
            f"feasible. The worst is the {worst.kind} '{worst['name']}', at "
            f"{worst.max_loading_percent:.1f}% in hour {worst.max_loading_time + 1}."
        )
    if len(unsolved := grid.index[grid.ac_loss_mw.isna()]):
        notices.append(f"The network has no AC solution in hour {some(unsolved + 1)}.")
        metrics = dict.fromkeys(metrics, np.nan)
    tables = {"grid": grid, "violations": violations, "branches": branches, "buses": buses}
    if mapped:
        *_, percent, voltage_pu = hours[worst_hour]
        table = map_table(
            map_layout(network.net), network.branches, percent, network.buses, voltage_pu
        )
        tables["network_map"] = table.assign(time=worst_hour)
    return metrics, tables, notices
