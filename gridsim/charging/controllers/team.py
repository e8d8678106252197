"""Checks a DWL method, and builds its chargers' tables."""

from collections.abc import Iterable
from functools import partial
from inspect import isabstract
from typing import TYPE_CHECKING, Any

import numpy as np

from gridsim.charging.controllers import objectives, regrets
from gridsim.charging.controllers.actions import count_actions
from gridsim.charging.controllers.dwl import OBJECTIVE, DwlController
from gridsim.charging.controllers.policies import BuiltInPolicy, Policy
from gridsim.charging.methods import POLICY_KIND, Dwl
from gridsim.charging.schema import ChargingScenario
from gridsim.charging.street import FIRST_POLICY, Street
from gridsim.comms import neighbours
from gridsim.comms.channel import NONE, Link
from gridsim.devices.device import NEVER
from gridsim.engine.kernels import Ints, Records
from gridsim.engine.overrides import find_override
from gridsim.engine.rows import Fixed
from gridsim.errors import Fault, InputError, gather
from gridsim.grid.elements import bus_graph
from gridsim.learning import team, transfer
from gridsim.learning.dwl import SizedLearners
from gridsim.registry import registered
from gridsim.scenario.limits import require_memory

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

STATE_BYTES = 150  # in the learners' tables, and as a row of the saved policies


def car_policies(scenario: ChargingScenario) -> list[str]:
    """The paper's three, and the simple policy for a tariff."""
    return ["user", "transformer", "predicted_load", *(["price"] if scenario.tariff else [])]


def default_policies(case: "ChargingCase", is_weak: bool | None = None) -> list[str]:
    """Those that have something to do in this scenario."""
    scenario, fleets = case.scenario, case.scenario.fleets.values()
    has_bill = bool(scenario.tariff) or len(scenario.uptakes) > len(fleets)
    has_bill |= any(fleet.discharge_kw for fleet in fleets)
    is_weak = case.is_weak if is_weak is None else is_weak
    wanted = {
        **dict.fromkeys(["user", "transformer", "predicted_load"], True),
        "bill": has_bill,
        "comfort": scenario.heat_pumps or scenario.devices,
        "loading": has_bill or is_weak,
        "voltage_limits": is_weak,
        "scarcity": has_bill or is_weak,
    }
    return [name for name in wanted if wanted[name]]


def policy_weights(case: "ChargingCase", label: str) -> dict[str, float]:
    """A DWL method's local policies, in order."""
    method: Any = case.scenario.methods[label]
    on_meter = case.signal(label) == "meter"
    return method.policies or dict.fromkeys(
        default_policies(case) if on_meter else car_policies(case.scenario), 1.0
    )


def policy_signals(names: Iterable[str]) -> set[str]:
    """What these policies need to hear. Devices pause for any that reads the network."""
    signals = {getattr(policy_class(name), "signal", None) or "" for name in names} - {""}
    return signals | ({"pause"} if "network" in signals else set())


def built_in_policies() -> list[str]:
    return [n for n, cls in registered(POLICY_KIND).items() if cls.__module__ == Policy.__module__]


def policy_class(name: str) -> type[Policy]:
    return registered(POLICY_KIND)[name]


def winner_names(scenario: ChargingScenario) -> list[str]:
    """All that a car's `winner` can index, under any method of the scenario."""
    names = built_in_policies()
    for method in scenario.methods.values():
        if isinstance(method, Dwl):
            names += [name for name in method.policies or () if name not in names]
    return ["guard", "random", "inertia", *names, *(f"remote {name}" for name in names)]


def check_teams(case: "ChargingCase") -> int:
    """Returns the bytes that the largest team takes."""
    labels = [label for label, m in case.scenario.methods.items() if isinstance(m, Dwl)]
    return max(gather(*(partial(_check_team, case, label) for label in labels)), default=0)


def _check_team(case: "ChargingCase", label: str) -> int:
    def fault(key: str, message: str) -> Fault:
        return scenario.fault(f"methods.{label}.{key}", message)

    scenario, cars = case.scenario, case.device_count
    method: Any = scenario.methods[label]
    names = list(method.policies or default_policies(case, is_weak=False))  # with no power flow
    if "price" in names and not scenario.tariff:
        raise InputError(fault("policies", "the price policy needs a `tariff`. Add one."))
    for name in names:
        states = getattr(policy_class(name), "states", None)
        if isabstract(policy_class(name)) or not (isinstance(states, int) and states > 0):
            message = f"give the class of '{name}' a number of `states`, `state()` and `reward()`."
            raise InputError(fault("policies", message))
    if neighbours.strangers(method.neighbours, cars):
        message = f"there is no such car. Number them from 0 to {cars - 1}."
        raise InputError(fault("neighbours", message))
    if isinstance(method.neighbours, list):
        most = neighbours.by_name(method.neighbours, 0, np.arange(cars), cars).shape[1]
    else:
        most = min(cars if method.neighbours == "complete" else method.neighbour_count, cars - 1)
    if method.newcomers and not (
        method.newcomers.count <= round(method.share * case.car_count)
        and method.newcomers.training_days <= scenario.training_days
    ):
        raise InputError(fault("newcomers", "there are not so many chargers, or days. Lower it."))
    policies = len(names) * (1 + most)
    states = max(_states(name, method, True) for name in names)
    size_bytes = cars * policies * states * STATE_BYTES
    require_memory(
        size_bytes,
        partial(fault, "neighbours"),
        f"{cars:,} chargers with {policies:,} policies of {states:,} states",
        "Use fewer neighbours or states.",
    )
    return size_bytes


