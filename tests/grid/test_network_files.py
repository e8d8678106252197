import json
import random
import sys

import numpy as np
import pandapower as pp
import pytest
from pandapower.control import DiscreteTapControl
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.io import savemat

from gridsim import InputError
from gridsim.grid.elements import copy_network
from gridsim.grid.networks.inspection import summarise
from gridsim.grid.networks.loading import load_network, read_network
from gridsim.grid.networks.matlab import evaluate_case
from gridsim.grid.solvers.circuit import CompiledSolver

COLUMNS_1_4 = "name bus p_kw q_kvar vm_pu sn_kva scaling in_service type"

# 40 kW through 0.75 ohms from 400 V leaves 300 V.
CASE = """function mpc = street
%STREET  It's in kW and ohms; see below.
mpc.version = '2';
mpc.baseMVA = 1/2;
mpc.bus = [ %% Pd in kW
	7	3	0	0	0	0	1	1	0	0.4	1	1.1	0.9;
	9	1	40	0	0	0	1	1	0	0.4	1	1.1	0.9;
];
mpc.gen = [7, 0, 0, 1, -1, 1, 100, 1, 1, 0];
mpc.branch = [
	7	9	0.75	1e-6	0	0	0	0	0	0	1	-360	360
];
mpc.bus_name = {'50% of; it'; 'b'};
[PQ, PV, REF, NONE, BUS_I, BUS_TYPE, PD, QD, GS, BS, BUS_AREA, VM, ...
    VA, BASE_KV] = idx_bus;
volts = mpc.bus(1, BASE_KV) * 1e3;
%{
volts = 1;
%}
mpc.branch(:, [BR_R BR_X]) = mpc.branch(:, [BR_R BR_X]) / (volts^2 / (mpc.baseMVA * 1e6));
mpc.bus(:, [PD, QD]) = mpc.bus(:, [PD, QD]) ./ 1e3;
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(contents, name="net.json", encoding="utf-8"):
        text = contents if isinstance(contents, str) else json.dumps(contents)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_network(tmp_path / name)

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_gives_the_saved_tables(encoding, street, read):
    street.bus.loc[2, "name"] = "Straße 007"
    net = read(pp.to_json(street), encoding=encoding)
    for table in ("bus", "line", "trafo", "load", "ext_grid", "switch"):
        assert_frame_equal(*(n[table].dropna(axis=1, how="all") for n in (net, street)))


def test_version_1_files_are_converted_from_kilowatts(read):
    def table(*rows):
        return {key: {str(i): row[key] for i, row in enumerate(rows)} for key in rows[0]}

    live = {"name": None, "in_service": True}
    cable = {"length_km": 1, "r_ohm_per_km": 0.75, "x_ohm_per_km": 1e-6, "c_nf_per_km": 0}
    saved = {
        "version": 1.4,
        "bus": table(*[{"vn_kv": 0.4, "type": "b", **live}] * 2),
        "ext_grid": table({"bus": 0, "vm_pu": 1, "va_degree": 0, **live}),
        "line": table({"from_bus": 0, "to_bus": 1, "imax_ka": 1, "parallel": 1, **cable, **live}),
        "load": table({"bus": 1, "p_kw": 40, "q_kvar": 0, "scaling": 1, **live}),
    }
    saved |= {name: {c: {} for c in COLUMNS_1_4.split()} for name in ("gen", "sgen")}
    summary = summarise(read(saved))
    assert (summary["load_mw"], summary["min_voltage_pu"]) == approx((0.04, 0.75))


def test_controllers_load_inertly_with_a_notice(street, read, place):
    street.trafo = street.trafo.assign(tap_side="hv", tap_pos=0, tap_neutral=0, tap_step_percent=2)
    DiscreteTapControl(street, 0, 0.99, 1.01)
    street.user_pf_options = {"algorithm": "gs", "trafo_model": "pi"}
    net = read(pp.to_json(street))
    assert not isinstance(net.controller.object[0], DiscreteTapControl)
    assert net.user_pf_options == {"trafo_model": "pi"}
    assert "controllers are not run" in place(net, 6).notices[0]


@pytest.mark.parametrize("where", ["top", "cell", "escaped cell", "version 2.0"])
def test_a_file_cannot_import_a_module(where, street, read, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    thing = {"_module": "planted", "_class": "Thing", "_object": "{}"}
    saved = json.loads(pp.to_json(street))
    if "cell" in where:
        bus = saved["_object"]["bus"]
        bus["_object"] = bus["_object"].replace('"supply"', json.dumps(thing))
        if where == "escaped cell":
            bus["_object"] = bus["_object"].replace("_module", r"\u005fmodule")
    else:
        saved["_object"]["name"] = thing
    if where == "version 2.0":
        saved["_object"] = json.dumps(saved["_object"])
    with pytest.raises(InputError, match=r"planted\.Thing object, which is not plain data"):
        read(saved)
    assert "planted" not in sys.modules


def test_a_file_cannot_read_another(street, read, tmp_path):
    saved = json.loads(pp.to_json(street))
    (tmp_path / "other.json").write_text(saved["_object"]["bus"]["_object"])
    saved["_object"]["bus"]["_object"] = str(tmp_path / "other.json")
    with pytest.raises(InputError, match="names another file"):
        read(saved)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("line", "to_bus", 99, "line 2 has a to_bus that is not in the bus table"),
        ("line", "length_km", 0, "line 2 has no impedance"),
        ("load", "p_mw", np.nan, "load 2 has no number for p_mw"),
    ],
)
def test_a_faulty_element_is_named(table, column, value, message, street, read):
    street[table].loc[2, column] = value
    with pytest.raises(InputError, match=message):
        read(pp.to_json(street))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("net.json", "", "cannot be read as a network"),
        ("net.json", "[1, 2]", "no bus table"),
        ("net.p", "", "pandapower.to_json converts"),
        ("net.mat", "not MATLAB's", "cannot be read as a network"),
        ("net.m", "x = 1;", "sets no mpc.baseMVA"),
        ("net.m", CASE.partition("];")[0], "bracket on line 5 is never closed"),
        ("net.m", CASE + "mpc = scale_load(2, mpc);", "cannot follow line 22"),
        ("net.m", CASE + "for k = 1:2\nmpc.bus(k, PD) = 0;\nend", "cannot follow line 22"),
        ("net.m", CASE + "mpc.bus(0, PD) = 1;", "cannot follow line 22"),
        ("net.m", CASE + "mpc.bus(1, [PD QD]) = [1 - 2];", "cannot follow line 22"),
        ("net.m", CASE + "mpc.bus(:, [PD QD]) = [1\n-2] * 1;", "cannot follow line 22"),
        ("net.m", CASE + "mpc.branch(1, T_BUS) = 8;", "at bus 8, which mpc.bus lacks"),
        ("net.m", CASE + "mpc.dcline = [7 9 1];", "DC lines"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_file_that_is_not_understood_is_refused(name, text, message, read):
    with pytest.raises(InputError, match=message):
        read(text, name)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_matpower_case_is_read_in_its_final_units(newline, read):
    net = read(CASE.replace("\n", newline), "street.m")
    assert net.bus.index.tolist() == [7, 9]
    assert summarise(net)["min_voltage_pu"] == approx(0.75)


def test_a_generator_without_reactive_limits_has_a_reactive_power(read):
    gens = "[7 0 0 Inf -Inf 1 100 1 1 0; 9 0.04 0 Inf -Inf 1 100 1 1 0]"
    changes = f"mpc.gen = {gens}; mpc.bus(2, [BUS_TYPE QD]) = [2 0.01]; mpc.branch(1, BR_X) = 1;"
    net = read(CASE + changes, "street.m")
    summarise(net)
    assert net.res_gen.q_mvar.tolist() == approx([0.01], abs=1e-6)


@pytest.mark.parametrize("row", ["[1.5 -2]", "[1.5, -2]", "[3 -4] / 2", "[3/2 -x] * 1"])
def test_a_space_in_a_matlab_row_separates_its_numbers(row):
    case = evaluate_case(f"x = 2; mpc.bus = [0 0 0]; mpc.bus(1, [1 3]) = {row};")
    assert case["bus"].tolist() == [[1.5, 0, -2]]


def test_a_mat_file_is_read(tmp_path):
    savemat(tmp_path / "street.mat", {"mpc": evaluate_case(CASE)})
    assert summarise(read_network(tmp_path / "street.mat"))["min_voltage_pu"] == approx(0.75)


@pytest.mark.parametrize("ends", ["7 9", "9 7"])
def test_a_matpower_transformer_keeps_its_tap_and_charging(ends, read, place, solve):
    """Checked against the branch equations of MATPOWER's manual, section 3.2."""
    changes = f"mpc.bus(1, BASE_KV) = 11; mpc.branch = [{ends} 0.1 0.4 0.06 0 0 0 1.05 10 1];"
    net = read(CASE + changes, "street.m")
    summarise(net)
    voltage = net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))
    series, ratio = 1 / (0.1 + 0.4j), 1.05 * np.exp(1j * np.radians(10))
    if ends == "7 9":
        current = (series + 0.03j) * voltage[9] - series / ratio * voltage[7]
    else:
        current = (series + 0.03j) / 1.05**2 * voltage[9] - series / ratio.conj() * voltage[7]
    assert voltage[9] * current.conjugate() == approx(-0.08, abs=1e-7)
    (flow,) = solve(CompiledSolver(place(net, 1, rating_kva=50)))
    assert 5 < flow.loading_percent[0] < 100


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cigre_lv", "Did you mean 'cigre_network_lv'"),
        ("sorted_from_json", "unknown network"),
        ("1-LV-rural1-0-sw", "unknown SimBench code"),
    ],
)
def test_an_unknown_name_is_refused(name, message, scenario):
    with pytest.raises(InputError, match=message):
        load_network(scenario, name)


