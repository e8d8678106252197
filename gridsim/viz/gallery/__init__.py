"""Which figures a set of results has, in the report's order."""

from gridsim.errors import InputError, suggest
from gridsim.experiments.results import Results
from gridsim.viz.gallery.charging import ChargingGallery
from gridsim.viz.gallery.common import Exhibit, Gallery
from gridsim.viz.gallery.dispatch import DispatchGallery
from gridsim.viz.style import Chart

GALLERIES = {"charging": ChargingGallery, "dispatch": DispatchGallery}


def exhibits(results: Results) -> list[Exhibit]:
    if results.runs.empty:
        return []
    return list(GALLERIES.get(results.scenario.kind, Gallery)(results).exhibits())


def figure_names(results: Results) -> list[str]:
    """The names that `draw` accepts for these results."""
    return [exhibit.name for exhibit in exhibits(results)]


def draw(results: Results, name: str) -> Chart:
    """One figure of the report, as a matplotlib figure."""
    known = {exhibit.name: exhibit for exhibit in exhibits(results)}
    if name not in known:
        raise InputError(f"these results have no figure called '{name}'. {suggest(name, known)}")
    return known[name].draw()
