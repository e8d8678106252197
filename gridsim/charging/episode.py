"""A street whose devices all act at once for an outside learner, which observes before it acts."""

from typing import NamedTuple

from gridsim.charging.batch import observe
from gridsim.charging.compiled import Linked
from gridsim.charging.environment import step
from gridsim.engine.kernels import Ints, Records, kernel_methods, layout, parallel_kernel
from gridsim.engine.reference import Link, States, call

GOES_ON, ENDED, DIVERGED = range(3)

PROGRESS = layout(next_step=int, end_step=int, power_flow=bool)


@kernel_methods
class Episode(NamedTuple):
    """A driver of `environment.step`. A step is opened ahead of it, so that it can be observed."""

    linked: Linked
    progress: Records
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
        call(self.playing)

    def solve_grid(self) -> bool:
        if self.progress[0].power_flow:
            return call(self.linked.solving) != 0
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
    outcomes: Ints


@parallel_kernel
def advance_all(streets: Streets, observations: Records, first: int, end: int) -> int:
    """Step these streets, and observe them. Returns the highest of their outcomes."""
    highest = GOES_ON
    for number in range(first, end):
        episode = streets.episodes[number]
        streets.outcomes[number] = episode.advance()
        observe(episode.linked.environment.street, streets.bounds, observations[number])
        highest = max(highest, streets.outcomes[number])
    return highest
