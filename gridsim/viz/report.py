"""report.html: one file that needs no network."""

from base64 import b64encode
from io import BytesIO

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gridsim.experiments.comparison import CAPTION, comparison_table
from gridsim.experiments.results import Results
from gridsim.viz.figures import report_figures


def render_report(results: Results) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("gridsim.viz", "."), autoescape=True)
    with matplotlib.rc_context({"text.parse_math": False}):
        figures = [(title, _as_png(figure)) for title, figure in report_figures(results)]
    return templates.get_template("report.html").render(
        results=results, table=comparison_table(results), caption=CAPTION, figures=figures
    )


def _as_png(figure: Figure) -> str:
    figure.savefig(image := BytesIO(), format="png", dpi=120)
    return b64encode(image.getvalue()).decode()
