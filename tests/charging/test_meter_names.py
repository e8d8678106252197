"""Each meter of a base load, and each station of a log, reaches the load that has its name."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pytest import approx

import gridsim
from gridsim.cli.checking import describe
from gridsim.experiments.study import Study
from gridsim.grid.networks.generated import generate_network
from gridsim.scenario.reading.names import columns_named

LOADS = [f"{number} Mill Lane" for number in (3, 12, 1, 7, 5, 9)]  # at buses 2 to 7
TIMES = pd.date_range("2026-01-05", periods=4 * 48, freq="30min", name="time")


@pytest.fixture
def street(tmp_path):
    net = generate_network(len(LOADS))
    net.load["name"] = LOADS
    pp.to_json(net, tmp_path / "net.json")

    def load(meters_kw, **keys):
        pd.DataFrame(meters_kw, TIMES).to_csv(tmp_path / "meters.csv")
        (tmp_path / "s.yaml").write_text(
            "kind: charging\nbase_load: {file: meters.csv, unit: kW, gaps: interpolate}\n"
            "grid: {network: net.json}\ntraining_days: 0\nevaluation_days: 1\nruns: 1\n"
            "fleet: {count: 0}\nmethods: {m: {type: uncontrolled}}\n"
        )
        return gridsim.load(tmp_path / "s.yaml", keys)

    return load


def checked(scenario):
    return "\n".join(describe(Study(scenario)))


def homes_of(scenario):
    return gridsim.run(scenario, jobs=1).tables["homes"].set_index("load_name")


@pytest.mark.parametrize("listed", [{}, {"grid.loads": "* Mill Lane"}, {"grid.loads": LOADS[::-1]}])
@pytest.mark.parametrize("seed", range(2))
def test_shuffled_meters_give_the_voltages_that_pandapower_finds(street, tmp_path, listed, seed):
    load_kw = dict(zip(LOADS, [1.0, 2.0, 3.0, 5.0, 8.0, 13.0], strict=True))
    shuffled = np.random.default_rng(seed).permutation(LOADS)
    meters_kw = {f"{name.upper()} (kW)": load_kw[name] for name in shuffled}
    results = gridsim.run(street(meters_kw, **listed, **{"grid.power_factor": 1}), jobs=1)
    net = pp.from_json(tmp_path / "net.json")
    net.load["p_mw"], net.load["q_mvar"] = net.load.name.map(load_kw) / 1000, 0.0
    pp.runpp(net, numba=False)
    found_pu = results.tables["buses"].set_index("name").min_voltage_pu[net.bus.name]
    assert found_pu.to_numpy() == approx(net.res_bus.vm_pu.to_numpy(), abs=1e-6)
    homes = results.tables["homes"]
    assert list(homes.meter) == [f"{name.upper()} (kW)" for name in homes.load_name]


def test_some_metered_loads_keep_their_meters_and_all_their_phases(street):
    meters_kw = {"spare": 1.0, LOADS[5]: 2.0, LOADS[1]: 3.0}
    scenario = street(meters_kw, **{"homes": 6, "grid.phases": list("aabbcc")})
    homes = homes_of(scenario).loc[LOADS]
    assert list(homes.meter[[LOADS[1], LOADS[5]]]) == [LOADS[1], LOADS[5]]
    assert "".join(homes.phase) == "aabbcc"
    assert "2 of base_load's 3 meters are placed by name" in checked(scenario)
    assert "the next places: spare at" in checked(scenario)


def test_with_more_loads_than_homes_those_left_are_named_and_no_phase_is_guessed(street, tmp_path):
    net = pp.from_json(tmp_path / "net.json")
    net.load["p_mw"] = 0.002
    pp.to_json(net, tmp_path / "net.json")
    meters_kw = dict.fromkeys(LOADS[1:], 1.0)
    assert f"stay at 2.0 kW, day and night: {LOADS[0]}." in checked(street(meters_kw))
    with pytest.raises(gridsim.InputError, match="List the homes' loads in grid"):
        checked(street(meters_kw, **{"grid.phases": "aabbc"}))
    scenario = street(meters_kw, **{"grid.phases": "aabbc", "grid.loads": LOADS[1:]})
    assert "".join(homes_of(scenario).phase[LOADS[1:]]) == "aabbc"


def test_meters_without_the_loads_names_pair_up_in_order_and_say_so(street):
    scenario = street({f"MPAN {number}": 1.0 for number in range(6)})
    assert list(homes_of(scenario).meter[LOADS]) == [f"MPAN {number}" for number in range(6)]
    assert "pair up in order: MPAN 0 at 3 Mill Lane, MPAN 1 at 12 Mill Lane" in checked(scenario)


@pytest.mark.parametrize("named", ["load_name", "meter"])
def test_a_logs_stations_go_to_the_homes_of_their_names(street, tmp_path, named):
    meters = [f"MPAN {number}" for number in range(6)]
    names = LOADS if named == "load_name" else meters
    stations = [names[4], "visitor", names[0]]
    rows = [
        f"{station},2026-01-0{day} {18 + n}:00,2026-01-0{day} 23:00,{n + 1}"
        for day in (6, 7)
        for n, station in enumerate(stations)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["station,plug in,plug out,kWh", *rows]))
    fleets = [{"log": str(tmp_path / "log.csv"), "charger_kw": 7}, {"count": 3}]
    scenario = street(dict.fromkeys(meters, 1.0), fleet=fleets)
    tables = gridsim.run(scenario, jobs=1).tables
    found = tables["homes"][named][tables["devices"].home]
    assert list(found) == [names[home] for home in (4, 1, 0, 2, 3, 5)]
    assert "2 of the log's 3 stations are at the homes" in checked(scenario)
    assert "No home is called visitor." in checked(scenario)
    fewer = street(dict.fromkeys(meters, 1.0), fleet=fleets[0] | {"count": 2})
    assert "fleet.count keeps only the first of the log's 3 stations" in checked(fewer)


def test_meters_without_homes_are_named(street):
    text = checked(street(dict.fromkeys(LOADS, 1.0), homes=5))
    assert "5 of base_load's 6 meters are placed by name. There are no homes for" in text


def test_names_that_look_like_decimals_stay_as_written(street, tmp_path):
    names = ["1.1", "1.10", "1.2"]
    rows = [f"{name},{time},{n + 1}" for n, name in enumerate(names) for time in TIMES]
    (tmp_path / "long.csv").write_text("\n".join(["meter,time,kW", *rows]))
    stays = [f"{n},2026-01-0{day} 18:00,2026-01-0{day} 23:00,5" for day in (6, 7) for n in names]
    (tmp_path / "log.csv").write_text("\n".join(["station,plug in,plug out,kWh", *stays[::-1]]))
    keys = {
        "base_load": {"file": str(tmp_path / "long.csv"), "home": "meter"},
        "fleet": {"log": str(tmp_path / "log.csv"), "charger_kw": 7},
    }
    case = Study(street({"unused": 1.0}, **keys)).case(0)
    assert case.feeder.meters == ("1.1", "1.2", "1.10")
    assert list(case.homes.profiles_kw[0, 0]) == [1, 3, 2]
    stations = case.groups[0].log.stations
    assert [case.feeder.meters[home] for home in case.draw_devices(0)[0]["home"]] == stations
    assert sorted(stations) == names


def test_the_closest_spelling_wins():
    assert columns_named(["11.2", "1.12 kW"], ["1.12", "11.2", ""]) == ["1.12 kW", "11.2", None]
    assert columns_named(["11.2"], ["1.12", "11.2"]) == [None, "11.2"]
    assert columns_named(["house_7"], ["House7"]) == ["house_7"]


def test_check_tells_of_a_missed_peak_and_of_a_long_gap(street):
    early_kw, late_kw = 1 + np.eye(len(TIMES))[[40, 150]]
    assert "peaks outside them, at 2026-01-05 20:00" in checked(street({"a": early_kw}))
    assert "peaks outside" not in checked(street({"a": late_kw}))
    early_kw[3:7] = np.nan
    assert "longest" not in checked(street({"a": early_kw}))
    late_kw[50:70] = np.nan
    assert "longest lasts 10 hours, in b." in checked(street({"a": early_kw, "b": late_kw}))
