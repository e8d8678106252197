"""What the page does to a model, and draws of it, without a browser."""

from contextlib import closing
from threading import Event

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from support import ROOT, basu10, ev9, mixed_street

import gridsim
from gridsim.experiments.cells import time_text
from gridsim.viz import draw, figure_names
from gridsim.viz.chart import Chart
from gridsim.viz.live import kinds
from gridsim.viz.live.session import Session
from gridsim.viz.live.view import Choice


def game(kind, tmp_path):
    path = tmp_path / "game.yaml"
    path.write_text(f"kind: {kind}\nmethods: {{q: {{type: q_learning, episodes: 50}}}}")
    return gridsim.load(path)


def panels(session, tab, **choice):
    """By the start of their titles."""
    snapshot = session.snapshot(Choice(session.view.tabs.index(tab), **choice))
    return {panel.title.partition(":")[0]: panel for panel in snapshot.panels}


def draw_every_tab(session):
    shown = {k: panel for tab in session.view.tabs for k, panel in panels(session, tab).items()}
    return {title: panel.draw() for title, panel in shown.items()}


@pytest.mark.parametrize("kind", ["charging", "dispatch", "bar", "deep_sea_treasure"])
def test_steps_then_running_to_the_end_equal_a_plain_run(kind, tmp_path):
    scenario = {"charging": ev9, "dispatch": basu10}.get(kind, lambda: game(kind, tmp_path))()
    results = gridsim.run(scenario, jobs=1)
    with closing(Session(scenario).open()) as session:
        draw_every_tab(session)
        for _ in range(session.simulation.steps_per_episode + 6):
            session.step()
        assert all(c.data_url() for c in draw_every_tab(session).values() if isinstance(c, Chart))
        session.finish()
        assert not session.running
        metrics, _ = session.simulation.measure()
    shared = [m.name for m in session.view.case.metrics if m.name in metrics]
    assert [metrics[name] for name in shared] == results.runs.loc[0, shared].tolist()
    if kind in ("bar", "deep_sea_treasure"):
        assert all(draw(results, name).axes for name in figure_names(results))


def test_the_uncontrolled_line_is_the_uncontrolled_method():
    reference = gridsim.run(ev9(methods={"u": {"type": "uncontrolled"}}), jobs=1).grid
    with closing(Session(ev9()).open()) as session:
        session.step()
        session.train(2)
        for _ in range(60):
            session.step()
        _, uncontrolled, own, *_ = panels(session, "Grid")["Transformer load"].draw().axes[0].lines
    assert np.allclose(uncontrolled.get_ydata()[:120:2], reference.transformer_kw[:60])
    assert not np.allclose(own.get_ydata()[:120:2], reference.transformer_kw[:60])


def test_a_kind_without_a_view_gets_the_generic_page(monkeypatch, tmp_path):
    monkeypatch.delitem(kinds.VIEWS, "bar")
    with closing(Session(game("bar", tmp_path)).open()) as session:
        session.train(20)
        session.step()
        assert list(session.snapshot(None).readings) == ["Utility"]
        assert len(draw_every_tab(session)["Learning curve"].axes[0].lines[0].get_xdata()) == 20


def test_one_methods_inputs_never_reach_another():
    scenario = ev9(methods={"a": {"type": "dwl"}, "b": {"type": "dwl", "alpha": 0.5}})
    answers = {"methods.a.alpha": "0.9", "method": "b", "fleet.count": "4"}
    with closing(Session(scenario, **answers).open()) as session:
        assert (session.simulation.method.alpha, len(session.simulation.agents)) == (0.5, 4)


@pytest.mark.parametrize(
    ("answers", "start", "advice"),
    [
        ({"fleet.count": "10", "seed": "2"}, "Cars: there are 10", "“Homes”"),
        ({"fleet.count": "[3"}, "Cars: should be", "'[3'"),
        ({"methods.dwl.alpha": "0,5"}, "Learning rate: should be", "commas"),
        ({"training_days": "500"}, "Training days: the trace has", "“Evaluation days”"),
    ],
)
def test_a_wrong_value_is_blamed_on_its_box(answers, start, advice):
    message = str(Session(ev9(), **answers).open().error)
    assert message.startswith(start) and advice in message
    assert "yaml" not in message.lower()


@pytest.mark.parametrize("kind", ["charging", "dispatch"])
def test_the_worst_place_and_time_are_those_of_the_results(kind):
    scenario = ev9() if kind == "charging" else basu10({"grid.network": "case39"}, gap=False)
    with closing(Session(scenario).open()) as session:
        session.finish()
        branches = session.simulation.measure()[1]["branches"]
        shown = panels(session, "Network", moment="At the peak loading")
    worst = branches.loc[branches.max_loading_percent.idxmax()]
    _, percent, where, when = shown["The worst so far"].draw().iloc[0]
    assert percent.removesuffix(" *") == f"{worst.max_loading_percent:.1f}"
    assert worst["name"] in where
    assert when == time_text(worst.max_loading_time, scenario)
    assert shown["The network"].title.endswith(when)
    assert next(iter(shown["The network"].draw().names)).startswith(where)


