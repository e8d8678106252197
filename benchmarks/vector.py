"""Charger-steps a second through `ChargingVectorEnv`, beside EV2Gym.

Actions are random. Observations, rewards and resets are all timed.
"""

from time import perf_counter

from gridsim_adapters.vector import ChargingVectorEnv
from harness import ROOT, one_core, print_machine, print_table
from peers import STEPS_PER_DAY, ev2gym_rate

import gridsim

DAYS = 29
SIZES = [(256, 100, 1), (256, 100, 2), (64, 100, 1), (256, 9, 1), (1, 100, 1)]  # last, threads
OWN = ["wants_energy", "soc", "need_kwh", "hours_left", "hour", "meter_kw"]
TASKS = {
    "the default 14 features and 3 objectives": {},
    "6 features and the cost": {"features": OWN, "objectives": ["cost"]},
}


def rate(streets, chargers, **keys):
    sizes = {"homes": chargers, "fleet.count": chargers, "grid": {}, "training_days": DAYS}
    env = ChargingVectorEnv(gridsim.load(ROOT / "scenarios/ev9.yaml", sizes), streets, **keys)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(97)]
    env.reset()
    env.step(actions[0])  # which compiles
    started = perf_counter()
    env.reset()
    for step in range(DAYS * STEPS_PER_DAY):
        env.step(actions[step % len(actions)])
    seconds = perf_counter() - started
    env.close()
    return streets * chargers * DAYS * STEPS_PER_DAY / seconds


if __name__ == "__main__":
    one_core()
    print_machine("ev2gym", "gymnasium")
    peer, rows = max(ev2gym_rate(1000, 2) for _ in range(2)), []
    for title, task in TASKS.items():
        for streets, chargers, threads in SIZES:
            rates = [
                rate(streets, chargers, power_flow=flow, threads=threads, **task)
                for flow in (False, True)
            ]
            rows.append((title, streets, chargers, threads, *rates, *(r / peer for r in rates)))
    columns = ["Task", "Streets", "Chargers", "Threads", "No flow", "AC flow"]
    print_table(f"EV2Gym does {peer:,.0f} a second", [*columns, "x, no flow", "x, AC"], rows)
