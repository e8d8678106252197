"""The Mesa path and the compiled loop are one simulation."""

import gc
import weakref

import numpy as np
import pytest
from support import assert_same_results, basu10, ev9, model_of

import gridsim
from gridsim.charging import assembly
from gridsim.charging.agents import DwlCharger
from gridsim.dispatch.agents import QLearningGenerator
from gridsim.engine.columns import Columns
from gridsim.registry import agent_classes

both_kinds = pytest.mark.parametrize("scenario", [basu10, ev9])
# How the compiled loop knows what it need not work out.
REMEMBERED = ("seal", "seals", "same_hours", "rival")


def arrays(state):
    if isinstance(state, np.ndarray):
        names = state.dtype.names
        yield from [state[name] for name in names if name not in REMEMBERED] if names else [state]
    elif isinstance(state, Columns):
        yield from state.arrays.values()
    elif isinstance(state, tuple):
        for part in state:
            yield from arrays(part)


@both_kinds
@pytest.mark.parametrize("engine", ["mesa", "compiled"])
def test_every_engine_gives_the_same_results(scenario, engine):
    assert_same_results(gridsim.run(scenario()), gridsim.run(scenario(engine=engine)))


@both_kinds
def test_a_learners_later_runs_stay_in_the_compiled_loop_and_give_the_same_results(scenario):
    models = [model_of(scenario(engine=engine), run=1) for engine in ("auto", "mesa")]
    outcomes = [model.perform() for model in models]
    assert models[0].steps == 0 < models[1].steps
    assert outcomes[0].tables["agents"].equals(outcomes[1].tables["agents"])


def test_a_change_that_the_rules_for_plain_cars_would_miss_is_refused():
    devices = model_of(ev9()).street.devices
    devices[0].discharge_kw, devices[0].rated_kw = 0.0, 3.0
    with pytest.raises(ValueError, match="read-only"):
        devices[0].discharge_kw = 3.0
    with pytest.raises(ValueError, match="read-only"):
        devices["taper_kwh"][:] = 10.0


def test_rules_that_are_compiled_for_plain_cars_give_the_results_of_the_general_ones(monkeypatch):
    fleet = {"count": 9, "min_kw": 0.5, "arrive": {"mean": "18:00", "sd_minutes": 200}}
    methods = {name: {"type": name} for name in ("dwl", "valley_filling", "probabilistic")}
    scenario = ev9(fleet=fleet, methods=methods)
    assert model_of(ev9()).street.devices.fixed
    plain = gridsim.run(scenario, jobs=1)
    monkeypatch.setattr(assembly, "_has_plain_cars", lambda case: False)
    assert not model_of(ev9()).street.devices.fixed
    assert_same_results(plain, gridsim.run(scenario, jobs=1))


@both_kinds
def test_every_engine_learns_the_same_tables(scenario):
    mesa, compiled = (model_of(scenario(engine=engine)) for engine in ("mesa", "compiled"))
    mesa.train()
    compiled.train()
    assert mesa.steps > 0 == compiled.steps
    for ours, theirs in zip(arrays(mesa.rules.state), arrays(compiled.rules.state), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@both_kinds
def test_training_may_switch_paths_midway(scenario):
    whole, pieces = model_of(scenario()), model_of(scenario())
    whole.train()
    pieces.train(1)
    for _ in range(5):
        pieces.step()
    pieces.train()
    assert whole.learning_curve().equals(pieces.learning_curve())


@both_kinds
def test_a_seed_repeats_and_runs_differ(scenario):
    first = gridsim.run(scenario(runs=2))
    assert_same_results(first, gridsim.run(scenario(runs=2)))
    objective = first.learning.columns[3]
    run_0, run_1 = (first.learning[first.learning.run == n][objective].tolist() for n in (0, 1))
    assert run_0 != run_1
    assert run_0 != gridsim.run(scenario(seed=2)).learning[objective].tolist()


@both_kinds
def test_recorded_history_does_not_change(scenario):
    model = model_of(scenario())
    model.train()
    tables = model.evaluate().tables
    copies = {name: table.copy() for name, table in tables.items()}
    model.train(5)
    model.evaluate()
    assert all(tables[name].equals(copies[name]) for name in tables)


def test_a_subclass_is_obeyed(monkeypatch):
    class Idle(DwlCharger):
        def decide(self):
            return False

    monkeypatch.setitem(agent_classes("charging"), "idle", Idle)
    results = gridsim.run(ev9(engine="compiled", methods={"idle": {"type": "idle"}}))
    assert results.agents.power_kw.max() == 0
    assert results.learning.unserved_kwh.tolist() == [90, 90, 90]
    assert "Idle.decide" in results.notices[0]


def test_a_patched_class_is_obeyed(monkeypatch):
    monkeypatch.setattr(QLearningGenerator, "decide", lambda self: 77.0)
    agents = gridsim.run(basu10(engine="compiled")).agents
    assert set(agents[agents.agent != "G1"].power_mw) == {77.0}


def test_a_patched_instance_is_obeyed():
    model, rewards = model_of(basu10()), []
    model.generators[4].learn = rewards.append
    model.train()
    assert len(rewards) == 30 * 24


@both_kinds
def test_a_simpy_process_runs_in_training(scenario):
    model, times = model_of(scenario()), []

    def watch():
        while True:
            yield model.env.timeout(10)
            times.append((model.env.now, model.steps))

    model.env.process(watch())
    model.train()
    assert times[:2] == [(10, 11), (20, 21)]
    assert "SimPy" in model.notices[0]


@both_kinds
def test_a_closed_model_is_freed(scenario):
    with model_of(scenario()) as model:
        model.train()
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
