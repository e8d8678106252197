"""A street whose devices all act at once for an outside learner, which observes before it acts."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.batch import observe
from gridsim.charging.compiled import Linked
from gridsim.charging.environment import step
from gridsim.engine.kernels import (
    Floats,
    Ints,
    Records,
    kernel,
    kernel_methods,
    layout,
    parallel_kernel,
)
from gridsim.engine.lanes import LANES
from gridsim.engine.reference import Link, States, call
from gridsim.engine.rounds import begin_round, end_round
from gridsim.grid.solvers.abreast import Abreast

GOES_ON, ENDED, DIVERGED = range(3)
ALONE, WAITING, SOLVED = range(3)  # the power flow of a step, which `advance_all` may solve

PROGRESS = layout(next_step=int, end_step=int, power_flow=bool, flow=np.int8)


@kernel_methods
class Episode(NamedTuple):
    """A driver of `environment.step`. A step is opened ahead of it, so that it can be observed."""

    linked: Linked
    progress: Records
    decisions: Floats
    playing: Link  # see batch.py
    paying: Link  # see rewards.py

    def advance(self) -> int:
        """Take the step that is open, if there is one yet."""
        if self.linked.environment.street.now[0].queued >= 0 and not step(self.linked, self):
            return DIVERGED
        return self.look_ahead()

    def look_ahead(self) -> int:
        progress, environment = self.progress[0], self.linked.environment
        day = environment.street.now[0].steps_per_day
        if progress.next_step == progress.end_step:
            return ENDED
        if progress.next_step % day == 0:
            environment.begin_day(progress.next_step // day)
        environment.come_and_go()
        self.linked.open_step()
        progress.next_step += 1
        return GOES_ON

    def handle_events(self) -> None:
        """They came before the observation."""

    def take_turns(self, queued: int) -> None:
        if self.linked.environment.street.now[0].turns_taken <= queued:  # or it is taken up again
            call(self.playing)

    def solve_grid(self) -> bool:
        if self.progress[0].power_flow:
            stage = self.progress[0].flow
            return call(self.linked.solving) != 0 if stage == ALONE else stage == SOLVED
        flow = self.linked.environment.flow
        for index, transformer in enumerate(self.linked.environment.street.transformers):
            flow.transformer_kw[index] = transformer.meter_kw
            flow.loading_percent[index] = 100 * abs(transformer.meter_kw) / transformer.rating_kva
        return True

    def settle(self) -> None:
        call(self.paying)


class Streets(NamedTuple):
    episodes: States
    bounds: Records
    actions: Floats  # by street and device
    outcomes: Ints
    counters: Ints  # see rounds.py
    abreast: Abreast


@parallel_kernel
def advance_all(streets: Streets, observations: Records, thread: int, round_number: int) -> bool:
    """Step this thread's streets, and observe them. True if it has seen the round end."""
    begin_round(streets.counters, thread, round_number)
    count, threads = len(streets.outcomes), len(streets.counters)
    first, end = count * thread // threads, count * (thread + 1) // threads
    for start in range(first, end, LANES):
        group = range(start, min(start + LANES, end))
        for number in group:
            decisions, given = streets.episodes[number].decisions, streets.actions[number]
            for device in range(len(decisions)):
                decisions[device] = given[device]
        if len(streets.abreast.inputs) and start + LANES <= end:
            _solve_abreast(streets, start)
        for number in group:
            episode = streets.episodes[number]
            streets.outcomes[number] = episode.advance()
            episode.progress[0].flow = ALONE
            observe(episode.linked.environment.street, streets.bounds, observations[number])
    return end_round(streets.counters, thread, round_number)


@kernel
def _solve_abreast(streets: Streets, first: int) -> None:
    """If these streets have the same step open, take it up to the power flow, and solve that."""
    group = range(first, first + LANES)
    clock = streets.episodes[first].linked.environment.street.now[0]
    for number in group:
        now = streets.episodes[number].linked.environment.street.now[0]
        if now.queued < 0 or now.step != clock.step:
            return
    for number in group:
        episode = streets.episodes[number]
        episode.progress[0].flow = WAITING
        step(episode.linked, episode)
    solved = streets.abreast.solve(first, clock.step)
    for number in group:
        streets.episodes[number].progress[0].flow = SOLVED if solved else ALONE
