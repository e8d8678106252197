import numpy as np
import pandas as pd
from pytest import approx
from support import ROOT, basu10

import gridsim
from gridsim.dispatch import physics

UNITS = pd.read_csv(ROOT / "data/basu10/generators.csv")
B = np.loadtxt(ROOT / "data/basu10/b_matrix.csv", delimiter=",")


def schedule(results):
    return results.agents.pivot(index="step", columns="agent", values="power_mw").to_numpy()


def test_power_balances_in_every_hour():
    b0 = np.linspace(-0.002, 0.003, 10)
    results = gridsim.run(basu10({"grid.b0": b0.tolist(), "grid.b00": 1.5}))
    power = schedule(results)
    loss = np.einsum("hi,ij,hj->h", power, B, power) + power @ b0 + 1.5
    assert results.grid.loss_mw.to_numpy() == approx(loss)
    assert power.sum(axis=1) == approx(results.grid.demand_mw.to_numpy() + loss)


def test_metrics_follow_from_the_schedule():
    results = gridsim.run(basu10())
    p, u, run = schedule(results), UNITS.to_records(), results.runs.iloc[0]
    cost = u.a + u.b * p + u.c * p**2 + abs(u.d * np.sin(u.e * (u.p_min_mw - p)))
    emissions = u.alpha + u.beta * p + u.gamma * p**2 + u.eta * np.exp(u.delta * p)
    limits = np.maximum(p - u.p_max_mw, u.p_min_mw - p)
    excess = np.vstack([limits, abs(np.diff(p, axis=0)) - u.ramp_up_mw])
    excess[excess < 1e-6] = 0
    assert (run.cost, run.emissions) == approx((cost.sum(), emissions.sum()))
    assert run.violation_mw == approx(excess.sum())
    assert run.penalty == approx(1e6 * (excess.sum() + np.count_nonzero(excess)))
    assert not excess[:, 1:].any()


def test_the_network_is_reported_apart_from_the_b_matrix():
    methods = {"q": {"type": "q_learning", "episodes": 3000}}
    grid = gridsim.run(basu10({"grid.network": "case39"}, methods=methods)).grid
    assert (grid.ac_loss_mw.between(1, 15) & (grid.loss_mw > 15)).all()
    assert grid.line_loading_percent.between(1, 100).all()


def test_the_ripples_sine_is_the_c_librarys_to_within_rounding():
    angles = np.append(np.random.default_rng(0).uniform(-60, 60, 2000), np.pi / 2 * np.arange(9))
    assert [physics.abs_sine(angle) for angle in angles] == approx(abs(np.sin(angles)), abs=2e-14)
