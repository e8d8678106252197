"""One browser tab's simulation, in the form that Mesa's controller resets and steps."""

import threading
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import perf_counter
from typing import Any, NamedTuple, Self

import mesa
import pandas as pd

from gridsim.engine.simulation import Simulation
from gridsim.errors import GridsimError, InputError, RunError, summarise
from gridsim.experiments.breaches import MARK, marks
from gridsim.experiments.cells import figure
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario
from gridsim.viz.live.inputs import blame_boxes, configure, edits
from gridsim.viz.live.kinds import view_class
from gridsim.viz.live.view import Choice, Panel
from gridsim.viz.wording import Titles, counted, episode_name

CHUNK_S = 0.1  # compiled code holds the interpreter, so training stops this often for the page


class Snapshot(NamedTuple):
    status: str
    readings: dict[str, str]
    result: dict[str, str]  # the metrics of a finished evaluation
    notices: list[str]
    offer: int  # episodes to train
    panels: list[Panel]


class Session(mesa.Model):
    """Holds the first run of one method, as the command line would build it.

    Mesa's controller resets a model by calling its class with the page's answers, which are
    `kwargs`. That must be quick, so the simulation is built later, by `open`.
    The page steps, trains and draws from different threads, so each takes `_lock`.
    """

    def __init__(self, source: Scenario, **kwargs: Any) -> None:
        super().__init__(rng=0)
        self.source, self.edits = source, edits(source, kwargs)
        self.label = self.edits["method"]
        self.changed = threading.Event()
        self.error: GridsimError | None = None
        self.simulation: Simulation | None = None
        self.progress: float | None = None  # of a long task, from 0 to 1
        self.steps_done = 0  # Mesa counts a step before it is taken
        self.revivals = 0  # how often training has followed a finished evaluation
        self._result: dict[str, str] = {}
        self._lock, self._stopping = threading.RLock(), False
        self._opened = False

    def open(self) -> Self:
        """Build the simulation, unless that has been done. It may take many seconds."""
        with self._changing():
            if not self._opened:
                self._opened = True
                try:
                    scenario = configure(self.source, self.edits)
                    view = view_class(scenario.kind)
                    model = case_class(scenario.kind)(view.prepare(scenario)).model(self.label)
                except InputError as error:
                    raise blame_boxes(error, self.source, self.edits) from None
                self.view, self.simulation = view(model, self.label, self.changed.set), model
                self._begin(model, learning=model.training_episodes > 0)
        return self

    def step(self) -> None:
        """One control step. When the scenario's training is done, evaluation follows."""
        if not self._opened:  # or else the page would first draw the last step again
            self.open()
        if self.progress is None:
            self._step()
        self.steps_done = self.steps
        self.changed.set()

    def train(self, episodes: int) -> None:
        """Train in the compiled loop, then start the evaluation with what has been learned."""
        with self._task() as model:
            self.revivals += not self.running
            self._train(model, episodes)
            with self._changing():
                self._begin(model, learning=False)

    def finish(self) -> None:
        """Do whatever is left of training and evaluation."""
        with self._task() as model:
            if model.learning:
                self._train(model, model.training_episodes - model.episodes_trained)
                with self._changing():
                    self.view.begin()
            while self.running and not self._stopping:
                self._step()
                self.progress = model.episodes_evaluated / model.evaluation_episodes

    def episodes_to_offer(self) -> int:
        """What is left of the scenario's training, or else as much again."""
        if not (model := self.simulation):
            return 0
        return max(0, model.training_episodes - model.episodes_trained) or model.training_episodes

    def stop(self) -> None:
        """End `train` or `finish` early."""
        self._stopping = True

    def close(self) -> None:
        self.stop()
        with self._lock:
            if self.simulation:
                self.view.close()
                self.simulation.close()
            self.running, self.simulation, self._opened = False, None, True
        self.changed.set()

    def snapshot(self, choice: Choice | None) -> Snapshot | None:
        """What to show now, with panels for a `choice`. None if there is no sound model."""
        with self._lock:
            if self.error or not (model := self.simulation):
                return None
            panels = list(self.view.panels(self.view.tabs[choice.tab], choice)) if choice else []
            status, notices = self._status(model), list(dict.fromkeys(model.notices))
            readings, offer = self.view.readings(), self.episodes_to_offer()
            return Snapshot(status, readings, self._result, notices, offer, panels)

    def _step(self) -> None:
        with self._changing():
            if not (self.running and (model := self.simulation)):
                return
            if model.learning and model.episodes_trained >= model.training_episodes:
                self._begin(model, learning=False)
            model.step()
            self.view.record()
            if not model.running:
                self.running, self._result = False, _headline(model)

    def _begin(self, model: Simulation, learning: bool) -> None:
        model.start(learning)
        self.running, self._result = True, {}
        self.view.begin()

    def _train(self, model: Simulation, episodes: int) -> None:
        """An episode that was begun step by step is completed, and counts as one of these."""
        before, chunk = model.episodes_trained, 1
        with self._changing():
            model.train(0)
        done = model.episodes_trained - before
        while done < episodes and not (self._stopping or self.error):
            chunk, started = min(chunk, episodes - done), perf_counter()
            with self._changing():
                model.train(chunk)
            done += chunk
            self.progress = done / episodes
            chunk *= 2 if perf_counter() - started < CHUNK_S / 2 else 1

    def _status(self, model: Simulation) -> str:
        episode, trained = episode_name(self.source.kind), model.episodes_trained
        if model.learning:
            phase = f"training, {trained:,} of {counted(model.training_episodes, episode)} done"
        elif not self.running:
            phase = "evaluation finished"
        else:
            phase = "evaluating"
            if model.evaluation_episodes > 1:
                phase += f" {episode} {model.episodes_evaluated + 1} of {model.evaluation_episodes}"
        if model.training_episodes and not model.learning:
            phase += f", after {counted(trained, episode)} of training"
        return f"{self.label}, seed {model.case.scenario.seed}: {phase}"

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the model, keep a failure for the page to show, and ask for a new frame."""
        with self._lock:
            try:
                yield
            except GridsimError as error:
                self.error = error
            except Exception as error:  # most likely in a user's own agent
                traceback.print_exc()
                self.error = RunError(f"{summarise(error)}. The terminal has more.")
            self.running = self.running and not self.error
        self.changed.set()

    @contextmanager
    def _task(self) -> Iterator[Simulation]:
        assert self.simulation
        self.progress, self._stopping = 0.0, False
        self.changed.set()
        try:
            yield self.simulation
        finally:
            self.progress = None
            self.changed.set()


def _headline(model: Simulation) -> dict[str, str]:
    (metrics, _), titles = model.measure(), Titles(model.case.scenario.kind)
    scenario = model.case.scenario
    broken, shown = marks(metrics, scenario), {m.name: m.decimals for m in model.case.metrics}
    shown |= {name: 3 for name in metrics if name in broken - {*shown, "feasible"}}
    return ({"Limits": f"broken{MARK}"} if broken else {}) | {
        titles[name]: figure(metrics[name], decimals) + MARK * (name in broken)
        for name, decimals in shown.items()
        if pd.notna(metrics.get(name))
    }


def warm_up(scenario: Scenario) -> None:
    """Read the data, compile the rules and draw once, so that faults show in the terminal."""
    with closing(Session(scenario)) as session:
        session.step()
        if session.error:
            raise session.error
        for panel in session.view.panels(session.view.tabs[0], Choice()):
            panel.draw()
        # Or the page would stall when a later rule is first needed, as at the first arrival.
        for _ in range(session.view.model.steps_per_episode):
            session.step()
