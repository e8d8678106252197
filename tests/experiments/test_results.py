import csv
import gc
import json
import pickle
import shutil
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import assert_same_results, basu10, ev9

import gridsim
from gridsim import InputError, Results
from gridsim.engine.simulation import Outcome, Simulation
from gridsim.experiments import job, memory, parquet
from gridsim.experiments.comparison import comparison_table
from gridsim.registry import agent_classes

FORMAT_1 = Path(__file__).with_name("format1")
LABELS = ["=1+1", "-x", "@a", "'quoted", "NA", "007", 'a,"b"\nc', "Zoë"]


def test_a_folder_of_format_1_opens():
    results = Results.read(FORMAT_1)
    saved = pd.read_csv(FORMAT_1 / "runs.csv", float_precision="round_trip")
    assert results.runs.cost.tolist() == saved.cost.tolist()
    assert (results.scenario.name, results.swept) == ("pair", ["methods.*.alpha"])
    assert results.grid.demand_mw.tolist() == [120, 150] * 4
    assert len(comparison_table(results)) == 2


def test_a_later_format_is_refused(tmp_path):
    shutil.copytree(FORMAT_1, folder := tmp_path / "later")
    (folder / "provenance.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Results.read(folder)
    with pytest.raises(InputError, match="Give a folder"):
        Results.read(tmp_path)


def test_labels_are_not_formulas_and_come_back_whole(lab):
    methods = dict.fromkeys(LABELS, {"type": "probe", "episodes": 1})  # noqa: RUF024
    gridsim.run(lab.scenario({"methods": methods, "sweep": {}, "runs": 1}), out=lab.out, jobs=1)
    with (lab.out / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [row["method"] for row in csv.DictReader(file)]
    assert cells == [f"'{label}" for label in LABELS[:4]] + LABELS[4:]
    results = Results.read(lab.out)
    assert results.runs.method.tolist() == results.grid.method.unique().tolist() == LABELS


def test_results_open_without_their_plugin_or_their_data(lab, expected):
    gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    shutil.rmtree(lab.inputs)
    del agent_classes("dispatch")["probe"]
    results = Results.read(lab.out.rename(lab.out.with_name("elsewhere")))
    assert_same_results(results, expected)
    assert results.scenario.methods["long"].episodes == 20
    assert "probe" not in agent_classes("dispatch")
    with pytest.raises(InputError, match="unknown type 'probe'"):
        gridsim.run(results.scenario)


def test_results_in_memory_can_be_saved_later(lab, expected):
    expected.write(lab.out)
    assert_same_results(Results.read(lab.out), expected)
    for path in lab.out.glob("*.parquet"):
        assert pq.read_schema(path).metadata[b"gridsim_format"] == b"1"
    with pytest.raises(InputError, match="never overwritten"):
        expected.write(lab.out)


def test_unlike_methods_share_tables_in_memory_and_on_disk(lab, monkeypatch):
    def evaluate(model):
        extra = {"late": [1, 2]} if model.method.episodes > 5 else {"early": [0.5, 1.5]}
        kinds = pd.Categorical([f"kind {model.method.episodes}", "shared"])
        return Outcome({"cost": 1.0}, {"odd": pd.DataFrame({"kind": kinds, **extra})}, [])

    monkeypatch.setattr(Simulation, "evaluate", evaluate)
    scenario = lab.scenario({"sweep": {}, "runs": 1})
    memory, disk = (gridsim.run(scenario, out=out, jobs=1) for out in (None, lab.out))
    assert_same_results(memory, disk)
    assert disk.tables["odd"].kind.tolist() == ["kind 5", "shared", "kind 20", "shared"]
    np.testing.assert_array_equal(disk.tables["odd"].late, [np.nan, np.nan, 1, 2])


def test_selecting_and_averaging_read_a_folder_in_pieces(lab, expected, monkeypatch):
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 30)
    saved = gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    where = {"method": "long", "run": [1], "methods.*.alpha": 0.5}
    pd.testing.assert_frame_equal(saved.select("agents", where), expected.select("agents", where))
    assert len(saved.select("agents", where)) == 24 * 5
    assert list(saved.select("grid", {"run": 9}, ["step"]).columns) == ["step"]
    groups = expected.learning.groupby(["method", *saved.swept, "episode"], observed=True)
    truth = groups.cost.agg(["mean", "std", "count"]).reset_index()
    pd.testing.assert_frame_equal(saved.mean_over_runs("learning", "episode", "cost"), truth)
    assert not saved.tables.loaded.keys() - {"runs"}


@pytest.mark.parametrize(
    ("detail", "agent_runs", "grid_runs"),
    [("first_run", {0}, {0}), ("grid", set(), {0, 1}), ("none", set(), set())],
)
def test_detail_drops_steps_and_nothing_else(tmp_path, detail, agent_runs, grid_runs):
    results = gridsim.run(basu10(runs=2, detail=detail), out=tmp_path / "out", jobs=1)
    assert (set(results.agents.run), set(results.grid.run)) == (agent_runs, grid_runs)
    assert "power_mw" in results.agents
    assert len(results.learning) == 2 * 30
    assert results.runs.cost.equals(gridsim.run(basu10(runs=2), jobs=1).runs.cost)


def test_one_run_in_memory_shares_the_model_s_columns(monkeypatch):
    made, evaluate = [], Simulation.evaluate
    monkeypatch.setattr(Simulation, "evaluate", lambda m: made.append(evaluate(m)) or made[0])
    agents = gridsim.run(ev9()).agents
    assert np.shares_memory(agents.power_kw, made[0].tables["agents"].power_kw)


def test_editing_the_saved_scenario_does_not_change_the_results(lab, expected):
    gridsim.run(lab.scenario(), out=lab.out, jobs=1)
    file = lab.out / "scenario.yaml"
    file.write_text(file.read_text().replace("short:", "brief:").replace("runs: 2", "runs: 50"))
    results = Results.read(lab.out)
    assert_same_results(results, expected)
    assert results.scenario.runs == 2


def test_results_of_a_sweep_over_sections_run_again_and_are_saved_without_their_data(lab):
    sweep = {"methods.*.weights": [{"cost": 1, "emissions": 0}], "demand": ["demand.csv"]}
    first = gridsim.run(lab.scenario({"sweep": sweep, "runs": 1}), out=lab.out, jobs=1)
    again = gridsim.run(first.scenario, jobs=1)
    assert again.runs.cost.tolist() == first.runs.cost.tolist()
    shutil.rmtree(lab.inputs)
    for name, results in {"disk": first, "memory": again}.items():
        results.write(lab.log / name)
        assert_same_results(Results.read(lab.log / name), results)


@pytest.mark.parametrize("share", [0, 1])  # all of the runs spill, or those above the mean size
def test_a_large_study_without_a_folder_waits_in_temporary_files(lab, expected, monkeypatch, share):
    cells = sum(expected.tables[name].iloc[:, 3:].size for name in ("agents", "grid", "learning"))
    monkeypatch.setattr(memory, "IN_MEMORY_BYTES", share * 8 * cells)
    results = gridsim.run(lab.scenario(), jobs=1)
    scratch = results.tables.paths["agents"].parent
    pickled = pickle.dumps(results.tables)
    assert_same_results(results, expected)
    del results
    assert not scratch.exists()
    assert pickle.loads(pickled)["agents"].equals(expected.agents)


def test_finished_models_do_not_pile_up(lab, monkeypatch):
    alive, evaluate, counts = weakref.WeakSet(), Simulation.evaluate, []

    def counted(model):
        alive.add(model)
        counts.append(len(alive))
        model.ballast = np.ones(2**23)  # 67 MB
        return evaluate(model)

    monkeypatch.setattr(Simulation, "evaluate", counted)
    monkeypatch.setattr(job, "GROWTH", 1 + 30e6 / job.resident_bytes())
    monkeypatch.setattr(job.Job, "_collected_at_bytes", 0)
    gc.disable()  # as a long compiled run makes too few objects to set it off
    try:
        for _ in range(2):  # nor from one study to the next
            gridsim.run(lab.scenario({"sweep": {}, "runs": 1}), jobs=1)
    finally:
        gc.enable()
    assert counts == [1] * 4


def test_open_results_never_show_a_later_study_s_rows(lab):
    first = gridsim.run(lab.scenario({"sweep": {}}), out=lab.out, jobs=1)
    shutil.rmtree(lab.out)
    gridsim.run(lab.scenario({"sweep": {}, "seed": 2}), out=lab.out, jobs=1)
    with pytest.raises(InputError, match="has changed since"):
        first.select("agents")
