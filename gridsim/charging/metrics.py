"""Turns an evaluation's history into metrics and tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.charging.history import History

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def measure(
    case: "ChargingCase", history: History
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    steps, cars = history.power_kw.shape
    by_day = history.grid.reshape(-1, case.steps_per_day)
    load_kw = by_day["transformer_kw"]
    metrics = {
        "par": (load_kw.max(axis=1) / load_kw.mean(axis=1)).mean(),
        "par_window": load_kw.max() / load_kw.mean(),
        "mean_delta_w": 1000 * np.abs(np.diff(load_kw.ravel())).mean(),
        "unserved_kwh": by_day["unserved_kwh"][:, -1].sum(),
        "max_loading_percent": by_day["loading_percent"].max(),
        "min_voltage_pu": by_day["min_voltage_pu"].min(),
    }
    grid = pd.DataFrame(history.grid, copy=True).drop(columns="unserved_kwh")
    grid.insert(0, "step", np.arange(steps))
    grid.insert(1, "time", case.time_of(history.first_step + np.arange(steps)))
    agents = pd.DataFrame(
        {
            "step": np.repeat(np.arange(steps, dtype=np.int32), cars),
            "agent": np.tile(np.arange(cars, dtype=np.int32), steps),
            "power_kw": history.power_kw.flatten(),
            "soc": history.soc.flatten(),
        },
        copy=False,
    )
    return metrics, {"agents": agents, "grid": grid}
