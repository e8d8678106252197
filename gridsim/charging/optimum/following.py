"""Turns a plan into this step's setpoints, given the homes and the devices as they really are."""

import numpy as np

from gridsim.charging.optimum.limits import Network
from gridsim.charging.optimum.lines import RESERVE_PERCENT
from gridsim.charging.optimum.outlook import is_managed, is_on_off
from gridsim.charging.optimum.planner import Plan
from gridsim.charging.optimum.setpoints import Setpoints
from gridsim.charging.street import Street
from gridsim.devices.device import BATTERY, CAR, HEAT_PUMP, NEVER, OWN, PV
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Floats

WITHIN_KW = 1e-6
CLEARANCE_PERCENT = 0.02  # by which a correction aims inside a limit
NOISE = 1e-3  # percent, between two solutions of one power flow
CORRECTIONS = 12
SPARE_HOURS = 3.0  # a store that never leaves gives way like a car with this much time to spare
CHOICE = 2.0  # a car is crowded if it fits in fewer than this many times the steps that it needs
FELT = 0.05  # of a limit's largest slope: a device that moves it less is left alone


def fixed_loads_kw(street: Street) -> Floats:
    """By home, before the turns: all but the devices that have one, and uncontrolled batteries."""
    devices = street.devices
    panels_kw = devices["power_kw"] * (devices["kind"] == PV) * (devices["rank"] != NEVER)
    return street.load_kw - np.bincount(devices["home"], panels_kw, len(street.load_kw))


