"""What DWL chargers know, as a table: to save, and to start another run from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gridsim.charging.controllers.actions import ACTIONS
from gridsim.charging.controllers.dwl import DwlController
from gridsim.charging.methods import SavedPolicies
from gridsim.comms.channel import NONE
from gridsim.devices.device import KINDS, NEVER
from gridsim.engine.kernels import Records
from gridsim.errors import Fault, InputError, suggest
from gridsim.learning.transfer import map_states

FORMAT = 2
VALUES = ["q_wait", "q_charge", "w"]
VISITS = [f"{name}_visits" for name in VALUES]
SIGNALS = ["fill_level", "meter"]
KEY = ["agent", "policy", "neighbour", "state"]


def _columns(controller: DwlController) -> tuple[list[str], list[str]]:
    """Of the values and of their visits. Chargers that are only on or off have two actions."""
    actions = ACTIONS[: controller.team.learners.tables.shape[3] - 1]
    values = [*(f"q_{action}" for action in actions), "w"]
    return values, [f"{name}_visits" for name in values]


def policies_table(
    controller: DwlController, meters: Records, names: Sequence[str]
) -> pd.DataFrame:
    """One row for each charger, policy and state that has a value. Unknown values are NaN."""
    team, learners = controller.team, controller.team.learners
    known = (learners.tables["visits"] > 0) | learners.tables["received"]
    rows = agent, number, state = np.nonzero(known.any(axis=3))
    cells, (values, visits) = learners.tables[rows], _columns(controller)
    place, local = np.divmod(number, len(names))
    owners = np.column_stack([np.arange(len(known)), learners.channel.neighbours])[agent, place]
    return pd.DataFrame(
        {
            "format": np.int8(FORMAT),
            "signal": pd.Categorical.from_codes(
                np.full(len(agent), int(controller.on_meter)), SIGNALS
            ),
            "agent": agent.astype(np.int32),
            "policy": pd.Categorical.from_codes(local, list(names)),
            "neighbour": np.where(place > 0, owners, NONE).astype(np.int32),
            "state": state.astype(np.int32),
            "scale": team.transfers.scales[owners, local],
            **dict(zip(values, np.where(known[rows], cells["value"], np.nan).T, strict=True)),
            **dict(zip(visits, cells["visits"].T, strict=True)),
            "usual_cars_kw": meters["cars_kw"][agent],
            "readings": meters["count"][agent],
            "blocked_share": meters["blocked_share"][agent],
            "device": pd.Categorical.from_codes(controller.street.devices["kind"][agent], KINDS),
        }
    )


def read_saved(saved: SavedPolicies, names: Sequence[str], signal: str | None) -> pd.DataFrame:
    """One method's rows of a policies.parquet."""

    def refuse(message: str) -> InputError:
        return InputError(Fault(message, saved.file))

    try:
        table = pd.read_parquet(saved.file, page_checksum_verification=True)
    except (ValueError, OSError):
        raise refuse("holds no saved policies: it is damaged, or is not a Parquet file.") from None
    if table.empty or {"format", "method", "run", "scale", *KEY, *VALUES, *VISITS} - set(table):
        raise refuse("holds no saved policies. Name the policies.parquet of a DWL run's results.")
    if table["format"].max() > FORMAT:
        raise refuse("was saved by a later version of gridsim. Upgrade.")
    if table["format"].max() == 1:
        table = table.assign(signal="fill_level", usual_cars_kw=0.0, readings=0)
    absent = {"blocked_share": 0.0, "device": "car"}
    table = table.assign(**{name: value for name, value in absent.items() if name not in table})
    means = table.reindex(columns=["usual_cars_kw", "readings", "blocked_share"])
    if "signal" not in table or not np.isfinite(means).all(axis=None):
        raise refuse("holds values that no run could have saved. Save the policies again.")
    methods = list(table["method"].astype(str).unique())
    if saved.method not in methods and (saved.method or len(methods) > 1):
        raise refuse(
            f"set `start_from.method` to say whose policies. {suggest(saved.method, methods)}"
        )
    table = table[table["method"] == (saved.method or methods[0])]
    if table.duplicated(["run", *KEY]).any():
        raise refuse("holds the policies of several sweep points. Save those of a single one.")
    numbers = table[["agent", "state", "scale", *VISITS]].to_numpy(float)
    if not (np.isfinite(numbers) & (numbers >= 0)).all() or np.isinf(
        table.filter(regex="^(q_|w$)")
    ).any(axis=None):
        raise refuse("holds values that no run could have saved. Save the policies again.")
    if not table["policy"].isin(names).any():
        raise refuse(f"holds none of this method's policies: {', '.join(names)}.")
    if (own := table["signal"].iloc[0]) != (signal or own):
        raise refuse(f"holds policies for `signal: {own}`. Set that, or leave `signal` out.")
    return table


def restore(controller: DwlController, names: Sequence[str], saved: pd.DataFrame, run: int) -> None:
    """Runs, and the devices of each kind, take the saved ones in turn.

    States are mapped as in a transfer.
    A remote policy is restored only if the charger still has that neighbour. A newcomer gets
    nothing. The cars' usual load is only a first guess if the fleet's size differs.
    """
    team, learners, runs = controller.team, controller.team.learners, np.unique(saved["run"])
    saved = saved[(saved["run"] == runs[run % len(runs)]) & saved["policy"].isin(names)]
    cars = np.arange(len(learners.agents))
    places = learners.tables.shape[1] // len(names)
    owners = np.column_stack([cars, learners.channel.neighbours])[:, :places]
    takes_part = controller.street.devices["managed_from"] == -NEVER
    car, place = np.nonzero((owners != NONE) & takes_part[:, None])
    slots = pd.DataFrame({"car": car, "place": place, "owner": owners[car, place]})
    teachers, kinds = np.full(len(cars), NONE), controller.street.devices["kind"]
    for kind, name in enumerate(KINDS):
        pupils = np.flatnonzero(takes_part & (kinds == kind))
        if len(known := np.unique(saved["agent"][saved["device"] == name])):
            teachers[pupils] = np.resize(known, len(pupils))
    slots["agent"] = teachers[car]
    slots["neighbour"] = np.where(place > 0, slots["owner"], NONE)
    rows = slots.merge(saved, on=["agent", "neighbour"])
    car, place, owner = rows[["car", "place", "owner"]].to_numpy(np.int64).T
    local = pd.Index(names).get_indexer(rows["policy"].astype(str))
    state = np.array(rows["state"], np.int64)
    map_states(state, np.array(rows["scale"], float), team.transfers.scales[owner, local])
    apart = rows["policy"].isin(["user", "price"])  # their first state is of another kind
    state = np.where(apart, np.where(rows["state"] > 0, state.clip(min=1), 0), state)
    fits = state < team.transfers.states[local]
    cells = (car[fits], (place * len(names) + local)[fits], state[fits])
    values, visits = (rows.reindex(columns=c).to_numpy(float)[fits] for c in _columns(controller))
    visits = np.nan_to_num(visits).astype(np.int32)
    tables = learners.tables
    tables["value"][cells], tables["visits"][cells] = np.nan_to_num(values), visits
    tables["received"][cells] = ~np.isnan(values) & (visits == 0)
    same_size = takes_part.sum() == saved["agent"].nunique()
    controller.street.meters["cars_kw"][car] = rows["usual_cars_kw"]
    controller.street.meters["count"][car] = rows["readings"] if same_size else 1
    controller.street.meters["blocked_share"][car] = rows["blocked_share"]
    controller.street.meters["turns"][car] = rows["readings"] * (rows["blocked_share"] > 0)
