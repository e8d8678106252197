"""A scenario's devices: how many there are of each kind, and those of one run in their homes."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from gridsim.charging.inputs import fleet as fleets
from gridsim.charging.inputs.calendar import Calendar
from gridsim.charging.inputs.logged import LoggedFleet, fit_cars, place_log
from gridsim.charging.schema import ChargingScenario, Fleet
from gridsim.devices.car import VISIT
from gridsim.devices.device import CAR, KINDS, create_devices
from gridsim.devices.own import DEVICE_KIND, Store
from gridsim.devices.uptake import Randomness, Uptake
from gridsim.engine.kernels import Ints, Records
from gridsim.errors import InputError, gather, some, suggest
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.placement import Depots
from gridsim.registry import registered
from gridsim.scenario.reading.names import columns_named

Seeds = Callable[[str], np.random.SeedSequence]  # of one run, by purpose

NAMES = {"heat_pumps": "heat_pump", "batteries": "battery", "pv": "pv"}
SHARED_PLACEMENT = {"batteries": "pv"}  # a battery goes first to a home with solar


class Group(NamedTuple):
    """The devices that one key of the scenario describes."""

    key: str
    name: str  # in the results' column `device`
    keys: Any
    rows: range  # among all the devices
    log: LoggedFleet | None
    named_homes: dict[int, int] = {}  # by car, where its station has a home's name


def find_depots(scenario: ChargingScenario) -> Depots:
    return tuple((f"{k}.at", f.at) for k, f in scenario.fleets.items() if f.at is not None)


def read_groups(
    scenario: ChargingScenario,
    calendar: Calendar,
    homes: int,
    charges: dict[str, pd.DataFrame],
    counts: dict[str, int],
) -> list[Group]:
    rows = starmap(range, pairwise(accumulate(counts.values(), initial=0)))
    read = partial(_read_group, scenario, calendar, homes, charges)
    return list(gather(*(partial(read, *group) for group in zip(counts, rows, strict=True))))


def _read_group(
    scenario: ChargingScenario,
    calendar: Calendar,
    homes: int,
    charges: dict[str, pd.DataFrame],
    key: str,
    rows: range,
) -> Group:
    keys, (section, _, name) = scenario.uptakes[key], key.partition(".")

    def check_count() -> None:
        if len(rows) > homes and getattr(keys, "at", None) is None:
            what = "cars" if section == "fleet" else "of these"
            message = f"there are {len(rows):,} {what} but only {homes} homes. Raise `homes`."
            raise InputError(scenario.fault(f"{key}.{'count' if keys.count else 'log'}", message))

    if section == "fleet":
        log, *_ = gather(
            lambda: (
                place_log(scenario, key, charges[key], calendar, len(rows))
                if key in charges
                else None
            ),
            check_count,
            lambda: fleets.check_fleet(scenario, key, len(rows)),
        )
        return Group(key, "car", keys, rows, log)
    check_count()
    if section == "devices":
        return Group(key, name, _own_store(scenario, name), rows, None)
    return Group(key, NAMES[key], keys, rows, None)


def find_stations(group: Group, feeder: Feeder) -> Group:
    """A log's station goes to the home whose load, or else whose meter, has its name."""
    if not group.log or group.keys.at is not None or group.keys.placement == "random":
        return group
    homes, stations = dict[int, int](), group.log.stations
    for names in (feeder.meters[: feeder.households], feeder.load_names):
        found = enumerate(columns_named(names, stations))
        homes |= {car: names.index(name) for car, name in found if name}
    if homes:
        others = [station for car, station in enumerate(stations) if car not in homes]
        group.log.notices.append(
            f"{len(homes):,} of the log's {len(stations):,} stations are at the homes of their "
            f"names.{f' No home is called {some(others)}.' * bool(others)}"
        )
    return group._replace(named_homes=homes)


