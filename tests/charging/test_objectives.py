"""Each policy's states and rewards, against values worked out on paper."""

import pytest
from pytest import approx

from gridsim.charging.controllers import objectives
from gridsim.charging.controllers.team import policy_class
from gridsim.charging.features import Features

# A 2 kW charger with two hours to spare, on a 40 kVA transformer.
USUAL = dict.fromkeys(Features._fields, 0.0) | {"charger_kw": 2, "max_kw": 2, "step_hours": 0.25}
USUAL |= {"laxity_steps": 8, "spare_hours": 2, "soc": 0.25, "battery_kwh": 40, "rating_kva": 40}
USUAL |= {"transformer_load_kw": 10, "fill_level_kw": 12, "peak_kw": 11}
# On the meter, it has half of its need, stay and valley left. The cars usually draw 8 kW.
USUAL |= {"others_kw": 10, "level_kw": 12, "usual_cars_kw": 8, "voltage_margin_pu": 0.05}
USUAL |= dict.fromkeys(["need_share", "stay_share", "valley_share"], 0.5)
# It needs 2.5 times the planned rate, and so raises its level by 0.5 x (2.5 - 1.5) x 8 kW.
BEHIND = {"stay_share": 0.2, "valley_share": 0.1}


def features(**values):
    return Features(**{name: float(value) for name, value in (USUAL | values).items()})


@pytest.mark.parametrize(
    ("policy", "seen", "state", "waiting", "charging"),
    [
        ("user", {}, 2, -0.1 * (1 + 1 / 2), 0),
        ("user", {"laxity_steps": 1, "spare_hours": 0.25}, 1, -0.5, 0),
        ("user", {"laxity_steps": 0, "spare_hours": 0, "must_charge": 1}, 0, -4, 0),
        ("user", {"laxity_steps": 40, "spare_hours": 10}, 7, -0.11, 0),
        ("transformer", {"transformer_load_kw": 9}, 0, 0, 2),  # 11 kW is under the fill level
        ("transformer", {"transformer_load_kw": 11}, 1, 0, -0.25),  # half a charger above it
        ("transformer", {"transformer_load_kw": 11, "peak_kw": 20}, 0, 0, 2),
        ("transformer", {"transformer_load_kw": 45, "peak_kw": 60}, 1, 0, -0.5),  # the rating
        ("predicted_load", {}, 1, 0, 1),  # (12 - 10)² - (12 - 12)², in chargers
        ("predicted_load", {"transformer_load_kw": 12}, 2, 0, -1),
        ("predicted_load", {"transformer_load_kw": 2}, 0, 0, 3),
        ("predicted_load", {"transformer_load_kw": 30}, 3, 0, -3),
        ("price", {"price_score": 0.6}, 2, 0, -3),
        ("price", {"price_score": -1}, 0, 0, 0),
        ("price", {"price_score": 0.6, "fill_level_kw": 29}, 0, 0, 0),  # no room to wait
        ("reserve", {}, 2, -8 / 3, 0),  # 5 of 15 kWh are missing
        ("reserve", {"soc": 0.55}, 5, 0, 0),
    ],
)
def test_the_fill_level_policies(policy, seen, state, waiting, charging):
    code, before = policy_class(policy).objective, features(**seen)
    after = before._replace(
        setpoint_kw=2.0, power_kw=2.0, transformer_load_kw=before.transformer_load_kw + 2
    )
    assert objectives.state(before, code, policy_class(policy).central_states, False) == state
    assert objectives.reward(before, code, False) == approx(waiting)
    assert objectives.reward(after, code, False) == approx(charging)


@pytest.mark.parametrize(
    ("policy", "seen", "state", "waiting", "charging"),
    [
        ("user", {}, 4, -0.4, 0),
        ("user", {"stay_share": 0.1}, 1, -0.8, 0),  # five times the pace counts as twice
        ("user", {"need_share": 0.05}, 7, -0.04, 0),
        ("user", {"must_charge": 1}, 0, -50, 0),
        ("transformer", {}, 4, -0.5, 0),  # (10 + 1 - 12) / (8 + 2), times 5
        ("transformer", {"others_kw": 11.2}, 9, 0, -0.1),
        ("transformer", {"others_kw": 33}, 15, 0, -10),  # at most
        ("transformer", {"others_kw": 35}, 15, 0, -20),  # and over 90% of the rating
        ("transformer", {"others_kw": 35, "level_kw": 38}, 3, -1, 0),  # waiting would be worse
        ("transformer", BEHIND | {"others_kw": 14}, 4, -0.5, 0),  # (14 + 1 - 16) / 10, times 5
        ("transformer", BEHIND | {"others_kw": 14, "meter_age_steps": 1}, 13, 0, -1.5),
        ("transformer", BEHIND | {"others_kw": 35, "level_kw": 33}, 15, 0, -9.5),  # the rating
        ("predicted_load", {}, 7, 0, -0.14),
        ("predicted_load", {"valley_share": 0.26}, 2, -0.7, 0),
        ("price", {"price_score": 0.6}, 2, 0, -0.84),
        ("price", {"price_score": -1}, 0, 0, 0),
        ("price", {"price_score": 0.6, "level_kw": 31}, 0, 0, 0),  # no room to wait
        ("reserve", {}, 2, -8 / 3, 0),
        ("voltage", {}, 3, 0, 0),
        ("voltage", {"voltage_margin_pu": -0.01, "drawing_kw": 2}, 4, 0, -4),
    ],
)
def test_the_meter_policies(policy, seen, state, waiting, charging):
    code, before = policy_class(policy).objective, features(**seen)
    assert objectives.state(before, code, policy_class(policy).states, True) == state
    assert objectives.reward(before, code, True) == approx(waiting)
    assert objectives.reward(before._replace(setpoint_kw=2.0), code, True) == approx(charging)
