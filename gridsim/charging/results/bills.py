"""What the homes pay, and what their owners go without."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.charging.results.history import History
from gridsim.devices.device import HEAT_PUMP, OWN, PV
from gridsim.engine.kernels import Floats, Records

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def settlement_price(case: "ChargingCase") -> float:
    """For energy that a store lacks at the end: the evaluation's highest, so that none gains."""
    prices = case.conditions[case.evaluation_steps.start :]
    return max(prices["price"].max(), prices["export_price"].max(), 0.0)


def owed_kwh(devices: Records, opening_kwh: Floats) -> Floats:
    """What each store would draw to hold again what it began with, but for the weather's heat."""
    began, ends = (
        np.minimum(kwh, devices["target_kwh"]) for kwh in (opening_kwh, devices["energy_kwh"])
    )
    return (began - ends).clip(min=0) / devices["efficiency"]


def home_bills(case: "ChargingCase", devices: Records, history: History) -> pd.DataFrame:
    """By home: imports times the tariff, less exports times theirs, plus wear and settlement."""
    table, books = pd.DataFrame(history.homes, copy=True), history.devices

    def by_home(values: Floats) -> Floats:
        return np.bincount(devices["home"], values, len(table)).astype(float)

    table["wear"] = by_home(books["given_kwh"] * devices["wear_cost"])
    table["settlement"] = by_home(owed_kwh(devices, books["opening_kwh"])) * settlement_price(case)
    table["bill"] = table.pop("energy_cost") + table["wear"] + table["settlement"]
    return table


def owner_metrics(case: "ChargingCase", devices: Records, history: History) -> dict[str, Any]:
    """Each is there only if the scenario has that kind of device."""
    scenario, books, kind, metrics = case.scenario, history.devices, devices["kind"], {}
    if scenario.heat_pumps:
        houses, kwh_per_k = books[kind == HEAT_PUMP], devices["kwh_per_k"][kind == HEAT_PUMP]
        metrics["discomfort_kelvin_hours"] = (houses["outside_kwh_hours"] / kwh_per_k).sum()
        metrics["unservable_kelvin_hours"] = (houses["unservable_kwh_hours"] / kwh_per_k).sum()
    if scenario.devices:
        metrics["shortfall_kwh_hours"] = books["outside_kwh_hours"][kind == OWN].sum()
    if scenario.pv:
        metrics["solar_kwh"] = books["given_kwh"][kind == PV].sum()
        metrics["curtailed_kwh"] = books["curtailed_kwh"].sum()
    return metrics
