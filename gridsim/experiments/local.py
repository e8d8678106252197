"""Performs a study's runs on this machine: in this process, and in workers once they would pay."""

import logging
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from threading import Event, RLock, Thread
from time import monotonic
from typing import Any

import loky

from gridsim.errors import InputError
from gridsim.experiments import lifeline
from gridsim.experiments.shipment import Shipment, receive, ship
from gridsim.experiments.study import Failure, Finished, Study, Task

log = logging.getLogger("gridsim")

WARM_UP_S = 1.5  # a first run also loads the compiled rules, which says nothing of the others
WORTH_WORKERS_S = 8.0  # about twice what a worker takes to import gridsim and read the data
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
DIED = Failure("its worker process died. If memory ran out, use fewer --jobs.")


def perform_locally(
    study: Study, tasks: Sequence[Task], keep: Callable[[Task, Finished], None], jobs: int | None
) -> None:
    """`jobs=None` means up to a worker a core. `keep` is called for one run at a time."""
    workers = min(jobs or loky.cpu_count(), len(tasks))
    if workers > 1:
        _Pool(study, tasks, keep, workers, at_once=jobs is not None).run()
    else:
        for task in tasks:
            keep(task, study.perform(task))


class _Pool:
    """Each worker has an executor and a thread to itself, so that its death costs one run."""

    def __init__(
        self,
        study: Study,
        tasks: Sequence[Task],
        keep: Callable[[Task, Finished], None],
        workers: int,
        at_once: bool,
    ) -> None:
        self.study, self.keep, self.workers, self.at_once = study, keep, workers, at_once
        self.queue, self.total, self.done = deque(tasks), len(tasks), 0
        self.lock, self.over = RLock(), Event()
        self.executors: list[Any] = []
        self.threads: list[Thread] = []
        self.busy: set[int] = set()  # the workers that leave this process nothing to do
        self.error: BaseException | None = None

    def run(self) -> None:
        """Work here until two workers are ready: a short study is over before that."""
        try:
            if self.at_once:
                self._start_workers()
            else:
                self._in_background(self._start_workers_when_worthwhile)
            while not self.over.is_set():
                if len(self.busy) < 2 and (task := self._take()):
                    self._finish(task, self.study.perform(task))
                else:
                    self.over.wait(0.2)
        finally:
            self._stop()
        if self.error:
            raise self.error

    def _start_workers_when_worthwhile(self) -> None:
        started = monotonic() + WARM_UP_S
        while not self.over.wait(0.1):
            if (monotonic() - started) / (self.done + 1) * len(self.queue) > WORTH_WORKERS_S:
                self._start_workers()
                return

    def _start_workers(self) -> None:
        try:
            shipment = ship(self.study, with_files=False)
        except InputError as error:
            log.warning("Using one core, because %s", error)
            return
        # On two cores this process stays at work, which saves a worker's start-up and memory.
        wanted = 1 if self.workers == 2 and not self.at_once else self.workers
        for number in range(min(wanted, len(self.queue))):
            if self.at_once:
                self.busy.add(number)
            self._in_background(self._drive_worker, number, shipment)

    def _drive_worker(self, number: int, shipment: Shipment) -> None:
        executor = None
        while self.queue:
            executor = executor or self._new_worker(shipment)
            if executor is None:
                self.busy.discard(number)
                return
            self.busy.add(number)
            if task := self._take():
                try:
                    finished = executor.submit(_perform, task).result()
                except BrokenExecutor:
                    finished, executor = DIED, None
                self._finish(task, finished)

    def _new_worker(self, shipment: Shipment) -> Any:
        """A worker that has read the data, or None."""
        try:
            with self.lock:
                if not self.queue:
                    return None
                executor = loky.ProcessPoolExecutor(
                    1, initializer=lifeline.follow, initargs=(os.getpid(),), env=ONE_THREAD
                )
                self.executors.append(executor)
                prepared = executor.submit(_prepare, shipment, self.queue[0].point)
            prepared.result()
        except Exception as error:
            if not self.over.is_set():
                log.warning("Going on without a worker that could not start: %s", error)
            return None
        return executor

    def _take(self) -> Task | None:
        with self.lock:
            return self.queue.popleft() if self.queue else None

    def _finish(self, task: Task, finished: Finished) -> None:
        with self.lock:
            if not self.over.is_set():
                self.keep(task, finished)
                self.done += 1
                if self.done == self.total:
                    self.over.set()

    def _in_background(self, work: Callable[..., None], *arguments: Any) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except BaseException as error:
                if not self.over.is_set():
                    self.error = error
                    self.over.set()

        with self.lock:
            if not self.over.is_set():
                (thread := Thread(target=guarded, daemon=True)).start()
                self.threads.append(thread)

    def _stop(self) -> None:
        with self.lock:
            self.over.set()
            self.queue.clear()
        for executor in self.executors:
            executor.shutdown(kill_workers=True)
        for thread in self.threads:
            thread.join()


_study: Study  # in a worker


def _prepare(shipment: Shipment, point: int) -> None:
    global _study
    _study = receive(shipment)
    _study.case(point)


def _perform(task: Task) -> Finished:
    return _study.perform(task)
