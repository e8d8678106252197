"""The user's own .glm and .dss models. The two in `models` describe the same village."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT

import gridsim
from gridsim.errors import InputError, RunError
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.solver import solver_class

MODELS = Path(__file__).with_name("models")
SOLVERS = {".glm": "gridlabd", ".dss": "opendss"}
HOUR_S = 3600
both = pytest.mark.parametrize("file", sorted(MODELS.glob("village.*")), ids=lambda f: f.suffix)


def village(file, loads=("house_*", "Flat"), transformers=None, trust=True, solver=None):
    script = {"file": str(file), "loads": list(loads), "transformers": transformers}
    overrides = {
        "grid": {"solver": solver or SOLVERS[file.suffix], "script": script},
        **{"homes": 9, "runs": 1, "training_days": 1, "evaluation_days": 1},
        "methods": {"dwl": {"type": "dwl"}, "uncontrolled": {"type": "uncontrolled"}},
    }
    return gridsim.load(ROOT / "scenarios/ev9.yaml", overrides, trust=trust)


def solver_of(scenario, homes=4):
    feeder, solver = build_feeder(scenario, scenario.grid, homes), scenario.grid.solver
    solver_class(scenario, solver).check(scenario, feeder)
    return closing(solver_class(scenario, solver)(feeder))


def edited(folder, suffix, old="", new="", name="village"):
    text = (MODELS / f"village{suffix}").read_text()
    assert old in text
    (file := folder / f"{name}{suffix}").write_text(text.replace(old, new) if old else text + new)
    return file


@both
def test_agents_see_the_models_transformers_and_it_keeps_its_own_time(file):
    with solver_of(village(file)) as solver:
        feeder, flow = solver.feeder, solver.flow
        assert [t.name.lower() for t in feeder.transformers] == ["north", "south", "yard"]
        assert feeder.ratings_kva.tolist() == [25, 15, 75]
        (notice,) = solver.notices
        assert "no rating for 2 of its lines" in notice
        assert feeder.home_transformers.tolist() == [0, 0, 1, 2]
        for hours, scale, shop_kw in ((0, 1, 0), (0.25, 2, 0), (1, 3, 30), (30, -1, 0)):
            flow.load_kw[:] = [scale, 2 * scale, 3 * scale, 4 * scale]
            solver.solve(hours * HOUR_S)
            expected_kw = [3 * scale, 3 * scale, 4 * scale + shop_kw]
            assert flow.transformer_kw == pytest.approx(expected_kw, rel=0.005)
            expected_percent = 100 * abs(flow.transformer_kw) / [25, 15, 75]
            assert flow.loading_percent == pytest.approx(expected_percent, rel=0.01)
            # 1.2% resistance: the south transformer's drop is that share of its loading.
            assert flow.voltage_pu[2] == pytest.approx(1 - 0.012 * 3 * scale / 15, abs=0.002)
            assert 0 < flow.loss_kw[0] < 0.02 * abs(flow.transformer_kw).sum()
            assert 0.98 < flow.min_voltage_pu[0] <= flow.voltage_pu.min()


def test_gridlabds_sweep_solver_does_not_lag_and_its_recorders_are_complete(tmp_path):
    file = edited(tmp_path, ".glm", "method NR", "method FBS", name="my village é")
    recorder = "parent South;\nproperty power_out.real;\nfile south.csv;\ninterval 900;\n"
    file.write_text(f"{file.read_text()}module tape;\nobject recorder {{\n{recorder}}}\n")
    with solver_of(village(file)) as solver:
        for step, kw in enumerate([1, 12, 2]):
            solver.flow.load_kw[:] = kw
            solver.solve(900 * step)
            assert solver.flow.transformer_kw[1] == pytest.approx(kw, rel=1e-5)
    assert {path.name for path in tmp_path.iterdir()} == {file.name, "south.csv"}
    assert "12:30:00 PST,+2000" in (tmp_path / "south.csv").read_text()


def test_the_timeout_need_not_cover_a_long_wait():
    with solver_of(village(MODELS / "village.glm")) as solver:
        solver.solve(0)
        waits = [solver._process.call("approach", 4 * HOUR_S) for _ in range(3)]
        assert waits == [True, True, False]  # an hour at a time
        solver.solve(4 * HOUR_S)
        assert solver.flow.transformer_kw[2] == pytest.approx(30, rel=0.005)  # the shop is open


@both
def test_a_learner_and_a_baseline_run_on_a_script(file):
    results = gridsim.run(village(file))
    assert results.runs.unserved_kwh.tolist() == [0, 0]
    grid = results.grid[results.grid.method == "uncontrolled"].set_index("step")
    shop_kw = grid.transformer_kw - grid.base_load_kw - grid.charging_kw
    assert shop_kw[[8, 40, 88]].tolist() == pytest.approx([30, 0, 0], abs=0.1)


def test_results_name_the_models_own_lines_and_buses(tmp_path):
    file = edited(tmp_path, ".dss", "New Line.drop", "New Line.drop normamps=5")
    tables = gridsim.run(village(file), jobs=1).tables
    assert set(tables["violations"].element) == {"drop"}
    assert {"green", "lane"} <= set(tables["buses"]["name"])


def test_a_bank_is_one_transformer_and_other_load_is_seen(tmp_path):
    bank = "".join(
        f"New Transformer.bank{n} phases=1 buses=[green.{n} farm.{n}] kvs=[7.2 .277] kvas=[10 10]\n"
        for n in (1, 2, 3)
    )
    loads = "New Load.farm bus1=farm kv=0.48\nNew Load.pump bus1=farm.1 phases=1 kv=0.277 kw=4\n"
    (tmp_path / "farm.dss").write_text(bank + loads)
    file = edited(tmp_path, ".dss", "Set VoltageBases", "Redirect farm.dss\nSet VoltageBases")
    with solver_of(village(file, ["farm"]), homes=2) as solver:
        (transformer,) = solver.feeder.transformers
        assert (transformer.name, transformer.rating_kva) == ("bank1 + bank2 + bank3", 30)
        assert solver.feeder.other_load_kw == pytest.approx([4], rel=1e-3)
        solver.flow.load_kw[:] = 1, 2
        solver.solve(0)
        assert solver.flow.transformer_kw == pytest.approx([7], rel=1e-3)


def test_a_transformer_behind_a_watched_one_is_only_monitored(tmp_path):
    shed = "New Transformer.shed buses=[yard shed] kvs=[0.48 0.208] kvas=[9 9]\n"
    shed += "New Load.shed bus1=shed kv=0.208\nSet VoltageBases"
    file = edited(tmp_path, ".dss", "Set VoltageBases", shed)
    with pytest.raises(InputError, match="'shed' is behind 'yard'"):
        solver_of(village(file, ["shed", "flat"], ["shed", "yard"]))
    for transformers in (None, ["yard"]):
        with solver_of(village(file, ["shed", "flat"], transformers), homes=2) as solver:
            assert solver.feeder.ratings_kva.tolist() == [75]
            solver.flow.load_kw[:] = 4.5, 1
            solver.solve(0)
            assert solver.feeder.branches[-1].name == "shed"
            assert solver.flow.branch_loading_percent[-1] == pytest.approx(50, rel=0.01)


def test_on_a_script_the_planners_keep_to_the_transformers():
    scenario = village(MODELS / "village.dss")
    methods = {kind: {"type": kind} for kind in ("optimum", "mpc")}
    keys = {"grid": scenario.grid.model_dump(exclude_unset=True), "homes": 9, "methods": methods}
    keys |= {"runs": 1, "evaluation_days": 1, "step_minutes": 60, "fleet.min_kw": 0}
    results = gridsim.run(gridsim.load(ROOT / "scenarios/ev9.yaml", keys, trust=True), jobs=1)
    assert (results.runs[["unserved_kwh", "overload_hours"]] == 0).all(axis=None)
    assert any("no other limit" in notice for notice in results.notices)


def test_a_script_runs_only_when_trusted(tmp_path):
    file = edited(tmp_path, ".glm", new="#system touch ran\n")
    with pytest.raises(InputError, match="--trust"):
        gridsim.run(village(file, trust=False))
    assert not (tmp_path / "ran").exists()
    solver_of(village(file))
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loads": ["Hose_1"]}, "no load 'Hose_1'. Did you mean 'House_1'"),
        ({"loads": ["Flat;\n#system touch ran"]}, "has no load"),
        ({"loads": ["house_*", "House_1"]}, "'House_1' is named twice"),
        ({"loads": ["Flat"], "transformers": ["Yard", "North"]}, "'North' supplies no home"),
        ({"transformers": ["Yard"]}, "'House_1' is behind no watched transformer"),
        ({"solver": "opendss"}, r"OpenDSS reads \.dss files"),
        ({"solver": "compiled"}, "runs no scripts"),
    ],
)
def test_a_wrong_map_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        solver_of(village(MODELS / "village.glm", **settings))


def test_a_schedule_on_a_homes_load_stops_the_run():
    with solver_of(village(MODELS / "village.glm", ["Shop"])) as solver:
        solver.solve(0)
        with pytest.raises(RunError, match="1 hours in: the model itself sets the power of 'Shop'"):
            solver.solve(HOUR_S)


@pytest.mark.parametrize("phases", ["ABCD", "ACD", "BN"])
def test_a_home_may_be_in_delta_or_on_one_phase(tmp_path, phases):
    flat = "name Flat;\n  parent yard_meter;\n  phases "
    file = edited(tmp_path, ".glm", f"{flat}ABCN", flat + phases)
    with solver_of(village(file, ["Flat"]), homes=1) as solver:
        solver.flow.load_kw[:] = 6
        solver.solve(0)
        assert solver.flow.transformer_kw == pytest.approx([6])
        share = {"ABCD": 1, "ACD": 2, "BN": 3}[phases]  # the worst winding, delta-wye
        assert solver.flow.loading_percent == pytest.approx([100 * 6 / 75 * share], rel=0.01)


def test_more_loads_than_homes_is_refused():
    with pytest.raises(InputError, match="4 loads for 3 homes"):
        solver_of(village(MODELS / "village.glm"), homes=3)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".glm", "bustype SWING", "bus_type SWING", r"village\.glm\(\d+\)"),
        (
            ".glm",
            "",
            "object node {\nphases AN;\nnominal_voltage 9;\n}\n",
            "no power flow solution",
        ),
        (".dss", "New Line.trunk", "New Lien.trunk", r"(?s)Lien.*line: 4"),
        (".dss", "CalcVoltageBases", "", "has no base voltage"),
    ],
)
def test_a_broken_model_gives_the_simulators_own_message(tmp_path, suffix, old, new, message):
    with pytest.raises(InputError, match=message):
        solver_of(village(edited(tmp_path, suffix, old, new)))


def test_a_file_name_cannot_end_the_command(tmp_path):
    file = Path(shutil.copy(MODELS / "village.dss", tmp_path / 'a" Clear ".dss'))
    with pytest.raises(InputError, match="Rename it"):
        solver_of(village(file))


def test_gridlabd_cannot_read_a_suffix_in_capitals(tmp_path):
    file = shutil.copy(MODELS / "village.glm", tmp_path / "VILLAGE.GLM")
    with pytest.raises(InputError, match="in lower case"):
        solver_of(village(file, solver="gridlabd"))
