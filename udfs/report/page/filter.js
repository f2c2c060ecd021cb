// A filter's charts, its controls, what it keeps, and the rows beside its bounds.

import { isLimit } from "./bounds.js";
import { histogram, labelChart } from "./charts.js";
import { control } from "./controls.js";
import { outcomeOf } from "./count.js";
import { button, element } from "./dom.js";
import { sides, tellingEnd } from "./examples.js";
import { rowFigure } from "./figures.js";
import { recipeLines } from "./recipe.js";

/**
 * What is unusual about the way that the range is read.
 * @param {Step} step
 */
function ruleOf({ bounds, charts }) {
  if (bounds === null) return "";
  const rules = bounds.ends.flatMap(({ argument, value, isClosed }, index) => {
    const name = argument ?? ["the minimum", "the maximum"][index];
    return [
      argument === null && isLimit(value) && `No argument moves ${name} of ${value}.`,
      !isClosed && `A value equal to ${name} is dropped.`,
    ];
  });
  if (bounds.isReversed) rules.unshift("Reversed: it keeps what lies outside the range.");
  if (charts[0].lists !== null) {
    rules.push(`${bounds.needsAll ? "All" : "Any one"} of a row's values must pass.`);
  }
  return rules.filter(Boolean).join(" ");
}

/**
 * @param {Report} report
 * @param {Step} step
 * @param {(step: Step) => void} onMove
 * @returns {View & {reset: () => void}}
 */
export function filterView(report, step, onMove) {
  const { bounds, home } = step;
  let watched = bounds === null ? undefined : tellingEnd(bounds);
  const controls = (bounds?.ends ?? []).flatMap((end) => {
    if (bounds === null || end.argument === null) return [];
    const moved = () => {
      watched = isLimit(end.value) ? end : tellingEnd(bounds);
      onMove(step);
    };
    return [control(bounds, end, end.argument, moved)];
  });
  const reset = () => {
    for (const one of controls) one.reset();
  };
  const sliders = element("div", "sliders", ...controls.map(({ slider }) => slider));
  const charts = step.charts.map((chart, index) =>
    chart.axis === null
      ? labelChart(step, chart)
      : histogram(step, chart, chart.axis, index === 0 && controls.length > 0 ? sliders : null),
  );
  const counts = element("div", "counts");
  const fields = element("div", "fields", ...controls.map(({ label }) => label));
  const lines = recipeLines([step], reset);
  const tabs = (bounds?.ends ?? []).map((end, index) => {
    const tab = button(end.argument ?? ["minimum", "maximum"][index], () => {
      watched = end;
      showRows();
    });
    return { end, tab };
  });
  const title = element("div", "tabs", "Rows beside", ...tabs.map(({ tab }) => tab));
  const rows = element("div", "sides");

  const showRows = () => {
    title.hidden = watched === undefined;
    for (const { end, tab } of tabs) {
      tab.hidden = !isLimit(end.value);
      tab.ariaPressed = String(end === watched);
    }
    rows.replaceChildren(...sides(step, watched));
  };
  const update = () => {
    const last = home.steps[home.steps.length - 1];
    const isLast = last.kind !== "reshapes" && report.stepsLeftOut === 0;
    const far =
      last.kind === "reshapes" ? `Reach step ${last.number}` : `After step ${last.number}`;
    const here = { rows: step.out.rows, of: step.judged, isEstimate: step.isEstimate, step };
    counts.replaceChildren(
      rowFigure(report, "here", "Kept here", here),
      rowFigure(report, "end", isLast ? "Kept at the end" : far, {
        ...outcomeOf(home),
        of: home.rows,
        step: last,
      }),
    );
    for (const view of [...charts, lines]) view.update();
    showRows();
  };
  const ranged = bounds === null ? 0 : 1;
  const node = element(
    "div",
    "",
    ...charts.slice(0, ranged).map((chart) => chart.node),
    element("div", "tuning", controls.length > 0 ? fields : null, counts),
    element("p", "rule", ruleOf(step)),
    ...controls.map(({ hint }) => hint),
    lines.node,
    element("div", "others", ...charts.slice(ranged).map((chart) => chart.node)),
    title,
    rows,
  );
  return { node, update, reset };
}
