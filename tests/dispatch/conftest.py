import numpy as np
import pandapower as pp
import pytest

import gridsim
from gridsim.scenario.yaml_text import parse_yaml


@pytest.fixture
def scenario_of(tmp_path):
    """Load a dispatch scenario from its keys."""

    def load(**keys):
        (path := tmp_path / "made.yaml").write_text("kind: dispatch")
        return gridsim.load(path, keys)

    return load


@pytest.fixture
def saved(tmp_path):
    """Save a network, and give its path."""

    def save(net):
        pp.to_json(net, path := str(tmp_path / "own.json"))
        return path

    return save


@pytest.fixture
def pair():
    """A dear slack and a cheap unit, whose figures can be worked out on paper."""
    common = "ramp_up_mw: 50, ramp_down_mw: 50, c: 0, alpha: 0, gamma: 0"
    return parse_yaml(
        f"""
        - {{name: S, p_min_mw: 0, p_max_mw: 200, a: 0, b: 10, beta: 1, {common}}}
        - {{name: A, p_min_mw: 0, p_max_mw: 100, a: 5, b: 2, beta: 3, {common}}}
        """
    )


@pytest.fixture
def excess_mw():
    """The worst breach of any limit or of the balance, from the agents' table alone."""

    def worst(results, units):
        breaches = []
        for key, rows in results.agents.groupby(["method", "run"], observed=True):
            power = rows.power_mw.to_numpy().reshape(-1, len(units))
            grid = results.grid.set_index(["method", "run"]).sort_index().loc[[key]]
            change = np.diff(power, axis=0, prepend=[units["initial_mw"]])
            breaches += [
                abs(power.sum(axis=1) - grid.demand_mw - grid.loss_mw).max(),
                np.max([power - units["p_max_mw"], units["p_min_mw"] - power]),
                np.nanmax(
                    [change - units["ramp_up_mw"], -change - units["ramp_down_mw"], 0 * power]
                ),
            ]
        return max(breaches)

    return worst
