"""One step of a street, in order. Mesa, the compiled loop and PettingZoo all call `step`."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.charging import levels, metering, worth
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
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, kernel_methods, layout
from gridsim.engine.rows import copy_of, put_back
from gridsim.grid.distribution import gauges
from gridsim.grid.distribution.paths import Paths, read_cables
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.solver import Flow

GOLDEN_RATIO = (5**0.5 - 1) / 2
DAY = layout(par=float, peak_kw=float, mean_kw=float, unserved_kwh=float)


@kernel
def step(environment: Any, driver: Any) -> bool:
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
def take_turn(agent: Any) -> None:
    """The agent is a Mesa agent, or else the compiled loop's `Turn`."""
    agent.begin_turn()  # a learner reads its messages, finds its states and learns
    agent.apply_setpoint(agent.decide())
    agent.end_turn()  # a learner is paid, and sends its messages


@kernel
def open_device(device: Record, now: Record) -> None:
    """Give a device its range of power for this step, and its rank if it has a turn."""
    last_kw, was_on, hours = device.power_kw, device.setpoint_kw > 0, now.step_hours
    device.is_active = (
        car.has_choice(device) if device.kind == CAR else device.kind != PV or now.sun > 0
    )
    device.takes_turn = device.is_active & (now.step >= device.managed_from) & device.in_service
    device.rank, device.winner = NEVER, NOBODY
    device.hold_kw = device.held_kw = device.taken_kw = 0.0
    device.min_kw = device.max_kw = device.last_kw = device.setpoint_kw = device.power_kw = 0.0
    if not device.is_active:
        return
    if device.kind == CAR:
        car.limit_power(device, now.step, hours)
    elif device.kind == PV:
        device.min_kw, last_kw = -device.rated_kw * now.sun * device.in_service, 0.0
    else:
        if device.kind == HEAT_PUMP:
            heat_pump.feel_weather(device, now.outdoor_c, now.cop)
        limit_power(device, device.rated_kw, device.discharge_kw, hours)
    if not device.takes_turn:
        return
    device.last_kw, device.rank = min(max(last_kw, device.min_kw), device.max_kw), 0
    if device.kind == CAR:
        device.hold_kw = car.hold_kw(device, device.due_step - now.step - device.idle_steps, hours)
        # A car that is charging counts three quarters of its laxity, or equals would keep swapping.
        laxity = max(0.0, car.laxity_steps(device, now.step, hours))
        device.rank = min(laxity - np.floor(laxity / 4) * was_on, now.steps_per_day - 1)
    else:
        device.hold_kw = hold_kw(device, hours)
    device.held_kw = min(max(device.hold_kw, 0.0), device.max_kw) if now.pauses else device.last_kw


@kernel_methods
class Environment(NamedTuple):
    street: Street
    inputs: Inputs
    visits: Records
    added_kw: Floats  # by home
    queue: Ints  # this step's turn order, and as much again of scratch
    ranks: Ints  # more scratch for sorting it
    outlook: fill_level.Outlook
    valley_kw: Floats  # scratch for the chargers' levels
    prospect: Records  # scratch for the worth of stored energy
    readings: metering.Metering
    flow: Flow
    paths: Paths
    cable_percent: Floats  # that of `street.homes`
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
            for index in range(len(self.street.devices)):
                device = self.street.devices[index]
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
        devices, step, due = self.street.devices, self.street.now[0].step, 0
        for index in range(len(devices)):
            due += devices[index].event_step == step
        for index in range(len(devices) if due else 0):
            device = devices[index]
            while device.event_step == step:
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
                    self.sort_by_rank()
        for transformer in street.transformers:
            transformer.fixed_kw = transformer.load_kw
        metering.receive_reports(street, self.readings, inputs.forecast_kw)
        if street.gauges.voltage_rows:
            self.set_gauges()
        if waiting_cars and now.with_levels:
            levels.follow_plans(street, inputs.forecast_kw, self.valley_kw)
        if waiting_cars and now.with_fill_level:
            queue = self.queue[:waiting_cars]
            fill_level.broadcast(street, queue, inputs.forecast_kw, self.outlook)
        if now.queued and now.with_worth:
            worth.value_stores(street, inputs, self.queue[: now.queued], self.prospect)
        return now.queued

    def open_devices(self, kind: int) -> None:
        """Give each device of this kind its range of power, and queue those that have a turn.

        The turns begin at a different device in each step, so that none always goes first.
        """
        street, now, devices = self.street, copy_of(self.street.now[0]), self.street.devices
        start, end, drawing = street.starts[kind], street.starts[kind + 1], 0
        for index in range(start, end):
            device = copy_of(devices[index])
            open_device(device, now)
            put_back(devices[index], device)
            drawing += (device.is_active != device.takes_turn) | (device.handover_kw != 0)
        for index in range(start, end if drawing or kind == PV else start):
            self.draw_before_turns(index)
        for index in range(start, end):
            street.transformers[devices[index].transformer].meter_kw += devices[index].held_kw
        central = kind == CAR and now.by_laxity and not now.pauses
        first = start if central else start + int(now.step * GOLDEN_RATIO % 1 * (end - start))
        queued = np.uint64(now.queued)
        for low, high in ((first, end), (start, first)):
            for index in range(low, high):
                self.queue[queued], queued = index, queued + np.uint64(devices[index].takes_turn)
        street.now[0].queued = queued

    def draw_before_turns(self, index: int) -> None:
        device = self.street.devices[index]
        draw(self.street, index, device.handover_kw)
        device.handover_kw = 0.0
        if device.takes_turn and device.kind == PV:
            draw(self.street, index, device.min_kw)
        elif device.is_active and not device.takes_turn and device.kind != BATTERY:
            self.leave_uncontrolled(index)

    def leave_uncontrolled(self, index: int) -> None:
        device, hours = self.street.devices[index], self.street.now[0].step_hours
        setpoint_kw = uncontrolled_kw(device, self.street.homes[device.home].load_kw, hours)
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
        gauges.unload(self.street.gauges, self.street.now[0].step)
        for home in range(len(self.street.homes)):
            gauges.add_load(self.street.gauges, home, self.street.homes[home].load_kw)
            gauges.add_kvar(self.street.gauges, home, self.street.homes[home].load_kvar)
        for index in range(len(self.street.devices)):
            device = self.street.devices[index]
            gauges.add_load(self.street.gauges, device.home, device.held_kw)

    def sort_by_rank(self) -> None:
        """By a counting sort: the car with the least laxity goes first."""
        now, devices, places = self.street.now[0], self.street.devices, self.ranks
        unsorted, count = self.queue[len(devices) : len(devices) + now.queued], 0
        for rank in range(len(places)):
            places[rank] = 0
        for turn in range(now.queued):
            unsorted[turn] = self.queue[turn]
            places[np.uint32(devices[unsorted[turn]].rank)] += 1
        for rank in range(len(places)):
            places[rank], count = count, count + places[rank]
        for index in unsorted:
            own = np.uint32(devices[index].rank)
            self.queue[places[own]] = index
            places[own] += 1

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
            read_cables(self.paths, self.flow.branch_loading_percent, self.cable_percent)
        metering.send_reports(self.street, self.readings)
        today.peak_kw = max(today.peak_kw, total_kw)
        today.mean_kw += total_kw / now.steps_per_day
        today.par = today.peak_kw / today.mean_kw if now.has_par and today.mean_kw > 0 else np.nan
        now.step, now.queued = now.step + 1, -1
