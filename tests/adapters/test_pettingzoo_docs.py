import re

from support import ROOT

PAGE = (ROOT / "docs/pettingzoo.md").read_text("utf-8")


def test_the_examples_run_and_the_first_flattens_the_load(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["metrics"]["par"] < 1.6  # uncontrolled charging gives 2.6
    assert names["metrics"]["unserved_kwh"] == 0
