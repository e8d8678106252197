"""What would break on Windows, as far as Linux can show it. See also .ci/versions."""

import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest
from support import basu10

from gridsim.cli.app import as_argument
from gridsim.experiments.job import Job
from gridsim.experiments.shipment import receive, ship
from gridsim.experiments.study import Study
from gridsim.plugins import load_plugin

PRINTING_WORKER = """
import locale
from gridsim.experiments.worker import Worker
locale.setlocale(locale.LC_CTYPE, "C")
class Job:
    perform = staticmethod(print)
worker = Worker(Job())
worker.ask("2 \\u2265 1")
worker.kill()
"""


@pytest.mark.parametrize(
    ("platform", "path", "typed"),
    [
        ("win32", PureWindowsPath("ev9/ev9.yaml"), r"ev9\ev9.yaml"),
        ("win32", PureWindowsPath("my study/ev9.yaml"), r'"my study\ev9.yaml"'),
        ("darwin", Path("my study"), "'my study'"),
    ],
)
def test_a_suggested_command_can_be_pasted(monkeypatch, platform, path, typed):
    monkeypatch.setattr(sys, "platform", platform)
    assert as_argument(path) == typed


def test_a_study_for_a_cluster_holds_no_path_of_the_clients_system(tmp_path):
    scenario = basu10()
    shipment = ship(Job(Study(scenario), 0), with_files=True)
    assert type(Path()).__name__.encode() not in shipment.pickled
    assert receive(shipment, tmp_path).study.scenario.origin.file == scenario.origin.file


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, to be quick")
def test_a_worker_can_print_what_the_locale_lacks():
    environment = os.environ | {"LC_ALL": "C.UTF-8", "PYTHONUTF8": "0"}
    printed = subprocess.check_output([sys.executable, "-c", PRINTING_WORKER], env=environment)
    assert printed == b"2 \\u2265 1\n"


def test_a_plug_ins_suffix_may_be_in_capitals(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (file := tmp_path / "LOUD.PY").write_text("print('loaded')", "utf-8")
    load_plugin(file)
    assert capsys.readouterr().out == "loaded\n"
