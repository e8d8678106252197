"""Runs every method of a scenario, as many times as it asks."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from gridsim.errors import InputError, suggest
from gridsim.experiments.results import Results, check_free
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import load
from gridsim.simulation import Case, Outcome

log = logging.getLogger("gridsim")


def run(
    scenario: Scenario | str | Path,
    *,
    out: str | Path | None = None,
    only: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Run a scenario, or the methods in `only`. Files are written only if `out` names a folder."""
    if not isinstance(scenario, Scenario):
        scenario = load(scenario)
    scenario = _keep_methods(scenario, only)
    if out is not None:
        check_free(Path(out))
    case = case_class(scenario.kind)(scenario)
    tasks = [(label, number) for label in scenario.methods for number in range(scenario.runs)]
    outcomes: dict[tuple[str, int], Outcome] = {}
    for task in tasks:
        progress(len(outcomes), len(tasks))
        outcomes[task] = run_once(case, *task)
    results = Results.from_outcomes(scenario, outcomes)
    for notice in results.notices:
        log.warning(notice)
    if out is not None:
        results.write(out)
    return results


def run_once(case: Case, label: str, number: int) -> Outcome:
    with case.model(label, number) as model:
        model.train()
        return model.evaluate()


def _keep_methods(scenario: Scenario, labels: Sequence[str]) -> Scenario:
    for label in labels:
        if label not in scenario.methods:
            message = f"no method is called '{label}'. {suggest(label, scenario.methods)}"
            raise InputError(scenario.fault("methods", message))
    kept = {label: m for label, m in scenario.methods.items() if label in labels or not labels}
    return scenario.model_copy(update={"methods": kept})
