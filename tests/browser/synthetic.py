"""Drive the pages that udfs/report/tests/report/browser.rs wrote, and print what they count.

    synthetic.py FOLDER

Each line is JSON, with the bounds that a page gives to paste and the counts that it shows.
"""

import json
import random
import re
import sys
from pathlib import Path

from report_page import HOSTILE, Report, chromium, count_in, opened

# Every count is read at once, because a round trip for each would take minutes.
READ = """() => {
  const texts = (node, selector) => [...node.querySelectorAll(selector)].map((n) => n.textContent);
  const cards = [...document.querySelectorAll("[id^=step-]:has(.here)")];
  return {
    here: cards.map((card) => [card.id, texts(card, ".here output")[0]]),
    overlap: [...document.querySelectorAll("#overlap-0 tbody tr")].map((row) => texts(row, "td")),
    text: texts(document, ".funnel td:last-child").at(-1),
  };
}"""


def tell(name: str, report: Report) -> None:
    shown = report.page.evaluate(READ)
    counts = {
        "page": name,
        "bounds": report.bounds(),
        "kept": report.kept(),
        "is_estimate": report.is_estimate(),
        "here": [[count_in(step), count_in(count)] for step, count in shown["here"]],
        "overlap": [[count_in(cell) for cell in row if cell] for row in shown["overlap"]],
        "text": shown["text"],
    }
    print(json.dumps(counts))


def values_beside(report: Report, step: int, side: str) -> list[int]:
    titles = report.card(step).locator(f".side.{side} b").all_inner_texts()
    return [count_in(title) for title in titles]


def ordinary(report: Report) -> None:
    tell("ordinary", report)
    assert "uniform sample of 3,000 of 120,000 rows" in report.page.inner_text("#sampling")
    assert "seed 7" in report.page.inner_text("#sampling")
    assert report.lines() == ""
    for step in (2, 3, 4):
        report.check_chart(step)
    report.check_shows_as_text(HOSTILE)
    assert "https://" in report.card(1).locator("del").first.inner_text()
    # Each of the rows that it changes loses a link of 29 bytes.
    assert "421 of 2,997 rows" in report.card(1).inner_text()
    assert "shrinks by 12.2 kB" in report.card(1).inner_text()
    text = report.card(5).locator(".text").nth(3)
    height = text.bounding_box()["height"]
    text.click()
    assert text.bounding_box()["height"] > height
    assert "A cluster of 60 rows" in report.card(5).locator("h4").first.inner_text()
    assert values_beside(report, 2, "dropped") == [19] * 3
    assert values_beside(report, 2, "kept") == [20] * 3

    first = report.kept()
    report.drag(2, "min_num", 0.6)
    bound = int(report.bounds()[2]["min_num"])
    assert bound > 20 and report.kept() < first
    assert 0.8 * bound < max(values_beside(report, 2, "dropped")) < bound
    assert bound <= min(values_beside(report, 2, "kept")) < 1.2 * bound
    assert report.page.inner_text(".final .whole").startswith("at most about")
    assert report.card(2).locator(".here .whole").inner_text().startswith("about")
    whole = count_in(report.page.inner_text(".final .whole"))
    assert abs(whole / (40 * report.kept()) - 1) < 0.01
    tell("ordinary", report)

    report.slider(2, "min_num").press("ArrowLeft")
    assert 0.9 * bound < int(report.bounds()[2]["min_num"]) < bound
    tell("ordinary", report)
    report.type(2, "min_num", "33.3")
    assert report.bounds()[2] == {"min_num": "33"}
    assert "Using 33" in report.card(2).inner_text()
    report.type(2, "max_num", "123456789")
    report.type(3, "max_ratio", "0.15")
    assert report.bounds()[2]["max_num"] == "123456789"
    assert report.bounds()[3]["max_ratio"] == "0.15"
    tell("ordinary", report)

    report.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    report.page.locator("#summary button", has_text="Copy").click()
    report.page.locator("#summary button", has_text="Copied").wait_for()
    assert report.page.evaluate("navigator.clipboard.readText()") == report.lines()
    report.reset()
    assert (report.kept(), report.lines(), report.is_estimate()) == (first, "", False)


def awkward(report: Report) -> None:
    """Moves each bound alone, in each way, and then puts it back."""
    tell("awkward", report)
    report.check_shows_as_text(HOSTILE)
    before, after = report.card(1).locator(".pair").first.locator(".text").all_inner_texts()
    assert "262 characters not shown" in before and "262" not in after, (before, after)
    chance = random.Random(1)
    for slider in report.page.locator("[type=range]").all():
        step = count_in(slider.evaluate("(node) => node.closest('.card').id"))
        argument = slider.get_attribute("aria-label")
        slider.fill(str(chance.randrange(100, 900)))
        tell("awkward", report)
        slider.press(chance.choice(["Home", "End", "PageUp", "ArrowLeft"]))
        tell("awkward", report)
        report.type(step, argument, chance.choice(["-3", "0.123456", "4", "1e30", "3e-9"]))
        tell("awkward", report)
        report.type(step, argument, "")
        assert report.lines() == "", report.lines()


def split(report: Report) -> None:
    before = report.kept()
    report.type(1, "min", "5")
    assert "Reach step 2" in report.card(1).inner_text()
    assert "as the recipe stands" in report.page.inner_text(".final")
    assert (report.kept(1), report.kept()) == (5, before)
    report.type(3, "min", "10")
    assert (before, report.kept()) == (28, 20)


def thinned(report: Report) -> None:
    notes = report.page.inner_text("#notes")
    held = count_in(re.search(r"holds (\S+) of those 250,000 rows, drawn uniformly", notes)[1])
    assert 100_000 < held < 250_000
    # The first filter keeps the later half of the rows.
    assert abs(report.kept(1) / held - 0.5) < 0.01
    report.check_chart(1)


def empty(report: Report) -> None:
    assert report.kept() == 0
    assert "NaN" not in report.page.inner_text("body")


def main() -> None:
    folder = Path(sys.argv[1])
    with chromium() as browser:
        for drive in (ordinary, awkward, split, thinned, empty):
            with opened(browser, folder / f"{drive.__name__}.html") as report:
                drive(report)
                report.check_fits()
        for name in ("ordinary", "awkward"):
            with opened(browser, folder / f"{name}.html", 360, is_dark=True) as report:
                report.check_fits()
                report.check_chart(2)
        with opened(browser, folder / "nothing.html") as report:
            assert report.page.inner_text("#sampling") == "There are no rows."


if __name__ == "__main__":
    main()
