"""The compile cache never stops a run, and the rules also run as plain Python."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from gridsim_adapters.vector import ChargingVectorEnv
from support import ROOT, basu10, ev9

import gridsim

DRAW = """
import numpy as np
from gridsim.engine.random import uniform
print(uniform(np.zeros(1, np.uint64), 0), sum(uniform.callable.stats.cache_hits.values()))
"""
FIRST_DRAW = (0xE220A8397B1DCDAF >> 11) / 2**53  # SplitMix64's first output from a seed of 0


def python(code, *arguments, **variables):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code, *arguments]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def loads_from(cache):
    draw, hits = python(DRAW, NUMBA_CACHE_DIR=str(cache)).split()
    assert float(draw) == FIRST_DRAW
    return hits == "1"


def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path):
    def zeroed(data):
        return data[:1500] + bytes(200) + data[1700:]

    assert not loads_from(tmp_path)
    for pattern, damage in [("*.nbi", lambda data: data[:40]), ("*.nbc", zeroed)]:
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert [loads_from(tmp_path), loads_from(tmp_path)] == [False, True]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert not loads_from(tmp_path / "file/cache")
    loads_from(tmp_path / "cache")
    (index,) = tmp_path.rglob("*.nbi")
    index.unlink()
    for blocked in (index, index.with_name("gridsim.engine.random.uniform.lock")):
        blocked.unlink(missing_ok=True)
        blocked.mkdir()  # permissions would not stop root
    assert not loads_from(tmp_path / "cache")


def short_runs():
    learner = {"methods": {"q": {"type": "q_learning", "episodes": 3}}}
    both = {"methods": learner["methods"] | {"c": {"type": "counterfactual", "episodes": 2}}}
    games = [ROOT / f"scenarios/studies/{name}.yaml" for name in ("bar", "deep_sea_treasure")]
    scenarios = [ev9(training_days=1, evaluation_days=1), basu10(gap=False, **both)]
    scenarios += [gridsim.load(game, learner | {"runs": 1, "sweep": None}) for game in games]
    runs = pd.concat(gridsim.run(scenario, jobs=1).runs for scenario in scenarios)
    streets = ChargingVectorEnv(scenarios[0], 2)
    streets.reset(seed=0)
    steps = [streets.step(np.eye(2, 9, step % 9))[:2] for step in range(40)]
    numbers = runs.select_dtypes("number").drop(columns="train_s").to_numpy(float)
    return np.concatenate([numbers, *steps[-1]], axis=None)


def test_plain_python_gives_the_compiled_results(tmp_path):
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['short_runs']().dump(sys.argv[2])"
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    python(code, __file__, tmp_path / "runs", NUMBA_DISABLE_JIT="1", PYTHONPATH=path)
    assert pd.read_pickle(tmp_path / "runs") == pytest.approx(short_runs(), nan_ok=True)
