"""What the meters of a weak network show between two power flows, while devices take turns.

A gauge is a home's voltage, or the loading of one phase of a cable or transformer. It follows the
homes' loads and the network's own series in a straight line, which each power flow corrects.
A device hears the gauges behind its own transformer, and knows how far its own power moves each,
as it could see by switching.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import product, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats, Ints, kernel
from gridsim.engine.lanes import LANES, lanes, lanes_at, least, most, split, where
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.sensitivities import find_districts, quickest_solver, sensitivities
from gridsim.grid.distribution.series import Series, follow_series
from gridsim.grid.solver import Flow, NotConvergedError, Solver

# What a device keeps clear of the limits, for the error of the straight lines.
MARGIN_PU, SAFE_PERCENT, TRUSTED = 0.002, 97.0, 0.95
HEARD_SHARE = 0.02  # of the most that any home moves a gauge: one that moves it less ignores it
HEARD_PERCENT = 10.0  # a branch whose loading these homes move by less has no gauge for them
MOST_HOMES = 1000  # behind one transformer, as the work grows with their square
NO_ROW = -1


class Gauges(NamedTuple):
    """The rows of a transformer are its homes' voltages, and then the signed loadings.

    Whatever goes by home has the sites of `series` after the homes.
    """

    slopes: Floats  # by home and row, for each kW
    kvar_slopes: Floats  # by home and row of a voltage
    heard: Floats  # by home and row: TRUSTED over the slope, or 0 if it ignores that gauge
    own_rows: Ints  # by home
    transformers: Ints  # by home
    sources: Ints  # by transformer and row: the home, or the transformer or branch; or NO_ROW
    unloaded: Floats  # by transformer and row, as are the rest
    live: Floats
    lower: Floats  # the range that is safe, less the error at the last power flow
    upper: Floats
    series: Series
    voltage_rows: int
    safe_pu: tuple[float, float]


def no_gauges(feeder: Feeder) -> Gauges:
    return _create(feeder, 0, 0)


def is_strong(
    feeder: Feeder, solver_class: type[Solver], extremes_kw: Floats, kvar_per_kw: float
) -> bool:
    """Whether no voltage, cable or single phase is near its limit at any of these loads.

    Each is tried with the network's own series at their lowest and at their highest.
    What a transformer drops beyond its rating is not counted, as its own meter shows that.
    """
    limits, own_kw = feeder.grid.voltage_pu, feeder.series_kw.sum(axis=1)
    times_s = {step and step * feeder.series.step_s for step in (own_kw.argmin(), own_kw.argmax())}
    net, places = feeder.net, [bus.label for bus in feeder.buses]
    sides = [(t.table, t.label, f"{t.side}_bus" if t.side else "bus") for t in feeder.transformers]
    busbars = [net[table].at[label, column] for table, label, column in sides]
    unloaded_pu, rows = net.res_bus.vm_pu[busbars].to_numpy(), pd.Index(places).get_indexer(busbars)
    with closing(quickest_solver(feeder, solver_class)) as solver:
        flow = solver.flow
        for load_kw, time_s in product(extremes_kw, times_s):
            flow.load_kw[:], flow.load_kvar[:] = load_kw, load_kw.clip(min=0) * kvar_per_kw
            try:
                solver.solve(time_s)
            except NotConvergedError:
                return False
            excess = 1 - 100 / np.fmax(flow.loading_percent, 100)
            shown_pu = np.nan_to_num(excess * (unloaded_pu - flow.bus_voltage_pu[rows]))
            shown_pu = shown_pu[feeder.home_transformers]
            high_pu = np.fmax(flow.voltage_pu, flow.high_voltage_pu) + shown_pu
            if (
                (flow.voltage_pu + shown_pu).min() < limits.min + MARGIN_PU
                or high_pu.max() > limits.max - MARGIN_PU
                or (flow.branch_loading_percent > SAFE_PERCENT).any()
                or (feeder.is_unbalanced and (flow.loading_percent > SAFE_PERCENT).any())
            ):
                return False
    return True


def create_gauges(feeder: Feeder, solver_class: type[Solver], extremes_kw: Floats) -> Gauges:
    """`extremes_kw` has each home's lowest load, and its highest."""
    load_kw = _near_limits(feeder, solver_class, extremes_kw[1].clip(min=1.0))
    fed_by = feeder.for_solver.home_transformers
    groups = [np.flatnonzero(fed_by == t) for t in range(len(feeder.transformers))]
    lines = dict(_lines(feeder, solver_class, load_kw, extremes_kw, groups))
    first = int(np.bincount(feeder.home_transformers).max())
    gauges = _create(feeder, first, max(len(own[0]) - len(own[2]) for own in lines.values()))
    all_kw, all_kvar = np.pad(load_kw, (0, len(fed_by) - len(load_kw))), np.zeros(len(fed_by))
    follow_series(feeder.series, 0, all_kw, all_kvar)
    for transformer, loads in enumerate(groups):
        sources, slopes, kvar_slopes, values = lines[transformer]
        homes, own = loads[: len(kvar_slopes)], slopes[:, : len(kvar_slopes)]
        rows = np.r_[: len(homes), first : first + len(sources) - len(homes)]
        heard = abs(own) > HEARD_SHARE * abs(own).max(axis=1, keepdims=True)
        gauges.slopes[np.ix_(loads, rows)] = slopes.T
        gauges.kvar_slopes[loads, : len(homes)] = kvar_slopes.T
        gauges.heard[np.ix_(homes, rows)] = (TRUSTED / np.where(heard, own, np.inf)).T
        gauges.unloaded[transformer, rows] = values - slopes @ all_kw[loads]
        gauges.unloaded[transformer, : len(homes)] -= kvar_slopes @ all_kvar[loads]
        gauges.sources[transformer, rows], gauges.own_rows[homes] = sources, np.arange(len(homes))
    return gauges


