"""Follows each tutorial: saves its files, runs its commands, and looks for the output it shows."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def follow(cli, page):
    """The exit status of each command."""
    statuses, output = [], ""
    for name, language, text in BLOCK.findall((ROOT / "docs" / page).read_text("utf-8")):
        if name:
            Path(name).write_text(text, "utf-8")
        elif language == "sh":
            results = [cli(*shlex.split(line)[1:]) for line in text.splitlines()]
            statuses += [status for status, _ in results]
            output = "".join(printed for _, printed in results)
        elif language == "text":
            assert all(line in output for line in text.splitlines()), output
    return statuses


def runs_of(name):
    return pd.read_csv(f"results/{name}/runs.csv", index_col="method")


def test_your_own_generators(cli):
    assert follow(cli, "tutorials/generators.md") == [0, 0]
    runs = runs_of("plant")
    assert runs.violation_mw.max() < 1e-6
    assert runs.cost["best"] <= runs.cost["learners"] < 1.03 * runs.cost["best"]


def test_your_own_street(cli):
    shutil.copy(ROOT / "docs/tutorials/meters.csv", ".")
    assert follow(cli, "tutorials/street.md") == [2, 0, 0, 0]
    runs = runs_of("street")
    assert runs.par["learning"] < runs.par["uncontrolled"]


def test_your_own_hosting_capacity(cli):
    shutil.copy(ROOT / "docs/tutorials/meters.csv", ".")
    shutil.copy(ROOT / "data/feeders/pairs20.json", ".")
    assert follow(cli, "tutorials/hosting.md") == [0, 0, 0, 0]
    runs = pd.read_csv("results/hosting/hosting.csv", index_col="method")
    assert runs.capacity["uncontrolled"].max() < runs.capacity["smart"].min()
    assert set(runs.kind["uncontrolled"]) == {"low_voltage"}


def test_your_own_policy(cli):
    assert follow(cli, "tutorials/policy.md") == [0, 0]
    runs = runs_of("mine")
    assert runs.par.drop("uncontrolled").max() < runs.par["uncontrolled"]
    assert runs.unserved_kwh.max() < 1e-6
    assert len(Path("mine.py").read_text().splitlines()) < 30


def test_the_plug_ins_page(cli):
    assert follow(cli, "plugins.md") == [0, 0]
    assert list(runs_of("shares").index) == ["proportional", "thrifty"]


def test_your_own_device(cli):
    assert follow(cli, "tutorials/water-heater.md") == [0, 0]
    runs, names = runs_of("tanks"), {}
    assert runs.bill["learners"] < 0.9 * runs.bill["thermostat"]
    page = (ROOT / "docs/tutorials/water-heater.md").read_text("utf-8")
    exec([text for _, language, text in BLOCK.findall(page) if language == "python"][-1], names)
    assert names["tanks"].home.nunique() == 6
    devices = names["results"].tables["devices"].groupby("method", observed=True).drawn_kwh.sum()
    assert devices["learners"] == pytest.approx(devices["thermostat"], rel=0.15)
