"""A network's own series, against pandapower with the same powers written into its tables."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
import simbench
from pytest import approx
from support import ROOT, assert_same_results, model_of

import gridsim
from gridsim import InputError
from gridsim.grid.distribution.sensitivities import sensitivities
from gridsim.grid.solvers.circuit import CompiledSolver

CODE = "1-LV-semiurb4--2-sw"  # with solar, storage, heat pumps and chargers
HOUSEHOLDS = str(ROOT / "data/households/households9.csv")
HOURS = pd.date_range("2024-06-01 12:00", periods=72, freq="h", name="time")
WAVE = 1 + np.sin(np.arange(len(HOURS)))


def study(folder, grid, **keys):
    """A day with no cars."""
    (path := folder / "study.yaml").write_text("kind: charging")
    usual = {"training_days": 0, "evaluation_days": 1, "step_minutes": 60, "fleet": {"count": 0}}
    methods = {"methods": {"none": {"type": "uncontrolled"}}}
    return gridsim.load(path, usual | methods | {"grid": grid} | keys)


@pytest.fixture
def farm(street, tmp_path):
    """The street with names, two generators and a store, and files of series for them."""
    street.trafo["sn_mva"] = 0.1
    street.load = street.load.assign(name=list("abcdef"), p_mw=0.002, q_mvar=0.001)
    pp.create_sgens(street, [5, 7], 0.01, name=["pv", "wind"], scaling=0.0)
    pp.create_storage(street, 4, 0.003, 0.01)
    pp.to_json(street, str(tmp_path / "farm.json"))
    files = {
        "loads": {"b (kW)": WAVE, "a (kW)": 3 - WAVE},
        "made": {"wind_kw": 2 * WAVE, "pv_kw": -WAVE[::-1]},
        "store": {"factor": WAVE - 1},
        "three": dict.fromkeys(["x_kw", "y_kw", "z_kw"], WAVE),
        "meter": {"export_kw": WAVE, "import_kw": 2 * WAVE},
        "swapped": {"meter b (kW)": WAVE, "meter a (kW)": WAVE},
        "percent": {"share": 50 * WAVE},
    }
    for name, columns in files.items():
        pd.DataFrame(columns, HOURS).to_csv(tmp_path / f"{name}.csv")
    return street


OWN = {
    "network": "farm.json",
    "profiles": [
        {"loads": ["a", "b"], "power": "loads.csv"},
        {"generators": "*", "power": "made.csv"},
        {"storage": 0, "scaling": "store.csv"},
    ],
}


def solve_farm(net, hour, load_scaling=1):
    net.load.loc[:1, "p_mw"] = (3 - WAVE[hour]) / 1000, WAVE[hour] / 1000
    net.load["q_mvar"], net.load["scaling"] = net.load.p_mw / 2, load_scaling
    net.sgen["p_mw"], net.sgen["scaling"] = [WAVE[::-1][hour] / 1000, WAVE[hour] / 500], 1.0
    net.storage["scaling"] = WAVE[hour] - 1
    pp.runpp(net, numba=False)


@pytest.mark.parametrize("solver", ["compiled", "pandapower", "power_grid_model", "opendss"])
def test_every_solver_follows_a_user_s_series(farm, tmp_path, solver):
    results = gridsim.run(study(tmp_path, OWN | {"solver": solver, "load_scaling": 1.5}), jobs=1)
    assert len(results.tables["homes"]) == 6
    for row in results.grid[::8].itertuples():
        solve_farm(farm, HOURS.get_loc(row.time), 1.5)
        assert row.min_voltage_pu == approx(farm.res_bus.vm_pu.min(), abs=1e-6)
        assert row.transformer_kw == approx(-1000 * farm.res_trafo.p_lv_mw[0], abs=1e-3)
        drawn_mw = farm.res_load.p_mw.sum() + farm.res_storage.p_mw.sum() - farm.res_sgen.p_mw.sum()
        assert row.base_load_kw == approx(1000 * drawn_mw)


def test_sensitivities_start_from_the_series_at_that_time(farm, tmp_path):
    feeder = model_of(study(tmp_path, OWN | {"loads": list("abcdef")})).case.feeder
    solve_farm(farm, 30)
    load_kw = 1000 * farm.load.p_mw.to_numpy()
    found = sensitivities(feeder, CompiledSolver, load_kw, np.zeros(6), 30 * 3600)
    assert found.low_pu == approx(farm.res_bus.vm_pu[2:], abs=1e-7)
    farm.load.loc[5, "p_mw"] += 1e-4
    pp.runpp(farm, numba=False)
    assert found.low_pu + 0.1 * found.low_pu_per_kw[:, 5] == approx(
        farm.res_bus.vm_pu[2:], abs=1e-7
    )


def test_a_base_load_leaves_the_profiled_loads_and_both_engines_agree(farm, tmp_path):
    pd.DataFrame({"home_kw": WAVE}, HOURS - pd.Timedelta(weeks=52)).to_csv(tmp_path / "base.csv")
    keys = {"base_load": "base.csv", "homes": 4, "fleet": {"count": 2}}
    runs = [
        gridsim.run(study(tmp_path, OWN, engine=engine, **keys), jobs=1)
        for engine in ("mesa", "compiled")
    ]
    assert_same_results(*runs)
    assert sorted(runs[0].tables["homes"].bus) == [4, 5, 6, 7]
    assert any("moved by -52 weeks" in notice for notice in runs[0].notices)


def test_a_single_phase_home_has_its_reactive_power_on_its_own_phase(farm, tmp_path):
    def lowest_pu(grid, **keys):
        grid = grid | {"network": "farm.json", "loads": "*", "phases": "abc"}
        return gridsim.run(study(tmp_path, grid, **keys), jobs=1).grid.min_voltage_pu.tolist()

    pd.DataFrame({f"home_{n}_kw": WAVE for n in range(6)}, HOURS).to_csv(tmp_path / "homes.csv")
    as_base_load = lowest_pu({"power_factor": 2 / 5**0.5}, base_load="homes.csv")
    assert lowest_pu({"profiles": {"loads": "*", "power": "homes.csv"}}) == approx(as_base_load)


@pytest.mark.parametrize(
    ("kind", "headers", "expected_kw"),
    [
        ("generators", ["solar_kw", "turbine_kw"], [-1, -2]),  # in order
        ("generators", ["1 (kW)", "0 (kW)"], [-2, -1]),  # by index
        (
            "storage",
            ["Shed power (K W)", "PV battery [kW]"],
            [2, -1],
        ),  # by name, and with their signs
    ],
)
def test_each_column_finds_its_element(farm, tmp_path, kind, headers, expected_kw):
    pp.create_storage(farm, 6, 0.0, 0.01)
    farm.storage["name"] = ["pv battery", "shed"]
    pp.to_json(farm, str(tmp_path / "farm.json"))
    pd.DataFrame([[-1, 2]] * len(HOURS), HOURS, headers).to_csv(tmp_path / "two.csv")
    grid = {"network": "farm.json", "profiles": {kind: "*", "power": "two.csv"}}
    series = model_of(study(tmp_path, grid)).case.feeder.series
    terms = series.terms[:2]
    assert terms["kw"] * series.factors[0, terms["kw_column"]] == approx(expected_kw)


def test_only_what_lies_behind_a_transformer_is_its_base_load(farm, tmp_path):
    pp.create_transformer_from_parameters(farm, 0, 1, 0.3, 20, 0.4, 1.5, 4, 0, 0)
    farm.sgen.loc[1, "bus"] = 0  # the wind turbine, above both transformers
    pp.to_json(farm, str(tmp_path / "farm.json"))
    grid = {"network": "farm.json", "load_scaling": 0, "profiles": OWN["profiles"][1:]}
    base_kw = model_of(study(tmp_path, grid)).case.inputs.base_kw
    assert base_kw == approx(np.outer(3 * (WAVE - 1) - WAVE[::-1], [0.25, 0.75]), abs=1e-6)


@pytest.mark.parametrize(
    ("profiles", "keys", "words"),
    [
        ("none", {}, "base_load: this key is required"),
        ("simbench", {}, "has none of SimBench's"),
        ({"loads": "g", "power": "loads.csv"}, {}, "no load 'g'"),
        ({"loads": ["a", "c"], "power": "loads.csv"}, {}, "no column for c"),
        ({"loads": ["a", "c"], "power": "three.csv"}, {}, "has 3 columns"),
        ({"loads": ["a", "c"], "power": "meter.csv"}, {}, "Set `exports`"),
        ({"loads": ["a", "b"], "power": "swapped.csv"}, {}, "a would follow 'meter b"),
        ({"loads": ["a", 0], "scaling": "store.csv"}, {}, "listed twice"),
        ({"loads": "a", "scaling": "percent.csv"}, {}, "percentage"),
        ({"loads": "a", "storage": 0, "scaling": "store.csv"}, {}, "one of loads"),
        ({"loads": "a"}, {}, "power or scaling"),
        (OWN["profiles"], {"homes": 7}, "loads for 6 homes"),
        (OWN["profiles"], {"grid.power_factor": 0.9}, "own load's reactive power"),
        (OWN["profiles"], {"evaluation_days": 4}, "3 whole days"),
        (OWN["profiles"], {"base_load": HOUSEHOLDS}, "same season"),
        (OWN["profiles"], {"base_load": "three.csv", "grid.loads": "a"}, "a has a series"),
    ],
)
def test_a_mistake_is_named(farm, tmp_path, profiles, keys, words):
    with pytest.raises(InputError, match=words):
        model_of(study(tmp_path, OWN | {"profiles": profiles}, **keys))


def test_a_simbench_day_is_as_pandapower_solves_simbench_s_own_values(tmp_path):
    keys = {"step_minutes": 15, "evaluation_start": "2016-07-05"}
    grid = gridsim.run(study(tmp_path, {"network": CODE}, **keys), jobs=1).grid
    net = simbench.get_simbench_net(CODE)
    net.trafo["tap_changer_type"] = "Ratio"  # or pandapower ignores the tap position
    values = simbench.get_absolute_values(net, profiles_instead_of_study_cases=True)
    times = net.profiles["load"].time.tolist()
    for row in grid[::12].itertuples():
        for (table, column), by_step in values.items():
            net[table][column] = by_step.iloc[times.index(f"{row.time:%d.%m.%Y %H:%M}")]
        pp.runpp(net, numba=False)
        voltage_pu = net.res_bus.vm_pu
        assert (row.min_voltage_pu, row.max_voltage_pu) == approx(
            (voltage_pu.min(), voltage_pu.max()), abs=1e-6
        )
        worst = max(net.res_line.loading_percent.max(), net.res_trafo.loading_percent.max())
        assert row.loading_percent == approx(worst, abs=1e-3)


def test_simbench_s_year_serves_other_dates_on_the_same_weekdays(tmp_path):
    def base_kw(start):
        case = model_of(study(tmp_path, {"network": CODE}, evaluation_start=start)).case
        assert len(case.feeder.home_loads) == 41  # its heat pumps and chargers are no homes
        return case.inputs.base_kw[case.evaluation_steps.start :]

    assert (base_kw("2031-01-08") == base_kw("2016-01-06")).all()


def test_a_file_saved_from_simbench_keeps_its_profiles(farm, tmp_path):
    times = pd.date_range("2016", "2017", freq="15min", inclusive="left")
    sun = pd.DataFrame({"time": times.strftime("%d.%m.%Y %H:%M"), "PV1": 1.0 * (times.hour == 13)})
    farm.sgen, farm["profiles"] = farm.sgen.assign(profile="PV1", scaling=1.0), {"renewables": sun}
    pp.to_json(farm, str(tmp_path / "farm.json"))
    case = model_of(study(tmp_path, {"network": "farm.json"})).case
    assert case.inputs.base_kw[:3, 0] == approx([15, -5, 15], abs=0.1)
