"""DWL chargers: the street's side of `gridsim.learning.dwl`."""

from typing import NamedTuple

from gridsim.charging.controllers import objectives, regrets
from gridsim.charging.controllers.actions import CHARGE, DISCHARGE, MATCH
from gridsim.charging.controllers.inertia import carry_out
from gridsim.charging.controllers.regrets import powers_kw, taken_kw
from gridsim.charging.features import Features, read
from gridsim.charging.street import FIRST_POLICY, RANDOM, Street, apply_setpoint
from gridsim.comms.channel import NONE
from gridsim.devices.car import has_choice
from gridsim.devices.device import CAR, PV
from gridsim.engine.kernels import Records, kernel, kernel_methods, layout
from gridsim.learning import dwl, team

# One row for each local policy. The labels are what a `winner` becomes, less FIRST_POLICY.
OBJECTIVE = layout(code=int, weight=float, label=int, remote_label=int)


@kernel
def _executed(seen: Features, chosen: int, actions: int) -> int:
    """The chosen action, or else the one nearest to what the device did in its place."""
    if actions == 2:
        return int(seen.setpoint_kw > 0)
    powers, power_kw = powers_kw(seen), taken_kw(seen, seen.setpoint_kw)
    for action in range(actions):
        if abs(powers[action] - power_kw) < abs(powers[chosen] - power_kw) - 1e-6:
            chosen = action
    return chosen


@kernel_methods
class DwlController(NamedTuple):
    """All the DWL chargers of a run. Users' own policies set their states and rewards in Python."""

    street: Street
    objectives: Records
    team: team.Team
    on_meter: bool  # or else on the fill level
    with_regrets: bool  # whether it has any policy of regrets.py
    guard: bool
    voltage: int  # the number of the policy that is paid once the grid is solved, or NONE

    def begin_turn(self, index: int) -> None:
        seen, learners = read(self.street, index), self.team.learners
        policies, states = learners.policies[index], self.team.transfers.states
        for number in range(dwl.count_local(learners)):
            code = self.objectives[number].code
            if objectives.OWN_CODE < code < regrets.BILL:
                policies[number].state = objectives.state(seen, code, states[number], self.on_meter)
        if self.with_regrets:  # these read more features, which are then worked out only for them
            seen = read(self.street, index)
            for number, objective in enumerate(self.objectives):
                if objective.code >= regrets.BILL:
                    policies[number].state = regrets.state(seen, objective.code, states[number])
        learners.agents[index].absent = False
        team.take_in(self.team, index, self.street.now[0].learning)

    def decide(self, index: int) -> float:
        """A car that needs under half of its stay explores less, or random actions would fill it.

        Its policies would then never meet the choices that they face once exploration ends.
        """
        device, learners = self.street.devices[index], self.team.learners
        local = dwl.count_local(learners)
        exploring = min(1.0, 2 * device.arrival_share) * self.street.now[0].learning
        for number in range(local * self.with_regrets):  # and none explores near a limit
            if self.objectives[number].code >= regrets.LOADING:
                exploring *= learners.policies[index, number].state == NONE
        action, winner = dwl.arbitrate(learners, index, exploring), learners.agents[index].winner
        if winner == NONE:
            device.winner = RANDOM
            if not exploring and learners.tables.shape[3] > 3:  # nothing is known of this case
                action = CHARGE if device.kind == CAR else DISCHARGE if device.kind == PV else MATCH
        elif winner < local:
            device.winner = FIRST_POLICY + self.objectives[winner].label
        else:
            device.winner = FIRST_POLICY + self.objectives[winner % local].remote_label
        learners.agents[index].action = action
        return carry_out(self.street, index, action, self.on_meter, self.guard)

    def apply_setpoint(self, setpoint_kw: float, index: int) -> None:
        apply_setpoint(self.street, setpoint_kw, index)

    def end_turn(self, index: int) -> None:
        seen, learning = read(self.street, index), self.street.now[0].learning
        policies, action = self.team.learners.policies[index], int(seen.setpoint_kw > 0)
        if self.with_regrets or self.team.learners.tables.shape[3] > 3:
            action = self.pay_regrets(index)
        for number in range(dwl.count_local(self.team.learners)):
            objective = self.objectives[number]
            if number != self.voltage and policies[number].state != NONE:
                if objectives.OWN_CODE < objective.code < regrets.BILL:
                    policies[number].reward = objectives.reward(seen, objective.code, self.on_meter)
                policies[number].reward *= objective.weight
        final = self.voltage == NONE and self.is_done(index)
        team.give_out(self.team, index, action, final, learning)
        if self.voltage != NONE:
            self.post_voltage(index)

    def pay_regrets(self, index: int) -> int:
        """Returns the action that was executed."""
        seen, learners = read(self.street, index), self.team.learners
        for number, objective in enumerate(self.objectives):
            if objective.code >= regrets.BILL and learners.policies[index, number].state != NONE:
                learners.policies[index, number].reward = regrets.reward(seen, objective.code)
        return _executed(seen, learners.agents[index].action, learners.tables.shape[3] - 1)

    def settle(self) -> None:
        """Pay the voltage policy. A car may also have left before its driver said."""
        learning = self.street.now[0].learning
        for index, learner in enumerate(self.team.learners.agents):
            if not learner.awaiting_next_state:
                continue
            if self.voltage != NONE:
                reward = objectives.reward(read(self.street, index), objectives.VOLTAGE, True)
                weight = self.objectives[self.voltage].weight
                self.team.learners.policies[index, self.voltage].reward = weight * reward
                self.post_voltage(index)
            if (self.voltage != NONE or not self.street.devices[index].plugged_in) and self.is_done(
                index
            ):
                team.end_episode(self.team, index, learning)
        team.end_step(self.team, learning)

    def post_voltage(self, index: int) -> None:
        """Show the neighbours whether it is charging now, and what that does to its voltage."""
        states = self.team.transfers.states[self.voltage]
        state = objectives.state(read(self.street, index), objectives.VOLTAGE, states, True)
        self.team.learners.policies[index, self.voltage].state = state
        dwl.post(self.team.learners, index)

    def is_done(self, index: int) -> bool:
        device = self.street.devices[index]
        leaves = read(self.street, index).steps_left == 1
        return device.kind == CAR and (leaves or not has_choice(device))
