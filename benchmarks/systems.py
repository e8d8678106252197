"""Random dispatch systems of any size, for measuring on what gridsim was not built on."""

from copy import deepcopy

import numpy as np
import pandapower as pp
import pandas as pd
from harness import ROOT
from pandapower.networks import case118

import gridsim


def random_scenario(units, hours, *, draw=0, ramp=0.3, losses=False, zones=0, **keys):
    """Units of 30 to 500 MW with valve points, that ramp about this share of their range an hour.

    Each day's demand swings as far as the ramps allow with two fifths to spare, and at most
    between a fifth and four fifths of the range. Losses are about 2%, from a dense B-matrix.
    Each unit has this many prohibited zones, which are half a ramp wide.
    """
    random = np.random.default_rng(draw)
    high_mw = random.uniform(30, 500, units)
    low_mw = high_mw * random.uniform(0.1, 0.4, units)
    ramp_mw = ramp * (high_mw - low_mw) * random.uniform(0.6, 1.4, units)
    columns = {
        "p_min_mw": low_mw,
        "p_max_mw": high_mw,
        "ramp_up_mw": ramp_mw,
        "ramp_down_mw": ramp_mw,
        "a": random.uniform(100, 900, units),
        "b": random.uniform(6, 14, units),
        "c": random.uniform(0.5, 3, units) / high_mw,
        "d": random.uniform(0.4, 1, units) * high_mw,
        "e": random.uniform(0.035, 0.085, units),
        "alpha": random.uniform(20, 100, units),
        "beta": random.uniform(-0.5, 0.5, units),
        "gamma": random.uniform(1, 4, units) / high_mw,
    }
    rows = [{name: float(values[n]) for name, values in columns.items()} for n in range(units)]
    for row in rows if zones else ():
        places = (np.arange(zones) + random.uniform(0.1, 0.5, zones)) / zones
        starts_mw = row["p_min_mw"] + places * (row["p_max_mw"] - row["p_min_mw"])
        edges_mw = zip(starts_mw, starts_mw + row["ramp_up_mw"] / 2, strict=True)
        row["prohibited_mw"] = "; ".join(f"{start:.1f}-{end:.1f}" for start, end in edges_mw)
    phase = 2 * np.pi * np.arange(hours) / 24
    swing = min(0.3, 0.6 * ramp * 24 / (2 * np.pi))
    loading = 0.5 - swing * np.cos(phase) * (0.9 + 0.1 * np.cos(phase / 7))
    b_matrix = 0.02 * (np.diag(1 / high_mw) + 1 / high_mw.sum())
    system = {
        "generators": [{"name": f"U{n + 1}", **row} for n, row in enumerate(rows)],
        "demand": (low_mw.sum() + loading * (high_mw - low_mw).sum()).tolist(),
        "grid": {"b_matrix": b_matrix.tolist()} if losses else {},
    }
    return gridsim.load(ROOT / "scenarios/basu5.yaml", system | keys)


def rated_grid(scenario, path):
    """The keys that spread the units over case118, which is saved with tight ratings.

    Each line can carry what it does when the units share the peak evenly, and 1% of the peak more.
    """
    net, units, peak_mw = case118(), pd.DataFrame(scenario.generators), max(scenario.demand)
    buses = np.random.default_rng(0).permutation(net.bus.index)[: len(units)]
    trial, range_mw = deepcopy(net), units.p_max_mw - units.p_min_mw
    share = (peak_mw - units.p_min_mw.sum()) / range_mw.sum()
    trial.load["scaling"], trial.gen["p_mw"] = peak_mw / net.load.p_mw.sum(), 0.0
    pp.create_sgens(trial, buses, units.p_min_mw + share * range_mw)
    pp.rundcpp(trial)
    rating_mw = trial.res_line.p_from_mw.abs() + 0.01 * peak_mw
    net.line["max_i_ka"] = rating_mw / 3**0.5 / net.bus.vn_kv[net.line.from_bus].to_numpy()
    pp.to_json(net, str(path))
    places = {name: f"bus {bus}" for name, bus in zip(units.name, buses, strict=True)}
    return {"network": str(path), "losses": "none", "generators": places}


def varied_days(day_mw, days, draw):
    """The day times a level from 0.9 to 1.03, with 1.5% of noise that is smooth over the hours.

    No hour passes the day's own peak by more than 4%, which the units might not meet.
    """
    random = np.random.default_rng(draw)
    windows = np.lib.stride_tricks.sliding_window_view(random.normal(size=(days, 28)), 5, axis=1)
    noise = 0.015 * windows.sum(axis=2) / 5**0.5
    varied_mw = day_mw * random.uniform(0.9, 1.03, (days, 1)) * (1 + noise)
    return np.minimum(varied_mw, 1.04 * day_mw.max()).round().ravel()
