"""What every kind of scenario is made of: a case, a Mesa model on a SimPy clock, and its agents."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Self

import mesa
import numpy as np
import pandas as pd
import simpy
from mesa.agent import AgentSet
from numba.core.event import install_timer
from simpy.events import URGENT

from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Records
from gridsim.engine.overrides import find_override, overridden
from gridsim.errors import InputError, RunError
from gridsim.registry import agent_classes
from gridsim.scenario.base import Method, Scenario

BATCH_AGENT_STEPS = 200_000  # Python sees Ctrl-C only between calls to the compiled loop
# Tables that a method may lack, and names that Windows gives no file.
RESERVED: tuple[str, ...] = ("runs", "summary", "policies", "transfers", "bounds", "network_map")
RESERVED += ("aux", "con", "nul", "prn")
# During a run, where the study's workers on this machine may leave answers for one another.
SHARED_FOLDER = ContextVar[Path | None]("shared_folder", default=None)


@dataclass(frozen=True)
class Metric:
    """A column of runs.csv, and how the comparison table shows it."""

    name: str
    title: str
    unit: str = ""
    decimals: int = 0


@dataclass
class Outcome:
    """One run of one method. The runner adds the `method` and `run` columns."""

    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    notices: list[str]


class Case(ABC):
    """A scenario with its data read and checked, shared by all of its methods and runs."""

    scenario_class: ClassVar[type[Scenario]]
    metrics: ClassVar[tuple[Metric, ...]]  # the comparison table's columns
    other_metrics: ClassVar[Sequence[str]] = ()  # the rest of runs.csv, which `limits` may name too
    features: ClassVar[Any] = None  # the table of what its agents can see
    notices: Sequence[str] = ()  # about the data, for every run to repeat
    run_bytes = 0  # the most memory that one run takes, where that can be much

    def __init__(self, scenario: Any) -> None:
        self.scenario = scenario

    @abstractmethod
    def model(self, label: str, run: int = 0) -> "Simulation":
        """A new, untrained model of the method with this label."""

    def perform(self, label: str, run: int) -> Outcome:
        """Train and evaluate one run. Runs may share parts of their outcomes."""
        with self.model(label, run) as model:
            return model.perform()

    def network(self) -> Any:
        """Its pandapower network, if any. A check does without, as the import takes seconds."""
        return None

    def solver_metrics(self) -> Iterable[str]:
        """The columns of runs.csv that the grid's solver adds."""
        return ()

    def seeds(self, run: int, purpose: str) -> np.random.SeedSequence:
        """Randomness for one purpose in one run. It is the same for every method."""
        return np.random.SeedSequence(self.scenario.seed, spawn_key=(run, *purpose.encode()))


class Agent(mesa.Agent):
    """An agent whose state is row `index` of its model's arrays."""

    kind: ClassVar[str]
    Settings: ClassVar[type[Method]] = Method  # the keys that its methods accept
    physical: ClassVar[tuple[str, ...]] = ()  # members that only report what the scenario sets

    def __init__(self, model: "Simulation", index: int) -> None:
        super().__init__(model)
        self.index = index
        self.settings = model.method
        self.rules, self.sight = model.rules, model.sight

    def end_episode(self) -> None:
        """Called after each episode of training."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables of its own, by name. Each is saved with the results, under a column `agent`."""
        return {}

    def remove(self) -> None:
        raise RunError(
            f"A {type(self).__name__} cannot be removed: the model cannot do without it."
        )


