"""Drives GridLAB-D."""

import os
from contextlib import chdir
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gridsim_adapters.engines.base import Complexes, Engine, serve
from gridsim_adapters.engines.gridlabd_objects import LINKS, LOADS, NODES, Objects, number
from gridsim_adapters.engines.gridlabd_outline import outline
from gridsim_adapters.engines.records import EARTH, PHASES, Meter, Outline, Voltmeter, Wiring

SETTINGS = {
    "complex_format": "%+.12lg%+.12lg%c",
    "double_format": "%+.12lg",
    "show_progress": "FALSE",
    "warn": "FALSE",  # or every overloaded step is logged
    "powerflow::enable_impedance_conversion": "FALSE",  # or a load at a low voltage draws less
}
SECOND, HOUR, DAY = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1)
POWER_AT_END = ("power_in", "power_out")


class Gridlabd(Engine):
    def __init__(self) -> None:
        self.objects = Objects()
        self.gld, self.generated = self.objects.gld, False
        # The properties that each step reads, with their places in the sample.
        self.volt_keys: dict[tuple[str, str], int] = {}
        self.power_keys: dict[tuple[str, str], int] = {}
        self.injections: list[tuple[int, int, list[int]]] = []

    def load_file(self, name: str) -> None:
        self.file = Path(name)
        if self.file.suffix != ".glm":
            raise RuntimeError("its name must end in .glm, in lower case. Rename it.")
        self.objects.check(self.gld.load(f"./{name}"))
        self.objects.check(self.gld.setup_after_load())
        for setting, value in SETTINGS.items():
            self.gld.set_global(setting, value)
        clock, _, self.zone = self.gld.get_time()[1].rpartition(" ")
        self.now = datetime.fromisoformat(clock)  # stays in this zone when the clocks change
        self.noon = self.now.replace(hour=12, minute=0, second=0) + DAY * (self.now.hour >= 12)

    def load_text(self, text: str) -> None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
            Path("feeder.glm").write_text(text, "utf-8")
            self.load_file("feeder.glm")
        self.generated = True

    def outline(self) -> Outline:
        text = self.file.read_bytes()
        return outline(self.objects, text, lambda: self._step_to(self.now + SECOND))

    def take_over(self, loads: dict[str, Voltmeter]) -> None:
        objects = self.objects
        self.nodes, self.links = set(objects.named(*NODES)), objects.named(*LINKS)
        self.powers: dict[str, list[str]] = {}  # the properties that share a load's power equally
        self.demands: dict[str, list[str]] = {}
        real_loads = set(objects.named(*LOADS))
        for load, voltmeter in loads.items():
            phases = PHASES if self.generated else [first for first, _ in voltmeter.pairs]
            suffixes = ["12"] if objects.is_split(load) else ["ABC"[p - 1] for p in phases]
            prefix = "constant_power" if load in real_loads else "power"
            self.powers[load] = [f"{prefix}_{suffix}" for suffix in suffixes]
            if not self.generated:  # where nothing else sets them
                own, inherited = objects.load_demands(load), objects.node_demands(load)
                self.demands[load] = own or inherited
                for demand in own + inherited:
                    objects.set(load, demand, "0")
        self.link_ends = np.array(
            [[self._locate_power(link, key) for key in POWER_AT_END] for link in self.links], int
        ).reshape(-1, 2)

    def locate_node(self, bus: str, node: int) -> int:
        if node == EARTH:
            return -1
        key = bus, f"voltage_{self.objects.suffix(bus, node)}"
        return self.volt_keys.setdefault(key, len(self.volt_keys))

    def locate_conductors(self, meter: Meter) -> list[tuple[int, int]]:
        objects, link = self.objects, meter.element
        if link in self.nodes:
            return [self._locate_injection(link, phase) for phase in objects.phases(link)]
        bus, key = objects.ends(link)[meter.terminal], POWER_AT_END[meter.terminal]
        if self.generated:  # it is balanced, and the losses need each link's total anyway
            return [(self.locate_node(bus, 1), self._locate_power(link, key))] * len(PHASES)
        phases = [1, 2] if objects.is_split(bus) else objects.phases(link)
        return [
            (self.locate_node(bus, phase), self._locate_power(link, f"{key}_{'ABC'[phase - 1]}"))
            for phase in phases
            if meter.phase in (None, phase)
        ]

    def connect(self, wiring: Wiring) -> None:
        super().connect(wiring)
        # The second leg of a split phase is given with its sign reversed.
        self.volt_signs = np.array([-1 if key == "voltage_2" else 1 for _, key in self.volt_keys])
        self.power_signs = np.array([-1 if "_out" in key else 1 for _, key in self.power_keys])

    def approach(self, time_s: float) -> bool:
        """It solves at each of the model's own events, such as a recorder's."""
        if distant := self.noon + time_s * SECOND > self.now + 2 * HOUR:
            self._step_to(self.now + HOUR)
        return distant

    def advance(self, time_s: float, load_kva: list[complex]) -> None:
        for (load, powers), kva in zip(self.powers.items(), load_kva, strict=True):
            va = 1000 * kva / len(powers)
            text = f"{va.real:+.6f}{va.imag:+.6f}j"
            for power in powers:
                self.objects.set(load, power, text)
        # A step ends after the first pass at its new time. Only the next step iterates to a
        # solution there, or finds that there is none.
        self._step_to(self.noon + round(time_s) * SECOND)
        self._step_to(self.now + SECOND)
        for load, kva in zip(self.demands, load_kva, strict=False):
            self._check_unchanged(load, kva)

    def sample(self) -> tuple[Complexes, Complexes, float]:
        """`power_losses` is no use for the losses: it adds up each phase's magnitude."""
        get = self.objects.get
        volts = self.volt_signs * np.array([number(get(*key)) for key in self.volt_keys])
        va = self.power_signs * np.array([number(get(*key)) for key in self.power_keys])
        for node, place, inbound in self.injections:
            va[place] = -volts[node] * va[place].conjugate() - va[inbound].sum()
        loss_kw = va[self.link_ends].sum().real / 1000
        return np.append(volts, 0), va / len(PHASES) if self.generated else va, loss_kw

    def finish(self) -> None:
        self.gld.exit_gld(os.devnull)  # where it saves its state, before it ends the process

    def _locate_power(self, name: str, key: str) -> int:
        return self.power_keys.setdefault((name, key), len(self.power_keys))

    def _locate_injection(self, swing: str, phase: int) -> tuple[int, int]:
        """A swing bus gives only a current, which leaves out the links that run `to` it."""
        letter = "ABC"[phase - 1]
        inbound = [link for link in self.links if self.objects.ends(link)[1] == swing]
        node = self.locate_node(swing, phase)
        place = self._locate_power(swing, f"current_inj_{letter}")
        others = [self._locate_power(link, f"power_out_{letter}") for link in inbound]
        self.injections.append((node, place, others))
        return node, place

    def _step_to(self, time: datetime) -> None:
        """Without a stop time, it runs on to the model's next event and keeps that state."""
        self.gld.set_global("stoptime", f"{time} {self.zone}")
        self.objects.check(self.gld.set_time_step((time - self.now) / SECOND))
        self.objects.check(self.gld.step()[0])
        self.gld.clear_messages()
        self.now = time

    def _check_unchanged(self, load: str, kva: complex) -> None:
        powers = self.powers[load]
        for demand in self.demands[load]:
            given = 1000 * kva / len(powers) if demand in powers else 0
            if abs(self.objects.number(load, demand) - given) > 1e-3:
                raise RuntimeError(
                    f"the model itself sets the power of '{load}', where a home is. "
                    "Remove its schedule or player, or give the home another load."
                )


if __name__ == "__main__":
    serve(Gridlabd)
