"""The phases of an hour, which the Mesa agents call one by one, and the compiled loop over them."""

from typing import NamedTuple

from gridsim.compiled import Records, kernel
from gridsim.dispatch import plant, q_learning


class World(NamedTuple):
    plant: plant.Plant
    learners: q_learning.Learners


@kernel
def begin_day(world: World) -> None:
    plant.begin_day(world.plant)


@kernel
def observe(world: World, unit: int) -> None:
    q_learning.observe(world.plant, world.learners, unit)


@kernel
def decide(world: World, unit: int) -> float:
    return q_learning.decide(world.plant, world.learners, unit)


@kernel
def generate(world: World, unit: int, power_mw: float) -> None:
    world.plant.power_mw[world.plant.now[0].hour, unit] = power_mw


@kernel
def settle(world: World) -> None:
    plant.settle(world.plant)


@kernel
def reward(world: World, unit: int) -> float:
    return q_learning.reward(world.plant, world.learners, unit)


@kernel
def learn(world: World, unit: int, reward: float) -> None:
    q_learning.learn(world.plant, world.learners, unit, reward)


@kernel
def end_hour(world: World) -> None:
    plant.end_hour(world.plant)
    now = world.plant.now[0]
    if now.learning and now.hour == len(world.plant.demand_mw):
        q_learning.decay(world.learners)


@kernel
def play(world: World, totals: Records) -> None:
    """`DispatchModel.control`, for every hour of `len(totals)` days."""
    units, slack = len(world.plant.system.units), world.plant.system.slack
    for day in range(len(totals)):
        begin_day(world)
        for _ in range(len(world.plant.demand_mw)):
            for unit in range(units):
                if unit != slack:
                    observe(world, unit)
                    generate(world, unit, decide(world, unit))
            settle(world)
            for unit in range(units):
                if unit != slack and world.plant.now[0].learning:
                    learn(world, unit, reward(world, unit))
            end_hour(world)
        totals[day] = world.plant.totals[0]