class Follower:
    """Owners' needs come first, then the network, and then the plan."""

    def __init__(self, street: Street, network: Network) -> None:
        self._street, self._network, devices = street, network, street.devices
        self._setpoints = Setpoints(street, *np.zeros((5, len(devices))))
        self._kernels, self._power_kw = BoundKernels(self._setpoints), self._setpoints.power_kw
        self._homes, self._kinds = devices["home"].astype(np.int64), devices["kind"].copy()
        self._batteries = np.flatnonzero((self._kinds == BATTERY) & ~is_managed(devices))
        self._fixed_kw = np.zeros(len(street.load_kw))
        self._on_off = is_on_off(devices)
        self._crowded = np.zeros(len(devices), bool)  # cars that take any step in which they fit
        self.excess = 0.0  # the worst in the last step

    def setpoints_kw(self, plan: Plan, leaves: Floats, steer: bool) -> Floats:
        """With `steer`, devices also make up for the errors of the plan's forecasts."""
        street, now, setpoints = self._street, self._street.now[0], self._setpoints
        setpoints.leaves[:], self._fixed_kw = leaves, fixed_loads_kw(street)
        self._kernels.find_ranges()
        block = int(plan.block_of(now["step"]))
        self._power_kw[:] = self._planned_kw(plan, block)
        self._kernels.round_off()
        if steer and plan.peak_kw < np.inf:
            self._hold_peak(plan.peak_kw)
        elif steer and now["price"] > now["export_price"] >= 0:
            self._balance_homes(plan.load_kw[block])
        allowed = np.where(plan.allowed[block] > 0, plan.allowed[block] + NOISE, -NOISE)
        self._admit_crowded(allowed)
        self._keep_limits(allowed)
        return self._power_kw.copy()

    def find_crowded(self, plan: Plan, excess: Floats, leaves: Floats) -> None:
        """Note the on/off cars for which the plan leaves too few steps free.

        A smooth plan spreads a car thinly over steps in which it could never be switched on.
        `excess` is the plan's, by block and limit.
        """
        devices, step_hours = self._street.devices, self._street.now[0]["step_hours"]
        self._crowded[:] = False
        for car in np.flatnonzero(self._on_off & devices["plugged_in"] & is_managed(devices)):
            device, slopes = devices[car], self._network.slopes(homes=self._homes[car])
            more_kw, felt = device["rated_kw"] - plan.power_kw[:, [car]], slopes > 0
            fits = (excess[:, felt] + more_kw * slopes[felt] < -RESERVE_PERCENT).all(axis=1)
            free_hours = step_hours * np.diff(plan.edges.clip(max=leaves[car])) @ fits
            needed_hours = (device["target_kwh"] - device["energy_kwh"]) / device["rated_kw"]
            self._crowded[car] = free_hours < CHOICE * needed_hours

    def total_kw(self) -> float:
        """The load of all the transformers at these setpoints, losses aside."""
        street = self._street
        return street.transformers["load_kw"].sum() + self._load_kw().sum() - street.load_kw.sum()

    def _planned_kw(self, plan: Plan, block: int) -> Floats:
        """A device with a least power makes for the planned energy, so that rounding evens out."""
        devices, now, power_kw = self._street.devices, self._street.now[0], plan.power_kw[block]
        steps = plan.edges[block + 1] - now["step"]
        gain_kwh = plan.energy_kwh[block] - devices["kept"] ** steps * devices["energy_kwh"]
        steps = np.minimum(steps, self._setpoints.leaves - now["step"]).clip(min=1)
        gain_kwh = gain_kwh / steps + devices["use_kwh"]
        per_kwh = np.where(gain_kwh > 0, 1 / devices["efficiency"], devices["discharge_efficiency"])
        tracks = ((self._kinds == CAR) | (self._kinds == OWN)) & np.isfinite(gain_kwh)
        power_kw = np.where(tracks, gain_kwh * per_kwh / now["step_hours"], power_kw)
        power_kw[abs(power_kw) < WITHIN_KW] = 0
        # Panels give all that they can, unless the plan holds them back or exports cost money.
        costs_money = plan.peak_kw == np.inf and min(now["price"], now["export_price"]) < 0
        free = (self._kinds == PV) & ~plan.curtails[block] & (not costs_money)
        return np.where(free, -np.inf, power_kw + np.sign(power_kw) * 1e-12)

    def _balance_homes(self, planned_kw: Floats) -> None:
        """No home exports where it was not meant to, or imports, if a store can help that."""
        lowest_kw = np.where(planned_kw > -WITHIN_KW, 0, -np.inf)
        highest_kw = np.where(planned_kw < WITHIN_KW, 0, np.inf)
        setpoints, homes = self._setpoints, self._homes
        for kind in (BATTERY, CAR, HEAT_PUMP):
            load_kw = self._load_kw()
            change_kw = (load_kw.clip(lowest_kw, highest_kw) - load_kw)[homes]
            low_kw = setpoints.low_kw
            if kind == CAR:  # none begins to feed back
                low_kw = np.maximum(low_kw, np.where(self._power_kw < 0, -np.inf, 0))
            room_kw = np.where(change_kw > 0, setpoints.high_kw, low_kw) - self._power_kw
            room_kw *= self._kinds == kind
            total_kw = np.bincount(homes, abs(room_kw), len(load_kw))[homes]
            self._power_kw += room_kw * (abs(change_kw) / total_kw.clip(min=WITHIN_KW)).clip(max=1)
            self._kernels.round_off()

    def _hold_peak(self, peak_kw: float) -> None:
        """Give way above the planned peak. Below it, cars take up the room."""
        least_kw, stores = self._street.devices["least_kw"], 1.0 * (self._kinds != PV)
        if (over_kw := self.total_kw() - peak_kw) > WITHIN_KW:
            self._give_way(stores, over_kw)
        room_kw, cars = peak_kw - self.total_kw(), np.flatnonzero(self._kinds == CAR)
        cars = cars[self._setpoints.high_kw[cars] > self._power_kw[cars]]
        for car in cars[np.argsort(self._setpoints.spare_steps[cars], kind="stable")]:
            if room_kw <= WITHIN_KW:
                break
            most_kw = self._setpoints.high_kw[car]
            power_kw = min(most_kw, self._power_kw[car] + room_kw)
            if power_kw == most_kw or abs(power_kw) >= least_kw[car]:
                room_kw, self._power_kw[car] = room_kw - power_kw + self._power_kw[car], power_kw

    def _admit_crowded(self, allowed: Floats) -> None:
        """Crowded cars join the on/off cars that were to charge, as far as the AC flow allows.

        Those with the least laxity go first. Any other car then has the room that is left.
        """
        setpoints, street, power_kw = self._setpoints, self._street, self._power_kw
        waiting = setpoints.high_kw > setpoints.low_kw.clip(min=0)
        if not (self._crowded & waiting).any():
            return
        waiting &= (self._kinds == CAR) & (self._crowded | (power_kw > 0))
        cars, others = np.flatnonzero(waiting & self._on_off), waiting & ~self._on_off
        others_kw, step = power_kw[others], int(street.now["step"][0])
        power_kw[waiting] = setpoints.low_kw[waiting].clip(min=0)
        for car in cars[np.argsort(setpoints.spare_steps[cars], kind="stable")]:
            least_kw, power_kw[car] = power_kw[car], setpoints.high_kw[car]
            if (self._network.excess(self._load_kw(), street.load_kvar, step) > allowed).any():
                power_kw[car] = least_kw
            else:
                setpoints.low_kw[car] = power_kw[car]
        power_kw[others] = others_kw

    def _keep_limits(self, allowed: Floats) -> None:
        """Correct the worst excess in the AC flow, again and again. The plan may allow some."""
        street, network = self._street, self._network
        step, hopeless = int(street.now["step"][0]), np.zeros(len(allowed), bool)
        for done in range(CORRECTIONS + 1):
            excess = network.excess(load_kw := self._load_kw(), street.load_kvar, step)
            beyond, self.excess = np.where(hopeless, 0, excess - allowed), excess.max()
            limit = beyond.argmax()
            if beyond[limit] <= 0 or done == CORRECTIONS:
                return
            sign = network.directions(load_kw, street.load_kvar, step, excess)[limit]
            slopes = sign * network.slopes(limit, self._homes)
            slopes[abs(slopes) < FELT * abs(network.slopes(limit)).max()] = 0
            hopeless[limit] = not self._give_way(slopes, beyond[limit] + CLEARANCE_PERCENT)

    def _give_way(self, slopes: Floats, excess: float) -> bool:
        """Lower `slopes @ power_kw` by the excess. Returns whether any device could help.

        First devices stop, then stores turn round, and last of all panels are curtailed. Among
        them, those go first that have the most time to spare and the most effect.
        """
        setpoints, power_kw, helped = self._setpoints, self._power_kw, False
        spare_hours = setpoints.spare_steps * self._street.now["step_hours"]
        rank = abs(slopes) * np.where(self._kinds == CAR, spare_hours.clip(min=0.01), SPARE_HOURS)
        order, stores = np.argsort(-rank, kind="stable"), self._kinds != PV
        ends_kw = np.where(slopes > 0, setpoints.low_kw, setpoints.high_kw)
        stopped_kw = np.clip(0, setpoints.low_kw, setpoints.high_kw)
        least_kw = self._street.devices["least_kw"]
        for goals_kw, chosen in ((stopped_kw, stores), (ends_kw, stores), (ends_kw, ~stores)):
            helpers = chosen & ((power_kw - goals_kw) * slopes > WITHIN_KW**2)
            for index in order[helpers[order]].tolist():
                old_kw, goal_kw, slope = power_kw[index], goals_kw[index], slopes[index]
                new_kw = old_kw - excess / slope
                if 0 < abs(new_kw) < least_kw[index]:
                    new_kw = 0.0 if new_kw * slope > 0 else np.sign(new_kw) * least_kw[index]
                power_kw[index] = goal_kw if (new_kw - goal_kw) * slope < 0 else new_kw
                excess, helped = excess - (old_kw - power_kw[index]) * slope, True
                if excess <= WITHIN_KW:
                    return True
        return helped

    def _load_kw(self) -> Floats:
        """By home, at these setpoints. An uncontrolled battery then follows its home."""
        load_kw = self._fixed_kw + np.bincount(self._homes, self._power_kw, len(self._fixed_kw))
        if len(self._batteries):
            low_kw, high_kw = (
                self._street.devices[f][self._batteries] for f in ("min_kw", "max_kw")
            )
            homes = self._homes[self._batteries]
            load_kw[homes] += np.clip(-load_kw[homes], low_kw, high_kw)
        return load_kw
