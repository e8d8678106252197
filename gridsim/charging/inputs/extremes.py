"""The loads that a planner would design a network for."""

import numpy as np

from gridsim.charging.inputs.equipment import Group
from gridsim.charging.inputs.homes import Inputs, home_loads
from gridsim.engine.kernels import Floats, Records


def extreme_loads_kw(inputs: Inputs, groups: list[Group], devices: Records, homes: int) -> Floats:
    """By home: the street's lowest load with every device giving out, and its highest with every
    one drawing. A device that is placed at random is counted at every home that might have it."""
    loads_kw, total_kw = np.zeros((2, homes)), inputs.base_kw.sum(axis=1)
    home_loads(inputs.homes, total_kw.argmin(), loads_kw[0])
    home_loads(inputs.homes, total_kw.argmax(), loads_kw[1])
    for group in groups:
        own = devices[group.rows]
        ends_kw = -own["discharge_kw"], own["rated_kw"] * (group.name != "pv")
        for load_kw, end_kw in zip(loads_kw, ends_kw, strict=True):
            if group.keys.placement == "random" and len(own):
                load_kw[: inputs.homes.households] += end_kw.mean()
            else:
                np.add.at(load_kw, own["home"], end_kw)
    return loads_kw
