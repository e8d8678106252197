"""What a trading pair pays for the limits that it does not keep by itself.

The slack's limits carry a penalty. Those that units share carry tolls, which rise while the plan
breaks them.
"""

from typing import TYPE_CHECKING, NamedTuple

from gridsim.dispatch import constraints
from gridsim.dispatch.physics import Limits
from gridsim.engine.kernels import Floats, Record, kernel

if TYPE_CHECKING:
    from gridsim.dispatch.controllers.counterfactual import Traders

NOISY_SHARE = 0.8  # of training; the rest polishes
# Tolls are an augmented Lagrangian's multipliers. Its MW are in shares of a mean unit's range.
TOLL_DOUBLING, TOLL_MARGIN, TOLL_STEP = 0.3, 2e-4, 0.2
LEAST_RELIEF = 0.02  # MW off a branch, for each MW of the best trade
OWN_MW, PARTNER_MW, VALUE = range(3)  # the rows of an hour's options


class Turn(NamedTuple):
    own: int
    partner: int
    reach_mw: float
    noise: float
    penalty_per_mw: float
    toll_slope: float  # a toll's rise with each MW of excess


@kernel
def penalty(agent: Record, turn: Turn, excess_mw: float) -> float:
    """The price of a MW rises with the excess, which spreads a violation until it can be fixed."""
    return turn.penalty_per_mw * excess_mw * (1 + excess_mw * (100 / agent.range_mw))


@kernel
def post_tolls(limits: Limits | None, traders: "Traders", turn: Turn) -> None:
    """Raise the toll on each shared limit that the plan breaks, and lower the others."""
    if limits is None:
        return
    environment, margin_mw = traders.environment, TOLL_MARGIN * traders.agents[turn.own].range_mw
    for hour, excess_mw in enumerate(traders.excess_mw):
        at, tolls = environment.limits_hour(hour), traders.tolls[hour]
        units, plan_mw = environment.system.units, traders.plan_mw[hour]
        constraints.find_shared_excess(limits, units, at, plan_mw, excess_mw)
        for row, factors in enumerate(limits.shift_factors[at % len(limits.shift_factors)]):
            traders.stiffness[hour, 1 + row] = _stiffness(factors)
        for row, stiffness in enumerate(traders.stiffness[hour]):
            rise = TOLL_STEP * turn.toll_slope * stiffness * (excess_mw[row] + margin_mw)
            tolls[row] = max(tolls[row] + rise, 0.0)


@kernel
def _stiffness(shift_factors: Floats) -> float:
    """A branch that trades hardly relieve, such as one full of reactive power, needs high tolls."""
    least = most = shift_factors[0]
    for factor in shift_factors:
        least, most = min(least, factor), max(most, factor)
    return 1 / min(max(most - least, LEAST_RELIEF), 1.0)


@kernel
def add_tolls(limits: Limits | None, traders: "Traders", turn: Turn, hour: int) -> None:
    """Charge the listed actions. Once the noise has gone, a violation is fined as well."""
    if limits is None:
        return
    agent, options = traders.agents[turn.own], traders.options[hour]
    fined, margin_mw = agent.episode > NOISY_SHARE * agent.episodes, TOLL_MARGIN * agent.range_mw
    lowest = highest = 0
    for action in range(traders.counts[hour]):
        lowest = action if options[OWN_MW, action] < options[OWN_MW, lowest] else lowest
        highest = action if options[OWN_MW, action] > options[OWN_MW, highest] else highest
    for row, toll in enumerate(traders.tolls[hour]):
        slope = turn.toll_slope * traders.stiffness[hour, row]
        free_mw = -margin_mw - toll / slope  # an excess below this costs nothing
        worst_mw = _excess_mw(limits, traders, turn, hour, row, lowest)
        if max(worst_mw, _excess_mw(limits, traders, turn, hour, row, highest)) <= free_mw:
            continue
        for action in range(traders.counts[hour]):
            excess_mw = _excess_mw(limits, traders, turn, hour, row, action)
            options[VALUE, action] += slope / 2 * max(excess_mw - free_mw, 0.0) ** 2
            options[VALUE, action] += fined * penalty(agent, turn, max(excess_mw, 0.0))


@kernel
def _excess_mw(
    limits: Limits, traders: "Traders", turn: Turn, hour: int, row: int, action: int
) -> float:
    """Over one shared limit, if the pair took this action."""
    options, at = traders.options[hour], traders.environment.limits_hour(hour)
    trade = turn.own, options[OWN_MW, action], turn.partner, options[PARTNER_MW, action]
    units, plan_mw = traders.environment.system.units, traders.plan_mw[hour]
    change_mw = constraints.traded_excess_mw(limits, units, at, row, plan_mw, trade)
    return traders.excess_mw[hour, row] + change_mw
