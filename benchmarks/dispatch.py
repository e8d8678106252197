"""Dispatch on one core: its speed from 5 to 100 units, and how its time and memory grow.

Name any of `speeds`, `growth`, `optima`, `zones` and `network` to run only those.
"""

import sys
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandapower as pp
from harness import ROOT, best_time_s, one_core, print_machine, print_table
from pandapower.networks import case39
from systems import random_scenario, rated_grid, varied_days

import gridsim
from gridsim.dispatch.case import DispatchCase
from gridsim.dispatch.optimum import memo, optimise

EPISODES = {"q_learning": 4000, "actor": 500, "counterfactual": 200}
FEATURES = ("nothing", "B-matrix", "reserve", "zones", "line limits", "unseen days")


def case_of(method, units=10, hours=24, **keys):
    return DispatchCase(random_scenario(units, hours, gap=False, methods={"m": method}, **keys))


def train_s(case, repeats=2):
    """The best of a few runs."""
    times_s = []
    for run in range(repeats):
        with case.model("m", run) as model:
            model.train()
            times_s.append(model.train_s)
    return min(times_s)


def steps_per_s(units, engine, **method):
    agent_steps = method["episodes"] * 24 * (units - 1)
    return agent_steps / train_s(case_of(method, units, engine=engine))


def optimum_s(units, hours):
    case = case_of({"type": "optimum"}, units, hours)
    return best_time_s(partial(optimise, case.system, case.demand_mw, 1, 0), 2)


def speeds():
    rows = []
    for units in (5, 10, 100):
        compiled = steps_per_s(units, "compiled", type="q_learning", episodes=20_000)
        mesa = steps_per_s(units, "mesa", type="q_learning", episodes=5000 // units)
        tlq = steps_per_s(units, "compiled", type="tlq", episodes=100_000 // units)
        counterfactual_s = train_s(case_of({"type": "counterfactual"}, units), 1)
        optima_s = optimum_s(units, 24), optimum_s(units, 1)
        rows.append((units, compiled, mesa, compiled / mesa, tlq, counterfactual_s, *optima_s))
    columns = ["Units", "q_learning", "Mesa path", "Ratio", "tlq", "counterfactual, s"]
    title = "Training in agent-steps/s, and one run of the other methods"
    print_table(title, [*columns, "optimum, s", "One hour's, s"], rows)


def feature_keys(feature, units, days, folder):
    plain = random_scenario(units, 24 * days)
    if feature == "reserve":
        return {"reserve_mw": 0.1 * max(plain.demand)}
    if feature == "line limits":
        return {"grid": rated_grid(plain, Path(folder, f"{units}.json"))}
    if feature == "unseen days":
        day_mw = np.array(plain.demand[:24])
        past, unseen = (varied_days(day_mw, count * days, count).tolist() for count in (20, 2))
        return {"demand": unseen, "training_demand": past}
    return {"B-matrix": {"losses": True}, "zones": {"zones": 2}}.get(feature, {})


def costs(kind, feature, units=10, days=1):
    """The CPU seconds of a whole run with its check, those of its training, and its peak bytes."""
    method = {"type": kind} | ({"episodes": EPISODES[kind]} if kind in EPISODES else {})
    with TemporaryDirectory() as folder:
        keys = feature_keys(feature, units, days, folder)
        scenario = random_scenario(units, 24 * days, gap=False, methods={"m": method}, **keys)

        def run():
            memo.solve_once.cache_clear()
            with DispatchCase(scenario).model("m") as model:
                trainings_s.append(best_time_s(model.train, 1, process_time))
                model.evaluate()

        trainings_s = []
        seconds = best_time_s(run, 3 if (units, days) == (10, 1) else 1, process_time)
        training_s = min(trainings_s) if kind in EPISODES else np.nan
        tracemalloc.start()
        run()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return np.array([seconds, training_s, peak_bytes])


def growth(features=FEATURES, kinds=EPISODES):
    rows = []
    for feature, kind in product(features, kinds):
        small = costs(kind, feature)
        ratios = costs(kind, feature, units=100) / small, costs(kind, feature, days=10) / small
        rows.append((feature, kind, small[0], *np.ravel(ratios).tolist()))
        print(rows[-1], file=sys.stderr)
    columns = ["10 units, s", "100 units: time", "training", "memory", "10 days: time", "training"]
    print_table("A whole run, and times its cost", ["With", "Method", *columns, "memory"], rows)


def optima():
    """Most of its ten minutes go on 100 units with zones."""
    growth(kinds=["optimum"])


def zones():
    """The check calls HiGHS for a day once or twice, so one day says little about its growth."""
    check = partial(case_of, {"type": "actor"}, 10, zones=2)
    check(1)  # which compiles
    rows = [
        (days, best_time_s(partial(check, 24 * days), 1, process_time)) for days in (1, 10, 100)
    ]
    print_table("Checking the demand of ten units with zones", ["Days", "CPU, s"], rows)


def network():
    """pandapower is at its fastest: Numba on, its matrices kept, and starting at the solution."""
    case = DispatchCase(gridsim.load(ROOT / "scenarios/basu10.yaml"))
    flows, day = case.transmission, (case.model("cheapest").controller.power_mw, case.demand_mw)
    ours_s = best_time_s(lambda: list(map(flows.solve_hour, *day))) / len(case.demand_mw)
    net, kept = case39(), {"bus_pq": True, "gen": True, "trafo": False}
    pp.runpp(net)
    theirs_s = best_time_s(lambda: pp.runpp(net, recycle=kept), 20)
    row = 1000 * ours_s, 1000 * theirs_s, theirs_s / ours_s
    print_table("An hour on case39, ms", ["gridsim", "pandapower", "Ratio"], [row])


if __name__ == "__main__":
    one_core()
    print_machine()
    for table in (speeds, growth, optima, zones, network):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
