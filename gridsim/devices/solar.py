"""Solar panels: a device with no store, whose power lies between all that the sun gives and 0."""

from gridsim.devices.device import PV, create_devices
from gridsim.devices.spread import Spread, draw
from gridsim.devices.uptake import Randomness, Uptake
from gridsim.engine.kernels import Records
from gridsim.scenario.fields import Positive
from gridsim.scenario.sources import Trace


class Solar(Uptake):
    """Rooftop panels, which a method may curtail. All of them see the same sun."""

    kw: Spread[Positive] = 5.0
    """The peak power."""
    profile: Trace | None = None
    """A trace of any panels' output, which is scaled so that its peak is `kw`. By default, a
    typical year in Potsdam."""

    def create(self, count: int, rng: Randomness, step_hours: float) -> Records:
        panels = create_devices(PV, count)
        panels["rated_kw"] = panels["discharge_kw"] = draw(self.kw, rng("kw"), (count,))
        panels["capacity_kwh"] = 1.0  # so that its state of charge is 0
        return panels
