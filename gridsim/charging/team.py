"""Checks a DWL method, and builds its chargers' tables."""

from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging import objectives
from gridsim.charging.dwl import ACTIONS, OBJECTIVE, Team
from gridsim.charging.methods import POLICY_KIND, Dwl
from gridsim.charging.neighbours import find_neighbours, most_neighbours
from gridsim.charging.policies import BuiltInPolicy, Policy
from gridsim.charging.schema import ChargingScenario
from gridsim.errors import Fault
from gridsim.learning import dwl, transfer
from gridsim.overrides import find_override
from gridsim.registry import registered

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

MAX_TABLE_STATES = 100_000_000  # over all chargers and policies: about 4 GB


def policy_weights(scenario: ChargingScenario, method: Dwl) -> dict[str, float]:
    """The method's local policies, in order."""
    names = [
        "user",
        "transformer",
        "predicted_load",
        *["price"] * bool(getattr(scenario, "tariff", None)),
    ]
    return method.policies or dict.fromkeys(names, 1.0)


def policy_class(name: str) -> type[Policy]:
    return registered(POLICY_KIND)[name]


def winner_names(scenario: ChargingScenario) -> list[str]:
    """All that a car's `winner` can index, under any method of the scenario."""
    names = [n for n, cls in registered(POLICY_KIND).items() if cls.__module__ == Policy.__module__]
    for method in scenario.methods.values():
        if isinstance(method, Dwl):
            names += [name for name in policy_weights(scenario, method) if name not in names]
    return ["guard", "random", *names, *(f"remote {name}" for name in names)]


def team_faults(scenario: ChargingScenario, label: str, method: Dwl, cars: int) -> list[Fault]:
    names, faults = list(policy_weights(scenario, method)), []
    if "price" in names and not getattr(scenario, "tariff", None):
        faults.append(("policies", "the price policy needs a `tariff`. Add one."))
    sizes = [getattr(policy_class(name), "states", None) for name in names]
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        faults.append(("policies", "a policy's class lacks `states`. Set it to their number."))
    else:
        policies = len(names) * (1 + most_neighbours(method, cars) * (method.cooperation > 0))
        if cars * policies * np.max(np.array(sizes)) > MAX_TABLE_STATES:
            message = f"{cars:,} chargers with {policies:,} policies each would need over 4 GB."
            faults.append(("neighbours", f"{message} Use fewer neighbours or states."))
    if isinstance(method.neighbours, list) and np.max(method.neighbours or [0]) >= cars:
        faults.append(("neighbours", f"there is no such car. Number them from 0 to {cars - 1}."))
    return [scenario.fault(f"methods.{label}.{key}", message) for key, message in faults]


def create_team(case: "ChargingCase", method: object, seeds: np.random.SeedSequence) -> Team:
    """The tables are empty unless the method is DWL."""
    if isinstance(method, Dwl):
        weights = policy_weights(case.scenario, method)
        neighbours = find_neighbours(method, case.feeder, case.car_count)
    else:
        method, weights, neighbours = Dwl(type="dwl"), {}, np.zeros((0, 0), np.int64)
    labels = case.winner_names[2:]
    rows = [
        (_code(policy_class(name)), weight, labels.index(name), labels.index(f"remote {name}"))
        for name, weight in weights.items()
    ]
    states = np.array([policy_class(name).states for name in weights], np.int64)
    learning = (method.alpha, method.gamma, method.epsilon, method.cooperation, len(weights))
    sending = (
        method.q_states * ("q" in method.transfer),
        method.w_every * ("w" in method.transfer),
        transfer.SELECTIONS[method.select],
        transfer.MERGES[method.merge],
        method.fade_visits,
    )
    settings, cars = np.array([learning], dwl.SETTINGS), len(neighbours)
    return Team(
        np.array(rows, OBJECTIVE),
        dwl.create_learners(settings, neighbours, states.max(initial=0), len(ACTIONS), seeds),
        transfer.Transfers(
            np.array([sending], transfer.SETTINGS),
            np.ones((cars, len(weights))),
            states,
            np.zeros(cars, np.int64),
            np.zeros((*neighbours.shape, 2), np.int64),
        ),
    )


def _code(policy: type[Policy]) -> int:
    if issubclass(policy, BuiltInPolicy) and not find_override([policy()]):
        return policy.objective
    return objectives.OWN_CODE
