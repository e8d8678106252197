"""Sizes taken from a system's own data, which keep the learners' defaults free of its units."""

import numpy as np

from gridsim.dispatch import physics
from gridsim.dispatch.schema import Weights
from gridsim.engine.kernels import Floats, Records


def objectives_at(units: Records, power_mw: Floats) -> Floats:
    """The cost, then the emissions, of each output in an array with a column for each unit."""
    rows_mw = np.atleast_2d(power_mw)
    both = [physics.objectives(units, rows_mw, *weights) for weights in ((1, 0), (0, 1))]
    return np.reshape(both, (2, *power_mw.shape))


def resolve_weights(weights: Weights | str, units: Records) -> tuple[float, float]:
    """The weights of cost and emissions. `balanced` makes the two equal at full output."""
    if isinstance(weights, Weights):
        return weights.cost, weights.emissions
    cost, emissions = abs(objectives_at(units, units["p_max_mw"])).sum(axis=1)
    return 1.0, float(cost / emissions) if emissions else 0.0


def value_per_mw(units: Records, weights: tuple[float, float]) -> float:
    """The weighted objective of a typical MW."""
    full = abs(weights @ objectives_at(units, units["p_max_mw"])).sum()
    return float(full / (abs(units["p_max_mw"]).sum() or 1.0)) or 1.0


def even_share(units: Records, demand_mw: Floats) -> Floats:
    """The one fraction of every unit's range at which they meet each demand, losses aside."""
    range_mw = (units["p_max_mw"] - units["p_min_mw"]).sum()
    return np.clip((demand_mw - units["p_min_mw"].sum()) / (range_mw or 1.0), 0, 1)


def shared_evenly_mw(units: Records, demand_mw: Floats) -> Floats:
    """The naive schedule: every unit at the same fraction of its range."""
    range_mw = units["p_max_mw"] - units["p_min_mw"]
    return units["p_min_mw"] + np.outer(even_share(units, demand_mw), range_mw)