def test_one_agents_table_explains_its_decision():
    with closing(Session(ev9()).open()) as session:
        session.train(3)
        for _ in range(40):
            session.step()
        agent = next(a for a in session.simulation.chargers if a.winner in a.policies)
        shown = panels(session, "Agents", agent=str(agent.index))
        rows = shown["Its policies in this step"].draw().set_index("Policy")
        assert rows.index[rows.Wins == "✓"].tolist() == [agent.winner]
        state = agent.winner, int(rows.State[agent.winner])
        assert rows.W[agent.winner] == f"{agent.w_values().w[state]:z.3f}"
        links = session.simulation.transfers
        sent = shown["Its messages so far"].draw()["Q sent"].str.replace(",", "").astype(int)
        assert sent.sum() == links.q_messages[links.sender == agent.index].sum() > 0
        assert list(panels(session, "Agents", agent="9")) == ["Agent"]


def test_every_kind_of_device_is_shown_in_a_street_with_no_cars():
    with closing(Session(mixed_street(fleet={"count": 0})).open()) as session:
        for _ in range(3):
            session.step()
        drawn = draw_every_tab(session)
        states = [panels(session, "Agents", agent=n)["Its state"].draw() for n in "024"]
    assert "solar" in drawn["The devices' power"].notes
    assert len(drawn["How full the stores are"].panels) == 2
    assert {state.Now[0] for state in states} == {"heat_pump", "battery", "pv"}


def test_a_networks_own_series_are_not_taken_for_homes(tmp_path):
    net = pp.from_json(ROOT / "data/feeders/lv9.json")
    pp.create_sgen(net, net.load.bus.iloc[0], 0.002)
    pp.to_json(net, str(tmp_path / "net.json"))
    hours = pd.date_range("2016-01-01", "2016-04-01", freq="h", name="time")
    pd.DataFrame({"sun": 0.5}, hours).to_csv(tmp_path / "sun.csv")
    profiles = {"generators": "*", "scaling": str(tmp_path / "sun.csv")}
    scenario = ev9(grid={"network": str(tmp_path / "net.json"), "profiles": profiles})
    with closing(Session(scenario).open()) as session:
        session.step()
        assert len(session.simulation.solver.flow.voltage_pu) > 9
        chart = panels(session, "Network")["The homes' voltages along the feeder"].draw()
    assert len(chart.panels[0].lines[0].get_xdata()) == 9


def test_a_failing_agent_stops_the_page_with_its_message():
    with closing(Session(basu10()).open()) as session:
        session.simulation.generators[0].decide = lambda: 1 / 0
        session.finish()
        assert "ZeroDivisionError" in str(session.error)
        assert not session.running


def test_train_after_some_steps_offers_what_is_left():
    with closing(Session(basu10(gap=False)).open()) as session:
        for _ in range(24 + 5):
            session.step()
        assert session.episodes_to_offer() == 29
        session.train(29)
        assert session.simulation.episodes_trained == session.episodes_to_offer() == 30


def test_the_uncontrolled_line_keeps_up_when_run_to_end_is_stopped(monkeypatch):
    with closing(Session(ev9(training_days=9)).open()) as session:
        model, (reference,) = session.simulation, session.view.recorder.others.values()
        session.step()
        train = model.train
        monkeypatch.setattr(model, "train", lambda days: (train(days), days and session.stop()))
        session.finish()
        session.step()
        assert (model.learning, model.episodes_trained) == (True, 2)
        assert reference.street.now["step"] == model.street.now["step"]
        (moment,) = session.view.moments
        assert np.isclose(*moment.transformer_kw.values())  # at noon no car is home


def test_the_page_does_not_wait_for_the_pareto_front(monkeypatch):
    found, front = Event(), pd.DataFrame({"cost": [1], "emissions": 2, "best_compromise": True})
    with closing(Session(basu10()).open()) as session:
        monkeypatch.setattr(session.view.case, "pareto_front", lambda: found.wait(60) and front)
        session.changed.clear()
        assert session.snapshot(Choice()).panels[1].title.endswith("finding it")
        found.set()
        assert session.changed.wait(60)
        assert session.snapshot(Choice()).panels[1].draw().axes[0].lines[0].get_ydata() == [2]


def test_a_step_asks_for_no_frame_before_it_is_taken():
    with closing(Session(ev9()).open()) as session:
        asked = []
        session.view.record = lambda: asked.append(session.changed.is_set())
        session.changed.clear()
        session.step()
        assert asked == [False] and session.changed.is_set()
