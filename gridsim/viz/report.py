"""report.html: one file that needs no network. Also the report's figures as files."""

from base64 import b64encode
from pathlib import Path

import jinja2

from gridsim.experiments.comparison import TESTS, summary_tables
from gridsim.experiments.files import writing
from gridsim.experiments.results import Results
from gridsim.scenario.loading import dump
from gridsim.viz.gallery import exhibits
from gridsim.viz.style import method_looks


def render_report(results: Results) -> str:
    """The answer first, then the figures, then what is needed to repeat the run."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gridsim.viz", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    figures = [
        (exhibit, b64encode(exhibit.draw().encoded("svg", fonts=False)).decode())
        for exhibit in exhibits(results)
    ]
    tables = list(summary_tables(results))
    # A study that asks how far a key can rise has that as its answer.
    tables.sort(key=lambda table: "Holds up to" not in table[1])
    return templates.get_template("report.html").render(
        results=results,
        scenario=results.scenario,
        looks=method_looks(results.scenario),
        tables=[table for table in tables if table[0] != TESTS],
        tests=[table for table in tables if table[0] == TESTS],
        figures=figures,
        scenario_text=dump(results.scenario),
    )


def export_figures(results: Results, folder: Path, suffixes: list[str]) -> list[Path]:
    """Write each figure in each format, and return the files."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for exhibit in exhibits(results):
        chart = exhibit.draw()
        for suffix in suffixes:
            files.append(folder / f"{exhibit.name}.{suffix}")
            with writing(files[-1]) as file:
                file.write(chart.encoded(suffix, dpi=200))
    return files
