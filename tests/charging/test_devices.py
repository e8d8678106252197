"""A device's energy balance, and its place on the feeder."""

import numpy as np
import pytest
from pytest import approx
from support import ev9, model_of

from gridsim.devices.device import BATTERY, create_devices, follow_setpoint


@pytest.mark.parametrize(
    ("setpoint_kw", "power_kw", "energy_kwh"), [(2, 2, 5.8), (9, 4, 6.6), (-9, -2, 3.75), (0, 0, 5)]
)
def test_a_store_takes_the_nearest_power_and_loses_energy_each_way(
    setpoint_kw, power_kw, energy_kwh
):
    (store,) = create_devices(BATTERY, 1)
    store["min_kw"], store["max_kw"], store["efficiency"] = -2, 4, 0.8
    store["energy_kwh"], store["target_kwh"], store["discharge_efficiency"] = 5, 10, 0.8
    assert follow_setpoint(store, float(setpoint_kw), 0.5) == power_kw
    assert (store["energy_kwh"], store["setpoint_kw"]) == approx((energy_kwh, setpoint_kw))


def test_cars_load_their_own_homes_whatever_their_numbers():
    fleet = [{"count": 2, "placement": "random"}, {"count": 9}]
    model = model_of(ev9(methods={"m": {"type": "uncontrolled"}}, fleet=fleet))
    for _ in range(25):
        model.step()
    case, homes = model.case, [charger.home for charger in model.chargers]
    assert homes[2:] == [2, 3, 4, 5, 6, 7, 8, 0, 1] and homes[:2] != [0, 1]
    base_kw = case.homes.profiles_kw[case.first_evaluation_day, 24]
    assert model.solver.flow.load_kw - base_kw == approx(1.43 * np.bincount(homes))
    assert model.chargers[0].voltage_pu == model.solver.flow.voltage_pu[homes[0]]
    assert model.evaluate().tables["cars"].home.tolist() == homes  # and the audit agrees
