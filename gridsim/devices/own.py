"""A user's own device: a store that its class describes, and draws on in plain Python."""

from math import exp, isfinite
from numbers import Real
from typing import Any, ClassVar

import mesa
import numpy as np
import pandas as pd
from pydantic import ConfigDict

from gridsim.devices.device import OWN, create_devices
from gridsim.devices.spread import Spread, draw
from gridsim.devices.uptake import Randomness, Uptake
from gridsim.engine.kernels import Records
from gridsim.errors import RunError
from gridsim.scenario.fields import Fraction, NonNegative, Positive

DEVICE_KIND = "charging.device"


class OwnDevices(Uptake):
    """Devices of a class that you have registered. Any other key sets that attribute of it."""

    model_config = ConfigDict(extra="allow")


class Store(Uptake):
    """What a `Device` says of itself, with the scenario's keys over it."""

    kw: Spread[Positive]
    capacity_kwh: Spread[Positive]
    min_kw: NonNegative | None
    efficiency: Positive
    loss_per_hour: Fraction
    reserve_soc: Fraction

    def create(self, count: int, rng: Randomness, step_hours: float) -> Records:
        stores = create_devices(OWN, count)
        stores["rated_kw"] = rated_kw = draw(self.kw, rng("kw"), (count,))
        stores["least_kw"] = rated_kw if self.min_kw is None else rated_kw.clip(max=self.min_kw)
        full_kwh = draw(self.capacity_kwh, rng("capacity_kwh"), (count,))
        stores["capacity_kwh"] = stores["target_kwh"] = stores["usual_kwh"] = full_kwh
        stores["floor_kwh"], stores["efficiency"] = self.reserve_soc * full_kwh, self.efficiency
        stores["kept"] = exp(-self.loss_per_hour * step_hours)
        return stores


class Device(mesa.Agent):
    """A store that the scenario's method fills, and that its owner draws on.

    Give it `kw`, `capacity_kwh` and `use_kw`, and register it. Uncontrolled, it keeps itself full.
    """

    kind: ClassVar[str] = DEVICE_KIND
    kw: float  # the most that it draws
    capacity_kwh: float
    min_kw: float | None = None  # given, it takes 0 or any power from this up; or else on or off
    efficiency = 1.0  # kWh stored for each kWh drawn
    loss_per_hour = 0.0  # as a share of what it holds
    reserve_soc = 0.3  # the share that a method is to keep in it

    def __init__(self, model: Any, index: int, settings: dict[str, Any]) -> None:
        super().__init__(model)
        self.__dict__.update(settings)
        self.index, self._store = index, model.street.devices[index]
        self.home = int(self._store["home"])
        self.kw, self.capacity_kwh = float(self._store.rated_kw), float(self._store.capacity_kwh)
        self._rng = np.random.default_rng(0)

    def use_kw(self) -> float:
        """What its owner takes out of the store in this step."""
        return 0.0

    def step(self) -> None:
        use_kw = self.use_kw()
        if not (isinstance(use_kw, Real) and isfinite(use_kw) and use_kw >= 0):
            raise RunError(f"{type(self).__name__}.use_kw() gave {use_kw!r}. Give 0 kW or more.")
        self._store["use_kwh"] = use_kw * self.step_hours

    def remove(self) -> None:
        super().remove()
        self._store["use_kwh"], self._store["in_service"] = 0.0, False

    def reseed(self, seeds: np.random.SeedSequence) -> None:
        self._rng = np.random.default_rng(seeds)

    @property
    def rng(self) -> np.random.Generator:
        """Its own random numbers, which are the same under every method."""
        return self._rng

    @property
    def soc(self) -> float:
        """Below 0 if its owner has taken more than it held."""
        return float(self._store["energy_kwh"] / self._store["capacity_kwh"])

    @property
    def step_hours(self) -> float:
        return self.model.case.step_hours

    @property
    def time(self) -> pd.Timestamp:
        """The start of this step."""
        return self.model.case.time_of(self.model.street.now["step"][0])

    @property
    def hour(self) -> float:
        """The time of day, from 0 up to 24."""
        return (12 + int(self.model.street.now["step"][0]) * self.step_hours) % 24