class Simulation(mesa.Model, ABC):
    """One run of one method: episodes of training, then episodes of evaluation.

    `step` moves the SimPy clock, `env`, one control interval. `train` and `evaluate` play whole
    episodes, through `step` or through a compiled loop over the same rules.
    """

    # A subclass sets these.
    steps_per_episode: int
    training_episodes: int
    evaluation_episodes: int
    rules: BoundKernels  # of the agents' controller
    sight: Any = None  # the same, of the state that their features are read from
    totals: Records  # one row, the episode's objectives: a row of learning.parquet

    def __init__(self, case: Case, label: str, run: int) -> None:
        super().__init__(rng=int(case.seeds(run, "mesa").generate_state(1)[0]))
        self.case: Any = case
        self.run = run
        self.method: Any = case.scenario.methods[label]
        self.agent_class: Any = agent_classes(case.scenario.kind)[self.method.type]
        self.env = simpy.Environment()
        self.learning: bool | None = None  # None until training or evaluation starts
        self.episodes_trained = 0
        self.episodes_evaluated = 0
        self.step_in_episode = 0
        self.train_s = 0.0
        self.notices: list[str] = []
        self.own_agents = AgentSet([], self.random)  # the user's, stepped before ours
        self._has_own_agents = False  # quicker to ask than the set
        self._ours: list[Any] | None = None
        self._curve: list[Records] = []
        self._episode_begun = False
        self._tick = self.env.timeout(0)  # scheduled again in each step, to move the clock on
        self.env.step()
        self._error: BaseException | None = None
        self._step_in_mesa, self.step = self.step, self._step_or_raise  # type: ignore[method-assign]

    def create_agents(self, indices: Iterable[int]) -> list[Any]:
        """The method's agents. An override that nothing would obey is refused."""
        self._ours = agents = [self.agent_class(self, index) for index in indices]
        replaced = overridden(agents[0]) if agents else []
        for name in replaced:
            is_property = any(
                isinstance(vars(c).get(name), property) for c in self.agent_class.mro()
            )
            if name in self.agent_class.physical or (is_property and "decide" not in replaced):
                raise InputError(
                    f"{self.agent_class.__name__}.{name} would change nothing: the physics and the "
                    "built-in decisions take it from the scenario. Set it there, or rename yours."
                )
        return agents

    def register_agent(self, agent: mesa.Agent) -> None:
        if isinstance(agent, Agent) and self._ours is not None:
            raise RunError(
                f"There is no device for a further {type(agent).__name__}. Add one to the scenario."
            )
        super().register_agent(agent)
        if not isinstance(agent, Agent):
            self.own_agents.add(agent)
            self._has_own_agents = True

    def deregister_agent(self, agent: mesa.Agent) -> None:
        super().deregister_agent(agent)
        self.own_agents.discard(agent)

    @abstractmethod
    def begin_phase(self, learning: bool) -> None:
        """Start training or evaluation from a physical state that owes nothing to the other."""

    @abstractmethod
    def begin_episode(self, episode: int) -> None:
        """Prepare this episode of the phase, and schedule its events on `env`."""

    @abstractmethod
    def control(self) -> None:
        """One control step, which begins with `handle_events`."""

    @abstractmethod
    def run_compiled(self, first_episode: int, totals: Records) -> None:
        """Play `len(totals)` episodes in the compiled loop, and store each one's totals."""

    @abstractmethod
    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """The metrics and tables of a finished evaluation."""

    def step(self) -> None:
        """Advance one control interval. After an exception, it takes up the same one again."""
        try:
            self._advance()
        except BaseException as error:  # Mesa 3.5 would never schedule another step
            self._error = error

    def handle_events(self) -> None:
        """The SimPy events that are due now, and then the user's own agents."""
        while self.env.peek() <= self.env.now:
            self.env.step()
        if self._has_own_agents:
            self.own_agents.do("step")

    def start(self, learning: bool) -> None:
        """Resume training, or begin a new evaluation, once the current episode has ended."""
        while self._episode_begun:
            self.step()
        if not (learning and self.learning):
            self.learning, self.episodes_evaluated, self.running = learning, 0, True
            self.begin_phase(learning)

    def abandon_episode(self) -> None:
        """Let the next step begin the current episode again."""
        self.step_in_episode, self._episode_begun = 0, False

    def train(self, episodes: int | None = None) -> None:
        """Train for this many episodes; by default, those that the scenario still asks for."""
        if self.training_episodes == 0:
            return
        self.start(learning=True)
        if episodes is None:
            episodes = self.training_episodes - self.episodes_trained
        if episodes > 0:
            compiled = self._use_compiled_loop("auto", "compiled")
            with self._timing_training():
                self._play(episodes, compiled)

    def evaluate(self) -> Outcome:
        """Play the evaluation episodes without learning or exploring, and measure them."""
        self.start(learning=False)
        # A learner's loop is compiled already. A rule's would take longer to compile than it saves.
        engines = ["auto"] if self.run > 0 and self.episodes_trained else []
        self._play(self.evaluation_episodes, self._use_compiled_loop("compiled", *engines))
        metrics, tables = self.measure()
        agent_steps = self.episodes_trained * self.steps_per_episode * len(self._ours or ())
        metrics |= {"train_s": self.train_s, "train_agent_steps": agent_steps}
        tables["learning"] = self.learning_curve()
        return Outcome(metrics, tables | self._own_tables(tables), self.notices)

    def perform(self) -> Outcome:
        self.train()
        return self.evaluate()

    def deciders(self) -> list[Any]:
        """Whatever has an `end_episode` and `tables`."""
        return self._ours or []

    def learning_curve(self) -> pd.DataFrame:
        """The objectives of each training episode so far, exploration included."""
        curve = pd.DataFrame(np.concatenate([self.totals[:0], *self._curve]))
        curve.insert(0, "episode", np.arange(len(curve)))
        return curve

    def needs_mesa(self) -> str | None:
        """Why the compiled loop would not do what this model does, if so."""
        if override := find_override([self, *(self._ours or ())]):
            return f"{override} is your own code"
        if self.own_agents:
            return "the model has agents of your own"
        if any(event.callbacks for *_, event in self.env._queue):
            return "the SimPy clock has events of your own"
        if len(getattr(self, "_event_list", ())) > 1:  # Mesa 3.5's, whose first is `step`
            return "Mesa's clock has events of your own"
        return None

    def close(self) -> None:
        """Release what the model holds."""
        getattr(mesa.Agent, "_ids", {}).pop(self, None)  # Mesa 3.3 keeps models alive here

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _episode(self) -> int:
        return self.episodes_trained if self.learning else self.episodes_evaluated

    def _step_or_raise(self) -> None:
        self._step_in_mesa()
        error, self._error = self._error, None
        if error:
            raise error

    def _advance(self) -> None:
        if self.learning is None:
            self.start(learning=self.training_episodes > 0)
        if not self.running:
            return
        if self._tick.callbacks is None:  # or else this step is already controlled
            if not self._episode_begun:
                self.begin_episode(self._episode)
                self._episode_begun = True
            self.control()
            self._tick.callbacks = []
            self.env.schedule(self._tick, URGENT, 1)
        while self._tick.callbacks is not None:
            self.env.step()
        self.step_in_episode = (self.step_in_episode + 1) % self.steps_per_episode
        if self.step_in_episode == 0:
            self._episode_begun = False
            self._count_episodes(self.totals.copy())
            for learner in self.deciders() if self.learning else ():
                learner.end_episode()

    def _own_tables(self, taken: Iterable[str]) -> dict[str, pd.DataFrame]:
        parts: dict[str, list[pd.DataFrame]] = {}
        for learner in self.deciders():
            for name, table in learner.tables().items():
                if not re.fullmatch("[a-z][a-z0-9_]*", str(name)) or name in {*taken, *RESERVED}:
                    raise RunError(
                        f"{type(learner).__name__}.tables() gave the name {name!r}. Use lower-case "
                        "letters, digits and _, and none that gridsim or Windows reserves."
                    )
                table = pd.DataFrame(table).rename(columns=str)
                table = table.reset_index(drop=not any(table.index.names))
                if isinstance(learner, Agent) and "agent" not in table:
                    table.insert(0, "agent", learner.index)
                parts.setdefault(name, []).append(table)
        return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}

    def _use_compiled_loop(self, *engines: str) -> bool:
        if self.case.scenario.engine not in engines:
            return False
        reason = self.needs_mesa()
        if reason and (notice := f"Took the Mesa path, because {reason}.") not in self.notices:
            self.notices.append(notice)
        return reason is None

    def _play(self, episodes: int, compiled: bool) -> None:
        if not compiled:
            for _ in range(episodes * self.steps_per_episode):
                self.step()
            return
        batch = max(1, BATCH_AGENT_STEPS // (self.steps_per_episode * max(1, len(self.agents))))
        for done in range(0, episodes, batch):
            totals = np.zeros(min(batch, episodes - done), self.totals.dtype)
            self.run_compiled(self._episode, totals)
            self.env.run(until=self.env.now + len(totals) * self.steps_per_episode)
            self._count_episodes(totals)

    def _count_episodes(self, totals: Records) -> None:
        if self.learning:
            self.episodes_trained += len(totals)
            self._curve.append(totals)
        else:
            self.episodes_evaluated += len(totals)
            self.running = self.episodes_evaluated < self.evaluation_episodes

    @contextmanager
    def _timing_training(self) -> Iterator[None]:
        """Add to `train_s`, less the time that Numba takes to compile or to load its cache."""
        compiling_s: list[float] = []
        with install_timer("numba:compiler_lock", compiling_s.append):
            started = perf_counter()
            yield
            self.train_s += perf_counter() - started
        self.train_s -= sum(compiling_s)
