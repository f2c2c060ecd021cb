// A count of rows in large digits, with its share and what it comes to in the whole data set.

import { element } from "./dom.js";
import { grouped, percent, roughly, scaled } from "./wording.js";

/**
 * @param {Report} report
 * @param {string} kind
 * @param {string} title
 * @param {{rows: number, of: number, isEstimate: boolean}} count
 */
export function rowFigure(report, kind, title, { rows, of, isEstimate }) {
  const whole = scaled(report, rows);
  return element(
    "div",
    `count ${kind}`,
    element("span", "title", isEstimate ? `${title} (estimate)` : title),
    element("output", "", `${isEstimate ? "≈ " : ""}${grouped(rows)}`),
    element("span", "", ` of ${grouped(of)} · ${percent(rows, of)}`),
    whole === null ? null : element("span", "whole", `about ${roughly(whole)} in the whole data`),
  );
}
