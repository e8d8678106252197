"""provenance.json: what made a folder's results, and so whether a study may resume them."""

import hashlib
import json
import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from gridsim.errors import Fault, InputError
from gridsim.experiments.files import FORMAT, write_text
from gridsim.experiments.fingerprint import fingerprint
from gridsim.experiments.study import Study
from gridsim.experiments.user_code import loose_modules, registered
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import keep_methods

RECORD = "provenance.json"
SOURCES = "notice_sources"
PACKAGES = ("gridsim-agents", "mesa", "simpy", "pandapower", "numpy", "scipy", "numba", "pandas")
PRESENTATION = {"limits", "published"}  # no run depends on these keys

# The keys that `provenance` gives; `tables`, `notices`, their sources and `failures` once the
# tables are written; and `scenario`, since users edit scenario.yaml to run it again.
Record: TypeAlias = dict[str, Any]


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def provenance(study: Study) -> Record:
    """The hashes are of contents alone, so the files may move."""
    hashes, settings = dict[str, dict[str, None]](), hashlib.sha256()
    for point in study.points:
        data = point.scenario.model_dump(
            mode="json", exclude={"sweep", *PRESENTATION}, context={"relocate": bool}
        )
        settings.update(json.dumps([list(point.values), data]).encode())
        for key, file in point.scenario.files():
            hashes.setdefault(key, {})[study.sha256[file]] = None
    for file in study.code_files:
        hashes.setdefault(file.name, {})[study.sha256[file]] = None
    sha256 = {key: " ".join(found) for key, found in hashes.items()}
    for (_, name), item in registered(study.scenario).items():
        if loose_modules(item, study.code_files):
            sha256[f"the code or variables of '{name}'"] = fingerprint(item)
    return {
        "format": FORMAT,
        "name": study.scenario.name,
        "versions": dict(versions()),
        "sha256": {"scenario": settings.hexdigest()} | sha256,
    }


def settings(scenario: Scenario, sweep: dict[str, list[Any]]) -> Record:
    return {"scenario": scenario.model_dump(mode="json"), "sweep": sweep}


def before_additions(study: Study, saved: Record) -> Study:
    """The study without the methods and the runs that it adds to the saved one."""
    scenario, old = study.scenario, saved.get("scenario", {})
    labels = [label for label in study.labels if label in old.get("methods", ())] or study.labels
    runs = min(scenario.runs, old.get("runs", scenario.runs))
    if (labels, runs) == (study.labels, scenario.runs):
        return study
    fewer = keep_methods(scenario, labels).model_copy(update={"runs": runs})
    return Study(fewer) if fewer.sweep == scenario.sweep else study


def changes(saved: Record, study: Study) -> list[str]:
    """The keys, files and code in which a study differs from the one that was saved."""
    now = provenance(study) | settings(study.scenario, study.sweep)
    changed = list(_differing(saved["sha256"], now["sha256"]))
    if "scenario" in changed and "scenario" in saved:
        free = {*PRESENTATION, *dict(study.scenario.files())}
        keys = _differing(saved["scenario"], now["scenario"])
        changed[:1] = [key for key in keys if key not in free] or ["scenario"]
    return list(dict.fromkeys(changed))


def read_record(folder: Path) -> Record:
    """A folder's record, if this release can read the folder."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        record = None
    match record:
        case {"format": int(later)} if later > FORMAT:
            message = f"has format {later}, and this release reads {FORMAT}. Upgrade gridsim."
            raise InputError(Fault(message, folder / RECORD))
        case {"format": int(), "name": str(), "versions": dict(), "sha256": {"scenario": _}}:
            return record
    message = f"holds no readable {RECORD}. Give a folder of gridsim's results."
    raise InputError(Fault(message, folder))


def write_record(folder: Path, record: Record) -> None:
    write_text(folder / RECORD, json.dumps(record, indent=2) + "\n")


def _differing(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict) and key not in PRESENTATION:
            yield from _differing(before, after, f"{prefix}{key}.")
        elif before != after:
            yield prefix + key
