"""Ties a local worker's life to its parent's. It imports little, so that it acts early."""

import math
import os
import signal
import threading
import time
from contextlib import suppress

import psutil
from loky import process_executor


def follow(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and exit with any child processes if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky would take a growing case for a leak, and restart the worker without its study.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_exit_after, args=(parent_pid,), daemon=True).start()


def _exit_after(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)
