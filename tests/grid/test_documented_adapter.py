import re
import runpy

import pandas as pd
import pytest
from pytest import approx
from support import ROOT, ev9

import gridsim
from gridsim.grid.conformance import check_solver
from gridsim.registry import registered

EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adapters.md").read_text("utf-8"), re.S)[
    0
]


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "dense.py").write_text(EXAMPLE)
    yield tmp_path / "dense.py"
    registered("solver").pop("dense", None)


def test_it_is_short_and_conforms(plugin):
    assert len(EXAMPLE.splitlines()) < 50
    check_solver(runpy.run_path(plugin)["DenseSolver"])


def test_it_runs_from_the_command_line(plugin, cli, tmp_path):
    settings = ("grid.solver=dense", "runs=1", "evaluation_days=2")
    options = [part for setting in settings for part in ("--set", setting)]
    scenario = ROOT / "scenarios/ev9.yaml"
    status, output = cli(
        scenario, "--plugin", plugin, "--only", "uncontrolled", "--out", "out", *options
    )
    assert status == 0, output
    expected = gridsim.run(ev9(methods={"all": {"type": "uncontrolled"}})).grid
    grid = pd.read_parquet(tmp_path / "out/grid.parquet")
    assert grid.transformer_kw.values == approx(expected.transformer_kw.values, rel=1e-3)
