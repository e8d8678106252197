"""A process that performs runs for its parent. This module imports little, so it starts early."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import loky.backend
import psutil

if TYPE_CHECKING:
    from gridsim.experiments.job import Job

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class WorkerDiedError(Exception):
    def __str__(self) -> str:
        return "its worker process died. If memory ran out, use fewer --jobs."


class Worker:
    """Given a job, a fork of this process. Otherwise a new Python, to be sent a shipment first."""

    def __init__(self, job: "Job | None" = None) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        call: dict[str, Any] = {"target": _serve, "args": (theirs, os.getpid(), job)}
        if job:
            self._process = multiprocessing.get_context("fork").Process(**call)
        else:  # unlike `multiprocessing`, loky does not run the user's script again
            self._process = loky.backend.get_context("loky").Process(**call, env=ONE_THREAD)
        with theirs:
            self._process.start()

    def ask(self, message: Any) -> Any:
        """The answer to a task is the run. To a shipment it is None, or why it cannot be used."""
        with suppress(EOFError, OSError):
            self._pipe.send(message)
            while self._process.is_alive():  # a child of a dead worker may hold its pipe open
                if self._pipe.poll(0.2):
                    return self._pipe.recv()
        raise WorkerDiedError

    def kill(self) -> None:
        if self._process.is_alive():
            _kill_family(self._process.pid)
        self._process.join()


def _serve(pipe: Any, parent_pid: int, job: "Job | None") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_die_with, args=(parent_pid,), daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # a plug-in's children do not know loky's
    # New streams: a fork may inherit locked ones, and a kill would lose what a buffer holds.
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", 1, errors="backslashreplace", closefd=False) for number in (1, 2)
    )
    with suppress(EOFError, ConnectionError):  # the parent has gone
        job = job or _receive_job(pipe)
        gc.freeze()  # so that collecting a run's garbage does not scan all that was imported
        while job:
            pipe.send(job.perform(pipe.recv()))


def _receive_job(pipe: Any) -> "Job | None":
    gc.set_threshold(1_000_000)  # the imports make half as many objects, and next to no garbage
    from gridsim.experiments.shipment import receive

    try:
        job = receive(pipe.recv())
        job.study.case(0).network()
    except Exception as error:
        pipe.send(str(error))
        return None
    pipe.send(None)
    return job


def _die_with(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    _kill_family(os.getpid())


def _kill_family(pid: int | None) -> None:
    """Simulators run as a worker's children."""
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
