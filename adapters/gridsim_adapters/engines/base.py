"""What every simulator answers, and the loop that takes calls from the parent process."""

import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple


class DivergedError(Exception):
    """The simulator found no solution."""


class Meter(NamedTuple):
    """One winding of a transformer."""

    transformer: str
    terminal: int
    rated_amps: float
    faces_homes: bool
    number: int = 0  # its place in `feeder.transformers`
    core_siemens: complex = 0j  # per phase, where the model holds the core outside the terminals


class Transformer(NamedTuple):
    high_bus: str
    low_bus: str
    rating_kva: float
    meters: list[Meter]


class Outline(NamedTuple):
    """How a model is connected."""

    loads: dict[str, str]  # each one's bus
    transformers: dict[str, Transformer]
    links: list[tuple[str, str]]  # every other closed path between two buses


class Wiring(NamedTuple):
    """Where gridsim joins a model."""

    home_loads: list[str]  # homes may share a load
    meters: list[Meter]
    core_kw: dict[str, float] = {}  # by bus: losses at 1 pu that the model holds as loads
    inner_buses: frozenset[str] = frozenset()  # the model's own, which the network lacks


class Reading(NamedTuple):
    voltage_pu: list[float]  # by home, on its lowest phase
    transformer_kw: list[float]
    loading_percent: list[float]  # on the highest phase
    loss_kw: float
    min_voltage_pu: float


LIVE_PU = 0.1  # anything lower is a neutral, or is switched off
ABSURD_PU = 2.0  # GridLAB-D reports success on a singular matrix


class Engine(ABC):
    """One model in one simulator. A failure is an exception whose text the user will read."""

    @abstractmethod
    def load_file(self, name: str) -> None:
        """Load a model from the working folder."""

    @abstractmethod
    def load_text(self, text: str) -> None:
        """Load a generated model."""

    @abstractmethod
    def outline(self) -> Outline:
        """How the model is connected. Call it before the first `advance`."""

    @abstractmethod
    def take_over(self, loads: list[str]) -> None:
        """Make these loads draw constant power, and only what `advance` gives them."""

    @abstractmethod
    def advance(self, time_s: float, load_kva: list[complex]) -> None:
        """Solve with these loads, `time_s` after the model's first noon."""

    @abstractmethod
    def voltages_pu(self) -> tuple[list[float], dict[str, float]]:
        """At each load that was taken over, and at each live bus, on the lowest phase."""

    @abstractmethod
    def conductors(self, transformer: str, terminal: int) -> Iterable[tuple[complex, complex]]:
        """The volts on each, and the volt-amperes that enter by it."""

    @abstractmethod
    def series_loss_kw(self) -> float:
        """Lost in lines and transformers."""

    @abstractmethod
    def finish(self) -> None:
        """Let the model complete any files that it writes."""

    def connect(self, wiring: Wiring) -> None:
        numbers = {load: number for number, load in enumerate(dict.fromkeys(wiring.home_loads))}
        self._wiring, self._load_of_home = wiring, [numbers[load] for load in wiring.home_loads]
        self._load_count = len(numbers)
        self._transformer_count = 1 + max(meter.number for meter in wiring.meters)
        self.take_over(list(numbers))

    def solve(self, time_s: float, home_kw: list[float], home_kvar: list[float]) -> Reading:
        wiring, load_kva = self._wiring, [0j] * self._load_count
        for load, kw, kvar in zip(self._load_of_home, home_kw, home_kvar, strict=True):
            load_kva[load] += complex(kw, kvar)
        self.advance(time_s, load_kva)
        load_pu, bus_pu = self.voltages_pu()
        if not all(LIVE_PU < pu < ABSURD_PU for pu in load_pu):
            raise DivergedError
        core_kw = sum(kw * bus_pu[bus] ** 2 for bus, kw in wiring.core_kw.items())
        return Reading(
            [load_pu[load] for load in self._load_of_home],
            *self._read_meters(),
            loss_kw=self.series_loss_kw() + core_kw,
            min_voltage_pu=min(pu for bus, pu in bus_pu.items() if bus not in wiring.inner_buses),
        )

    def _read_meters(self) -> tuple[list[float], list[float]]:
        kw, percent = [0.0] * self._transformer_count, [0.0] * self._transformer_count
        for meter in self._wiring.meters:
            for volts, va in self.conductors(meter.transformer, meter.terminal):
                va += meter.core_siemens.conjugate() * abs(volts) ** 2
                kw[meter.number] -= meter.faces_homes * va.real / 1000
                amps = abs(va / volts) if volts else 0.0
                percent[meter.number] = max(percent[meter.number], 100 * amps / meter.rated_amps)
        return kw, percent


def serve(engine_class: type[Engine]) -> None:
    """Answer pickled calls until input ends. What the simulator prints goes to standard error."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    engine = engine_class()
    while calls.peek(1):
        method, arguments = pickle.load(calls)
        try:
            answer = getattr(engine, method)(*arguments)
        except DivergedError as error:
            answer = error
        except Exception as error:  # a simulator's own exception class may not unpickle
            answer = RuntimeError(str(error))
        pickle.dump(answer, answers)
        answers.flush()
