"""Single figures, on awkward numbers and labels."""

from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import stats
from support import ev9

from gridsim.grid.maps import map_layout, map_table
from gridsim.grid.monitored import Element
from gridsim.viz.axes import short_labels
from gridsim.viz.figures.charging import transformer_load
from gridsim.viz.figures.comparison import method_metrics, sweep_curves
from gridsim.viz.figures.dispatch import Schedule, schedules
from gridsim.viz.figures.learning import learning_curves, moving_average
from gridsim.viz.figures.network import network_state
from gridsim.viz.style import Look

LONG = [f"a label that goes on and on, with alpha {n} in its middle, and on again" for n in (1, 2)]
TIMES = pd.date_range("2016-02-19 12:00", periods=24, freq="h")


def looks(labels):
    return {label: Look(f"C{place}") for place, label in enumerate(labels)}


def key(chart):
    return [text.get_text() for text in chart.legends[0].texts]


def load_chart(**load_kw):
    return transformer_load(pd.DataFrame(load_kw, TIMES), pd.Series(1.0, TIMES), 16, looks(load_kw))


def assert_legible(chart):
    """By matplotlib's own measure, no lettering is cut off, or touches other lettering."""
    chart.draw_without_rendering()
    renderer, parts = FigureCanvasAgg(chart).get_renderer(), [*chart.legends]
    for axes in chart.panels:
        assert len(axes.get_xticks()) > 1
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
            parts += [label for place, label in ticks if low <= place <= high]
        parts += [axes.xaxis.label, axes.yaxis.label]
    shown = [part for part in parts if part in chart.legends or part.get_text()]
    boxes = [part.get_window_extent(renderer) for part in shown]
    assert all(chart.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("seed", range(3))
def test_lettering_fits_at_any_magnitude(seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"method": pd.Categorical(LONG * 6), "within": True})
    runs["file"] = pd.Categorical(
        [f"data/households {n // 2 % (3 + 3 * seed)}.csv" for n in range(12)]
    )
    runs["narrow"] = 2.5e6 * (1 + 10.0 ** -rng.integers(1, 3) * rng.random(12))
    runs["vast"] = 10 ** rng.uniform(-3, 20, 12)
    runs["signed"] = rng.normal(0, 10.0 ** rng.integers(-4, 7), 12)
    runs["rounding"] = 1.414 + 1e-12 * rng.random(12)
    metrics = {name: name for name in runs.columns[3:]}
    assert_legible(method_metrics(runs, metrics, looks(LONG), {}))
    assert_legible(sweep_curves(runs, "file", metrics, looks(LONG), {}))


@pytest.mark.parametrize("count", [11, 12, 13, 30])
def test_a_key_of_any_length_fits(count):
    assert_legible(load_chart(**{f"G{place}": 3.0 * place for place in range(count)}))


def test_every_label_keeps_an_entry_of_its_own():
    labels = ["base load", "two\nlines\a", r"\$x$ _", *LONG]
    chart = load_chart(**{label: 3.0 * place for place, label in enumerate(labels)})
    entries = key(chart)
    assert entries.count("base load") == 2
    assert [sum(f"alpha {n}" in entry for entry in entries) for n in (1, 2)] == [1, 1]
    lettering = set(ElementTree.fromstring(chart.encoded("svg", fonts=False)).itertext())
    assert {"two lines ", r"\$x$ _"} <= lettering


def test_long_labels_stay_distinct_wherever_they_differ():
    filler = "and then a good many words that all of them share"
    labels = [f"{filler}, alpha {a}, {filler}, gamma {g}, {filler} *" for a in "12" for g in "34"]
    assert short_labels(labels, 28)[1] == "…alpha 1, …gamma 4, … *"
    labels += ["a\tb", "a\nb", *(f"{'x' * 40}{n}{'x' * 40}" for n in (1, 2))]
    assert len(set(short_labels(labels, 20))) == len(labels)


