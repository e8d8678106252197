"""Statistics and their tables, on made-up runs whose answers are worked out by hand."""

import numpy as np
import pytest
from rich.console import Console
from scipy import stats
from support import basu10, ev9, made_up

from gridsim.cli.printing import print_table
from gridsim.experiments import comparison, statistics

UNCONTROLLED = {"type": "uncontrolled"}


def test_an_interval_is_student_s():
    scenario = ev9(runs=3, methods=dict.fromkeys("abcd", UNCONTROLLED))
    results = made_up(scenario, par=[1, 2, 3, 0.1, 0.1, 0.1, 5, np.nan, 5, 7, 0, 0])
    results.tables["runs"] = results.runs[:-2]  # two runs of d failed
    spread, equal, lacking, one = statistics.means(results).itertuples()
    # s = 1, and t(0.975, 2) = 4.303
    assert (spread.mean, spread.high - 2) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-4)
    assert (equal.low, equal.mean, equal.high) == (0.1, 0.1, 0.1)
    assert np.isnan(lacking.mean)
    assert (one.runs, one.mean, np.isnan(one.low)) == (1, 7, True)


def test_every_test_of_a_ragged_sweep_is_scipy_s():
    rng = np.random.default_rng(1)
    scenario = ev9(runs=6, methods=dict.fromkeys("cab", UNCONTROLLED), sweep={"seed": [5, 2]})
    results = made_up(scenario, par=rng.lognormal(size=36), unserved_kwh=rng.normal(size=36))
    results.tables["runs"] = runs = results.runs.sample(31, random_state=1).sort_index()
    tests = statistics.differences(results)
    assert (tests.method.astype(str) + tests.other.astype(str)).tolist() == ["ca", "cb", "ab"] * 4
    for test in tests.itertuples():
        by_method = runs[runs.seed == test.seed].pivot(index="run", columns="method")[test.metric]
        a, b = by_method[test.method], by_method[test.other]
        welch = stats.ttest_ind(a.dropna(), b.dropna(), equal_var=False)
        paired = stats.ttest_1samp((a - b).dropna(), 0)
        truth = welch.pvalue, paired.pvalue, *paired.confidence_interval()
        assert (test.welch_p, test.paired_p, test.low, test.high) == pytest.approx(truth)


def test_holm_steps_down():
    corrected = statistics.holm([0.01, np.nan, 0.04, 0.03, 0.005])
    np.testing.assert_allclose(corrected, [0.03, np.nan, 0.06, 0.06, 0.02])


def test_pairing_finds_what_shared_trips_hide():
    a, b, c = [1.0, 2.0, 3.0, 4.0], [1.1, 2.12, 3.09, 4.11], [2.0] * 4
    results = made_up(ev9(runs=4, methods=dict.fromkeys("abc", UNCONTROLLED)), par=a + b + c)
    tests = statistics.differences(results)
    assert [*map("".join, zip(tests.method, tests.other, strict=True))] == ["ab", "ac", "bc"]
    first, paired = tests.iloc[0], stats.ttest_rel(a, b)
    assert first.welch_p == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert (first.low, first.high) == pytest.approx(paired.confidence_interval())
    assert first.paired_p_holm == pytest.approx(3 * paired.pvalue)
    shown = comparison.tests_table(results).iloc[0]
    assert shown.tolist()[-3:] == ["-0.105 ± 0.021", "1.000", "0.002"]


def test_one_run_has_no_tests_and_no_intervals():
    results = made_up(ev9(methods=dict.fromkeys("ab", UNCONTROLLED)), par=[2.0, 1.0])
    assert comparison.tests_table(results).empty and comparison.published_table(results).empty
    assert comparison.comparison_table(results).to_numpy().tolist() == [
        ["a", "2.000"],
        ["b", "1.000"],
    ]


