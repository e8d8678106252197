"""The scenarios that come with gridsim, and copies of them to edit."""

import re
import shutil
from pathlib import Path

from gridsim.errors import Fault, InputError, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


def copy_scenario(name: str, folder: Path) -> Path:
    """Copy a shipped scenario and its data into `folder`, overwriting nothing."""
    shipped = {path.stem: path for path in sorted((ROOT / "scenarios").rglob("*.yaml"))}
    if name not in shipped:
        raise InputError(f"no shipped scenario is called '{name}'. {suggest(name, shipped)}")
    text, target = shipped[name].read_text("utf-8"), folder / f"{name}.yaml"
    copies = {
        folder / file.relative_to(ROOT): file
        for data_set in re.findall(r"\.\./data/([\w-]+)/", text)
        for file in (ROOT / "data" / data_set).iterdir()
    }
    taken = [c for c, file in copies.items() if c.exists() and c.read_bytes() != file.read_bytes()]
    if taken := [target] * target.exists() + taken:
        raise InputError(*(Fault("already exists. Name another folder.", path) for path in taken))
    folder.mkdir(parents=True, exist_ok=True)
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    target.write_text(re.sub(r"(\.\./)+data/", "data/", text), "utf-8")
    return target
