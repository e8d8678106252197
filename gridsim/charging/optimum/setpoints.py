"""The powers that devices can really take in this step, and the least that their owners need."""

from typing import NamedTuple

from gridsim.charging.street import Street
from gridsim.devices import car
from gridsim.devices.device import CAR, FULL_WITHIN_KWH, NEVER, gained_kwh, nearest_kw, power_for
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
        """The guard asks a car for full power in its last steps. This asks only for its need."""
        now = self.street.now[0]
        for index in range(len(self.street.devices)):
            device = self.street.devices[index]
            low_kw, high_kw = min(device.hold_kw, device.max_kw), device.max_kw
            if device.kind == CAR and device.rank != NEVER:
                gain_kwh = gained_kwh(device, device.rated_kw, now.step_hours)
                left, full_kwh = self.leaves[index] - now.step, device.target_kwh
                full_kwh = car.untapered_kwh(device, full_kwh)
                lacks_kwh = full_kwh - car.untapered_kwh(device, device.energy_kwh)
                self.spare_steps[index] = left - lacks_kwh / gain_kwh
                least_kwh = car.tapered_kwh(device, full_kwh - gain_kwh * max(left - 1, 0))
                low_kw = max(power_for(device, least_kwh, now.step_hours), device.min_kw)
                if least_kwh - device.energy_kwh > FULL_WITHIN_KWH:
                    low_kw = min(max(low_kw, device.least_kw), high_kw)
                elif -low_kw < min(device.least_kw, -device.min_kw) * (1 - 1e-9) or low_kw > 0:
                    low_kw = 0.0
            self.low_kw[index] = low_kw * (device.rank != NEVER)
            self.high_kw[index] = high_kw * (device.rank != NEVER)

    def round_off(self) -> None:
        """Make each of `power_kw` the nearest that its device can take, within its range."""
        for index in range(len(self.street.devices)):
            device = self.street.devices[index]
            power_kw = max(nearest_kw(device, self.power_kw[index]), self.low_kw[index])
            self.power_kw[index] = min(power_kw, self.high_kw[index])
