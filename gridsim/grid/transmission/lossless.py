"""Lossless DC flow, in which every branch's MW is linear in the outputs."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gridsim.errors import RunError
from gridsim.grid.pandapower_internals import DcModel, run_dc_power_flow
from gridsim.grid.transmission.network import Array, HourFlow, Transmission

AUDIT_MARGIN_PERCENT = 1e-4


class DcFlows:
    """The counterpart of `HourlyFlows`. A rating counts MW, at nominal voltage."""

    def __init__(self, network: Transmission) -> None:
        """`network` still holds the DC flow in which the slack alone supplies its own load."""
        self.network, model = network, DcModel(network.net)
        network.find_elements(with_buses=False)
        self.ends, self.loadings = network.rated_ends(model)
        self.shunts_mw = float(model.shunt_mva.real.sum())  # a DC flow draws them as a fixed load
        injections = network.injections(model.demand_mva.real / network.own_load_mw)
        others = np.append(model.pv, model.pq)
        angles = np.zeros(injections.shape)
        if len(others):
            susceptance = sparse.csc_array(model.susceptance)[others][:, others]
            angles[others] = splu(susceptance).solve(injections[others])
        self.percent_per_mw = self.loadings @ angles
        own_mw = network.own_load_mw + self.shunts_mw
        self.idle_percent = self._solved_percent() - self.percent_per_mw[:, network.slack] * own_mw

    def solve_hour(self, power_mw: Array, demand_mw: float) -> HourFlow:
        power_mw = self.network.without_slack(power_mw)
        power_mw[self.network.slack] = slack_mw = demand_mw + self.shunts_mw - power_mw.sum()
        at_ends = self.idle_percent + self.percent_per_mw @ power_mw
        return HourFlow(slack_mw, self.shunts_mw, self.network.by_branch(self.ends, at_ends))

    def linearise(self, power_mw: Array, demand_mw: float) -> tuple[Array, Array]:
        """As `HourlyFlows.linearise`, but exact for all outputs."""
        percent = self.idle_percent + self.percent_per_mw @ power_mw
        return self.network.tangents(self.ends, percent, self.percent_per_mw)

    def audit(self, power_mw: Array, demand_mw: Array, worst_hour: int) -> None:
        self.network.set_hour(power_mw[worst_hour], demand_mw[worst_hour])
        run_dc_power_flow(self.network.net)
        theirs = self.network.by_branch(self.ends, self._solved_percent())
        ours = self.solve_hour(power_mw[worst_hour], demand_mw[worst_hour]).loading_percent
        if not np.allclose(ours, theirs, atol=AUDIT_MARGIN_PERCENT):
            raise RunError(
                f"pandapower disagrees with gridsim's DC power flow in hour {worst_hour + 1}. "
                "Please report this, with the network."
            )

    def _solved_percent(self) -> Array:
        flow_mw = DcModel(self.network.net).flow_mw[self.ends["row"]]
        return 100 * flow_mw * (1 - 2 * self.ends["end"]) / self.ends["mva"]
