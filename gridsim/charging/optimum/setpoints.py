"""The powers that devices can really take in this step, and the least that their owners need."""

from typing import NamedTuple

from gridsim.charging.street import Street
from gridsim.devices import car
from gridsim.devices.device import CAR, NEVER, gained_kwh, nearest_kw
from gridsim.engine.kernels import Floats, kernel_methods


@kernel_methods
class Setpoints(NamedTuple):
    """All by device. One that has no turn has 0 for each power."""

    street: Street
    leaves: Floats  # the time, in steps, by which a car is to be full
    low_kw: Floats
    high_kw: Floats
    spare_steps: Floats  # for which a car could yet wait
    power_kw: Floats

    def find_ranges(self) -> None:
        """A car's guard goes by the time at which the planner expects it to leave."""
        now = self.street.now[0]
        for index in range(len(self.street.devices)):
            device = self.street.devices[index]
            low_kw, left = device.hold_kw, self.leaves[index] - now.step
            if device.kind == CAR and device.rank != NEVER:
                low_kw = car.hold_kw(device, left, now.step_hours)
                lacks_kwh = car.untapered_kwh(device, device.target_kwh)
                lacks_kwh -= car.untapered_kwh(device, device.energy_kwh)
                gain_kwh = gained_kwh(device, device.rated_kw, now.step_hours)
                self.spare_steps[index] = left - lacks_kwh / gain_kwh
            self.low_kw[index] = min(low_kw, device.max_kw) * (device.rank != NEVER)
            self.high_kw[index] = device.max_kw * (device.rank != NEVER)

    def round_off(self) -> None:
        """Make each of `power_kw` the nearest that its device can take, within its range."""
        for index in range(len(self.street.devices)):
            device = self.street.devices[index]
            power_kw = max(nearest_kw(device, self.power_kw[index]), self.low_kw[index])
            self.power_kw[index] = min(power_kw, self.high_kw[index])
