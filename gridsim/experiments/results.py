"""A study's result tables, in memory or in a folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import ValidationError

from gridsim.errors import Fault, InputError, RunError
from gridsim.experiments.parquet import SavedTables
from gridsim.experiments.provenance import RECORD, Record, read_record
from gridsim.experiments.tables import Where, join, label_types, rows_where
from gridsim.registry import KINDS, case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.origin import Origin
from gridsim.scenario.sweep import shown_sweep
from gridsim.scenario.yaml_text import parse_yaml


@dataclass(repr=False, eq=False)
class Results:
    """Every table starts with the columns `method`, the swept keys, and `run`."""

    scenario: Scenario
    tables: Mapping[str, pd.DataFrame]  # the four below, and any that the kind adds
    notices: list[str]
    provenance: Record  # versions and input hashes
    failures: list[str] = field(default_factory=list)  # why the missing runs are missing
    sweep: dict[str, list[Any]] = field(default_factory=dict)  # the values in each swept column

    def __post_init__(self) -> None:
        self.sweep = self.sweep or shown_sweep(self.scenario)

    @property
    def runs(self) -> pd.DataFrame:
        """One row for each method, sweep point and run."""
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

    @property
    def hosting(self) -> pd.DataFrame:
        """Each run's hosting capacity, and what ends it. It is empty unless uptake is swept."""
        from gridsim.experiments.hosting import by_run  # it imports this module

        return by_run(self)

    @property
    def swept(self) -> list[str]:
        """The swept keys, which are columns of every table."""
        return list(self.sweep)

    @property
    def points(self) -> list[dict[str, Any]]:
        """The swept columns' values at each point of the sweep."""
        return [dict(zip(self.sweep, row, strict=True)) for row in product(*self.sweep.values())]

    def columns(self, name: str) -> list[str]:
        """A table's column names, without reading its rows."""
        if isinstance(self.tables, SavedTables):
            return self.tables.columns(name)
        return list(self.tables[name].columns)

    def select(
        self, name: str, where: Where | None = None, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The rows with these values, such as `{"run": 0}`, without holding the whole table."""
        pieces = self._pieces(name, where or {}, columns or self.columns(name))
        return join(list(pieces)).reset_index(drop=True)

    def mean_over_runs(
        self, name: str, by: str, column: str, where: Where | None = None
    ) -> pd.DataFrame:
        """A column's `mean`, `std` and `count` for each method, sweep point and value of `by`."""
        keys = ["method", *self.swept, by]
        total: Any = None
        for piece in self._pieces(name, where or {}, [*keys, column]):
            groups = piece.astype({column: float}).groupby(keys, observed=True)[column]
            count = groups.count()
            moments = pd.DataFrame({"count": count, "mean": groups.mean()})
            moments["squares"] = groups.var(ddof=0) * count
            total = moments if total is None or total.empty else _pooled(total, moments)
        total["std"] = (total["squares"] / (total["count"] - 1)) ** 0.5
        return total[["mean", "std", "count"]].reset_index()

    def _pieces(self, name: str, where: Where, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        if isinstance(self.tables, SavedTables):
            yield from self.tables.pieces(name, where, columns)
        else:
            yield rows_where(self.tables[name], where, columns)

    def __repr__(self) -> str:
        return f"<Results of {self.scenario.name}: {len(self.runs)} runs; {', '.join(self.tables)}>"

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """Open a folder of results. It needs neither the data nor the plug-ins that made it."""
        folder = Path(folder).expanduser()
        record = read_record(folder)
        if "tables" not in record:
            message = "this study has not finished. Run its command again with --resume."
            raise InputError(Fault(message, folder))
        scenario = _recorded_scenario(folder, record.pop("scenario", None))
        scenario._name, sweep = record["name"], record.pop("sweep")
        tables = SavedTables(folder, record.pop("tables"), label_types(scenario.methods, sweep))
        return cls(scenario, tables, record.pop("notices"), record, record.pop("failures"), sweep)

    def write(self, folder: str | Path) -> None:
        """Save the results to a new folder."""
        from gridsim.experiments.folder import save  # it imports this module

        save(self, folder)


class RunsFailedError(RunError):
    """A study failed after it had begun. `results` holds the finished runs, if there are any."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


def _recorded_scenario(folder: Path, data: Any) -> Scenario:
    """The record's own copy of the scenario, which is optional, or else scenario.yaml."""
    path = folder / (RECORD if data else "scenario.yaml")
    try:
        data = data or parse_yaml(path.read_bytes(), path)
        if not isinstance(data, dict) or data.get("kind") not in KINDS:
            raise InputError(Fault("is not a scenario of a known kind. Restore it.", path))
        context = {"folder": path.parent, "recorded": True}
        scenario = case_class(data["kind"]).scenario_class.model_validate(data, context=context)
    except (OSError, ValidationError) as error:
        raise InputError(Fault(f"cannot be read. Restore it. {error}", path)) from None
    scenario._origin = Origin(folder.absolute() / "scenario.yaml")
    return scenario


def _pooled(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The count, mean and sum of squared deviations of two samples together."""
    both = pd.concat([first, second])
    levels = both.index.names
    groups = both.assign(total=both["count"] * both["mean"]).groupby(levels, observed=True)
    pooled = groups[["count", "total"]].sum()
    pooled["mean"] = pooled.pop("total") / pooled["count"]
    shift = both["mean"].to_numpy() - pooled["mean"].reindex(both.index).to_numpy()
    squares = both["squares"] + both["count"] * shift**2
    return pooled.assign(squares=squares.groupby(levels, observed=True).sum())
