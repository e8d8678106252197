"""Inputs that carry names or dates are matched by them, and not by their order."""

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
import yaml
from pytest import approx

import gridsim
from gridsim.cli.checking import describe
from gridsim.dispatch.case import DispatchCase
from gridsim.experiments.study import Study

PRICES = {"Ash": 10, "Birch": 30, "Cedar": 20}
UNITS = [
    {"name": name, "p_min_mw": 0, "p_max_mw": 200, "a": 0, "b": price, "c": 0.01}
    for name, price in PRICES.items()
]


def triangle():
    """Ash is cheapest, but its lines are weak. A wind farm stands beside the load."""
    net = pp.create_empty_network()
    pp.create_buses(net, 4, 110, name=[f"Bus {number}" for number in range(1, 5)])
    for start, end, mw in ((0, 3, 40), (0, 1, 40), (1, 3, 300), (2, 3, 300)):
        ka = mw / 110 / 3**0.5
        pp.create_line_from_parameters(net, start, end, 1, 0.1, 1, 0, ka, max_loading_percent=100)
    limits = {"min_p_mw": 0, "max_p_mw": 200, "controllable": True}
    rows = {
        "Cedar": ("gen", pp.create_gen(net, 2, 0, name="CEDAR", **limits)),
        "Ash": ("gen", pp.create_gen(net, 0, 0, name="Ash", **limits)),
        "Birch": ("ext_grid", pp.create_ext_grid(net, 1, name="Birch", min_p_mw=0, max_p_mw=200)),
    }
    for name, (table, row) in rows.items():
        pp.create_poly_cost(net, row, table, PRICES[name], cp2_eur_per_mw2=0.01)
    pp.create_load(net, 3, 150)
    return net


@pytest.fixture
def load(tmp_path):
    def scenario(net=None, places=None, **keys):
        if net:
            pp.to_json(net, tmp_path / "net.json")
            keys["grid"] = {"network": "net.json", "losses": "none", "generators": places or {}}
        for key, value in [*keys.items(), *keys.get("renewables", {}).items()]:
            if isinstance(value, pd.Series):
                value.rename("power_mw").to_csv(tmp_path / f"{key}.csv")
                (keys if key in keys else keys["renewables"])[key] = f"{key}.csv"
        given = {"kind": "dispatch", "generators": UNITS, "demand": [150]} | keys
        given["methods"] = {"best": {"type": "optimum"}}
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(given))
        return gridsim.load(tmp_path / "s.yaml")

    return scenario


def cost(scenario):
    return gridsim.run(scenario, jobs=1).runs.cost[0]


def hourly(start, values):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq="h", name="time"))


def test_units_are_the_generators_of_their_names(load):
    pp.rundcopp(net := triangle())
    assert net.res_line.loading_percent.max() == approx(100)
    assert cost(load(triangle())) == approx(net.res_cost, rel=1e-6)
    assert ["Cedar", "2", "Bus", "3"] in [
        line.split()[:4] for line in "\n".join(describe(Study(load(triangle())))).splitlines()
    ]


def test_a_unit_that_takes_a_generator_of_another_name_is_noticed(load):
    (net := triangle()).gen.loc[0, "name"] = "Elm"
    assert "take them in order: Cedar is Elm." in DispatchCase(load(net)).notices[-1]


@pytest.mark.parametrize("generators", [UNITS, "from_network"])
@pytest.mark.parametrize("place", ["farm", "Bus 1", "bus 0"])
def test_a_renewable_takes_the_place_of_the_networks_own_farm(load, place, generators):
    pp.create_sgen(net := triangle(), 0, 25, name="farm", controllable=False)
    keys = {"renewables": {"farm": [10]}, "generators": generators}
    found = cost(load(net, {"farm": place}, **keys))
    net.sgen["p_mw"] = 10.0
    pp.rundcopp(net)
    assert found == approx(net.res_cost, rel=1e-6)


def test_an_index_that_reads_like_another_buss_name_is_noticed(load):
    case = DispatchCase(load(triangle(), {"wind": "bus 3"}, renewables={"wind": [10]}))
    assert "The bus called 'Bus 3' is `bus 2`." in case.notices[-1]


def test_a_dated_series_is_taken_at_the_demands_dates(load, caplog):
    def wind_mw(start, hours):
        keys = {"renewables": {"wind": hourly(start, np.arange(hours) + 1.0)}}
        case = DispatchCase(load(demand=hourly("2026-03-15", [150.0] * 48), **keys))
        return list(case.system.limits.available_mw[:, -1])

    assert wind_mw("2026-03-14 18:00", 100) == list(range(7, 55))
    assert "other dates" not in caplog.text
    assert wind_mw("2019-03-15", 48) == list(range(1, 49))
    assert "renewables.wind has other dates" in caplog.text
    with pytest.raises(gridsim.InputError, match="has no value for 2026-03-16 18:00"):
        wind_mw("2026-03-14 18:00", 48)
    with pytest.raises(gridsim.InputError, match="begins at hour 18 of the day"):
        wind_mw("2019-03-14 18:00", 48)


def test_series_that_pair_by_row_begin_at_one_hour(load):
    def numbered(first):
        return pd.Series(50.0, pd.Index((np.arange(24) + first - 1) % 24 + 1, name="hour"))

    from_zero = pd.Series(150.0, pd.RangeIndex(24, name="hour"))
    DispatchCase(load(demand=from_zero, reserve_mw=numbered(1)))
    with pytest.raises(gridsim.InputError, match="begins at hour 7 of the day"):
        DispatchCase(load(demand=from_zero, reserve_mw=numbered(7)))
    days = {"demand": "2026-03-15", "training_demand": "2026-03-01 06:00"}
    with pytest.raises(gridsim.InputError, match="training_demand: begins at hour 6 of the day"):
        DispatchCase(load(**{key: hourly(start, [150.0] * 48) for key, start in days.items()}))


@pytest.mark.parametrize("spell", [str.upper, lambda name: name[:2]])
def test_a_b_matrix_in_another_order_is_refused_however_it_is_spelt(load, tmp_path, spell):
    def read(names):
        labels = list(map(spell, names))
        pd.DataFrame(np.diag([1e-5, 2e-5, 3e-5]), labels, labels).to_csv(tmp_path / "b.csv")
        return DispatchCase(load(grid={"b_matrix": "b.csv"}))

    assert read(PRICES).system.b_matrix[2, 2] == 3e-5
    with pytest.raises(gridsim.InputError, match="another order"):
        read(reversed(PRICES))
