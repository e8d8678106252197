"""Figures, the HTML report and the visual server.

In a notebook, `gridsim.viz.draw(results, "learning")` gives a figure of the report.
"""

from gridsim.viz.gallery import draw, figure_names

__all__ = ["draw", "figure_names"]
