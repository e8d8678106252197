"""The report, its figures, and `gridsim report`."""

import csv
import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from support import basu10, ev9, made_up, mixed_street

import gridsim
from gridsim.experiments.answer import answer
from gridsim.viz import draw, figure_names
from gridsim.viz.report import render_report

LABELS = ["<b>$x^$</b>", "=SUM(A1)", "_under"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    types = ("dwl", "uncontrolled", "timer")
    methods = {label: {"type": kind} for label, kind in zip(LABELS, types, strict=True)}
    out = tmp_path_factory.mktemp("viz") / "ev9"
    gridsim.run(ev9(methods=methods, runs=2, evaluation_days=4), out=out, jobs=1)
    return out


def lettering(report):
    """The pieces of text in each of a report's figures, by the figure's name."""
    found = re.findall(r'<section id="(.+?)">.+?base64,(.+?)"', report, re.DOTALL)
    return {name: set(ElementTree.fromstring(b64decode(svg)).itertext()) for name, svg in found}


def test_report_is_one_offline_file_that_starts_with_the_answer(folder):
    report = (folder / "report.html").read_text("utf-8")
    par = gridsim.Results.read(folder).runs.groupby("method", observed=True).par.mean()
    places = [
        report.index(text)
        for text in ("lowest peak to average", f"{par.iloc[0]:.3f} <", "<img", "pandapower")
    ]
    assert places == sorted(places)
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="(.*?)"', report))
    assert len(report) < 1_000_000
    figures = lettering(report)
    assert {"Transformer load, kW", "18:00", "rating, 16 kVA"} <= figures["load-day"]
    assert {"load-four-days", "learning", "policies"} <= figures.keys()


def test_report_names_the_worst_place_and_time(folder):
    results = gridsim.Results.read(folder)
    worst = results.grid.loc[results.grid.loading_percent.idxmax()]
    report = unescape((folder / "report.html").read_text("utf-8"))
    assert (
        f"{worst.loading_percent:.1f}%, under <code>{worst.method}</code>: trafo 0, "
        f"at {worst.time:%H:%M} on {worst.time.day} {worst.time:%b %Y}."
    ) in report
    assert "bus 'home 9'" in report
    assert f"trafo 0: {worst.loading_percent:.1f}% *" in lettering(report)["map"]


def test_the_map_shows_the_worst_hour_of_the_first_runs(tmp_path):
    methods = {"best": {"type": "optimum"}, "q": {"type": "q_learning", "episodes": 1}}
    grid = {"network": "case5", "losses": "none", "limits": "report"}
    keys = {"generators": "from_network", "slack": None, "demand": [500, 1000, 700], "grid": grid}
    results = gridsim.run(basu10(keys, methods=methods, runs=2), out=tmp_path / "out", jobs=1)
    assert set(results.tables["network_map"].run) == {0}
    branches = results.select("branches", {"run": 0})
    worst = branches.loc[branches.max_loading_percent.idxmax()]
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"under '{worst.method}', at hour {worst.max_loading_time + 1}." in unescape(report)
    assert f"{worst['name']}: {worst.max_loading_percent:.1f}% *" in lettering(report)["map"]


def test_a_run_past_the_scenarios_own_limit_is_hollow_on_the_front():
    results = gridsim.run(basu10(gap=False, limits={"emissions": {"max": 1}}), jobs=1)
    assert results.runs.feasible.all()
    (mark,) = draw(results, "pareto").axes[0].lines
    assert mark.get_markerfacecolor() == "none"


def test_labels_stay_text(folder):
    report = (folder / "report.html").read_text("utf-8")
    assert "<b>" not in report
    assert LABELS[0] in unescape(report)
    shown = lettering(report)["load-day"] & lettering(report)["comparison"]
    assert set(LABELS) <= {text.removesuffix(" *") for text in shown}
    assert "'=SUM(A1)" in (folder / "runs.csv").read_text("utf-8")
    for table in folder.glob("*.csv"):
        cells = [c for row in csv.reader(table.read_text("utf-8-sig").splitlines()) for c in row]
        assert not any(cell.startswith("=") for cell in cells)


def test_figures_draw_the_results_in_each_methods_colour(folder):
    results = gridsim.Results.read(folder)
    _, *lines, crosses = draw(results, "load-day").axes[0].lines
    for label, line in zip(LABELS, lines, strict=True):
        own = results.select("grid", {"method": label, "run": 0})
        assert np.array_equal(line.get_ydata()[::2], own.transformer_kw[:96])
    day = results.select("grid", {"run": 0, "step": range(96)})
    assert sorted(crosses.get_ydata()) == sorted(day.transformer_kw[day.loading_percent > 100])
    curve = draw(results, "learning").axes[0].lines[0]
    assert lines[0].get_color() == curve.get_color()
    assert len({line.get_color() for line in lines}) == 3
    with pytest.raises(gridsim.InputError, match="Did you mean 'learning'"):
        draw(results, "lerning")


def test_report_command_rebuilds_and_exports(cli, tmp_path):
    gridsim.run(basu10(), out=tmp_path / "out", jobs=1)
    (tmp_path / "out/report.html").unlink()
    status, output = cli("report", "out", "--export=png", "--export=SVG", "--export=pdf")
    assert status == 0, output
    assert "<h1>basu10</h1>" in (tmp_path / "out/report.html").read_text("utf-8")
    for name in figure_names(gridsim.Results.read("out")):
        for suffix, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
            assert (tmp_path / f"out/figures/{name}.{suffix}").read_bytes().startswith(start)
    status, output = cli("report", tmp_path)
    assert status == 2
    assert "folder of gridsim's results" in output


def test_study_shows_its_sweep_published_values_and_infeasible_runs():
    published = [{"source": "Table 9 ± 1 *", "method": "q", "values": {"cost": 2_939_800}}]
    methods = {
        label: {"type": "q_learning", "episodes": 2, "shared_layer": False} for label in ("q", "r")
    }
    sweep = {"methods.*.alpha": [0.1, 0.5]}
    results = gridsim.run(basu10(runs=2, methods=methods, sweep=sweep, published=published), jobs=1)
    assert not results.runs.feasible.any()
    report = render_report(results)
    for text in ('"text">Table 9 ± 1 *<', "2,939,800", "Welch", 'class="alarm"'):
        assert text in report
    figures = lettering(report)
    assert {"methods.*.alpha", "hollow: breaks a limit"} <= figures["sweep"]
    assert {"q *", "violation"} <= figures["schedules"]
    assert "hollow: breaks a limit" in figures["pareto"]


def test_a_report_owes_nothing_to_the_users_matplotlibrc():
    results = gridsim.run(ev9(methods={"100%_a": {"type": "timer"}}, detail="grid"), jobs=1)
    assert figure_names(results)[-3:] == ["load-day", "load-duration", "voltage"]
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30}):
        report = render_report(results)
    assert report == render_report(results)
    assert "Raise <code>runs</code> for" in report


