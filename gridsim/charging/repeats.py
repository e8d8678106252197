"""A run that no seed changes is played once. Its repeats are audited at their own steps."""

from typing import NamedTuple

from gridsim.charging.controllers.rules import Rules
from gridsim.charging.model import ChargingModel
from gridsim.charging.results.audit import audit
from gridsim.charging.results.history import History
from gridsim.engine.simulation import Outcome
from gridsim.registry import is_built_in

MOST_RUNS = 50  # that one playing stands for
MOST_BYTES = 100e6  # of a run of each method, which are kept


class Played(NamedTuple):
    draws: bytes
    runs: range
    history: History
    outcome: Outcome


def perform(model: ChargingModel, played: dict[str, Played | None]) -> Outcome:
    """`played` has each method's latest run, or None once its runs are known to differ."""
    case, label, run = model.case, model.label, model.run
    earlier, draws = played.get(label), _may_repeat(model) and model.draws()
    if earlier and earlier.draws == draws and run in earlier.runs[1:]:
        audit(case, earlier.history, later=run - earlier.runs.start)
        tables = {k: table for k, table in earlier.outcome.tables.items() if k != "network_map"}
        return Outcome(earlier.outcome.metrics, tables, earlier.outcome.notices)
    if not draws or (label in played and not (earlier and earlier.draws == draws)):
        played[label] = None
        return model.perform()
    model.audited_runs = runs = range(run, max(run + 1, min(run + MOST_RUNS, case.scenario.runs)))
    streams = model.controller.streams, model.environment.readings.link.streams
    before, outcome = [each.tobytes() for each in streams], model.perform()
    drew = before != [each.tobytes() for each in streams]
    played[label] = None if drew else Played(draws, runs, model.environment.history, outcome)
    return outcome


def _may_repeat(model: ChargingModel) -> bool:
    """Such a run's only randomness is in its `draws`, and in the two streams above."""
    small = model.case.run_bytes * len(model.case.scenario.methods) < MOST_BYTES
    is_rule = isinstance(model.controller, Rules) and is_built_in(model.agent_class)
    return small and is_rule and not model.needs_mesa()
