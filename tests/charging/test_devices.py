"""A device's energy balance, and its place on the feeder."""

import numpy as np
import pytest
from pytest import approx
from support import ev9, model_of

from gridsim.devices.car import hold_kw
from gridsim.devices.device import BATTERY, CAR, create_devices, follow_setpoint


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


@pytest.mark.parametrize(
    ("least_kw", "min_kw", "steps_left", "power_kw"),
    [
        *[(1, 0, 3.5, 0), (1, 0, 3.25, 2), (1, 0, 3, 4), (1, 0, 2, 8), (3, 0, 3.25, 3)],
        *[(8, 0, 3.5, 0), (8, 0, 3.25, 8), (1, -6, 4, -4), (5, -6, 4, 0), (1, -6, 9, -6)],
    ],
)
def test_the_guard_asks_for_the_least_power_that_fills_a_car(
    least_kw, min_kw, steps_left, power_kw
):
    """It lacks 10 kWh, and gains 4 in each later step of half an hour."""
    (car,) = create_devices(CAR, 1)
    car["energy_kwh"], car["target_kwh"], car["rated_kw"] = 20, 30, 8
    car["least_kw"], car["min_kw"] = least_kw, min_kw
    assert hold_kw(car, float(steps_left), 0.5) == power_kw


def test_a_car_that_always_waits_is_filled_just_as_it_leaves():
    """10 kWh by 07:55: 8 kW for the last 70 minutes, and the other 2/3 kWh in the step before."""
    fleet = {"count": 1, "charger_kw": 8, "min_kw": 1, "trip_kwh": 10, "efficiency": 1}
    fleet |= {"arrive": "18:00", "depart": "07:55"}
    methods = {"m": {"type": "probabilistic", "probability": 0}}
    outcome = model_of(ev9(fleet=fleet, methods=methods, evaluation_days=1)).evaluate()
    power_kw = outcome.tables["agents"].power_kw
    assert power_kw[power_kw > 0].tolist() == approx([8 / 3, 8, 8, 8, 8, 16 / 3])
    assert outcome.metrics["unserved_kwh"] == 0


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
