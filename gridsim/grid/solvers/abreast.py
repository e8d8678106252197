"""The power flows of four copies of a network at once, by `solve_ac` on lanes."""

from typing import Any, NamedTuple

import numba
import numpy as np

from gridsim.engine.columns import Columns
from gridsim.engine.copies import Copies, aligned_bytes
from gridsim.engine.kernels import Floats, Ints, kernel_methods
from gridsim.engine.lanes import LANES, WIDENED, lanes, split
from gridsim.engine.reference import WORD_BYTES, Link, call
from gridsim.grid.solver import Flow
from gridsim.grid.solvers.circuit import AcState, solve_ac
from gridsim.grid.solvers.wiring import OnePhase


@kernel_methods
class Abreast(NamedTuple):
    own: Floats  # the memory of each copy
    shared: Any  # the same in lanes, where the solver's arrays lie
    inputs: Ints  # the ranges of that memory to take from the copies; none if they are solved apart
    outputs: Ints  # and to give back
    step: Ints  # one value
    solving: Link

    def solve(self, first: int, step: int) -> bool:
        """For the copies from `first` on. If any diverges, all are left as they were."""
        own, shared, self.step[0] = self.own, self.shared, step
        a, b, c, d = own[first], own[first + 1], own[first + 2], own[first + 3]
        for span in self.inputs:
            for at in range(span[0], span[1]):
                shared[at] = lanes(a[at], b[at], c[at], d[at])
        solved = call(self.solving) != 0
        for span in self.outputs[: solved * len(self.outputs)]:
            for at in range(span[0], span[1]):
                a[at], b[at], c[at], d[at] = split(shared[at])
        return solved


def create_abreast(copies: Copies, ac: AcState, wanted: bool) -> Abreast:
    """`ac` is part of the state that was copied. Only a balanced network with no load or generator
    that responds to voltage is solved abreast."""
    circuit, step = ac.circuit, np.zeros(1, np.int64)
    wanted &= isinstance(circuit.wiring, OnePhase) and not numba.config.DISABLE_JIT
    wanted &= not (len(circuit.dependents) or len(circuit.pv_buses))
    shared = aligned_bytes(LANES * copies.blocks.shape[1]).view(WIDENED[np.dtype(float)])

    def widened(array: Any) -> Any:
        return np.ndarray(len(array), WIDENED[array.dtype], shared, LANES * copies.start(array))

    def spans(*arrays: Floats) -> Any:
        ranges = [(start := copies.start(a) // WORD_BYTES, start + len(a)) for a in arrays]
        return np.array(ranges * wanted, np.uint32).reshape(-1, 2)

    arrays = {
        name: widened(getattr(ac, name)) for name in ("voltage", "power", "current", "reactive")
    }
    for name in ("estimate", "previous"):
        arrays[name] = Columns({n: widened(a) for n, a in getattr(ac, name).arrays.items()})
    wide = ac._replace(flow=Flow(*map(widened, ac.flow)), step=step, **arrays)
    loads, results, estimate = ac.flow[:2], ac.flow[2:-2], ac.estimate.arrays.values()
    inputs, outputs = spans(*loads, *estimate), spans(*results, *estimate)
    solving = Link(solve_ac, wide if wanted else None)
    return Abreast(copies.blocks.view(float), shared, inputs, outputs, step, solving)
