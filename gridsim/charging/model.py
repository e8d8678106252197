"""The Mesa model of a street: one step is a control interval, and one episode is a day."""

from collections.abc import Generator, Iterable, Sequence
from functools import cached_property
from itertools import compress
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.charging.agents import Charger, DwlCharger
from gridsim.charging.assembly import create_environment, create_run_history
from gridsim.charging.compiled import CompiledLoop, Linked, link
from gridsim.charging.controller import BatchDriver, Controller
from gridsim.charging.controllers.objectives import OWN_CODE
from gridsim.charging.controllers.saved import policies_table, restore
from gridsim.charging.controllers.team import policy_class, policy_weights
from gridsim.charging.environment import Environment, step
from gridsim.charging.features import SIGNALS
from gridsim.charging.inputs.fleet import played_days
from gridsim.charging.results.audit import audit
from gridsim.charging.results.metrics import measure, notices
from gridsim.charging.street import Street
from gridsim.devices.device import NEVER
from gridsim.devices.own import DEVICE_KIND, Device
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Records, as_python
from gridsim.engine.overrides import find_override
from gridsim.engine.simulation import Simulation
from gridsim.engine.turns import Turns
from gridsim.errors import InputError, RunError
from gridsim.grid.distribution.gauges import add_load
from gridsim.grid.solver import NotConvergedError
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.learning.dwl import rest
from gridsim.learning.tables import transfers_table
from gridsim.registry import is_built_in, registered

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

Measures = tuple[dict[str, Any], dict[str, pd.DataFrame]]

FLAGS = {
    "meter": "with_levels",
    "fill_level": "with_fill_level",
    "worth": "with_worth",
    "cables": "with_cables",
}

_step = as_python(step)


