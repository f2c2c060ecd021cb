"""Save a wide and a narrow picture of a page of `dj-sql analyze`.

Run it with the Python that scripts/install-browser installs.
"""

import argparse

from report_page import Report, chromium, opened

WIDTHS = {"wide": 1360, "narrow": 390}


def save(report: Report, options: argparse.Namespace, path: str) -> None:
    for step, argument, value in options.set:
        report.type(step, argument, value)
    report.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    if options.step:
        report.card(options.step).evaluate("(card) => card.scrollIntoView()")
    report.page.screenshot(path=path, full_page=options.height is None)
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page")
    parser.add_argument("prefix", help="of PREFIX-wide.png and PREFIX-narrow.png")
    parser.add_argument("--height", type=int, help="of the window; without it, the whole page")
    parser.add_argument("--step", type=int, help="scroll to this step; needs --height")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument(
        "--set", nargs=3, action="append", default=[], metavar=("STEP", "ARGUMENT", "VALUE")
    )
    options = parser.parse_args()
    with chromium() as browser:
        for name, width in WIDTHS.items():
            window = (width, options.height or 900)
            with opened(browser, options.page, *window, is_dark=options.dark) as report:
                save(report, options, f"{options.prefix}-{name}.png")


if __name__ == "__main__":
    main()