def _lines(
    feeder: Feeder, solver_class: type[Solver], load_kw: Floats, extremes_kw: Floats, groups: Any
) -> Iterator[tuple[int, tuple[Ints, Floats, Floats, Floats]]]:
    """Each transformer, with its gauges: their sources, slopes by kW and by kvar, and values.

    Districts do not feel one another, so one power flow probes a home in each.
    """
    districts = find_districts(feeder.for_solver)
    by_district = pd.Series(districts[: len(groups)])
    for _, batch in by_district.groupby(by_district.groupby(by_district).cumcount()):
        together = zip_longest(*(groups[transformer] for transformer in batch.index))
        probes = [np.array([home for home in homes if home is not None]) for homes in together]
        probe = partial(sensitivities, feeder, solver_class, load_kw, 0 * load_kw, probes=probes)
        lines, reactive = probe(), probe(per_kvar=True)
        for transformer, district in batch.items():
            loads, near = groups[transformer], np.flatnonzero(districts[lines.elements] == district)
            homes, own = loads[loads < len(load_kw)], slice(len(loads))
            percent, per_kw = lines.loading_percent[near], lines.loading_percent_per_kw[near, own]
            changes = (extremes_kw[:, homes] - load_kw[homes]) @ per_kw.T[: len(homes)]
            at_risk = abs(percent + changes).max(axis=0) > SAFE_PERCENT / 2
            rows = at_risk & (np.ptp(changes, axis=0) > HEARD_PERCENT)
            sources = np.r_[homes, lines.elements[near[rows]]]
            slopes = np.vstack([lines.low_pu_per_kw[homes, own], per_kw[rows]])
            values = np.r_[lines.low_pu[homes], percent[rows]]
            yield transformer, (sources, slopes, reactive.low_pu_per_kw[homes, own], values)


def for_one_run(gauges: Gauges) -> Gauges:
    return gauges._replace(
        live=gauges.live.copy(), lower=gauges.lower.copy(), upper=gauges.upper.copy()
    )


def _create(feeder: Feeder, voltages: int, loadings: int) -> Gauges:
    fed_by = np.array(feeder.for_solver.home_transformers, np.int64)
    homes, rows, limits = len(fed_by), voltages + loadings, feeder.grid.voltage_pu
    shape = (len(feeder.transformers), rows)
    return Gauges(
        np.zeros((homes, rows)),
        np.zeros((homes, voltages)),
        np.zeros((homes, rows)),
        np.zeros(homes, np.int64),
        fed_by,
        np.full(shape, NO_ROW),
        unloaded=np.zeros(shape),
        live=np.zeros(shape),
        lower=np.zeros(shape),
        upper=np.zeros(shape),
        series=feeder.series,
        voltage_rows=voltages,
        safe_pu=(limits.min + MARGIN_PU, limits.max - MARGIN_PU),
    )


def _near_limits(feeder: Feeder, solver_class: type[Solver], load_kw: Floats) -> Floats:
    """These loads, scaled down until they keep every limit: where the lines must be most true."""
    with closing(quickest_solver(feeder, solver_class)) as solver:
        flow = solver.flow
        for share in 0.8 ** np.arange(15):
            flow.load_kw[:] = share * load_kw
            try:
                solver.solve(0.0)
            except NotConvergedError:
                continue
            if flow.voltage_pu.min() > feeder.grid.voltage_pu.min and not np.any(
                solver.phase_loadings() > 100
            ):
                break
    return share * load_kw