def test_a_network_with_random_cables_is_the_same_every_time(scenario, monkeypatch):
    def small():
        return pp.create_empty_network(name=str(random.random()))

    monkeypatch.setattr("gridsim.grid.networks.loading.named_networks", lambda: {"small": small})
    assert load_network(scenario, "small").name == load_network(scenario, "create_small").name


@pytest.mark.parametrize("source", ["file", "name"])
@pytest.mark.parametrize(("position", "voltage_pu"), [(-2, 1 / 0.95), (0, 1), (np.nan, 1)])
def test_a_tap_with_no_changer_type_applies(
    source, position, voltage_pu, read, scenario, monkeypatch
):
    net = pp.create_empty_network()
    high, low, middle, third = (pp.create_bus(net, kv) for kv in (110, 20, 20, 10))
    pp.create_ext_grid(net, high)
    pp.create_transformer(net, high, low, "25 MVA 110/20 kV")
    pp.create_transformer3w(net, high, middle, third, "63/25/38 MVA 110/20/10 kV")
    tap = {"tap_pos": position, "tap_step_percent": 2.5, "tap_changer_type": None}
    for table in ("trafo", "trafo3w"):
        net[table] = net[table].assign(**tap, pfe_kw=0.0, i0_percent=0.0)
    monkeypatch.setattr(
        "gridsim.grid.networks.loading.named_networks", lambda: {"own": lambda: net}
    )
    loaded = read(pp.to_json(net)) if source == "file" else load_network(scenario, "own")
    summarise(loaded)
    assert loaded.res_bus.vm_pu.tolist() == approx([1, *[voltage_pu] * 3])


