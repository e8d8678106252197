"""What an outside learner is paid: the rewards of DWL's policies, and the cost."""

from typing import NamedTuple

from gridsim.charging.controllers import central, regrets
from gridsim.charging.controllers.objectives import SCARCITY, VOLTAGE, reward
from gridsim.charging.features import Features, read
from gridsim.charging.street import Street
from gridsim.engine.features import copy_features
from gridsim.engine.kernels import Floats, Records, kernel, kernel_methods
from gridsim.engine.rows import copy_of
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.grid.solver import Flow

OVERLOAD_COST = 1000.0  # more than a steadier load is worth to a charger in a month


class Rewards(NamedTuple):
    user: float
    transformer: float
    predicted_load: float
    price: float
    reserve: float
    voltage: float
    scarcity: float
    bill: float
    comfort: float
    loading: float
    voltage_limits: float
    cost: float


UNPAID = Rewards(*[0.0] * len(Rewards._fields))


@kernel
def _rewards(seen: Features, wear_cost: float, overloads: bool) -> Rewards:
    """The compiler drops those that the learner has not asked for."""
    with_it = regrets.home_cost(seen, seen.power_kw) + wear_cost * max(-seen.power_kw, 0.0)
    return Rewards(
        user=reward(seen, central.USER, True),
        transformer=reward(seen, central.TRANSFORMER, True) - OVERLOAD_COST * overloads,
        predicted_load=reward(seen, central.PREDICTED_LOAD, True),
        price=reward(seen, central.PRICE, True),
        reserve=reward(seen, central.RESERVE, True),
        voltage=reward(seen, VOLTAGE, True),
        scarcity=reward(seen, SCARCITY, True),
        bill=regrets.reward(seen, regrets.BILL),
        comfort=regrets.reward(seen, regrets.COMFORT),
        loading=regrets.reward(seen, regrets.LOADING),
        voltage_limits=regrets.reward(seen, regrets.VOLTAGE_LIMITS),
        cost=-(with_it - regrets.home_cost(seen, 0.0)) * seen.step_hours,
    )


@kernel_methods
class Payroll(NamedTuple):
    street: Street
    flow: Flow
    rated: Floats  # by transformer: 1, or NaN if its rating is only assumed
    rewards: Records  # by device, with a field for each objective
    first_step: int  # an evaluation's warm-up comes before it, and is not paid

    def pay(self) -> None:
        """An overloaded line counts against every device that drew power.

        Each reward is judged by the true load, however late the readings are.
        """
        street, flow, lines = self.street, self.flow, 0
        if not street.now[0].queued or street.now[0].step < self.first_step:
            for row in self.rewards:
                copy_features(row, UNPAID)
            return
        for place in range(len(flow.branch_loading_percent)):
            lines += flow.branch_loading_percent[place] > FULL_LOAD_PERCENT
        for index, transformer in enumerate(street.transformers):
            percent = flow.loading_percent[index] * self.rated[index]
            transformer.is_overloaded = percent > FULL_LOAD_PERCENT or lines > 0
        for index in range(len(street.devices)):
            device, meter = copy_of(street.devices[index]), street.meters[index]
            overloaded = copy_of(street.transformers[device.transformer]).is_overloaded
            age_steps, meter.age_steps = meter.age_steps, 0
            seen, meter.age_steps, paid = read(street, index), age_steps, UNPAID
            if device.takes_turn:
                paid = _rewards(seen, device.wear_cost, overloaded & (device.power_kw > 0))
            copy_features(self.rewards[index], paid)
