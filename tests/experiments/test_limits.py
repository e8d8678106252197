"""`limits` may name every number that a run gives, and nothing else."""

import numpy as np
import pytest
from support import ROOT, basu10, ev9

import gridsim
from gridsim.experiments.results import RunsFailedError
from gridsim.experiments.statistics import numbers, within_limits
from gridsim.experiments.study import Study
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.registry import REGISTERED
from gridsim.scenario.loading import revise

LEARNER = {"type": "q_learning", "episodes": 2}
DAY = {"training_days": 1, "evaluation_days": 1}


def game(name):
    keys = {"runs": 1, "sweep": None, "methods": {"q": LEARNER}}
    return gridsim.load(ROOT / f"scenarios/studies/{name}.yaml", keys)


SCENARIOS = {
    "charging": lambda: ev9(
        **DAY,
        tariff=[{"start": "00:00", "price": 0.1}],
        methods={"dwl": {"type": "dwl"}, "best": {"type": "optimum"}},
        sweep={"fleet.count": [2]},
    ),
    "three phases": lambda: ev9({"grid.solver": "power_grid_model"}, **DAY),
    "network": lambda: basu10({"grid.network": "case39"}, gap=False),
    "optimum": lambda: gridsim.load(
        ROOT / "scenarios/basu5.yaml",
        {"runs": 1, "demand": [410, 435], "methods": {"best": {"type": "optimum", "front": 3}}},
    ),
    "bar": lambda: game("bar"),
    "treasure": lambda: game("deep_sea_treasure"),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_number_of_a_run_can_be_limited(name):
    """If this fails, add the new metric to its kind's `Case.other_metrics`."""
    scenario = SCENARIOS[name]()
    limits = {key: {"min": 0} for key in numbers(gridsim.run(scenario, jobs=1))}
    Study(revise(scenario, {"limits": limits})).check()


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_name_that_is_no_result_is_refused_before_any_run(cli, tmp_path, command):
    limit = "limits.max_loading_pecent={max: 100}"
    status, output = cli(command, ROOT / "scenarios/ev9.yaml", "--set", limit)
    assert (status, "Did you mean 'max_loading_percent'?" in output) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_solver_s_own_metrics_can_be_limited_and_nan_meets_no_limit(monkeypatch):
    class Mine(CompiledSolver):
        def measure(self, steps):
            return {"flicker": 1.0, "unknown": np.nan}, {}

    def within(name):
        scenario = ev9({"grid.solver": "mine"}, **DAY, limits={name: {"max": 2}})
        return within_limits(gridsim.run(scenario)).item()

    monkeypatch.setitem(REGISTERED["solver"], "mine", Mine)
    assert (within("flicker"), within("unknown")) == (True, False)
    with pytest.raises(gridsim.InputError, match=r"limits.fliker: .* 'flicker'"):
        within("fliker")


def test_a_name_that_only_the_runs_show_to_be_unknown_is_refused_after_them(monkeypatch, tmp_path):
    class Daily(CompiledSolver):
        def measure(self, steps):
            return {"flicker": 1 / (steps // 96)}, {}

    def run(name, resume):
        scenario = ev9({"grid.solver": "daily"}, **DAY, limits={name: {"max": 2}})
        return gridsim.run(scenario, out=tmp_path / "out", resume=resume)

    monkeypatch.setitem(REGISTERED["solver"], "daily", Daily)
    for resume in (False, True):
        with pytest.raises(RunsFailedError, match=r"limits.fliker: .* 'flicker'") as caught:
            run("fliker", resume)
        assert caught.value.results.runs["flicker"].item() == 1
    assert within_limits(run("flicker", resume=True)).item()
