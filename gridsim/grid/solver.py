"""The interface between a model and whatever solves its network."""

from abc import ABC, abstractmethod
from importlib.metadata import entry_points
from typing import NamedTuple

import numpy as np
import pandas as pd

from gridsim.compiled import Floats
from gridsim.errors import InputError, suggest
from gridsim.grid.feeder import Feeder
from gridsim.scenario.base import Scenario


class Flow(NamedTuple):
    """One step's power flow. The model writes the loads, and the solver writes the rest."""

    load_kw: Floats  # by home, its car included; positive is consumption
    load_kvar: Floats
    voltage_pu: Floats  # by home
    transformer_kw: Floats  # by transformer: active power leaving the low-voltage side
    loading_percent: Floats  # by transformer: current over rated current
    loss_kw: Floats  # one value, for the whole network
    min_voltage_pu: Floats  # one value, over all buses


class NotConvergedError(Exception):
    """A solver found no solution. The model adds the time, and stops the run."""


class Solver(ABC):
    """Solves one feeder, step after step, for one run."""

    def __init__(self, feeder: Feeder) -> None:
        self.feeder = feeder
        homes, transformers = len(feeder.home_loads), len(feeder.net.trafo)
        self.flow = Flow(*map(np.zeros, (homes, homes, homes, transformers, transformers, 1, 1)))
        self.notices: list[str] = []

    @abstractmethod
    def solve(self, time_s: float) -> None:
        """Apply the loads in `flow`, advance to `time_s` after the start, and fill in `flow`."""

    @classmethod  # noqa: B027
    def check(cls, scenario: Scenario, feeder: Feeder) -> None:
        """Raise `InputError`, before any run starts, for what this solver cannot do."""

    def measure(self, steps: int) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
        """Further metrics and tables of its own, for the last `steps` solves: the evaluation."""
        return {}, {}

    def close(self) -> None:  # noqa: B027
        """Stop any outside program."""


def solver_class(scenario: Scenario, name: str) -> type[Solver]:
    """The solver that `grid.solver` names, from the `gridsim.solvers` entry points."""
    known = entry_points(group="gridsim.solvers")
    if name not in known.names:
        message = f"unknown solver '{name}'. {suggest(name, sorted(known.names))}"
        raise InputError(scenario.fault("grid.solver", message))
    return known[name].load()
