"""Methods on random weak feeders: their time beyond the limits, and the cars that they host.

Give the first seed to draw other feeders. pandapower audits the worst steps of every run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
from harness import ROOT, print_table

import gridsim
from gridsim.charging.case import ChargingCase

CABLES = ["NAYY 4x50 SE", "NAYY 4x120 SE", "48-AL1/8-ST1A 0.4", "24-AL1/4-ST1A 0.4"]
METHODS = ["uncontrolled", "volt_watt", "dimming", "meter_rule", "dwl", "optimum"]
FEEDERS = 10
LINKS = {"a fifth lost": {"loss": 0.2}, "15 minutes old": {"delay_minutes": 15}}


def random_feeder(seed, folder):
    """A tree of 12 to 36 homes, stretched until 1.3 to 2.2 kW a home takes it to 0.9 pu."""
    rng, net = np.random.default_rng(seed), pp.create_empty_network(sn_mva=0.1)
    homes = int(rng.integers(12, 37))
    pp.create_ext_grid(net, pp.create_bus(net, 20))
    buses = [pp.create_bus(net, 0.4)]
    pp.create_transformer(net, 0, 1, "0.25 MVA 20/0.4 kV")
    cable = rng.choice(CABLES)
    for _ in range(homes):
        parent = buses[-1] if rng.random() < 0.8 else rng.choice(buses)
        buses.append(pp.create_bus(net, 0.4))
        pp.create_line(net, parent, buses[-1], rng.uniform(0.01, 0.06), cable)
        pp.create_load(net, buses[-1], 0.001)
    pp.runpp(net, numba=False)
    net.line.length_km *= 0.1 / rng.uniform(1.3, 2.2) / (1 - net.res_bus.vm_pu.min())
    pp.to_json(net, str(path := Path(folder, f"feeder{seed}.json")))
    fleet = {
        "placement": "random",
        "charger_kw": float(rng.choice([3.7, 7.4, 11])),
        "min_kw": 1.38 if rng.random() < 0.3 else None,
        "battery_kwh": 60,
        "trip_kwh": {"mean": float(rng.uniform(9, 20)), "sd": 4},
        "arrive": {"mean": "18:00", "sd_minutes": 60},
        "depart": {"mean": "07:30", "sd_minutes": 40},
    }
    keys = {"homes": homes, "grid": {"network": str(path)}, "fleet": fleet, "seed": seed}
    return keys | {"engine": "compiled", "evaluation_days": 7, "detail": "grid"}


def evaluate(keys, cars, methods):
    keys = keys | {"fleet.count": cars, "methods": {m: {"type": m} for m in methods}}
    case, rows = ChargingCase(gridsim.load(ROOT / "scenarios/ev9.yaml", keys)), {}
    for method in methods:
        with case.model(method) as model:
            try:
                model.train()
                rows[method] = model.evaluate().metrics
            except gridsim.RunError:  # the voltage collapses
                rows[method] = {"violation_hours": np.inf, "unserved_kwh": 0, "unservable_kwh": 0}
    return pd.DataFrame(rows).T


def keeps_limits(row):
    return row.violation_hours == 0 and row.unserved_kwh <= row.unservable_kwh + 1e-6


def hosted(keys, method):
    """The most cars that keep the limits and are all served, by bisection."""
    low, high = 0, keys["homes"] + 1
    while high - low > 1:
        cars = high - 1 if high > keys["homes"] else (low + high) // 2
        fits = keeps_limits(evaluate(keys, cars, [method]).iloc[0])
        low, high = (cars, high) if fits else (low, cars)
    return low


def show(title, by_seed):
    table = pd.DataFrame(by_seed).T
    print_table(title, ["Seed", *table.columns], table.itertuples())


def main(first_seed, methods):
    cars, hours, short = {}, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first_seed, first_seed + FEEDERS):
            keys = random_feeder(seed, folder)
            cars[seed] = {"homes": keys["homes"]} | {m: hosted(keys, m) for m in methods}
            cars[seed]["optimum at any power"] = hosted(keys | {"fleet.min_kw": 0}, "optimum")
            rows = evaluate(keys, cars[seed][methods[-1]], methods)
            hours[seed], short[seed] = rows.violation_hours, rows.unserved_kwh
            print(seed, cars[seed], dict(hours[seed]), flush=True)
    show("Cars hosted", cars)
    show(f"Violation hours with as many cars as {methods[-1]} hosts", hours)
    show("Unserved kWh there", short)


def with_poor_readings(first_seed):
    cars, hours = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first_seed, first_seed + FEEDERS):
            live = random_feeder(seed, folder)
            cars[seed], hours[seed] = {"live": hosted(live, "dwl")}, {}
            for title, link in LINKS.items():
                keys = live | {"communication": link}
                cars[seed] |= {f"{m}, {title}": hosted(keys, m) for m in ("dwl", "meter_rule")}
                hours[seed][title] = evaluate(
                    keys, cars[seed]["live"], ["dwl"]
                ).violation_hours.iloc[0]
    show("Cars hosted on poor readings", cars)
    show("DWL's violation hours with the cars that it hosts on live readings", hours)


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 200
    main(first, METHODS)
    with_poor_readings(first)
