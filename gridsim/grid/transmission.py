"""Solves a generation schedule on a transmission network."""

from copy import deepcopy

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import InputError
from gridsim.grid.networks import Network
from gridsim.grid.pandapower_solver import run_power_flow
from gridsim.grid.solver import NotConvergedError
from gridsim.scenario.base import Scenario


class Transmission:
    """The slack unit is the network's external grid; the other units are its `gen` rows, in order.

    The network's loads keep their shares and power factors, and are scaled to the demand.
    """

    def __init__(self, scenario: Scenario, net: Network, units: int, slack: int) -> None:
        if len(net.ext_grid) != 1 or len(net.gen) != units - 1:
            message = (
                f"it has {len(net.ext_grid)} external grids and {len(net.gen)} generators, but "
                f"{units} units need 1 and {units - 1}. Choose a network that matches."
            )
            raise InputError(scenario.fault("grid.network", message))
        self.net, self.slack = deepcopy(net), slack

    def solve(self, power_mw: NDArray[np.float64], demand_mw: NDArray[np.float64]) -> pd.DataFrame:
        """AC figures for each hour (row) of a schedule; NaN for an hour with no solution."""
        net, rows = self.net, []
        for outputs_mw, hour_mw in zip(power_mw, demand_mw, strict=True):
            net.load["scaling"] = hour_mw / net.load.p_mw[net.load.in_service].sum()
            net.gen["p_mw"] = np.delete(outputs_mw, self.slack)
            try:
                run_power_flow(net)
            except NotConvergedError:
                rows.append([np.nan] * 3)
                continue
            loss_mw = net.res_line.pl_mw.sum() + net.res_trafo.pl_mw.sum()
            loadings = (table.loading_percent.max() for table in (net.res_line, net.res_trafo))
            rows.append([loss_mw, *loadings])
        columns = ["ac_loss_mw", "line_loading_percent", "transformer_loading_percent"]
        return pd.DataFrame(rows, columns=columns)
