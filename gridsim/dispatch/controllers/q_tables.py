"""Turns a Q-learning method's settings into its agents' records and tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridsim.dispatch import scales
from gridsim.dispatch.constraints import PENALTY_PER_MW
from gridsim.dispatch.controllers.favourites import FAVOURITE
from gridsim.dispatch.controllers.levels import LEVELS
from gridsim.dispatch.controllers.lexicographic import GOAL, ByThresholds
from gridsim.dispatch.controllers.q_learning import LEARNER, ByValue, Learners
from gridsim.dispatch.controllers.rewards import GLOBAL, OBJECTIVES, REWARDS
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.inputs.conditions import Conditions
from gridsim.dispatch.schema import TabularMethod, ThresholdedQLearning
from gridsim.engine.kernels import Floats, Ints, Records
from gridsim.engine.random import create_streams

# What the defaults do over the whole of training.
EPSILON_FALL = 200
FIRST_REACH, LAST_REACH = 20, 2  # levels either side of the greedy one
PENALTY_RISE = 15  # a MW of violation starts at the value of a typical MW
# Up to this many units all answer for the whole penalty. In a larger team that is mostly noise.
SMALL_TEAM = 10
LEEWAY = 1.2  # default thresholds over the naive schedule's totals


def find_contexts(method: TabularMethod, stages: Sequence[Conditions]) -> Ints:
    """By stage and hour, a number for what the agents see besides their own output."""
    demands_mw = [stage.days_mw[0] for stage in stages]
    if method.state != "demand_change_and_output":
        return np.tile(np.arange(len(demands_mw[0])), (len(demands_mw), 1))
    changes_mw = np.array([np.diff(mw, prepend=mw[0]) for mw in demands_mw])  # eq. 2.27
    return np.unique(changes_mw.round(6), return_inverse=True)[1].reshape(changes_mw.shape)


def count_states(method: TabularMethod, contexts: Ints) -> int:
    return (int(contexts.max()) + 1) * (1 if method.state == "hour" else LEVELS)


def create_learners(
    method: TabularMethod,
    weights: tuple[float, float],
    environment: Environment,
    contexts: Ints,
    typical_mw: Floats,
    seeds: np.random.SeedSequence,
) -> Learners:
    units, states = len(environment.system.units), count_states(method, contexts)
    favourites = np.zeros((states, units), FAVOURITE)
    ranking: Any = ByValue(favourites)
    if isinstance(method, ThresholdedQLearning):
        goals, scores = _goals(method, environment, typical_mw), np.zeros((units, LEVELS))
        vector_q = np.zeros((states, units, len(goals), LEVELS))
        ranking = ByThresholds(goals, vector_q, favourites, favourites.copy(), scores)
    return Learners(
        environment,
        _agents(method, weights, environment.system.units),
        contexts[0].copy(),
        np.zeros((states, units, LEVELS)),
        ranking,
        create_streams(seeds, units),
        np.full(units, -1),
        np.zeros((*environment.power_mw.shape, len(OBJECTIVES))),
    )


def _agents(method: TabularMethod, weights: tuple[float, float], units: Records) -> Records:
    penalty, nearby = getattr(method.weights, "penalty", None), method.exploration == "nearby"
    per_episode, recomputed = 1 / method.episodes, method.slack_counterfactual
    fields = {
        "reward": REWARDS.get(method.reward, GLOBAL),
        "episodes_left": method.episodes,
        "cost": weights[0],
        "emissions": weights[1],
        "penalty": penalty,
        "penalty_factor": 1.0,
        "alpha": method.alpha,
        "gamma": getattr(method, "tie_gamma", method.gamma),
        "vector_gamma": method.gamma,
        "looks_ahead": method.gamma > 0 or isinstance(method, ThresholdedQLearning),
        "epsilon": method.epsilon,
        "epsilon_factor": method.epsilon_decay or EPSILON_FALL**-per_episode,
        "reach": FIRST_REACH if nearby else LEVELS,
        "reach_factor": (LAST_REACH / FIRST_REACH) ** per_episode if nearby else 1.0,
        "hypervolume": getattr(method, "scalarisation", "") == "hypervolume",
        "prices_slack": recomputed != "penalty",
        "baseline_share": max(0.0, 1 - SMALL_TEAM / len(units))
        if recomputed == "objectives"
        else 1.0,
        "sees_output": method.state != "hour",
        "starts_mid_range": method.start == "mid_range",
    }
    if penalty is None:
        fields["penalty"] = scales.value_per_mw(units, weights) / PENALTY_PER_MW
        fields["penalty_factor"] = PENALTY_RISE**per_episode
    agents = np.zeros(len(units), LEARNER)
    for name, value in fields.items():
        agents[name] = value
    return agents


def _goals(method: ThresholdedQLearning, environment: Environment, typical_mw: Floats) -> Records:
    """An absent threshold is -inf: that objective is minimised as far as it goes."""
    units = environment.system.units
    naive = scales.objectives_at(units, scales.shared_evenly_mw(units, typical_mw))
    defaults = [*LEEWAY * naive.sum(axis=(1, 2)), 0.0]
    given: Any = method.thresholds
    thresholds = dict(zip(OBJECTIVES, defaults, strict=True)) if given is None else given
    goals = [(OBJECTIVES.index(name), thresholds.get(name, -np.inf)) for name in method.order]
    return np.array(goals, GOAL)
