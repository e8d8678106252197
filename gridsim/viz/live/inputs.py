"""The page's boxes: those that it offers for a scenario, and the scenario that their text gives."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, get_args, get_origin

from gridsim.errors import InputError
from gridsim.experiments.cells import listed
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import revise
from gridsim.scenario.yaml_text import parse_yaml
from gridsim.viz.live.kinds import view_class

# A method's settings that the page offers, if it has them.
SETTINGS = {
    "reward": "Reward",
    "scalarisation": "Scalarisation",
    "transfer": "Transfer between neighbours",
    "weights.cost": "Weight of cost",
    "weights.emissions": "Weight of emissions",
    "threshold": "Threshold",
    "step_cost": "Treasure that a step is worth",
    "episodes": "Training episodes",
    "alpha": "Learning rate",
    "gamma": "Discount factor",
    "epsilon": "Exploration rate",
}

Answers = Mapping[str, str]  # the text in each box that has been touched, by the box's name


class Box(NamedTuple):
    path: tuple[str, ...]  # of its key in the scenario
    title: str
    text: str  # what the scenario has
    choices: list[str]  # if the schema lists them

    @property
    def name(self) -> str:
        return ".".join(self.path)


def chosen_method(scenario: Scenario, answers: Answers) -> str:
    """The page opens on the first method that learns, if there is one."""
    methods = scenario.methods.items()
    learners = (
        k for k, method in methods if hasattr(method, "episodes") or hasattr(method, "alpha")
    )
    return answers.get("method", next(learners, next(iter(scenario.methods))))


def offered(scenario: Scenario, label: str) -> Iterator[Box]:
    """The scenario's boxes, and then this method's."""
    shared = {"seed": "Seed"} | view_class(scenario.kind).parameters
    sections = ((), scenario, shared), (("methods", label), scenario.methods[label], SETTINGS)
    for start, section, titles in sections:
        for key, title in titles.items():
            *parts, field = key.split(".")
            owner: Any = section
            for part in parts:
                owner = getattr(owner, part, None)
            if isinstance(value := getattr(owner, field, ...), int | float | str | None):
                annotation = type(owner).model_fields[field].annotation
                choices = list(get_args(annotation)) if get_origin(annotation) is Literal else []
                text = "" if value is None else str(value)
                yield Box((*start, *parts, field), title, text, choices)


def edits(scenario: Scenario, answers: Answers) -> dict[str, str]:
    """The chosen method, and the text of those of its boxes that differ from the scenario."""
    label = chosen_method(scenario, answers)
    return {"method": label} | {
        box.name: answers[box.name]
        for box in offered(scenario, label)
        if answers.get(box.name, box.text) != box.text
    }


def configure(scenario: Scenario, edited: Answers) -> Scenario:
    """The scenario with these `edits`."""
    label = edited["method"]
    overrides = {
        box.path: edited[box.name] if box.choices else _value(edited[box.name])
        for box in offered(scenario, label)
        if box.name in edited
    }
    alone = {"methods": {label: scenario.methods[label]}, "sweep": {}}
    revised = revise(scenario.model_copy(update=alone), overrides)
    return revised.model_copy(update={"methods": scenario.methods | revised.methods})


def blame_boxes(error: InputError, scenario: Scenario, edited: Answers) -> InputError:
    """The same faults in the page's words. One that is at no box's key is due to all the edits."""
    boxes = list(offered(scenario, edited["method"]))
    if not (changed := [box for box in boxes if box.name in edited]):
        return error
    messages = []
    for fault in error.faults:
        message = fault.message
        for box in boxes:  # a plain word is a key only in backticks
            key = re.escape(box.name)
            pattern = rf"`?\b{key}\b`?" if re.search(r"[._]", box.name) else f"`{key}`"
            message = re.sub(pattern, f"“{box.title}”", message)
        culprits = [box for box in changed if f"{box.name}.".startswith(f"{fault.key}.")]
        messages.append(f"{listed(box.title for box in culprits or changed)}: {message}")
    return InputError(*messages)


def _value(text: str) -> Any:
    """What is not YAML stays text, so that the schema says what the box takes."""
    try:
        return parse_yaml(text)
    except InputError:
        return text
