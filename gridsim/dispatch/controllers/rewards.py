"""What a settled hour was worth to a generator (sections 4.1.1 and 4.1.2).

`rules` is a record of the reward's kind, its scalarisation and its weights. For the difference
reward, it also says whether the slack is priced anew, and has the `baseline_share`: how much is
subtracted of the penalty that would have been paid anyway.
"""

from gridsim.dispatch import constraints, physics
from gridsim.dispatch.environment import Environment
from gridsim.engine.kernels import Floats, Record, kernel

OBJECTIVES = ("cost", "emissions", "penalty")
COST, EMISSIONS, PENALTY = range(3)
LOCAL, GLOBAL, DIFFERENCE = range(3)
REWARDS = {"local": LOCAL, "global": GLOBAL, "difference": DIFFERENCE}


@kernel
def scalarised(rules: Record, cost: float, emissions: float, penalty: float) -> float:
    """Eq. 4.7, or eq. 4.8 with a penalty factor that is 1, not 0, when nothing is violated."""
    if rules.hypervolume:
        return -cost * emissions * (1 + penalty / constraints.PENALTY_PER_MW)
    return -(rules.cost * cost + rules.emissions * emissions + rules.penalty * penalty)


@kernel
def reward(
    environment: Environment, rules: Record, index: int, held_mw: float, held: Floats
) -> float:
    """L (eq. 4.6), G (eq. 4.1), or D against having stayed at `held_mw` (eq. 4.2).

    `held` keeps the objectives of having stayed, for when the hour repeats.
    """
    now = environment.now[0]
    own, hour = environment.by_unit[now.hour, index], environment.by_hour[now.hour]
    if rules.reward == LOCAL:
        return scalarised(rules, own.cost, own.emissions, 0.0)
    actual = scalarised(rules, hour.cost, hour.emissions, hour.penalty)
    if rules.reward == GLOBAL:
        return actual
    if not environment.repeats():
        held[0], held[1], held[2] = _had_it_held(environment, rules, index, held_mw)
    return actual - scalarised(rules, held[0], held[1], held[2])


@kernel
def _had_it_held(
    environment: Environment, rules: Record, index: int, held_mw: float
) -> tuple[float, float, float]:
    """The hour's objectives had this unit stayed, and the slack made up for it (eqs. 4.3-4.5)."""
    system, now = environment.system, environment.now[0]
    hour, own = environment.by_hour[now.hour], environment.by_unit[now.hour, index]
    change_mw = held_mw - environment.power_mw[now.hour, index]
    if change_mw == 0:
        return hour.cost, hour.emissions, hour.penalty * rules.baseline_share
    unit, before = system.units[index], environment.by_unit[now.hour - 1, index]
    cost, emissions = before.cost, before.emissions
    if now.hour == 0 or not now.seal:
        cost, emissions = physics.cost(unit, held_mw), physics.emissions(unit, held_mw)
    cost, emissions = cost + (hour.cost - own.cost), emissions + (hour.emissions - own.emissions)

    slack, slacks = system.units[system.slack], environment.by_unit[now.hour, system.slack]
    slack_mw, unmet_mw = physics.offsetting_mw(
        system, environment.marginal, index, change_mw, system.slack, now.deficit_mw
    )
    penalty = 0.0
    if rules.baseline_share:
        limit_mw, ramp_mw = constraints.violations_mw(
            slack, slack_mw, environment.previous_mw[system.slack]
        )
        limit_mw += constraints.violation_after_mw(
            system.limits,
            system.units,
            environment.limits_hour(now.hour),
            environment.power_mw[now.hour],
            (index, held_mw, system.slack, slack_mw),
            environment.excess_mw,
        )
        penalty = rules.baseline_share * constraints.penalty(limit_mw + unmet_mw, ramp_mw)
    if not rules.prices_slack:
        return cost, emissions, penalty
    return (
        cost + (physics.cost(slack, slack_mw) - slacks.cost),
        emissions + physics.emissions(slack, slack_mw) - slacks.emissions,
        penalty,
    )
