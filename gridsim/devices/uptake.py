"""The keys that every kind of device has: how many homes have one, and which."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gridsim.engine.kernels import Records
from gridsim.scenario.fields import Fraction, Positive, Section, Whole

Share = Annotated[Positive, Field(le=1)]
Randomness = Callable[[str], np.random.Generator]  # a generator for each key


class Uptake(Section):
    count: Whole | None = None
    """How many homes have one. By default, all of them."""
    share: Fraction | None = None
    """Instead of `count`: the share of the homes."""
    placement: Literal["random", "in_order"] = "random"
    """Which homes: drawn for each run, or the first ones. A larger count adds to the same homes."""

    @model_validator(mode="after")
    def _count_or_share(self) -> Self:
        if self.count is not None and self.share is not None:
            raise ValueError("give count or share, not both")
        return self

    def number(self, homes: int) -> int:
        if self.share is not None:
            return int(self.share * homes + 0.5)
        return homes if self.count is None else self.count

    def create(self, count: int, rng: Randomness, step_hours: float) -> Records:
        """The devices of one run, yet to be placed. Device i is the same whatever their number."""
        raise NotImplementedError
