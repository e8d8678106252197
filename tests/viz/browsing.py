"""Starts `gridsim serve` on 127.0.0.1, and uses its page as a person would."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import expect, sync_playwright

PROGRAMS = {
    "chromium": shutil.which("chromium") or shutil.which("chromium-browser"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}
PATIENCE_MS = 100_000  # a first run compiles the rules
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def browsers():
    """Yield a function that starts the system's own Chromium or Firefox, once."""
    with sync_playwright() as playwright:

        @cache
        def start(name):
            # A stock Firefox is driven over WebDriver BiDi.
            channel = "moz-firefox" if name == "firefox" else None
            browser = playwright[name].launch(executable_path=PROGRAMS[name], channel=channel)
            return browser.new_context(viewport={"width": 1366, "height": 860})

        yield start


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
        self.page.on("pageerror", lambda error: self.faults.append(error))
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

    def box(self, title):
        return self.page.get_by_label(title, exact=True)

    def type(self, title, text, delay_ms=0):
        """Key by key, over what was there. The cursor stays in the box."""
        self.box(title).select_text()
        self.box(title).press_sequentially(str(text), delay=delay_ms)

    def show(self, tab):
        self.page.get_by_role("tab", name=tab).click()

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
        """Each figure that the browser has decoded, by the start of its title."""
        return self.page.evaluate(
            """async () => Object.fromEntries(await Promise.all(
                [...document.querySelectorAll('.gridsim img')].map(
                    async img => (await img.decode(), [img.alt.split(":")[0], img.src]))))"""
        )

    def result(self):
        """The finished evaluation's numbers, by title."""
        numbers = self.page.locator(".gridsim-result")
        numbers.wait_for()
        titles, values = (numbers.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
        return dict(zip(titles, values, strict=True))

    def table(self, title):
        return self.page.locator("figure", has=self.page.locator("figcaption", has_text=title))

    def reset(self, status):
        self.press("Reset")
        expect(self.status).to_contain_text(status)
        self.await_step(0)

    def close(self):
        self.page.close()
        assert self.faults == []

    def _block(self, route):
        self.faults.append(route.request.url)
        route.abort()
