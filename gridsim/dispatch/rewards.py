"""What a settled hour was worth to a generator (sections 4.1.1 and 4.1.2).

`rules` is a record of the reward's kind, its scalarisation and its weights. For the difference
reward, it also says whether the slack is priced anew, and what share is `forgiven` of the penalty
that would have been paid anyway.
"""

from gridsim.compiled import Record, kernel
from gridsim.dispatch import physics
from gridsim.dispatch.plant import IMAGINED, PLAYED, Plant, update_price

LOCAL, GLOBAL, DIFFERENCE = range(3)
REWARDS = {"local": LOCAL, "global": GLOBAL, "difference": DIFFERENCE}


@kernel
def scalarised(rules: Record, cost: float, emissions: float, penalty: float) -> float:
    """Eq. 4.7, or eq. 4.8 with a penalty factor that is 1, not 0, when nothing is violated."""
    if rules.hypervolume:
        return -cost * emissions * (1 + penalty / physics.PENALTY_PER_MW)
    return -(rules.cost * cost + rules.emissions * emissions + rules.penalty * penalty)


@kernel
def reward(plant: Plant, rules: Record, index: int, held_mw: float) -> float:
    """L (eq. 4.6), G (eq. 4.1), or D against having stayed at `held_mw` (eq. 4.2)."""
    own, hour = plant.by_unit[index], plant.by_hour[plant.now[0].hour]
    if rules.reward == LOCAL:
        return scalarised(rules, own.cost, own.emissions, 0.0)
    actual = scalarised(rules, hour.cost, hour.emissions, hour.penalty)
    if rules.reward == GLOBAL:
        return actual
    cost, emissions, penalty = _had_it_held(plant, rules, index, held_mw)
    return actual - scalarised(rules, cost, emissions, penalty)


@kernel
def _had_it_held(
    plant: Plant, rules: Record, index: int, held_mw: float
) -> tuple[float, float, float]:
    """The hour's objectives had this unit stayed, and the slack made up for it (eqs. 4.3-4.5)."""
    system, now = plant.system, plant.now[0]
    hour, own, unit = plant.by_hour[now.hour], plant.by_unit[index], system.units[index]
    change_mw = held_mw - plant.power_mw[now.hour, index]
    if change_mw == 0:
        return hour.cost, hour.emissions, hour.penalty * rules.forgiven
    if now.hour:
        held = plant.prices[PLAYED, now.hour - 1, index]
        cost, emissions = held.cost, held.emissions
    else:
        cost, emissions = physics.cost(unit, held_mw), physics.emissions(unit, held_mw)
    cost += hour.cost - own.cost
    emissions += hour.emissions - own.emissions

    slack, slacks = system.units[system.slack], plant.by_unit[system.slack]
    slack_mw, unmet_mw = physics.offsetting_mw(
        system, plant.marginal, index, change_mw, system.slack, now.deficit_mw
    )
    penalty = 0.0
    if rules.forgiven:
        limit_mw, ramp_mw = physics.violations_mw(slack, slack_mw, plant.previous_mw[system.slack])
        penalty = rules.forgiven * physics.penalty(limit_mw + unmet_mw, ramp_mw)
    if not rules.prices_slack:
        return cost, emissions, penalty
    imagined = plant.prices[IMAGINED, now.hour, index]
    update_price(imagined, slack, slack_mw)
    cost += imagined.cost - slacks.cost
    return cost, emissions + imagined.emissions - slacks.emissions, penalty
