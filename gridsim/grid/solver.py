"""The interface between a model and whatever solves its network."""

from abc import ABC, abstractmethod
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats
from gridsim.errors import InputError, suggest
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.series import follow_series
from gridsim.grid.elements import Network
from gridsim.grid.extras import missing_extra
from gridsim.grid.solvers.newton import NotConvergedError
from gridsim.registry import registered
from gridsim.scenario.base import Scenario

__all__ = ["Flow", "NotConvergedError", "Solver", "solver_class"]


class Flow(NamedTuple):
    """One step's power flow. The model writes the loads, and the solver writes the rest.

    The last four start as NaN. A solver that gives every phase one voltage leaves the last two so.
    """

    load_kw: Floats  # by home, its devices included; positive is consumption
    load_kvar: Floats
    voltage_pu: Floats  # by home, on the lowest of its phases
    transformer_kw: Floats  # by `feeder.transformers`: active power leaving towards the homes
    loading_percent: Floats  # by transformer: current over rated current
    loss_kw: Floats  # one value, for all lines, transformers and other branches
    min_voltage_pu: Floats  # one value, over all live buses
    branch_loading_percent: Floats  # by `feeder.branches`, at the worse end and on the worst phase
    bus_voltage_pu: Floats  # by `feeder.buses`, on the lowest phase
    high_voltage_pu: Floats  # by home, on the highest of its phases
    bus_high_voltage_pu: Floats  # by `feeder.buses`, on the highest phase

    def of_homes(self, count: int) -> "Flow":
        """The same arrays, without the sites that `Feeder.for_solver` lists after the homes."""
        names = ("load_kw", "load_kvar", "voltage_pu", "high_voltage_pu")
        return self._replace(**{name: getattr(self, name)[:count] for name in names})


class Solver(ABC):
    """Solves one feeder, step after step, for one run."""

    kind: ClassVar[str] = "solver"  # its group, for `gridsim.register`
    three_phase: ClassVar[bool] = False  # whether it honours `feeder.home_phases`

    def __init__(self, feeder: Feeder) -> None:
        self.feeder = feeder = feeder.for_solver
        homes, transformers = len(feeder.home_loads), len(feeder.transformers)
        branches, buses = len(feeder.branches), len(feeder.buses)
        self.flow = Flow(
            *map(np.zeros, (homes, homes, homes, transformers, transformers, 1, 1)),
            *(np.full(size, np.nan) for size in (branches, buses, homes, buses)),
        )
        self.notices = list(feeder.notices)
        if not self.three_phase and feeder.is_unbalanced:
            self.notices.append(
                "This solver spreads single-phase homes over all three phases, which understates "
                "voltage drop. Set grid.solver to compiled for an unbalanced flow."
            )

    @abstractmethod
    def solve(self, time_s: float) -> None:
        """Apply the loads in `flow`, advance to `time_s` after the start, and fill in `flow`.

        Write into its arrays, and raise `NotConvergedError` if there is no solution.
        """

    def solve_with_series(self, time_s: float) -> None:
        """Set the loads that stand for the network's own series, and then `solve`."""
        if len((series := self.feeder.series).terms):
            follow_series(series, round(time_s / series.step_s), *self.flow[:2])
        self.solve(time_s)

    @classmethod  # noqa: B027
    def check(cls, scenario: Scenario, feeder: Feeder) -> None:
        """Raise `InputError`, before any run starts, for what this solver cannot do."""

    @classmethod
    def read_script(cls, scenario: Scenario) -> Network:
        """An outline of `grid.script`: its transformers, and one load for each home's place."""
        message = (
            "this solver runs no scripts. Set grid.solver to gridlabd (.glm) or opendss (.dss)."
        )
        raise InputError(scenario.fault("grid.script", message))

    def phase_loadings(self) -> Floats:
        """In percent, by transformer and then branch. One column stands for the worst phase."""
        return np.append(self.flow.loading_percent, self.flow.branch_loading_percent)[:, None]

    def keep_steps(self, steps: int) -> None:  # noqa: B027
        """Called before the first solve, with the number that `measure` will be asked for."""

    def measure(self, steps: int) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
        """Further metrics and tables of its own, for the last `steps` solves: the evaluation."""
        return {}, {}

    def close(self) -> None:  # noqa: B027
        """Stop any outside program."""


@cache
def _installed_solvers() -> EntryPoints:
    return entry_points(group="gridsim.solvers")


def solver_class(scenario: Scenario, name: str) -> type[Solver]:
    """The solver that `grid.solver` names: one registered, or a `gridsim.solvers` entry point."""
    if name in (own := registered(Solver.kind)):
        return own[name]
    known = _installed_solvers()
    if name not in known.names:
        message = f"unknown solver '{name}'. {suggest(name, sorted({*known.names, *own}))}"
        raise InputError(scenario.fault("grid.solver", message))
    entry = known[name]
    try:
        return entry.load()
    except ModuleNotFoundError as error:
        if entry.module.startswith("gridsim_adapters."):
            raise missing_extra(scenario, "grid.solver", name.replace("_", "-")) from None
        message = f"this solver needs the module {error.name}. Install it."
        raise InputError(scenario.fault("grid.solver", message)) from None
