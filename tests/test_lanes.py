"""Arithmetic in lanes against the same rule on single numbers."""

import numba
import numpy as np

from gridsim.engine.lanes import in_any, lanes_at, least, most, split, where


@numba.njit
def rule(a, b):
    z = complex(a, b)
    z -= (0.3 - 2j) * z.conjugate() * b + 1
    z = where(a < b, z, z * z)
    return most(least(z.real / b, z.imag), 0 - np.sqrt(a * a + 2)) + (b > 0.5)


@numba.njit
def four_at_once(a, b, start):
    result = rule(lanes_at(a, start), lanes_at(b, start))
    return split(result), in_any(result > 1)


def test_each_lane_gets_the_bits_that_it_would_get_alone():
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    alone, verdicts = np.array(list(map(rule, a, b))), set()
    for start in range(197):
        together, any_above = four_at_once(a, b, start)
        assert together == tuple(alone[start : start + 4])
        assert any_above == (max(together) > 1)
        verdicts.add(any_above)
    assert verdicts == {False, True}
