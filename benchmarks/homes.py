"""Bills on streets and tariffs drawn at random, and the time that `mpc` and `optimum` take.

`python benchmarks/homes.py 100` draws other streets, from that seed on.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from harness import ROOT, one_core, print_machine, print_table

import gridsim
from gridsim.charging.case import ChargingCase

STREETS = 6
METHODS = {name: {"type": name} for name in ("uncontrolled", "meter_rule", "dwl")}
METHODS |= {name: {"type": name, "objective": "cost"} for name in ("mpc", "optimum")}
OUTCOMES = ("discomfort_kelvin_hours", "unserved_kwh", "violation_hours")


def tariff(kind, rng, folder):
    """A cheap night, three rates, or hourly prices that are published a day ahead."""
    if kind == "hourly":
        times = pd.date_range("2016-01-04", "2016-03-22", freq="h", name="time")
        shape = np.cos((times.hour - 19) * np.pi / 6) + np.cos((times.hour - 15) * np.pi / 12)
        drift = pd.Series(rng.normal(size=len(times))).ewm(halflife=8).mean().to_numpy()
        prices = pd.Series(0.22 + 0.05 * shape + 0.35 * drift, times, name="price (EUR/kWh)")
        prices.to_csv(path := Path(folder, "prices.csv"))
        return {"tariff": str(path), "tariff_notice_hours": 24}
    night, day = int(rng.integers(22, 26)), rng.uniform(0.25, 0.35)
    rates = {night % 24: rng.uniform(0.07, 0.18), (night + rng.integers(4, 8)) % 24: day}
    if kind == "three rates":
        rates |= {16: day + rng.uniform(0.08, 0.25), 20: day}
    return {"tariff": [{"start": f"{hour}:30", "price": price} for hour, price in rates.items()]}


def random_street(seed, folder):
    rng, kind = np.random.default_rng(seed), ("cheap night", "three rates", "hourly")[seed % 3]
    homes = int(rng.integers(15, 40))
    car = {"placement": "random", "battery_kwh": {"min": 40, "max": 80}, "efficiency": 0.9}
    car |= {"trip_kwh": {"mean": rng.uniform(6, 12), "sd": 4}, "target_soc": 0.9}
    car["arrive"] = {"mean": f"{rng.integers(16, 20)}:00", "sd_minutes": 90}
    car["depart"] = {"mean": f"{rng.integers(6, 9)}:30", "sd_minutes": 45}
    modulating = {"charger_kw": 7.4, "min_kw": 1.38}
    chargers = [{"charger_kw": 3.7, "days": "weekdays"}, modulating | {"taper_soc": 0.8}]
    chargers.append(modulating | {"discharge_kw": 7.4})
    keys = {name: {"share": rng.uniform(0.2, 0.6)} for name in ("pv", "batteries", "heat_pumps")}
    keys["fleet"] = [car | charger | {"share": rng.uniform(0.05, 0.3)} for charger in chargers]
    keys["grid"] = {"rating_kva": round(homes * rng.uniform(2.5, 4))}
    keys["export_tariff"] = [{"start": "00:00", "price": rng.uniform(0, 0.08)}]
    keys |= {"seed": seed, "homes": homes, "evaluation_days": 10}
    return f"{homes} homes, {kind}", keys | tariff(kind, rng, folder)


def play(keys, methods):
    """Each method's metrics and its CPU time."""
    case = ChargingCase(
        gridsim.load(ROOT / "scenarios/street2030.yaml", keys | {"methods": methods})
    )
    for label in methods:
        started = process_time()
        with case.model(label) as model:
            model.train()
            yield label, model.evaluate().metrics | {"cpu_s": process_time() - started}


def bills(seed):
    with TemporaryDirectory() as folder:
        name, keys = random_street(seed, folder)
        runs = dict(play(keys, METHODS))
    most, least = runs["uncontrolled"]["bill"], runs["optimum"]["bill"]
    for label, run in runs.items():
        saving = 100 * (most - run["bill"]) / (most - least)
        yield name, label, round(run["bill"]), saving, *(float(run[key]) for key in OUTCOMES)
    yield name, "bound", round(runs["optimum"]["bill_bound"]), *[""] * 4


def times():
    keys = {"homes": 100, "grid.rating_kva": 312, "evaluation_days": 30, "step_minutes": 15}
    methods = {
        f"{kind}, {objective}": {"type": kind, "objective": objective}
        for kind in ("mpc", "optimum")
        for objective in ("cost", "peak")
    }
    for label, run in play(keys, methods):
        peak_kw, bound = (
            run["lossless_peak_kw"],
            run.get("bill_bound", run.get("peak_bound_kw", "")),
        )
        yield label, run["cpu_s"], round(run["bill"]), peak_kw, bound, run["violation_hours"]


if __name__ == "__main__":
    one_core()
    print_machine("highspy")
    first = int(sys.argv[1]) if sys.argv[1:] else 0
    columns = ["Street", "Method", "Bill", "Of the optimum's saving, %", "Discomfort, K h"]
    rows = [row for seed in range(first, first + STREETS) for row in bills(seed)]
    print_table("Ten days", [*columns, "Unserved, kWh", "Beyond limits, h"], rows)
    columns = ["Method", "CPU, s", "Bill", "Daily peak, kW", "Bound", "Beyond limits, h"]
    print_table("A month of 100 homes at 15 minutes", columns, times())
