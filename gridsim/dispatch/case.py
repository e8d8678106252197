"""A dispatch scenario with its data."""

from gridsim.dispatch.data import read_demand_mw, read_system
from gridsim.dispatch.model import DispatchModel
from gridsim.dispatch.schema import DispatchScenario
from gridsim.simulation import Case, Metric


class DispatchCase(Case):
    scenario_class = DispatchScenario
    metrics = (
        Metric("cost", "Cost", "$"),
        Metric("emissions", "Emissions", "lb"),
        Metric("violation_mw", "Violations", "MW", 1),
        Metric("loss_mwh", "Losses", "MWh"),
        Metric("ac_loss_mwh", "AC losses on the network", "MWh"),
        Metric("max_line_loading_percent", "Peak line loading", "%"),
        Metric("max_transformer_loading_percent", "Peak transformer loading", "%"),
    )

    def __init__(self, scenario: DispatchScenario) -> None:
        super().__init__(scenario)
        self.names, self.system = read_system(scenario)
        self.demand_mw = read_demand_mw(scenario)
        self.transmission = None
        if scenario.grid.network:
            # pandapower takes seconds to import, and many dispatch scenarios have no network.
            from gridsim.grid.networks import load_network
            from gridsim.grid.transmission import Transmission

            net = load_network(scenario, scenario.grid.network)
            self.transmission = Transmission(scenario, net, len(self.names), self.system.slack)

    def model(self, label: str, run: int = 0) -> DispatchModel:
        return DispatchModel(self, label, run)
