// What is left at the end, and the rows and bytes after each step.

import { isMoved } from "./bounds.js";
import { outcomeOf } from "./count.js";
import { element, meter, stepLink } from "./dom.js";
import { hedge, rowFigure } from "./figures.js";
import { byteSize, grouped, percent, scaled } from "./wording.js";

/**
 * @param {Report} report
 * @returns {View}
 */
export function resultView(report) {
  const node = element("div", "result");
  const update = () => {
    const [first, last] = [report.sections[0], report.sections.at(-1)];
    if (last === undefined) return;
    const outcome = outcomeOf(last);
    const isStale = report.steps.some((step) => step.home !== last && isMoved(step));
    const where = report.stepsLeftOut > 0 ? "after the steps shown" : "at the end";
    const title = `Rows kept ${where}${isStale ? ", as the recipe stands" : ""}`;
    const whole = scaled(report, outcome.bytes);
    const step = report.steps.at(-1);
    const share = percent(outcome.bytes, first.read.bytes);
    node.replaceChildren(
      rowFigure(report, "final", title, { ...outcome, of: last.rows, step }),
      element(
        "p",
        "",
        element("b", "", byteSize(outcome.bytes)),
        ` of ${byteSize(first.read.bytes)} of text · ${share}`,
        whole === null
          ? null
          : element("span", "whole", `${hedge(report, step)} ${byteSize(whole)} in all the data`),
      ),
    );
  };
  return { node, update };
}

/**
 * @param {Report} report
 * @returns {View}
 */
export function funnelView(report) {
  /** @type {Node | string} */
  let source = "read";
  const lines = report.sections.flatMap((home) => {
    const steps = home.steps.filter((step) => step.kind !== "reshapes");
    const lines = [null, ...steps].map((step) => {
      const cells = [0, 1, 2].map(() => element("td", ""));
      const name = element("th", "", step === null ? source : stepLink(step), meter({}));
      name.scope = "row";
      return { home, step, name, cells, node: element("tr", "", name, ...cells) };
    });
    // A step that splits or groups rows is the first line of the rows that it makes.
    const last = home.steps.at(-1);
    if (last !== undefined) source = stepLink(last);
    return lines;
  });
  const update = () => {
    let before = 0;
    for (const { home, step, name, cells, node } of lines) {
      const { rows, bytes, rejected } = step?.out ?? home.read;
      const lost = (step === null ? home.rows : before) - rows;
      const shares = { kept: rows / home.rows, dropped: lost / home.rows };
      name.lastChild?.replaceWith(meter(shares));
      cells[0].textContent = lost > 0 ? `−${grouped(lost)}` : "";
      if (rejected > 0) cells[0].append(element("small", "", `${grouped(rejected)} rejected`));
      cells[1].textContent = `${step?.isEstimate ? "≈ " : ""}${grouped(rows)}`;
      cells[2].textContent = byteSize(bytes);
      node.classList.toggle("moved", step !== null && isMoved(step));
      before = rows;
    }
  };
  const titles = ["Step", "Lost", "Rows", "Text"].map((title) => element("th", "", title));
  const head = element("thead", "", element("tr", "", ...titles));
  const body = element("tbody", "", ...lines.map(({ node }) => node));
  return { node: element("table", "funnel", head, body), update };
}
