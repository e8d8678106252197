"""A simulator that hangs or dies, and a parent that is killed."""

import subprocess
import sys
import time

import psutil
import pytest
from gridsim_adapters.process import SimulatorError, SimulatorProcess

ENGINE = "gridsim_adapters.engines.gridlabd"
HANG = "#system touch started; sleep 600\n"


def family(parent=None):
    return set(psutil.Process(parent).children(recursive=True))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def started(folder):
    """A simulator that has answered once, and its processes."""
    before, process = family(), SimulatorProcess(ENGINE, folder, 30)
    process.call("load_text", "module powerflow;\n")
    return process, family() - before


def test_a_frozen_simulator_is_timed_out(tmp_path):
    process, children = started(tmp_path)
    next(child for child in children if ENGINE in child.cmdline()).suspend()
    process.timeout_s = 0.2
    with pytest.raises(SimulatorError, match=r"no answer came in 0\.2 s"):
        process.call("load_text", "x" * 1_000_000)  # more than a pipe holds
    assert not any(child.is_running() for child in children)


def test_a_dead_simulator_is_reported(tmp_path):
    process, children = started(tmp_path)
    next(child for child in children if ENGINE in child.cmdline()).kill()
    with pytest.raises(SimulatorError, match="exit status -9"):
        process.call("outline")
    assert not any(child.is_running() for child in children)


def test_a_forgotten_simulator_is_stopped(tmp_path):
    process, children = started(tmp_path)
    del process
    wait_until(lambda: all(map(is_gone, children)))


def test_a_killed_parent_leaves_nothing_even_of_a_hung_script(tmp_path):
    (tmp_path / "hang.glm").write_text(HANG)
    program = (
        "from gridsim_adapters.process import SimulatorProcess\n"
        f"SimulatorProcess({ENGINE!r}, None, 600).call('load_file', 'hang.glm')"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as parent:
        try:
            wait_until((tmp_path / "started").exists)
            children = family(parent.pid)
        finally:
            parent.kill()
    assert len(children) >= 3  # the simulator, its watchdog, and the script's command
    wait_until(lambda: all(map(is_gone, children)))
