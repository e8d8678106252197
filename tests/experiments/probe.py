"""A plug-in whose agents learn as usual, but log each run and misbehave on request.

The folder in $PROBE gets `run-N` as the Nth run starts. A file `order-N` there says what that run
does first. With `meet`, every run waits until two processes have started one.
"""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import gridsim
from gridsim.registry import agent_classes


@gridsim.register("probe")
class Probe(agent_classes("dispatch")["q_learning"]):
    def __init__(self, model, index):
        super().__init__(model, index)
        if len(model.agents) == 1:
            start_run(Path(os.environ["PROBE"]), model.case)


def start_run(folder, case):
    vars(case).setdefault("token", os.urandom(8).hex())
    facts = {"pid": os.getpid(), "case": case.token, "demand": str(case.scenario.demand)}
    (draft := folder / f"draft-{os.getpid()}").write_text(json.dumps(facts | {"code": __file__}))
    for number in count(1):
        try:
            (folder / f"run-{number}").hardlink_to(draft)
            break
        except FileExistsError:
            continue
    draft.unlink()
    while (meet := folder / "meet").exists() and len(pids(folder)) < 2:
        assert time.time() < meet.stat().st_mtime + 90, "no second process came"
        time.sleep(0.02)
    if (order := folder / f"order-{number}").exists():
        ORDERS[order.read_text()]()


def pids(folder):
    return {json.loads(path.read_text())["pid"] for path in folder.glob("run-*")}


def start_child():
    child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(0,))
    child.start()
    child.join()
    assert child.exitcode == 0


ORDERS = {
    "raise": lambda: 1 / 0,
    "die": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hang": lambda: subprocess.run([sys.executable, "-c", "import time; time.sleep(120)"]),
    "child": start_child,
}
