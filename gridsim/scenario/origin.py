"""Where a scenario came from, and what its user allowed. No scenario file can set these."""

from dataclasses import dataclass, field
from pathlib import Path

from gridsim.errors import Fault


@dataclass(frozen=True)
class Origin:
    file: Path | None = None
    lines: dict[str, int] = field(default_factory=dict)  # by dotted key
    plugins: tuple[Path, ...] = ()
    trusted: bool = False  # whether a simulator may run the scripts that the scenario names

    def fault(self, key: str, message: str) -> Fault:
        """A mistake at a dotted key, on its line or that of the nearest section that holds it."""
        section = key
        while section and section not in self.lines:
            section = section.rpartition(".")[0]
        return Fault(message, self.file, self.lines.get(section), key)