def test_the_gap_is_against_the_optimum_of_the_same_run_and_point():
    methods = {"a": UNCONTROLLED, "best": {"type": "optimum"}}
    scenario = ev9(runs=2, methods=methods, sweep={"seed": [1, 2]})
    results = made_up(scenario, par=[1.1, 2.2, 1.0, 2.0, 3.0, 6.0, 2.0, 4.0])
    gaps = comparison.comparison_table(results)["Gap to optimum, %"]
    assert gaps.tolist() == ["10.00", "0.00", "50.00", "0.00"]


def test_a_kind_s_own_gap_and_feasibility_are_shown():
    columns = {"cost": [10.0, 10.0], "gap_percent": [1.5, 1.5], "feasible": [True, False]}
    results = made_up(basu10(runs=2), **columns)
    assert comparison.comparison_table(results).iloc[0].tolist() == ["q", "1 of 2 *", "10", "1.50"]
    assert "* Breaks a limit" in comparison.caption(results)


def test_capacity_ends_at_the_first_value_with_a_run_outside_the_limits():
    scenario = ev9(
        runs=2,
        methods=dict.fromkeys("abc", UNCONTROLLED),
        sweep={"fleet.count": [3, 6, 9]},
        limits={"max_loading_percent": {"max": 100}},
    )
    loading = [[90, 90, 100, 90, 101, 90], [90, 101, 90, 90, 90, 90], [90] * 6]
    table = comparison.capacity_table(made_up(scenario, max_loading_percent=np.ravel(loading)))
    assert table.to_numpy().tolist() == [
        ["a", "3", "6", "9"],
        ["b", "9", "none tried", ""],
        ["c", "none", "3", "6, 9"],
    ]


def test_published_figures_stand_beside_ours():
    published = [
        {"source": "I", "method": "dwl", "where": {"seed": 2}, "values": {"par": 1.6}},
        {"source": "II", "method": "dwl", "where": {"seed": 7}, "values": {"par": 1.5}},
        {"source": "III", "values": {"par": 1.95}},
    ]
    results = made_up(ev9(sweep={"seed": [1, 2]}, published=published), par=[9.0, 2.0])
    table = comparison.published_table(results).drop(columns="Metric")
    assert table.to_numpy().tolist() == [
        ["I", "dwl", "2", "1.6", "2.000", "+25.0"],
        ["II", "dwl", "7", "1.5", "-", "-"],
        ["III", "", "", "1.95", "-", "-"],
    ]


def test_a_limit_may_be_on_the_gap_and_a_misspelt_one_is_named():
    methods = {"a": UNCONTROLLED, "best": {"type": "optimum"}}
    results = made_up(ev9(methods=methods, limits={"gap_percent": {"max": 5}}), par=[1.1, 1.0])
    assert statistics.within_limits(results).tolist() == [False, True]
    for name in ("parr", "method"):
        results = made_up(ev9(limits={name: {"max": 5}}), par=[1.1])
        assert f"names '{name}', which no run gave" in comparison.caption(results)


def test_figures_that_say_nothing_are_not_shown():
    columns = {"cost": [2e15, 2e15], "emissions": [0.0, 0.0], "violation_mw": [1, 1.0001]}
    cells = comparison.comparison_table(made_up(basu10(runs=2), **columns))
    assert cells.iloc[0, 2:].tolist() == ["2e+15", "1.0 *"]


def test_a_wide_table_fits_80_columns_with_every_figure_whole():
    label = "[bold]a long label for a method"
    scenario = basu10(
        runs=2, methods={label: {"type": "q_learning"}}, sweep={"methods.*.alpha": [1]}
    )
    metrics = ["cost", "emissions", "violation_mw", "gap_percent", "loss_mwh", "ac_loss_mwh"]
    results = made_up(scenario, **{name: [25_000.0, 26_000.0] for name in metrics}, feasible=False)
    cells, console = comparison.comparison_table(results), Console(width=80)
    with console.capture() as capture:
        print_table(console, cells, ["Method", *results.swept])
    text = capture.get()
    assert max(map(len, text.splitlines())) <= 80
    assert (text.count("25,500"), text.count("± 6,353"), "[bold]" in text) == (6, 6, True)
    assert all(word in text.split("\n\n")[0] for word in ("Cost", "Violations", "Gap"))
