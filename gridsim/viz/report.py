"""report.html: one file that needs no network. Also the report's figures as files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style

from gridsim.errors import GridsimError, RunError, summarise
from gridsim.experiments.answer import answer
from gridsim.experiments.breaches import run_breaches
from gridsim.experiments.cells import heading
from gridsim.experiments.comparison import TESTS, shown_metrics, summary_tables
from gridsim.experiments.files import writing
from gridsim.experiments.glossary import method_text, metric_text, premises
from gridsim.experiments.results import Results
from gridsim.experiments.weakest import weakest_table
from gridsim.scenario.loading import dump
from gridsim.viz.gallery import exhibits
from gridsim.viz.markup import templates
from gridsim.viz.style import method_looks


@contextmanager
def _drawing() -> Iterator[None]:
    """Whatever the user's matplotlibrc says, the same results give the same figures."""
    try:
        with matplotlib.style.context("default"):
            yield
    except (GridsimError, OSError):
        raise
    except Exception as error:
        message = f"The tables are saved, but the report could not be drawn: {summarise(error)}"
        raise RunError(message) from error


@_drawing()
def render_report(results: Results) -> str:
    """The answer first, then the figures, then what is needed to repeat the run."""
    tables = list(summary_tables(results))
    # A study that asks how far a key can rise has that as its answer.
    tables.sort(key=lambda table: "Holds up to" not in table[1])
    return templates.get_template("report.html").render(
        results=results,
        scenario=results.scenario,
        looks=method_looks(results.scenario),
        answer=answer(results),
        premises=list(premises(results)),
        methods={label: method_text(results, label) for label in results.scenario.methods},
        measures={heading(metric): metric_text(metric) for metric in shown_metrics(results)},
        broken=set(results.runs["method"][run_breaches(results).any(axis=1)]),
        weakest=weakest_table(results),
        tables=[table for table in tables if table[0] != TESTS],
        tests=[table for table in tables if table[0] == TESTS],
        figures=[(exhibit, exhibit.draw().data_url()) for exhibit in exhibits(results)],
        scenario_text=dump(results.scenario),
    )


@_drawing()
def export_figures(results: Results, folder: Path, suffixes: list[str]) -> list[Path]:
    """Write each figure in each format, and return the files."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for exhibit in exhibits(results):
        chart = exhibit.draw()
        for suffix in dict.fromkeys(suffixes):
            files.append(folder / f"{exhibit.name}.{suffix}")
            with writing(files[-1]) as file:
                file.write(chart.encoded(suffix, dpi=200))
    return files