def test_lines_are_striped_only_where_they_would_hide_others():
    wave = 5 + np.sin(np.arange(24))
    chart = load_chart(first=wave, apart=wave + 3, twin=wave + 1e-3)
    assert [line.is_dashed() for line in chart.panels[0].lines[1:]] == [False, False, True]
    assert "striped: methods coincide" in key(chart)
    # The first two are close on a linear axis, but this one is logarithmic.
    curves = {name: pd.DataFrame({"y": [y] * 20}) for name, y in (("a", 1), ("b", 1e3), ("c", 1e9))}
    assert key(learning_curves(curves, {"y": "y"}, looks(curves))) == ["a", "b", "c"]


def test_clock_times_ignore_matplotlibs_time_zone():
    with matplotlib.rc_context({"timezone": "Asia/Tokyo"}):
        names = [text.get_text() for text in load_chart(a=2.0).panels[0].get_xticklabels()]
    assert names[:5] == ["12:00", "15:00", "18:00", "21:00", "20 Feb"]


def test_a_negative_output_hangs_below_the_stack():
    power_mw = pd.DataFrame({"slack": [-20.0], "b": [70.0], "c": [50.0]})
    hours = pd.DataFrame({"demand_mw": [100.0], "loss_mw": 0.0, "violation_mw": 30.0})
    (axes,) = schedules({"m": Schedule(power_mw, hours)}).panels
    above, below = (
        [tuple(path.get_extents().intervaly) for path in bands.get_paths()]
        for bands in axes.collections
    )
    assert (above[1:], below[0]) == ([(0, 70), (70, 120)], (-20, 0))
    assert axes.get_ylim()[0] <= -20 < 120 < axes.get_ylim()[1]


def test_a_sweep_by_factors_has_a_logarithmic_axis():
    def scale(values):
        runs = pd.DataFrame({"method": "m", "within": True, "alpha": values, "y": 1.0})
        return sweep_curves(runs, "alpha", {"y": "y"}, looks("m"), {}).panels[0].get_xscale()

    assert scale([0.001, 0.01, 0.1, 1]) == "log"
    assert scale([1, 25, 50, 75, 100]) == scale([0, 0.01, 0.1, 1]) == "linear"


def test_the_map_joins_buses_through_three_windings_and_switches():
    net = pp.create_empty_network()
    high, middle, low, beyond = (pp.create_bus(net, kv) for kv in (110, 20, 10, 10))
    pp.create_ext_grid(net, high)
    pp.create_transformer3w(net, high, middle, low, "63/25/38 MVA 110/20/10 kV")
    pp.create_switch(net, low, beyond, "b")
    branch, bus = Element("transformer", "T", "trafo3w", 0), Element("bus", "far", "bus", beyond)
    layout = map_layout(net)
    chart = network_state(map_table(layout, [branch], [51.0], [bus], [0.8]), ev9())
    assert chart.panels[0].collections[0].get_array().tolist() == [None, 51, 51]
    place = layout[(layout.table == "bus") & (layout.label == beyond)][["x", "y"]]
    assert chart.panels[0].lines[1].get_xydata().tolist() == place.to_numpy().tolist()
    assert key(chart)[:2] == ["transformer 'T': 51.0%", "bus 'far': 0.800 pu *"]


def test_learning_curves_are_moving_averages_with_students_interval():
    rng = np.random.default_rng(3)
    runs = [pd.DataFrame({"episode": range(1000), "y": rng.normal(50, 1, 1000)}) for _ in range(4)]
    smoothed = {"m": pd.concat(moving_average(run, ["y"]) for run in runs)}
    (axes,) = learning_curves(smoothed, {"y": "y"}, {"m": Look("red")}).axes
    episodes, means = axes.lines[0].get_data()
    rolling = pd.concat([run.y.rolling(10).mean() for run in runs], axis=1)
    assert np.allclose(means, rolling.mean(axis=1)[episodes - 1])
    band, last = axes.collections[0].get_paths()[0].vertices, rolling.iloc[-1]
    ends = band[band[:, 0] == 1000, 1]
    assert np.allclose((ends.min(), ends.max()), stats.t.interval(0.95, 3, last.mean(), last.sem()))
