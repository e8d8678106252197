"""Charging through each interface, on one core, beside ACN-Sim and EV2Gym.

gridsim solves the AC power flow at every step. The peers have no grid, and do not learn.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import environments
from harness import ROOT, one_core, print_machine, print_table, repeated_households, time_in
from peers import STEPS_PER_DAY, peer_rates

import gridsim
from gridsim.charging import model
from gridsim.charging.case import ChargingCase


@gridsim.register("off_peak")
class OffPeak(gridsim.Charger):
    """A user's own agent, in plain Python."""

    def decide(self):
        return self.transformer_load_kw + self.charger_kw < 0.8 * self.rating_kva


@gridsim.register("in_time")
class InTime(gridsim.Controller):
    """A user's own rule, on arrays."""

    features = ("spare_hours", "hour", "meter_kw", "rating_kva")

    def act(self, observations):
        spare_hours, hour, meter_kw, rating_kva = observations.T
        return (spare_hours < 1) | ((hour < 6) & (meter_kw < 0.8 * rating_kva))


def scenario(trace, cars, engine, method, **days):
    keys = {"runs": 1, "base_load": str(trace), "homes": cars, "fleet.count": cars, "grid": {}}
    keys |= {"engine": engine, "methods": {"timed": method}, "training_days": 0}
    return gridsim.load(ROOT / "scenarios/ev9.yaml", keys | days)


def evaluation(trace, cars, engine, kind, days):
    """The best warm `gridsim.run` of three: seconds in all, in set-up and in the audit."""
    timed, attempts = scenario(trace, cars, engine, {"type": kind}, evaluation_days=days), []
    for _ in range(3):
        with time_in(ChargingCase, "__init__") as setup_s, time_in(model, "audit") as audit_s:
            started = perf_counter()
            gridsim.run(timed, jobs=1)
            attempts.append((perf_counter() - started, sum(setup_s), sum(audit_s)))
    return min(attempts)


def training_rate(trace, cars, engine, days, signal="meter"):
    method = {"type": "dwl", "transfer": "q+w", "signal": signal}
    timed = scenario(trace, cars, engine, method, training_days=days, evaluation_days=1, runs=3)
    runs = gridsim.run(timed, jobs=1).runs
    return float((runs.train_agent_steps / runs.train_s).max())


def compare(trace, cars, mesa_days):
    rates, parts = dict(peer_rates(cars)), []
    peer = max(rates.values())
    for title, engine, kind, days in (
        ("Compiled, uncontrolled", "compiled", "uncontrolled", 365),
        ("Compiled, valley filling", "compiled", "valley_filling", 365),
        ("Mesa, uncontrolled", "mesa", "uncontrolled", mesa_days),
        ("Mesa, a plug-in agent", "mesa", "off_peak", mesa_days),
        ("A NumPy Controller", "mesa", "in_time", 180),
    ):
        all_s, setup_s, audit_s = evaluation(trace, cars, engine, kind, days)
        steps = cars * days * STEPS_PER_DAY
        rates[title] = steps / (all_s - setup_s - audit_s)
        parts.append((title, days, all_s, setup_s, audit_s, steps / all_s / peer))
    rates["Compiled, DWL+PTL training"] = training_rate(trace, cars, "compiled", 29)
    rates["The same, on the fill level"] = training_rate(trace, cars, "compiled", 29, "fill_level")
    rates["Mesa, DWL+PTL training"] = training_rate(trace, cars, "mesa", mesa_days // 5)
    env = environments.street(cars, min(mesa_days, 29))
    rates["PettingZoo, vector rewards"] = environments.rate(env, 1)
    rates["PettingZoo, a scalar reward"] = environments.rate(environments.summed(env), 1)
    print_table(
        f"{cars:,} chargers, without set-up and the audit",
        ["Path", "Charger-steps/s", "Times the faster peer"],
        [(title, rate, rate / peer) for title, rate in rates.items()],
    )
    columns = ["Path", "Days", "gridsim.run, s", "Set-up, s", "Audit, s", "Times the peer"]
    print_table(f"{cars:,} chargers, with them", columns, parts)


if __name__ == "__main__":
    one_core()
    print_machine("acnportal", "ev2gym", "pettingzoo")
    with TemporaryDirectory() as folder:
        year = repeated_households(Path(folder), 365)
        compare(year, 9, mesa_days=180)
        compare(year, 1000, mesa_days=10)
