// The cards of the steps that are not filters.

import { element } from "./dom.js";
import { exampleCard } from "./examples.js";
import { rowFigure } from "./figures.js";
import { byteSize, counted, grouped, percent } from "./wording.js";

/**
 * The first few, and the others once they are asked for.
 * @param {HTMLElement[]} nodes
 * @param {number} first
 * @param {string} noun
 */
function folded(nodes, first, noun) {
  if (nodes.length <= first) return nodes;
  const summary = element("summary", "", counted(nodes.length - first, `more ${noun}`));
  return [...nodes.slice(0, first), element("details", "", summary, ...nodes.slice(first))];
}

/**
 * @param {Step} step
 * @returns {View}
 */
export function mapperView(step) {
  const summary = element("p", "summary");
  const pairs = step.examples
    .filter((example) => example !== null)
    .map((example) => {
      if (!example.pieces.some((piece) => /^[-+]/.test(String(piece)))) {
        return exampleCard(example, "No change to show in the text");
      }
      const after = exampleCard({ ...example, origin: null }, "After", "=+");
      return element("div", "pair", exampleCard(example, "Before", "=-"), after);
    });
  const update = () => {
    const [size, before] = [Math.abs(step.growth), step.out.bytes - step.growth];
    const change = `${step.growth < 0 ? "shrinks" : "grows"} by ${byteSize(size)}`;
    const share = percent(step.changed, step.judged);
    summary.replaceChildren(
      "Changes ",
      element("b", "", grouped(step.changed)),
      ` of ${counted(step.judged, "row")} (${share}). `,
      size === 0 ? "" : `The text, of ${byteSize(before)}, ${change}.`,
    );
  };
  return { node: element("div", "", summary, ...folded(pairs, 1, "example")), update };
}

/**
 * @param {Report} report
 * @param {Step} step
 * @returns {View}
 */
export function chooserView(report, step) {
  const counts = element("div", "counts");
  const caveat = element("p", "rule");
  const clusters = step.clusters.map(({ size, rows }) => {
    const cards = rows.map(
      (row, index) => row && exampleCard(row, index === 0 ? "Stays" : "Dropped"),
    );
    const title = element("h4", "", `A cluster of ${counted(size, "row")}`);
    return element("div", "cluster", title, element("div", "members", ...cards));
  });
  const dropped = step.examples.map((example) => example && exampleCard(example, "Dropped"));
  const update = () => {
    const here = { rows: step.out.rows, of: step.judged, isEstimate: step.isEstimate, step };
    counts.replaceChildren(rowFigure(report, "here", "Kept here", here));
    const exactness = step.isEstimate
      ? "A bound before this step has moved, so counts from here on are estimates: of each " +
        "cluster the first row that gets here stays, and so does a row that was never compared."
      : "This step compares rows. Counts from here on are exact until a bound before it moves.";
    const sampling =
      report.sampledRows < report.totalRows
        ? " It saw only the sample, and can drop a very different share of the whole data: " +
          "a sample holds far fewer pairs of duplicates."
        : "";
    caveat.textContent = exactness + sampling;
  };
  const members = element("div", "members", ...dropped);
  return {
    node: element("div", "", counts, caveat, ...folded(clusters, 2, "cluster"), members),
    update,
  };
}

/**
 * @param {Report} report
 * @param {Step} step
 * @returns {View}
 */
export function reshaperView(report, step) {
  const made = report.sections[step.section + 1]?.rows;
  const making =
    made === undefined ? "" : `As the recipe stands, it makes ${counted(made, "row")}. `;
  const text = `${making}The steps after it do not follow the sliders before it.`;
  return { node: element("p", "summary", text), update: () => {} };
}
