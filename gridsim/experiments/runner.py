"""Runs every method of a scenario, at every point of its sweep, as many times as it asks."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from gridsim.errors import InputError, log
from gridsim.experiments import summary
from gridsim.experiments.cluster import connect, perform_on_cluster
from gridsim.experiments.folder import Folder
from gridsim.experiments.job import Failure, Finished, Job, Keep, one_thread
from gridsim.experiments.local import perform_locally
from gridsim.experiments.locking import locked
from gridsim.experiments.memory import Memory
from gridsim.experiments.results import Results, RunsFailedError
from gridsim.experiments.study import Study, Task
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import load
from gridsim.scenario.sweep import keep_methods

FAILURES_SHOWN = 10

Progress: TypeAlias = Callable[[int, int], None]  # told the runs that have ended, and the total


def run(
    scenario: Scenario | str | Path,
    *,
    out: str | Path | None = None,
    only: str | Sequence[str] = (),
    jobs: int | None = None,
    resume: bool = False,
    scheduler: Any = None,
    progress: Progress = lambda done, total: None,
    own_process: bool = False,
) -> Results:
    """Run a scenario, or the methods in `only`.

    Results are saved if `out` names a folder, and `resume` finishes the study in it or adds runs
    and methods. `jobs` is the number of worker processes: by default one a core, if it would pay.
    `scheduler` is a Dask scheduler's address, a cluster or a client. `own_process` promises that
    this process does nothing else, so that workers may be forks of it.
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
            perform = partial(perform_locally, jobs=jobs, own_process=own_process)
        else:
            perform = partial(perform_on_cluster, client=stack.enter_context(connect(scheduler)))
        if out is None:
            return _complete(study, Memory(study), perform, progress)
        folder = Folder(stack.enter_context(locked(out, resume)), study)
        return _complete(study, folder, perform, progress)


def _complete(
    study: Study,
    store: Folder | Memory,
    perform: Callable[[Job, Sequence[Task], Keep], None],
    progress: Progress,
) -> Results:
    """Perform the runs that the store lacks."""
    missing, failed = store.missing(), dict[Task, Failure]()
    ended = study.size - len(missing)

    def keep(task: Task, finished: Finished) -> None:
        nonlocal ended
        if isinstance(finished, Failure):
            if not failed and ended + 1 < study.size:
                message = "A run of %s failed, and the others go on. %s"
                log.warning(message, study.describe(task), finished.reason)
            failed[task] = finished
        else:
            store.keep(task, finished)
        ended += 1
        progress(ended, study.size)

    progress(ended, study.size)
    if missing:
        perform(Job(study, store.pack_from_bytes), missing, keep)
    if len(failed) == study.size:
        store.discard()
        raise _error(study, failed, None)
    done = sorted(task for task in study.tasks() if task not in failed)
    results = store.finish(done, summary.failures(study, failed))
    for notice in results.notices:
        log.warning(notice)
    if failed:
        raise _error(study, failed, results)
    if unknown := study.unknown_limits(results.columns("runs")):
        raise RunsFailedError("\n".join(map(str, unknown)), results)
    return results


def _error(study: Study, failed: dict[Task, Failure], results: Results | None) -> Exception:
    """If the input failed every run, it is bad input."""
    if results is None and all(failure.faults for failure in failed.values()):
        return InputError(*dict.fromkeys(f for each in failed.values() for f in each.faults))
    details = next((failed[task].details for task in sorted(failed) if failed[task].details), "")
    reasons = summary.failures(study, failed)[:FAILURES_SHOWN]
    lines = [f"{details}{len(failed)} of {study.size} runs failed.", *reasons]
    return RunsFailedError("\n".join(lines), results)
