"""The `grid` section of a scenario that places homes on a feeder."""

from typing import Annotated

from pydantic import Field

from gridsim.scenario.fields import NameOrFile, Positive, Section


class FeederGrid(Section):
    """The distribution network, and what solves it."""

    network: NameOrFile | None = None
    """A pandapower network's name or JSON file. By default, a feeder sized to the homes."""
    solver: str = "compiled"
    """What solves the power flow at each step."""
    power_factor: Annotated[Positive, Field(le=1)] = 0.95
    """Of the homes, lagging. Chargers draw no reactive power."""
