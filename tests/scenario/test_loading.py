"""Scenario files, their limits and plug-ins, through the commands that users type."""

import json
import pickle
from contextlib import suppress
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, basu10, ev9

import gridsim
from gridsim import InputError, plugins
from gridsim.scenario.loading import dump, revise
from gridsim.scenario.shipped import copy_scenario, shipped_scenarios
from gridsim.scenario.yaml_text import parse_yaml

SMALL = """kind: dispatch
generators:
  - {name: A, p_min_mw: 10, p_max_mw: 100, a: 100, b: 20, c: 0.1}
  - {name: B, p_min_mw: 0, p_max_mw: 50, a: 0, b: 30, c: 0}
demand: [60, 80]
"""


def check(cli, text, *options):
    Path("s.yaml").write_text(text, "utf-8")
    return cli("check", "s.yaml", *options)


def test_check_shows_the_cost_of_a_megawatt_hour(cli):
    status, output = check(cli, SMALL)
    rows = [line.split() for line in output.splitlines()[1:3]]
    assert (status, rows[0][3:], rows[1][3:]) == (0, ["31.00", "31.00"], ["-", "30.00"])


def test_check_reports_the_scenario_and_its_data_at_once(cli):
    Path("units.csv").write_text("name,p_min_mw,p_max_mw,a,b,c\nA,90,50,1,2,0\nB,0,50,1,x,0\n")
    Path("demand.csv").write_text("hour,demand_mw\n1,60\n2,\n")
    lines = ["kind: dispatch", "generators: units.csv", "demand: demand.csv", "seeed: 1", "runs: 0"]
    lines += ["runs: 0", "methods: {q: {type: q_lerning}}"]
    status, output = check(cli, "\n".join(lines))
    assert status == 2
    for words in [
        "s.yaml:4: seeed: unknown key. Did you mean 'seed'?",
        "s.yaml:5: runs: should be greater than or equal to 1 (got 0).",
        "s.yaml:6: runs: this key is also on line 5",
        "s.yaml:7: methods.q: unknown type 'q_lerning'. Did you mean 'q_learning'?",
        "units.csv:2: generators: p_min_mw, 90, is above p_max_mw, 50",
        "units.csv:3: generators: b is 'x'",
        "demand.csv:3: demand: demand_mw is empty",
    ]:
        assert words in output


