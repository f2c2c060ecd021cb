"""Save a picture of a page of `dj-sql analyze`.

Run it with the Python that scripts/install-browser installs.
"""

import argparse

from report_page import chromium, opened


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page")
    parser.add_argument("width", type=int)
    parser.add_argument("png")
    parser.add_argument("--height", type=int, help="of the window; without it, the whole page")
    parser.add_argument("--step", type=int, help="scroll to this step; needs --height")
    parser.add_argument("--dark", action="store_true")
    parser.add_argument(
        "--set", nargs=3, action="append", default=[], metavar=("STEP", "ARGUMENT", "VALUE")
    )
    options = parser.parse_args()
    window = (options.width, options.height or 900)
    scheme = "dark" if options.dark else "light"
    with (
        chromium() as browser,
        opened(browser, options.page, *window, color_scheme=scheme) as report,
    ):
        for step, argument, value in options.set:
            report.type(step, argument, value)
        report.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        if options.step:
            report.card(options.step).evaluate("(card) => card.scrollIntoView()")
        report.page.screenshot(path=options.png, full_page=options.height is None)


if __name__ == "__main__":
    main()
