"""What a study says of its runs as a whole: the runs table, notices and failures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from gridsim.engine.simulation import Outcome
from gridsim.errors import some
from gridsim.experiments.job import Failure
from gridsim.experiments.study import Study, Task
from gridsim.experiments.tables import label_types
from gridsim.scenario.sweep import describe

Sources = dict[str, tuple[list[str], list[int]]]  # by notice: the methods and points that gave it


def labels_table(study: Study, tasks: Sequence[Task]) -> pd.DataFrame:
    """The columns that start every table, with a row for each task."""
    return pd.DataFrame(map(study.labels_of, tasks)).astype(label_types(study.labels, study.sweep))


def runs_table(labels: pd.DataFrame, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return labels.join(pd.DataFrame([outcome.metrics for outcome in outcomes]))


def notice_sources(
    study: Study, tasks: Sequence[Task], outcomes: Sequence[Outcome], earlier: Sources
) -> Sources:
    """Those of these runs, added to the `earlier` ones."""
    labels, points = defaultdict[str, set[str]](set), defaultdict[str, set[int]](set)
    for notice, (own_labels, own_points) in earlier.items():
        labels[notice], points[notice] = set(own_labels), set(own_points)
    for task, outcome in zip(tasks, outcomes, strict=True):
        for notice in outcome.notices:
            labels[notice].add(study.labels[task.method])
            points[notice].add(task.point)
    return {n: (sorted(labels[n], key=study.labels.index), sorted(points[n])) for n in labels}


def notices(study: Study, sources: Sources) -> list[str]:
    """Each notice once, naming its methods and sweep points unless it came from them all."""
    lines = []
    for notice, (labels, points) in sources.items():
        source = []
        if len(labels) < len(study.labels):
            source.append(", ".join(labels))
        if len(points) < len(study.points):
            source.append(
                "at " + some((f"({describe(study.points[p].values)})" for p in points), 3)
            )
        lines.append(f"{' '.join(source)}: {notice}" if source else notice)
    return lines


def failures(study: Study, failed: Mapping[Task, Failure]) -> list[str]:
    """A line for each reason that a method failed at a sweep point."""
    numbers = defaultdict(list)
    for task in sorted(failed):
        numbers[study.describe(task), failed[task].reason].append(task.run)
    return [f"{who}, run {some(runs, 3)}: {why}" for (who, why), runs in numbers.items()]
