"""One step of a street, in order. Mesa, the compiled loop and PettingZoo all call `step`."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.charging import metering, worth
from gridsim.charging.controllers import fill_level
from gridsim.charging.inputs.homes import Inputs, home_loads
from gridsim.charging.results.history import History, open_books, record
from gridsim.charging.street import NOBODY, Street, draw
from gridsim.devices import car, heat_pump
from gridsim.devices.device import (
    BATTERY,
    CAR,
    HEAT_PUMP,
    NEVER,
    PV,
    follow_setpoint,
    hold_kw,
    limit_power,
    uncontrolled_kw,
)
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.reference import call
from gridsim.grid.distribution import gauges
from gridsim.grid.distribution.paths import Paths, read_cables
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.solver import Flow
from gridsim.grid.solvers.circuit import solve_ac

GOLDEN_RATIO = (5**0.5 - 1) / 2
DAY = layout(par=float, peak_kw=float, mean_kw=float, unserved_kwh=float)


@kernel
def step(environment: "Environment | Linked", driver: Any) -> bool:
    """False if the power flow has no solution. An interrupted step can be taken up again.

    The driver is the Mesa model, a `CompiledLoop`, or an outside learner's environment.
    """
    driver.handle_events()  # cars come and go
    queued = environment.open_step()  # loads are set, readings arrive, and devices queue
    driver.take_turns(queued)  # `take_turn`, for each of them
    environment.balance_homes()  # uncontrolled batteries follow what their homes now draw
    if not driver.solve_grid():
        return False
    driver.settle()  # whatever needs the solved grid; messages move on
    environment.close_step()
    return True


@kernel
def take_turn(agent: Any, *index: int) -> None:
    """The agent is a Mesa agent, or else a compiled controller with the index of a device."""
    agent.begin_turn(*index)  # a learner reads its messages, finds its states and learns
    agent.apply_setpoint(agent.decide(*index), *index)
    agent.end_turn(*index)  # a learner is paid, and sends its messages


@kernel_methods
class Environment(NamedTuple):
    street: Street
    inputs: Inputs
    visits: Records
    added_kw: Floats  # by home
    queue: Ints  # this step's turn order, and as much again of scratch
    ranks: Ints  # more scratch for sorting it
    outlook: Records  # scratch for the fill level
    prospect: Records  # scratch for the worth of stored energy
    readings: metering.Metering
    flow: Flow
    paths: Paths
    history: History
    today: Records

    def begin_day(self, day: int) -> None:
        """If the day does not follow the last one, the devices start afresh."""
        now, today = self.street.now[0], self.today[0]
        today.par = today.peak_kw = today.mean_kw = today.unserved_kwh = 0.0
        for transformer in self.street.transformers:
            transformer.peak_kw = 0.0
        if now.step != day * now.steps_per_day:
            now.step, now.queued = day * now.steps_per_day, -1
            metering.forget_readings(self.street, self.readings)
            gauges.forget_errors(self.street.gauges)
            for transformer in self.street.transformers:
                transformer.congested_step = -NEVER
            for device in self.street.devices:
                device.power_kw = device.max_kw = device.setpoint_kw = device.last_kw = 0.0
                device.min_kw = device.hold_kw = device.held_kw = 0.0
                device.rank, device.winner = NEVER, NOBODY
                device.energy_kwh = device.usual_kwh
                if device.kind == CAR:
                    car.start_afresh(device, self.visits, now.step, now.step_hours)
        open_books(self.history, self.street)

    def arrive(self, index: int) -> None:
        now = self.street.now[0]
        car.arrive(self.street.devices[index], self.visits, now.step, now.step_hours)

    def depart(self, index: int) -> None:
        now, device = self.street.now[0], self.street.devices[index]
        self.today[0].unserved_kwh += car.depart(device, self.visits, now.step, now.step_hours)

    def come_and_go(self) -> None:
        """The arrivals and departures that are due now."""
        for index, device in enumerate(self.street.devices):
            while device.event_step == self.street.now[0].step:
                if device.plugged_in:
                    self.depart(index)
                else:
                    self.arrive(index)

    def open_step(self) -> int:
        """Apply the homes' load, and queue the devices for their turns. Returns how many."""
        street, inputs, flow, now = self.street, self.inputs, self.flow, self.street.now[0]
        if now.queued >= 0:
            return now.queued
        given = inputs.conditions[now.step]
        now.price, now.price_score, now.export_price = (
            given.price,
            given.price_score,
            given.export_price,
        )
        now.sun, now.outdoor_c, now.cop = given.sun, given.outdoor_c, given.cop
        home_loads(inputs.homes, now.step, flow.load_kw)
        for home in range(len(flow.load_kw)):
            flow.load_kvar[home] = max(flow.load_kw[home], 0.0) * now.kvar_per_kw
            flow.load_kw[home] += self.added_kw[home]
        for index, transformer in enumerate(street.transformers):
            transformer.base_kw = inputs.base_kw[now.step, index] + transformer.added_kw
            transformer.load_kw = transformer.meter_kw = transformer.base_kw
        now.queued = now.turns_taken = waiting_cars = 0
        for kind in range(PV + 1):
            self.open_devices(kind)
            if kind == CAR:
                waiting_cars = now.queued
                if waiting_cars and now.by_laxity:
                    self.sort_by_laxity()
        for transformer in street.transformers:
            transformer.fixed_kw = transformer.load_kw
        if street.gauges.voltage_rows:
            self.set_gauges()
        metering.receive_reports(street, self.readings, inputs.forecast_kw)
        if waiting_cars and now.with_fill_level:
            queue = self.queue[:waiting_cars]
            fill_level.broadcast(street, queue, self.visits, inputs.forecast_kw, self.outlook)
        if now.queued and now.with_worth:
            worth.value_stores(street, inputs, self.queue[: now.queued], self.prospect)
        return now.queued

    def open_devices(self, kind: int) -> None:
        """Give each device of this kind its range of power, and queue those that have a turn.

        The turns begin at a different device in each step, so that none always goes first.
        """
        street, now = self.street, self.street.now[0]
        start, count = street.starts[kind], street.starts[kind + 1] - street.starts[kind]
        central = kind == CAR and now.by_laxity and not now.pauses
        first = 0 if central else int(now.step * GOLDEN_RATIO % 1 * count)
        for place in range(first, first + count):
            index = start + place - count * (place >= count)
            device = street.devices[index]
            active = car.has_choice(device) if kind == CAR else kind != PV or now.sun > 0
            if active or device.was_active or device.handover_kw:
                self.open_device(index, active)

    def open_device(self, index: int, active: bool) -> None:
        street, now, device = self.street, self.street.now[0], self.street.devices[index]
        last_kw, device.was_on, device.was_active = device.power_kw, device.setpoint_kw > 0, active
        device.rank, device.winner = NEVER, NOBODY
        device.min_kw = device.max_kw = device.last_kw = device.setpoint_kw = device.power_kw = 0.0
        device.hold_kw = 0.0
        if device.handover_kw:
            draw(street, index, device.handover_kw)
            device.handover_kw, device.was_active = 0.0, True
        if not active:
            return
        if device.kind == CAR:
            car.limit_power(device, self.visits, now.step, now.step_hours)
        elif device.kind == PV:
            device.min_kw, last_kw = -device.rated_kw * now.sun * device.in_service, 0.0
        else:
            if device.kind == HEAT_PUMP:
                heat_pump.feel_weather(device, now.outdoor_c, now.cop)
            limit_power(device, device.rated_kw, device.discharge_kw, now.step_hours)
        if now.step >= device.managed_from and device.in_service:
            if device.kind == CAR:
                device.hold_kw = car.hold_kw(device, now.step, now.step_hours)
            else:
                device.hold_kw = hold_kw(device, now.step_hours)
            device.last_kw, device.rank = min(max(last_kw, device.min_kw), device.max_kw), 0
            needed_kw = min(max(device.hold_kw, 0.0), device.max_kw)
            device.held_kw = needed_kw if now.pauses else device.last_kw
            street.transformers[device.transformer].meter_kw += device.held_kw
            self.queue[now.queued] = index
            now.queued += 1
            if device.kind == PV:
                draw(street, index, device.min_kw)
        elif device.kind != BATTERY:
            self.leave_uncontrolled(index)

    def leave_uncontrolled(self, index: int) -> None:
        device, hours = self.street.devices[index], self.street.now[0].step_hours
        setpoint_kw = uncontrolled_kw(device, self.street.load_kw[device.home], hours)
        draw(self.street, index, follow_setpoint(device, setpoint_kw, hours))

    def balance_homes(self) -> None:
        street, now = self.street, self.street.now[0]
        if now.turns_taken <= now.queued:  # once, even if the step is taken up again
            now.turns_taken = now.queued + 1
            for index in range(street.starts[BATTERY], street.starts[BATTERY + 1]):
                if now.step < street.devices[index].managed_from:
                    self.leave_uncontrolled(index)
                    battery = street.devices[index]
                    gauges.add_load(street.gauges, battery.home, battery.power_kw)

    def set_gauges(self) -> None:
        gauges.unload(self.street.gauges)
        for home, load_kw in enumerate(self.street.load_kw):
            gauges.add_load(self.street.gauges, home, load_kw)
            gauges.add_kvar(self.street.gauges, home, self.street.load_kvar[home])
        for device in self.street.devices:
            gauges.add_load(self.street.gauges, device.home, device.held_kw)

    def sort_by_laxity(self) -> None:
        """By a counting sort: the least laxity goes first.

        A car that is charging counts three quarters of it, so that equals do not keep swapping.
        """
        now, devices, places = self.street.now[0], self.street.devices, self.ranks
        unsorted, ranks = self.queue[len(devices) : len(devices) + now.queued], 0
        for turn, index in enumerate(self.queue[: now.queued]):
            device, unsorted[turn] = devices[index], index
            laxity = max(0, car.laxity_steps(device, now.step, now.step_hours))
            device.rank = min(laxity - laxity // 4 * device.was_on, len(places) - 1)
            while ranks <= device.rank:
                places[ranks], ranks = 0, ranks + 1
            places[device.rank] += 1
        count = 0
        for rank in range(ranks):
            places[rank], count = count, count + places[rank]
        for index in unsorted:
            self.queue[places[devices[index].rank]] = index
            places[devices[index].rank] += 1

    def close_step(self) -> None:
        """Record the step, and move the clock on."""
        now, today, total_kw = self.street.now[0], self.today[0], self.flow.transformer_kw.sum()
        if not now.learning:
            record(self.history, self.street, self.flow)
        for index, transformer in enumerate(self.street.transformers):
            transformer.peak_kw = max(transformer.peak_kw, transformer.load_kw)
            overloaded = (
                self.flow.loading_percent[index] * self.history.rated[index] > FULL_LOAD_PERCENT
            )
            if gauges.correct(self.street.gauges, self.flow, index) or overloaded:
                transformer.congested_step, transformer.congested_kw = (
                    now.step,
                    transformer.meter_kw,
                )
        if now.with_cables:
            read_cables(self.paths, self.flow.branch_loading_percent, self.street.cable_percent)
        metering.send_reports(self.street, self.readings)
        today.peak_kw = max(today.peak_kw, total_kw)
        today.mean_kw += total_kw / now.steps_per_day
        today.par = today.peak_kw / today.mean_kw if now.has_par and today.mean_kw > 0 else np.nan
        now.step, now.queued = now.step + 1, -1


@kernel_methods
class Linked(NamedTuple):
    """An environment for compiled drivers. They share its long rules, which are slow to compile."""

    environment: Environment
    opening: Any
    closing: Any
    solving: Any  # the compiled solver's flow, if there is one

    def open_step(self) -> int:
        return call(self.opening)

    def balance_homes(self) -> None:
        self.environment.balance_homes()

    def close_step(self) -> None:
        call(self.closing)


def link(physics: BoundKernels, ac: BoundKernels | None) -> Linked:
    """The caller keeps both of these alive."""
    opening, closing = map(physics.link, (Environment.open_step, Environment.close_step))
    return Linked(physics.state, opening, closing, (0, 0) if ac is None else ac.link(solve_ac))  # type: ignore[arg-type]


@kernel_methods
class CompiledLoop(NamedTuple):
    """Drives an environment with a compiled controller and the compiled solver."""

    environment: Environment
    linked: Linked
    controller: Any

    def play(self, days: Ints, totals: Records) -> bool:
        for row, day in enumerate(days):
            self.environment.begin_day(day)
            for _ in range(self.environment.street.now[0].steps_per_day):
                if not step(self.linked, self):
                    return False
            totals[row] = self.environment.today[0]
        return True

    def handle_events(self) -> None:
        self.environment.come_and_go()

    def take_turns(self, queued: int) -> None:
        for index in self.environment.queue[:queued]:
            take_turn(self.controller, index)

    def solve_grid(self) -> bool:
        return call(self.linked.solving) != 0

    def settle(self) -> None:
        self.controller.settle()
