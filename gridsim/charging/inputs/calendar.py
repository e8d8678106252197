"""A charging scenario's time: whole steps from the first noon of its base load."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridsim.scenario.reading.timeline import DAY, WEEK, YEAR, whole_weeks


@dataclass(frozen=True)
class Calendar:
    first_noon: pd.Timestamp
    step_minutes: int
    evaluation_days: range  # the last of the days

    @property
    def steps_per_day(self) -> int:
        return 1440 // self.step_minutes

    @property
    def evaluation_steps(self) -> range:
        days = self.evaluation_days
        return range(days.start * self.steps_per_day, days.stop * self.steps_per_day)

    def time_of(self, step: Any) -> Any:
        """The time, to the second, of a step or of each in an array."""
        seconds = np.rint(step * (60 * self.step_minutes)).astype(np.int64)
        return self.first_noon + pd.to_timedelta(seconds, "s")

    def shift_onto(
        self, first: pd.Timestamp, last: pd.Timestamp, training_days: int
    ) -> pd.Timedelta:
        """How to move a record from other dates: not at all, if it meets the evaluation.

        Otherwise it keeps its season if it can, or moves to end with the evaluation or just after.
        """
        start, end = map(self.time_of, (self.evaluation_steps.start, self.evaluation_steps.stop))
        if first < end and last > start:
            return pd.Timedelta(0)
        return self.seasonal_shift(first, last, training_days) or -((last - end) // WEEK) * WEEK

    def seasonal_shift(
        self, first: pd.Timestamp, last: pd.Timestamp, training_days: int
    ) -> pd.Timedelta | None:
        """The move by years with which a record covers training and evaluation, if there is one."""
        start, end = map(self.time_of, (self.evaluation_steps.start, self.evaluation_steps.stop))
        shift = whole_weeks(-((last - end) // YEAR))
        covers = first + shift <= start - training_days * DAY and last + shift >= end
        return shift if covers else None

    def tell_of(self, shift: pd.Timedelta, what: str) -> list[str]:
        """A notice of any move."""
        weeks, way = abs(shift // WEEK), "later" if shift > pd.Timedelta(0) else "earlier"
        since = f"{self.time_of(self.evaluation_steps.start) - shift:%Y-%m-%d}"
        notice = f"{what} is moved {weeks} weeks {way}: the evaluation takes its days from {since}."
        return [notice] if weeks else []