def test_each_setting_keeps_its_own_front_and_learning_curve():
    results = gridsim.run(basu10(sweep={"demand": [[1000], [1500]]}), jobs=1)
    (marks,) = draw(results, "pareto").axes[0].lines
    assert list(marks.get_xdata()) == [results.runs.cost.iloc[1]]
    for name, demand in (("learning", "[1000]"), ("learning-2", "[1500]")):
        own = results.select("learning", {"demand": demand})
        assert np.array_equal(draw(results, name).axes[0].lines[0].get_ydata(), own.cost)


def test_one_hour_without_emission_data_and_a_sweep_of_one_value():
    units = [{"name": n, "p_min_mw": 0, "p_max_mw": 90, "a": 0, "b": 2, "c": 0.1} for n in "ab"]
    keys = {"generators": units, "slack": "a", "demand": [100], "grid": {}}
    results = gridsim.run(basu10(keys, runs=2, sweep={"methods.q.alpha": [0.5]}), jobs=1)
    figures = lettering(render_report(results))
    assert list(figures) == ["comparison", "schedules", "learning"]
    assert not any("Emissions" in text for texts in figures.values() for text in texts)


def test_a_learner_whose_first_run_failed_keeps_its_curve():
    results = gridsim.run(basu10(runs=2, detail="none"), jobs=1)
    results.tables = {name: table[table.run > 0] for name, table in results.tables.items()}
    assert figure_names(results) == ["pareto", "learning"]
    curve = draw(results, "learning").axes[0].lines[0]
    assert np.array_equal(curve.get_ydata(), results.learning.cost)


def test_devices_stack_up_to_the_homes_load_and_bills_add_up():
    results = gridsim.run(mixed_street(), jobs=1)
    assert {"bills", "devices", "charge", "voltage"} <= set(figure_names(results))
    day = results.grid[:96]
    kinds = ["base_load_kw", "charging_kw", "pv_kw", "battery_kw", "heat_pump_kw"]
    assert np.allclose(
        draw(results, "devices").panels[0].lines[0].get_ydata()[::2], day[kinds].sum(axis=1)
    )
    assert np.isclose(
        draw(results, "bills").panels[0].lines[0].get_ydata().sum(), results.runs.bill[0]
    )
    assert len(draw(results, "charge").panels) == 3


def test_hosting_capacity_is_drawn_and_told_with_its_spread():
    limits, sweep = {"max_loading_percent": {"max": 100}}, {"fleet.count": [1, 2, 3]}
    scenario = ev9(runs=2, methods={"a": {"type": "timer"}}, limits=limits, sweep=sweep)
    results = made_up(scenario, max_loading_percent=[90, 90, 90, 101, 101, 90])
    assert list(draw(results, "hosting").panels[0].lines[0].get_ydata()) == [100, 50, 0]
    furthest, spread, *_ = answer(results)
    assert "up to `fleet.count` = 1" in furthest and "1 (1 to 2) under `a`" in spread
