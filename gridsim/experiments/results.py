"""A scenario's result tables, and the folder that holds them."""

import hashlib
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

from gridsim.errors import Fault, InputError
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import dump, load
from gridsim.simulation import Outcome

FORMAT = 1
PACKAGES = ("gridsim-agents", "mesa", "simpy", "pandapower", "numpy", "scipy", "numba", "pandas")


@dataclass
class Results:
    scenario: Scenario
    tables: dict[str, pd.DataFrame]  # the four below, and any that the kind adds
    notices: list[str]
    provenance: dict[str, Any]  # versions and input hashes

    @property
    def runs(self) -> pd.DataFrame:
        """One row for each method and run."""
        return self.tables["runs"]

    @property
    def agents(self) -> pd.DataFrame:
        """One row for each evaluated step and agent."""
        return self.tables["agents"]

    @property
    def grid(self) -> pd.DataFrame:
        """One row for each evaluated step."""
        return self.tables["grid"]

    @property
    def learning(self) -> pd.DataFrame:
        """One row for each training episode or day."""
        return self.tables["learning"]

    @classmethod
    def from_outcomes(cls, scenario: Scenario, outcomes: dict[tuple[str, int], Outcome]) -> Self:
        labels, parts = list(scenario.methods), dict[str, list[pd.DataFrame]]()
        for (label, run), outcome in outcomes.items():
            for name, table in {"runs": pd.DataFrame([outcome.metrics]), **outcome.tables}.items():
                codes = np.full(len(table), labels.index(label), np.int16)
                table.insert(0, "method", pd.Categorical.from_codes(codes, labels))
                table.insert(1, "run", np.int32(run))
                parts.setdefault(name, []).append(table)
        tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
        notices = {f"{label}: {n}": None for (label, _), o in outcomes.items() for n in o.notices}
        provenance = {
            "format": FORMAT,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
            "sha256": {k: hashlib.sha256(f.read_bytes()).hexdigest() for k, f in scenario.files()},
        }
        return cls(scenario, tables, list(notices), provenance)

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """Open a folder of results."""
        folder = Path(folder)
        scenario = load(folder / "scenario.yaml", need_files=False)
        provenance = json.loads((folder / "provenance.json").read_bytes())
        method = pd.CategoricalDtype(list(scenario.methods))
        runs = pd.read_csv(
            folder / "runs.csv", dtype={"method": method}, float_precision="round_trip"
        )
        tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
        return cls(scenario, {"runs": runs, **tables}, provenance.pop("notices"), provenance)

    def write(self, folder: str | Path) -> None:
        """Write a new folder. It appears whole or not at all."""
        from gridsim.viz.report import render_report  # viz imports this module

        folder = Path(folder).absolute()
        check_free(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            (draft := Path(scratch, "results")).mkdir()
            self.runs.to_csv(draft / "runs.csv", index=False)
            for name in self.tables.keys() - {"runs"}:
                self.tables[name].to_parquet(draft / f"{name}.parquet", index=False)
            provenance = json.dumps(self.provenance | {"notices": self.notices}, indent=2)
            (draft / "provenance.json").write_text(provenance, "utf-8")
            (draft / "scenario.yaml").write_text(dump(self.scenario), "utf-8")
            (draft / "report.html").write_text(render_report(self), "utf-8")
            draft.replace(folder)


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            Fault("already exists, and is never overwritten. Name a new folder.", folder)
        )
