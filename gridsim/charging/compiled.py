"""The compiled loop: a driver of `environment.step` that never returns to Python."""

from typing import Any, NamedTuple

from gridsim.charging.environment import Environment, step, take_turn
from gridsim.engine.kernels import Ints, Records, kernel_methods
from gridsim.engine.reference import Link, call
from gridsim.grid.solvers.circuit import AcState, solve_ac


@kernel_methods
class Linked(NamedTuple):
    """An environment for compiled drivers. They share its long rules, which are slow to compile."""

    environment: Environment
    opening: Link
    closing: Link
    solving: Link

    def open_step(self) -> int:
        return call(self.opening)

    def balance_homes(self) -> None:
        self.environment.balance_homes()

    def close_step(self) -> None:
        call(self.closing)


def link(environment: Environment, ac: AcState | None) -> Linked:
    """`ac` is the compiled solver's state, if that is the solver."""
    opening, closing = (
        Link(r, environment) for r in (Environment.open_step, Environment.close_step)
    )
    return Linked(environment, opening, closing, Link(solve_ac, ac))


@kernel_methods
class Turn(NamedTuple):
    """A controller and one of its devices, which stand for a Mesa agent."""

    controller: Any
    device: int

    def begin_turn(self) -> None:
        self.controller.begin_turn(self.device)

    def decide(self) -> float:
        return self.controller.decide(self.device)

    def apply_setpoint(self, setpoint_kw: float) -> None:
        self.controller.apply_setpoint(setpoint_kw, self.device)

    def end_turn(self) -> None:
        self.controller.end_turn(self.device)


@kernel_methods
class CompiledLoop(NamedTuple):
    """Drives an environment with a compiled controller and the compiled solver."""

    linked: Linked
    controller: Any

    def play(self, days: Ints, totals: Records) -> bool:
        for row, day in enumerate(days):
            self.linked.environment.begin_day(day)
            for _ in range(self.linked.environment.street.now[0].steps_per_day):
                if not step(self.linked, self):
                    return False
            totals[row] = self.linked.environment.today[0]
        return True

    def handle_events(self) -> None:
        self.linked.environment.come_and_go()

    def take_turns(self, queued: int) -> None:
        for turn in range(queued):
            # No index is below 0, and once Numba knows that, it tests none of them.
            take_turn(Turn(self.controller, max(self.linked.environment.queue[turn], 0)))

    def solve_grid(self) -> bool:
        return call(self.linked.solving) != 0

    def settle(self) -> None:
        self.controller.settle()
