"""A home battery: the plain store of device.py."""

import numpy as np

from gridsim.devices.device import BATTERY, create_devices
from gridsim.devices.spread import Spread, draw
from gridsim.devices.uptake import Randomness, Share, Uptake
from gridsim.engine.kernels import Records
from gridsim.scenario.fields import NonNegative, Positive


class Batteries(Uptake):
    """Home batteries. They start empty, and at random they go first to the homes with solar."""

    kwh: Spread[Positive] = 10.0
    """Usable capacity."""
    kw: Spread[Positive] = 5.0
    """The most power, either way."""
    round_trip: Spread[Share] = 0.9
    """The share of the energy taken in that comes out again. The loss is the same each way."""
    wear_cost: NonNegative = 0.04
    """For each kWh given out, in the tariff's currency."""

    def create(self, count: int, rng: Randomness, step_hours: float) -> Records:
        stores = create_devices(BATTERY, count)
        stores["capacity_kwh"] = stores["target_kwh"] = draw(self.kwh, rng("kwh"), (count,))
        stores["rated_kw"] = stores["discharge_kw"] = draw(self.kw, rng("kw"), (count,))
        each_way = np.sqrt(draw(self.round_trip, rng("round_trip"), (count,)).clip(max=1))
        stores["efficiency"] = stores["discharge_efficiency"] = each_way
        stores["wear_cost"] = self.wear_cost
        return stores