def _own_store(scenario: ChargingScenario, name: str) -> Store:
    """The attributes of the user's class, with the scenario's keys over them."""
    known, given, key = registered(DEVICE_KIND), dict(scenario.devices[name]), f"devices.{name}"
    if name not in known or name in KINDS:
        message = "register a subclass of gridsim.Device under this name, which is no built-in's."
        raise InputError(scenario.fault(key, f"{message} {suggest(name, known) * bool(known)}"))
    attributes = {n: v for n, v in _attributes(known[name]) if not callable(v)}
    for unknown in given.keys() - attributes.keys() - Store.model_fields.keys():
        hint = suggest(unknown, {*attributes, *Store.model_fields})
        raise InputError(scenario.fault(f"{key}.{unknown}", f"unknown key. {hint}"))
    values = attributes | given
    try:
        return Store.model_validate({n: values[n] for n in Store.model_fields if n in values})
    except ValidationError as error:
        faults = [
            scenario.fault(f"{key}.{e['loc'][0]}", f"{e['msg']}, here or in its class.")
            for e in error.errors()
        ]
        raise InputError(*faults) from None


def _attributes(cls: type) -> Iterator[tuple[str, Any]]:
    for name in dir(cls):
        if name[0] != "_" and name != "kind" and not isinstance(getattr(cls, name), property):
            yield name, getattr(cls, name)


class _Unseeded:
    """A random generator that is seeded on first use. Most keys are exact, and draw nothing."""

    def __init__(self, seeds: Callable[[], np.random.SeedSequence]) -> None:
        self._seeds = seeds

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self._seeds())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)


def draw_devices(
    groups: list[Group], calendar: Calendar, feeder: Feeder, households: int, seeds: Seeds
) -> tuple[Records, Records]:
    """The devices of one run, in the order of their kinds, and the cars' visits."""
    devices, visits, depot, cars_at_homes = [create_devices(CAR, 0)], np.zeros(0, VISIT), 0, 0
    claimed = [home for group in groups for home in group.named_homes.values()]
    for group in groups:
        prefix = "fleet" if group.key == "fleet.0" else group.key

        def rng(key: str, prefix: str = prefix) -> Any:
            return _Unseeded(partial(seeds, f"{prefix}.{key}"))

        count, is_fleet = len(group.rows), isinstance(group.keys, Fleet)
        if is_fleet:
            drawn, own_visits = _draw_fleet(group, calendar, rng)
            drawn["first_visit"] += len(visits)
            drawn["end_visit"] += len(visits)
            visits = (
                np.concatenate([visits, own_visits], dtype=VISIT) if len(visits) else own_visits
            )
        else:
            drawn = group.keys.create(count, rng, calendar.step_minutes / 60)
        if is_fleet and group.keys.at is not None:
            drawn["home"], depot = households + depot, depot + 1
        else:
            purpose = "fleet" if is_fleet else SHARED_PLACEMENT.get(group.key, group.key)
            order = _order(group.keys, households, rng("placement", purpose))
            free = np.ones(count, bool)
            if is_fleet and claimed:
                order = order[np.argsort(np.isin(order, claimed), kind="stable")]
                for car, home in group.named_homes.items():
                    drawn["home"][car], free[car] = home, False
            drawn["home"][free] = np.roll(order, -cars_at_homes * is_fleet)[: free.sum()]
            cars_at_homes += int(free.sum()) * is_fleet
        devices.append(drawn)
    placed = np.concatenate(devices, dtype=devices[0].dtype)
    placed["transformer"] = feeder.home_transformers[placed["home"]]
    placed["phase"] = feeder.home_phases[placed["home"]]
    return placed, visits


def _order(keys: Uptake, homes: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(homes) if keys.placement == "random" else np.arange(homes)


def _draw_fleet(group: Group, calendar: Calendar, rng: Randomness) -> tuple[Records, Records]:
    fleet, log = group.keys, group.log
    charger_kw = log.charger_kw if log else fleets.PAPER_CHARGER_KW
    cars = fleets.draw_cars(fleet, charger_kw, len(group.rows), rng)
    trips = fit_cars(log, cars) if log else fleets.draw_trips(fleet, cars, calendar, rng)
    fleets.mark_batteries(fleet, cars)
    early_minutes = fleets.draw_early_minutes(fleet, trips, rng)
    return cars, fleets.schedule_visits(trips, cars, calendar, not log, early_minutes)
