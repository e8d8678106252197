"""gridsim as a mosaik simulator: a street that takes prices, loads and voltages, and gives power.

Name it as `gridsim_adapters.mosaik:Simulator`, or run `python -m gridsim_adapters.mosaik ADDRESS`.
"""

from collections.abc import Mapping, Sequence
from math import isclose, isfinite
from numbers import Real
from typing import Any

import numpy as np

import gridsim
from gridsim.charging.inputs.conditions import replace_price
from gridsim.errors import InputError, RunError, suggest
from gridsim.registry import case_class
from gridsim.scenario.sweep import keep_methods

try:
    import mosaik_api_v3
except ModuleNotFoundError as error:
    error.add_note('In your clone of gridsim, run: pip install ".[mosaik]"')
    raise

INPUTS = {"Street": ["price"], "Home": ["extra_load_kw", "grid_voltage_pu"], "Transformer": []}
OUTPUTS = {
    "Street": ["power_kw", "min_voltage_pu", "metrics"],
    "Home": ["load_kw", "load_kvar", "voltage_pu"],
    "Transformer": ["transformer_kw", "loading_percent"],
}
STREET_KEYS = ["scenario", "method", "run", "overrides", "plugins", "trust"]


class Simulator(mosaik_api_v3.Simulator):
    """Each `Street` is one run of one method. mosaik's time 0 is its first evaluated step."""

    def __init__(self) -> None:
        models = {
            kind: {"public": False, "params": [], "attrs": INPUTS[kind] + OUTPUTS[kind]}
            for kind in OUTPUTS
        }
        models["Street"] |= {"public": True, "params": STREET_KEYS}
        super().__init__({"type": "time-based", "models": models})
        self._streets: list[_Street] = []
        self._entities: dict[str, tuple[_Street, str, int]] = {}  # each one's kind and index

    def init(self, sid: str, time_resolution: float = 1.0, **unknown: Any) -> Any:
        if unknown:
            raise InputError(f"Give {', '.join(unknown)} to Street(), and not to world.start().")
        self._tick_s = time_resolution
        return self.meta

    def create(self, num: int, model: str, run: int = 0, **keys: Any) -> list[Any]:
        """Several streets are the scenario's runs, from `run` on."""
        return [self._add(_Street(self._tick_s, run=run + n, **keys)) for n in range(num)]

    def step(self, time: int, inputs: Any, max_advance: int) -> int:
        for entity, attributes in inputs.items():
            street, kind, index = self._entities[entity]
            for name, by_source in attributes.items():
                if name not in INPUTS[kind]:
                    raise InputError(f"{entity}.{name} is an output. {suggest(name, INPUTS[kind])}")
                if (value := _one_number(f"{entity}.{name}", by_source)) is not None:
                    street.take(name, index, value)
        for street in self._streets:
            if time == street.due:
                street.step()
        return min(street.due for street in self._streets)

    def get_data(self, outputs: Any) -> Any:
        data: dict[str, dict[str, Any]] = {entity: {} for entity in outputs}
        for entity, names in outputs.items():
            street, kind, index = self._entities[entity]
            for name in names:
                if name not in OUTPUTS[kind]:
                    raise InputError(f"{entity}.{name} is an input. {suggest(name, OUTPUTS[kind])}")
                data[entity][name] = street.give(name, index)
        return data

    def finalize(self) -> None:
        for street in self._streets:
            street.model.close()

    def _add(self, street: "_Street") -> dict[str, Any]:
        name, feeder, children = f"street_{len(self._streets)}", street.model.case.feeder, []
        self._streets.append(street)
        self._entities[name] = street, "Street", 0
        for kind, parts in (("Home", feeder.home_loads), ("Transformer", feeder.transformers)):
            for index in range(len(parts)):
                self._entities[entity := f"{name}_{kind.lower()}_{index}"] = street, kind, index
                children.append({"eid": entity, "type": kind})
        return {"eid": name, "type": "Street", "children": children}


class _Street:
    """A model that has been trained on the scenario alone, and is now being evaluated."""

    def __init__(
        self,
        tick_s: float,
        scenario: Any,
        method: str | None = None,
        run: int = 0,
        overrides: Mapping[str, Any] | None = None,
        plugins: Sequence[str] = (),
        trust: bool = False,
    ) -> None:
        settings: Any = gridsim.load(scenario, overrides, plugins=plugins, trust=trust)
        if settings.kind != "charging":
            raise InputError(settings.fault("kind", "a Street needs a charging scenario."))
        if method is None and len(settings.methods) > 1:
            raise InputError(f"Give Street() a method: one of {', '.join(settings.methods)}.")
        settings = keep_methods(settings, [method]) if method else settings
        self.ticks, self.due = round(60 * settings.step_minutes / tick_s), 0
        if not isclose(self.ticks * tick_s, 60 * settings.step_minutes):
            message = f"it must be a whole number of mosaik's time_resolution, {tick_s:g} s."
            raise InputError(settings.fault("step_minutes", message))
        self.model: Any = case_class("charging")(settings).model(next(iter(settings.methods)), run)
        model, self.flow = self.model, self.model.solver.flow
        model.train()
        model.start(learning=False)
        warm_up_days = model.evaluation_episodes - settings.evaluation_days
        for _ in range(warm_up_days * model.steps_per_episode):
            model.step()
        self._extra_kw = np.zeros(len(self.flow.load_kw))
        self._grid_pu: dict[int, float] = {}
        self._price: float | None = None
        self._metrics: dict[str, float] | None = None

    def take(self, name: str, home: int, value: float) -> None:
        """An input holds until the next one."""
        if name == "grid_voltage_pu":
            self._grid_pu[home] = value
        elif name == "price":
            if not (scenario := self.model.case.scenario).tariff:
                message = "is missing. A Street that takes prices needs one to train and plan on."
                raise InputError(scenario.fault("tariff", message))
            self._price = value
        elif value != self._extra_kw[home]:
            self.model.add_load(home, value - self._extra_kw[home])
            self._extra_kw[home] = value

    def step(self) -> None:
        if not self.model.running:
            raise RunError(
                f"The evaluation ended at time {self.due}. Lower `until`, or raise evaluation_days."
            )
        for home, voltage_pu in self._grid_pu.items():
            self.flow.voltage_pu[home] = voltage_pu  # agents decide on the last power flow's
        if self._price is not None:
            case = self.model.case
            step = case.evaluation_steps[self.due // self.ticks]
            replace_price(case.conditions, step, self._price, case.steps_per_day)
        self.model.step()
        self.due += self.ticks

    def give(self, name: str, index: int) -> Any:
        if name == "power_kw":
            return float(self.flow.transformer_kw.sum())
        if name != "metrics":
            return float(getattr(self.flow, name)[index])
        if not (self.model.running or self._metrics):
            self._metrics = {key: float(value) for key, value in self.model.measure()[0].items()}
        return self._metrics


def _one_number(target: str, by_source: Mapping[str, Any]) -> float | None:
    """Loads add up. A source gives None before it has a value."""
    values = {source: value for source, value in by_source.items() if value is not None}
    for source, value in values.items():
        if not (isinstance(value, Real) and isfinite(value)):
            raise RunError(f"{source} gave {target} the value {value!r}. Give a finite number.")
    if len(values) > 1 and not target.endswith("extra_load_kw"):
        raise InputError(f"{target} takes one value, but got those of {', '.join(values)}.")
    return float(sum(values.values())) if values else None


if __name__ == "__main__":
    raise SystemExit(mosaik_api_v3.start_simulation(Simulator(), "gridsim's streets"))
