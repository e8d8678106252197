"""ev9 in a mosaik world, with a market that sets prices and a heater in the first home.

python examples/mosaik_world.py
"""

from pathlib import Path

import mosaik
import mosaik_api_v3

EV9 = Path(__file__).parents[1] / "scenarios/ev9.yaml"
STEP_S, DAY_S, DAYS = 900, 86_400, 3


class Outside(mosaik_api_v3.Simulator):
    """Power is dear, and the heater on, from 17:00 to 22:00. Time 0 is noon."""

    def __init__(self):
        model = {"public": True, "params": [], "attrs": ["price", "heater_kw"]}
        super().__init__({"type": "time-based", "models": {"Outside": model}})

    def create(self, num, model):
        return [{"eid": "outside", "type": model}]

    def step(self, time, inputs, max_advance):
        self.evening = 5 <= time % DAY_S / 3600 < 10
        return time + STEP_S

    def get_data(self, outputs):
        return {"outside": {"price": 0.4 if self.evening else 0.1, "heater_kw": 2 * self.evening}}


class Printer(mosaik_api_v3.Simulator):
    """Prints the street's power every three hours, and its results at the end."""

    def __init__(self):
        model = {"public": True, "params": [], "attrs": ["power_kw", "metrics"]}
        super().__init__({"type": "time-based", "models": {"Printer": model}})

    def create(self, num, model):
        return [{"eid": "printer", "type": model}]

    def step(self, time, inputs, max_advance):
        (power_kw,), (metrics,) = (inputs["printer"][k].values() for k in ("power_kw", "metrics"))
        if time % (3 * 3600) == 0:
            print(f"{(12 + time // 3600) % 24:02}:00  {power_kw:5.1f} kW")
        if metrics:
            print(f"Peak to average {metrics['par']:.3f}, and the cars cost {metrics['cost']:.2f}.")
        return time + STEP_S


simulators = {
    "gridsim": {"python": "gridsim_adapters.mosaik:Simulator"},
    "outside": {"python": "__main__:Outside"},
    "printer": {"python": "__main__:Printer"},
}
usual_tariff = [{"start": "17:00", "price": 0.3}, {"start": "22:00", "price": 0.15}]

with mosaik.World(simulators, skip_greetings=True) as world:
    street = world.start("gridsim").Street(
        scenario=str(EV9),
        method="dwl_ptl",
        overrides={"evaluation_days": DAYS, "tariff": usual_tariff},
    )
    outside, printer = world.start("outside").Outside(), world.start("printer").Printer()
    world.connect(outside, street, "price")
    world.connect(outside, street.children[0], ("heater_kw", "extra_load_kw"))
    world.connect(street, printer, "power_kw", "metrics")
    world.run(until=DAYS * DAY_S, print_progress=False)
