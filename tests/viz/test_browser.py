"""The live page, in a real browser."""

import os
import re
import socket
from base64 import b64decode
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import ROOT
from viz.browsing import PROGRAMS, Tab, browsers, serving

import gridsim
from gridsim.experiments.cells import figure
from gridsim.registry import case_class

in_both = pytest.mark.parametrize("browser", PROGRAMS, indirect=True)

AWKWARD = "<b>$v1.2$</b> {{1+1}}"
EV9 = {
    "training_days": "3",
    "evaluation_days": "2",
    "methods": f"{{'{AWKWARD}': {{type: dwl, transfer: q+w}}, plain: {{type: uncontrolled}}}}",
}
BASU10 = {"gap": "false", "methods": "{q: {type: q_learning, episodes: 200}}"}


def options(keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


@pytest.fixture(scope="module")
def start_browser():
    with browsers() as start:
        yield start


@pytest.fixture
def browser(request, start_browser):
    name = getattr(request, "param", "chromium")
    if not PROGRAMS[name]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return start_browser(name)


@pytest.fixture(scope="module")
def hold(tmp_path_factory):
    """While this file exists, the method `held` is slow."""
    return tmp_path_factory.mktemp("page") / "hold"


@pytest.fixture(scope="module")
def ev9_address(hold):
    environment = os.environ | {"HOLD": str(hold), "HOST": "0.0.0.0"}  # Solara's command obeys HOST
    more = {"methods.other": "{type: dwl, alpha: 0.2}", "methods.held": "{type: held}"}
    arguments = [*options(EV9 | more), "--plugin", Path(__file__).with_name("held.py")]
    with serving(ROOT / "scenarios/ev9.yaml", *arguments, env=environment) as address:
        yield address


def command_line_numbers(cli, name, keys):
    """The first method's headline metrics in runs.csv, written as the page writes them."""
    status, output = cli(ROOT / f"scenarios/{name}.yaml", *options(keys | {"runs": 1}), "--out=out")
    assert status == 0, output
    results = gridsim.Results.read("out")
    row = results.runs.iloc[0].dropna()
    return {
        f"{m.title}, {m.unit}".removesuffix(", "): figure(row[m.name], m.decimals)
        for m in case_class(results.scenario.kind).metrics
        if m.name in row
    }


def unmarked(result):
    return {title: text.removesuffix(" *") for title, text in result.items() if title != "Limits"}


def step_changes(tab, title):
    before, step = tab.figures(), tab.steps()
    tab.press("Step")
    tab.await_step(step + 1)
    after = tab.figures()
    assert after[title] != before[title]
    return after


def reset_twice(tab, status):
    for _ in range(2):
        tab.reset(status)
        tab.press("Step")
        tab.await_step(1)


def test_charging_page(browser, ev9_address, cli):
    tab = Tab(browser, ev9_address)
    expect(tab.status).to_have_text(f"{AWKWARD}, seed 1: training, 0 of 3 days done")
    expect(tab.page.locator(".v-select", has_text="Method")).to_contain_text(AWKWARD)
    assert tab.page.locator(".katex, .gridsim b").count() == 0
    step_changes(tab, "Transformer load")
    load = step_changes(tab, "Transformer load")["Transformer load"]
    assert "&lt;b&gt;$v1.2$&lt;/b&gt; {{1+1}}" in b64decode(load.partition(",")[2]).decode()

    tab.type("Seed", 7)
    tab.type("Cars", 6)
    tab.type("Learning rate", 0.3)
    reset_twice(tab, "seed 7")
    tab.press("Run to end")
    methods = EV9["methods"].replace("type: dwl", "type: dwl, alpha: 0.3")
    keys = EV9 | {"seed": 7, "fleet.count": 6, "methods": methods}
    assert unmarked(tab.result()) == command_line_numbers(cli, "ev9", keys)

    tab.press("Step")
    expect(tab.button("Step")).to_be_disabled()
    tab.type("Seed", 8)
    tab.type("Days to train", 2)
    tab.press("Train")
    expect(tab.status).to_contain_text("evaluating day 1 of 2, after 5 days of training")
    expect(tab.button("Step")).to_be_enabled()
    expect(tab.status).to_contain_text("seed 7")
    expect(tab.page.get_by_text("Press Reset to apply")).to_be_visible()
    tab.reset("seed 8")
    tab.close()


@in_both
def test_what_is_typed_during_play_stays_and_is_used(browser, ev9_address):
    tab = Tab(browser, ev9_address)
    tab.show("Agents")
    tab.play_until(1)
    tab.choose("Method", "other")
    expect(tab.box("Learning rate")).to_have_value("0.2")
    typed = {"Seed": "4217", "Learning rate": "1.25", "Agent, 0 to 8": "07", "Days to train": "12"}
    for title, text in typed.items():
        tab.type(title, text, delay_ms=120)  # a step passes between keys
    expect(tab.table("Its state")).to_contain_text("agent 7")
    assert tab.steps() > 2
    assert {title: tab.box(title).input_value() for title in typed} == typed

    tab.press("Reset")
    expect(tab.page.locator(".gridsim-error")).to_contain_text("Learning rate: should be less")
    tab.type("Learning rate", "0.9")
    tab.reset("other, seed 4217")
    expect(tab.box("Learning rate")).to_have_value("0.9")
    expect(tab.box("Agent, 0 to 8")).to_have_value("07")
    tab.press("Train")
    expect(tab.status).to_contain_text("after 3 days of training")
    tab.close()


@in_both
def test_slow_work_shows_and_a_notice_leaves_the_layout_alone(browser, ev9_address, hold):
    tab = Tab(browser, ev9_address)
    height = tab.page.locator(".gridsim dl").bounding_box()["height"]
    hold.touch()
    tab.choose("Method", "held")
    tab.type("Training days", 60)
    tab.press("Reset")
    expect(tab.status).to_have_text("Preparing held…")
    hold.unlink()
    expect(tab.status).to_contain_text("0 of 60 days")
    hold.touch()
    tab.press("Run to end")
    tab.show("Learning")
    expect(tab.page.get_by_alt_text("Learning curve")).to_be_visible()
    expect(tab.page.locator(".gridsim-notice")).to_contain_text("Took the Mesa path")
    assert tab.page.locator(".gridsim dl").bounding_box()["height"] < 1.5 * height
    tab.press("Stop")
    hold.unlink()
    expect(tab.button("Train")).to_be_visible()
    expect(tab.box("Days to train")).to_have_attribute("placeholder", re.compile(r"^[1-5]?\d$"))
    tab.close()


def test_an_outside_simulator_names_its_worst_element_on_a_phone(browser):
    script = ROOT / "tests/adapters/models/village.dss"
    keys = EV9 | {"evaluation_days": 1, "methods": "{plain: {type: uncontrolled}}"}
    keys |= {"homes": "null", "fleet.count": "null", "fleet.charger_kw": 22}
    keys["grid"] = f"{{solver: opendss, script: {{file: '{script}', loads: [house_*]}}}}"
    with serving(ROOT / "scenarios/ev9.yaml", *options(keys), "--trust") as address:
        tab = Tab(browser, address)
        tab.page.set_viewport_size({"width": 390, "height": 800})
        tab.press("Run to end")
        result = tab.result()
        assert (result["Limits"], result["Peak loading, %"][-1]) == ("broken *", "*")
        tab.show("Network")
        tab.choose("Show", "At the peak loading")
        _, percent, _, when = (
            tab.table("The worst").locator("tbody tr").first.inner_text().split("\t")
        )
        assert f"{float(percent[:-2]):.0f} *" == result["Peak loading, %"]
        expect(tab.page.get_by_alt_text(f"The network: {when}")).to_be_visible()
        assert tab.page.locator(".gridsim-page").evaluate("page => page.scrollWidth") <= 390
        tab.close()


def test_tabs_have_their_own_models_and_recover_from_bad_input(browser, ev9_address):
    first, second = Tab(browser, ev9_address), Tab(browser, ev9_address)
    first.play_until(3)
    first.press("❚❚")
    assert second.steps() == 0
    second.type("Cars", 10)
    second.press("Reset")
    expect(second.page.locator(".gridsim-error")).to_contain_text("Cars: there are 10 cars")
    second.type("Cars", 9)
    second.choose("Method", "plain")
    second.press("Reset")
    expect(second.status).to_have_text("plain, seed 1: evaluating day 1 of 2")
    expect(first.status).to_contain_text(AWKWARD)
    assert first.steps() >= 3
    assert first.faults == second.faults == []
    first.page.close()
    second.page.close()


def test_dispatch_page(browser, cli):
    with serving(ROOT / "scenarios/basu10.yaml", *options(BASU10)) as address:
        tab = Tab(browser, address)
        step_changes(tab, "Output against demand")
        tab.type("Seed", 4)
        reset_twice(tab, "seed 4")
        tab.press("Run to end")
        shown = unmarked(tab.result())
        expected = command_line_numbers(cli, "basu10", BASU10 | {"seed": 4})
        assert expected.items() <= shown.items()
        tab.show("Network")
        tab.page.get_by_alt_text("The network").wait_for()
        tab.close()


def test_server_answers_only_its_own_page(ev9_address):
    host = ev9_address.removeprefix("http://")
    assert host.startswith("127.0.0.1:")

    def status(path, **headers):
        connection = HTTPConnection(host, timeout=60)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    assert status("/") == status("/", Origin=ev9_address) == 200
    assert status("/", Host="other.invalid") == status("/", Origin="http://other.invalid") == 403


def test_busy_port_and_bad_scenario(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, output = cli("serve", ROOT / "scenarios/ev9.yaml", "--port", port)
    assert status == 2
    assert f"port {port}" in output
    assert "--port" in output
    status, output = cli("serve", ROOT / "scenarios/ev9.yaml", "--set", "fleet.cuont=3")
    assert status == 2
    assert "cuont" in output
