"""Starts `gridsim serve` on 127.0.0.1, and uses its page as a person would."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 100_000  # a first run compiles the rules
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_context(
            viewport={"width": 1366, "height": 860}
        )


@contextmanager
def serving(*arguments, **options):
    """Yield the address that the server prints."""
    command = [sys.executable, "-m", "gridsim", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            opening = next(line for line in server.stdout if line.startswith("Open "))
            yield opening.split()[1]
            server.send_signal(signal.SIGINT)
            server.wait(30)
        finally:
            server.kill()


class Tab:
    """One browser tab. Requests to any other address are blocked, and kept in `faults`."""

    def __init__(self, browser, address):
        self.page, self.faults = browser.new_page(), []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.route(lambda url: not url.startswith(f"{address}/"), self._block)
        self.page.on("response", lambda r: r.status >= 400 and self.faults.append(r.url))
        self.page.on("pageerror", self.faults.append)
        self.page.goto(address)
        self.status = self.page.locator(".gridsim-status")
        self.await_step(0)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def choose(self, title, option):
        self.page.locator(".v-select", has_text=title).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def type(self, title, text):
        self.page.get_by_label(title, exact=True).fill(str(text))
        self.page.get_by_label(title, exact=True).blur()

    def await_step(self, step):
        """Wait until the figures show this step."""
        expect(self.page.locator(".gridsim")).to_have_attribute("data-step", str(step))

    def steps(self):
        return int(re.search(r"(?:Step|Time): (\d+)", self.page.inner_text("body"))[1])

    def play_until(self, step):
        self.press("▶")
        self.page.wait_for_function(
            f"document.body.innerText.match(/(?:Step|Time): (\\d+)/)[1] >= {step}"
        )

    def figures(self):
        """Each figure that the browser has decoded, by title."""
        return self.page.evaluate(
            """async () => Object.fromEntries(await Promise.all(
                [...document.querySelectorAll('.gridsim img')].map(
                    async image => (await image.decode(), [image.alt, image.src]))))"""
        )

    def result(self):
        """The finished evaluation's numbers, by title."""
        numbers = self.page.locator(".gridsim-result")
        numbers.wait_for()
        titles, values = (numbers.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
        return dict(zip(titles, values, strict=True))

    def _block(self, route):
        self.faults.append(route.request.url)
        route.abort()
