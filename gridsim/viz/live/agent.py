"""One device's agent in tables: its state, what it has learned, and its messages."""

from collections.abc import Iterator
from functools import partial
from typing import Any, get_args, get_type_hints

import pandas as pd

from gridsim.charging.features import Features
from gridsim.comms.channel import NONE
from gridsim.experiments.cells import MISSING, figure
from gridsim.viz.figures.policies import policy_values
from gridsim.viz.figures.transfers import transfer_links
from gridsim.viz.live.view import FULL, Panel, waiting
from gridsim.viz.style import HALF

DECIMALS = 3
# What is shown of each kind of device, and then of them all.
FEATURES = {
    "car": {
        "plugged_in": "Plugged in",
        "soc": "State of charge",
        "need_kwh": "Still needs",
        "hours_left": "Leaves in",
        "spare_hours": "Time to spare",
    },
    "heat_pump": {"indoor_c": "Indoors", "outdoor_c": "Outdoors"},
    "pv": {},
}
STORE = {"soc": "State of charge"}
SHARED = {"power_kw": "Power", "meter_kw": "Meter reading", "voltage_pu": "Voltage"}
_UNITS = {
    name: get_args(hint)[1] for name, hint in get_type_hints(Features, include_extras=True).items()
}


def agent_panels(model: Any, index: int, place: str) -> Iterator[Panel]:
    agent = model.chargers[index]
    yield _table(f"Its state: agent {index}, at {place}", _state(agent), ["Quantity"])
    if not model.local_policies:
        return
    values = agent.q_values().add_prefix("Q, ").assign(W=agent.w_values().w)
    yield _table(
        "Its policies in this step",
        _nominations(model, agent, values),
        ["Policy", "Suggests"],
        wide=True,
    )
    local = values.loc[[name for name in model.local_policies if name in values.index]]
    cells = local.map(figure, decimals=DECIMALS).rename_axis(["Policy", "State"]).reset_index()
    yield _table("Q and W of its own policies", cells, ["Policy"], wide=True)
    version = None if model.learning else (index, model.episodes_trained)
    draw = partial(policy_values, agent.q_values(), agent.w_values().w, FULL)
    yield Panel("Q and W of all its policies", draw, version, wide=True)
    links = model.transfers
    yield _table("Its messages so far", _messages(links, index), [])
    title = "Transfers between neighbours"
    if links.messages.any():
        title += f": {links.q_messages.sum():,} Q, {links.w_messages.sum():,} W"
        yield Panel(title, partial(transfer_links, links, index, HALF), index)
    else:
        yield waiting(title, "Nothing has been sent.")


def _table(title: str, cells: pd.DataFrame, words: list[str], wide: bool = False) -> Panel:
    cells.attrs["words"] = words
    return Panel(title, lambda: cells, wide=wide)


def _state(agent: Any) -> pd.DataFrame:
    rows = [("Device", agent.device), ("Decided by", agent.winner or MISSING)]
    for name, title in (FEATURES.get(agent.device, STORE) | SHARED).items():
        value, unit = getattr(agent, name), _UNITS[name]
        text = (
            ("no", "yes")[value]
            if isinstance(value, bool)
            else figure(value, 3 if unit == "pu" else 2)
        )
        rows.append((f"{title}, {unit}".removesuffix(", "), text))
    return pd.DataFrame(rows, columns=["Quantity", "Now"])


def _nominations(model: Any, agent: Any, values: pd.DataFrame) -> pd.DataFrame:
    """Each policy's values in the state that it decided in. A remote one's was a message."""
    learners, rows = model.controller.team.learners, []
    policies, winner = learners.policies[agent.index], learners.agents["winner"][agent.index]
    actions = list(agent.q_values())
    for number, name in enumerate(values.index.unique(0)):
        state, suggestion, reward = (
            policies[key][number] for key in ("last_state", "suggestion", "reward")
        )
        if agent.winner is not None and (name, state) in values.index:
            rows.append(
                {"Policy": name, "State": str(state)}
                | values.loc[name, state].map(partial(figure, decimals=DECIMALS)).to_dict()
                | {"Suggests": MISSING if suggestion == NONE else actions[suggestion]}
                | {"Wins": "✓" * bool(number == winner), "Reward": figure(reward, DECIMALS)}
            )
    return pd.DataFrame(rows or [{"Policy": "It had nothing to decide in this step."}])


def _messages(links: pd.DataFrame, index: int) -> pd.DataFrame:
    counts = {"q_messages": "Q", "w_messages": "W"}
    sent, received = (
        links[links[own] == index].set_index(other)[list(counts)].rename(columns=counts)
        for own, other in (("sender", "receiver"), ("receiver", "sender"))
    )
    both = sent.add_suffix(" sent").join(received.add_suffix(" received"), how="outer")
    return both.fillna(0).map(figure, decimals=0).rename_axis("Neighbour").reset_index()
