"""A street whose devices all act at once for an outside learner, which observes before it acts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.charging.controllers import regrets
from gridsim.charging.controllers.objectives import TRANSFORMER, reward_of
from gridsim.charging.environment import Environment, Linked, step
from gridsim.charging.features import Features, read
from gridsim.charging.street import Street
from gridsim.engine.kernels import Ints, Records, kernel, kernel_methods, layout, parallel_kernel
from gridsim.engine.reference import call
from gridsim.grid.extremes import FULL_LOAD_PERCENT

COST = -2  # an objective beside DWL's policies
OVERLOAD_COST = 1000.0  # more than a steadier load is worth to a charger in a month
GOES_ON, ENDED, DIVERGED = range(3)

PROGRESS = layout(next_step=int, end_step=int, power_flow=bool)


@kernel
def _cost(seen: Features, wear_cost: float) -> float:
    """What its power adds to its home's bill in this step."""
    with_it = regrets.home_cost(seen, seen.power_kw) + wear_cost * max(-seen.power_kw, 0.0)
    return (with_it - regrets.home_cost(seen, 0.0)) * seen.step_hours


@kernel
def _pay(street: Street, index: int, objectives: Ints, rewards: NDArray[np.float32]) -> None:
    """Each reward is judged by the true load, however late the readings are."""
    meter = street.meters[index]
    age_steps, meter.age_steps = meter.age_steps, 0
    for place, objective in enumerate(objectives):
        if objective == COST:
            rewards[place] = -_cost(read(street, index), street.devices[index].wear_cost)
        else:
            rewards[place] = reward_of(street, index, objective, True)
    meter.age_steps = age_steps


@kernel_methods
class Episode(NamedTuple):
    """A driver of `environment.step`. A step is opened ahead of it, so that it can be observed."""

    environment: Environment
    observing: Any  # links to the rules of a `Batch`, which are compiled for its features
    playing: Any
    linked: Linked
    progress: Records
    objectives: Ints
    rewards: NDArray[np.float32]  # by device and objective

    def look_ahead(self) -> int:
        """Open the next step, and observe it."""
        progress, day = self.progress[0], self.environment.street.now[0].steps_per_day
        ended = progress.next_step == progress.end_step
        if not ended:
            if progress.next_step % day == 0:
                self.environment.begin_day(progress.next_step // day)
            self.environment.come_and_go()
            self.linked.open_step()
            progress.next_step += 1
        call(self.observing)
        return ENDED if ended else GOES_ON

    def handle_events(self) -> None:
        """They came before the observation."""

    def take_turns(self, queued: int) -> None:
        call(self.playing)

    def solve_grid(self) -> bool:
        if self.progress[0].power_flow:
            return call(self.linked.solving) != 0
        flow = self.environment.flow
        for index, transformer in enumerate(self.environment.street.transformers):
            flow.transformer_kw[index] = transformer.meter_kw
            flow.loading_percent[index] = 100 * abs(transformer.meter_kw) / transformer.rating_kva
        return True

    def settle(self) -> None:
        """Pay the rewards. An overloaded line counts against every device that drew power."""
        street, flow, lines = self.environment.street, self.environment.flow, 0
        for index in range(len(self.rewards)):
            for place in range(len(self.objectives)):
                self.rewards[index, place] = 0.0
        for percent in flow.branch_loading_percent:
            lines += percent > FULL_LOAD_PERCENT
        for index in self.environment.queue[: street.now[0].queued]:
            _pay(street, index, self.objectives, self.rewards[index])
            device, rated = street.devices[index], self.environment.history.rated
            percent = flow.loading_percent[device.transformer] * rated[device.transformer]
            if device.power_kw > 0 and (percent > FULL_LOAD_PERCENT or lines):
                for place, objective in enumerate(self.objectives):
                    self.rewards[index, place] -= OVERLOAD_COST * (objective == TRANSFORMER)


@kernel
def advance(episode: Episode) -> int:
    return episode.look_ahead() if step(episode.linked, episode) else DIVERGED


@parallel_kernel
def advance_all(links: Ints, outcomes: Ints) -> None:
    """Step each of many episodes, from its link to `advance`."""
    for number in range(len(links)):
        outcomes[number] = call(links[number])
