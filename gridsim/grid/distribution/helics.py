"""The `grid.helics` section: the federation in which another program solves the grid."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gridsim.scenario.fields import File, Section

Host = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Name = Annotated[str, Field(pattern=r"^[\w./-]+$")]
Argument = Annotated[str, Field(coerce_numbers_to_str=True)]


class Helics(Section):
    """For `solver: helics`. It needs `--trust`, since it starts programs and opens connections."""

    federate: File | None = None
    """The grid federate, which gridsim starts for each run: a Python file, or an executable."""
    arguments: list[Argument] = ["{broker}", "{network}"]
    """The federate's. `{broker}` stands for the broker's address, and `{network}` for a pandapower
    file of the feeder with its homes."""
    broker: Host | None = None
    """The host of a running broker to join. By default, gridsim runs a broker for each run."""
    listen: Host = "127.0.0.1"
    """The interface on which gridsim, and its broker, listen. By default, only this machine can
    connect."""
    port: Annotated[int, Field(ge=1, lt=65535)] | None = None
    """The broker's, which also uses the next. By default a free one, or 23404 with `broker`."""
    federates: Annotated[int, Field(ge=2)] = 2
    """How many federates gridsim's own broker waits for, gridsim included."""
    name: Name = "gridsim"
    """gridsim's name in the federation, with which its publications begin."""
    grid_name: Name = "grid"
    """What the grid federate's publications begin with."""

    @model_validator(mode="after")
    def _uses_every_key(self) -> Self:
        if self.broker and self.federates != 2:
            raise ValueError("the broker that you join counts the federates. Remove federates")
        if not (self.broker or self.port) and (not self.federate or self.federates > 2):
            raise ValueError("give federate, or the broker or port at which others meet gridsim")
        if not self.federate and self.arguments != Helics.model_fields["arguments"].default:
            raise ValueError("arguments are for a federate that gridsim starts. Give federate")
        return self
