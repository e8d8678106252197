"""The controllers that do not learn."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.charging.controllers import operators, regrets
from gridsim.charging.controllers.actions import CHARGE, WAIT, guarded, setpoint_kw, switched
from gridsim.charging.controllers.inertia import carry_out
from gridsim.charging.controllers.objectives import gain, has_stake
from gridsim.charging.features import read
from gridsim.charging.methods import Dimming, Probabilistic, Timer, VoltWatt
from gridsim.charging.street import Street, apply_setpoint
from gridsim.devices.device import CAR, nearest_kw
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, create_streams, uniform

UNCONTROLLED, PROBABILISTIC, TIMER, VALLEY_FILLING, METER_RULE, PLANNED = range(6)
VOLT_WATT, VOLT_VAR, DIMMING = range(6, 9)

SETTINGS = layout(
    rule=int,
    guard=bool,
    probability=float,  # NaN: the share of its remaining stay that a car needs
    start_minute=int,
    open_minutes=int,
    delay_minutes=float,  # the most
    first_step=int,  # of the schedule
    span_pu=float,
    with_var=bool,
    dimmed_kw=float,
    dimmed_steps=int,
)
DELAY = layout(visit=int, minutes=float)


@kernel
def least_loss(street: Street, index: int, objectives: Ints) -> int:
    """The first action for which these policies' losses have the lowest sum."""
    seen, charging = read(street, index), 0.0
    for objective in objectives:
        charging += gain(seen, objective) if objective < regrets.BILL and has_stake(seen) else 0.0
    if not seen.pauses:  # it then has no other policies
        return CHARGE if charging > 0 else WAIT
    seen = read(street, index)
    powers, wait, charge, match, discharge = regrets.powers_kw(seen), 0.0, 0.0, 0.0, 0.0
    for objective in objectives:
        if objective >= regrets.BILL and objective != regrets.COMFORT:
            best = regrets.best_of(seen, objective, powers)
            wait += regrets.regret(seen, objective, powers[0], best)
            charge += regrets.regret(seen, objective, powers[1], best)
            match += regrets.regret(seen, objective, powers[2], best)
            discharge += regrets.regret(seen, objective, powers[3], best)
    wait += regrets.DISCOMFORT_COST * (seen.must_charge and seen.kind_number != CAR)
    chosen, least = WAIT, np.inf
    for action, loss in enumerate((wait, charge, match, discharge)):
        loss -= charging * (setpoint_kw(seen, action) > 0)
        if loss < least:
            chosen, least = action, loss
    return chosen


@kernel
def fills_valley(street: Street, index: int) -> bool:
    """Whether charging ends nearer the fill level, or starts near it and makes no new peak.

    The central controller decides. A charger that misses its command carries on as it was.
    """
    device = street.devices[index]
    if street.meters[index].lost:
        return device.last_kw > 0
    transformer = street.transformers[device.transformer]
    no_new_peak = transformer.load_kw + device.max_kw <= transformer.peak_kw
    return transformer.load_kw <= transformer.fill_kw + device.max_kw * (
        0.5 if no_new_peak else -0.5
    )


@kernel_methods
class Rules(NamedTuple):
    street: Street
    settings: Records
    streams: Streams
    schedule_kw: Floats  # by played step and device; only the optimum has one
    objectives: Ints  # of the meter rule
    delays: Records  # by device: of its timer

    def decide(self, index: int) -> float:
        street, settings, seen, on = self.street, self.settings[0], read(self.street, index), True
        if settings.rule == PROBABILISTIC:
            probability = settings.probability
            if np.isnan(probability):
                probability = (seen.steps_left - seen.laxity_steps) / seen.steps_left
            on = uniform(self.streams, index) < probability
        elif settings.rule == TIMER:
            delay, visit = self.delays[index], 1 + street.devices[index].visit
            if settings.delay_minutes and delay.visit != visit:
                delay.visit = visit
                delay.minutes = uniform(self.streams, index) * settings.delay_minutes
            minutes = (int(60 * seen.hour + 0.5) - settings.start_minute) % 1440
            on = delay.minutes - 30 * seen.step_hours <= minutes < settings.open_minutes
        elif settings.rule == VALLEY_FILLING:
            on = fills_valley(street, index)
        elif settings.rule == METER_RULE:
            return carry_out(
                street, index, least_loss(street, index, self.objectives), True, settings.guard
            )
        elif settings.rule != UNCONTROLLED or seen.kind_number != CAR:
            return guarded(street.devices[index], self.other_kw(index), settings.guard)
        return switched(street, index, on, settings.guard)

    def other_kw(self, index: int) -> float:
        street, settings, now = self.street, self.settings[0], self.street.now[0]
        if settings.rule == PLANNED and not now.learning:
            planned_kw = self.schedule_kw[now.step - settings.first_step, index]
            return nearest_kw(street.devices[index], planned_kw)
        if settings.rule == VOLT_WATT:
            return operators.volt_watt_kw(street, index, settings.span_pu)
        if settings.rule == DIMMING:
            return operators.dimmed_kw(street, index, settings.dimmed_kw, settings.dimmed_steps)
        return operators.wanted_kw(street, index)

    def apply_setpoint(self, setpoint_kw: float, index: int) -> None:
        apply_setpoint(self.street, setpoint_kw, index)
        if self.settings[0].with_var:
            operators.apply_volt_var(self.street, index)

    def begin_turn(self, index: int) -> None:
        """A rule keeps no memory, and has nothing to say."""

    def end_turn(self, index: int) -> None:
        pass

    def settle(self) -> None:
        pass


def create_rules(street: Street, rule: int, method: Any, seeds: np.random.SeedSequence) -> Rules:
    settings, devices = np.zeros(1, SETTINGS), len(street.devices)
    settings["rule"], settings["guard"] = rule, getattr(method, "guard", rule == PLANNED)
    if isinstance(method, Probabilistic):
        settings["probability"] = np.nan if method.probability is None else method.probability
    if isinstance(method, Timer):
        settings["start_minute"] = method.start
        settings["open_minutes"] = (method.end - method.start) % 1440 or 1440
        settings["delay_minutes"] = method.random_delay_minutes
    if isinstance(method, VoltWatt):
        settings["span_pu"] = method.span_pu
    settings["with_var"] = rule == VOLT_VAR or (isinstance(method, VoltWatt) and method.volt_var)
    if isinstance(method, Dimming):
        steps = np.ceil(method.minutes / 60 / street.now["step_hours"])
        settings["dimmed_kw"], settings["dimmed_steps"] = method.kw, steps
    unused = np.zeros((0, devices)), np.zeros(0, np.int64)
    return Rules(
        street, settings, create_streams(seeds, devices), *unused, np.zeros(devices, DELAY)
    )
