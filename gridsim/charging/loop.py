"""The phases of a step, which the Mesa agents call one by one, and the compiled loop over them."""

from typing import NamedTuple

from gridsim.charging import dwl, history, street
from gridsim.compiled import Ints, Records, kernel
from gridsim.grid.circuit import AcState, solve_ac
from gridsim.grid.solver import Flow

UNCONTROLLED, DWL = range(2)


class World(NamedTuple):
    rule: int
    street: street.Street
    flow: Flow
    learners: dwl.Learners
    history: history.History


@kernel
def begin_day(world: World, day: int) -> None:
    street.begin_day(world.street, day)


@kernel
def next_event_step(world: World, car: int) -> int:
    return street.next_event_step(world.street, car)


@kernel
def arrive(world: World, car: int) -> None:
    street.arrive(world.street, car)


@kernel
def depart(world: World, car: int) -> None:
    street.depart(world.street, car)


@kernel
def open_step(world: World) -> int:
    waiting = street.open_step(world.street, world.flow)
    if world.rule == DWL:
        dwl.broadcast(world.street, world.learners)
    return waiting


@kernel
def observe(world: World, car: int) -> None:
    dwl.observe(world.street, world.learners, car)


@kernel
def learn(world: World, car: int) -> None:
    dwl.learn(world.learners, car)


@kernel
def decide(world: World, car: int) -> bool:
    return world.rule == UNCONTROLLED or dwl.decide(world.street, world.learners, car)


@kernel
def charge(world: World, car: int, on: bool) -> None:
    street.charge(world.street, world.flow, car, on)


@kernel
def reward(world: World, car: int) -> None:
    dwl.reward(world.street, world.learners, car)


@kernel
def transfer(world: World, car: int) -> None:
    dwl.transfer(world.learners, car)


@kernel
def close_step(world: World) -> None:
    if not world.street.now[0].learning:
        history.record(world.history, world.street, world.flow)
    street.close_step(world.street, world.flow)


@kernel
def play(world: World, ac: AcState, days: Ints, totals: Records) -> bool:
    """`ChargingModel.control`, for every step of these days. False if the power flow diverges."""
    now, cars = world.street.now[0], world.street.cars
    training = world.rule == DWL and now.learning
    for row, day in enumerate(days):
        begin_day(world, day)
        for _ in range(now.steps_per_day):
            for car in range(len(cars)):
                while next_event_step(world, car) == now.step:
                    if cars[car].plugged_in:
                        depart(world, car)
                    else:
                        arrive(world, car)
            for car in world.street.waiting[: open_step(world)]:
                if world.rule == DWL:
                    observe(world, car)
                if training:
                    learn(world, car)
                charge(world, car, decide(world, car))
                if training:
                    reward(world, car)
                    transfer(world, car)
            if not solve_ac(ac):
                return False
            close_step(world)
        totals[row] = world.street.today[0]
    return True