def create_controller(
    case: "ChargingCase", street: Street, label: str, link: Link, seeds: np.random.SeedSequence
) -> DwlController:
    method: Any = case.scenario.methods[label]
    weights, on_meter = policy_weights(case, label), case.signal(label) == "meter"
    labels = case.winner_names[FIRST_POLICY:]
    rows = [
        (_code(policy_class(name)), weight, labels.index(name), labels.index(f"remote {name}"))
        for name, weight in weights.items()
    ]
    if on_meter and method.cooperation is None:
        method = method.model_copy(update={"cooperation": 0.0})
    members = np.flatnonzero(street.devices["managed_from"] < NEVER)
    states, links = (
        [_states(n, method, on_meter) for n in weights],
        _neighbours(case, method, street.devices, members),
    )
    actions = count_actions(street.devices) if on_meter else 2
    agents = team.create_team(method, states, actions, links, link, seeds, pass_ties=actions > 2)
    if method.newcomers:
        newcomers = members[members < case.car_count][-method.newcomers.count :]
        day = case.first_evaluation_day - method.newcomers.training_days
        street.devices["managed_from"][newcomers] = day * case.steps_per_day
        for car in newcomers:
            transfer.renew(agents.learners, car)
        agents.learners.agents["absent"][newcomers] = True
    for number, (code, weight, *_) in enumerate(rows):
        if code >= regrets.LOADING:
            _know_limits(agents.learners.tables[:, number, : states[number]], weight)
    voltage = next((n for n, (code, *_) in enumerate(rows) if code == objectives.VOLTAGE), NONE)
    table = np.array(rows, OBJECTIVE)
    with_regrets = bool(table["code"].max() >= regrets.BILL)
    controller = DwlController(street, table, agents, on_meter, with_regrets, method.guard, voltage)
    is_plain = "kind" in street.devices.fixed and on_meter and actions == 2
    is_usual = not (method.policies or method.cooperation or with_regrets or method.resolution > 1)
    return _for_the_usual_team(controller) if is_plain and is_usual else controller


def _for_the_usual_team(controller: DwlController) -> DwlController:
    """The default policies on plain cars get their own machine code, which is a third faster.

    All other teams share one, since each takes seconds to compile.
    """
    agents = controller.team._replace(learners=SizedLearners(*controller.team.learners))
    flags: Any = {"on_meter": Fixed(True), "with_regrets": Fixed(False), "voltage": Fixed(NONE)}
    return controller._replace(team=agents, **flags)


def _know_limits(cells: Records, weight: float) -> None:
    """A limit is met too seldom to learn by breaking it, so its policy is given its values."""
    _, states, columns = cells.shape
    unsafe = np.arange(states)[:, None] >> np.arange(columns - 1) & 1 == 0
    cells["value"][:, :, :-1] = -weight * regrets.LIMIT_COST * unsafe
    cells["value"][:, :, -1], cells["received"] = weight * regrets.LIMIT_COST, True


def _neighbours(case: "ChargingCase", method: Dwl, devices: Records, members: Ints) -> Ints:
    """Unless pairs are listed, a device's neighbours are of its own kind."""
    agents, count = len(devices), method.neighbour_count
    if isinstance(method.neighbours, list) or not len(members):
        return neighbours.by_name(method.neighbours, count, members, agents)
    buses, by_kind = case.feeder.home_buses[devices["home"]], []
    for kind in np.unique(devices["kind"][members]):
        peers = members[devices["kind"][members] == kind]
        if method.neighbours == "nearest":
            nodes = dict(zip(peers.tolist(), buses[peers].tolist(), strict=True))
            by_kind.append(neighbours.nearest(bus_graph(case.feeder.net), nodes, count, agents))
        else:
            by_kind.append(neighbours.by_name(method.neighbours, count, peers, agents))
    joined = np.full((agents, max(rows.shape[1] for rows in by_kind)), NONE)
    for rows in by_kind:
        np.maximum(joined[:, : rows.shape[1]], rows, out=joined[:, : rows.shape[1]])
    return joined


def _states(name: str, method: Dwl, on_meter: bool) -> int:
    policy = policy_class(name)
    if not (issubclass(policy, BuiltInPolicy) and policy.has_bands):
        return policy.states
    return (policy.states if on_meter else policy.central_states) * method.resolution


def _code(policy: type[Policy]) -> int:
    if issubclass(policy, BuiltInPolicy) and not find_override([policy()]):
        return policy.objective
    return objectives.OWN_CODE
