"""Whatever stops a study, resuming it gives what an uninterrupted one would."""

import errno
import os
import shutil
import signal
from itertools import count

import psutil
import pytest
from support import assert_same_results, ev9

import gridsim
from gridsim import InputError, Results, RunError

KILL_AT_WRITE = """
import os, signal, sys
from gridsim.cli import main
sync, name = os.fsync, sys.argv[1]
def kill_or_sync(descriptor):
    if name in os.readlink(f"/proc/self/fd/{descriptor}"):
        os.ftruncate(descriptor, 40)
        os.kill(os.getpid(), signal.SIGKILL)
    sync(descriptor)
os.fsync = kill_or_sync
main(sys.argv[2:])
"""
pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="uses signals and /proc")


def resume(lab, overrides=None):
    lab.clear_log()
    return gridsim.run(lab.scenario(overrides), out=lab.out, resume=True, jobs=1)


def assert_gone(processes):
    def alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    psutil.wait_procs([process for process in processes if alive(process)], timeout=10)
    assert not [process for process in processes if alive(process)]


@pytest.mark.parametrize(("file", "saved"), [("partial/.1-", 4), ("grid.parquet", 8)])
def test_a_kill_in_the_middle_of_a_write(lab, expected, file, saved):
    study = lab.python("-c", KILL_AT_WRITE, file, *lab.arguments, "--jobs", 1)
    assert (study.wait(), lab.saved()) == (-signal.SIGKILL, saved)
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 8 - saved
    assert not [*lab.out.glob(".*draft"), *lab.out.glob("partial")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_two_workers_in_the_middle_of_their_runs(lab, expected, cli, stop):
    lab.order("hang", 4, 5)
    study = lab.python("-m", "gridsim", *lab.arguments, "--jobs", 2)

    def simulators():
        return [p for p in study.children(recursive=True) if p.ppid() in lab.started()]

    lab.wait_for(lambda: lab.saved() == 3 and len(lab.started()) == 5 and len(simulators()) == 2)
    status, output = cli(*lab.arguments, "--resume")
    assert (status, "another command is writing" in output) == (2, True)
    family = study.children(recursive=True)
    if stop == signal.SIGINT:
        os.killpg(study.pid, stop)  # as a terminal does
        output = study.communicate(timeout=20)[0]
        assert study.returncode == 130
        assert output.splitlines()[0] == "Stopped." and output.endswith("with --resume\n")
    else:
        study.kill()
    assert_gone(family)
    with pytest.raises(InputError, match="--resume"):
        Results.read(lab.out)
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 5


def test_a_full_disk_at_every_write(lab, monkeypatch, cli):
    options = ["--set", "runs=1", "--only", "short", "--jobs", 1]
    expected = gridsim.run(lab.scenario({"runs": 1}), only="short", jobs=1)
    for failing_write in count(1):
        writes = count(1)

        def sync(descriptor, writes=writes, failing_write=failing_write):
            if next(writes) == failing_write:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", sync)
        status, output = cli(*lab.arguments, *options)
        if status == 0:
            break
        assert (status, "No space left" in output) == (1, True)
        assert ("--resume" in output) == (failing_write > 1)
        assert cli(*lab.arguments, *options, "--resume")[0] == 0
        assert_same_results(Results.read(lab.out), expected)
        assert (lab.out / "report.html").read_text() == "a report"
        shutil.rmtree(lab.out)
    assert failing_write > 10


def test_a_failed_run_keeps_the_others(lab, expected, cli):
    lab.order("raise", 2)
    status, output = cli(*lab.arguments, "--jobs", 1)
    assert status == 1
    for words in ("1 of 8", "long at methods.*.alpha=0.1, run 0", "probe.py:", "ZeroDivision"):
        assert words in output
    partial = Results.read(lab.out)
    assert (len(partial.runs), len(partial.failures)) == (7, 1)
    assert_same_results(resumed := resume(lab), expected)
    assert (len(lab.started()), resumed.failures) == (1, [])


def test_a_failed_run_keeps_the_others_in_memory_too(lab):
    lab.order("raise", 1, 3)
    with pytest.raises(RunError, match="run 0, 1: ") as caught:
        gridsim.run(lab.scenario(), jobs=1)
    assert len(caught.value.results.runs) == 6


def test_a_study_whose_every_run_fails_leaves_nothing(lab):
    lab.order("raise", *range(1, 9))
    with pytest.raises(RunError, match="8 of 8"):
        gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    assert not lab.out.exists()


@pytest.fixture
def unfinished(lab, expected):
    lab.order("raise", 8)
    with pytest.raises(RunError):
        gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    return lab


@pytest.mark.parametrize(
    ("file", "addition", "named"),
    [
        ("study.yaml", "seed: 2\n", "seed"),
        ("demand.csv", "25,400\n", "demand"),
        ("probe.py", "CHANGED = True\n", "probe.py"),
    ],
)
def test_resuming_refuses_what_has_changed(unfinished, file, addition, named):
    with (unfinished.inputs / file).open("a") as text:
        text.write(addition)
    with pytest.raises(InputError, match=f"changed: {named}"):
        resume(unfinished)
    assert unfinished.saved() == 7


def test_resuming_allows_moved_files_and_repeats_a_damaged_run(unfinished, expected):
    lab, part = unfinished, min(unfinished.out.glob("partial/0-*-0.zip"))
    part.write_bytes(part.read_bytes()[:-100])
    moved = lab.inputs.rename(lab.inputs.with_name("moved"))
    lab.file, lab.plugin = moved / "study.yaml", moved / "probe.py"
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 2
    assert_same_results(resume(lab), expected)
    assert lab.started() == []


def test_data_that_changes_during_a_study_is_not_used(lab, monkeypatch):
    monkeypatch.setattr("gridsim.experiments.study.SPARE_CASES_BYTES", -1e9)

    def edit(done, total):
        if done == 1:
            (lab.inputs / "demand.csv").write_text("demand_mw\n400\n")

    with pytest.raises(RunError, match="changed while the study was running"):
        gridsim.run(lab.scenario(), jobs=1, progress=edit)


def test_new_limits_apply_to_a_finished_study_without_a_run(lab):
    gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    with lab.file.open("a") as text:
        text.write("limits: {cost: {max: 1}}\n")
    assert resume(lab).scenario.limits["cost"].max == 1
    assert lab.started() == []


def test_a_resume_that_is_stopped_leaves_the_earlier_results_readable(unfinished):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gridsim.run(unfinished.scenario(), out=unfinished.out, resume=True, progress=interrupt)
    assert len(Results.read(unfinished.out).runs) == 7


def test_a_finished_study_gains_runs_and_methods(lab, expected):
    gridsim.run(lab.scenario({"runs": 1}), only="long", out=lab.out, jobs=1)
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 6
    assert not (lab.out / "partial").exists()
    assert "runs: 2" in (lab.out / "scenario.yaml").read_text()


def test_an_unfinished_study_gains_them_too(lab, expected):
    lab.order("raise", 2)
    with pytest.raises(RunError):
        gridsim.run(lab.scenario({"runs": 1}), only="long", out=lab.out, jobs=1)
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 7


def test_added_runs_and_methods_give_a_fresh_study_s_tables_and_notices(tmp_path, monkeypatch):
    monkeypatch.setattr("gridsim.viz.report.render_report", lambda results: "a report")
    monkeypatch.setattr("gridsim.experiments.parquet.ROWS_PER_GROUP", 500)
    methods = {name: {"type": name} for name in ("uncontrolled", "dwl", "optimum")}
    keys = {"methods": methods, "sweep": {"fleet.trip_kwh": [10, 19.5]}, "evaluation_days": 1}
    out = {"out": tmp_path / "grown", "resume": True, "jobs": 1}
    gridsim.run(ev9(**keys), only="optimum", jobs=1).write(out["out"])
    gridsim.run(ev9(**keys), only=["dwl", "optimum"], **out)
    grown = gridsim.run(ev9(**keys, runs=2), **out)
    fresh = gridsim.run(ev9(**keys, runs=2), out=tmp_path / "fresh", jobs=1)
    assert_same_results(grown, fresh)
    assert sorted(grown.notices) == sorted(fresh.notices) != []


def test_a_study_that_is_stopped_while_it_grows_keeps_its_results(lab, expected):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    gridsim.run(lab.scenario({"runs": 1}), out=lab.out, jobs=1)
    with pytest.raises(KeyboardInterrupt):
        gridsim.run(lab.scenario(), out=lab.out, resume=True, jobs=1, progress=interrupt)
    stopped = Results.read(lab.out)
    assert len(stopped.runs) == 4 and "--resume" in stopped.failures[0]
    assert_same_results(resume(lab), expected)
    assert len(lab.started()) == 3


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"runs": 1}, "runs"),
        ({"runs": 3, "seed": 2}, "seed"),
        ({"runs": 3, "methods.long.episodes": 6}, "methods.long.episodes"),
        ({"methods": {"short": {"type": "probe", "episodes": 5}}}, "methods.long"),
        ({"methods.new": {"type": "probe"}, "sweep.methods.new.gamma": [0, 1]}, ".*sweep"),
    ],
)
def test_growing_never_drops_or_changes_a_run(lab, expected, overrides, named):
    gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    with pytest.raises(InputError, match=f"changed: {named}"):
        resume(lab, overrides)
    assert_same_results(Results.read(lab.out), expected)


