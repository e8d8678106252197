"""Steps a street in time with a grid federate."""

import sys
from contextlib import ExitStack, suppress
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandapower as pp

from gridsim.errors import InputError, RunError
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.helics import Helics
from gridsim.grid.extras import require_extra
from gridsim.grid.solver import NotConvergedError, Solver
from gridsim_adapters.process import SimulatorError, SimulatorProcess

DAY_S = 86_400.0
OWN_FEDERATE = Path(__file__).with_name("grid_federate.py")
REQUIRED = ("voltage_pu", "transformer_kw", "loading_percent")
OPTIONAL = (
    *("loss_kw", "min_voltage_pu", "branch_loading_percent", "bus_voltage_pu"),
    *("high_voltage_pu", "bus_high_voltage_pu"),
)


class HelicsSolver(Solver):
    """The federation is formed at the first step, in a process that can be killed if it hangs."""

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        self._settings = feeder.grid.helics or Helics.model_construct(federate=OWN_FEDERATE)
        self._process: SimulatorProcess | None = None
        self._held = ExitStack()
        self._clock_s = 0.0  # the federation's, from the midnight before the first step
        self.flow.loss_kw[:] = np.nan
        if not feeder.grid.helics:
            self.notices.append("The grid federate is gridsim's own. Name yours in grid.helics.")

    @classmethod
    def check(cls, scenario: Any, feeder: Feeder) -> None:
        require_extra(scenario, "grid.solver", "helics", "helics")
        if not (given := feeder.grid.helics):
            return
        scenario.require_trust("grid.helics", "this starts programs and opens connections")
        runs = scenario.runs * len(scenario.methods) * prod(map(len, scenario.sweep.values()))
        if (given.broker or given.port) and runs > 1:
            message = (
                f"a broker at a fixed address serves one run, and this study has {runs:,}. "
                "Set runs to 1, use --only, and fix each swept key with --set."
            )
            raise InputError(scenario.fault("grid.helics", message))

    def solve(self, time_s: float) -> None:
        """The federation's clock cannot go back, so it moves on to the next such time of day."""
        flow = self.flow
        self._clock_s += (time_s + DAY_S / 2 - self._clock_s) % DAY_S or DAY_S
        loads = {"load_kw": flow.load_kw.tolist(), "load_kvar": flow.load_kvar.tolist()}
        try:
            process = self._process or self._join()
            self._take(process.call("exchange", self._clock_s, float(time_s), loads))
        except SimulatorError as error:
            self._stop()
            hours = self._clock_s / 3600
            raise RunError(f"The HELICS federation failed at its hour {hours:g}: {error}") from None

    def close(self) -> None:
        if self._process and self._process.close.alive:
            with suppress(SimulatorError):
                self._process.call("leave")
        self._stop()

    def _stop(self) -> None:
        self._held.close()
        self._process = None

    def _join(self) -> SimulatorProcess:
        feeder, settings = self.feeder, self._settings
        command, folder = [], None
        if file := settings.federate:
            network = str(Path(self._held.enter_context(TemporaryDirectory()), "network.json"))
            pp.to_json(feeder.net, network)
            arguments = [part.replace("{network}", network) for part in settings.arguments]
            command = [sys.executable, str(file)] if file.suffix == ".py" else [str(file)]
            command, folder = command + arguments, file.parent
        module = "gridsim_adapters.helics.federation"
        self._process = process = SimulatorProcess(module, folder, feeder.grid.timeout_s)
        self._held.callback(process.close)
        keys = settings.model_dump(exclude={"federate", "arguments"})
        process.call("join", keys, command, _layout(feeder), REQUIRED, OPTIONAL)
        return process

    def _take(self, answers: dict[str, list[float]]) -> None:
        flow, prefix = self.flow, self._settings.grid_name
        if np.isnan(answers["voltage_pu"]).any():
            raise NotConvergedError
        for name, values in answers.items():
            if len(values) != len(array := getattr(flow, name)):
                raise SimulatorError(f"{prefix}/{name} has {len(values)} values, not {len(array)}.")
            if name in REQUIRED and not np.isfinite(values).all():
                raise SimulatorError(f"{prefix}/{name} has a value that is not a finite number.")
            array[:] = values
        if "min_voltage_pu" not in answers:
            flow.min_voltage_pu[0] = np.nanmin(np.append(flow.voltage_pu, flow.bus_voltage_pu))


def _layout(feeder: Feeder) -> dict[str, list[dict[str, Any]]]:
    """The elements that the vectors' values stand for, in order."""
    homes = zip(feeder.home_loads, feeder.home_buses, feeder.home_phases, strict=True)
    return {
        "homes": [{"load": int(load), "bus": int(bus), "phase": int(p)} for load, bus, p in homes],
        "transformers": [t._asdict() | {"label": int(t.label)} for t in feeder.transformers],
        "branches": [b._asdict() | {"label": int(b.label)} for b in feeder.branches],
        "buses": [b._asdict() | {"label": int(b.label)} for b in feeder.buses],
    }
