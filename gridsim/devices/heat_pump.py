"""An air-source heat pump in a house of one thermal node: C dT/dt = COP P + gains - UA (T - T_out).

The house is a store. Its energy is the heat above the lowest comfortable temperature, so it is
full at the highest. The weather can take it past either.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gridsim.devices.device import HEAT_PUMP, create_devices
from gridsim.devices.spread import Spread, draw
from gridsim.devices.uptake import Randomness, Uptake
from gridsim.engine.kernels import Floats, Record, Records, kernel
from gridsim.scenario.fields import NonNegative, Number, Positive, Section

LIFT_K = (15.0, 60.0)  # where the curve of the COP holds
THERMOSTAT_K = 0.5  # above the lowest comfortable temperature

Indoors = Annotated[Number, Field(ge=0, le=40)]


class Comfort(Section):
    """The indoor temperatures that people accept, in °C. A thermostat holds 0.5 K above `min`."""

    min: Indoors = 19.0
    """The lowest."""
    max: Indoors = 23.0
    """The highest to which a method may heat."""

    @model_validator(mode="after")
    def _is_a_band(self) -> Self:
        if self.min >= self.max:
            raise ValueError("max must be above min")
        return self


class HeatPumps(Uptake):
    """Air-source heat pumps, each in a house. They take any power up to `kw`, and do not cool."""

    kw: Spread[Positive] = 3.0
    """The most electric power."""
    comfort_c: Comfort = Comfort()
    """By default from 19 to 23."""
    flow_c: Annotated[Number, Field(ge=25, le=75)] = 45.0
    """The temperature of the heating water. The COP falls as it rises above the air outside."""
    loss_w_per_k: Spread[Positive] = 240.0
    """The house's heat loss. The default is a new house's; one of about 1990 has 400."""
    kwh_per_k: Spread[Positive] = 8.0
    """The heat that the house stores."""
    gains_kw: NonNegative = 0.5
    """Steady heat from people, appliances and the sun."""

    def create(self, count: int, rng: Randomness, step_hours: float) -> Records:
        """The equation is solved exactly for a step of constant power."""
        pumps, band_k = create_devices(HEAT_PUMP, count), self.comfort_c.max - self.comfort_c.min
        pumps["rated_kw"], pumps["min_c"] = draw(self.kw, rng("kw"), (count,)), self.comfort_c.min
        pumps["kwh_per_k"] = kwh_per_k = draw(self.kwh_per_k, rng("kwh_per_k"), (count,))
        loss_kw_per_k = draw(self.loss_w_per_k, rng("loss_w_per_k"), (count,)) / 1000
        decay = loss_kw_per_k * step_hours / kwh_per_k
        pumps["kept"], pumps["heating_share"] = np.exp(-decay), -np.expm1(-decay) / decay
        pumps["free_k"] = self.gains_kw / loss_kw_per_k
        pumps["capacity_kwh"] = pumps["target_kwh"] = band_k * kwh_per_k
        pumps["usual_kwh"] = min(THERMOSTAT_K, band_k / 2) * kwh_per_k
        return pumps


def cop(outdoor_c: Floats, flow_c: float) -> Floats:
    """Staffell et al. 2012, doi:10.1039/C2EE22653G, for air-source heat pumps."""
    lift_k = np.clip(flow_c - outdoor_c, *LIFT_K)
    return 6.81 - 0.121 * lift_k + 0.00063 * lift_k**2


@kernel
def heat_loss_kwh(pump: Record, outdoor_c: float) -> float:
    """In one step, beyond what `kept` takes."""
    return (1 - pump.kept) * pump.kwh_per_k * (pump.min_c - outdoor_c - pump.free_k)


@kernel
def feel_weather(pump: Record, outdoor_c: float, cop: float) -> None:
    pump.efficiency, pump.use_kwh = cop * pump.heating_share, heat_loss_kwh(pump, outdoor_c)


@kernel
def indoor_c(pump: Record) -> float:
    return pump.min_c + pump.energy_kwh / pump.kwh_per_k
