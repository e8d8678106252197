"""What each method is and knows, and what each metric means, for a reader who has no manual."""

from collections.abc import Iterator
from inspect import getdoc
from typing import Any, NamedTuple

from gridsim.engine.simulation import Metric
from gridsim.experiments.hosting import is_hosting_study
from gridsim.experiments.results import Results
from gridsim.experiments.statistics import has_figures
from gridsim.registry import agent_classes
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import as_text


class Description(NamedTuple):
    does: str
    knows: str
    central: bool = False  # whether it needs a controller that hears from every agent


_LOCAL = (
    "its own device, the clock, any tariff, a public forecast of the load and its transformer's "
    "meter. On a weak network it also hears the other homes' voltages and the cables' loadings"
)
_EVERY_NEED = "every device's need and deadline, centrally"
METHODS = {
    "charging": {
        "uncontrolled": Description(
            "What devices do today: a car charges as soon as it arrives, a battery stores its "
            "home's surplus, and a heat pump follows a thermostat",
            "nothing of the network",
        ),
        "timer": Description("Waits for the off-peak hours", "the clock"),
        "probabilistic": Description("Charges at random times", "its own device"),
        "meter_rule": Description(
            "Each device follows a fixed rule that shifts its power to where there is room", _LOCAL
        ),
        "dwl": Description(
            "Distributed W-Learning: each device learns a policy for each objective, and which "
            "one to obey",
            f"{_LOCAL}, and its neighbours' messages",
        ),
        "volt_watt": Description(
            "Lowers its power as its voltage nears a limit", "its own voltage"
        ),
        "volt_var": Description("Holds its voltage with reactive power", "its own voltage"),
        "dimming": Description(
            "Obeys the operator's cap on power", "whether its network is congested", central=True
        ),
        "valley_filling": Description(
            "A controller fills the hours of lowest load first", _EVERY_NEED, central=True
        ),
        "mpc": Description(
            "Model predictive control: a controller plans ahead, again and again",
            f"{_EVERY_NEED}, and forecasts, but not the future",
            central=True,
        ),
        "optimum": Description(
            "The best plan in hindsight. It is a yardstick, and cannot be built",
            "everything, the future included",
            central=True,
        ),
    },
    "dispatch": {
        "q_learning": Description("Each unit learns by trial and error", "one reward an hour"),
        "tlq": Description(
            "Each unit learns by trial and error, ranking the objectives and not weighing them",
            "a reward for each objective, each hour",
        ),
        "actor": Description(
            "Each unit learns a policy that carries over to new days",
            "the demand and its forecast, and one reward an hour",
        ),
        "counterfactual": Description(
            "Units trade output in pairs until no trade helps",
            "the day's demand, and the curves of the pair",
        ),
        "optimum": Description(
            "A central optimiser, which is the yardstick for the others",
            "the day's demand, and every unit's curves and limits",
            central=True,
        ),
    },
    "bar": {"q_learning": Description("Each agent learns a value for each night", "its reward")},
    "deep_sea_treasure": {
        "q_learning": Description("Learns a weighted sum of treasure and time", "its rewards"),
        "tlq": Description("Learns to find enough treasure, and then to be quick", "its rewards"),
    },
}

CURRENCY = "the tariff's currency"
_DEVICES = {"fleet": "a car", "pv": "solar", "batteries": "a battery", "heat_pumps": "a heat pump"}
HIGHER_IS_BETTER = {"min_voltage_pu", "feasible_days_percent", "utility", "treasure"}
MEANINGS = {
    "par": "Each day's highest transformer load over its mean, averaged; 1 is a flat load",
    "peak_kw": "The highest load on the transformers",
    "unserved_kwh": "The energy that cars lacked when they left",
    "mean_delta_w": "How much the load changes from one step to the next",
    "max_loading_percent": "The highest current in any line or transformer, against its rating",
    "overload_hours": "The time for which any line or transformer is above its rating",
    "violation_hours": "The time with an overload, or with a home's voltage out of range",
    "min_voltage_pu": "The lowest at any bus, as a share of the nominal voltage",
    "bill": "What all the homes pay for imports and wear, less what their exports earn",
    "discomfort_kelvin_hours": "How far and how long rooms are outside their comfort band",
    "curtailed_kwh": "Solar energy that was thrown away",
    "violation_mw": "By how much outputs, ramps, reserve and ratings miss their limits, in all",
    "gap_percent": "How far the method falls short of the optimum, on what that aims at",
}


