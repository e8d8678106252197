"""The scenarios that come with gridsim, and copies of them to edit."""

import re
import shutil
from pathlib import Path

from gridsim.errors import Fault, InputError, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
_DATA_PATH = re.compile(r"(?:\.\./)+(data/[\w./-]*\w)")


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted((ROOT / "scenarios").rglob("*.yaml"))}


def copy_scenario(name: str, folder: Path) -> Path:
    """Copy a shipped scenario, its data and their sources into `folder`, overwriting nothing."""
    shipped, name = shipped_scenarios(), name.removesuffix(".yaml")
    if name not in shipped:
        raise InputError(f"no shipped scenario is called '{name}'. {suggest(name, shipped)}")
    text, target = shipped[name].read_text("utf-8"), folder / f"{name}.yaml"
    data = [ROOT / path for path in _DATA_PATH.findall(text)]
    files = [*data, *(file.parent / "SOURCES.md" for file in data)]
    copies = {folder / file.relative_to(ROOT): file for file in files if file.is_file()}
    taken = [c for c, file in copies.items() if c.exists() and c.read_bytes() != file.read_bytes()]
    if taken := [target] * target.exists() + [folder] * folder.is_file() + taken:
        raise InputError(*(Fault("already exists. Name another folder.", path) for path in taken))
    if not (folder / "schema.json").exists():
        copies[folder / "schema.json"] = ROOT / "scenarios/schema.json"
    folder.mkdir(parents=True, exist_ok=True)
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    text = _DATA_PATH.sub(r"\1", text).replace("$schema=../", "$schema=")
    target.write_text(text, "utf-8")
    return target
