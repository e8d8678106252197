"""A team of DWL agents with transfer: the order of one agent's turn, for any problem."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gridsim.comms.channel import NONE, Link, create_channel, tick
from gridsim.engine.kernels import Ints, Records, kernel
from gridsim.engine.random import create_streams
from gridsim.learning import dwl, mapping, transfer
from gridsim.learning.settings import DwlSettings

COOPERATION = 0.1


class Team(NamedTuple):
    learners: dwl.Learners
    transfers: transfer.Transfers
    fits: Records  # see mapping.py; empty unless `map_policies`


@kernel
def take_in(team: Team, agent: int, learning: bool) -> None:
    """Once its local policies have their states: hear the neighbours, and learn."""
    dwl.fetch_tables(team.learners, min(agent + 1, len(team.learners.agents) - 1))
    dwl.hear_neighbours(team.learners, agent)
    if learning:
        transfer.merge_inbox(team.learners, team.transfers, agent)
        dwl.learn(team.learners, agent, False)
        mapping.translate(team.learners, team.fits, agent)


@kernel
def give_out(team: Team, agent: int, action: int, final: bool, learning: bool) -> None:
    """Once its local policies have their rewards: tell the neighbours."""
    dwl.remember(team.learners, agent, action)
    if final:
        end_episode(team, agent, learning)
    if learning:
        mapping.note_rewards(team.learners, team.fits, agent)
        transfer.send_news(team.learners, team.transfers, agent)


@kernel
def end_episode(team: Team, agent: int, learning: bool) -> None:
    """No state follows the agent's last action, so that is learned at once."""
    if learning:
        dwl.learn(team.learners, agent, True)
    dwl.rest(team.learners, agent)


@kernel
def end_step(team: Team, learning: bool) -> None:
    """Idle agents read their messages too. Those on their way wait for training to resume."""
    for agent in range(len(team.learners.agents) * learning):
        transfer.merge_inbox(team.learners, team.transfers, agent)
    tick(team.learners.channel)


def create_team(
    settings: DwlSettings,
    states: Sequence[int],
    actions: int,
    neighbours: Ints,
    link: Link,
    seeds: np.random.SeedSequence,
    pass_ties: bool = False,
) -> Team:
    """`states` has the number of states of each local policy."""
    agents, local, most = len(neighbours), len(states), max(states)
    values: dict[str, Any] = {
        **dict(settings),
        "pass_ties": pass_ties,
        "w_alpha": settings.alpha if settings.w_alpha is None else settings.w_alpha,
        "temperature": settings.temperature or 0.0,
        "cooperation": COOPERATION if settings.cooperation is None else settings.cooperation,
        "q_states": min(settings.q_states, most) * ("q" in settings.transfer),
        "w_states": min(settings.w_states, most) * ("w" in settings.transfer),
        "select": transfer.SELECTIONS[settings.select],
        "merge": transfer.MERGES[settings.merge],
    }
    learning, sending = (
        np.array([tuple(values[name] for name in fields.names or ())], fields)
        for fields in (dwl.SETTINGS, transfer.SETTINGS)
    )
    topics = local * (values["cooperation"] > 0)
    per_turn = local * (values["q_states"] * actions + values["w_states"])
    shape = (agents, local + topics * neighbours.shape[1], most, actions + 1)
    learners = dwl.Learners(
        learning,
        np.zeros(agents, dwl.LEARNER),
        create_channel(link, neighbours, dwl.STATUS, topics, dwl.MESSAGE, per_turn),
        np.zeros(shape[:2], dwl.POLICY),
        np.zeros(shape, dwl.CELL),
        np.zeros((agents, local, 2, most)),
        create_streams(seeds, agents),
    )
    learners.policies["state"] = learners.agents["winner"] = NONE
    learners.channel.statuses["state"] = NONE
    transfers = transfer.Transfers(
        sending,
        np.ones((agents, local)),
        np.array(states, np.int64),
        np.zeros((*neighbours.shape, 2), np.int64),
    )
    mapped = local * settings.map_policies
    return Team(learners, transfers, np.zeros((agents, mapped, mapped), mapping.FIT))
