from unittest.mock import patch

import pandas as pd
import pytest
from support import assert_same_results, ev9

import gridsim
from gridsim.charging import model, repeats
from gridsim.charging.case import ChargingCase
from gridsim.charging.results.metrics import measure
from gridsim.grid.solvers import audit
from gridsim.grid.solvers.audit import Auditor

RULES = {name: {"type": name} for name in ("uncontrolled", "meter_rule", "probabilistic")}


def watched_run(scenario):
    """The results, the number of runs played, and the times and loads that were audited."""
    original, audited = Auditor.audit, set()

    def note(auditor, when, **recorded):
        audited.add((when, auditor.flow.load_kw.tobytes(), *recorded.values()))
        original(auditor, when, **recorded)

    with patch.object(Auditor, "audit", note), patch.object(model, "measure", wraps=measure) as spy:
        return gridsim.run(scenario, jobs=1), spy.call_count, audited


@pytest.mark.parametrize(
    ("keys", "played"),
    [
        ({}, 2 + 2 + 4),
        ({"detail": "first_run"}, 2 + 2 + 4),
        ({"fleet.trip_kwh": {"mean": 10, "sd": 2}}, 12),
        ({"methods": {"some": {"type": "meter_rule", "share": 0.5}}}, 4),
        ({"methods": {"lost": {"type": "valley_filling"}}, "communication.loss": 0.2}, 4),
    ],
)
def test_a_repeat_gives_and_audits_what_playing_it_would(keys, played, monkeypatch):
    scenario = ev9(**{"runs": 4, "methods": RULES} | keys)
    monkeypatch.setattr(repeats, "MOST_RUNS", 3)
    results, count, audited = watched_run(scenario)
    monkeypatch.setattr(repeats, "MOST_BYTES", 0)
    expected, all_runs, all_audited = watched_run(scenario)
    assert (count, all_runs) == (played, len(results.runs))
    assert audited == all_audited
    assert_same_results(results, expected)


def test_the_map_owes_nothing_to_an_earlier_run_s_audit():
    """Another run reaches the same loads from other voltages, and so with other last digits."""
    case = ChargingCase(ev9(methods=RULES))
    expected = case.perform("uncontrolled", 0).tables["network_map"]
    case.perform("uncontrolled", 1)
    assert audit._latest.solutions
    for solution in audit._latest.solutions.values():
        for values in solution[2:]:
            values *= 1 + 1e-12
    actual = case.perform("uncontrolled", 0).tables["network_map"]
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
