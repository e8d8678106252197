"""A solver that steps an outside simulator, in a process of its own."""

from abc import abstractmethod
from contextlib import closing, suppress
from typing import Any, ClassVar

from gridsim.errors import InputError, RunError
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.elements import Network
from gridsim.grid.extras import require_extra
from gridsim.grid.solver import NotConvergedError, Solver
from gridsim.scenario.base import Scenario
from gridsim_adapters.description import Description, UnwritableError, describe
from gridsim_adapters.engines.base import DivergedError
from gridsim_adapters.engines.records import Reading
from gridsim_adapters.process import SimulatorError, SimulatorProcess
from gridsim_adapters.site import find_site, script_wiring


class SimulatorSolver(Solver):
    """The process starts at the first step, and starts again whenever time goes back."""

    title: ClassVar[str]
    extra: ClassVar[str]  # also the name of its module in `engines`
    package: ClassVar[str]
    suffix: ClassVar[str]

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        self._process: SimulatorProcess | None = None
        self._time_s = 0.0
        self._text: str | None = None
        if feeder.grid.script:
            self._wiring = script_wiring(feeder)
            self.notices += feeder.net["site"].notices
        else:
            description = describe(feeder)
            self._text, self._wiring = self.write(description), description.wiring

    @staticmethod
    @abstractmethod
    def write(description: Description) -> str:
        """The feeder in the simulator's language."""

    @classmethod
    def check(cls, scenario: Scenario, feeder: Feeder) -> None:
        require_extra(scenario, "grid.solver", cls.package, cls.extra)
        if feeder.grid.script:
            if (places := len(feeder.net.load)) > (homes := len(feeder.home_loads)):
                message = f"it names {places} loads for {homes} homes. Name fewer, or add homes."
                raise InputError(scenario.fault("grid.script.loads", message))
            return
        try:
            cls.write(describe(feeder))
        except UnwritableError as error:
            message = (
                f"a generated {cls.title} model cannot hold {error}. Set grid.solver to "
                f"pandapower, or give your own {cls.suffix} file as grid.script."
            )
            raise InputError(scenario.fault("grid.network", message)) from None

    @classmethod
    def read_script(cls, scenario: Any) -> Network:
        file = scenario.grid.script.file
        risk = f"{file.name} is a program, and can do anything that you can"
        scenario.require_trust("grid.script.file", risk)
        if file.suffix.lower() != cls.suffix:
            message = f"{cls.title} reads {cls.suffix} files. Change the file, or grid.solver."
            raise InputError(scenario.fault("grid.script.file", message))
        require_extra(scenario, "grid.solver", cls.package, cls.extra)
        try:
            with closing(cls._launch(scenario.grid, None)) as process:
                site = find_site(scenario, process.call("outline"))
            with closing(cls._launch(scenario.grid, None)) as process:
                process.call("connect", site.wiring(list(site.suppliers)))
                no_load = [0.0] * len(site.suppliers)
                without_homes = _solve_script(process, 0.0, no_load, no_load)
        except (SimulatorError, DivergedError) as error:
            problem = str(error) or "it has no power flow solution. Is every node connected?"
            message = f"{cls.title} cannot run {file.name}: {problem}"
            raise InputError(scenario.fault("grid.script.file", message)) from None
        return site.stand_in(without_homes)

    def solve(self, time_s: float) -> None:
        if time_s <= self._time_s:
            self.close()
        flow, self._time_s = self.flow, time_s
        loads = flow.load_kw.tolist(), flow.load_kvar.tolist()
        try:
            if not (self._process and self._process.close.alive):
                self._process = self._launch(self.feeder.grid, self._text)
                self._process.call("connect", self._wiring)
            if self.feeder.grid.script:
                reading = _solve_script(self._process, float(time_s), *loads)
            else:
                reading = self._process.call("solve", float(time_s), *loads)
        except DivergedError:
            raise NotConvergedError from None
        except SimulatorError as error:
            raise RunError(f"{self.title} failed {time_s / 3600:g} hours in: {error}") from None
        for name, values in reading._asdict().items():
            getattr(flow, name)[:] = values

    def close(self) -> None:
        if self._process and self._process.close.alive:
            if self.feeder.grid.script:
                with suppress(SimulatorError):  # GridLAB-D exits without an answer
                    self._process.call("finish")
            self._process.close()

    @classmethod
    def _launch(cls, grid: FeederGrid, text: str | None) -> SimulatorProcess:
        folder = grid.script.file.parent if grid.script else None
        process = SimulatorProcess(f"gridsim_adapters.engines.{cls.extra}", folder, grid.timeout_s)
        if grid.script:
            process.call("load_file", grid.script.file.name)
        else:
            process.call("load_text", text)
        return process


def _solve_script(process: SimulatorProcess, time_s: float, *loads: list[float]) -> Reading:
    """A long wait takes many calls, so that the timeout does not have to cover all of it."""
    while process.call("approach", time_s):
        pass
    return process.call("solve", time_s, *loads)
