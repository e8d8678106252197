"""What no method can beat, if it serves every car and keeps every house as well as can be.

The network's limits are left out, so the homes no longer depend on each other.
"""

import numpy as np

from gridsim.charging.optimum.formulation import Formulation, Settlement
from gridsim.charging.optimum.outlook import Outlook
from gridsim.charging.optimum.program import Budget
from gridsim.engine.kernels import Bools, Floats


def bill_bound(whole: Outlook, settlement: Settlement, budget: Budget) -> float:
    """Each home's least bill, if its devices could take any power. NaN if time runs out."""
    return _least_cost(whole, whole.edges[:-1] >= settlement.step, settlement, budget)


def peak_bound_kw(whole: Outlook, weights: Floats, first_step: int, budget: Budget) -> float:
    """On the mean daily peak. No peak is below a weighted mean of its day's load.

    The least such mean is a bill with the weights as prices. The best weights are the duals of
    the plan's peaks, which makes this a Lagrangian bound.
    """
    counted, day = whole.edges[:-1] >= first_step, whole.days - whole.days[0]
    weights = weights.clip(min=0) + 1e-12
    weights *= counted / np.bincount(day, weights)[day] / len(np.unique(day[counted]))
    prices = dict.fromkeys(["price", "export_price"], weights / whole.hours)
    priced = whole._replace(conditions=whole.conditions | prices)
    return weights @ whole.other_kw + _least_cost(priced, counted, None, budget)


def _least_cost(
    whole: Outlook, counted: Bools, settlement: Settlement | None, budget: Budget
) -> float:
    total, devices = 0.0, whole.devices.copy()
    homes, devices["home"] = whole.devices["home"][whole.stays["device"]], 0
    for home in range(whole.fixed_kw.shape[1]):
        own = {"fixed_kw": whole.fixed_kw[:, [home]], "stays": whole.stays[homes == home]}
        problem = Formulation(whole._replace(devices=devices, **own), relaxed=True)
        problem.add_bill(counted, wear=settlement is not None)
        if settlement:
            problem.add_settlement(settlement)
        if not (solution := problem.program.solve(budget)):
            return np.nan
        total += solution.objective * problem.scale
    return total
