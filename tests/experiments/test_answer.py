"""The answer and the marks, on made-up runs."""

import numpy as np
import pytest
from support import basu10, ev9, made_up

from gridsim.experiments.answer import answer
from gridsim.experiments.comparison import comparison_table, summary_tables
from gridsim.experiments.glossary import METHODS, method_text, premises
from gridsim.registry import KINDS, agent_classes, is_built_in


def street(*types, **keys):
    return ev9(methods={kind: {"type": kind} for kind in types}, **keys)


def marked(results):
    cells = comparison_table(results).set_index("Method").stack()
    return {place for place, cell in cells.items() if cell.endswith(" *")}


def test_the_best_method_keeps_the_limits_and_can_be_built():
    scenario = street("uncontrolled", "dwl", "meter_rule", "valley_filling", "optimum")
    results = made_up(
        scenario, par=[3, 1.1, 1.6, 1.5, 1], max_loading_percent=[160, 101, 100, 90, 80]
    )
    best, alternatives, broken = answer(results)
    assert best == (
        "Of the methods that keep within the limits, `valley_filling` has the lowest peak to "
        "average: 1.500, which is 50.0% below the 3.000 of `uncontrolled`."
    )
    assert "without that, the best is `meter_rule`, at 1.600" in alternatives
    assert broken.startswith("`uncontrolled` and `dwl` break a limit; ")
    assert marked(results) == {
        (label, title)
        for label in ("uncontrolled", "dwl")
        for title in ("Runs within limits", "Peak loading, %")
    }


def test_a_better_figure_that_breaks_a_limit_is_explained():
    best = answer(made_up(street("timer", "dwl"), par=[1, 2], overload_hours=[1, 0]))[0]
    assert best.endswith("100.0% above the 1.000 of `timer`, but that breaks a limit.")


def test_a_method_does_not_win_by_leaving_cars_empty():
    columns = {"par": [1.2, 2], "unserved_kwh": [90, 0.5], "charged_kwh": [10, 99.5]}
    best = answer(made_up(street("timer", "dwl"), **columns))[0]
    assert "that charge the cars, `dwl` has the lowest" in best
    assert "(with 0.5 kWh unserved)" in best


def test_a_difference_within_the_spread_names_no_winner():
    results = made_up(street("timer", "dwl", runs=3), par=[1.0, 2.0, 1.5, 1.4, 1.3, 1.9])
    assert answer(results)[0].startswith("`timer` and `dwl` are level")
    results = made_up(street("timer", "dwl", "optimum"), bill=[2862.3, 2862.1, 3000], par=[3, 2, 1])
    assert answer(results) == [
        "`dwl` and `timer` are level for the lowest bill: about 2,862.10 in the tariff's currency; "
        "`dwl` has the lowest peak to average: 2.000."
    ]


def test_where_every_method_breaks_a_limit_the_answer_says_so_first():
    results = made_up(street("timer", "dwl"), par=[2, 1.5], violation_hours=[1, 2])
    assert " ".join(answer(results)).startswith(
        "No practical method keeps within the limits in every run; `timer` comes closest "
        "(beyond limits: 1.0 h). `dwl` has"
    )


@pytest.mark.parametrize(
    ("limits", "titles"),
    [
        ({}, {"Peak loading, %", "Overloaded, h"}),
        ({"par": {"max": 3}}, {"Peak loading, %", "Overloaded, h"}),
        ({"overload_hours": {"max": 0}}, {"Peak loading, %", "Overloaded, h"}),
        ({"overload_hours": {"max": 2}}, set()),
        ({"max_hot_spot_c": {"max": 98}}, {"max_hot_spot_c"}),
    ],
)
def test_an_overload_counts_unless_the_limits_say_how_much_is_allowed(limits, titles):
    columns = {"par": 2, "max_loading_percent": 120, "overload_hours": 1, "max_hot_spot_c": 99}
    results = made_up(street("timer", limits=limits), **columns)
    assert {title for _, title in marked(results)} - {"Runs within limits"} == titles


def test_a_voltage_is_marked_on_the_side_that_breaks_the_range():
    columns = {"min_voltage_pu": [0.89, 0.95], "max_voltage_pu": [1, 1.11], "violation_hours": 1}
    voltages = {p for p in marked(made_up(street("timer", "dwl"), **columns)) if "pu" in p[1]}
    assert voltages == {("timer", "Lowest voltage, pu"), ("dwl", "Highest voltage, pu")}


def test_gaps_under_different_weights_are_explained():
    methods = {
        "clean": {"type": "counterfactual", "weights": {"emissions": 2}},
        "learner": {"type": "q_learning"},
    }
    columns = {"cost": [10, 12], "emissions": [3, 2], "objective": [16, 33], "gap_percent": [0, 1]}
    results = made_up(basu10(methods=methods), **columns)
    times = "\N{MULTIPLICATION SIGN}"
    assert f"a gap of 0.00% on cost + 2 {times} emissions" in answer(results)[1]
    assert f"cost + 10.5 {times} emissions" in method_text(results, "learner")
    assert "central layer" in method_text(results, "learner")


def test_a_sweep_names_the_best_setting_and_how_often_each_method_wins():
    scenario = street("timer", "dwl", sweep={"seed": [1, 2, 3]})
    assert answer(made_up(scenario, par=[2, 3, 3, 1.5, 3, 2])) == [
        "The lowest peak to average is that of `dwl` at `seed` = 2: 1.500.",
        "`dwl` is the best method at 2 of the 3 settings and `timer` at 1.",
    ]


def test_the_report_says_what_its_answer_rests_on():
    sweep = {"fleet.share": [0.5], "methods.*.alpha": [0.1]}
    scenario = street("timer", "dwl", sweep=sweep, fleet={"charger_kw": 7})
    share, alpha, bills, phases, channel = premises(made_up(scenario, bill=[2, 3]))
    assert share == "`fleet.share` is the share of the homes that have a car."
    assert alpha.startswith("`methods.*.alpha`: ") and "rate" in alpha
    assert "tariff's currency" in bills and "perfect" in channel and "evenly" in phases
    scenario = street("dwl", communication={"delay_minutes": 15, "loss": 0.05})
    assert [*premises(made_up(scenario, par=2, max_unbalance_percent=1))] == [
        "Readings and messages arrive 15 minutes late, and 5% are lost."
    ]


def test_pairs_without_a_test_are_counted():
    results = made_up(street("timer", "optimum", "dwl", runs=2), par=[1, 1, 2, 2, 3, 4])
    *_, (_, _, caption) = summary_tables(results)
    assert "1 of the 3 comparisons have no test" in caption


def test_missing_values_give_no_winner():
    results = made_up(street("timer", "dwl", runs=2), par=[1, np.nan, 2, np.nan])
    assert answer(results) == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_can_say_what_every_built_in_method_knows(kind):
    assert {name for name, cls in agent_classes(kind).items() if is_built_in(cls)} <= {
        *METHODS[kind]
    }
