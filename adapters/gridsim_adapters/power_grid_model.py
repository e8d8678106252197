"""Unbalanced three-phase power flow, by LF Energy's power-grid-model."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from power_grid_model import CalculationMethod, ComponentType, PowerGridModel
from power_grid_model.errors import IterationDiverge, PowerGridError, SparseMatrixError

from gridsim.errors import InputError
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.supply import Transformer
from gridsim.grid.loading import by_table, ratings
from gridsim.grid.phases import COLUMNS, PHASE, phase_results
from gridsim.grid.solver import NotConvergedError, Solver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.scenario.base import Scenario
from gridsim_adapters.power_grid_model_input import convert

TOLERANCE_PU = 1e-8
AGREEMENT_PU = 5e-4  # with pandapower, whose transformers have a slightly different circuit
PROBE_KW, AGREEMENT_OF_DROP = 0.5, 0.01  # a load for each home, and a share of its largest drop

# For each of pandapower's tables: the component, and each side's suffix in its results.
_SIDES = {
    "line": (ComponentType.line, {"from": "_from", "to": "_to"}),
    "trafo": (ComponentType.transformer, {"hv": "_from", "lv": "_to"}),
    "trafo3w": (ComponentType.three_winding_transformer, {"hv": "_1", "mv": "_2", "lv": "_3"}),
    "ext_grid": (ComponentType.source, {"": ""}),
}
_ROTATION = np.exp(2j * np.pi / 3 * np.arange(3))


class PowerGridModelSolver(Solver):
    """A single-phase home reports its own phase's voltage, and any other its lowest and highest.

    A branch's loading is that of its most loaded phase.
    """

    three_phase = True

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        net, self._input = feeder.net, convert(feeder)
        self.notices += self._input.notices
        self._model = PowerGridModel(self._input.components, system_frequency=net.f_hz)
        self._connected, self._watts_per_kw = feeder.phase_shares > 0, 1000 * feeder.phase_shares
        self._home_nodes = net.bus.index.get_indexer(feeder.home_buses)
        self._outputs: Any = {ComponentType.node: ["u_pu", "u_angle", "p"]}
        self._buses = net.bus.index.get_indexer([bus.label for bus in feeder.buses])
        self._ammeters = _ammeters(feeder)
        for component, column, *_ in self._ammeters:
            self._outputs.setdefault(component, []).append(column)
        for component, suffixes in (_SIDES[t.table] for t in feeder.transformers):
            self._outputs[component] = [q + suffix for suffix in suffixes.values() for q in "pi"]
        if ComponentType.shunt in self._input.components:
            self._outputs[ComponentType.shunt] = ["p"]
        self._meters = [self._meter(transformer) for transformer in feeder.transformers]
        self._by_phase: list[Any] = []

    @classmethod
    def check(cls, scenario: Scenario, feeder: Feeder) -> None:
        """The converted network must give pandapower's voltages, so that nothing is lost."""
        try:
            reason = cls(feeder)._compare_with_pandapower()
        except NotConvergedError:
            reason = "it finds no solution, even with next to no load at the homes"
        except (NotImplementedError, PowerGridError, RuntimeError, ValueError) as error:
            reason = str(error).strip().splitlines()[0].rstrip(".!")
        if reason:
            message = f"power-grid-model cannot represent this network: {reason}."
            raise InputError(scenario.fault("grid.solver", f"{message} Choose another solver."))

    def solve(self, time_s: float) -> None:
        flow, balanced = self.flow, self._input.balanced
        homes = {
            "id": self._input.home_ids,
            "p_specified": flow.load_kw[:, None] * self._watts_per_kw,
            "q_specified": flow.load_kvar[:, None] * self._watts_per_kw,
        }
        self._model.update(update_data={ComponentType.asym_load: homes})
        results = self._calculate(symmetric=balanced)
        nodes = results[ComponentType.node]
        voltage_pu = nodes["u_pu"].reshape(len(self.feeder.net.bus), -1)  # one column if balanced
        at_homes, live = voltage_pu[self._home_nodes], voltage_pu[self._buses].T.copy()
        flow.voltage_pu[:] = np.where(self._connected, at_homes, np.inf).min(axis=1)
        flow.high_voltage_pu[:] = np.where(self._connected, at_homes, 0).max(axis=1)
        flow.bus_voltage_pu[:], flow.bus_high_voltage_pu[:] = live.min(axis=0), live.max(axis=0)
        branch_percent = flow.branch_loading_percent
        branch_percent[:] = 0
        for component, column, rows, places, rated_amps in self._ammeters:
            amps = results[component][column][rows].T
            worst = amps if balanced else amps.copy().max(axis=0)
            branch_percent[places] = np.maximum(branch_percent[places], 100 * worst / rated_amps)
        shunts_w = results[ComponentType.shunt]["p"].sum() if ComponentType.shunt in results else 0
        flow.loss_kw[0] = (nodes["p"].sum() - shunts_w) / 1000

        by_phase = np.zeros(3, PHASE)
        total_kw, loading_percent, lowest_pu, highest_pu = (by_phase[key] for key in COLUMNS)
        lowest_pu[:], highest_pu[:] = live.min(axis=1), live.max(axis=1)
        flow.min_voltage_pu[0] = lowest_pu.min()
        for index, (component, row, facing, kw_per_w, rated_a) in enumerate(self._meters):
            measured = results[component]
            percent = {end: 100 * measured[f"i{end}"][row] / rated_a[end] for end in rated_a}
            power_kw = measured[f"p{facing}"][row] * kw_per_w
            flow.transformer_kw[index] = power_kw.sum()
            flow.loading_percent[index] = max(phases.max() for phases in percent.values())
            total_kw += power_kw / 3 if balanced else power_kw
            np.maximum(loading_percent, percent[facing], out=loading_percent)
        self._by_phase.append(by_phase)
        angles = nodes["u_angle"][self._home_nodes]
        by_phase["unbalance_percent"] = 0.0 if balanced else _unbalance_percent(at_homes, angles)

    def measure(self, steps: int) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
        return phase_results(np.array(self._by_phase[-steps:]))

    def _compare_with_pandapower(self) -> str | None:
        """Without the homes, and then in the drop that they cause: an idle line shows no fault."""
        reference = PandapowerSolver(self.feeder)
        theirs, ours = [], []
        for home_kw in (0.0, PROBE_KW):
            self.flow.load_kw[:] = reference.flow.load_kw[:] = home_kw
            self.solve(0)
            reference.solve(0)
            ours.append(self._calculate(symmetric=True)[ComponentType.node]["u_pu"])
            theirs.append(reference.net.res_bus.vm_pu.copy())
        if (gaps_pu := (theirs[0] - ours[0]).abs()).max() > AGREEMENT_PU:
            return f"bus {gaps_pu.idxmax()} differs from pandapower by {gaps_pu.max():.4f} pu"
        drops_pu = theirs[0] - theirs[1]
        gaps_pu = (drops_pu - (ours[0] - ours[1])).abs()
        if gaps_pu.max() > AGREEMENT_OF_DROP * drops_pu.abs().max() + 10 * TOLERANCE_PU:
            return f"the homes' voltage drop at bus {gaps_pu.idxmax()} differs from pandapower's"
        return None

    def _calculate(self, symmetric: bool) -> Any:
        """The iterative method keeps its factorisation; Newton's converges nearer to collapse."""
        for method in (CalculationMethod.iterative_current, CalculationMethod.newton_raphson):
            with suppress(IterationDiverge, SparseMatrixError):
                return self._model.calculate_power_flow(
                    symmetric=symmetric,
                    error_tolerance=TOLERANCE_PU,
                    max_iterations=50,
                    calculation_method=method,
                    output_component_types=self._outputs,
                )
        raise NotConvergedError

    def _meter(self, transformer: Transformer) -> tuple[Any, int, str, float, dict[str, float]]:
        """Its component and row, the end that faces the homes, its sign, and rated currents."""
        net, (component, suffixes) = self.feeder.net, _SIDES[transformer.table]
        rated_a = {suffixes[side]: amps for side, amps in transformer.rated_amps(net).items()}
        row = net[transformer.table].index.get_loc(transformer.label)
        kw_per_w = -1e-3 if transformer.side else 1e-3
        return component, row, suffixes[transformer.side], kw_per_w, rated_a


def _ammeters(feeder: Feeder) -> list[tuple[Any, ...]]:
    """For each side of each kind of branch: its component and column in the results, and the rows,
    places in `feeder.branches` and rated currents of those that have a rating."""
    return [
        (_SIDES[table][0], f"i{_SIDES[table][1][rated.side]}", rows, places, rated.amps[rows])
        for table, (places, rows) in by_table(feeder.net, feeder.branches).items()
        for rated in ratings(feeder.net, table)
    ]


def _unbalance_percent(voltage_pu: NDArray[np.float64], angles: NDArray[np.float64]) -> float:
    """The worst ratio of negative- to positive-sequence voltage."""
    phasors = voltage_pu * np.exp(1j * angles)
    return 100 * np.abs((phasors @ _ROTATION.conj()) / (phasors @ _ROTATION)).max()
