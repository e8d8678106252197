"""The comparison table, as text for the terminal and the report."""

import pandas as pd
from scipy import stats

from gridsim.experiments.results import Results
from gridsim.registry import case_class

CAPTION = "Means over the runs, ± the 95% confidence interval."


def comparison_table(results: Results) -> pd.DataFrame:
    """A row for each method, and a column of formatted text for each headline metric."""
    by_method = results.runs.groupby("method", observed=True)
    columns = {
        f"{metric.title}, {metric.unit}".removesuffix(", "): by_method[metric.name].agg(
            _mean_and_interval, metric.decimals
        )
        for metric in case_class(results.scenario.kind).metrics
        if metric.name in results.runs
    }
    return pd.DataFrame(columns).rename_axis("Method").reset_index().astype(str)


def _mean_and_interval(values: pd.Series, decimals: int) -> str:
    text = f"{values.mean(skipna=False):,.{decimals}f}"
    if values.nunique() > 1:
        text += f" ± {stats.t.ppf(0.975, len(values) - 1) * values.sem():,.{decimals}f}"
    return text
