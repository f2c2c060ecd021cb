// A filter's charts, its controls, what it keeps, and the rows beside its bounds.

import { endsOf, isLimit } from "./bounds.js";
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
function ruleOf(step) {
  const { ranges } = step;
  if (ranges.length === 0) return "";
  const [bounds] = ranges;
  const rules = endsOf(step).flatMap(({ argument, value, isClosed }, index) => {
    const name = argument ?? ["the minimum", "the maximum"][index % 2];
    return [
      argument === null && isLimit(value) && `No argument moves ${name} of ${value}.`,
      !isClosed && `A value equal to ${name} is dropped.`,
    ];
  });
  if (bounds.isReversed) rules.unshift("Reversed: it keeps what lies outside the range.");
  if (bounds.chart.lists !== null) {
    const things = ranges.length > 1 ? "files must be within all ranges" : "values must pass";
    rules.push(`${bounds.needsAll ? "All" : "Any one"} of a row's ${things}.`);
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
  const { ranges, home } = step;
  let watched = tellingEnd(ranges);
  const groups = ranges.map((bounds) =>
    bounds.ends.flatMap((end) => {
      const moved = () => {
        watched = isLimit(end.value) ? end : tellingEnd([bounds]);
        onMove(step);
      };
      return end.argument === null ? [] : [control(bounds, end, end.argument, moved)];
    }),
  );
  const controls = groups.flat();
  const reset = () => {
    for (const one of controls) one.reset();
  };
  const charts = step.charts.map((chart, index) => {
    if (chart.axis === null) return labelChart(step, chart);
    const sliders = (groups[index] ?? []).map(({ slider }) => slider);
    const track = sliders.length > 0 ? element("div", "sliders", ...sliders) : null;
    return histogram(step, chart, chart.axis, track);
  });
  const counts = element("div", "counts");
  const fields = element("div", "fields", ...controls.map(({ label }) => label));
  const lines = recipeLines([step], reset);
  const tabs = endsOf(step).map((end, index) => {
    const tab = button(end.argument ?? ["minimum", "maximum"][index % 2], () => {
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
  const node = element(
    "div",
    "",
    ...charts.slice(0, ranges.length).map((chart) => chart.node),
    element("div", "tuning", controls.length > 0 ? fields : null, counts),
    element("p", "rule", ruleOf(step)),
    ...controls.map(({ hint }) => hint),
    lines.node,
    element("div", "others", ...charts.slice(ranges.length).map((chart) => chart.node)),
    title,
    rows,
  );
  return { node, update, reset };
}
