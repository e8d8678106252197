"""Results cover every line, transformer and bus, against pandapower."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pytest import approx
from support import ev9, model_of

import gridsim
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.solvers.circuit import CompiledSolver

UNCONTROLLED = {"methods": {"m": {"type": "uncontrolled"}}, "engine": "compiled"}


def hourly(tmp_path, day_kw):
    times = pd.date_range("2024-01-01 12:00", periods=48, freq="h", name="time")
    pd.DataFrame({"home_kw": np.resize(day_kw, 48)}, times).to_csv(tmp_path / "load.csv")
    return {"base_load": str(tmp_path / "load.csv"), "training_days": 0, "step_minutes": 60}


def spur(tmp_path, **grid):
    """Three homes on a long, thin cable behind an ample transformer."""
    net = generate_network(3, rating_kva=400)
    net.line["length_km"], net.line["name"] = 0.4, ["thin", "middle", "last"]
    net.line["max_i_ka"] = [0.04, 0.2, 99999]
    pp.to_json(net, tmp_path / "spur.json")
    return net, {"homes": 3, "grid": {"network": str(tmp_path / "spur.json"), **grid}}


@pytest.mark.parametrize("solver", ["compiled", "pandapower"])
def test_an_overloaded_cable_and_a_low_voltage_are_named_and_timed(tmp_path, solver):
    net, keys = spur(tmp_path, solver=solver, power_factor=1)
    keys |= hourly(tmp_path, [1.0]) | {"fleet": {"charger_kw": 11, "trip_kwh": 22}}
    outcome = model_of(ev9(**keys, **UNCONTROLLED)).evaluate()
    net.load["p_mw"] = 0.012
    pp.runpp(net, numba=False)
    thin_percent, last_pu = net.res_line.loading_percent[0], net.res_bus.vm_pu[4]
    evening = pd.Timestamp("2024-01-01 18:00")
    assert outcome.tables["violations"].to_numpy().tolist() == [
        ["line", "thin", evening, 4, approx(thin_percent)],
        ["low_voltage", "home 3", evening, 4, approx(last_pu)],
        ["low_voltage", "home 2", evening, 4, approx(net.res_bus.vm_pu[3])],
    ]
    metrics, branches = outcome.metrics, outcome.tables["branches"].set_index("name")
    assert branches.index.tolist() == ["trafo 0", "thin", "middle"]  # the last has no rating
    assert branches.overload_hours.tolist() == [0, 4, 0]
    assert branches.max_loading_time["thin"].hour in (18, 19)
    assert metrics["max_loading_percent"] == metrics["max_line_loading_percent"] > 100
    assert metrics["max_transformer_loading_percent"] == approx(net.res_trafo.loading_percent[0])
    assert metrics["overload_hours"] == metrics["violation_hours"] == 4
    assert outcome.tables["buses"].min_voltage_pu.tolist() == approx(net.res_bus.vm_pu.tolist())


def test_exports_count_and_carry_no_reactive_power(tmp_path):
    net, keys = spur(tmp_path, voltage_pu={"max": 1.08})
    keys |= hourly(tmp_path, [-11.0] + [1.0] * 23) | {"fleet": {"count": 1}}
    results = gridsim.run(ev9(**keys, **UNCONTROLLED), jobs=1)
    net.load["p_mw"] = -0.011
    pp.runpp(net, numba=False)
    row, violations = results.runs.iloc[0], results.tables["violations"]
    assert row.peak_export_kw == approx(1000 * net.res_trafo.p_lv_mw[0], rel=1e-5)
    assert row.max_voltage_pu == approx(net.res_bus.vm_pu.max())
    assert row.max_loading_percent == approx(net.res_line.loading_percent[0], rel=1e-5)
    assert violations.query("kind == 'high_voltage'").element.tolist() == ["home 3", "home 2"]
    assert np.isnan(row.par)


def test_the_audit_stops_a_run_whose_line_loadings_are_wrong():
    model = model_of(ev9(**UNCONTROLLED))
    spans = model.solver.state.circuit.wiring.spans
    right = spans.copy()
    for name in ("from_from", "from_to"):
        spans[name][4] *= 1.01
    try:
        with pytest.raises(gridsim.RunError, match="branch_loading_percent is"):
            model.evaluate()
    finally:
        spans[:] = right


def test_a_solver_that_gives_no_line_loadings_claims_none():
    model = model_of(ev9(**UNCONTROLLED))
    model.solver.solve = lambda time_s: (
        CompiledSolver.solve(model.solver, time_s),
        model.solver.flow.branch_loading_percent.fill(np.nan),
    )
    outcome = model.evaluate()
    assert np.isnan(outcome.metrics["max_line_loading_percent"])
    assert any("lines are not checked" in notice for notice in outcome.notices)


def test_a_rating_that_is_only_assumed_gives_no_overload(tmp_path):
    net = generate_network(3)
    net.trafo[["sn_mva", "vk_percent", "vkr_percent"]], net.line["max_i_ka"] = [9900, 99, 1], 99999
    pp.to_json(net, tmp_path / "unrated.json")
    keys = {"homes": 3, "grid": {"network": str(tmp_path / "unrated.json")}}
    results = gridsim.run(ev9(**keys, fleet={"charger_kw": 11}, **UNCONTROLLED), jobs=1)
    row = results.runs.iloc[0]
    assert row.peak_kw > 5 * row.rating_kva
    assert np.isnan([row.max_loading_percent, row.max_hot_spot_c]).all()
    assert row.overload_hours == len(results.tables["violations"]) == 0
