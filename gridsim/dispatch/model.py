"""The Mesa model of a dispatch day: one step is an hour, and one episode is a day of demand."""

from itertools import pairwise
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mesa.agent import AgentSet

from gridsim.dispatch import environment, scales
from gridsim.dispatch.agents import Generator
from gridsim.dispatch.compiled import CompiledLoop
from gridsim.dispatch.controllers.layer import Layer, create_layer, secure_hour
from gridsim.dispatch.results.metrics import Day, measure
from gridsim.dispatch.schema import Weights
from gridsim.engine.binding import BoundKernels
from gridsim.engine.kernels import Floats, Ints, Records, as_python
from gridsim.engine.overrides import overridden
from gridsim.engine.simulation import Simulation
from gridsim.errors import RunError

if TYPE_CHECKING:
    from gridsim.dispatch.case import DispatchCase

_step = as_python(environment.step)
DRAWN_DAYS = 2**17  # the draws of training days repeat after this many
REVIEWS = 40  # times in training that AC ratings are taken again, at the agents' own schedule


class DispatchModel(Simulation):
    case: "DispatchCase"
    agent_class: type[Generator]

    def __init__(self, case: "DispatchCase", label: str, run: int = 0) -> None:
        super().__init__(case, label, run)
        first, self.is_first_run = case.conditions[0], run == 0
        self.steps_per_episode = first.days_mw.shape[1]
        self.evaluation_episodes = first.evaluated_days
        trains = not (case.judges_days and self.agent_class.plans_each_day)
        self.training_episodes = getattr(self.method, "episodes", 0) * trains
        weights = getattr(self.method, "weights", Weights())
        self.weights = scales.resolve_weights(weights, case.system.units)
        random, days = np.random.default_rng(case.seeds(run, "days")), first.training_days
        self._drawn_days = random.choice(days, DRAWN_DAYS if len(days) > 1 else 1)
        self._forecast_shares = random.normal(1, case.scenario.forecast_error, first.days_mw.shape)
        self.training_mw = first.days_mw[days]
        self.environment = environment.create_environment(
            case.planning_system(first), first.days_mw, first.days_mw * self._forecast_shares
        )
        self.days: dict[int, Day] = {}  # those evaluated so far
        self._tangents = case.ac_ratings
        self.totals = self.environment.totals[:1]
        self.outputs_mw = self.environment.power_mw[0]  # the current hour's, by unit
        self.layer: Layer | None = None
        error = case.scenario.forecast_error
        if getattr(self.method, "shared_layer", self.agent_class.plans_each_day and error):
            self.layer = create_layer(self.environment, error, case.loss_error_mw)
        self.controller = self.agent_class.create_controller(self, case.seeds(run, "agents"))
        self.rules, self.sight = BoundKernels(self.controller), BoundKernels(self.environment)
        units = (unit for unit in range(len(case.names)) if unit != case.system.slack)
        self.generators = self.create_agents(units)
        self._schedule = AgentSet(self.generators, self.random)
        self._stage = 0, True  # the conditions in force, and whether with the planning margins
        self._disturbances = {c.episode: n for n, c in enumerate(case.conditions) if n}

    @property
    def day(self) -> int:
        """The current one's row of `environment.days_mw`."""
        return int(self.environment.now["day"][0])

    def begin_phase(self, learning: bool) -> None:
        self.environment.now["learning"], self.days = learning, {}
        asked = "shared_layer" in self.method.model_fields_set
        if self.layer and not asked and any("decide" in overridden(g) for g in self.generators):
            self.layer = None  # the user's own decisions are final
        stages = [n for at, n in self._disturbances.items() if at < self.episodes_trained]
        self._impose(max(stages, default=0) if learning else len(self.case.conditions) - 1)
        self.choose_day()

    def choose_day(self) -> None:
        """Put the coming episode's day in force."""
        if self.learning:
            self.environment.now["day"] = self._training_days(self.episodes_trained, 1)
        else:
            self.environment.now["day"] = self.episodes_evaluated % self.evaluation_episodes

    def begin_episode(self, episode: int) -> None:
        self._review_if_due(episode)
        self.choose_day()
        if not self.learning:
            self.agent_class.prepare_day(self)
        elif stage := self._disturbances.get(episode):
            self.env.timeout(0).callbacks.append(lambda _: self._impose(stage, disturbed=True))

    def control(self) -> None:
        self.outputs_mw = self.environment.power_mw[self.step_in_episode]
        _step(self.sight, self)
        if not self.learning and self.step_in_episode + 1 == self.steps_per_episode:
            self.days[self.day] = Day.of(self.environment)

    def rating_reviews(self, episodes: int) -> range:
        every = max(episodes // REVIEWS, 1)
        return range(every, episodes if self._tangents else 0, every)

    def review_ratings(self, power_mw: Floats, demand_mw: Floats) -> None:
        """Take the AC ratings' tangents again, at a schedule of the agents' own."""
        system, margin = self.environment.system, self.agent_class.rating_margin_percent
        assert self._tangents and system.limits
        new = self._tangents.imposed(system, power_mw, demand_mw, margin).limits
        assert new
        solved = np.isfinite(new.headroom_mw).all(axis=1)
        system.limits.shift_factors[solved] = new.shift_factors[solved]
        system.limits.headroom_mw[solved] = new.headroom_mw[solved]

    def keep_margins(self, planning: bool) -> None:
        """In evaluation, put the slack's margins of training in force, or lift them."""
        self._impose(self._stage[0], planning=planning)

    # The model as the driver of `environment.step`.

    def plan_day(self) -> None:
        self._schedule.do("plan")

    def set_outputs(self) -> None:
        self._schedule.do("step")

    def coordinate(self) -> None:
        if self._acting_layer:
            secure_hour(self._acting_layer, self.environment)

    def solve_network(self) -> None:
        """In evaluation, an AC solution replaces the fitted losses and the ratings' tangents."""
        state, hour = self.environment, self.step_in_episode
        if not isfinite(state.loss_mw[hour]):
            self._refuse_outputs()
        if self.case.transmission and self._settles_by_ac:
            flow = self.case.transmission.solve_hour(self.outputs_mw, state.demand_mw[hour])
            if flow.solved and self._tangents:
                state.now["overload_mw"] = self._tangents.overload_mw(flow.loading_percent)
            if flow.solved and self.case.uses_ac:
                self.outputs_mw[self.case.system.slack] = flow.ac_slack_mw
                state.loss_mw[hour], state.now["unmet_mw"] = flow.ac_loss_mw, 0.0

    def settle(self) -> None:
        if self.learning:
            self._schedule.do(lambda generator: generator.learn(generator.reward()))

    def run_compiled(self, first_episode: int, totals: Records) -> None:
        stop_episode = first_episode + len(totals)
        pauses = [*self._disturbances, *self.rating_reviews(self.training_episodes)]
        episodes = range(first_episode, stop_episode)
        inside = (at for at in pauses if at in episodes) if self.learning else episodes
        for start, stop in pairwise(sorted({first_episode, stop_episode, *inside})):
            self._review_if_due(start)
            days = self._training_days(start, stop - start) if self.learning else np.array([start])
            self.environment.now["day"] = days[0]
            if not self.learning:
                self.agent_class.prepare_day(self)
            elif stage := self._disturbances.get(start):
                self._impose(stage, disturbed=True)
            played = totals[start - first_episode : stop - first_episode]
            loop = CompiledLoop(self.controller, self._acting_layer, np.zeros(len(self.case.names)))
            BoundKernels(loop).play_days(days, played)
            if not self.learning:
                self.days[start] = Day.of(self.environment)
        self.outputs_mw = self.environment.power_mw[-1]

    def needs_mesa(self) -> str | None:
        if self._settles_by_ac:
            return "the network settles each evaluated hour"
        if any(getattr(generator, "own_reward", None) for generator in self.generators):
            return f"the reward '{self.method.reward}' is your own code"
        return super().needs_mesa()

    def measure(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        return measure(self)

    def learning_curve(self) -> pd.DataFrame:
        curve = super().learning_curve()
        return curve if self.case.has_emissions else curve.assign(emissions=np.nan)

    @property
    def _acting_layer(self) -> Layer | None:
        return self.layer if self.agent_class.trains_with_layer or not self.learning else None

    @property
    def _settles_by_ac(self) -> bool:
        return not self.learning and bool(self.case.uses_ac or self._tangents)

    def _training_days(self, first_episode: int, count: int) -> Ints:
        return self._drawn_days.take((first_episode + np.arange(count)) % len(self._drawn_days))

    def _review_if_due(self, episode: int) -> None:
        if self.learning and episode in self.rating_reviews(self.training_episodes):
            self.review_ratings(self.environment.power_mw, self.environment.demand_mw)

    def _impose(self, stage: int, disturbed: bool = False, planning: bool = False) -> None:
        """Put one of the case's conditions in force, unless it already is."""
        wanted = stage, planning or bool(self.learning) or not self.case.uses_ac
        if wanted != self._stage:
            self._stage, conditions, state = wanted, self.case.conditions[stage], self.environment
            system = self.case.planning_system(conditions) if wanted[1] else conditions.system
            state.system.units[:], state.days_mw[:] = system.units, conditions.days_mw
            state.demand_mw[:] = conditions.days_mw[self.day]
            state.forecasts_mw[:] = conditions.days_mw * self._forecast_shares
            self.agent_class.adapt(self, stage, disturbed)

    def _refuse_outputs(self) -> None:
        worst = max(self.generators, key=lambda generator: abs(generator.power_mw))
        raise RunError(
            f"{type(worst).__name__}.decide gave {worst.name} no usable output in hour "
            f"{worst.hour + 1} (got {worst.power_mw}). Return a number of MW."
        )
