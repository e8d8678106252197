"""Distributed W-Learning chargers with user, transformer and predicted-load policies."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.schema import Dwl, Method
from gridsim.charging.street import FULL_WITHIN_KWH, Street, need_kwh, spare_steps
from gridsim.compiled import Floats, Ints, Records, kernel, layout
from gridsim.learning.q import best_value, epsilon_greedy, updated_q
from gridsim.learning.random import Streams, create_streams
from gridsim.learning.transfer import blended
from gridsim.learning.w import updated_w

USER, TRANSFORMER, PREDICTED_LOAD = range(3)
POLICIES, STATES, ACTIONS = 3, 12, 2
FADE_VISITS = 5

SETTINGS = layout(alpha=float, gamma=float, epsilon=float, send_q=bool, send_w=bool)
POLICY = layout(state=int, suggestion=int, last_state=int, reward=float)
LEARNER = layout(action=int, awaiting_next_state=bool)


class Learners(NamedTuple):
    settings: Records
    agents: Records
    policies: Records  # by car and policy
    q: Floats  # by car, policy, state and action
    visits: Ints  # as q
    w: Floats  # by car, policy and state
    fill_kw: Floats  # by transformer
    streams: Streams


def create_learners(method: Method, street: Street, seeds: np.random.SeedSequence) -> Learners:
    """The tables are empty unless the method is DWL."""
    settings, cars = np.zeros(1, SETTINGS), 0
    if isinstance(method, Dwl):
        sends = ("q" in method.transfer, "w" in method.transfer)
        settings[0], cars = (method.alpha, method.gamma, method.epsilon, *sends), len(street.cars)
    shape = (cars, POLICIES, STATES, ACTIONS)
    return Learners(
        settings,
        np.zeros(cars, LEARNER),
        np.zeros(shape[:2], POLICY),
        np.zeros(shape),
        np.zeros(shape, np.int64),
        np.zeros(shape[:3]),
        np.zeros(len(street.transformers)),
        create_streams(seeds, cars),
    )


@kernel
def broadcast(street: Street, learners: Learners) -> None:
    """Each transformer's fill level: the flat load that would serve its cars over the forecast."""
    now = street.now[0]
    for index, transformer in enumerate(street.transformers):
        end = min(transformer.last_depart_step, now.step + now.steps_per_day, len(street.base_kw))
        level_kw, previous_kw = 1e300, np.inf
        while end > now.step and level_kw < previous_kw:
            total_kw, steps = transformer.need_kwh / now.step_hours, 0
            for expected_kw in street.forecast_kw[now.step : end, index]:
                if np.isnan(expected_kw):
                    expected_kw = transformer.load_kw
                if expected_kw < level_kw:
                    total_kw, steps = total_kw + expected_kw, steps + 1
            level_kw, previous_kw = total_kw / steps, level_kw
        learners.fill_kw[index] = level_kw


@kernel
def _state(position: float) -> int:
    return int(min(max(position, 0.0), STATES - 1.0))


@kernel
def _above_fill(street: Street, learners: Learners, index: int) -> float:
    """The load above the fill level, in chargers."""
    car = street.cars[index]
    excess_kw = street.transformers[car.transformer].load_kw - learners.fill_kw[car.transformer]
    return excess_kw / car.charger_kw


@kernel
def observe(street: Street, learners: Learners, index: int) -> None:
    policies, transformer = (
        learners.policies[index],
        street.transformers[street.cars[index].transformer],
    )
    policies[USER].state = _state(spare_steps(street, index) * street.now[0].step_hours)
    policies[TRANSFORMER].state = _state(10 * transformer.load_kw / transformer.rating_kva)
    policies[PREDICTED_LOAD].state = _state(2 * _above_fill(street, learners, index) + STATES // 2)


@kernel
def _update(learners: Learners, index: int, final: bool) -> None:
    """Every policy learns Q from the action taken; those not obeyed learn W."""
    settings, action = learners.settings[0], learners.agents[index].action
    for number, policy in enumerate(learners.policies[index]):
        q, w = learners.q[index, number, policy.last_state], learners.w[index, number]
        best_next = 0.0 if final else best_value(learners.q[index, number, policy.state])
        lesson = (policy.reward, best_next, settings.alpha, settings.gamma)
        if policy.suggestion != action:
            w[policy.last_state] = updated_w(w[policy.last_state], q[policy.suggestion], *lesson)
        q[action] = updated_q(q[action], *lesson)
        learners.visits[index, number, policy.last_state, action] += 1
    learners.agents[index].awaiting_next_state = False


@kernel
def learn(learners: Learners, index: int) -> None:
    """Learn from the last decision, now that the state it led to is observed."""
    if learners.agents[index].awaiting_next_state:
        _update(learners, index, False)


@kernel
def decide(street: Street, learners: Learners, index: int) -> bool:
    """Obey the policy of highest W, unless the car cannot wait."""
    epsilon = learners.settings[0].epsilon * street.now[0].learning
    action, highest = 0, -np.inf
    for number, policy in enumerate(learners.policies[index]):
        values = learners.q[index, number, policy.state]
        policy.suggestion = epsilon_greedy(values, epsilon, learners.streams, index)
        if learners.w[index, number, policy.state] > highest:
            action, highest = policy.suggestion, learners.w[index, number, policy.state]
    return action == 1 or spare_steps(street, index) <= 0


@kernel
def reward(street: Street, learners: Learners, index: int) -> None:
    """Pay each policy for what the charger has just done."""
    car, agent, policies = street.cars[index], learners.agents[index], learners.policies[index]
    transformer, on = street.transformers[car.transformer], car.power_kw > 0
    policies[USER].reward = 0.0 if on else -0.5 / (1 + policies[USER].state)
    policies[TRANSFORMER].reward = -((transformer.load_kw / transformer.rating_kva) ** 4) * on
    policies[PREDICTED_LOAD].reward = -min(abs(_above_fill(street, learners, index)), 3.0)
    for policy in policies:
        policy.last_state = policy.state
    agent.action, agent.awaiting_next_state = int(on), True
    leaving = street.visits[car.visit].depart_step == street.now[0].step + 1
    if leaving or need_kwh(car) <= FULL_WITHIN_KWH:
        _update(learners, index, True)


@kernel
def transfer(learners: Learners, index: int) -> None:
    """Send what is known of the current states to both neighbours on a ring."""
    settings, cars = learners.settings[0], len(learners.agents)
    for neighbour in ((index + 1) % cars, (index + cars - 1) % cars):
        for number, policy in enumerate(learners.policies[index]):
            ours, theirs = (index, number, policy.state), (neighbour, number, policy.state)
            for action in range(ACTIONS):
                if settings.send_q and learners.visits[ours][action] > 0:
                    q, visits = learners.q[theirs], learners.visits[theirs][action]
                    q[action] = blended(q[action], learners.q[ours][action], visits, FADE_VISITS)
            if settings.send_w and learners.w[ours] != 0:
                visits = learners.visits[theirs].sum()
                w = blended(learners.w[theirs], learners.w[ours], visits, FADE_VISITS)
                learners.w[theirs] = w
