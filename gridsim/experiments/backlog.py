"""Chooses each process's next run, so that processes seldom repeat each other's preparation."""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from time import monotonic

from gridsim.experiments.study import Task


class Backlog:
    """The runs that have not started.

    A process builds a case for each sweep point that it visits, and a method's first run there may
    find an optimum that its later runs share. So each process keeps to its own point and methods,
    and helps with others' only when those are done.
    """

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._left = dict[int, dict[int, deque[Task]]]()  # by point and method
        self._count = 0
        for task in tasks:
            self._left.setdefault(task.point, {}).setdefault(task.method, deque()).append(task)
            self._count += 1
        self._unvisited = deque(self._left)
        self._latest = dict[Hashable, tuple[Task, float]]()  # by process, with when it was taken
        self._first_s = dict[tuple[int, int], float]()  # by point and method: its first run's time
        self._prepared = set[tuple[Hashable, int, int]]()  # process, point and method

    def __len__(self) -> int:
        return self._count

    def take(self, process: Hashable) -> Task | None:
        """The next run for a process that has finished its last."""
        point = -1
        if latest := self._latest.pop(process, None):
            (point, method, _), started = latest
            if self._first_s[point, method] == math.inf:
                self._first_s[point, method] = monotonic() - started
        if not self._left:
            return None
        if point not in self._left:
            point = self._unvisited.popleft() if self._unvisited else self._fullest_point()
        methods = self._left[point]
        method = min(methods, key=lambda method: self._rank(process, point, method))
        task = methods[method].popleft()
        if not methods[method]:
            del methods[method]
        if not methods:
            del self._left[point]
        self._count -= 1
        self._latest[process] = task, monotonic()
        self._first_s.setdefault((point, method), math.inf)
        self._prepared.add((process, point, method))
        return task

    def _fullest_point(self) -> int:
        return max(self._left, key=lambda point: sum(map(len, self._left[point].values())))

    def _rank(self, process: Hashable, point: int, method: int) -> float:
        """An untried method; then its own, the slowest first; then others', the quickest first."""
        if (first_s := self._first_s.get((point, method))) is None:
            return -math.inf
        return -first_s if (process, point, method) in self._prepared else first_s
