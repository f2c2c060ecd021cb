// Builds the page, and keeps it up to date as bounds move.

import { judge } from "./bounds.js";
import { count } from "./count.js";
import { element, part } from "./dom.js";
import { filterView } from "./filter.js";
import { funnelView, resultView } from "./funnel.js";
import { load } from "./load.js";
import { overlapView } from "./overlap.js";
import { recipeLines } from "./recipe.js";
import { chooserView, mapperView, reshaperView } from "./steps.js";
import { counted, grouped } from "./wording.js";

/** @param {Report} report */
function showHeader(report) {
  document.title = `${report.subject} · dj-sql analyze`;
  part("subject").textContent = report.subject;
  part("sampling").textContent = report.sampling;
  const notes = [...report.notes];
  const held = report.sections[0]?.rows ?? 0;
  if (held < report.sampledRows) {
    notes.push(
      `To stay small and quick, this page holds ${grouped(held)} of those ` +
        `${grouped(report.sampledRows)} rows, drawn uniformly, and counts only them.`,
    );
  }
  if (report.stepsLeftOut > 0) {
    notes.push(
      `To stay small, this page leaves out the last ${counted(report.stepsLeftOut, "step")}.`,
    );
  }
  part("notes").append(...notes.map((note) => element("li", "", note)));
}

/**
 * @param {string} id
 * @param {(Node | string)[]} title
 * @param {View} view
 */
function addCard(id, title, view) {
  const card = element("section", "card", element("h3", "", ...title), view.node);
  card.id = id;
  part("steps").append(card);
}

/** @param {Report} report */
function showReport(report) {
  /** @type {{home: Section | null, view: View}[]} Those with no home follow every section. */
  const views = [];
  /** @type {(() => void)[]} */
  const resets = [];
  const onMove = (/** @type {Step} */ step) => {
    judge(step);
    count(step.home);
    for (const { home, view } of views) if (home === null || home === step.home) view.update();
  };
  const viewOf = (/** @type {Step} */ step) => {
    if (step.kind === "maps") return mapperView(step);
    if (step.kind === "chooses") return chooserView(report, step);
    if (step.kind === "reshapes") return reshaperView(report, step);
    const view = filterView(report, step, onMove);
    resets.push(view.reset);
    return view;
  };

  for (const [index, home] of report.sections.entries()) {
    count(home);
    for (const step of home.steps) {
      const view = viewOf(step);
      addCard(
        `step-${step.number}`,
        [element("span", "number", String(step.number)), step.op],
        view,
      );
      views.push({ home, view });
    }
    const filters = home.steps.filter((step) => step.kind === "filters");
    if (filters.length > 1) {
      const view = overlapView(filters);
      addCard(`overlap-${index}`, ["How the filters overlap"], view);
      views.push({ home, view });
    }
  }
  const lines = recipeLines(report.steps, () => {
    for (const reset of resets) reset();
  });
  for (const view of [resultView(report), lines, funnelView(report)]) {
    part("summary").append(view.node);
    views.push({ home: null, view });
  }
  for (const { view } of views) view.update();
}

const loaded = load(JSON.parse(part("data").textContent ?? ""), part("rows").textContent ?? "");
showHeader(loaded);
showReport(loaded);
