"""Real brokers on this machine, with the grid federate in another process."""

import subprocess
import sys
import time
from pathlib import Path

import helics
import pandapower as pp
import psutil
import pytest
from gridsim_adapters.helics.federation import _free_port
from gridsim_adapters.helics.solver import HelicsSolver
from pytest import approx
from support import ROOT, ev9, model_of

import gridsim
from gridsim.charging.optimum.limits import open_network
from gridsim.grid.solver import NotConvergedError

FEDERATE = Path(__file__).with_name("models") / "federate.py"
SHORT = {"runs": 1, "evaluation_days": 1, "methods": {"u": {"type": "uncontrolled"}}}


def federated(keys, trust=True, **more):
    keys = SHORT | {"grid.solver": "helics", "grid.helics": keys} | more
    return gridsim.load(ROOT / "scenarios/ev9.yaml", keys, trust=trust)


def scripted(fault, timeout_s=60, **keys):
    keys |= {"federate": str(FEDERATE), "arguments": ["{broker}", fault]}
    return model_of(federated(keys, **{"grid.timeout_s": timeout_s}))


def descendants(solver):
    child = psutil.Process(solver._process._child.pid)
    return [child, *child.children(recursive=True)]


def assert_all_end(processes):
    deadline = time.monotonic() + 10
    while any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ev9_learns_and_is_judged_as_on_the_compiled_solver():
    ours, theirs = (
        gridsim.run(ev9({"grid.solver": name}, training_days=1, evaluation_days=1), jobs=1)
        for name in ("compiled", "helics")
    )
    assert theirs.agents.power_kw.equals(ours.agents.power_kw)
    for name in ("transformer_kw", "loading_percent", "min_voltage_pu", "loss_kw"):
        assert theirs.grid[name].to_numpy() == approx(ours.grid[name].to_numpy(), rel=1e-4)
    for name in ("par", "max_line_loading_percent", "max_voltage_pu"):
        assert theirs.runs[name][0] == approx(ours.runs[name][0], rel=1e-5)


def test_gauges_planners_and_checks_open_no_federation_of_their_own(tmp_path, monkeypatch):
    """The compiled solver refuses single-phase homes beside a voltage-controlled generator."""
    net = pp.from_json(ROOT / "data/feeders/lv9.json")
    pp.create_gen(net, net.load.bus.iloc[-1], 0, vm_pu=1.0)
    pp.to_json(net, str(path := tmp_path / "held.json"))
    keys = {"grid.network": str(path), "grid.phases": "abc"}
    with pytest.raises(gridsim.InputError, match="unbalanced flow cannot represent"):
        model_of(ev9(keys))
    joined = []
    monkeypatch.setattr(HelicsSolver, "solve", lambda *_: joined.append(True))
    case = model_of(federated({"federate": str(FEDERATE)}, **keys)).case
    assert case.gauges_for({"network", "gauges"}).slopes.min() < 0
    assert open_network(case).slopes(homes=0).max() > 0
    assert not case.solver_metrics() and not joined


def test_a_federate_with_a_period_answers_without_lag_on_loopback_alone():
    """When the street's time goes back to a noon, the federation's goes on to the next."""
    with scripted("none") as model:
        solver, flow = model.solver, model.solver.flow
        for time_s, load_kw, hour in ((86_400, 1, 12), (87_300, 2, 12.25), (0, 3, 36)):
            flow.load_kw[:] = load_kw
            solver.solve(time_s)
            assert flow.transformer_kw[0] == 9 * load_kw and flow.loading_percent[0] == hour
            assert flow.min_voltage_pu[0] == 1 - load_kw / 100
        processes = descendants(solver)
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    assert_all_end(processes)


def test_it_joins_a_broker_that_is_already_running():
    port = _free_port("127.0.0.1")
    options = f"--local_interface=tcp://127.0.0.1 --port={port} --federates=2"
    broker = helics.helicsCreateBroker("zmq", "", options)
    grid = subprocess.Popen([sys.executable, FEDERATE, f"tcp://127.0.0.1:{port}", "none"])
    try:
        with model_of(federated({"broker": "127.0.0.1", "port": port})) as model:
            outcome = model.evaluate()
        assert outcome.tables["grid"].loading_percent.iloc[[0, -1]].tolist() == [12, 35.75]
        assert grid.wait(30) == 0
    finally:
        grid.kill()
        helics.helicsBrokerDisconnect(broker)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("crashes", gridsim.RunError, r"hour 12.25: (?s:.*)the model fell over"),
        ("hangs", gridsim.RunError, r"no answer came in 0.5 s \(grid.timeout_s\)"),
        ("vanishes", gridsim.RunError, "no answer came"),
        ("leaves", gridsim.RunError, "nothing was published as grid/loading_percent"),
        ("miscounts", gridsim.RunError, "grid/voltage_pu has 8 values, not 9"),
        ("diverges", NotConvergedError, None),
    ],
)
def test_a_federate_that_goes_wrong_ends_the_run_and_leaves_no_process(fault, error, message):
    with scripted(fault) as model:
        model.solver.solve(0)
        processes = descendants(model.solver)
        model.solver._process.timeout_s = 0.5 if "no answer" in str(message) else 60
        with pytest.raises(error, match=message):
            model.solver.solve(900)
    assert len(processes) == 2
    assert_all_end(processes)


def test_a_federate_that_never_joins_is_not_waited_for():
    model = scripted("never joins", timeout_s=1)
    with model, pytest.raises(gridsim.RunError, match="no answer came in 1 s"):
        model.evaluate()


def test_a_federate_that_cannot_start_is_not_waited_for():
    model = model_of(federated({"federate": str(FEDERATE), "arguments": []}))
    with model, pytest.raises(gridsim.RunError, match="grid federate stopped with exit status 1"):
        model.evaluate()


@pytest.mark.parametrize(
    ("keys", "more", "message"),
    [
        ({"federate": str(FEDERATE)}, {"trust": False}, "add --trust"),
        ({"federate": "missing.py"}, {}, "missing.py"),
        ({"name": "street"}, {}, "give federate, or the broker or port"),
        ({"port": 1, "arguments": ["x"]}, {}, "Give federate"),
        ({"port": 1}, {"runs": 2}, "serves one run"),
        ({"port": 1}, {"sweep": {"seed": [1, 2, 3]}}, "serves one run, and this study has 3"),
        ({"broker": "127.0.0.1"}, {"sweep": {"seed": [1, 2]}}, "serves one run"),
        ({"port": 1, "listen": "127.0.0.1 --all"}, {}, "grid.helics.listen"),
        ({"federate": str(FEDERATE)}, {"grid.solver": "compiled"}, "Change the solver"),
    ],
)
def test_refusals(keys, more, message):
    with pytest.raises(gridsim.InputError, match=message):
        model_of(federated(keys, **more))
