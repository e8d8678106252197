"""Reads `grid.profiles`, and finds the elements of the network that follow each series."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.errors import InputError, gather, some
from gridsim.grid.cache import cached
from gridsim.grid.distribution.placement import LOAD_TABLES, find_named, list_elements
from gridsim.grid.distribution.schema import FeederGrid, Profile
from gridsim.grid.distribution.series import STEADY
from gridsim.grid.distribution.topology import Topology
from gridsim.grid.elements import Network, depends_on_voltage
from gridsim.grid.networks import simbench_profiles as simbench
from gridsim.grid.networks.loading import network_key, shared_network
from gridsim.scenario.base import Scenario
from gridsim.scenario.reading.names import columns_named, spaced
from gridsim.scenario.reading.recording import Recording
from gridsim.scenario.reading.resampling import on_steps
from gridsim.scenario.reading.timeline import WEEK, YEAR, whole_weeks
from gridsim.scenario.reading.units import load_unit
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import EXPORTS_FIX, read_power_kw, read_series

MOST_SCALING = 10  # a larger factor is surely a percentage or a power

# By the key of a `Profile`: what one is called, its tables, and the sign of its consumption.
KINDS = {
    "loads": ("load", LOAD_TABLES, 1),
    "generators": ("generator", ("sgen", "asymmetric_sgen", "gen"), -1),
    "storage": ("storage unit", ("storage",), 1),
}


class Profiles(NamedTuple):
    """An element draws `kw` times `factors[kw_column]`, and likewise for `kvar`.

    `key` is where the scenario names it, if it does. `is_appliance` marks SimBench's heat pumps
    and chargers, which are loads but no homes.
    """

    factors: pd.DataFrame  # by time
    elements: pd.DataFrame  # also with the columns of `list_elements`
    notices: list[str]
    topology: Topology


def read_profiles(
    scenario: Scenario,
    grid: FeederGrid,
    step_minutes: int,
    base_times: pd.DatetimeIndex | None,
    usual_times: Callable[[], pd.DatetimeIndex],
) -> Profiles | None:
    """For the `base_times` that every series covers. With none, the first series sets the times.

    SimBench's year serves for any dates, so on its own it is read for `usual_times`.
    """
    source = grid.network or ""
    network = partial(shared_network, scenario, source)
    packaged = source and cached(
        lambda: bool(network().get("profiles")) or simbench.is_code(source), network_key(source)
    )
    if grid.profiles == "simbench" and not packaged:
        message = "the network has none of SimBench's. Give a SimBench code, or list your series."
        raise InputError(scenario.fault("grid.profiles", message))
    listed = grid.profiles if isinstance(grid.profiles, list) else []
    if grid.profiles == "none" or not (packaged or listed):
        return None
    topology, notices = Topology(network()), list[str]()
    read = partial(_read_listed, scenario, topology, step_minutes, notices)
    parts = gather(*(partial(read, f"grid.profiles.{n}", each) for n, each in enumerate(listed)))
    times = base_times
    for number, (factors, _) in enumerate(parts):
        times = _in_common(scenario, f"grid.profiles.{number}", factors, times, notices)
    times = usual_times() if times is None else times
    if packaged:
        parts.append(_read_simbench(scenario, grid, topology, step_minutes, times, notices))
    columns, rows = [pd.Series(1.0, times)], []
    for factors, elements in parts:
        for key in ("kw_column", "kvar_column"):
            found = factors.columns.get_indexer(elements[key])
            elements[key] = np.where(found < 0, STEADY, found + len(columns))
        columns += [column.loc[times] for _, column in factors.items()]
        rows.append(elements)
    elements = _once_each(scenario, topology.net, pd.concat(rows, ignore_index=True))
    return Profiles(pd.concat(columns, axis=1, ignore_index=True), elements, notices, topology)


def _elements(topology: Topology, kind: str) -> pd.DataFrame:
    _, tables, sign = KINDS[kind]
    rows = list_elements(topology, tables)
    return rows.assign(kw=sign * rows.kw, kvar=sign * rows.kvar, key="", is_appliance=False)


def _read_listed(
    scenario: Scenario,
    topology: Topology,
    step_minutes: int,
    notices: list[str],
    key: str,
    profile: Profile,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    kind = next(kind for kind in KINDS if getattr(profile, kind))
    (called, _, sign), key = KINDS[kind], f"{key}.{kind}"
    rows = find_named(scenario, key, called, getattr(profile, kind), _elements(topology, kind))
    rows = rows.assign(key=key)
    if profile.scaling:
        factors = _read_scaling(profile.scaling, step_minutes)
        notices += factors.attrs["notices"]
        return factors.to_frame(0), rows.assign(kw_column=0, kvar_column=0)
    assert profile.power
    power_kw = read_power_kw(profile.power, step_minutes, generated=sign < 0)
    notices += power_kw.attrs["notices"]
    columns = _match(profile.power, called, power_kw, rows, notices)
    # Reactive power keeps its saved ratio to active power, or its value where there is no ratio.
    has_ratio = rows.kw != 0
    kvar = rows.kvar.where(~has_ratio, sign * rows.kvar / rows.kw)
    rows = rows.assign(kw=float(sign), kvar=kvar, kw_column=columns)
    return power_kw, rows.assign(kvar_column=rows.kw_column.where(has_ratio))


def _read_scaling(trace: TraceFile, step_minutes: int) -> pd.Series:
    factors = read_series(trace, step_minutes)
    if load_unit(factors.name) or abs(factors.attrs["peak"]) > MOST_SCALING:
        raise trace.error(
            f"'{factors.name}' reaches {factors.attrs['peak']:g}, and seems to be a power or a "
            "percentage. Give it as `power`, or as plain factors, with 1 for the saved power."
        )
    return factors


def _match(
    trace: TraceFile, called: str, power_kw: pd.DataFrame, rows: pd.DataFrame, notices: list[str]
) -> list[str]:
    """Each element's column: the one with its name or index, or else they pair up in order."""
    columns = list(power_kw)
    names = [name or f"{called} {label}" for name, label in zip(rows.name, rows.label, strict=True)]
    found: list[Any] = columns_named(columns, names)
    if not any(found):
        forms = (rows.label.map(f"{word}{{}}".format) for word in ("", f"{called} "))
        found = [a or b for a, b in zip(*(columns_named(columns, f) for f in forms), strict=True)]
    if all(found) and len(set(found)) == len(found):
        if unused := [column for column in columns if column not in found]:
            notices.append(f"{trace.file.name}: Left out: {some(unused)}.")
        return found
    if any(found) and not all(found):
        missing = [name for name, column in zip(names, found, strict=True) if not column]
        message = f"has no column for {some(missing)}, though others have theirs."
        raise trace.error(f"{message} Add one for each, or list fewer.")
    if power_kw.attrs["mixed"] and called != "generator":
        raise trace.error(f"has export or generation as well as load. {EXPORTS_FIX}")
    if len(columns) not in (1, len(rows)):
        raise trace.error(
            f"has {len(columns)} columns, for {some(names)}. Give one for each, or one for all, "
            "or head each with its element's name."
        )
    columns = columns * (len(rows) // len(columns))
    for name, own in zip(names, columns, strict=True):
        holders = [column for column in columns if f" {spaced(name)} " in f" {spaced(column)} "]
        if len(holders) == 1 and holders != [own]:
            message = f"in order, {name} would follow '{own}', and not '{holders[0]}'."
            raise trace.error(f"{message} Head each column with just its element's name and unit.")
    if len(rows) > 1:
        pairs = (f"{name} follows {column}" for name, column in zip(names, columns, strict=True))
        notices.append(f"{trace.file.name}: {some(pairs, 3)}.")
    return columns


def _in_common(
    scenario: Scenario,
    key: str,
    factors: pd.DataFrame,
    times: pd.DatetimeIndex | None,
    notices: list[str],
) -> pd.DatetimeIndex:
    """The times that this series has too. One from another year is first moved, in place."""
    own = factors.index
    if times is None:
        return own
    spans = [f"from {each[0]:%Y-%m-%d} to {each[-1]:%Y-%m-%d}" for each in (own, times)]
    if own[0] > times[-1] or own[-1] < times[0]:
        factors.index = own + (shift := whole_weeks(round((times[-1] - own[-1]) / YEAR)))
        notices.append(f"{key} is moved by {shift // WEEK:+} weeks, onto the other series' year.")
    if (common := times.intersection(factors.index)).empty:
        message = f"it runs {spans[0]}, and the other series {spans[1]}. Give the same season."
        raise InputError(scenario.fault(key, message))
    if len(common) < len(times):
        kept = f"from {common[0]:%Y-%m-%d} to {common[-1]:%Y-%m-%d}"
        notices.append(f"{key} covers only the time {kept}, so no other days are used.")
    return common


def _read_simbench(
    scenario: Scenario,
    grid: FeederGrid,
    topology: Topology,
    step_minutes: int,
    times: pd.DatetimeIndex,
    notices: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Only loads have profiles of reactive power, as in `simbench.get_absolute_values`."""
    rows = pd.concat([_elements(topology, kind) for kind in KINDS], ignore_index=True)
    rows = rows[rows.live & (rows.profile != "")]
    is_load = rows.table.isin(LOAD_TABLES)
    rows = rows.assign(
        kw=rows.kw * rows.scaling,
        kvar=rows.kvar * rows.scaling,
        kw_column=rows.profile.mask(is_load, rows.profile + "_pload"),
        kvar_column=(rows.profile + "_qload").where(is_load),
        is_appliance=rows.profile.str.match(simbench.APPLIANCES),
    )
    names = frozenset([*rows.kw_column, *rows.kvar_column.dropna()])
    try:
        if simbench.is_code(grid.network):
            year = simbench.packaged_profiles(grid.network, names)
        else:
            year = simbench.saved_profiles(topology.net)
        if missing := sorted(names.difference(year)):
            raise ValueError(f"it lacks {some(missing)}")
        if len(year) < 52 * (WEEK // simbench.STEP):
            raise ValueError("they are not a year of quarter-hours")
    except (ValueError, TypeError, LookupError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        message = f"its SimBench profiles cannot be read: {reason}. Set grid.profiles to none."
        raise InputError(scenario.fault("grid.network", message)) from None
    recording = Recording(year[sorted(names)], simbench.STEP, None, [], {})
    year = on_steps(TraceFile(file=Path(str(grid.network))), recording, step_minutes)
    first, wanted = year.index[0], times - whole_weeks(times[-1].year - year.index[0].year)
    wanted = wanted.where(wanted.isin(year.index), first + (wanted - first) % (52 * WEEK))
    moved = ", moved by whole weeks" * (wanted[-1] != times[-1])
    notices.append(f"The network follows SimBench's profiles of {first.year}{moved}.")
    return year.loc[wanted].set_axis(times), rows


def _once_each(scenario: Scenario, net: Network, elements: pd.DataFrame) -> pd.DataFrame:
    """A series of the user's takes the place of SimBench's."""
    again = elements.duplicated(["table", "label"])
    dependent = elements.label.isin(net.load.index[depends_on_voltage(net)])
    problems = {
        "is listed twice. Give it one series.": again & (elements.key != ""),
        "depends on voltage, but a series is drawn at any voltage. Set its const_z and const_i "
        "shares to zero.": dependent & (elements.table == "load"),
    }
    for problem, at_fault in problems.items():
        for row in elements[at_fault].itertuples():
            message = f"{row.name or f'{row.table} {row.label}'} {problem}"
            raise InputError(scenario.fault(row.key or "grid.network", message))
    return elements[~again]
