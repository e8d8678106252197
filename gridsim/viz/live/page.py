"""The page: Mesa's controller and the parameters, beside the figures of one tab's session."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
import solara

from gridsim.errors import summarise
from gridsim.scenario.base import Scenario
from gridsim.viz.live.controls import Parameters, Player, Progress, Tasks, TextBox, element
from gridsim.viz.live.session import Session, Snapshot
from gridsim.viz.live.view import Choice, Panel
from gridsim.viz.markup import part
from gridsim.viz.style import styled

PROGRESS_EVERY_S = 0.2  # more frames would only slow the task

served: list[Scenario] = []  # the server puts its scenario here


class Frame(NamedTuple):
    session: Session | None = None
    choice: Choice = Choice()
    step: int = -1
    snapshot: Snapshot | None = None
    drawn: dict[str, tuple[Panel, str]] = {}  # by title, each with its data URL or its HTML


@solara.component
def Layout(children: list[Any]) -> None:
    """Replaces Solara's default frame, since `Page` brings its own."""
    solara.Div(children=children)


@solara.component
def Page() -> None:
    scenario = served[0]
    model = solara.use_reactive(solara.use_memo(lambda: Session(scenario), []))
    answers = solara.use_reactive(solara.use_memo(lambda: {"source": scenario}, []))
    session, (_, set_tasks_done) = model.value, solara.use_state(0)
    # Closing waits for whatever the session is doing, and the next one must not.
    solara.use_effect(lambda: threading.Thread(target=session.close, daemon=True).start, [session])
    solara.Title(f"gridsim: {scenario.name}")
    with element("div", "gridsim-page"):
        element("header", "", f"gridsim: {scenario.name}")
        Player(model, answers, session.revivals)
        Parameters(session, answers)
        Dashboard(session, lambda: set_tasks_done(lambda count: count + 1))


@solara.component
def Dashboard(session: Session, on_done: Callable[[], None]) -> None:
    choice, (tasks, set_tasks) = solara.use_reactive(Choice()), solara.use_state(0)
    frame, set_frame = solara.use_state(Frame(), eq=lambda old, new: old is new)

    def paint(cancelled: threading.Event) -> None:
        """Draw the newest state, skipping steps if need be, so the buttons never wait for it."""
        latest = Frame()
        session.open()
        while not cancelled.is_set():
            session.changed.clear()
            latest = _next_frame(session, choice.peek(), latest)
            if not cancelled.is_set():
                set_frame(latest)
            if session.progress is not None:
                cancelled.wait(PROGRESS_EVERY_S)
            while not (session.changed.wait(0.1) or cancelled.is_set()):
                pass

    def start(task: Callable[[], None]) -> None:
        def run() -> None:
            task()
            on_done()

        if session.progress is None:
            session.progress = 0.0
            set_tasks(lambda count: count + 1)
            threading.Thread(target=run, daemon=True).start()

    painter = solara.use_thread(paint, [session], intrusive_cancel=False)
    solara.use_effect(session.changed.set, [choice.value])
    frame = frame if frame.session is session else Frame()
    with element("main", "gridsim", **{"data-step": frame.step}):
        if problem := session.error or (painter.error and summarise(painter.error)):
            advice = "Change the parameters, then press Reset."
            element("div", "gridsim-error", f"{problem}\n{advice}")
        elif not (snapshot := frame.snapshot):
            with element("div", "gridsim-preparing"):
                element("div", "gridsim-status", f"Preparing {session.label}…")
                solara.ProgressLinear(True)
        else:
            with element("div", "gridsim-bar").key("status"):
                element("div", "gridsim-status", snapshot.status)
                if (share := session.progress) is None:
                    Tasks(session, snapshot.offer, start).key(f"after {tasks}")
                else:
                    Progress(share, session.stop)
            numbers = part("numbers", snapshot.result or snapshot.readings, bool(snapshot.result))
            solara.HTML(unsafe_innerHTML=part("notices", snapshot.notices) + numbers)
            Chooser(session, choice)
            Figures(frame, frame.choice.tab == choice.value.tab, session.progress is not None)


@solara.component
def Chooser(session: Session, choice: Any) -> None:
    """The tabs, and on each what it lets the user choose."""
    view, chosen = session.view, choice.value

    def setter(field: str) -> Callable[[Any], None]:
        return lambda value: choice.set(choice.peek()._replace(**{field: value}))

    with element("div", "gridsim-bar"):
        if len(view.tabs) > 1:
            with solara.v.Tabs(v_model=chosen.tab, on_v_model=setter("tab"), height=36):
                for title in view.tabs:
                    solara.v.Tab(children=[title])
        if view.tabs[chosen.tab] == "Agents":
            title = f"Agent, 0 to {view.agent_count - 1}"
            TextBox(title, chosen.agent, setter("agent")).key(title)
        elif view.tabs[chosen.tab] == "Network":
            solara.Select("Show", view.moments_offered, chosen.moment, setter("moment"))


@solara.component
def Figures(frame: Frame, ready: bool, busy: bool) -> None:
    with element("div", "gridsim-figures" + " busy" * busy):
        if not ready:
            element("p", "wide", "Drawing…").key("drawing")
        for title, (panel, content) in frame.drawn.items() if ready else ():
            is_table = not content.startswith("data:")
            with element("figure", "wide" * panel.wide).key(f"{title.split(':')[0]} {is_table}"):
                element("figcaption", "", title)
                if is_table:
                    solara.HTML(unsafe_innerHTML=content, classes=["scroll", "gridsim-table"])
                else:
                    element("div", "scroll", element("img", "", src=content, alt=title))


def _next_frame(session: Session, choice: Choice, last: Frame) -> Frame:
    """During a task the figures stay as they are, unless the user asks for others."""
    step, keep = session.steps_done, session.progress is not None and choice == last.choice
    snapshot = session.snapshot(None if keep and last.drawn else choice)
    drawn = {}
    for panel in snapshot.panels if snapshot else ():
        before = last.drawn.get(panel.title)
        if before and panel.version is not None and before[0].version == panel.version:
            drawn[panel.title] = before
        else:
            drawn[panel.title] = panel, _content(panel)
    return Frame(session, choice, step, snapshot, drawn or last.drawn)


def _content(panel: Panel) -> str:
    with styled():
        drawing = panel.draw()
        if isinstance(drawing, pd.DataFrame):
            return part("table", drawing, drawing.attrs.get("words", ()))
        return drawing.data_url()
