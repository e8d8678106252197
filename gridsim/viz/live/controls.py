"""What the user types in and presses. The browser owns the text of every box."""

from collections.abc import Callable
from typing import Any

import ipyvuetify
import solara
from mesa.visualization.solara_viz import ModelController, ShowSteps

from gridsim.viz.live.inputs import chosen_method, edits, offered
from gridsim.viz.live.session import Session
from gridsim.viz.wording import episode_name


def element(tag: str, classes: str, *children: Any, **attributes: Any) -> Any:
    """Children are text to Vue, never markup. Unlike Solara's containers, it heeds their keys.

    Vue keeps an element's first tag, so one tag must never take the place of another.
    """
    return solara.v.Html(tag=tag, class_=classes, children=list(children), attributes=attributes)


@solara.component
def TextBox(title: str, text: str, on_text: Callable[[str], None], offer: str = "") -> None:
    """A box that starts with `text`, and that the server never writes to again.

    Solara's own is set afresh at each render, which would erase what is being typed. Each key is
    sent as an event, so that it arrives before any later click.
    """

    def create() -> Any:
        box = ipyvuetify.TextField(label=title, v_model=text, hide_details=True)
        box.on_event("input", lambda _box, _event, typed: on_text(typed or ""))
        return box

    box = solara.use_memo(create, [])
    box.placeholder = offer
    solara.use_effect(lambda: box.close, [])
    element("div", "gridsim-box", box)


@solara.component
def Player(model: Any, answers: Any, revivals: int) -> None:
    """Mesa's own controller. Its Reset builds a `Session` from the answers."""
    pause_ms, stride = solara.use_reactive(100), solara.use_reactive(1)
    threaded = solara.use_reactive(False)  # the figures have a thread of their own anyway
    with element("div", "gridsim-player"):
        # Once a model has ended, Mesa disables the buttons for good. Training revives it.
        ModelController(
            model,
            model_parameters=answers,
            play_interval=pause_ms,
            render_interval=stride,
            use_threads=threaded,
        ).key(f"revival {revivals}")
        solara.SliderInt("Play Interval (ms)", pause_ms, min=1, max=500)
        solara.SliderInt("Render Interval (steps)", stride, min=1, max=100)
        ShowSteps(model.value)


@solara.component
def Parameters(session: Session, answers: Any) -> None:
    """The boxes follow the chosen method at once, and each method keeps what was typed for it."""
    scenario, given = session.source, answers.value
    label = chosen_method(scenario, given)

    def setter(name: str) -> Callable[[str], None]:
        return lambda text: answers.set(answers.peek() | {name: text})

    with element("div", "gridsim-parameters"):
        solara.Select("Method", list(scenario.methods), label, setter("method"))
        for box in offered(scenario, label):
            text = given.get(box.name, box.text)
            if box.choices:
                solara.Select(box.title, box.choices, text, setter(box.name)).key(box.name)
            else:
                TextBox(box.title, text, setter(box.name)).key(box.name)
        waiting = edits(scenario, given) != session.edits
        element("p", "gridsim-hint", "Press Reset to apply your changes." * waiting).key("hint")


@solara.component
def Tasks(session: Session, offer: int, start: Callable[[Callable[[], None]], None]) -> None:
    """Training and running to the end. A count that is typed holds until it is used."""
    typed = solara.use_reactive("")
    title = f"{episode_name(session.source.kind).capitalize()}s to train"

    def train() -> None:
        if not (text := typed.peek().strip()):
            start(lambda: session.train(session.episodes_to_offer()))
        elif text.isdecimal():
            start(lambda: session.train(int(text)))

    with element("div", "gridsim-tasks"):
        if offer:
            TextBox(title, "", typed.set, str(offer))
            solara.Button("Train", on_click=train, color="primary")
        solara.Button("Run to end", lambda: start(session.finish), color="primary")
        if (text := typed.value.strip()) and not text.isdecimal():
            element("p", "gridsim-hint", f"{title}: give a whole number.")


@solara.component
def Progress(share: float, stop: Callable[[], None]) -> None:
    with element("div", "gridsim-tasks"):
        solara.v.ProgressLinear(value=100 * share, indeterminate=not share, height=8)
        solara.Button("Stop", on_click=stop, outlined=True)
