"""The shipped street gives the same results on every solver."""

import numpy as np
import pytest
from support import ev9

import gridsim

UNCONTROLLED = {"uncontrolled": {"type": "uncontrolled"}}


def grid_on(solver):
    scenario = ev9({"grid.solver": solver}, methods=UNCONTROLLED, evaluation_days=1)
    return gridsim.run(scenario, jobs=1).grid


@pytest.fixture(scope="module")
def compiled():
    return grid_on("compiled")


@pytest.mark.parametrize("solver", ["pandapower", "power_grid_model", "gridlabd", "opendss"])
def test_every_step_of_uncontrolled_charging_agrees(solver, compiled):
    grid = grid_on(solver)
    np.testing.assert_allclose(grid.transformer_kw, compiled.transformer_kw, rtol=1e-5)
    np.testing.assert_allclose(grid.min_voltage_pu, compiled.min_voltage_pu, atol=1e-6)
    assert grid.transformer_kw.diff().max() > 10  # the cars arrive, so a lag would show


def test_policies_carry_over_to_gridlabd(tmp_path):
    trained = gridsim.run(ev9(), jobs=1)
    trained.tables["policies"].to_parquet(file := tmp_path / "policies.parquet")
    saved = {"methods.dwl.start_from": str(file), "training_days": 0}
    evaluated = gridsim.run(ev9(saved | {"grid.solver": "gridlabd"}), jobs=1)
    assert evaluated.runs.train_agent_steps.eq(0).all()
    np.testing.assert_allclose(evaluated.runs.par, trained.runs.par, rtol=0.02)
