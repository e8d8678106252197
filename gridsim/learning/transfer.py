"""Parallel Transfer Learning: select, map, send and merge (Taylor et al. 2014, IV and V)."""

from typing import NamedTuple

from gridsim.comms.channel import NONE, gets_through, receive, send
from gridsim.engine.kernels import Floats, Ints, Records, kernel, layout
from gridsim.learning.dwl import FIRST_NEWS, Learners, count_local, store, updates
from gridsim.learning.q import best_value

Q, W = range(2)
MOST_VISITED, GREATEST_CHANGE, CONVERGED = range(3)
IF_UNKNOWN, CONSISTENT, BLEND = range(3)
SELECTIONS = {
    "most_visited": MOST_VISITED,
    "greatest_change": GREATEST_CHANGE,
    "converged": CONVERGED,
}
MERGES = {"if_unknown": IF_UNKNOWN, "consistent": CONSISTENT, "blend": BLEND}

HELLO, HELLO_TURNS = -1, 3  # a newcomer's message has this column, and is repeated in case of loss
CONVERGED_VISITS = 3  # fewer updates say nothing about convergence
CONSISTENT_WITHIN = 0.5  # of the larger value's size

SETTINGS = layout(
    q_states=int,
    w_states=int,
    w_every=int,
    select=int,
    min_change=float,
    merge=int,
    fade_visits=int,
)


class Transfers(NamedTuple):
    settings: Records  # a q_states or w_states of 0 sends none of that component
    scales: Floats  # by agent and local policy: how much of a shared quantity one state spans
    states: Ints  # by local policy: how many it has
    sent: Ints  # by agent, neighbour's place, and Q or W: messages, of one state each


@kernel
def mapped_state(state: int, sender_scale: float, receiver_scale: float) -> int:
    """The mapping χ: the receiver's state that holds the middle of the sender's."""
    return int((state + 0.5) * sender_scale / receiver_scale)


@kernel
def map_states(states: Ints, sender_scales: Floats, receiver_scales: Floats) -> None:
    for row, state in enumerate(states):
        states[row] = mapped_state(state, sender_scales[row], receiver_scales[row])


@kernel
def merged(own: float, received: float, visits: int, merge: int, fade_visits: int) -> float:
    """What an agent makes of a received value, when it already has one (section V-A)."""
    if merge == BLEND:
        return own + max(0.0, 1 - visits / fade_visits) * (received - own)
    consistent = abs(received - own) <= CONSISTENT_WITHIN * max(abs(own), abs(received))
    return received if merge == CONSISTENT and consistent else own


@kernel
def _columns(learners: Learners, component: int) -> range:
    actions = learners.tables.shape[3] - 1
    return range(actions * component, actions + component)


@kernel
def select(
    learners: Learners, transfers: Transfers, agent: int, policy: int, component: int
) -> int:
    """The state to send, among those that changed since they were last sent; or NONE."""
    settings = transfers.settings[0]
    news, chosen, best = learners.news[agent, policy, component], NONE, 0.0
    if settings.select == GREATEST_CHANGE:
        best = best_value(news)
        for state in range(len(news) - 1 if best > settings.min_change else -1, -1, -1):
            chosen = state if news[state] == best else chosen
        return chosen
    for state in range(transfers.states[policy]):
        score = 0.0
        for column in _columns(learners, component):
            score += updates(learners.tables[agent, policy, state, column])
        if settings.select == CONVERGED:
            score = (score >= CONVERGED_VISITS) / news[state]
        if news[state] > 0 and score > best:
            chosen, best = state, score
    return chosen


@kernel
def _send(
    learners: Learners, transfers: Transfers, agent: int, policy: int, component: int, state: int
) -> None:
    learners.news[agent, policy, component, state] = 0.0
    for place, neighbour in enumerate(learners.channel.neighbours[agent]):
        if neighbour == NONE:
            break
        transfers.sent[agent, place, component] += 1
        if not gets_through(learners.channel.link, agent):
            continue
        for column in _columns(learners, component):
            cell = learners.tables[agent, policy, state, column]
            if updates(cell):
                message = send(learners.channel, neighbour)
                message.policy, message.state, message.column = policy, state, column
                message.scale, message.value = transfers.scales[agent, policy], cell.value


@kernel
def merge_inbox(learners: Learners, transfers: Transfers, agent: int) -> None:
    """Map and merge each message. What an agent takes in becomes its news, so it is passed on."""
    settings = transfers.settings[0]
    while True:
        place = receive(learners.channel, agent)
        if place == NONE:
            return
        message = learners.channel.inboxes[agent, place]
        if learners.agents[agent].absent:
            continue
        if message.column == HELLO:
            _make_all_news(learners, agent)
            continue
        policy, value = message.policy, message.value
        state = mapped_state(message.state, message.scale, transfers.scales[agent, policy])
        if state >= transfers.states[policy]:
            continue
        cell = learners.tables[agent, policy, state, message.column]
        if updates(cell):
            value = merged(cell.value, value, cell.visits, settings.merge, settings.fade_visits)
            if value == cell.value:
                continue
        store(learners, agent, policy, state, message.column, value)
        cell.received = True


@kernel
def _make_all_news(learners: Learners, agent: int) -> None:
    """Everything is news to a newcomer, and the states that are met most go first."""
    for policy in range(count_local(learners)):
        for state in range(learners.news.shape[3]):
            cells, visits = learners.tables[agent, policy, state], 0
            for cell in cells:
                visits += updates(cell)
            learners.news[agent, policy, Q, state] += FIRST_NEWS * visits
            learners.news[agent, policy, W, state] += FIRST_NEWS * visits * (updates(cells[-1]) > 0)


@kernel
def send_news(learners: Learners, transfers: Transfers, agent: int) -> None:
    """For each local policy, send `q_states` states' Q, and now and then `w_states` states' W."""
    settings, learner, channel = transfers.settings[0], learners.agents[agent], learners.channel
    learner.turns += 1
    if learner.asks_left and settings.q_states + settings.w_states:
        learner.asks_left -= 1
        for teacher in range(len(learners.agents)):  # those who send to it
            for pupil in channel.neighbours[teacher]:
                if pupil == agent and gets_through(channel.link, agent):
                    send(channel, teacher).column = HELLO
    w_states = settings.w_states * (learner.turns % settings.w_every == 0)
    for policy in range(count_local(learners)):
        for component in (Q, W):
            for _ in range(settings.q_states if component == Q else w_states):
                state = select(learners, transfers, agent, policy, component)
                if state == NONE:
                    break
                _send(learners, transfers, agent, policy, component, state)


def renew(learners: Learners, agent: int) -> None:
    """Make the agent a newcomer, which knows nothing."""
    learners.tables[agent], learners.news[agent], learners.agents[agent] = 0, 0, 0
    learners.agents["asks_left"][agent], learners.agents["winner"][agent] = HELLO_TURNS, NONE
    learners.channel.statuses["state"][:, agent] = NONE
