"""A simulator's process: it answers in time or is killed, and it never outlives its parent."""

import os
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import Any

LOG_TAIL_BYTES, LOG_TAIL_LINES = 4000, 6

# A hung simulator holds the interpreter lock, so only another process can end it. This one waits
# for a byte, or for the end of input that the parent's death brings.
WATCHDOG = """
import os, subprocess, sys
os.read(0, 1)
if sys.platform == "win32":
    subprocess.run(["taskkill", "/F", "/T", "/PID", sys.argv[1]], capture_output=True)
else:
    os.killpg(int(sys.argv[1]), 9)
"""


class SimulatorError(Exception):
    """The simulator refused a call, died, or did not answer in time. It has been stopped."""


class SimulatorProcess:
    """Runs a module that calls `engines.base.serve` in `folder`, and calls its engine's methods."""

    def __init__(self, module: str, folder: Path | None, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._log = TemporaryFile()  # noqa: SIM115
        self._thread = ThreadPoolExecutor(1)  # pipes have no timeout of their own
        command = [sys.executable, "-Xutf8", "-P", "-m", module]  # -P: no imports from `folder`
        self._child: Any = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=self._log, cwd=folder, start_new_session=True
        )
        command = [sys.executable, "-I", "-S", "-c", WATCHDOG, str(self._child.pid)]
        watchdog = Popen(command, stdin=PIPE, stderr=DEVNULL, start_new_session=True)
        resources = ExitStack()
        resources.callback(self._log.close)
        resources.callback(self._thread.shutdown, wait=False)
        resources.callback(_kill, self._child, watchdog)
        self.close = weakref.finalize(self, resources.close)

    def call(self, method: str, *arguments: Any) -> Any:
        """The engine's answer. Any failure, Ctrl-C included, stops the process."""
        try:
            answer = self._thread.submit(self._exchange, method, arguments).result(self.timeout_s)
            if isinstance(answer, Exception):
                raise answer
            return answer
        except BaseException as error:
            printed = self._last_output()
            self.close()
            match error:
                case TimeoutError():
                    problem = f"no answer came in {self.timeout_s:g} s (grid.timeout_s)."
                case EOFError() | OSError() | pickle.UnpicklingError():
                    problem = f"it stopped with exit status {self._child.returncode}."
                case RuntimeError():
                    problem = str(error)
                case _:
                    raise
            raise SimulatorError(problem + printed) from None

    def _exchange(self, method: str, arguments: tuple[Any, ...]) -> Any:
        pickle.dump((method, arguments), self._child.stdin)
        self._child.stdin.flush()
        return pickle.load(self._child.stdout)

    def _last_output(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        lines = [line for line in self._log.read().decode(errors="replace").splitlines() if line]
        return "".join(f"\n  {line}" for line in lines[-LOG_TAIL_LINES:])


def _kill(child: Any, watchdog: Any) -> None:
    """The child is reaped last, so that no other process can have taken its number."""
    watchdog.communicate(b"x")
    child.kill()
    child.wait()
    child.stdout.close()
    with suppress(OSError):  # a call may still be in the buffer
        child.stdin.close()
