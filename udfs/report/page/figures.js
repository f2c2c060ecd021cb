// A count of rows in large digits, with its share and what it comes to in the whole data set.

import { element } from "./dom.js";
import { grouped, percent, roughly, scaled } from "./wording.js";

/**
 * The words before what a count after the step comes to in the whole data set. A deduplicator finds
 * more pairs there, and a selector may keep no more rows, so after either it is an upper limit.
 * @param {Report} report
 * @param {Step | undefined} step
 */
export function hedge(report, step) {
  const sofar = report.steps.slice(0, step === undefined ? 0 : report.steps.indexOf(step) + 1);
  const isCeiling =
    report.sampledRows < report.totalRows && sofar.some((one) => one.kind === "chooses");
  return isCeiling ? "at most about" : "about";
}

/**
 * @param {Report} report
 * @param {string} kind
 * @param {string} title
 * @param {{rows: number, of: number, isEstimate: boolean, step: Step | undefined}} count
 */
export function rowFigure(report, kind, title, { rows, of, isEstimate, step }) {
  const whole = scaled(report, rows);
  return element(
    "div",
    `count ${kind}`,
    element("span", "title", isEstimate ? `${title} (estimate)` : title),
    element("output", "", `${isEstimate ? "≈ " : ""}${grouped(rows)}`),
    element("span", "", ` of ${grouped(of)} · ${percent(rows, of)}`),
    whole === null
      ? null
      : element("span", "whole", `${hedge(report, step)} ${roughly(whole)} in all the data`),
  );
}