def aliases(levels):
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels)]
    return "\n".join(["a0: &a0 [1]", *rows])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a scenario"),
        (SMALL + "format: 2", "from a later gridsim"),
        (SMALL + "grid:\n\tb00: 1", "s.yaml:7: not valid YAML"),
        (SMALL.replace("p_max_mw: 50", "p_max_mw: 50, a: 1"), "generators.1.a: this key is also"),
        (SMALL.replace("b: 30", "b: .nan"), "s.yaml:4: generators.1: b is empty or NaN"),
        (SMALL.replace("b: 30", "b: true"), "b is 'True'"),
        (SMALL.replace("80]", "'80']"), "demand.1: should be a valid number, without quotes"),
        (SMALL.replace("60, 80", "1,036, 950"), "s.yaml:5: demand: the comma in 1,036"),
        (SMALL.replace("60, 80", "60,5, 80,5"), "the comma in 60,5"),
        (SMALL.replace("c: 0.1", "c: 0,1"), "s.yaml:3: generators.0: the comma in 0,1"),
        (SMALL + "seed: 2024-13-01", "not valid YAML"),
        (SMALL + "seed: !!python/name:os.getcwd ''", "not valid YAML"),
        (SMALL + "methods: {1: {type: q_learning}}", "Put it in quotes"),
        (SMALL + "grid: {b_matrix: absent.csv}\nseed: x", "s.yaml:6: grid.b_matrix: there is no"),
        ("a: " + "[" * 5000, "nested more than 20 levels"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30)), "nested"),
        (aliases(12), "aliases expand past the limit"),
        ("a: &a [*a]", "aliases expand past the limit"),
        (SMALL + "#" * 10**6, "the limit is 1.0 MB"),
        (SMALL + "methods: {q: {type: q_learning, episodes: 100000000000000}}", "episodes"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_scenario_is_refused_with_its_cause(cli, text, words):
    status, output = check(cli, text)
    assert (status, words in output) == (2, True), output


def test_work_too_large_for_memory_is_refused(cli):
    status, output = cli("check", ROOT / "scenarios/ev9.yaml", "--set", "homes=10000000000")
    assert (status, "of memory" in output) == (2, True), output
    times = ["1900-01-01 00:00:00", *(f"2100-01-01 00:00:0{second}" for second in range(5))]
    Path("t.csv").write_text("time,kw\n" + "".join(f"{time},1\n" for time in times))
    status, output = cli("inspect", "t.csv")
    assert (status, "Check the first and last dates" in output) == (2, True), output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_scenario_saved_on_windows(tmp_path, encoding):
    text = SMALL.replace("name: A", "name: Süd") + "methods:\n  a: &q {type: q_learning}\n"
    (tmp_path / "s.yaml").write_text(text + "  b: {<<: *q, alpha: 0.5}", encoding, newline="\r\n")
    scenario = gridsim.load(tmp_path / "s.yaml", {"methods.a.episodes": 7})
    assert (scenario.generators[0]["name"], scenario.methods["b"].alpha) == ("Süd", 0.5)
    assert scenario.methods["b"].episodes != scenario.methods["a"].episodes == 7


def test_an_override_adds_to_a_bare_path_and_reaches_into_a_list(tmp_path):
    assert ev9({"base_load.gaps": "zero"}).base_load.file == ev9().base_load.file
    (tmp_path / "s.yaml").write_text(SMALL)
    assert gridsim.load(tmp_path / "s.yaml", {"demand.1": 70}).demand == [60, 70]
    assert gridsim.load(tmp_path / "s.yaml", {"demand": 70}).demand == [70]


def test_a_list_needs_no_spaces():
    assert parse_yaml("a: [60,80,\n  100]") == {"a": [60, 80, 100]}


def test_a_long_label_survives_saving():
    label = "a label that goes on and on, " * 4
    assert label in parse_yaml(dump(ev9(methods={label: {"type": "timer"}})))["methods"]


def test_overrides_from_python_may_be_arrays_and_ranges():
    values = {"fleet.count": range(3, 5), "fleet.trip_kwh": list(np.linspace(5, 6, 2))}
    scenario = ev9(sweep=values, seed=np.int64(4))
    assert repr(scenario.sweep) == "{'fleet.count': [3, 4], 'fleet.trip_kwh': [5.0, 6.0]}"
    assert "a.b" in revise(scenario, {("methods", "a.b", "type"): "timer"}).methods


def test_an_override_pins_a_swept_key():
    sweep = {"sweep": {"fleet.count": [3, 6]}}
    assert ev9(sweep | {"fleet.count": 4}).sweep == {"fleet.count": [4]}


@pytest.mark.parametrize(
    "sweep", [{"sweep": {"fleet.count": [3, 6]}}, {"sweep.fleet.count": [3, 6]}]
)
def test_a_list_that_follows_a_value_is_swept(sweep):
    assert ev9({"fleet.count": 4} | sweep).sweep == {"fleet.count": [3, 6]}


def test_an_override_that_a_new_sweep_would_undo_is_refused():
    with pytest.raises(InputError, match="the sweep sets this too"):
        ev9({"sweep": {"methods.*.alpha": [0.1, 0.2]}, "methods.dwl.alpha": 0.3})


def dotted_keys(data, prefix=""):
    for key, value in data.items():
        yield f"{prefix}{key}"
        yield from dotted_keys(value, f"{prefix}{key}.") if isinstance(value, dict) else ()


SCENARIOS = [basu10(), ev9()]
KEYS = [(at, key) for at, s in enumerate(SCENARIOS) for key in dotted_keys(parse_yaml(dump(s)))]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 99)
    | st.floats()
    | st.text("a.:1 /~\0", max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "file", "mean", "x"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(place=st.sampled_from(KEYS), value=VALUES)
def test_any_value_at_any_key_is_refused_or_survives_saving(place, value):
    with suppress(InputError):
        scenario = revise(SCENARIOS[place[0]], {place[1]: value})
        saved = scenario.model_dump(mode="json")
        context = {"folder": ROOT}
        again = type(scenario).model_validate(saved, context=context)
        assert again.model_dump(mode="json") == saved


def test_errors_survive_the_trip_from_a_worker():
    with pytest.raises(InputError) as caught:
        ev9(runs=0)
    assert pickle.loads(pickle.dumps(caught.value)).faults == caught.value.faults


@pytest.mark.parametrize("name", shipped_scenarios())
def test_each_shipped_scenario_is_copied_with_all_that_it_names(tmp_path, name):
    path = copy_scenario(name, tmp_path)
    assert all(file.is_relative_to(tmp_path) for _, file in gridsim.load(path).files())
    assert path.read_text("utf-8").startswith("# yaml-language-server: $schema=schema.json\n")
    assert (tmp_path / "schema.json").is_file()


def test_inspect_prints_json(cli):
    status, output = cli("inspect", ROOT / "data/households/households9.csv", "--json")
    facts = json.loads(output)
    assert (status, facts["steps"], facts["step_minutes"], facts["peak_kw"]) == (
        0,
        7392,
        15,
        13.017,
    )
    for name, kind in {
        "generators": "generators",
        "demand": "demand",
        "b_matrix": "matrix",
    }.items():
        assert (
            json.loads(cli("inspect", ROOT / f"data/basu5/{name}.csv", "--json")[1])["kind"] == kind
        )


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import gridsim\ndef f(:", "p.py:2: the plug-in is not valid Python"),
        ("\n\nimport absent_library", "p.py:3: the plug-in failed while loading: ModuleNotFound"),
        ("raise SystemExit", "p.py:1: the plug-in failed while loading: SystemExit"),
        ("import gridsim\n@gridsim.register\nclass C(gridsim.Charger): ...", "give a name"),
        ("import gridsim\n@gridsim.register('c')\nclass C: ...", "must subclass"),
        ("import gridsim\n@gridsim.register('timer')\nclass C(gridsim.Charger): ...", "built-in"),
        (None, "p.py: there is no such file"),
    ],
)
def test_a_plug_in_that_cannot_load_is_placed(cli, code, words):
    if code:
        Path("p.py").write_text(code)
    status, output = check(cli, SMALL, "--plugin", "p.py")
    assert (status, words in output) == (2, True), output


def test_a_plug_in_that_fails_in_a_run_is_placed(cli):
    code = "@gridsim.register('faulty')\nclass F(gridsim.Generator):\n def decide(self): return 1/0"
    Path("p.py").write_text(f"import gridsim\n{code}")
    Path("s.yaml").write_text(SMALL + "methods: {mine: {type: faulty}}")
    status, output = cli("s.yaml", "--plugin", "p.py")
    assert (status, "p.py" in output, "ZeroDivisionError" in output) == (1, True, True), output


def test_installed_plug_ins_load_and_a_broken_one_is_named(cli, monkeypatch):
    code = "import gridsim\n@gridsim.register('packaged')\nclass P(gridsim.Generator): ..."
    Path("packaged_agents.py").write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    points = [EntryPoint(name, f"{name}_agents", "") for name in ("packaged", "broken")]
    monkeypatch.setattr(plugins, "entry_points", lambda group: points)
    plugins.load_installed.cache_clear()
    try:
        assert check(cli, SMALL + "methods: {m: {type: packaged}}")[0] == 0
        assert "plug-in 'broken'" in check(cli, SMALL + "methods: {m: {type: broken}}")[1]
    finally:
        plugins.load_installed.cache_clear()