class ChargingModel(Simulation):
    case: "ChargingCase"
    environment: Environment
    street: Street
    physics: BoundKernels  # of the environment

    def __init__(self, case: "ChargingCase", label: str, run: int = 0, outside: Any = None) -> None:
        """`outside` is the `Controller` that stands for an RL environment's learners."""
        super().__init__(case, label, run)
        self.label, kind = label, outside or self.agent_class
        self.audited_runs = range(run, run + 1)  # whose sampled steps are kept: see repeats.py
        self._in_batch = issubclass(kind, Controller)
        self.agent_class = Charger if self._in_batch else kind
        self.solver = case.solver_class(case.feeder.for_solver)
        self.solver.keep_steps(len(case.evaluation_steps))
        self.solves_compiled = type(self.solver) is CompiledSolver
        is_dwl = issubclass(kind, DwlCharger)
        self.local_policies = list(policy_weights(case, label)) if is_dwl else []
        signals, kinds = kind.needs(case, label)
        self._create_environment(signals, kinds, may_read_more=not outside)
        self.played_days = played_days(self.environment.visits, case.calendar)
        self.steps_per_episode, self.evaluation_episodes = case.steps_per_day, len(self.played_days)
        self.training_episodes = case.scenario.training_days if kind.learns else 0
        self.notices += [*case.notices, *self.solver.notices]
        self.extras: list[Measures] = []  # what the controller adds to the results
        self.controller = self.agent_class.create_controller(self, case.seeds(run, "agents"))
        self.rules, self.sight = BoundKernels(self.controller), BoundKernels(self.street)
        self._bind_environment()
        self.chargers: list[Charger] = self.create_agents(
            range(0 if outside else case.device_count)
        )
        self._turns = Turns(self.chargers, self.random)
        self.devices: list[Device] = [  # the user's own
            registered(DEVICE_KIND)[group.name](
                self, row, case.scenario.devices[group.name].model_extra
            )
            for group in case.groups
            if group.key.startswith("devices.")
            for row in group.rows
        ]
        if label in case.saved_policies:
            restore(self.controller, self.local_policies, case.saved_policies[label], run)
        self._now, self._load_kw = self.street.now[0], self.street.load_kw
        self._loads = self._load_kw.tobytes()
        self._steps, self._turns_taken = self.street.now["step"], self.street.now["turns_taken"]
        self._step_s, self._all_steps = 60.0 * case.scenario.step_minutes, len(case.conditions)
        self._as_trained: tuple[Records, Records] | None = None
        self.batch = BatchDriver(self, kind(self)) if self._in_batch and not outside else None

    def deciders(self) -> list[Any]:
        if self.batch:
            return [self.batch.controller]
        return list(compress(self.chargers, self.street.devices["managed_from"] < NEVER))

    def draws(self) -> bytes:
        """The devices and visits that this run's seed gave, until the first step changes them."""
        drawn = self.street.devices.copy(), self.environment.visits
        return b"".join(rows[name].tobytes() for rows in drawn for name in rows.dtype.names)

    def add_load(self, home: int, load_kw: float) -> None:
        """From now on, this home draws that much more. A negative load takes it off again."""
        street, homes = self.street, len(self.street.load_kw)
        if home not in range(homes) or not isfinite(load_kw):
            raise InputError(f"add_load takes a home from 0 to {homes - 1}, and a finite load_kw.")
        transformer = street.transformers[self.case.feeder.home_transformers[home]]
        self.environment.added_kw[home] += load_kw
        transformer["added_kw"] += load_kw
        if self._now["queued"] >= 0:  # the step is under way
            street.load_kw[home] += load_kw
            for field in ("base_kw", "fixed_kw", "meter_kw", "load_kw"):
                transformer[field] += load_kw
            BoundKernels(street.gauges)[add_load](int(home), float(load_kw))

    @property
    def transfers(self) -> pd.DataFrame:
        """The messages that DWL chargers have sent so far, by sender and receiver."""
        return transfers_table(self.controller.team)

    def begin_phase(self, learning: bool) -> None:
        self._now["learning"], self._now["step"] = learning, NEVER
        means = self.street.meters, self.street.habits
        if self._as_trained is not None:  # an evaluation leaves the running means as it found them
            means[0][:], means[1][:] = self._as_trained
        self._as_trained = None if learning else (means[0].copy(), means[1].copy())
        if not self._in_batch and self._runs_users_code():  # they may read any feature
            self._listen(SIGNALS.keys() - ({"worth"} if not self.case.has_worth else set()))
        for device in self.devices:
            device.reseed(self.case.seeds(self.run, f"device.{device.index}.{learning}"))
        if not learning:  # a new one, as the tables of an earlier evaluation share its memory
            history = create_run_history(self.case, self.audited_runs, self.case.evaluation_steps)
            self.environment = self.environment._replace(history=history)
            self._bind_environment()

    def begin_episode(self, episode: int) -> None:
        self.physics.begin_day(self._begin(episode))
        self._traffic_runs = False
        learning = self.learning and not self._in_batch
        self._learners = (
            {c.index for c in self.chargers if c.has_own_learn()} if learning else set()
        )

    def control(self) -> None:
        if not _step(self.physics, self):
            raise self.diverged()
        self._loads = self._load_kw.tobytes()

    # The model as the driver of `environment.step`.

    def take_turns(self, queued: int) -> None:
        if self.batch:
            if self._turns_taken.item() < queued:
                self.batch.take_turns()
        elif queued:
            self._turns.take(self.environment.queue[self._turns_taken.item() : queued].tolist())

    def handle_events(self) -> None:
        if self._in_batch:
            self.physics.come_and_go()
        elif not self._traffic_runs:  # the day has begun, or an exception has ended the process
            self._traffic_runs = True
            self.env.process(self._traffic())
        super().handle_events()
        if self._load_kw.tobytes() != self._loads and self._now["queued"] < 0:
            self._loads = self.street.load_kw.tobytes()
            raise RunError(
                "Something changed the homes' load_kw, which every step sets afresh. "
                "Call model.add_load(home, load_kw) instead."
            )

    def solve_grid(self) -> bool:
        try:
            self.solver.solve_with_series(self._step_s * (self._steps.item() % self._all_steps))
        except NotConvergedError:
            return False
        return True

    def settle(self) -> None:
        self.rules.settle()
        if self.batch and self.learning:
            self.batch.settle()
        if self._learners:
            for index in self.environment.queue[: self._now["queued"]].tolist():
                if index in self._learners:
                    self.chargers[index].learn(self.chargers[index].reward())

    def run_compiled(self, first_episode: int, totals: Records) -> None:
        while len(totals):  # training may go round its days again
            first = self._begin(first_episode)
            days = np.arange(
                first, self.case.first_evaluation_day if self.learning else self.case.days
            )
            if not self._loop.play(days[: len(totals)], totals):
                raise self.diverged()
            first_episode, totals = first_episode + len(days), totals[len(days) :]
        self._loads = self.street.load_kw.tobytes()

    def measure(self) -> Measures:
        history, audits = self.environment.history, isinstance(self.solver, CompiledSolver)
        maps = audit(self.case, history, with_map=self.run == 0) if audits else {}
        metrics, tables = measure(self.case, self.environment)
        tables |= maps
        metrics["messages"] = 0
        if self.local_policies:
            tables["policies"] = policies_table(
                self.controller, (self._as_trained or [self.street.meters])[0], self.local_policies
            )
            tables["transfers"] = self.transfers
            metrics["messages"] = tables["transfers"]["messages"].sum()
            if self.training_episodes and tables["policies"].empty:
                self.notices.append(
                    "No device had a turn in the training days, so nothing was learned."
                )
        self.notices += notices(self.case, metrics, tables)
        for more_metrics, more_tables in (*self.extras, self.solver.measure(len(tables["grid"]))):
            metrics, tables = metrics | more_metrics, tables | more_tables
        return metrics, tables

    def needs_mesa(self) -> str | None:
        if not isinstance(self.solver, CompiledSolver) or find_override([self.solver]):
            handed_over = type(self.solver) is PandapowerSolver
            return (
                f"the solver is {'pandapower' if handed_over else self.case.scenario.grid.solver}"
            )
        return self._runs_users_code()

    def _create_environment(
        self, signals: set[str], kinds: Sequence[str], may_read_more: bool
    ) -> None:
        """An agent or a policy of the user's may read the network, so it has the gauges too."""
        case, classes = self.case, [self.agent_class, *map(policy_class, self.local_policies)]
        gauges = case.gauges_for(
            signals if all(map(is_built_in, classes)) else {*signals, "network"}
        )
        flow = self.solver.flow.of_homes(len(case.feeder.home_loads))
        share = getattr(self.method, "participation", 1.0)
        self.environment = create_environment(
            case, self.run, flow, share, kinds, gauges, signals, may_read_more
        )
        self.street, self.totals = self.environment.street, self.environment.today
        is_users = not (signals or is_built_in(self.agent_class))
        self.street.now["by_laxity"] = is_users or bool(signals & {"fill_level", "pause"})
        self.street.now["pauses"] = "pause" in signals
        self._listen(signals)

    def _listen(self, signals: Iterable[str]) -> None:
        """Have these signals worked out in every step from now on. See features.py."""
        for signal in FLAGS.keys() & set(signals):
            self.street.now[FLAGS[signal]] = True

    def _runs_users_code(self) -> str | None:
        if self.batch:
            return f"{type(self.batch.controller).__name__} decides in Python"
        for number, name in enumerate(self.local_policies):
            if self.controller.objectives["code"][number] == OWN_CODE:
                return f"the policy '{name}' is your own code"
        return super().needs_mesa()

    def close(self) -> None:
        self.solver.close()
        super().close()

    @cached_property
    def linked(self) -> Linked:
        if not isinstance(self.solver, CompiledSolver):
            return link(self.environment, None)
        return link(self.environment, self.solver.state_on_clock(self.street.now["step"]))

    @cached_property
    def _loop(self) -> BoundKernels:
        return BoundKernels(CompiledLoop(self.linked, self.controller))

    def _bind_environment(self) -> None:
        self.physics = BoundKernels(self.environment)
        for stale in ("linked", "_loop"):
            self.__dict__.pop(stale, None)

    def _begin(self, episode: int) -> int:
        """The episode's day. Learners rest if it does not follow the last one."""
        if self.learning:  # training beyond the scenario's days goes round them again
            days_back = self.training_episodes - episode % self.training_episodes
            day = self.case.first_evaluation_day - days_back
        else:
            day = self.played_days[episode]
        if self.local_policies and self._now["step"] != day * self.steps_per_episode:
            learners = BoundKernels(self.controller.team.learners)
            for index in range(self.case.device_count):
                learners[rest](index)
        return day

    def _traffic(self) -> Generator[Any, None, None]:
        """A SimPy process: the day's arrivals and departures."""
        events, here, visits = (
            self.street.devices[k] for k in ("event_step", "plugged_in", "visit")
        )
        step = int(self._now["step"])
        end = step - self.step_in_episode + self.steps_per_episode
        while (due := int(events.min(initial=NEVER))) < end:
            yield self.env.timeout(max(due - step, 0))
            step, self._traffic_runs = max(due, step), False
            for index in np.flatnonzero(events <= step).tolist():
                was = here.item(index), visits.item(index)
                self.chargers[index].depart() if was[0] else self.chargers[index].arrive()
                if was == (here.item(index), visits.item(index)):
                    raise RunError("A charger's arrive() and depart() must call those of super().")
            self._traffic_runs = True

    def diverged(self) -> RunError:
        time = self.case.time_of(self._now["step"])
        load_kw, rating_kva = (self.street.transformers[k].sum() for k in ("load_kw", "rating_kva"))
        message = (
            f"The power flow did not converge at {time:%Y-%m-%d %H:%M}, with {load_kw:,.0f} kW on "
            f"{rating_kva:,.0f} kVA of transformers. The network may be too weak for this load: "
            "strengthen it under `grid`, or lower fleet.count or fleet.charger_kw."
        )
        if isinstance(self.solver, CompiledSolver):
            message += " Close to voltage collapse, `grid.solver: pandapower` may still solve it."
        return RunError(message)