@pytest.mark.parametrize(
    "files",
    [{"provenance.json": '{"format": 1}'}, {"provenance.json": "[]"}, {".thesis.draft": "mine"}],
)
def test_someone_else_s_folder_is_left_as_it_was(lab, files):
    lab.out.mkdir()
    for name, text in files.items():
        (lab.out / name).write_text(text)
    with pytest.raises(InputError):
        resume(lab)
    assert {path.name: path.read_text() for path in lab.out.iterdir()} == files


NOTEBOOK = """
import gridsim, pandas, support
support.EXTRA_MW = pandas.Series([2.5], ["a"])
LEVELS = {"usual": 77.0}
def level_mw():
    return max(LEVELS[name] for name in {"usual"}) + support.EXTRA_MW.sum()
@gridsim.register("probe")
class Steady(gridsim.Generator):
    share = 1.0
    def decide(self):
        return self.share * level_mw()
"""


@pytest.mark.parametrize("edit", [("77", "78"), ("max", "min"), ("1.0", "0.9"), ("2.5", "3")])
def test_resuming_notices_edits_in_a_notebook(lab, monkeypatch, edit):
    monkeypatch.setattr("support.EXTRA_MW", None, raising=False)

    def run(cell):
        exec(cell, {"__name__": "__main__"})
        changes = {"sweep": {}, "runs": 1, "methods": {"mine": {"type": "probe"}}}
        gridsim.run(gridsim.load(lab.file, changes), out=lab.out, resume=True)

    run(NOTEBOOK)
    run(f"# a comment is no change\n{NOTEBOOK}")
    with pytest.raises(InputError, match="changed: the code or variables of 'probe'"):
        run(NOTEBOOK.replace(*edit))
