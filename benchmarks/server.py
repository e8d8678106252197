"""How quickly the live page answers Pause, at 9 and at 1,000 cars, in Chromium.

python benchmarks/server.py
"""

import sys
from statistics import median
from time import perf_counter

from harness import ROOT, print_machine, print_table

sys.path.insert(0, str(ROOT / "tests"))
from viz.browsing import Tab, chromium, serving

PAUSES = 5
EVENING_STEP = 28  # 19:00, when every car is plugged in and deciding


def measure(browser, cars):
    """Seconds from the click until the button answers, and until the figures have caught up."""
    keys = ["methods={dwl: {type: dwl}}", f"homes={cars}", f"fleet.count={cars}", "grid={}"]
    with serving(ROOT / "scenarios/ev9.yaml", *(f"--set={key}" for key in keys)) as address:
        tab = Tab(browser, address)
        answered_s, drawn_s = [], []
        for _ in range(PAUSES):
            tab.play_until(max(EVENING_STEP, tab.steps() + 7))
            started = perf_counter()
            tab.button("❚❚").dispatch_event("click")
            tab.page.wait_for_function("document.body.innerText.includes('▶')")
            answered_s.append(perf_counter() - started)
            tab.page.wait_for_function(
                "document.body.innerText.match(/(?:Step|Time): (\\d+)/)[1]"
                " == document.querySelector('.gridsim').dataset.step"
            )
            drawn_s.append(perf_counter() - started)
        tab.page.close()
    return cars, median(answered_s), max(answered_s), median(drawn_s)


if __name__ == "__main__":
    print_machine("solara", "matplotlib")
    with chromium() as browser:
        rows = [measure(browser, cars) for cars in (9, 1000)]
    columns = ["Cars", "Answers, median s", "Answers, worst s", "Figures caught up, median s"]
    print_table(f"Pause while DWL trains, {PAUSES} times", columns, rows)
