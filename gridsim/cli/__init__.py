"""The command line. Commands import the numerical libraries only when they run."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from typer.main import get_group

from gridsim.cli import authoring, running, viewing
from gridsim.cli.app import app, say
from gridsim.errors import GridsimError, InputError, summarise

__all__ = ["authoring", "main", "running", "viewing"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 when done, 1 if the run failed, and 2 for bad input."""
    if own_process := arguments is None:  # not called from a program that does other things
        gc.set_threshold(1_000_000)  # the imports make half as many objects, and next to no garbage
        atexit.register(gc.freeze)  # nor need they be scanned on the way out
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in every run; idle threads spin
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a Windows log has no ≥
    arguments, program = list(sys.argv[1:] if arguments is None else arguments), get_group(app)
    if arguments and arguments[0] not in (*program.commands, "--help", "-h"):
        arguments.insert(0, "run")
    try:
        program(arguments, prog_name="gridsim", obj=own_process)
    except (GridsimError, OSError) as error:
        say(error, error=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError as error:
        say(f"Stopped: {summarise(error)}", error=True)
        sys.exit(1)
