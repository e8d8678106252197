"""A year of 1,000 homes that each have a car, solar, a battery and a heat pump, beside EV2Gym."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from harness import ROOT, one_core, print_machine, print_table, repeated_households
from peers import STEPS_PER_DAY, ev2gym_rate

import gridsim

HOMES = 1000


def rate(trace, method, days):
    """Device-steps a second of the whole of `gridsim.run`."""
    keys = {"base_load": str(trace), "homes": HOMES, "step_minutes": 15, "grid.rating_kva": 630}
    keys |= {"pv": {}, "batteries": {}, "heat_pumps": {}, "engine": "compiled", "detail": "grid"}
    keys |= {"training_days": 0, "evaluation_days": days, "methods": {"m": {"type": method}}}
    scenario = gridsim.load(ROOT / "scenarios/street2030.yaml")
    fleet = scenario.fleet[1].model_dump(mode="json") | {"share": 1}
    scenario = gridsim.load(ROOT / "scenarios/street2030.yaml", keys | {"fleet": fleet})
    started = perf_counter()
    gridsim.run(scenario, jobs=1)
    return 4 * HOMES * days * STEPS_PER_DAY / (perf_counter() - started)


if __name__ == "__main__":
    one_core()
    print_machine("ev2gym")
    with TemporaryDirectory() as folder:
        year = repeated_households(Path(folder), 365)
        rate(year, "uncontrolled", 1)  # which compiles
        rates = {(m, d): rate(year, m, d) for m, d in (("timer", 365), ("meter_rule", 14))}
    memory_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    peer = max(ev2gym_rate(HOMES, 2) for _ in range(2))
    print_table(
        f"At most {memory_gb:.1f} GB. EV2Gym does {peer:,.0f} a second",
        ["Method", "Days", "Device-steps/s", "Times EV2Gym"],
        [(*key, value, value / peer) for key, value in rates.items()],
    )
