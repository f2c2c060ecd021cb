"""Drives the page of `dj-sql analyze` in Chromium, as a user does.

It needs the Python that scripts/install-browser installs.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, sync_playwright

HOSTILE = '</script><img src=x onerror="document.title=`broken`"><!--<script>'
# These keep Chromium itself off the network.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]
THUMB = 20


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        path = Path(sys.prefix, "chromium")
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def opened(
    browser: Browser, path: str | Path, width: int = 1280, height: int = 900, is_dark: bool = False
) -> Iterator["Report"]:
    """The page, which must make no request and log nothing for as long as it is open."""
    url = Path(path).resolve().as_uri()
    scheme = "dark" if is_dark else "light"
    page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    page.set_default_timeout(120_000)
    faults = []
    page.on("request", lambda request: request.url == url or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.goto(url)
    assert not faults, (path, faults)
    yield Report(page)
    page.close()
    assert not faults, (path, faults)


def count_in(text: str) -> int:
    return int(re.sub(r"\D", "", text))


class Report:
    def __init__(self, page: Page) -> None:
        self.page = page

    def card(self, step: int) -> Locator:
        return self.page.locator(f"#step-{step}")

    def kept(self, step: int | None = None) -> int:
        """The rows that are kept at the step, or else at the end."""
        figure = self.card(step).locator(".here") if step else self.page.locator(".final")
        return count_in(figure.locator("output").inner_text())

    def is_estimate(self) -> bool:
        return "estimate" in self.page.locator(".final").inner_text()

    def lines(self) -> str:
        """The lines to paste."""
        return self.page.locator("#summary .lines").text_content()

    def bounds(self) -> dict[int, dict[str, str]]:
        """The lines to paste, as {step: {argument: the value as it is written}}."""
        steps = {}
        for line in self.lines().splitlines():
            if match := re.fullmatch(r"  - \w+:  # step (\d+)", line):
                arguments = steps[int(match[1])] = {}
            else:
                name, value = re.fullmatch(r"      (\w+): (\S+)", line).groups()
                arguments[name] = value
        return steps

    def slider(self, step: int, argument: str) -> Locator:
        return self.card(step).locator(f"[type=range][aria-label={argument}]")

    def field(self, step: int, argument: str) -> Locator:
        return self.card(step).locator("label", has_text=argument).locator("input")

    def drag(self, step: int, argument: str, share: float) -> None:
        """Drags a slider's thumb with the mouse, to that share of its track."""
        slider = self.slider(step, argument)
        slider.scroll_into_view_if_needed()
        box = slider.bounding_box()
        now = int(slider.input_value()) / int(slider.get_attribute("max"))
        start, end = (box["x"] + THUMB / 2 + at * (box["width"] - THUMB) for at in (now, share))
        middle = box["y"] + box["height"] / 2
        self.page.mouse.move(start, middle)
        self.page.mouse.down()
        self.page.mouse.move(end, middle, steps=2)
        self.page.mouse.up()

    def type(self, step: int, argument: str, text: str) -> None:
        self.field(step, argument).fill(text)
        self.field(step, argument).press("Enter")

    def reset(self) -> None:
        self.page.locator("#summary button", has_text="Reset").click()

    def check_chart(self, step: int) -> None:
        """The step's histogram has bars of both kinds that take up room, and a bound."""
        plot = self.card(step).locator(".plot").first
        for kind in ("kept", "dropped"):
            box = plot.locator(f"path.{kind}").bounding_box()
            assert box["width"] > 1 and box["height"] > 1, (step, kind, box)
        assert plot.locator(".bound:visible").count() > 0, step

    def check_shows_as_text(self, text: str) -> None:
        assert any(text in shown for shown in self.page.locator(".text").all_inner_texts())
        assert self.page.locator("img").count() == 0
        assert self.page.locator("script").count() == 3
        assert self.page.title().endswith("dj-sql analyze")

    def check_fits(self) -> None:
        """Nothing makes the page scroll sideways."""
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"], width
