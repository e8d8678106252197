"""Streets inside real mosaik worlds."""

import runpy

import mosaik
import mosaik_api_v3
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, ev9, model_of

import gridsim

EV9, STEP_S, STEPS = ROOT / "scenarios/ev9.yaml", 900, 96
SHORT = {"runs": 1, "training_days": 3, "evaluation_days": 1}


class Probe(mosaik_api_v3.Simulator):
    """Each entity gives one series as `value`, and notes all that it is given."""

    def __init__(self):
        model = {"public": True, "params": ["series", "heard"], "attrs": ["value"]}
        super().__init__({"type": "time-based", "models": {"Probe": model | {"any_inputs": True}}})
        self.probes = {}

    def create(self, num, model, series=None, heard=None):
        self.probes[name := str(len(self.probes))] = series, heard
        return [{"eid": name, "type": model}]

    def step(self, time, inputs, max_advance):
        self.step_number = time // STEP_S
        for name, attributes in inputs.items():
            for attribute, values in attributes.items():
                self.probes[name][1].setdefault(attribute, []).extend(values.values())
        return time + STEP_S

    def get_data(self, outputs):
        return {name: {"value": self.probes[name][0][self.step_number]} for name in outputs}


def play(method, given=(), steps=STEPS, overrides=None, **keys):
    """`given` is each input's home or None, name and series. Returns the street's outputs."""
    simulators = {
        "gridsim": {"python": "gridsim_adapters.mosaik:Simulator"},
        "probe": {"python": f"{__name__}:Probe"},
    }
    with mosaik.World(simulators, skip_greetings=True, configure_logging=False) as world:
        street = world.start("gridsim").Street(
            scenario=EV9, method=method, overrides=SHORT | (overrides or {}), **keys
        )
        sources, sink = world.start("probe"), world.start("probe").Probe(heard=(heard := {}))
        for home, name, series in given:
            target = street if home is None else street.children[home]
            world.connect(sources.Probe(series=series), target, ("value", name))
        world.connect(street, sink, "power_kw", "min_voltage_pu", "metrics")
        world.connect(street.children[0], sink, "load_kw")
        world.run(until=steps * STEP_S, print_progress=False)
    return heard


def test_ev9_gives_the_results_of_the_compiled_solver():
    heard, alone = play("dwl_ptl", run=1), gridsim.run(ev9(**SHORT | {"runs": 2}))
    grid, run = alone.grid[alone.grid.run == 1], alone.runs.iloc[1]
    assert heard["power_kw"] == grid.transformer_kw.tolist()
    assert heard["min_voltage_pu"] == grid.min_voltage_pu.tolist()
    assert heard["metrics"][-2] is None and heard["metrics"][-1]["par"] == run.par


def test_prices_act_as_the_same_tariff_would(tmp_path):
    """The street trains on random prices, and its evaluated day then has other ones."""
    case, random = model_of(ev9(**SHORT)).case, np.random.default_rng(0)
    times = case.time_of(np.arange(case.evaluation_steps.stop))
    prices, tariffs = pd.Series(random.uniform(0, 0.5, len(times)), times, name="price"), []
    for name in ("expected.csv", "met.csv"):
        prices.iloc[-STEPS:] = random.uniform(0, 0.5, STEPS)
        prices.to_csv(tmp_path / name, index_label="time")
        tariffs.append({"tariff": {"file": str(tmp_path / name), "unit": "EUR/kWh"}})
    expected, met = (gridsim.run(ev9(**SHORT | tariff)) for tariff in tariffs)
    heard = play("dwl_ptl", [(None, "price", prices.to_numpy()[-STEPS:])], overrides=tariffs[0])
    assert heard["power_kw"] == approx(met.grid.transformer_kw.tolist())
    assert heard["power_kw"] != approx(expected.grid.transformer_kw.tolist())
    assert heard["metrics"][-1]["cost"] == approx(met.runs.cost[0])


def test_extra_loads_add_up_in_the_step_that_gives_them():
    heater_kw, panel_kw = np.arange(STEPS) % 3, np.full(STEPS, -0.5)
    heard = play("uncontrolled", [(0, "extra_load_kw", kw) for kw in (heater_kw, panel_kw)])
    added_kw = np.subtract(heard["load_kw"], play("uncontrolled")["load_kw"])
    assert added_kw == approx(heater_kw + panel_kw)


def test_agents_decide_on_the_voltage_that_they_are_given(tmp_path):
    (plugin := tmp_path / "careful.py").write_text(
        "import gridsim\n"
        "@gridsim.register('careful')\n"
        "class Careful(gridsim.Charger):\n"
        "    def decide(self):\n"
        "        return bool(self.voltage_pu > 0.9)\n"
    )
    keys = {"overrides": {"methods": {"c": {"type": "careful"}}}, "plugins": [plugin]}
    low_pu = np.where(np.arange(STEPS) == 30, 0.85, 1.0)
    given, own = (play("c", g, **keys)["load_kw"] for g in ([(0, "grid_voltage_pu", low_pu)], []))
    assert np.subtract(given, own)[29:32] == approx([0, -1.43, 0])
    gridsim.registry.agent_classes("charging").pop("careful")


@pytest.mark.parametrize(
    ("method", "keys", "message"),
    [
        (None, {}, "Give Street.* a method: one of uncontrolled"),
        ("uncontrolled", {"given": [(None, "price", [1])]}, "tariff: is missing"),
        ("uncontrolled", {"given": [(0, "extra_load_kw", [np.nan])]}, "Give a finite number"),
        ("uncontrolled", {"given": [(0, "grid_voltage_pu", [1])] * 2}, "takes one value"),
        ("uncontrolled", {"given": [(0, "load_kw", [1])]}, "is an output"),
        ("uncontrolled", {"steps": STEPS + 1}, "ended at time 86400"),
    ],
)
def test_refusals(method, keys, message):
    with pytest.raises(gridsim.errors.GridsimError, match=message):
        play(method, **keys)


def test_the_example(capsys):
    runpy.run_path(ROOT / "examples/mosaik_world.py", run_name="__main__")
    assert "Peak to average" in capsys.readouterr().out
