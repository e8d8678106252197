"""What every simulator answers, and the loop that takes calls from the parent process."""

import os
import pickle
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from gridsim_adapters.engines.records import Meter, Outline, Reading, Voltmeter, Wiring

Complexes = NDArray[np.complex128]
Values = list[float]

LIVE_PU = 0.1  # anything lower is switched off
ABSURD_PU = 2.0  # GridLAB-D reports success on a singular matrix


class DivergedError(Exception):
    """The simulator found no solution."""


class Engine(ABC):
    """One model in one simulator. A failure is an exception whose text the user will read.

    A step's results come as two arrays, and the places in them are looked up once.
    """

    @abstractmethod
    def load_file(self, name: str) -> None:
        """Load a model from the working folder."""

    @abstractmethod
    def load_text(self, text: str) -> None:
        """Load a generated model."""

    @abstractmethod
    def outline(self) -> Outline:
        """How the model is connected. This solves it, so the engine is of no further use."""

    @abstractmethod
    def take_over(self, loads: dict[str, Voltmeter]) -> None:
        """Make these loads draw constant power, and only what `advance` gives them."""

    @abstractmethod
    def locate_node(self, bus: str, node: int) -> int:
        """Its place among the volts of a `sample`."""

    @abstractmethod
    def locate_conductors(self, meter: Meter) -> list[tuple[int, int]]:
        """Each one's places among the volts and the volt-amperes of a `sample`."""

    @abstractmethod
    def advance(self, time_s: float, load_kva: list[complex]) -> None:
        """Solve with these loads, `time_s` after the model's first noon."""

    @abstractmethod
    def sample(self) -> tuple[Complexes, Complexes, float]:
        """Volts to earth, volt-amperes into conductors, and kW lost in lines and transformers."""

    @abstractmethod
    def finish(self) -> None:
        """Let the model complete any files that it writes."""

    def approach(self, time_s: float) -> bool:
        """Run part of the way to a distant time. False once `solve` can go the rest."""
        return False

    def connect(self, wiring: Wiring) -> None:
        loads = dict(wiring.homes)
        self.take_over(loads)
        numbers = {load: number for number, load in enumerate(loads)}
        self._wiring, self._load_count = wiring, len(loads)
        self._load_of_home = [numbers[load] for load, _ in wiring.homes]

        voltmeters = [voltmeter for _, voltmeter in wiring.homes] + wiring.buses
        voltmeters += [voltmeter for voltmeter, _ in wiring.shunt_kw]
        width = max(len(voltmeter.pairs) for voltmeter in voltmeters)
        nodes = [  # a voltmeter with fewer pairs repeats them
            [[self.locate_node(bus, node) for node in pair] for pair in (pairs * width)[:width]]
            for bus, pairs, _ in voltmeters
        ]
        self._nodes = np.array(nodes).T.copy()  # by end, pair and voltmeter
        self._nominal_volts = np.array([voltmeter.nominal_volts for voltmeter in voltmeters])
        self._shunt_kw = np.array([kw for _, kw in wiring.shunt_kw])

        conductors = [
            (*places, m.number, 100 / m.rated_amps, -m.faces_homes / 1000, m.shunt_siemens)
            for m in wiring.meters
            for places in self.locate_conductors(m)
        ]
        self._conductors = [np.array(column) for column in zip(*conductors, strict=True)]

    def solve(self, time_s: float, home_kw: list[float], home_kvar: list[float]) -> Reading:
        load_kva = [0j] * self._load_count
        for load, kw, kvar in zip(self._load_of_home, home_kw, home_kvar, strict=True):
            load_kva[load] += complex(kw, kvar)
        self.advance(time_s, load_kva)
        volts, va, loss_kw = self.sample()

        homes = len(home_kw)
        shunts = homes + len(self._wiring.buses)
        pu = np.abs(volts[self._nodes[0]] - volts[self._nodes[1]]) / self._nominal_volts
        if not LIVE_PU < pu[:, :homes].min() <= pu[:, :homes].max() < ABSURD_PU:
            raise DivergedError
        pu[pu < LIVE_PU] = np.nan
        low, high = np.fmin.reduce(pu), np.fmax.reduce(pu)
        return Reading(
            low[:homes].tolist(),
            high[:homes].tolist(),
            low[homes:shunts].tolist(),
            high[homes:shunts].tolist(),
            float(np.fmin.reduce(low[:shunts])),
            *self._read_meters(volts, va),
            loss_kw + float(self._shunt_kw @ low[shunts:] ** 2),
        )

    def _read_meters(self, volts: Complexes, va: Complexes) -> tuple[Values, Values, Values]:
        nodes, places, numbers, percent_per_amp, kw_per_watt, shunt_siemens = self._conductors
        watched = self._wiring.transformer_count
        magnitudes = np.abs(volts[nodes])
        va = va[places] + shunt_siemens.conj() * magnitudes**2
        amps = np.abs(va) / np.where(magnitudes, magnitudes, np.inf)
        percent = np.zeros(watched + self._wiring.branch_count)
        np.maximum.at(percent, numbers, percent_per_amp * amps)
        kw = np.bincount(numbers, kw_per_watt * va.real, watched)
        return kw[:watched].tolist(), percent[:watched].tolist(), percent[watched:].tolist()


def serve(engine_class: type) -> None:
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
