"""The planners: the optimum's time and gap, and the peaks of `mpc`.

Give the first seed to draw other streets.
"""

import sys
from time import process_time

import numpy as np
from harness import ROOT, print_machine, print_table

import gridsim

FLEETS = {"like": ("ev9", [9]), "mixed": ("ev90", [9, 30, 90, 1_000, 10_000])}
PEAK_METHODS = ["valley_filling", "mpc", "optimum"]
STREETS = 10


def run(name, keys, only=()):
    """The CPU seconds of one run of each method, and their rows of the runs table."""
    scenario = gridsim.load(
        ROOT / f"scenarios/{name}.yaml", keys | {"runs": 1, "engine": "compiled"}
    )
    started = process_time()
    runs = gridsim.run(scenario, only=only, jobs=1).runs
    return process_time() - started, runs


def time_and_gap(name, cars):
    seconds, runs = run(name, {"homes": cars, "fleet.count": cars}, "optimum")
    return seconds, float(100 * (runs.lossless_peak_kw[0] / runs.peak_bound_kw[0] - 1))


def random_street(seed):
    """Ten days of on/off cars on a strong network, with like or unlike trips and times."""
    rng = np.random.default_rng(seed)
    homes = int(rng.integers(8, 40))
    fleet = {
        "count": int(homes * rng.uniform(0.5, 1)),
        "charger_kw": float(rng.choice([1.43, 2.3, 3.7, 7.4])),
        "battery_kwh": 60,
        "trip_kwh": {"mean": float(rng.uniform(6, 11)), "sd": float(rng.choice([0.01, 3]))},
        "arrive": {"mean": "18:00", "sd_minutes": int(rng.choice([1, 60]))},
        "depart": {"mean": "07:30", "sd_minutes": int(rng.choice([1, 40]))},
    }
    keys = {"homes": homes, "grid": {"rating_kva": 400}, "fleet": fleet, "seed": seed}
    return keys | {"evaluation_days": 10, "methods": {m: {"type": m} for m in PEAK_METHODS}}


def compare_peaks(first_seed):
    seeds = range(first_seed, first_seed + STREETS)
    pars = np.array([run("ev9", random_street(seed))[1].par for seed in seeds])
    rows = zip([*seeds, "Mean"], [*pars, pars.mean(axis=0)], strict=True)
    cells = [(seed, *(f"{par:.3f}" for par in row)) for seed, row in rows]
    print_table("Peak to average", ["Seed", *PEAK_METHODS], cells)


if __name__ == "__main__":
    print_machine("highspy")
    time_and_gap("ev90", 9)  # compiles
    rows = [(f, n, *time_and_gap(name, n)) for f, (name, sizes) in FLEETS.items() for n in sizes]
    print_table(
        "The optimum over 30 days", ["Chargers", "Cars", "CPU, s", "Above the bound, %"], rows
    )
    compare_peaks(int(sys.argv[1]) if sys.argv[1:] else 100)
