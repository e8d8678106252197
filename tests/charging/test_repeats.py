from unittest.mock import patch

import pytest
from support import assert_same_results, ev9

import gridsim
from gridsim.charging import model, repeats
from gridsim.charging.results.metrics import measure
from gridsim.grid.solvers.audit import Auditor

RULES = {name: {"type": name} for name in ("uncontrolled", "meter_rule", "probabilistic")}


def watched_run(scenario):
    """The results, the number of runs played, and the times and loads that were audited."""
    audit, audited = Auditor.audit, set()

    def note(auditor, when, **recorded):
        audited.add((when, auditor.flow.load_kw.tobytes(), *recorded.values()))
        audit(auditor, when, **recorded)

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
