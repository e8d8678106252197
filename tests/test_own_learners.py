"""The hooks of users' own learners, which are the same for chargers, generators and controllers."""

import numpy as np
import pandas as pd
import pytest
from support import basu10, ev9, model_of

import gridsim


class Counts:
    episodes = lessons = 0

    def end_episode(self):
        self.episodes += 1

    def tables(self):
        return {"counts": pd.DataFrame({"episodes": [self.episodes], "lessons": [self.lessons]})}


@gridsim.register("counting")
class CountingCharger(Counts, gridsim.Charger):
    def learn(self, reward):
        self.lessons += 1


@gridsim.register("counting")
class CountingGenerator(Counts, gridsim.Generator):
    class Settings(gridsim.Generator.Settings):
        episodes: int = 3

    def decide(self):
        return sum(self.allowed_mw) / 2

    def learn(self, reward):
        self.lessons += 1


@gridsim.register("counting_all")
class CountingController(Counts, gridsim.Controller):
    features = ["power_kw"]

    def act(self, observations):
        return np.ones(len(observations), bool)

    def learn(self, observations):
        self.lessons += observations[0, 0] > 0


@pytest.mark.parametrize(
    ("scenario", "kind", "rows", "lessons"),
    [
        (ev9, "counting", 9, 3 * 28),
        (basu10, "counting", 9, 3 * 24),
        (ev9, "counting_all", 1, 3 * 28),
    ],
)
def test_hooks_are_called_and_tables_are_saved(tmp_path, scenario, kind, rows, lessons):
    methods = {"m": {"type": kind}}
    keys = {"gap": False} if scenario is basu10 else {}
    gridsim.run(scenario(methods=methods, **keys), out=tmp_path / "out", jobs=1)
    counts = gridsim.Results.read(tmp_path / "out").tables["counts"]
    assert counts[["episodes", "lessons"]].values.tolist() == [[3, lessons]] * rows


@pytest.mark.parametrize(
    ("hook", "value", "words"),
    [
        ("tables", {"../grid": []}, "gave the name"),
        ("tables", {"grid": []}, "gave the name"),
        ("act", np.ones(3), "each of the 9 devices"),
        ("act", np.full(9, np.nan), "a finite power"),
    ],
)
def test_what_cannot_be_used_is_refused(hook, value, words):
    model = model_of(ev9(methods={"m": {"type": "counting_all"}}, evaluation_days=1))
    setattr(model.batch.controller, hook, lambda *_: value)
    with pytest.raises(gridsim.RunError, match=words):
        model.evaluate()


def test_a_charger_for_cars_has_no_hooks_on_other_devices():
    ended = []

    @gridsim.register("for_cars")
    class ForCars(gridsim.Charger):
        learns = True

        def decide(self):
            return True

        def end_episode(self):
            ended.append(self.index)

        def tables(self):
            return {"mine": pd.DataFrame({"value": [1]})}

    keys = {"pv": {}, "training_days": 1, "evaluation_days": 1}
    results = gridsim.run(ev9(methods={"m": {"type": "for_cars"}}, **keys), jobs=1)
    assert len(results.tables["devices"]) == 18
    assert ended == list(results.tables["mine"].agent) == list(range(9))
