import shutil
import subprocess
import sys
from pathlib import Path

import pandapower as pp
import pytest

import gridsim
from gridsim.grid import cache
from gridsim.registry import case_class

ROOT = Path(__file__).parents[2]
CHECK = """
import sys
from pathlib import Path
from gridsim.cli import main
from gridsim.grid import cache
cache.CACHE_ROOT = Path(sys.argv[2])
try:
    main(["check", sys.argv[1]])
finally:
    slow = {"pandapower", "matplotlib", "scipy.stats", "numba.np.polynomial"}
    print(sorted(slow & sys.modules.keys()))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_ROOT", tmp_path)
    return tmp_path / "networks"


def case_of(name, **overrides):
    scenario = gridsim.load(ROOT / f"scenarios/{name}.yaml", overrides)
    return case_class(scenario.kind)(scenario)


@pytest.mark.parametrize("name", ["ev9", "basu10"])
def test_a_second_check_says_the_same_without_the_slow_libraries(name, cli, tmp_path):
    path = str(ROOT / f"scenarios/{name}.yaml")
    _, first = cli("check", path)
    second = subprocess.check_output([sys.executable, "-c", CHECK, path, tmp_path], text=True)
    assert second == f"{first}[]\n"


def test_an_edited_network_is_read_again(tmp_path):
    path = shutil.copy(ROOT / "data/feeders/lv9.json", tmp_path)
    for _ in range(2):
        feeder = case_of("ev9", **{"grid.network": path}).feeder
        assert feeder.ratings_kva.tolist() == [16]
        assert isinstance(feeder.net, pp.pandapowerNet)
    net = pp.from_json(path)
    net.trafo.sn_mva *= 2
    pp.to_json(net, path)
    assert case_of("ev9", **{"grid.network": path}).feeder.ratings_kva.tolist() == [32]


def test_a_kept_network_converts_to_power_grid_model_as_a_new_one_does():
    first, kept = (case_of("ev9", **{"grid.solver": "power_grid_model"}) for _ in range(2))
    assert kept.feeder.net.trafo.tap_side.dtype is first.feeder.net.trafo.tap_side.dtype


def test_an_entry_serves_only_its_own_inputs_and_program(monkeypatch):
    monkeypatch.setattr(cache, "FILES", 1)
    values = iter(range(9))

    def ask(key):
        return cache.cached(lambda: next(values), key)

    assert [ask(key) for key in "aabba"] == [0, 0, 1, 1, 2]
    monkeypatch.setattr(cache, "_PROGRAM", "another version")
    assert ask("a") == 3


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:30] + b[31:]])
def test_a_damaged_entry_is_built_again(folder, damage):
    values = iter(range(9))
    for expected in (0, 1):
        assert cache.cached(lambda: next(values)) == expected
        (path,) = folder.iterdir()
        path.write_bytes(damage(path.read_bytes()))


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.touch()
    assert cache.cached(lambda: 7) == 7