def test_a_simbench_network_is_extracted_once(scenario, street, tmp_path, monkeypatch):
    street["profiles"], waiting = {}, [street]
    monkeypatch.setattr("simbench.get_simbench_net", lambda code: waiting.pop())
    monkeypatch.setattr("gridsim.grid.networks.loading.user_cache_path", lambda name: tmp_path)
    for _ in range(2):
        assert load_network(scenario, "1-LV-rural1--0-sw").line.length_km.tolist() == [0.1] * 6


@pytest.mark.parametrize("spoilt", ["file", "folder"])
def test_a_simbench_network_needs_no_sound_cache(scenario, street, tmp_path, monkeypatch, spoilt):
    street["profiles"], code, cache = {}, "1-LV-rural1--0-sw", tmp_path / "cache"
    monkeypatch.setattr("simbench.get_simbench_net", lambda code: copy_network(street))
    monkeypatch.setattr("gridsim.grid.networks.loading.user_cache_path", lambda name: cache)
    if spoilt == "file":
        load_network(scenario, code)
        next(cache.rglob("*.json")).write_text('{"bus": ')
    else:
        cache.touch()
    assert load_network(scenario, code).line.length_km.tolist() == [0.1] * 6


def test_a_summary_counts_what_is_in_service_as_pandapower_solves_it(street):
    before = summarise(street)
    pp.create_load(street, street.bus.index[-1], 0.05, in_service=False)
    pp.create_line(street, *street.bus.index[-2:], 0.1, "NAYY 4x50 SE", in_service=False)
    assert summarise(street) == approx(before)
    pp.create_load(street, street.bus.index[-1], 0.004, scaling=0.5)
    pp.create_asymmetric_load(street, street.bus.index[-1], p_b_mw=0.003, scaling=2)
    summary = summarise(street)
    assert summary["loads"] == before["loads"] + 2
    assert summary["load_mw"] == approx(before["load_mw"] + 0.002 + 0.006)


def test_a_missing_extra_is_named(scenario, monkeypatch):
    monkeypatch.setitem(sys.modules, "simbench", None)
    with pytest.raises(InputError, match=r'pip install "\.\[simbench\]"'):
        load_network(scenario, "1-LV-rural1--0-sw")


def test_a_frequency_that_is_no_number_is_named(street, read):
    street.f_hz = None
    with pytest.raises(InputError, match="f_hz is None"):
        read(pp.to_json(street))
