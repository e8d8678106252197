"""Names a missing optional dependency, and how to install it."""

from importlib.util import find_spec

from gridsim.errors import InputError
from gridsim.scenario.base import Scenario


def missing_extra(scenario: Scenario, key: str, extra: str) -> InputError:
    message = (
        f"this needs the {extra} extra, which is not installed. "
        f'In your clone of gridsim, run: pip install ".[{extra}]"'
    )
    return InputError(scenario.fault(key, message))


def require_extra(scenario: Scenario, key: str, module: str, extra: str) -> None:
    """Raise `InputError` at the scenario's `key` unless this top-level module is installed."""
    if find_spec(module) is None:
        raise missing_extra(scenario, key, extra)