def describe(scenario: Scenario, label: str) -> Description:
    """A user's own type is described by its docstring, if its plug-in is loaded."""
    method = scenario.methods[label]
    if not (known := METHODS.get(scenario.kind, {}).get(method.type)):
        own = agent_classes(scenario.kind).get(method.type)
        summary = getdoc(own) if own and own.__doc__ else None
        does = (summary or f"The type '{method.type}'").partition("\n")[0].rstrip(".")
        return Description(does, "whatever its code reads")
    does, knows, central = known
    if getattr(method, "signal", None) == "fill_level":
        knows, central = "a level from a central controller that knows every device", True
    if getattr(method, "transfer", "none") != "none":
        does += ". Neighbours share what they learn"
    if getattr(method, "shared_layer", False):
        knows, central = f"{knows}. A central layer that knows all limits corrects it", True
    return Description(does, knows, central)


def method_text(results: Results, label: str) -> str:
    """What a method is, what it knows, and those of its settings that are not the defaults."""
    method, (does, knows, _) = results.scenario.methods[label], describe(results.scenario, label)
    text = f"{does}. It knows {knows}."
    if aim := {"peak": "daily peaks", "cost": "bill"}.get(getattr(method, "objective", "")):
        text += f" It aims at the lowest {aim}."
    if objective := objective_text(results, label):
        text += f" Its gap is measured on {objective}."
    settings = method.model_dump(mode="json", exclude_defaults=True, exclude={"weights"})
    return f"{text} ({', '.join(f'{key}: {as_text(value)}' for key, value in settings.items())})"


BALANCED = (
    "Every home is taken to draw evenly on three phases. Single-phase homes or chargers lower the "
    "voltage far more: set `grid.phases` for those."
)


def supposes_balance(results: Results) -> bool:
    """Whether a charging study's flow was balanced, though its scenario does not ask for that."""
    grid = getattr(results.scenario, "grid", None)
    is_stated = grid is None or grid.phases or grid.script or "grid.phases" in results.swept
    return not (is_stated or has_figures(results.runs, "max_unbalance_percent"))


def premises(results: Results) -> Iterator[str]:
    """What the answer rests on: the swept keys' meanings, the bills' unit, phases and links."""
    scenario: Any = results.scenario
    for key in results.swept:
        if meaning := _key_meaning(scenario, key):
            yield f"`{key}`{meaning}"
    if scenario.kind != "charging":
        return
    if has_figures(results.runs, "bill"):
        days = f"{scenario.evaluation_days:,} " * ("evaluation_days" not in results.swept)
        yield f"Bills and costs are in {CURRENCY}, for all homes over the {days}evaluated days."
    if supposes_balance(results) and not is_hosting_study(results):  # whose answer says so
        yield BALANCED
    if not any(key.startswith("communication") for key in results.swept):
        delay, loss = scenario.communication.delay_minutes, scenario.communication.loss
        yield (
            f"Readings and messages arrive {delay:g} minutes late, and {100 * loss:g}% are lost."
            if delay or loss
            else "Communication is taken to be perfect: every reading and message arrives at once."
        )


def _key_meaning(scenario: Scenario, key: str) -> str:
    """The words that follow a key's name. Most are the schema's own."""
    *path, name = key.split(".")
    if path and path[0] in _DEVICES and name in ("share", "count"):
        device = _DEVICES[path[0]] + " of that group" * (len(path) > 1)
        amount = "share of the" if name == "share" else "number of"
        return f" is the {amount} homes that have {device}."
    sections: list[Any] = [scenario]
    for part in path:
        sections = [child for section in sections for child in _children(section, part)]
    fields = (getattr(type(section), "model_fields", {}).get(name) for section in sections)
    text = next((field.description for field in fields if field and field.description), "")
    return text and f": {' '.join(text.split())}"


def _children(section: Any, part: str) -> list[Any]:
    if isinstance(section, dict | list):
        items = section.items() if isinstance(section, dict) else enumerate(section)
        return [child for name, child in items if part in ("*", str(name))]
    return [getattr(section, part, None)]


def metric_text(metric: Metric) -> str:
    better = f"{'Higher' if metric.name in HIGHER_IS_BETTER else 'Lower'} is better."
    return f"{MEANINGS[metric.name]}. {better}" if metric.name in MEANINGS else better


def objective_text(results: Results, label: str) -> str:
    """A dispatch method's weighted objective, such as `cost + 2 x emissions`."""
    weights: Any = getattr(results.scenario.methods[label], "weights", None)
    if weights is None:
        return ""
    if any("weights" in key.split(".") for key in results.swept):
        return "the swept mix of cost and emissions"
    runs = results.runs[results.runs["method"] == label]
    if hasattr(weights, "cost"):
        factors = {"cost": weights.cost, "emissions": weights.emissions}
    elif {"objective", "emissions"} <= set(runs):  # `balanced` depends on the units
        balanced = ((runs["objective"] - runs["cost"]) / runs["emissions"]).fillna(0)
        factors = {"cost": 1, "emissions": balanced.mean()}
    else:
        return ""
    return " + ".join(
        name if factor == 1 else f"{factor:.3g} \N{MULTIPLICATION SIGN} {name}"
        for name, factor in factors.items()
        if factor > 0
    )
