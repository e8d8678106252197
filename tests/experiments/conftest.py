import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import ROOT

import gridsim
from gridsim.registry import agent_classes

SCENARIO = """\
kind: dispatch
runs: 2
generators: generators.csv
demand: demand.csv
methods:
  short: {type: probe, episodes: 5}
  long: {type: probe, episodes: 20}
sweep:
  methods.*.alpha: [0.1, 0.5]
"""


class Lab:
    """A study of eight short runs with its own copy of its data, and probe.py for agents."""

    def __init__(self, folder):
        self.inputs, self.log, self.out = (folder / name for name in ("inputs", "log", "out"))
        shutil.copytree(ROOT / "data/basu5", self.inputs)
        self.plugin = Path(shutil.copy(Path(__file__).with_name("probe.py"), self.inputs))
        self.file = self.inputs / "study.yaml"
        self.file.write_text(SCENARIO)
        self.log.mkdir()
        self.arguments = [self.file, "--plugin", self.plugin, "--out", self.out]
        self.processes = []

    def scenario(self, overrides=None):
        return gridsim.load(self.file, overrides, plugins=[self.plugin])

    def order(self, action, *numbers):
        for number in numbers:
            (self.log / f"order-{number}").write_text(action)

    def started(self, fact="pid"):
        return [json.loads(path.read_text())[fact] for path in self.log.glob("run-*")]

    def clear_log(self):
        for path in self.log.iterdir():
            path.unlink()

    def saved(self):
        return len(list(self.out.glob("partial/*.zip")))

    def python(self, *arguments):
        """Start Python, to be killed with its children when the test ends."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=self.log.parent, start_new_session=True, **output)
        self.processes.append(process)
        return process

    def wait_for(self, condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def close(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    each.kill()
            process.stdout.close()
            process.wait()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    monkeypatch.setenv("PROBE", str(lab.log))
    monkeypatch.setattr("gridsim.viz.report.render_report", lambda results: "a report")
    yield lab
    lab.close()
    agent_classes("dispatch").pop("probe", None)


@pytest.fixture
def expected(lab):
    """The lab's study, uninterrupted, in this process and in memory."""
    results = gridsim.run(lab.scenario(), jobs=1)
    lab.clear_log()
    return results
