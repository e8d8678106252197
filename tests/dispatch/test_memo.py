from contextvars import copy_context

import pytest

from gridsim.dispatch.optimum import memo
from gridsim.engine.simulation import SHARED_FOLDER


@pytest.mark.parametrize(("usable", "solved"), [(True, [1, 2]), (False, [1, 2, 1])])
def test_a_worker_takes_the_answer_that_another_has_found(tmp_path, usable, solved):
    asked = []

    def double(number):
        asked.append(number)
        return 2 * number

    def in_a_new_worker(number):
        memo.solve_once.cache_clear()
        SHARED_FOLDER.set(tmp_path if usable else tmp_path / "file")
        return memo.remembered(double, number)

    (tmp_path / "file").touch()
    assert [copy_context().run(in_a_new_worker, number) for number in (1, 2, 1)] == [2, 4, 2]
    assert asked == solved
