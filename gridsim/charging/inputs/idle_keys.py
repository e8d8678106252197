"""Refuses keys that would do nothing without another."""

from gridsim.charging.methods import Planned
from gridsim.charging.schema import ChargingScenario
from gridsim.errors import InputError
from gridsim.scenario.sources import TraceFile


def refuse_idle_keys(scenario: ChargingScenario) -> None:
    is_trace = any(isinstance(t, TraceFile) for t in (scenario.tariff, scenario.export_tariff))
    idle = {
        "export_tariff": (scenario.export_tariff and not scenario.tariff, "a `tariff`"),
        "tariff_notice_hours": (
            scenario.tariff_notice_hours and not is_trace,
            "a trace of prices",
        ),
        "outdoor_c": (
            scenario.outdoor_c is not None and not (scenario.heat_pumps or scenario.devices),
            "`heat_pumps`. The air around transformers is `ambient_c`",
        ),
    }
    for label, method in scenario.methods.items():
        is_cost = isinstance(method, Planned) and method.objective == "cost"
        idle[f"methods.{label}.objective"] = (is_cost and not scenario.tariff, "a `tariff`")
    if faults := [
        scenario.fault(k, f"this needs {what}.") for k, (bad, what) in idle.items() if bad
    ]:
        raise InputError(*faults)
