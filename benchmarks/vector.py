"""Charger-steps a second through `ChargingVectorEnv`, beside EV2Gym.

Actions are random. Observations, rewards and resets are all timed. The best of three counts.
"""

from time import perf_counter

from gridsim_adapters.vector import ChargingVectorEnv
from harness import ROOT, one_core, print_machine, print_table
from peers import STEPS_PER_DAY, ev2gym_rate

import gridsim

DAYS = 29
SIZES = [(256, 100, 1), (256, 100, 2), (64, 100, 1), (256, 9, 1), (1, 100, 1)]  # last, threads
OWN = ["wants_energy", "soc", "need_kwh", "hours_left", "hour", "meter_kw"]
LIGHT = {"features": OWN, "objectives": ["cost"]}
SPREAD = {  # so that some car is plugged in at nearly all hours
    "fleet.arrive": {"mean": "18:00", "sd_minutes": 150},
    "fleet.depart": {"mean": "07:30", "sd_minutes": 90},
}
V2G = {"fleet.discharge_kw": 1.4, "fleet.min_kw": 0.5}
TASKS = {
    "the default 14 features and 3 objectives": ({}, SIZES),
    "the same, with spread arrivals": ({"changes": SPREAD}, SIZES[:1]),
    "6 features and the cost": (LIGHT, SIZES),
    "the same, with spread arrivals and V2G": (LIGHT | {"changes": SPREAD | V2G}, SIZES[:1]),
}


def rate(streets, chargers, changes=(), **keys):
    sizes = {"homes": chargers, "fleet.count": chargers, "grid": {}, "training_days": DAYS}
    env = ChargingVectorEnv(
        gridsim.load(ROOT / "scenarios/ev9.yaml", sizes | dict(changes)), streets, **keys
    )
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(97)]
    env.reset()
    env.step(actions[0])  # which compiles
    seconds = []
    for _ in range(3):
        started = perf_counter()
        env.reset()
        for step in range(DAYS * STEPS_PER_DAY):
            env.step(actions[step % len(actions)])
        seconds.append(perf_counter() - started)
    env.close()
    return streets * chargers * DAYS * STEPS_PER_DAY / min(seconds)


if __name__ == "__main__":
    one_core()
    print_machine("ev2gym", "gymnasium")
    peer, rows = max(ev2gym_rate(1000, 2) for _ in range(3)), []
    for title, (task, sizes) in TASKS.items():
        for streets, chargers, threads in sizes:
            rates = [
                rate(streets, chargers, power_flow=flow, threads=threads, **task)
                for flow in (False, True)
            ]
            rows.append((title, streets, chargers, threads, *rates, *(r / peer for r in rates)))
    columns = ["Task", "Streets", "Chargers", "Threads", "No flow", "AC flow"]
    print_table(f"EV2Gym does {peer:,.0f} a second", [*columns, "x, no flow", "x, AC"], rows)
