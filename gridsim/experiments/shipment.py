"""Carries a job, with the user's code and perhaps its files, to another process."""

import pickle
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from gridsim.errors import InputError
from gridsim.experiments.job import Job
from gridsim.experiments.user_code import find_patch, loose_modules, registered
from gridsim.plugins import load_plugins
from gridsim.registry import REGISTERED, case_class


class Shipment(NamedTuple):
    files: list[tuple[str, bytes | None]]  # each path, with its contents for another machine
    plugins: list[int]  # by place in `files`
    pickled: bytes


def ship(job: Job, with_files: bool) -> Shipment:
    """Raises `InputError` if a worker could not do just what this process would."""
    study = job.study
    if patch := find_patch(study.scenario):
        raise InputError(f"{patch} is patched in this process. Subclass it, or use a plug-in.")
    paths, items = list(study.sha256), registered(study.scenario)
    plugins = study.scenario.origin.plugins
    loose = {module for item in items.values() for module in loose_modules(item, study.code_files)}
    try:
        pickled = _dumps((items, job), paths, loose)
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise InputError(f"your code cannot be sent to workers: {error}. Use a plug-in.") from None
    files = [(path.as_posix(), path.read_bytes() if with_files else None) for path in paths]
    return Shipment(files, [paths.index(plugin) for plugin in plugins], pickled)


def receive(shipment: Shipment, scratch: Path | None = None) -> Job:
    """Load the user's code here. Files that came along keep their layout, under `scratch`."""
    paths = []
    for name, contents in shipment.files:
        path = Path(name)
        if scratch and contents is not None:
            path = scratch / name.replace(":", "").lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
        paths.append(path)
    load_plugins(paths[place] for place in shipment.plugins)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int | str) -> Path:
            return paths[place] if isinstance(place, int) else Path(place)

    items, job = Unpickler(BytesIO(shipment.pickled)).load()
    job.study.check_unchanged(*job.study.code_files)
    case_class(job.study.scenario.kind)  # built-in names first, as the user's may replace them
    for (group, name), item in items.items():
        REGISTERED[group][name] = item
    return job


def _dumps(value: Any, paths: list[Path], by_value: Collection[Any]) -> bytes:
    """Pickle with each of `paths` as its place in the list, and these modules' code included."""
    places = {path: place for place, path in enumerate(paths)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> int | str | None:
            """Any other path goes as text: Linux cannot unpickle one from Windows."""
            return places.get(item, item.as_posix()) if isinstance(item, Path) else None

    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in by_value if module.__name__ not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(pickled := BytesIO()).dump(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return pickled.getvalue()
