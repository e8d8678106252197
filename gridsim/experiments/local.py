"""Performs a study's runs on this machine: in this process, and in workers once they would pay."""

import gc
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from time import monotonic

import loky
import psutil

from gridsim.errors import InputError, log
from gridsim.experiments.backlog import Backlog
from gridsim.experiments.job import Failure, Finished, Job, Keep
from gridsim.experiments.shipment import Shipment, ship
from gridsim.experiments.study import Task
from gridsim.experiments.user_code import runs_foreign_code
from gridsim.experiments.worker import Worker, WorkerDiedError

WARM_UP_S = 1.5  # a first run also loads the compiled rules, which says nothing of the others
WORTH_WORKERS_S = 8.0  # about twice what a new Python takes to import gridsim and read the data
PROCESS_BYTES = 0.45e9  # with the libraries loaded, before a run
BYTES_PER_CORE = 2e9  # the default workers' allowance, which is a usual one on a cluster's node
SWITCH_S = 0.0005  # how long a run in this process may keep a worker's thread waiting


def perform_locally(
    job: Job, tasks: Sequence[Task], keep: Keep, jobs: int | None, own_process: bool
) -> None:
    """`jobs=None` means up to a process a core. `keep` is called for one run at a time."""
    processes = min(jobs or _affordable(job, len(tasks)), len(tasks))
    if own_process:
        job.study.case(0).network()  # or else each fork would import pandapower
        gc.freeze()  # so that collecting a run's garbage does not scan all that was imported
    if processes == 1:
        for task in tasks:
            keep(task, job.perform(task))
        return
    # A fork starts at once, but others' code may hold threads, devices or random generators.
    fork = own_process and sys.platform == "linux" and not runs_foreign_code(job.study.scenario)
    # On two cores this process stays at work, which saves a worker's memory.
    workers = 1 if processes == 2 and not jobs else processes
    with TemporaryDirectory(prefix="gridsim-", ignore_cleanup_errors=True) as folder:
        job.shared_folder = Path(folder)
        _Pool(job, tasks, keep, patient=not (jobs or fork)).run(workers, fork)


def _affordable(job: Job, runs: int) -> int:
    """A process a core, or as many as memory allows."""
    cores, each_bytes = loky.cpu_count(), PROCESS_BYTES + job.study.run_bytes
    allowed_bytes = min(cores * BYTES_PER_CORE, psutil.virtual_memory().available + PROCESS_BYTES)
    fitting = max(1, int(allowed_bytes // each_bytes))
    if fitting < min(cores, runs):
        message = "Using %d of %d cores, as each run takes about %.1f GB. --jobs N uses more."
        log.warning(message, fitting, cores, each_bytes / 1e9)
    return min(cores, fitting)


class _Pool:
    """Each worker is fed by a thread of its own, and is replaced if it dies.

    An executor would not do: one death fails all its runs, and it gives any run to any worker.
    """

    def __init__(self, job: Job, tasks: Sequence[Task], keep: Keep, patient: bool) -> None:
        self.job, self.keep = job, keep
        self.patient = patient  # whether workers start only if the study turns out to be long
        self.backlog, self.total, self.done = Backlog(tasks), len(tasks), 0
        self.lock, self.over = Lock(), Event()
        self.workers: list[Worker] = []
        self.manned: set[int] = set()  # the places whose workers this process can count on

    def run(self, places: int, fork: bool) -> None:
        """Work here too, unless two workers are ready: a short study is over before that."""
        forks = [Worker(self.job) if fork else None for _ in range(places)]  # before any thread
        self.workers.extend(filter(None, forks))
        self.manned.update(() if self.patient else range(places))
        usual_switch_s = sys.getswitchinterval()
        with ThreadPoolExecutor(places) as threads:
            try:
                sys.setswitchinterval(SWITCH_S)
                feeds = [threads.submit(self._feed, *pair) for pair in enumerate(forks)]
                while not self.over.is_set():
                    if len(self.manned) < 2 and (task := self._take(self)):
                        self._finish(task, self.job.perform(task))
                    else:
                        self.over.wait(0.2)
                    for feed in filter(Future.done, feeds):
                        feed.result()  # which raises what its thread did
            finally:
                sys.setswitchinterval(usual_switch_s)
                with self.lock:
                    self.over.set()
                for worker in self.workers:
                    worker.kill()

    def _feed(self, place: int, worker: Worker | None) -> None:
        started = monotonic() + WARM_UP_S
        while self.patient and not self.over.wait(0.1):
            if (monotonic() - started) / (self.done + 1) * len(self.backlog) > WORTH_WORKERS_S:
                break
        while (worker := worker or self._spawn()) and (task := self._take(worker)):
            self.manned.add(place)
            try:
                self._finish(task, worker.ask(task))
            except WorkerDiedError as error:
                self._finish(task, Failure(str(error)))
                worker = None
        self.manned.discard(place)

    @cached_property
    def _shipment(self) -> Shipment | None:
        try:
            return ship(self.job, with_files=False)
        except InputError as error:
            log.warning("Using one core, because %s", error)
            return None

    def _spawn(self) -> Worker | None:
        """A worker that is ready, unless none is needed or it cannot start."""
        try:
            with self.lock:
                if self.over.is_set() or not (self.backlog and self._shipment):
                    return None
                self.workers.append(worker := Worker())
            problem = worker.ask(self._shipment)
        except (WorkerDiedError, OSError) as error:
            problem = str(error)
        if problem is not None and not self.over.is_set():
            log.warning("Going on without a worker that could not start: %s", problem)
        return worker if problem is None else None

    def _take(self, process: object) -> Task | None:
        with self.lock:
            return None if self.over.is_set() else self.backlog.take(process)

    def _finish(self, task: Task, finished: Finished) -> None:
        with self.lock:
            if not self.over.is_set():
                self.keep(task, finished)
                self.done += 1
                if self.done == self.total:
                    self.over.set()
