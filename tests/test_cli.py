import logging
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from support import ROOT

EV9, BASU10 = ROOT / "scenarios/ev9.yaml", ROOT / "scenarios/basu10.yaml"
SHORT = ["--set", "runs=1", "--set", "evaluation_days=2", "--only", "dwl"]


def test_help_imports_no_numerical_library():
    code = "import sys, gridsim.cli; print({'numpy', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_copied_scenario_runs_and_its_results_run_again(cli):
    assert cli("init", "ev9")[0] == 0
    status, output = cli("ev9/ev9.yaml", *SHORT)
    assert (status, "Peak to average" in output) == (0, True)
    files = {path.name for path in Path("results/ev9").iterdir()}
    assert files >= {
        "runs.csv",
        "agents.parquet",
        "grid.parquet",
        "learning.parquet",
        "report.html",
    }
    assert cli("results/ev9/scenario.yaml", "--out", "again")[0] == 0
    first, second = (pd.read_parquet(f"{d}/agents.parquet") for d in ("results/ev9", "again"))
    assert first.equals(second)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("gridsim.viz.report.render_report", lambda results: "")


def test_nothing_is_overwritten(cli, no_report):
    Path("mine").mkdir()
    Path("mine/ev9.yaml").write_text("precious")
    assert cli(EV9, *SHORT, "--out", "mine")[0] == cli("init", "ev9", "mine")[0] == 2
    assert [path.read_text() for path in Path("mine").iterdir()] == ["precious"]
    assert cli(EV9, *SHORT)[0] == cli(EV9, *SHORT)[0] == 0
    assert {path.name for path in Path("results").iterdir()} == {"ev9", "ev9-2"}


@pytest.mark.parametrize(
    ("scenario", "override", "words"),
    [
        (EV9, "fleet.chargr_kw=3", ["fleet.chargr_kw", "'charger_kw'"]),
        (EV9, "runs=many", ["runs", "many"]),
        (EV9, "fleet.battery_kwh=-1", ["fleet.battery_kwh", "greater than 0"]),
        (EV9, "fleet.arrive=25:00", ["fleet.arrive", "18:00"]),
        (EV9, "base_load=absent.csv", ["base_load", "absent.csv"]),
        (EV9, "training_days=200", ["training_days", "76"]),
        (EV9, "methods.dwl.type=dlw", ["methods.dwl", "'dwl'"]),
        (EV9, "methods.dwl.transfr=q", ["methods.dwl.transfr", "'transfer'"]),
        (EV9, "grid.solver=compild", ["grid.solver", "'compiled'"]),
        (BASU10, "kind=dispach", ["kind", "'dispatch'"]),
        (BASU10, "slack=G11", ["slack", "G11"]),
    ],
)
def test_bad_input_names_the_file_the_key_and_the_fix(cli, scenario, override, words):
    status, output = cli(scenario, "--set", override)
    assert status == 2
    assert all(word in output for word in [scenario.name, *words]), output
    assert not Path("results").exists()


def test_a_missing_scenario_is_bad_input(cli):
    status, output = cli("absent.yaml")
    assert (status, "absent.yaml" in output) == (2, True)


def test_resume_without_a_folder_takes_the_latest(cli, no_report):
    assert cli(EV9, *SHORT, "--resume")[0] == cli(EV9, *SHORT, "--set", "seed=2")[0] == 0
    written = Path("results/ev9-2/runs.csv").stat().st_mtime_ns
    status, output = cli(EV9, *SHORT, "--set", "seed=2", "--resume")
    assert (status, "results/ev9-2" in output) == (0, True)
    assert Path("results/ev9-2/runs.csv").stat().st_mtime_ns == written


def test_the_latest_folder_is_found_past_gaps_and_other_studies(cli, no_report):
    for folder in ("results/ev9-3", "other"):
        assert cli(EV9, *SHORT, "--out", folder)[0] == 0
    record = Path("other/provenance.json")
    record.write_text(record.read_text().replace('"ev9"', '"ev9-4"'))
    Path("other").rename("results/ev9-4")
    assert "in results/ev9-3;" in cli(EV9, *SHORT, "--resume")[1]
    assert "in results/ev9-5;" in cli(EV9, *SHORT)[1]


@pytest.mark.parametrize("damage", [lambda b: b[:-99], lambda b: b[:40] + bytes(9) + b[49:]])
def test_a_damaged_table_is_named(cli, damage):
    assert cli(EV9, *SHORT, "--out", "out")[0] == 0
    start = ["--set", "methods.dwl.start_from=" + str(Path("out/policies.parquet").absolute())]
    for name, command in [("runs", ["report", "out"]), ("policies", ["check", EV9, *start])]:
        file = Path(f"out/{name}.parquet")
        file.write_bytes(damage(file.read_bytes()))
        status, output = cli(*command)
        assert (status, file.name in output) == (2, True)


@pytest.mark.parametrize(
    ("place", "error", "words"),
    [
        ("experiments.study.Study.check", MemoryError, ["memory ran out"]),
        ("engine.simulation.Simulation.evaluate", MemoryError, ["memory ran out"]),
        ("viz.report.exhibits", KeyError, ["report could not be drawn", "Peak to average"]),
    ],
)
def test_a_crash_is_a_message(cli, monkeypatch, place, error, words):
    monkeypatch.setattr(f"gridsim.{place}", Mock(side_effect=error))
    status, output = cli(EV9, *SHORT)
    assert (status, "Traceback" in output) == (1, False)
    assert all(word in output for word in words)


def test_control_characters_do_not_reach_the_terminal(cli, no_report, caplog):
    text, shown = r"a\e[2J\x9b\rb", r"a\x1b[2J\x9b\rb"  # in YAML, and in the output
    methods = f'methods={{"{text}": {{type: dwl}}, other: {{type: timer}}}}'
    options = [*SHORT[:4], "--jobs", 1, "--set", methods, "--set", "training_days=1"]
    trace = "time,a\x1b[2J\x9bb\n2020-01-01 00:00,1\n2020-01-01 00:15,2\n"
    Path("trace.csv").write_text(trace, encoding="utf-8")
    outputs = [
        cli(EV9, *options)[1],
        cli("check", EV9, "--set", methods)[1],
        cli(EV9, *options, "--only", "absent")[1],
    ]
    logging.getLogger("gridsim").warning("%s", "a\x1b[2J\x9b\rb")
    assert all(shown in output for output in [*outputs, caplog.messages[-1]])
    outputs.append(cli("inspect", "trace.csv")[1])
    assert not set("".join(outputs)) & set("\x1b\x9b\r")
