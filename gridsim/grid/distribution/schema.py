"""The `grid` section of a scenario that places homes on a feeder."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from gridsim.grid.distribution.helics import Helics
from gridsim.grid.distribution.script import Script
from gridsim.scenario.fields import NameOrFile, NonNegative, Positive, Section
from gridsim.scenario.sources import Trace


def _index_or_name(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("give an index, such as 12, or a name, such as Bus R12")
    return value


def _phase_letters(value: Any) -> Any:
    letters = "".join(map(str, value)) if isinstance(value, list) else str(value)
    if letters == "balanced" or (letters and set(letters.lower()) <= set("abc")):
        return letters.lower()
    raise ValueError("give the homes' phases in turn, such as abc or [a, a, b], or else balanced")


Place = Annotated[int | str, BeforeValidator(_index_or_name)]
Places = Annotated[
    list[Place],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, int | str) else value),
]
Phases = Annotated[
    str, BeforeValidator(_phase_letters), WithJsonSchema({"type": ["string", "array"]})
]


class VoltageRange(Section):
    """A home's voltage outside this range is a violation. The default is that of EN 50160."""

    min: Annotated[Positive, Field(le=1)] = 0.9
    """The lowest voltage allowed, per unit."""
    max: Annotated[Positive, Field(ge=1, le=2)] = 1.1
    """The highest."""


class Profile(Section):
    """A series for some of the network's own elements, which are listed by index or by name."""

    loads: Places | None = None
    """The loads that follow it. `farm *` stands for every match."""
    generators: Places | None = None
    """Or the generators. An index is that of a static generator, if the network has any."""
    storage: Places | None = None
    """Or the storage units, which charge while it is positive."""
    power: Trace | None = None
    """Their active power: a column for each, or one that each follows. Reactive power keeps its
    saved ratio to it."""
    scaling: Trace | None = None
    """Instead of `power`: one column of factors for their saved `p_mw` and `q_mvar`."""

    @model_validator(mode="after")
    def _one_kind_and_one_series(self) -> Self:
        if [self.loads, self.generators, self.storage].count(None) != 2:
            raise ValueError("give one of loads, generators and storage")
        if bool(self.power) == bool(self.scaling):
            raise ValueError("give either power or scaling")
        return self


ProfileChoice = Annotated[
    Annotated[Literal["simbench", "none"], Tag("<name>")]
    | Annotated[list[Profile], Field(min_length=1), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<name>"),
    BeforeValidator(lambda value: [value] if isinstance(value, dict) else value),
]


class FeederGrid(Section):
    """The distribution network, where the homes are on it, and what solves it."""

    network: NameOrFile | None = None
    """A pandapower network's name, a SimBench code, or a `.json`, `.m` or `.mat` file. By default,
    a feeder sized to the number of homes."""
    script: Script | None = None
    """Your own GridLAB-D or OpenDSS model, in place of `network`."""
    solver: str = "compiled"
    """What solves the power flow at each step: `compiled`, `pandapower`, `power_grid_model`,
    `gridlabd`, `opendss`, `helics`, or an adapter of your own."""
    helics: Helics | None = None
    """The federation of `solver: helics`. By default, gridsim starts a pandapower federate."""
    loads: Places | None = None
    """The network's loads that the homes replace, in the homes' order, by index or by name.
    `house *` stands for every match. By default, gridsim spreads the homes over the loads. Either
    way, a meter that has the name of one of those loads goes to it."""
    buses: Places | None = None
    """Instead of `loads`: the buses at which homes are added, beside the network's own loads."""
    phases: Phases | None = None
    """The homes' phases in turn, such as `abc`, or `balanced`. By default a home takes the phase of
    the load that it replaces. Only a three-phase solver tells them apart."""
    profiles: ProfileChoice | None = None
    """What the network's own loads, generators and storage follow. A SimBench network has its
    profiles by default. With `none`, and in any other network, they keep their saved power."""
    load_scaling: NonNegative = 1.0
    """Multiplies the network's own loads. It does not change `base_load`."""
    generation_scaling: NonNegative = 1.0
    """Multiplies the network's static generators, such as its solar panels."""
    rating_kva: Positive | None = None
    """The rating of each generated transformer, by default 1.75 kVA a home; or of a network with
    no rated transformer, by default that of its first lines."""
    power_factor: Annotated[Positive, Field(le=1)] = 0.95
    """Of the homes while they import, lagging. Chargers and exports have no reactive power."""
    voltage_pu: VoltageRange = VoltageRange()
    """The range within which each home's voltage must stay."""
    timeout_s: Positive = 60.0
    """How long an outside simulator may take over one step, or to load its model."""

    @model_validator(mode="after")
    def _one_source_and_one_placement(self) -> Self:
        given = [key for key in ("network", "loads", "buses", "phases") if getattr(self, key)]
        given += [key for key in ("load_scaling", "generation_scaling") if getattr(self, key) != 1]
        given += ["profiles"] * (self.profiles not in (None, "none"))
        if self.script and given:
            raise ValueError(f"script holds the network and its places. Remove {given[0]}")
        if "profiles" in given and not self.network:
            raise ValueError("profiles are for a network's own elements. Give network too")
        if self.helics and self.solver != "helics":
            raise ValueError("helics is for `solver: helics`. Change the solver, or remove it")
        if self.loads and self.buses:
            raise ValueError("give loads or buses, not both")
        return self
