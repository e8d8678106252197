"""The Mesa model of a street: one step is a control interval, and one episode is a day."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.charging import loop
from gridsim.charging.agents import Charger
from gridsim.charging.audit import audit
from gridsim.charging.dwl import create_learners
from gridsim.charging.history import create_history
from gridsim.charging.metrics import measure
from gridsim.compiled import BoundKernels, Records
from gridsim.errors import RunError
from gridsim.grid.circuit import CompiledSolver
from gridsim.grid.solver import NotConvergedError
from gridsim.overrides import find_override
from gridsim.simulation import Simulation

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


class ChargingModel(Simulation):
    case: "ChargingCase"

    def __init__(self, case: "ChargingCase", label: str, run: int = 0) -> None:
        super().__init__(case, label, run)
        scenario = case.scenario
        self.steps_per_episode = case.steps_per_day
        self.training_episodes = scenario.training_days if self.agent_class.learns else 0
        self.evaluation_episodes = scenario.evaluation_days
        self.street = case.create_street(run)
        self.solver = case.solver_class(case.feeder)
        self.history = create_history(
            case.first_evaluation_day * case.steps_per_day,
            scenario.evaluation_days * case.steps_per_day,
            len(self.street.cars),
        )
        learners = create_learners(self.method, self.street, case.seeds(run, "agents"))
        rule = self.agent_class.rule
        self.world = loop.World(rule, self.street, self.solver.flow, learners, self.history)
        self.rules = BoundKernels(self.world)
        self.totals = self.street.today
        self.notices += self.solver.notices
        self.chargers: list[Charger] = [
            self.agent_class(self, car) for car in range(len(self.street.cars))
        ]
        self._day_start_step = 0

    def begin_phase(self, learning: bool) -> None:
        self.street.now["learning"], self.street.now["step"] = learning, -1

    def begin_episode(self, episode: int) -> None:
        day = self._day_of(episode)
        self.rules[loop.begin_day](day)
        self._day_start_step = day * self.steps_per_episode
        for charger in self.chargers:
            self.env.process(self._come_and_go(charger))

    def control(self) -> None:
        for car in self.street.waiting[: self.rules[loop.open_step]()].tolist():
            self.chargers[car].step()
        try:
            self.solver.solve(60.0 * self.case.scenario.step_minutes * self.env.now)
        except NotConvergedError:
            raise self._diverged() from None
        self.rules[loop.close_step]()

    def run_compiled(self, first_episode: int, totals: Records) -> None:
        assert isinstance(self.solver, CompiledSolver)
        days = np.array([self._day_of(first_episode + row) for row in range(len(totals))])
        if not loop.play(self.world, self.solver.state, days, totals):
            raise self._diverged()

    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        if isinstance(self.solver, CompiledSolver):
            audit(self.case, self.history, self.rng)
        metrics, tables = measure(self.case, self.history)
        solver_metrics, solver_tables = self.solver.measure(len(self.history.grid))
        return metrics | solver_metrics, tables | solver_tables

    def needs_mesa(self) -> str | None:
        if not isinstance(self.solver, CompiledSolver) or find_override([self.solver]):
            return f"the solver is {self.case.scenario.grid.solver}"
        return super().needs_mesa()

    def close(self) -> None:
        self.solver.close()
        super().close()

    def _day_of(self, episode: int) -> int:
        """Training beyond the scenario's days goes round them again."""
        if self.learning:
            episode = episode % self.training_episodes - self.training_episodes
        return self.case.first_evaluation_day + episode

    def _come_and_go(self, charger: Charger) -> Any:
        """A SimPy process: one car's arrivals and departures for the day."""
        next_event_step, step = self.rules[loop.next_event_step], self._day_start_step
        day = range(step, step + self.steps_per_episode)
        while (event_step := next_event_step(charger.index)) in day:
            if event_step > step:
                yield self.env.timeout(event_step - step)
                step = event_step
            if self.street.cars["plugged_in"][charger.index]:
                charger.depart()
            else:
                charger.arrive()

    def _diverged(self) -> RunError:
        time = self.case.time_of(self.street.now["step"][0])
        return RunError(
            f"The power flow did not converge at {time:%Y-%m-%d %H:%M}. "
            "The network may be too weak for this load."
        )
