"""A SimBench week with no cars, beside pandapower's own time series on SimBench's profiles.

Every bus's voltage and every branch's loading is compared at every step. pandapower gets its
quickest path: constant controllers, recycled matrices, and Numba. Times are CPU times of the
stepping alone, and then of gridsim's whole run.
"""

from time import process_time

import numpy as np
import pandas as pd
import simbench
from harness import ROOT, best_time_s, one_core, print_machine, print_table
from pandapower.timeseries import OutputWriter, run_timeseries

import gridsim
from gridsim.registry import case_class

STEPS = 7 * 96
WEEKS = (
    ("1-LV-rural1--2-sw", "2016-05-16"),
    ("1-LV-rural2--2-sw", "2016-01-18"),
    ("1-LV-urban6--1-sw", "2016-07-18"),
    ("1-MV-urban--0-sw", "2016-11-07"),
)


def cpu_s(work, repeats=1):
    return best_time_s(work, repeats, process_time)


def pandapower_week(code, start):
    net = simbench.get_simbench_net(code)
    net.trafo["tap_changer_type"] = (
        "Ratio"  # SimBench leaves it empty, and its taps are then ignored
    )
    values = simbench.get_absolute_values(net, profiles_instead_of_study_cases=True)
    simbench.apply_const_controllers(net, values)
    first = net.profiles["load"].time.tolist().index(f"{pd.Timestamp(start):%d.%m.%Y} 12:00")
    logged = [("res_bus", "vm_pu"), *((f"res_{t}", "loading_percent") for t in ("line", "trafo"))]

    def run(steps):
        OutputWriter(net, steps, output_path=None, log_variables=list(logged))
        run_timeseries(net, steps, verbose=False)

    run(range(2))  # to compile
    time_s = cpu_s(lambda: run(range(first, first + STEPS)))
    return net.output_writer.object.iloc[0].output, time_s


def compare(code, start):
    theirs, their_s = pandapower_week(code, start)
    keys = {"grid.network": code, "evaluation_start": start, "training_days": 0, "runs": 1}
    keys |= {"fleet": {"count": 0}, "sweep": None, "methods": {"none": {"type": "uncontrolled"}}}
    scenario = gridsim.load(ROOT / "scenarios/studies/simbench_seasons.yaml", keys)
    case = case_class("charging")(scenario)
    model, feeder, ours = case.model("none"), case.feeder, []
    model.start(learning=False)
    while model.running:
        model.step()
        flow = model.solver.flow
        ours.append(np.r_[flow.bus_voltage_pu, flow.loading_percent, flow.branch_loading_percent])
    voltage_pu, percent = np.hsplit(np.array(ours[-STEPS:]), [len(feeder.buses)])
    gap_pu = abs(theirs["res_bus.vm_pu"][[bus.label for bus in feeder.buses]] - voltage_pu)
    branches = (*feeder.transformers, *feeder.branches)
    their_percent = [theirs[f"res_{each.table}.loading_percent"][each.label] for each in branches]
    gaps = np.max(gap_pu.to_numpy()), np.max(abs(np.transpose(their_percent) - percent))

    def play_s(compiled):
        model.start(learning=False)
        return cpu_s(lambda: model._play(model.evaluation_episodes, compiled))

    # gridsim also plays a day of warm-up, which counts against it here.
    loop_s, mesa_s = (min(play_s(compiled) for _ in range(5)) for compiled in (True, False))
    whole_s = cpu_s(lambda: gridsim.run(scenario, jobs=1), 3)
    figures = [their_s, 1000 * loop_s, 1000 * mesa_s, their_s / loop_s, their_s / mesa_s, whole_s]
    return [code, len(feeder.buses), *(f"{gap:.0e}" for gap in gaps), *figures]


def main():
    print_machine("simbench")
    one_core()
    columns = ["Network", "Buses", "Gap, pu", "Gap, points", "pandapower, s", "Compiled loop, ms"]
    columns += ["Mesa path, ms", "Ratio", "Ratio, Mesa", "Whole run, s"]
    print_table("A week of 672 steps", columns, [compare(*week) for week in WEEKS])


if __name__ == "__main__":
    main()
