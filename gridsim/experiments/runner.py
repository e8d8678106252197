"""Runs every method of a scenario, at every point of its sweep, as many times as it asks."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from gridsim.errors import InputError, RunError
from gridsim.experiments import summary
from gridsim.experiments.cluster import connect, perform_on_cluster
from gridsim.experiments.folder import Folder, locked
from gridsim.experiments.local import perform_locally
from gridsim.experiments.results import Results
from gridsim.experiments.study import Failure, Finished, Study, Task, one_thread
from gridsim.experiments.tables import join
from gridsim.scenario.base import Scenario
from gridsim.scenario.limits import require_memory
from gridsim.scenario.loading import load
from gridsim.scenario.sweep import keep_methods
from gridsim.simulation import Outcome

log = logging.getLogger("gridsim")

FAILURES_SHOWN = 10


class RunsFailedError(RunError):
    """Some runs failed. `results` holds the others, or is None if there are none."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


def run(
    scenario: Scenario | str | Path,
    *,
    out: str | Path | None = None,
    only: str | Sequence[str] = (),
    jobs: int | None = None,
    resume: bool = False,
    scheduler: Any = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Run a scenario, or the methods in `only`.

    Files are written only if `out` names a folder, and `resume` finishes the study in it. `jobs` is
    the number of worker processes: by default one a core, started only if the work is long enough.
    `scheduler` is a Dask scheduler's address, a cluster or a client.
    """
    if jobs is not None and (jobs < 1 or scheduler is not None):
        raise InputError("--jobs is the number of local workers: 1 or more, without --scheduler.")
    if resume and out is None:
        raise InputError("`resume` needs `out`, the folder of the study to finish.")
    if not isinstance(scenario, Scenario):
        scenario = load(scenario)
    if only:
        scenario = keep_methods(scenario, [only] if isinstance(only, str) else only)
    study = Study(scenario)
    with one_thread():
        study.check()
    with ExitStack() as stack:
        if scheduler is None:
            perform = partial(perform_locally, jobs=jobs)
        else:
            perform = partial(perform_on_cluster, client=stack.enter_context(connect(scheduler)))
        if out is None:
            return _complete(study, _Memory(study), perform, progress)
        stack.enter_context(locked(Path(out), resume))
        study.packs = True
        return _complete(study, Folder(Path(out), study), perform, progress)


def _complete(
    study: Study, store: Any, perform: Callable[..., None], progress: Callable[[int, int], None]
) -> Results:
    """Perform the runs that the store, a `Folder` or a `_Memory`, lacks."""
    tasks, missing, failed = study.tasks(), store.missing(), dict[Task, Failure]()
    ended = len(tasks) - len(missing)

    def keep(task: Task, finished: Finished) -> None:
        nonlocal ended
        if isinstance(finished, Failure):
            if not failed and ended + 1 < len(tasks):
                log.warning("A run of %s failed. Going on with the others.", study.describe(task))
            failed[task] = finished
        else:
            store.keep(task, finished)
        ended += 1
        progress(ended, len(tasks))

    progress(ended, len(tasks))
    if missing:
        perform(study, missing, keep)
    failures, results = summary.failures(study, failed), None
    if done := [task for task in tasks if task not in failed]:
        results = store.finish(done, failures)
        for notice in results.notices:
            log.warning(notice)
        if not failed:
            return results
    else:
        store.discard()
        if all(failure.faults for failure in failed.values()):
            raise InputError(*dict.fromkeys(f for each in failed.values() for f in each.faults))
    details = next((failed[task].details for task in sorted(failed) if failed[task].details), "")
    lines = [f"{details}{len(failed)} of {len(tasks)} runs failed.", *failures[:FAILURES_SHOWN]]
    raise RunsFailedError("\n".join(lines), results)


class _Memory:
    """Keeps a study's runs as `Folder` does, but writes nothing."""

    def __init__(self, study: Study) -> None:
        self.study, self.outcomes = study, dict[Task, Outcome]()

    def missing(self) -> list[Task]:
        return self.study.tasks()

    def keep(self, task: Task, outcome: Outcome) -> None:
        if not self.outcomes and len(self.missing()) > 1:
            size = sum(table.memory_usage().sum() for table in outcome.tables.values())
            runs, fault = len(self.missing()), partial(self.study.scenario.fault, "runs")
            fix = "Give `out` a folder, or lower `detail`."
            require_memory(2 * int(size) * runs, fault, f"joining {runs:,} runs' tables", fix)
        self.outcomes[task] = outcome

    def discard(self) -> None:
        self.outcomes.clear()

    def finish(self, done: Sequence[Task], failures: list[str]) -> Results:
        study, outcomes = self.study, {task: self.outcomes[task] for task in sorted(done)}
        tables = {"runs": summary.runs_table(study, {t: o.metrics for t, o in outcomes.items()})}
        for name in dict.fromkeys(name for o in outcomes.values() for name in o.tables):
            tables[name] = join([o.tables.pop(name) for o in outcomes.values() if name in o.tables])
        said = {task: outcome.notices for task, outcome in outcomes.items()}
        notices = summary.notices(study, said, tables["runs"])
        return Results(study.scenario, tables, notices, summary.provenance(study), failures)