@kernel
def forget_errors(gauges: Gauges) -> None:
    for transformer in range(len(gauges.live)):
        for row in range(gauges.live.shape[1]):
            safe = gauges.safe_pu if row < gauges.voltage_rows else (-SAFE_PERCENT, SAFE_PERCENT)
            gauges.lower[transformer, row], gauges.upper[transformer, row] = safe


@kernel
def unload(gauges: Gauges, step: int) -> None:
    """Leave only the network's own loads, as they are in this step."""
    for transformer in range(len(gauges.live)):
        for row in range(gauges.live.shape[1]):
            gauges.live[transformer, row] = gauges.unloaded[transformer, row]
    for term in gauges.series.terms:
        add_load(gauges, term.load, term.kw * gauges.series.factors[step, term.kw_column])
        add_kvar(gauges, term.load, term.kvar * gauges.series.factors[step, term.kvar_column])


@kernel
def add_load(gauges: Gauges, home: int, load_kw: float) -> None:
    if gauges.voltage_rows and load_kw:
        live, slopes = gauges.live[gauges.transformers[home]], gauges.slopes[home]
        for row in range(len(live)):
            live[row] += slopes[row] * load_kw


@kernel
def add_kvar(gauges: Gauges, home: int, load_kvar: float) -> None:
    live, slopes = gauges.live[gauges.transformers[home]], gauges.kvar_slopes[home]
    for row in range(len(slopes)):
        live[row] += slopes[row] * load_kvar


@kernel
def correct(gauges: Gauges, flow: Flow, transformer: int) -> bool:
    """Take up the errors that a power flow shows. Returns whether any gauge is beyond its limit."""
    live, sources, beyond = gauges.live[transformer], gauges.sources[transformer], False
    lower, upper, supplies = gauges.lower[transformer], gauges.upper[transformer], len(gauges.live)
    floor_pu, ceiling_pu = gauges.safe_pu
    for row, source in enumerate(sources):
        if source == NO_ROW:
            continue
        if row < gauges.voltage_rows:
            low_pu = flow.voltage_pu[source]
            high_pu = np.fmax(low_pu, flow.high_voltage_pu[source])
            lower[row], upper[row] = live[row] + floor_pu - low_pu, live[row] + ceiling_pu - high_pu
            beyond |= low_pu < floor_pu - MARGIN_PU or high_pu > ceiling_pu + MARGIN_PU
            continue
        worst = 0.0  # of the element's phases, which the power flow does not tell apart
        for other in range(max(row - 2, gauges.voltage_rows), min(row + 3, len(live))):
            worst = max(worst, abs(live[other]) * (sources[other] == source))
        if source < supplies:
            percent = flow.loading_percent[source]
        else:
            percent = flow.branch_loading_percent[source - supplies]
        upper[row] = SAFE_PERCENT - (0.0 if np.isnan(percent) else percent - worst)
        lower[row], beyond = -upper[row], beyond or percent > 100
    return beyond


@kernel
def room_kw(gauges: Gauges, home: int, first: int, end: int) -> tuple[float, float]:
    """The least and the most that this home can add to its load, by these rows."""
    own, heard, rest = gauges.transformers[home], gauges.heard[home], end - (end - first) % LANES
    live, lower, upper = gauges.live[own], gauges.lower[own], gauges.upper[own]
    least_kw, most_kw = lanes(-1e9, -1e9, -1e9, -1e9), lanes(1e9, 1e9, 1e9, 1e9)
    for row in range(first, rest, LANES):
        value = lanes_at(live, row)
        below, above = lanes_at(lower, row) - value, lanes_at(upper, row) - value
        least_kw, most_kw = _narrowed(least_kw, most_kw, below, above, lanes_at(heard, row))
    room = max(split(least_kw)), min(split(most_kw))
    for row in range(rest, end):
        room = _narrowed(*room, lower[row] - live[row], upper[row] - live[row], heard[row])
    return room


@kernel
def _narrowed(least_kw: Any, most_kw: Any, below: Any, above: Any, heard: Any) -> tuple[Any, Any]:
    one, other, counts = below * heard, above * heard, heard * heard > 0
    return (
        most(where(counts, least(other, one), -1e9), least_kw),
        least(where(counts, most(other, one), 1e9), most_kw),
    )


@kernel
def own_voltage(gauges: Gauges, home: int) -> tuple[float, float]:
    """In per unit: its voltage now, and the fall for each kW that it draws."""
    transformer, row = gauges.transformers[home], gauges.own_rows[home]
    margin_pu = gauges.live[transformer, row] - gauges.lower[transformer, row]
    return gauges.safe_pu[0] + margin_pu, -gauges.slopes[home, row]
